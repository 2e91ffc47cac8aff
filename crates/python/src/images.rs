//! The options of `Stream.image`, and single pictures for mxnet's `pack_img` and `unpack_img`.

use feedline::images::{ImageHeader, ImageOptions, Pixels};
use feedline::{Context, Error, ErrorKind, Result};
use pyo3::prelude::*;

use crate::errors::Fallible;
use crate::options::Given;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(decode_image, module)?)?;
    module.add_function(wrap_pyfunction!(encode_image, module)?)
}

/// The arguments of `Stream.image`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct GivenImageOptions {
    size: (usize, usize),
    crop: Option<String>,
    flip: bool,
    resize: Option<usize>,
    scale: Option<[f64; 2]>,
    ratio: Option<[f64; 2]>,
    mean: Option<Vec<f32>>,
    std: Option<Vec<f32>>,
    layout: String,
    channels: usize,
}

impl GivenImageOptions {
    pub(crate) fn parse(self) -> Result<ImageOptions> {
        let options = ImageOptions::new().size(self.size.0, self.size.1).flip(self.flip);
        Ok((options.layout(self.layout.parse()?).channels(self.channels))
            .given(self.crop.map(|crop| crop.parse()).transpose()?, ImageOptions::crop)
            .given(self.resize, ImageOptions::resize)
            .given(self.scale, ImageOptions::scale)
            .given(self.ratio, ImageOptions::ratio)
            .given(self.mean, ImageOptions::mean)
            .given(self.std, ImageOptions::std))
    }
}

/// The values in 1 or 3 channels, or in the picture's own; their shape; and the EXIF orientation.
#[pyfunction]
fn decode_image(
    py: Python<'_>,
    file: &[u8],
    channels: Option<usize>,
) -> Fallible<(Vec<u8>, [usize; 3], u8)> {
    let header = ImageHeader::read(file)?;
    if header.is_deep && channels.is_none() {
        let error = Error::new(ErrorKind::Unsupported, "the picture has 16 bits to a channel");
        return Err(error.with_hint("with iscolor of 0 or 1 it gives the upper 8").into());
    }
    let pixels = py.detach(|| Pixels::decode(file, &Context::new()))?;
    let pixels = match channels {
        Some(1) => pixels.into_grey(),
        Some(_) => pixels.into_rgb(),
        None => pixels,
    };
    let shape = pixels.shape();
    Ok((pixels.into_values(), shape, header.orientation))
}

#[pyfunction]
fn encode_image(
    py: Python<'_>,
    values: &[u8],
    shape: [usize; 3],
    format: &str,
    quality: u8,
) -> Fallible<Vec<u8>> {
    let [height, width, channels] = shape;
    Ok(py.detach(|| {
        Pixels::new(width, height, channels, values.into())?.encode(format.parse()?, quality)
    })?)
}
