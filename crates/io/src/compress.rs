//! Writing a compressed stream.
//!
//! Deflate runs on all threads and still gives one ordinary member, which every reader takes. The
//! stream is cut into pieces of a fixed size, so the thread count cannot change a byte. Each piece
//! is primed with the bytes before it and ends on a byte border, and their checksums are joined.

use std::io::Write;

use flate2::{Compress, Crc, FlushCompress, Status};

use crate::{Compression, Context, Error, ErrorKind, Pipeline, Result};

const PIECE: usize = 128 << 10;
const HISTORY: usize = 32 << 10;

/// The bytes to gather before the threads start on them. All wait for a round's last piece, so each
/// gets many.
fn round_bytes(context: &Context) -> usize {
    let wanted = 8 * context.threads().max(8) as u64;
    wanted.min(context.memory() / 4 / PIECE as u64).max(2) as usize * PIECE
}

pub(crate) enum Compressor {
    Deflate(Deflater),
    #[cfg(feature = "zstd")]
    Zstd(zstd::stream::write::Encoder<'static, Vec<u8>>),
}

impl Compressor {
    pub(crate) fn new(compression: Compression, level: Option<u32>) -> Result<Option<Self>> {
        let level_up_to = |default, highest| match level.unwrap_or(default) {
            level if level <= highest => Ok(level),
            level => {
                let message = format!("{compression} has levels 0 to {highest}, not {level}");
                Err(Error::new(ErrorKind::Usage, message))
            }
        };
        let trailer = match compression {
            Compression::None => return Ok(None),
            Compression::Gzip => Trailer::Gzip(Crc::new()),
            Compression::Zlib => Trailer::Zlib(Adler::default()),
            #[cfg(not(feature = "zstd"))]
            Compression::Zstd => return Err(crate::compression::zstd_left_out()),
            #[cfg(feature = "zstd")]
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(Vec::new(), level_up_to(3, 22)? as i32)?;
                encoder.include_checksum(true)?;
                return Ok(Some(Self::Zstd(encoder)));
            }
        };
        let level = level_up_to(6, 9)?;
        Ok(Some(Self::Deflate(Deflater { level, trailer, gathered: Vec::new(), history: 0 })))
    }

    pub(crate) fn write(
        &mut self,
        mut bytes: &[u8],
        out: &mut dyn Write,
        context: &Context,
    ) -> Result<()> {
        match self {
            Self::Deflate(deflater) => {
                let round = round_bytes(context);
                while !bytes.is_empty() {
                    if deflater.gathered.len() == deflater.history + round {
                        deflater.deflate_round(false, out, context)?;
                    }
                    let room = deflater.history + round - deflater.gathered.len();
                    let (taken, rest) = bytes.split_at(room.min(bytes.len()));
                    deflater.gathered.extend_from_slice(taken);
                    bytes = rest;
                }
            }
            #[cfg(feature = "zstd")]
            Self::Zstd(encoder) => {
                encoder.write_all(bytes)?;
                out.write_all(encoder.get_ref())?;
                encoder.get_mut().clear();
            }
        }
        Ok(())
    }

    pub(crate) fn finish(self, out: &mut dyn Write, context: &Context) -> Result<()> {
        match self {
            Self::Deflate(mut deflater) => {
                deflater.deflate_round(true, out, context)?;
                Ok(out.write_all(&deflater.trailer.bytes())?)
            }
            #[cfg(feature = "zstd")]
            Self::Zstd(encoder) => Ok(out.write_all(&encoder.finish()?)?),
        }
    }
}

pub(crate) struct Deflater {
    level: u32,
    trailer: Trailer,
    /// The last `history` bytes of the previous round, then those of this one.
    gathered: Vec<u8>,
    history: usize,
}

