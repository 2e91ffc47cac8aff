//! Writing a compressed stream.
//!
//! Deflate runs on all threads and still gives one ordinary member, which every reader takes. The
//! stream is cut into pieces of a fixed size, so the thread count cannot change a byte. Each piece
//! is primed with the bytes before it and ends on a byte border, and their checksums are joined.

use std::io::Write;
use std::ops::RangeInclusive;
use std::path::Path;

use flate2::{Compress, Crc, FlushCompress, Status};

use crate::zip::{Directory, MemberSizes};
use crate::{Compression, Context, Error, ErrorKind, Pipeline, Result};

const PIECE: usize = 128 << 10;
const HISTORY: usize = 32 << 10;
/// As TensorFlow writes it: with no name and no time.
pub(crate) const GZIP_HEADER: &[u8] = &[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3];

/// The bytes to gather before the threads start on them. All wait for a round's last piece, so each
/// gets many.
fn round_bytes(context: &Context) -> usize {
    let wanted = 8 * context.threads().max(8) as u64;
    wanted.min(context.memory() / 4 / PIECE as u64).max(2) as usize * PIECE
}

pub(crate) enum Compressor {
    Deflate(Deflater),
    #[cfg_attr(not(any(feature = "zstd", feature = "bzip2", feature = "xz")), expect(dead_code))]
    Serial(Box<dyn SerialEncoder>),
}

/// An encoder that runs on one thread, into a buffer.
pub(crate) trait SerialEncoder: Write + Send + Sync {
    fn encoded(&mut self) -> &mut Vec<u8>;

    /// Ends the stream, and gives what is left in the buffer.
    fn end(self: Box<Self>) -> std::io::Result<Vec<u8>>;
}

macro_rules! serial_encoders {
    ($($feature:literal $encoder:ty, $buffer:ident;)*) => {$(
        #[cfg(feature = $feature)]
        impl SerialEncoder for $encoder {
            fn encoded(&mut self) -> &mut Vec<u8> {
                self.$buffer()
            }

            fn end(self: Box<Self>) -> std::io::Result<Vec<u8>> {
                self.finish()
            }
        }
    )*};
}

serial_encoders! {
    "zstd" zstd::Encoder<'static, Vec<u8>>, get_mut;
    "bzip2" bzip2::write::BzEncoder<Vec<u8>>, get_mut;
    "xz" lzma_rust2::XzWriter<Vec<u8>>, inner_mut;
}

impl Compressor {
    /// `name` is that of the output, after which the member of a ZIP archive is named.
    pub(crate) fn new(
        compression: Compression,
        level: Option<u32>,
        name: &str,
    ) -> Result<Option<Self>> {
        let level_in = |levels: RangeInclusive<u32>, usual| match level.unwrap_or(usual) {
            level if levels.contains(&level) => Ok(level),
            level => {
                let (lowest, highest) = levels.into_inner();
                let message =
                    format!("{compression} has levels {lowest} to {highest}, not {level}");
                Err(Error::new(ErrorKind::Usage, message))
            }
        };
        let deflate =
            |wrapper| Ok::<_, Error>(Self::Deflate(Deflater::new(wrapper, level_in(0..=9, 6)?)));
        Ok(Some(match compression {
            Compression::None => return Ok(None),
            Compression::Gzip => deflate(Wrapper::Gzip)?,
            Compression::Zlib => deflate(Wrapper::Zlib)?,
            Compression::Zip => deflate(Wrapper::Zip { member: member_name(name) })?,
            #[cfg(feature = "zstd")]
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(Vec::new(), level_in(0..=22, 3)? as i32)?;
                encoder.include_checksum(true)?;
                Self::Serial(Box::new(encoder))
            }
            #[cfg(feature = "bzip2")]
            Compression::Bzip2 => {
                let level = bzip2::Compression::new(level_in(1..=9, 9)?);
                Self::Serial(Box::new(bzip2::write::BzEncoder::new(Vec::new(), level)))
            }
            #[cfg(feature = "xz")]
            Compression::Xz => {
                let options = lzma_rust2::XzOptions::with_preset(level_in(0..=9, 6)?);
                Self::Serial(Box::new(lzma_rust2::XzWriter::new(Vec::new(), options)?))
            }
            #[cfg(not(all(feature = "zstd", feature = "bzip2", feature = "xz")))]
            other => return Err(other.left_out()),
        }))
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
            Self::Serial(encoder) => {
                encoder.write_all(bytes)?;
                out.write_all(encoder.encoded())?;
                encoder.encoded().clear();
            }
        }
        Ok(())
    }

    pub(crate) fn finish(self, out: &mut dyn Write, context: &Context) -> Result<()> {
        match self {
            Self::Deflate(mut deflater) => {
                deflater.deflate_round(true, out, context)?;
                Ok(out.write_all(&deflater.trailer()?)?)
            }
            Self::Serial(encoder) => Ok(out.write_all(&encoder.end()?)?),
        }
    }
}

