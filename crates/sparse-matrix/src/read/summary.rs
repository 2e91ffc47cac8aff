//! Describing and checking a matrix.

use std::collections::BTreeMap;

use feedline_columns::{Inference, Source};
use feedline_io::Split;

use super::records::for_each_block;
use super::source::Member;
use super::stored::{self, Files, Stored};
use crate::cell::Tally;
use crate::ndarray::Array2;
use crate::{
    BlockKind, Cell, Codec, CodecMode, Context, Error, ErrorKind, Generation, InputSet,
    MatrixFormat, MatrixReadOptions, MatrixSource, Result,
};

/// The most rows and columns of [`MatrixSummary::density`].
const PICTURE: (u64, u64) = (16, 32);
/// How much of a larger matrix is sampled, and in how many stretches.
const SAMPLE_BYTES: u64 = 128 << 20;
const SAMPLE_STRETCHES: u64 = 16;

/// What a person wants to know about a matrix. Of stacked ones, the first gives the single facts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MatrixSummary {
    /// The format.
    pub format: MatrixFormat,
    /// The rows and columns.
    pub shape: (u64, u64),
    /// Whose class names a binary format has.
    pub generation: Option<Generation>,
    /// The codecs of the parts that have one, each once.
    pub codecs: Vec<(Codec, CodecMode)>,
    /// The rows and columns of a block.
    pub block_size: Option<(u32, u32)>,
    /// How many of the blocks read are of each kind.
    pub block_kinds: BTreeMap<BlockKind, u64>,
    /// The blocks that are not stored, if all were read.
    pub absent_blocks: Option<u64>,
    /// The non-zeros that the `.mtd` declares.
    pub declared_nnz: Option<u64>,
    /// The non-zeros read. If all were, this is the true number, with repeated cells merged.
    pub nnz: u64,
    /// The non-zeros read in each of up to 16 x 32 tiles.
    pub tile_nnz: Array2<u64>,
    /// The rows and columns of a tile. Those at the bottom and right edges may have fewer.
    pub tile_size: (u64, u64),
    /// About what share of the stored bytes was read, if not all.
    pub sampled: Option<f64>,
}

impl MatrixSummary {
    /// The share of non-zeros in each tile, from 0 to 1: a picture of where they lie.
    pub fn density(&self) -> Array2<f64> {
        let side = |index: usize, size: u64, all: u64| size.min(all - index as u64 * size) as f64;
        Array2::from_shape_fn(self.tile_nnz.dim(), |(row, column)| {
            let height = side(row, self.tile_size.0, self.shape.0);
            let cells = height * side(column, self.tile_size.1, self.shape.1);
            (self.tile_nnz[(row, column)] as f64 / cells).min(1.0)
        })
    }

    fn add_cell(&mut self, cell: Cell) {
        let tile = (cell.row / self.tile_size.0, cell.column / self.tile_size.1);
        self.tile_nnz[(tile.0 as usize, tile.1 as usize)] += 1;
        self.nnz += 1;
    }

    fn add_codecs(&mut self, stored: &Stored, context: &Context) -> Result<()> {
        for part in stored.parts.iter().filter(|_| stored.format.is_binary()) {
            let codec = stored.header_of(part, context)?.and_then(|header| header.codec);
            self.codecs.extend(codec.filter(|codec| !self.codecs.contains(codec)));
        }
        Ok(())
    }

    /// Counts the blocks of a split by kind and, if asked, their cells.
    fn add_blocks(
        &mut self,
        member: &Member,
        split: &Split,
        with_cells: bool,
        context: &Context,
    ) -> Result<()> {
        let Some(grid) = member.stored.grid() else { return Ok(()) };
        let (region, worker) = (member.region.clone(), context.clone());
        member.stored.record_chunks(split.spans(member.stored.parts.len())?, context).run(
            move |(_, chunk)| {
                let (mut kinds, mut cells) = (Vec::new(), Vec::new());
                for_each_block(&chunk, &grid, &worker, |index, block, _| {
                    if with_cells {
                        block.append_cells(grid.origin_of(index), &mut cells)?;
                    }
                    kinds.push(block.head.kind);
                    Ok(())
                })?;
                region.crop(&mut cells);
                Ok((kinds, cells))
            },
            |(kinds, cells)| {
                kinds.into_iter().for_each(|kind| *self.block_kinds.entry(kind).or_default() += 1);
                cells.into_iter().for_each(|cell| self.add_cell(cell));
                Ok(())
            },
        )
    }
}

