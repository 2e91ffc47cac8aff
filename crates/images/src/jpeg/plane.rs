//! The samples of one component, in the blocks that a crop needs.

use std::ops::Range;

use feedline_io::{Result, reserve_large, vectorised};

use super::frame::Component;
use super::transform::to_samples;
use crate::crop::Rectangle;

pub(super) type Block = [i16; 64];

/// The place in a block of each coefficient, in the order of the file.
pub(super) const ZIGZAG: [u8; 64] = [
    0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32, 25, 18, 11, 4, 5, 12, 19, 26, 33, 40, 48, 41, 34, 27, 20,
    13, 6, 7, 14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51, 58, 59,
    52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63,
];

/// From the order of the file.
#[inline(always)]
fn row_by_row<T: Copy + Default>(zigzag: &[T; 64]) -> [T; 64] {
    let mut rows = [T::default(); 64];
    ZIGZAG.iter().zip(zigzag).for_each(|(&place, &item)| rows[usize::from(place % 64)] = item);
    rows
}

pub(super) struct Plane {
    pub(super) component: Component,
    /// In blocks.
    columns: Range<usize>,
    pub(super) rows: Range<usize>,
    quantisers: Option<[u16; 64]>,
    /// Of a progressive file, in its order, all blocks down to the last row: their codes depend on them.
    coefficients: Vec<Block>,
    samples: Vec<u8>,
}

impl Plane {
    pub(super) fn new(component: &Component, [left, top, width, height]: Rectangle) -> Self {
        let blocks = |start: usize, length: usize, stretch: usize, samples: usize| {
            // Stretched samples are blended with their neighbours.
            let margin = usize::from(stretch > 1);
            let end = ((start + length).div_ceil(stretch) + margin).min(samples);
            (start / stretch).saturating_sub(margin) / 8..end.div_ceil(8)
        };
        let columns = blocks(left, width, component.stretch.0, component.width);
        let rows = blocks(top, height, component.stretch.1, component.height);
        let samples = vec![0; 64 * columns.len() * rows.len()];
        let coefficients = Vec::new();
        Self { component: *component, columns, rows, quantisers: None, coefficients, samples }
    }

    /// Keeps the quantisers of the component's first scan.
    pub(super) fn adopt(&mut self, quantisers: [u16; 64]) {
        self.quantisers.get_or_insert(row_by_row(&quantisers));
    }

    fn blocks_across(&self) -> usize {
        self.component.width.div_ceil(8)
    }

    #[inline(always)]
    pub(super) fn wants(&self, column: usize, row: usize) -> bool {
        self.columns.contains(&column) && self.rows.contains(&row)
    }

    /// Takes coefficients row by row.
    #[inline(always)]
    pub(super) fn put(&mut self, block: &Block, column: usize, row: usize) {
        let stride = 8 * self.columns.len();
        let start = 8 * ((row - self.rows.start) * stride + column - self.columns.start);
        let Some(quantisers) = &self.quantisers else { return };
        let out = &mut self.samples[start..][..7 * stride + 8];
        for (line, samples) in to_samples(block, quantisers).iter().enumerate() {
            out[line * stride..][..8].copy_from_slice(samples);
        }
    }

    pub(super) fn hold_coefficients(&mut self) -> Result<()> {
        let count = self.blocks_across() * self.rows.end;
        let missing = count - self.coefficients.len();
        reserve_large(&mut self.coefficients, missing)?;
        self.coefficients.resize(count, [0; 64]);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn coefficients(&mut self, column: usize, row: usize) -> Option<&mut Block> {
        let across = self.blocks_across();
        self.coefficients.get_mut(row * across + column).filter(|_| column < across)
    }

    /// Turns the coefficients that are held into samples.
    pub(super) fn put_all(&mut self) {
        let blocks = std::mem::take(&mut self.coefficients);
        vectorised(
            #[inline(always)]
            || {
                for row in self.rows.clone() {
                    for column in self.columns.clone() {
                        let block = row_by_row(&blocks[row * self.blocks_across() + column]);
                        self.put(&block, column, row);
                    }
                }
            },
        );
    }

    /// Some samples of a row, by their places in the whole component.
    #[inline(always)]
    pub(super) fn samples(&self, row: usize, columns: Range<usize>) -> &[u8] {
        let start = (row - 8 * self.rows.start) * 8 * self.columns.len();
        &self.samples[start + columns.start - 8 * self.columns.start..][..columns.len()]
    }
}
