//! Reading a stream that may be compressed.

use std::fmt;
use std::io::{self, Read};

use flate2::{Decompress, FlushDecompress, Status};

use crate::compression::has_zlib_header;
use crate::{Compression, Error, ErrorKind, Result, Window};

/// Inflates a stream whose compression is found from its first bytes.
///
/// Every member is read, and every trailer checked. A stream that stops early, or is followed by
/// other bytes than the zeros that pad gzip, gives an error after the sound bytes before the fault.
/// No bytes at all are an empty stream under any compression.
pub struct Decompressor<R> {
    stored: Window<R>,
    detect: fn(&[u8]) -> Compression,
    compression: Option<Compression>,
    /// The member, stream or frame being read.
    member: Option<MemberDecoder>,
    members_read: u64,
    /// Given by every read after the sound bytes before it.
    fault: Option<(ErrorKind, String)>,
}

enum MemberDecoder {
    Deflate(Box<Decompress>),
    #[cfg(feature = "zstd")]
    Zstd(zstd::stream::raw::Decoder<'static>),
    #[cfg(feature = "bzip2")]
    Bzip2(bzip2::Decompress),
    #[cfg(feature = "xz")]
    Xz(Box<lzma_rust2::XzStream>),
}

/// The most that a header of xz may ask for, in KiB. `xz -9` needs a quarter of it.
#[cfg(feature = "xz")]
const XZ_MEMORY: u32 = 260 << 10;
/// Enough for any magic number. A live pipe is not kept waiting for more unless it may be zlib.
const MAGIC: usize = 12;

const TOO_LARGE: &str = "the dictionary is too large";

/// What one call of a decoder did.
struct Step {
    consumed: usize,
    produced: usize,
    ended: std::result::Result<bool, String>,
}

impl<R: Read> Decompressor<R> {
    /// Finds the compression by [`Compression::detect`], on the first read.
    pub fn new(inner: R) -> Self {
        Self::detecting(inner, Compression::detect)
    }

    /// Finds the compression by a format's own rule, which sees up to [`Compression::HEAD`] bytes.
    pub fn detecting(inner: R, detect: fn(&[u8]) -> Compression) -> Self {
        let stored = Window::new(inner).with_capacity(0);
        Self { stored, detect, compression: None, member: None, members_read: 0, fault: None }
    }

    /// States the compression instead of finding it. Call it before reading.
    pub fn assume(&mut self, compression: Compression) {
        self.compression = Some(compression);
    }

    /// The compression, which is found now if nothing was read yet.
    pub fn compression(&mut self) -> Result<Compression> {
        if self.compression.is_none()
            && self.stored.fill(MAGIC)?
            && has_zlib_header(self.stored.unread())
        {
            self.stored.fill(Compression::HEAD)?;
        }
        let head = &self.stored.unread()[..self.stored.unread().len().min(Compression::HEAD)];
        Ok(*self.compression.get_or_insert_with(|| (self.detect)(head)))
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.fault.is_some()
    }

    fn inflate(&mut self, compression: Compression, buffer: &mut [u8]) -> Result<usize> {
        // The stored buffer follows the caller's, so many small readers stay small.
        self.stored.grow_capacity((buffer.len() / 2).clamp(4 << 10, 64 << 10));
        loop {
            if let Some((kind, message)) = &self.fault {
                return Err(Error::new(*kind, message));
            }
            let has_input = self.stored.fill(1)?;
            let mut member = match self.member.take() {
                Some(member) => member,
                None if has_input && !self.pass_padding(compression)? => {
                    self.next_member(compression)?
                }
                None => return Ok(0),
            };
            let Step { consumed, produced, ended } = member.step(self.stored.unread(), buffer);
            self.stored.consume(consumed);
            match ended {
                Ok(true) => self.members_read += 1,
                Ok(false) if consumed + produced > 0 => self.member = Some(member),
                Ok(false) => {
                    let message = format!("the {compression} stream is cut or was never closed");
                    self.fault = Some((ErrorKind::Truncated, message));
                }
                Err(reason) if reason.contains("too much memory") => {
                    let message = "the zstd stream needs a window of over 128 MiB; \
                                   pipe it through `zstd -dc --long=31`";
                    self.fault = Some((ErrorKind::Unsupported, message.into()));
                }
                Err(reason) if reason == TOO_LARGE => {
                    let message = "the xz stream needs a dictionary of over 256 MiB; \
                                   pipe it through `xz -dc`";
                    self.fault = Some((ErrorKind::Unsupported, message.into()));
                }
                Err(reason) => {
                    let is_checksum = reason.contains("check") && !reason.contains("header");
                    let kind = if is_checksum { ErrorKind::Checksum } else { ErrorKind::Malformed };
                    let near = self.stored.offset();
                    let message =
                        format!("damaged {compression} near stored byte {near}: {reason}");
                    self.fault = Some((kind, message));
                }
            }
            if produced > 0 {
                return Ok(produced);
            }
        }
    }

