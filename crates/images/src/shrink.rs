//! Making a picture's file smaller, with all else kept.

use std::io::Cursor;

use feedline_io::{Context, Error, ErrorKind, Result};
use image_webp::WebPDecoder;

use crate::crop::with_shorter_side;
use crate::decode::Opened;
use crate::encode::Metadata;
use crate::jpeg::Jpeg;
use crate::{ImageFormat, Pixels};

/// A file of the same format whose shorter side has `side` pixels, or `None` if the picture is no
/// larger than that. It keeps its EXIF data, colour profile and palette. A JPEG gets this `quality`.
pub fn shrink(file: &[u8], side: usize, quality: u8, context: &Context) -> Result<Option<Vec<u8>>> {
    let opened = Opened::new(file)?;
    let header = opened.header;
    // One that stays as it is must be whole too.
    let pixels = opened.decode(context)?;
    if header.width.min(header.height) <= side {
        return Ok(None);
    }
    if header.is_deep {
        return Err(would_keep_only("8 of the picture's 16 bits"));
    }
    let size = with_shorter_side((header.width, header.height), side);
    let (kept, indexes) = match header.format {
        ImageFormat::Jpeg => (of_jpeg(file)?, None),
        ImageFormat::Png => of_png(file, size)?,
        ImageFormat::WebP => (of_webp(file)?, None),
    };
    let small = indexes.map_or_else(|| pixels.resized(size), Ok)?;
    small.encode_with(header.format, quality, &kept).map(Some)
}

const FIRST_FRAME: &str = "the first frame of the animation";

fn would_keep_only(part: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("shrinking would keep only {part}"))
}

fn of_jpeg(file: &[u8]) -> Result<Metadata> {
    let jpeg = Jpeg::open(file)?;
    let (exif, colour_profile) = (jpeg.exif().map(Vec::from), jpeg.colour_profile());
    Ok(Metadata { exif, colour_profile, palette: None })
}

fn of_webp(file: &[u8]) -> Result<Metadata> {
    let damaged = |error| ImageFormat::WebP.damaged(error);
    let mut webp = WebPDecoder::new(Cursor::new(file)).map_err(damaged)?;
    if webp.num_frames() > 1 {
        return Err(would_keep_only(FIRST_FRAME));
    }
    webp.set_memory_limit(file.len());
    let exif = webp.exif_metadata().map_err(damaged)?;
    Ok(Metadata { exif, colour_profile: webp.icc_profile().map_err(damaged)?, palette: None })
}

/// With a palette or only a few greys, also the nearest pixel for each of `size`. Masks of classes are
/// stored so, and a blend of two classes is none.
fn of_png(file: &[u8], size: (usize, usize)) -> Result<(Metadata, Option<Pixels>)> {
    let damaged = |error| ImageFormat::Png.damaged(error);
    let mut png = png::Decoder::new(Cursor::new(file));
    png.set_ignore_text_chunk(true);
    let mut png = png.read_info().map_err(damaged)?;
    let png::Info { color_type, bit_depth, animation_control, ref trns, .. } = *png.info();
    if animation_control.is_some_and(|animation| animation.num_frames > 1) {
        return Err(would_keep_only(FIRST_FRAME));
    }
    let (has_palette, mut pixels) = (color_type == png::ColorType::Indexed, None);
    if has_palette || (bit_depth as u8) < 8 && trns.is_none() {
        let mut stored = vec![0; png.output_buffer_size().unwrap_or(0)];
        let frame = png.next_frame(&mut stored).map_err(damaged)?;
        let step = if has_palette { 1 } else { u8::MAX / ((1 << bit_depth as u8) - 1) };
        pixels = Some(nearest(&stored, &frame, size, step));
    }
    // EXIF data may follow the pixels.
    png.finish().map_err(damaged)?;
    let info = png.info();
    let colours = info.palette.as_deref().filter(|_| has_palette);
    let kept = Metadata {
        exif: info.exif_metadata.as_deref().map(Vec::from),
        colour_profile: info.icc_profile.as_deref().map(Vec::from),
        palette: colours.map(|colours| (colours.into(), info.trns.as_deref().map(Vec::from))),
    };
    Ok((kept, pixels))
}

/// `step` times the stored value that is nearest to each pixel. Values have up to 8 bits.
fn nearest(stored: &[u8], frame: &png::OutputInfo, size: (usize, usize), step: u8) -> Pixels {
    let source = |at: usize, of: usize, among: u32| (2 * at + 1) * among as usize / (2 * of);
    let ((width, height), bits, mut values) = (size, frame.bit_depth as usize, Vec::new());
    for y in 0..height {
        let row = &stored[source(y, height, frame.height) * frame.line_size..];
        let starts = (0..width).map(|x| source(x, width, frame.width) * bits);
        values.extend(starts.map(|bit| (row[bit / 8] << (bit % 8) >> (8 - bits)) * step));
    }
    Pixels { width, height, channels: 1, values }
}
