//! From pixels to a file.

use feedline_io::{Error, ErrorKind, Result};

use crate::{ImageFormat, Pixels};

type Encoded = Result<(), Box<dyn std::error::Error>>;

/// What a file says about how to show its pixels.
#[derive(Default)]
pub(crate) struct Metadata {
    pub(crate) exif: Option<Vec<u8>>,
    pub(crate) colour_profile: Option<Vec<u8>>,
    /// The colours and their alphas, if the values are a PNG's indexes of those.
    pub(crate) palette: Option<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Pixels {
    /// A file of the pixels. `quality` is a JPEG's, from 1 to 100; the other formats are lossless. A
    /// JPEG has no alpha.
    pub fn encode(&self, format: ImageFormat, quality: u8) -> Result<Vec<u8>> {
        self.encode_with(format, quality, &Metadata::default())
    }

    pub(crate) fn encode_with(
        &self,
        format: ImageFormat,
        quality: u8,
        kept: &Metadata,
    ) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        let encoded = match format {
            ImageFormat::Jpeg => self.encode_jpeg(quality, kept, &mut file),
            ImageFormat::Png => self.encode_png(kept, &mut file),
            ImageFormat::WebP => self.encode_webp(kept, &mut file),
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

    fn encode_png(&self, kept: &Metadata, file: &mut Vec<u8>) -> Encoded {
        use png::ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
        let mut info = png::Info::with_size(self.width.try_into()?, self.height.try_into()?);
        info.color_type = [Grayscale, GrayscaleAlpha, Rgb, Rgba][self.channels - 1];
        info.exif_metadata = kept.exif.as_deref().map(Into::into);
        info.icc_profile = kept.colour_profile.as_deref().map(Into::into);
        if let Some((colours, alphas)) = &kept.palette {
            info.color_type = png::ColorType::Indexed;
            (info.palette, info.trns) = (Some(colours.into()), alphas.as_deref().map(Into::into));
        }
        let mut writer = png::Encoder::with_info(file, info)?.write_header()?;
        writer.write_image_data(&self.values)?;
        Ok(writer.finish()?)
    }

    fn encode_webp(&self, kept: &Metadata, file: &mut Vec<u8>) -> Encoded {
        use image_webp::ColorType::{L8, La8, Rgb8, Rgba8};
        let (width, height) = (self.width.try_into()?, self.height.try_into()?);
        let colours = [L8, La8, Rgb8, Rgba8][self.channels - 1];
        let mut encoder = image_webp::WebPEncoder::new(file);
        encoder.set_exif_metadata(kept.exif.clone().unwrap_or_default());
        encoder.set_icc_profile(kept.colour_profile.clone().unwrap_or_default());
        Ok(encoder.encode(&self.values, width, height, colours)?)
    }
}