    /// Whether all the rest is the zeros with which tapes and some servers fill a last block. Zeros
    /// before more data may have replaced a member.
    fn pass_padding(&mut self, compression: Compression) -> Result<bool> {
        if compression != Compression::Gzip
            || self.members_read == 0
            || self.stored.unread()[0] != 0
        {
            return Ok(false);
        }
        let end = self.stored.offset();
        while self.stored.fill(1)? {
            if self.stored.unread().iter().any(|&byte| byte != 0) {
                return Err(self.stray_bytes(compression, end));
            }
            self.stored.consume(self.stored.unread().len());
        }
        Ok(true)
    }

    fn stray_bytes(&mut self, compression: Compression, end: u64) -> Error {
        let message = format!("stray bytes follow the {compression} stream at stored byte {end}");
        self.fault = Some((ErrorKind::Malformed, message.clone()));
        Error::new(ErrorKind::Malformed, message)
    }

    fn next_member(&mut self, compression: Compression) -> Result<MemberDecoder> {
        let may_follow = match compression {
            Compression::Gzip => self.stored.unread()[0] == 0x1f,
            Compression::Bzip2 => self.stored.unread()[0] == b'B',
            other => other == Compression::Zstd,
        };
        if self.members_read > 0 && !may_follow {
            return Err(self.stray_bytes(compression, self.stored.offset()));
        }
        match compression {
            #[cfg(feature = "zstd")]
            Compression::Zstd => Ok(MemberDecoder::Zstd(zstd::stream::raw::Decoder::new()?)),
            #[cfg(feature = "bzip2")]
            Compression::Bzip2 => Ok(MemberDecoder::Bzip2(bzip2::Decompress::new(false))),
            #[cfg(feature = "xz")]
            Compression::Xz => {
                let decoder = lzma_rust2::XzStream::new_mem_limit(true, XZ_MEMORY);
                Ok(MemberDecoder::Xz(Box::new(decoder)))
            }
            Compression::Gzip => Ok(MemberDecoder::Deflate(Box::new(Decompress::new_gzip(15)))),
            Compression::Zlib => Ok(MemberDecoder::Deflate(Box::new(Decompress::new(true)))),
            other => Err(other.left_out()),
        }
    }
}

impl MemberDecoder {
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Step {
        match self {
            Self::Deflate(decoder) => {
                let before = (decoder.total_in(), decoder.total_out());
                let status = decoder.decompress(input, output, FlushDecompress::None);
                Step {
                    consumed: (decoder.total_in() - before.0) as usize,
                    produced: (decoder.total_out() - before.1) as usize,
                    ended: status
                        .map(|status| status == Status::StreamEnd)
                        .map_err(|error| error.message().unwrap_or("invalid data").to_owned()),
                }
            }
            #[cfg(feature = "zstd")]
            Self::Zstd(decoder) => {
                match zstd::stream::raw::Operation::run_on_buffers(decoder, input, output) {
                    Ok(status) => Step {
                        consumed: status.bytes_read,
                        produced: status.bytes_written,
                        ended: Ok(status.remaining == 0),
                    },
                    Err(error) => Step { consumed: 0, produced: 0, ended: Err(error.to_string()) },
                }
            }
            #[cfg(feature = "bzip2")]
            Self::Bzip2(decoder) => {
                let before = (decoder.total_in(), decoder.total_out());
                let status = decoder.decompress(input, output);
                Step {
                    consumed: (decoder.total_in() - before.0) as usize,
                    produced: (decoder.total_out() - before.1) as usize,
                    ended: status
                        .map(|status| status == bzip2::Status::StreamEnd)
                        .map_err(|_| "invalid data".into()),
                }
            }
            #[cfg(feature = "xz")]
            Self::Xz(decoder) => {
                use lzma_rust2::Action;
                let before = decoder.total_out();
                let action = if input.is_empty() { Action::Finish } else { Action::Run };
                let result = decoder.process(input, output, action);
                Step {
                    consumed: result.as_ref().map_or(0, |result| result.bytes_consumed),
                    produced: (result.as_ref())
                        .map_or((decoder.total_out() - before) as usize, |it| it.bytes_produced),
                    ended: match result {
                        Ok(result) => Ok(result.status == lzma_rust2::Status::StreamEnd),
                        Err(error) => match error.kind() {
                            _ if input.is_empty() => Ok(false),
                            io::ErrorKind::OutOfMemory => Err(TOO_LARGE.into()),
                            _ => Err(error.to_string()),
                        },
                    },
                }
            }
        }
    }
}

impl<R: Read> Read for Decompressor<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.compression()? {
            _ if buffer.is_empty() => Ok(0),
            Compression::None => self.stored.read(buffer),
            compression => Ok(self.inflate(compression, buffer)?),
        }
    }
}

impl<R> fmt::Debug for Decompressor<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decompressor").field("kind", &self.compression).finish_non_exhaustive()
    }
}