impl Deflater {
    fn deflate_round(&mut self, last: bool, out: &mut dyn Write, context: &Context) -> Result<()> {
        let Self { level, trailer, gathered, history } = self;
        if *history == 0 {
            out.write_all(trailer.header())?;
        }
        let (bytes, level, is_gzip) = (&gathered[..], *level, matches!(trailer, Trailer::Gzip(_)));
        let starts = (*history..bytes.len().max(1)).step_by(PIECE);
        Pipeline::new(starts.map(Ok), context).run(
            |start| {
                let end = bytes.len().min(start + PIECE);
                let (before, piece) =
                    (&bytes[start.saturating_sub(HISTORY)..start], &bytes[start..end]);
                let deflated = deflate(before, piece, level, last && end == bytes.len())?;
                Ok((deflated, Trailer::of(piece, is_gzip)))
            },
            |(deflated, piece_trailer)| {
                trailer.append(&piece_trailer);
                Ok(out.write_all(&deflated)?)
            },
        )?;
        *history = HISTORY;
        gathered.drain(..gathered.len().saturating_sub(HISTORY));
        Ok(())
    }
}

fn deflate(before: &[u8], piece: &[u8], level: u32, last: bool) -> Result<Vec<u8>> {
    let failed = |error: flate2::CompressError| Error::new(ErrorKind::Internal, error.to_string());
    let mut encoder = Compress::new(flate2::Compression::new(level), false);
    if !before.is_empty() {
        encoder.set_dictionary(before).map_err(failed)?;
    }
    let flush = if last { FlushCompress::Finish } else { FlushCompress::Sync };
    let mut deflated = Vec::new();
    loop {
        deflated.reserve(piece.len() + piece.len() / 7 + 64);
        let rest = &piece[encoder.total_in() as usize..];
        let status = encoder.compress_vec(rest, &mut deflated, flush).map_err(failed)?;
        let is_flushed = !last && deflated.len() < deflated.capacity();
        if status == Status::StreamEnd || is_flushed {
            return Ok(deflated);
        }
    }
}

enum Trailer {
    Gzip(Crc),
    Zlib(Adler),
}

impl Trailer {
    fn of(piece: &[u8], is_gzip: bool) -> Self {
        if !is_gzip {
            return Self::Zlib(Adler::of(piece));
        }
        let mut crc = Crc::new();
        crc.update(piece);
        Self::Gzip(crc)
    }

    fn append(&mut self, next: &Self) {
        match (self, next) {
            (Self::Gzip(crc), Self::Gzip(next)) => crc.combine(next),
            (Self::Zlib(adler), Self::Zlib(next)) => adler.append(next),
            _ => unreachable!("a piece has the trailer kind of its stream"),
        }
    }

    /// The headers that TensorFlow writes: no name and no time.
    fn header(&self) -> &'static [u8] {
        match self {
            Self::Gzip(_) => &[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3],
            Self::Zlib(_) => &[0x78, 0x9c],
        }
    }

    fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Gzip(crc) => [crc.sum().to_le_bytes(), crc.amount().to_le_bytes()].concat(),
            Self::Zlib(adler) => adler.value().to_be_bytes().to_vec(),
        }
    }
}

/// Adler-32 without its initial 1, a form in which pieces can be joined. flate2 exposes none.
#[derive(Default)]
struct Adler {
    sum: u64,
    sum_of_sums: u64,
    length: u64,
}

impl Adler {
    const MODULUS: u64 = 65521;

    /// A piece is too short to overflow 64 bits, so the sums are reduced once, on joining.
    fn of(piece: &[u8]) -> Self {
        let mut adler = Self { length: piece.len() as u64, ..Self::default() };
        for &byte in piece {
            adler.sum += u64::from(byte);
            adler.sum_of_sums += adler.sum;
        }
        adler
    }

    fn append(&mut self, next: &Self) {
        let carried = self.sum * next.length;
        self.sum_of_sums = (self.sum_of_sums + carried + next.sum_of_sums) % Self::MODULUS;
        self.sum = (self.sum + next.sum) % Self::MODULUS;
        self.length = (self.length + next.length) % Self::MODULUS;
    }

    fn value(&self) -> u32 {
        let high = (self.sum_of_sums + self.length) % Self::MODULUS;
        ((high << 16) | ((self.sum + 1) % Self::MODULUS)) as u32
    }
}
