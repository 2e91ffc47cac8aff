//! Bilinear resizing with antialiasing, as Pillow's.

use fast_image_resize::images::{TypedCroppedImage, TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x2, U8x3, U8x4};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};
use feedline_io::{Error, ErrorKind, Result};

use crate::Pixels;
use crate::across::Across;
use crate::crop::{Region, Size};

impl Pixels {
    /// The whole picture at another size.
    pub(crate) fn resized(&self, (width, height): Size) -> Result<Self> {
        let mut values = vec![0; width * height * self.channels];
        let whole = Region::whole((self.width, self.height));
        self.resize_into(whole, (width, height), false, &mut values)?;
        Self::new(width, height, self.channels, values)
    }

    /// Fills `out`, which has this picture's channels. Only one without alpha can be flipped.
    pub(crate) fn resize_into(
        &self,
        region: Region,
        size: Size,
        is_flipped: bool,
        out: &mut [u8],
    ) -> Result<()> {
        let resized = match self.channels {
            1 => resize_opaque::<U8, 1>(self, region, size, is_flipped, out),
            2 => resize::<U8x2>(self, region, size, out),
            3 => resize_opaque::<U8x3, 3>(self, region, size, is_flipped, out),
            _ => resize::<U8x4>(self, region, size, out),
        };
        resized
            .map_err(|error| Error::new(ErrorKind::Internal, format!("resizing failed: {error}")))
    }
}

fn resize_opaque<P: PixelTrait, const CHANNELS: usize>(
    picture: &Pixels,
    Region { seen, shown: [left, top, shown_width, shown_height] }: Region,
    (width, height): Size,
    is_flipped: bool,
    out: &mut [u8],
) -> Result<(), Box<dyn std::error::Error>> {
    let across = Across::new(seen[2], [left, shown_width], width, is_flipped);
    let (first, columns) = (across.columns.start, across.columns.len());
    let down = Region { seen, shown: [first as f64, top, columns as f64, shown_height] };
    let mut rows = vec![0; CHANNELS * columns * height];
    resize::<P>(picture, down, (columns, height), &mut rows)?;
    across.apply::<CHANNELS>(&rows, out);
    Ok(())
}

fn resize<P: PixelTrait>(
    picture: &Pixels,
    Region { seen, shown }: Region,
    (width, height): Size,
    out: &mut [u8],
) -> Result<(), Box<dyn std::error::Error>> {
    let whole = TypedImageRef::<P>::from_buffer(
        picture.width as u32,
        picture.height as u32,
        &picture.values,
    )?;
    let seen = seen.map(|pixels| pixels as u32);
    let seen = TypedCroppedImage::from_ref(&whole, seen[0], seen[1], seen[2], seen[3])?;
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
    let options = options.crop(shown[0], shown[1], shown[2], shown[3]);
    let mut out = TypedImage::<P>::from_buffer(width as u32, height as u32, out)?;
    Ok(Resizer::new().resize_typed(&seen, &mut out, &options)?)
}