impl MatrixSource {
    /// Describes the matrix. With [`Inference::Sample`], about 128 MiB of a larger one are read:
    /// stretches spread over binary files, and the start of text.
    pub fn summary(&self, inference: Inference, context: &Context) -> Result<MatrixSummary> {
        let (first, shape) = (&self.members[0].stored, self.shape());
        let tile_size = (shape.0.div_ceil(PICTURE.0).max(1), shape.1.div_ceil(PICTURE.1).max(1));
        let tiles =
            (shape.0.div_ceil(tile_size.0) as usize, shape.1.div_ceil(tile_size.1) as usize);
        let mut summary = MatrixSummary {
            format: first.format,
            shape,
            generation: first.header.map(|header| header.generation),
            codecs: Vec::new(),
            block_size: first.block_size,
            block_kinds: BTreeMap::new(),
            absent_blocks: None,
            declared_nnz: self
                .members
                .iter()
                .map(|m| m.stored.metadata.as_ref()?.nnz)
                .try_fold(0u64, |sum, nnz| sum.checked_add(nnz?)),
            nnz: 0,
            tile_nnz: Array2::zeros(tiles),
            tile_size,
            sampled: None,
        };
        self.members.iter().try_for_each(|member| summary.add_codecs(&member.stored, context))?;
        if inference == Inference::Sample
            && self.members.len() == 1
            && first.size() > 2 * SAMPLE_BYTES
        {
            self.sample(&mut summary, context)?;
            return Ok(summary);
        }
        for band in self.bands(0..shape.0, context) {
            band?.for_each_cell(|cell| summary.add_cell(cell));
        }
        self.members.iter().try_for_each(|m| summary.add_blocks(m, &Split::ALL, false, context))?;
        let grids = self.members.iter().filter_map(|member| Some(member.stored.grid()?.blocks()));
        let blocks =
            grids.map(|(rows, columns)| rows.saturating_mul(columns)).reduce(u64::saturating_add);
        summary.absent_blocks =
            blocks.map(|all| all.saturating_sub(summary.block_kinds.values().sum()));
        Ok(summary)
    }

    fn sample(&self, summary: &mut MatrixSummary, context: &Context) -> Result<()> {
        let member = &self.members[0];
        let (size, before) = (member.stored.size(), context.progress().0);
        let read = || context.progress().0.saturating_sub(before);
        let mut splits = vec![Split::ALL];
        if member.stored.format.is_binary() {
            let step = size / SAMPLE_BYTES;
            splits = member.stored.sample_spans(SAMPLE_STRETCHES, step, context)?;
        }
        for split in splits {
            if member.stored.block_size.is_some() {
                summary.add_blocks(member, &split, true, context)?;
                continue;
            }
            // Counted in cells, not in bytes read ahead, so that the sample is always the same.
            for cell in self.cells(&split, context)?.take(SAMPLE_BYTES as usize / 32) {
                summary.add_cell(cell?);
            }
        }
        summary.sampled = Some((read() as f64 / size as f64).min(1.0));
        Ok(())
    }
}

impl Stored {
    /// `count` stretches spread over binary parts, that are together one in `step` of their bytes.
    fn sample_spans(&self, count: u64, step: u64, context: &Context) -> Result<Vec<Split>> {
        let (size, mut before, mut splits) = (self.size(), 0, Vec::new());
        let (gap, length) = (size.div_ceil(count), size / count / step);
        for (input, part) in self.parts.iter().enumerate() {
            let own = before..before + part.size();
            for start in (0..count).map(|at| at * gap).filter(|start| own.contains(start)) {
                let start = start - before;
                let borders = self.find_borders(&part.input, &[start, start + length], context)?;
                let first =
                    if start == 0 { Some(Default::default()) } else { borders.first().copied() };
                let end = borders.get(1).map(|border| border.offset);
                splits.extend(
                    first.map(|start| vec![feedline_io::Span { input, start, end }].into()),
                );
            }
            before = own.end;
        }
        Ok(splits)
    }
}

/// Reads and checks everything, and gives a fault for each bad file. None means that all is sound.
pub fn verify(
    inputs: impl Into<InputSet>,
    options: &MatrixReadOptions,
    context: &Context,
) -> Vec<Error> {
    let groups = match stored::group(&inputs.into()) {
        Ok(groups) => groups,
        Err(error) => return vec![error],
    };
    let mut faults = Vec::new();
    for files in groups {
        let whole = MatrixSource::open(InputSet::from_iter(files.inputs.clone()), options, context);
        match whole.and_then(|source| source.count_rows(context)) {
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::Cancelled => return vec![error],
            Err(error) => faults.append(&mut faults_of_parts(&files, error, options, context)),
        }
    }
    faults
}

/// The fault that stopped the reading of a matrix, and those of its other parts.
fn faults_of_parts(
    files: &Files,
    first: Error,
    options: &MatrixReadOptions,
    context: &Context,
) -> Vec<Error> {
    let known = first.position().file.clone();
    let whole = Stored::open(files, options, context).ok();
    let mut faults = vec![first];
    for (number, input) in files.inputs.iter().enumerate().filter(|_| files.inputs.len() > 1) {
        if input.size() == Some(0) || known.as_deref() == Some(input.name()) {
            continue;
        }
        let alone = Files { inputs: vec![input.clone()], mtd: files.mtd.clone() };
        let checked = match &whole {
            Some(whole) => check_part(whole, number, context),
            None => Stored::open(&alone, options, context)
                .and_then(|part| check_part(&part, 0, context)),
        };
        faults.extend(checked.err().filter(|error| error.position().file != known));
    }
    faults
}

fn check_part(stored: &Stored, part: usize, context: &Context) -> Result<()> {
    Stored::cell_chunks(stored, vec![feedline_io::Span::whole(part)], context)
        .run(|chunk| stored.read_cells(&chunk, &mut Vec::new(), context), |_: Tally| Ok(()))
}
