//! The three decoders, set to refuse what they would otherwise patch up.

use std::io::Cursor;

use feedline_io::{Context, Limit, Result, reserve_large};
use image_webp::WebPDecoder;

use crate::crop::Rectangle;
use crate::header::orientation;
use crate::jpeg::Jpeg;
use crate::{ImageFormat, ImageHeader, Pixels};

/// A picture whose header has been read.
pub(crate) struct Opened<'a> {
    pub(crate) header: ImageHeader,
    file: &'a [u8],
    codec: Codec<'a>,
}

enum Codec<'a> {
    Jpeg(Box<Jpeg<'a>>),
    Png(Box<png::Reader<Cursor<&'a [u8]>>>),
    WebP(Box<WebPDecoder<Cursor<&'a [u8]>>>),
}

impl<'a> Opened<'a> {
    pub(crate) fn new(file: &'a [u8]) -> Result<Self> {
        let format = ImageFormat::of(file)?;
        let header = |width: usize, height: usize, channels| ImageHeader {
            format,
            width,
            height,
            channels,
            is_deep: false,
            orientation: 1,
        };
        let (header, codec) = match format {
            ImageFormat::Jpeg => {
                let jpeg = Box::new(Jpeg::open(file)?);
                let (width, height) = jpeg.size();
                let orientation = jpeg.exif().and_then(orientation).unwrap_or(1);
                let header = header(width, height, jpeg.channels());
                (ImageHeader { orientation, ..header }, Codec::Jpeg(jpeg))
            }
            ImageFormat::Png => {
                let mut png = png::Decoder::new(Cursor::new(file));
                png.set_transformations(png::Transformations::normalize_to_color8());
                png.set_ignore_text_chunk(true);
                png.set_ignore_iccp_chunk(true);
                let png = Box::new(png.read_info().map_err(|error| format.damaged(error))?);
                let (info, channels) = (png.info(), png.output_color_type().0.samples());
                let is_deep = info.bit_depth == png::BitDepth::Sixteen;
                let header = header(info.width as usize, info.height as usize, channels);
                (ImageHeader { is_deep, ..header }, Codec::Png(png))
            }
            ImageFormat::WebP => {
                let webp = WebPDecoder::new(Cursor::new(file)).map_err(|e| format.damaged(e))?;
                let ((width, height), alpha) = (webp.dimensions(), usize::from(webp.has_alpha()));
                (header(width as usize, height as usize, 3 + alpha), Codec::WebP(Box::new(webp)))
            }
        };
        if header.width == 0 || header.height == 0 {
            return Err(format.damaged("it has no pixels"));
        }
        Ok(Self { header, file, codec })
    }

    pub(crate) fn decode(self, context: &Context) -> Result<Pixels> {
        let mut whole = [0, 0, self.header.width, self.header.height];
        self.decode_around(&mut whole, Vec::new(), context)
    }

    /// Decodes `part` or more into the memory of `reused`, and moves `part` to its place in the result.
    pub(crate) fn decode_around(
        self,
        part: &mut Rectangle,
        reused: Vec<u8>,
        context: &Context,
    ) -> Result<Pixels> {
        let ImageHeader { format, mut width, mut height, channels, .. } = self.header;
        context.check_limit(Limit::Pixels, width as u64 * height as u64)?;
        if let Codec::Jpeg(jpeg) = &self.codec {
            jpeg.check_length()?;
            (width, height) = (part[2], part[3]);
        }
        let (mut values, count) = (reused, width * height * channels);
        let missing = count.saturating_sub(values.len());
        reserve_large(&mut values, missing)?;
        values.resize(count, 0);
        match self.codec {
            Codec::Jpeg(jpeg) => {
                jpeg.decode(*part, &mut values)?;
                *part = [0, 0, width, height];
            }
            Codec::Png(mut png) => {
                let frame = png.next_frame(&mut values).map_err(|error| format.damaged(error))?;
                if frame.buffer_size() != values.len() {
                    return Err(format.damaged("its first frame does not fill it"));
                }
                png.finish().map_err(|error| format.damaged(error))?;
            }
            Codec::WebP(mut webp) => {
                let stated = u32::from_le_bytes(self.file.as_chunks().0[1]);
                if (self.file.len() as u64) < u64::from(stated) + 8 {
                    return Err(format.damaged("it is shorter than its header says"));
                }
                webp.read_image(&mut values).map_err(|error| format.damaged(error))?;
            }
        }
        Ok(Pixels { width, height, channels, values })
    }
}
