//! One decoded picture.

use feedline_io::{Context, Error, ErrorKind, Result};

use crate::decode::Opened;

/// The pixels of a picture, row by row, with a byte for each channel: grey, or red, green and blue;
/// and then perhaps alpha.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pixels {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) channels: usize,
    pub(crate) values: Vec<u8>,
}

impl Pixels {
    /// Pixels of 1 to 4 channels.
    pub fn new(width: usize, height: usize, channels: usize, values: Vec<u8>) -> Result<Self> {
        let count = width.checked_mul(height).and_then(|pixels| pixels.checked_mul(channels));
        if values.is_empty() || channels > 4 || count != Some(values.len()) {
            let message = format!(
                "{} values are no picture of {height} rows, {width} columns and {channels} channels",
                values.len()
            );
            return Err(Error::new(ErrorKind::Usage, message));
        }
        Ok(Self { width, height, channels, values })
    }

    /// Decodes a JPEG, PNG or WebP file. A palette and CMYK become colours, and an animation gives
    /// its first frame. EXIF rotation and colour profiles are not applied, as in Pillow.
    pub fn decode(file: &[u8], context: &Context) -> Result<Self> {
        Opened::new(file)?.decode(context)
    }

    /// The height, the width and the number of channels.
    pub fn shape(&self) -> [usize; 3] {
        [self.height, self.width, self.channels]
    }

    /// The values.
    pub fn into_values(self) -> Vec<u8> {
        self.values
    }

    /// As red, green and blue. Grey is repeated, and alpha dropped without blending.
    #[must_use]
    pub fn into_rgb(mut self) -> Self {
        self.drop_alpha();
        if self.channels == 1 {
            self.values = self.values.iter().flat_map(|&grey| [grey; 3]).collect();
        }
        Self { channels: 3, ..self }
    }

    /// As grey, by the weights of ITU-R 601. Alpha is dropped without blending.
    #[must_use]
    pub fn into_grey(mut self) -> Self {
        self.drop_alpha();
        if self.channels == 3 {
            self.values = self.values.as_chunks().0.iter().map(grey).collect();
        }
        Self { channels: 1, ..self }
    }

    pub(crate) fn drop_alpha(&mut self) {
        let pixels = self.width * self.height;
        match self.channels {
            2 => (0..pixels).for_each(|at| self.values[at] = self.values[2 * at]),
            4 => (0..pixels).for_each(|at| self.values.copy_within(4 * at..4 * at + 3, 3 * at)),
            _ => return,
        }
        self.channels -= 1;
        self.values.truncate(pixels * self.channels);
    }
}

/// Rounded as Pillow does it.
fn grey(colour: &[u8; 3]) -> u8 {
    let [red, green, blue] = colour.map(u32::from);
    ((red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16) as u8
}
