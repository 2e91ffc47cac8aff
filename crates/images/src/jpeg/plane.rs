//! The samples of one component, in the blocks that a crop needs.

use std::ops::Range;

use feedline_io::{Result, reserve_large, vectorised};

use super::frame::Component;
use super::transform::{Block, to_samples};
use crate::crop::Rectangle;

pub(super) struct Plane {
    pub(super) component: Component,
    /// In blocks.
    columns: Range<usize>,
    pub(super) rows: Range<usize>,
    quantisers: Option<[u16; 64]>,
    /// Of a progressive file, all blocks down to the last row: their codes depend on them.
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
        self.quantisers.get_or_insert(quantisers);
    }

    fn blocks_across(&self) -> usize {
        self.component.width.div_ceil(8)
    }

    #[inline(always)]
    pub(super) fn wants(&self, column: usize, row: usize) -> bool {
        self.columns.contains(&column) && self.rows.contains(&row)
    }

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
                        self.put(&blocks[row * self.blocks_across() + column], column, row);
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
