//! A JPEG decoder that gives libjpeg-turbo's pixels, and so Pillow's, bit for bit.
//!
//! It is ours because a random crop needs less than half of a picture: the codes beside the crop are
//! only skipped, and those below it are not read. It also takes no cut for an end.

mod bits;
mod colour;
mod frame;
mod huffman;
mod plane;
mod progressive;
mod scan;
mod segments;
mod sequential;
mod transform;

use feedline_io::{Error, Result};

use crate::ImageFormat;
use crate::crop::Rectangle;
use colour::Colours;
use frame::Frame;
use plane::Plane;
use scan::Scan;
use segments::Segments;

#[cold]
fn damaged(reason: &str) -> Error {
    ImageFormat::Jpeg.damaged(reason)
}

/// A file whose headers have been read up to the first scan.
pub(crate) struct Jpeg<'a> {
    frame: Frame,
    colours: Colours,
    segments: Segments<'a>,
    first_scan: &'a [u8],
}

impl<'a> Jpeg<'a> {
    pub(crate) fn open(file: &'a [u8]) -> Result<Self> {
        let mut segments = Segments::new(file);
        let first_scan = segments.next_scan()?;
        let frame = segments.frame.clone().ok_or_else(|| damaged("it has no frame header"))?;
        Ok(Self { colours: Colours::of(&frame, &segments), frame, segments, first_scan })
    }

    pub(crate) fn size(&self) -> (usize, usize) {
        (self.frame.width, self.frame.height)
    }

    pub(crate) fn channels(&self) -> usize {
        self.colours.channels()
    }

    pub(crate) fn exif(&self) -> Option<&'a [u8]> {
        self.segments.exif
    }

    /// A profile of inks is left out, since it does not fit the decoded colours.
    pub(crate) fn colour_profile(&self) -> Option<Vec<u8>> {
        let mut parts = self.segments.profile_parts.clone();
        parts.sort_by_key(|(number, _)| *number);
        let profile = Vec::from_iter(parts.iter().flat_map(|(_, bytes)| *bytes).copied());
        (!profile.is_empty() && self.frame.components.len() < 4).then_some(profile)
    }

    /// Fails if the file is too short for its size, before memory is taken for that.
    pub(crate) fn check_length(&self) -> Result<()> {
        let blocks = self.frame.components.iter().map(|it| it.width * it.height / 64);
        if blocks.sum::<usize>() / 8 > self.segments.rest.len() {
            return Err(damaged("it has less than a bit for each block of its pixels"));
        }
        Ok(())
    }

    /// Fills `out` with the pixels of `part`.
    pub(crate) fn decode(self, part: Rectangle, out: &mut [u8]) -> Result<()> {
        let Self { frame, colours, mut segments, first_scan: mut header } = self;
        let mut planes = Vec::from_iter(frame.components.iter().map(|it| Plane::new(it, part)));
        let mut progress = progressive::Progress::new(&frame);
        let mut data = bits::ScanData::default();
        loop {
            let scan = Scan::parse(header, &frame, &segments, &mut planes)?;
            progress.add(&scan)?;
            data.take_from(&mut segments.rest)?;
            if frame.is_progressive {
                progressive::decode(&scan, &data, &mut planes)?;
            } else {
                sequential::decode(&scan, &data, &mut planes)?;
            }
            if progress.is_complete() {
                break;
            }
            header = segments.next_scan()?;
        }
        if frame.is_progressive {
            planes.iter_mut().for_each(Plane::put_all);
        }
        colours.convert(&planes, part, out);
        Ok(())
    }
}
