//! Many pictures on one page.

use feedline_io::{Context, Result};

use crate::Pixels;

/// The side of a picture's square, and the gap around it.
const CELL: usize = 128;
const GAP: usize = 4;
const COLUMNS: usize = 8;
const BACKGROUND: u8 = 0xf0;

/// A grid of small pictures, eight to a row, each whole and in its own shape.
#[derive(Debug, Default)]
pub struct ContactSheet(Vec<Pixels>);

impl ContactSheet {
    /// The pictures that fill a square sheet.
    pub const PICTURES: usize = COLUMNS * COLUMNS;

    /// Adds a picture file.
    pub fn push(&mut self, file: &[u8], context: &Context) -> Result<()> {
        let pixels = Pixels::decode(file, context)?.into_rgb();
        let longer = pixels.width.max(pixels.height);
        let scaled = |side: usize| (side * CELL / longer).max(1);
        self.0.push(pixels.resized((scaled(pixels.width), scaled(pixels.height)))?);
        Ok(())
    }

    /// The sheet.
    pub fn finish(self) -> Pixels {
        let side = |cells: usize| cells * (CELL + GAP) + GAP;
        let (width, height) =
            (side(self.0.len().min(COLUMNS)), side(self.0.len().div_ceil(COLUMNS)));
        let mut values = vec![BACKGROUND; width * height * 3];
        for (at, picture) in self.0.iter().enumerate() {
            let left = side(at % COLUMNS) + (CELL - picture.width) / 2;
            let top = side(at / COLUMNS) + (CELL - picture.height) / 2;
            for (row, line) in picture.values.chunks_exact(picture.width * 3).enumerate() {
                values[((top + row) * width + left) * 3..][..line.len()].copy_from_slice(line);
            }
        }
        Pixels { width, height, channels: 3, values }
    }
}