/// The file's name without its folder and its `.zip`.
fn member_name(name: &str) -> String {
    let path = Path::new(name);
    let is_zip = Compression::from_name(path) == Compression::Zip;
    let name = if is_zip { path.file_stem() } else { path.file_name() };
    name.unwrap_or_default().to_string_lossy().into()
}

/// What stands around a deflate stream.
enum Wrapper {
    Gzip,
    Zlib,
    Zip { member: String },
}

pub(crate) struct Deflater {
    level: u32,
    wrapper: Wrapper,
    checksum: Checksum,
    /// The last `history` bytes of the previous round, then those of this one.
    gathered: Vec<u8>,
    history: usize,
    sizes: MemberSizes,
}

impl Deflater {
    fn new(wrapper: Wrapper, level: u32) -> Self {
        let checksum = Checksum::of(&[], &wrapper);
        let sizes = MemberSizes::default();
        Self { level, wrapper, checksum, gathered: Vec::new(), history: 0, sizes }
    }

    fn header(&self) -> Result<Vec<u8>> {
        match &self.wrapper {
            Wrapper::Gzip => Ok(GZIP_HEADER.into()),
            Wrapper::Zlib => Ok(vec![0x78, 0x9c]),
            Wrapper::Zip { member } => Directory::start_streamed(member),
        }
    }

    fn trailer(&self) -> Result<Vec<u8>> {
        let sum = self.checksum.value();
        match &self.wrapper {
            Wrapper::Gzip => Ok([sum, self.sizes.inflated as u32].map(u32::to_le_bytes).concat()),
            Wrapper::Zlib => Ok(sum.to_be_bytes().into()),
            Wrapper::Zip { member } => {
                let mut directory = Directory::default();
                let record =
                    directory.end_streamed(member, MemberSizes { crc: sum, ..self.sizes })?;
                Ok([record, directory.finish()].concat())
            }
        }
    }

    fn deflate_round(&mut self, last: bool, out: &mut dyn Write, context: &Context) -> Result<()> {
        if self.history == 0 {
            out.write_all(&self.header()?)?;
        }
        let Self { level, wrapper, checksum, gathered, history, sizes } = self;
        let (bytes, level, wrapper) = (&gathered[..], *level, &*wrapper);
        sizes.inflated += (bytes.len() - *history) as u64;
        let starts = (*history..bytes.len().max(1)).step_by(PIECE);
        Pipeline::new(starts.map(Ok), context).run(
            |start| {
                let end = bytes.len().min(start + PIECE);
                let (before, piece) =
                    (&bytes[start.saturating_sub(HISTORY)..start], &bytes[start..end]);
                let deflated = deflate(before, piece, level, last && end == bytes.len())?;
                Ok((deflated, Checksum::of(piece, wrapper)))
            },
            |(deflated, piece_checksum)| {
                checksum.append(&piece_checksum);
                sizes.stored += deflated.len() as u64;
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

enum Checksum {
    Crc(Crc),
    Adler(Adler),
}

impl Checksum {
    fn of(piece: &[u8], wrapper: &Wrapper) -> Self {
        if matches!(wrapper, Wrapper::Zlib) {
            return Self::Adler(Adler::of(piece));
        }
        let mut crc = Crc::new();
        crc.update(piece);
        Self::Crc(crc)
    }

    fn append(&mut self, next: &Self) {
        match (self, next) {
            (Self::Crc(crc), Self::Crc(next)) => crc.combine(next),
            (Self::Adler(adler), Self::Adler(next)) => adler.append(next),
            _ => unreachable!("a piece has the kind of checksum that its stream has"),
        }
    }

    fn value(&self) -> u32 {
        match self {
            Self::Crc(crc) => crc.sum(),
            Self::Adler(adler) => adler.value(),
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
