//! From pixels to a file.

use feedline_io::{Context, Error, ErrorKind, Result};

use crate::crop::with_shorter_side;
use crate::decode::{Metadata, Opened};
use crate::{ImageFormat, Pixels};

type Encoded = Result<(), Box<dyn std::error::Error>>;

impl Pixels {
    /// A file of the pixels. `quality` is a JPEG's, from 1 to 100; the other formats are lossless. A
    /// JPEG has no alpha.
    pub fn encode(&self, format: ImageFormat, quality: u8) -> Result<Vec<u8>> {
        self.encode_with(format, quality, &Metadata::default())
    }

    fn encode_with(&self, format: ImageFormat, quality: u8, kept: &Metadata) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        let encoded = match format {
            ImageFormat::Jpeg => self.encode_jpeg(quality, kept, &mut file),
            ImageFormat::Png => self.encode_png(&mut file),
            ImageFormat::WebP => self.encode_webp(&mut file),
        };
        let refusal = |error| format!("the picture cannot be written as {format}: {error}");
        encoded.map(|()| file).map_err(|error| Error::new(ErrorKind::Value, refusal(error)))
    }

    fn encode_jpeg(&self, quality: u8, kept: &Metadata, file: &mut Vec<u8>) -> Encoded {
        use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, SamplingFactor};
        if !(1..=100).contains(&quality) {
            return Err(format!("the quality must be from 1 to 100, not {quality}").into());
        }
        let mut encoder = Encoder::new(file, quality);
        // As libjpeg does by default.
        encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
        encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
        kept.exif.iter().try_for_each(|exif| encoder.add_exif_metadata(exif))?;
        kept.colour_profile.iter().try_for_each(|profile| encoder.add_icc_profile(profile))?;
        let grey = (self.channels == 2).then(|| self.clone().into_grey());
        let colours = [ColorType::Luma, ColorType::Luma, ColorType::Rgb, ColorType::Rgba];
        let (width, height) = (self.width.try_into()?, self.height.try_into()?);
        let values = &grey.as_ref().unwrap_or(self).values;
        Ok(encoder.encode(values, width, height, colours[self.channels - 1])?)
    }

    fn encode_png(&self, file: &mut Vec<u8>) -> Encoded {
        use png::ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
        let mut encoder = png::Encoder::new(file, self.width.try_into()?, self.height.try_into()?);
        encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][self.channels - 1]);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.values)?;
        Ok(writer.finish()?)
    }

    fn encode_webp(&self, file: &mut Vec<u8>) -> Encoded {
        use image_webp::ColorType::{L8, La8, Rgb8, Rgba8};
        let (width, height) = (self.width.try_into()?, self.height.try_into()?);
        let colours = [L8, La8, Rgb8, Rgba8][self.channels - 1];
        Ok(image_webp::WebPEncoder::new(file).encode(&self.values, width, height, colours)?)
    }
}

/// A file of the same format whose shorter side has `side` pixels, or `None` if the picture is no
/// larger than that. A JPEG gets this `quality`, and keeps its EXIF data and colour profile.
pub fn shrink(file: &[u8], side: usize, quality: u8, context: &Context) -> Result<Option<Vec<u8>>> {
    let opened = Opened::new(file)?;
    let (header, kept) = (opened.header, opened.metadata());
    // One that stays as it is must be whole too.
    let pixels = opened.decode(context)?;
    if header.width.min(header.height) <= side {
        return Ok(None);
    }
    if header.is_deep {
        let message = "shrinking would keep only 8 of the picture's 16 bits";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let small = pixels.resized(with_shorter_side((header.width, header.height), side))?;
    small.encode_with(header.format, quality, &kept).map(Some)
}
