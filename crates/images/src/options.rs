//! How pictures become an array.

use feedline_io::{Error, ErrorKind, Result};

/// Which part of a picture is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Crop {
    /// The middle, as torchvision's `Resize` followed by `CenterCrop`.
    Center,
    /// A part of random place, area and shape, as torchvision's `RandomResizedCrop`.
    Random,
}

feedline_io::named!(Crop, "crop", Center => "center" | "centre", Random => "random");

/// The order of an array's dimensions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChannelOrder {
    /// Height, width, channel: as TensorFlow and JAX have it.
    #[default]
    Last,
    /// Channel, height, width: as PyTorch has it.
    First,
}

feedline_io::named!(ChannelOrder, "layout",
    Last => "hwc" | "nhwc" | "channels-last",
    First => "chw" | "nchw" | "channels-first",
);

feedline_io::options! {
    /// How an [`ImageDecoder`](crate::ImageDecoder) turns pictures into an array.
    pub struct ImageOptions {
        /// The height and width of the result.
        size: Option<(usize, usize)>,
        /// The part that is kept. By default the whole picture is resized, whatever its shape.
        crop: Option<Crop>,
        /// For a center crop: the shorter side of the picture before it is cropped, such as 256 for
        /// a size of 224. By default the picture just covers the result.
        resize: Option<usize>,
        /// For a random crop: the least and the most of the picture's area, by default 0.08 and 1.
        scale: Option<[f64; 2]>,
        /// For a random crop: the least and the most width to height, by default 3/4 and 4/3.
        ratio: Option<[f64; 2]>,
        /// Mirrors every other picture, at random, from left to right.
        flip: bool,
        /// 3 for red, green and blue, or 1 for grey.
        channels: usize = 3,
        /// The order of the dimensions.
        layout: ChannelOrder,
        /// Gives `float32` values of `(value / 255 - mean) / std`. One number, or one for each
        /// channel.
        mean: Option<Vec<f32>>,
        /// The same for the divisor.
        std: Option<Vec<f32>>,
    }
}

impl ImageOptions {
    /// The options that decide the pixels, as text that stays the same in every release.
    #[doc(hidden)]
    pub fn describe(&self) -> String {
        let Self { size, crop, resize, scale, ratio, flip, channels, layout, mean, std } = self;
        let crop = crop.map(|crop| crop.to_string());
        format!(
            "{size:?} {crop:?} {resize:?} {scale:?} {ratio:?} {flip} {channels} {layout} {mean:?} {std:?}"
        )
    }

    /// The height and the width, if the options make sense.
    pub(crate) fn check(&self) -> Result<(usize, usize)> {
        let (height, width) = self.size.unwrap_or_default();
        let is_range = |[least, most]: [f64; 2]| 0.0 < least && least <= most && most.is_finite();
        let suits_channels = |numbers: &Vec<f32>| {
            [1, self.channels].contains(&numbers.len()) && numbers.iter().all(|it| it.is_finite())
        };
        let fault = if height == 0 || width == 0 {
            "the size must be at least 1"
        } else if ![1, 3].contains(&self.channels) {
            "the channels must be 1 or 3"
        } else if self.resize.is_some() && self.crop != Some(Crop::Center) {
            "resize has no effect without a center crop"
        } else if self.resize.is_some_and(|side| side < height.max(width) || side > 1 << 24) {
            "resize must be at least the size, and at most 16777216"
        } else if self.scale.or(self.ratio).is_some() && self.crop != Some(Crop::Random) {
            "scale and ratio have no effect without a random crop"
        } else if !self.scale.into_iter().chain(self.ratio).all(is_range) {
            "scale and ratio must each be two numbers above 0, the smaller one first"
        } else if !self.mean.iter().chain(&self.std).all(suits_channels) {
            "mean and std must each be one number, or one for each channel"
        } else if self.std.iter().flatten().any(|&std| std <= 0.0) {
            "std must be above 0"
        } else if self.mean.iter().flatten().any(|&mean| mean > 1.0) {
            "mean and std are on a scale from 0 to 1, so divide them by 255"
        } else {
            return Ok((height, width));
        };
        Err(Error::new(ErrorKind::Usage, fault))
    }

    /// For each channel, what each byte becomes, if the values are normalised.
    pub(crate) fn normalised(&self) -> Option<Vec<[f32; 256]>> {
        let of = |numbers: &Option<Vec<f32>>, channel: usize| {
            numbers.as_ref().map(|numbers| numbers[channel % numbers.len()])
        };
        let table = |channel| {
            let mean = of(&self.mean, channel).unwrap_or(0.0);
            let std = of(&self.std, channel).unwrap_or(1.0);
            std::array::from_fn(|byte| (byte as f32 / 255.0 - mean) / std)
        };
        (self.mean.is_some() || self.std.is_some()).then(|| (0..self.channels).map(table).collect())
    }
}
