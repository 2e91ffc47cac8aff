//! What a picture says of itself before its pixels.

use std::fmt::Display;

use feedline_io::{Error, ErrorKind, Result};

use crate::decode::Opened;

/// The file format of a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ImageFormat {
    /// JPEG: baseline or progressive; grey, colour or CMYK.
    Jpeg,
    /// PNG.
    Png,
    /// WebP, lossy or lossless.
    WebP,
}

feedline_io::named!(ImageFormat, "picture format",
    Jpeg => "jpeg" | "jpg",
    Png => "png",
    WebP => "webp",
);

impl ImageFormat {
    /// The format that a file's first bytes show.
    pub fn sniff(file: &[u8]) -> Option<Self> {
        match file {
            [0xff, 0xd8, 0xff, ..] => Some(Self::Jpeg),
            [0x89, b'P', b'N', b'G', ..] => Some(Self::Png),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(Self::WebP),
            _ => None,
        }
    }

    pub(crate) fn of(file: &[u8]) -> Result<Self> {
        Self::sniff(file).ok_or_else(|| {
            let found = match file {
                [b'G', b'I', b'F', b'8', ..] => "a GIF".into(),
                [b'B', b'M', ..] => "a BMP".into(),
                [b'I', b'I', 42, 0, ..] | [b'M', b'M', 0, 42, ..] => "a TIFF".into(),
                [] => "no bytes".into(),
                _ => format!("bytes that start \"{}\"", file[..file.len().min(12)].escape_ascii()),
            };
            Error::new(
                ErrorKind::Malformed,
                format!("expected a JPEG, PNG or WebP picture, found {found}"),
            )
        })
    }

    pub(crate) fn damaged(self, reason: impl Display) -> Error {
        let reason = reason.to_string();
        let reason = reason.trim().trim_matches('"');
        Error::new(ErrorKind::Malformed, format!("the {self} picture is cut or damaged: {reason}"))
    }
}

/// The format and size of a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImageHeader {
    /// The file format.
    pub format: ImageFormat,
    /// The pixels in a row.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// The values of a decoded pixel: 1 for grey, 3 for colour, and one more with alpha.
    pub channels: usize,
    /// Whether a value has 16 bits in the file, of which decoding keeps the upper 8.
    pub is_deep: bool,
    /// A JPEG's EXIF orientation, from 1 for upright to 8. Decoding does not apply it.
    pub orientation: u8,
}

impl ImageHeader {
    /// Reads the header of a file, and none of its pixels.
    pub fn read(file: &[u8]) -> Result<Self> {
        Ok(Opened::new(file)?.header)
    }
}

/// The orientation in the first directory of EXIF data.
pub(crate) fn orientation(exif: &[u8]) -> Option<u8> {
    const TAG: usize = 0x112;
    let number = |at: usize, size: usize| {
        let bytes = exif.get(at..)?.get(..size)?.iter();
        let append = |number: usize, byte: &u8| number << 8 | usize::from(*byte);
        Some(if exif[0] == b'M' { bytes.fold(0, append) } else { bytes.rfold(0, append) })
    };
    let directory = number(4, 4)?;
    let mut entries = (0..number(directory, 2)?).map(|entry| directory + 2 + 12 * entry);
    let value = number(entries.find(|&entry| number(entry, 2) == Some(TAG))? + 8, 2)?;
    (1..=8).contains(&value).then_some(value as u8)
}
