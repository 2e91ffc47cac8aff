//! Describing a matrix.

use std::collections::BTreeMap;

use feedline_columns::Inference;
use feedline_io::{Border, Span, Split};

use super::member::StackedMatrix;
use super::records::for_each_block;
use super::stored::StoredMatrix;
use crate::band::{Band, BandView};
use crate::block::count_nonzeros;
use crate::{
    BlockKind, Cell, Codec, CodecMode, Context, Generation, MatrixFormat, MatrixSource, Result,
};

/// The most rows and columns of tiles.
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
    /// The non-zeros read in each of up to 16 rows of up to 32 tiles.
    tile_nnz: Vec<Vec<u64>>,
    /// The rows and columns of a tile. Those at the bottom and right edges may have fewer.
    tile_size: (u64, u64),
    /// About what share of the stored bytes was read, if not all.
    pub sampled: Option<f64>,
}

impl MatrixSummary {
    /// A picture of where the non-zeros lie: their share, from 0 to 1, in each of up to 16 rows of
    /// up to 32 equal tiles. Those at the bottom and right edges may be smaller.
    pub fn density(&self) -> Vec<Vec<f64>> {
        let side = |index: u64, size: u64, all: u64| size.min(all - index * size) as f64;
        let shares = |(row, counts): (u64, &Vec<u64>)| {
            let height = side(row, self.tile_size.0, self.shape.0);
            let cells = |column| height * side(column, self.tile_size.1, self.shape.1);
            (0..).zip(counts).map(|(column, &nnz)| (nnz as f64 / cells(column)).min(1.0)).collect()
        };
        (0..).zip(&self.tile_nnz).map(shares).collect()
    }

    /// What is known before any value is read.
    fn declared(source: &MatrixSource, context: &Context) -> Result<Self> {
        let (first, shape) = (&source.members[0].stored, source.shape());
        let tile_size = (shape.0.div_ceil(PICTURE.0).max(1), shape.1.div_ceil(PICTURE.1).max(1));
        let tiles =
            (shape.0.div_ceil(tile_size.0) as usize, shape.1.div_ceil(tile_size.1) as usize);
        let (mut codecs, mut declared_nnz) = (Vec::new(), Some(0u64));
        for StackedMatrix { stored, .. } in source.members.iter().map(|member| &**member) {
            let nnz = stored.metadata.as_ref().and_then(|metadata| metadata.nnz);
            declared_nnz = declared_nnz.zip(nnz).map(|(sum, nnz)| sum.saturating_add(nnz));
            for part in stored.parts.iter().filter(|_| stored.format.is_binary()) {
                let codec = stored.header_of(part, context)?.and_then(|header| header.codec);
                codecs.extend(codec.filter(|codec| !codecs.contains(codec)));
            }
        }
        Ok(Self {
            format: first.format,
            shape,
            generation: first.header.map(|header| header.generation),
            codecs,
            block_size: first.block_size,
            block_kinds: BTreeMap::new(),
            absent_blocks: None,
            declared_nnz,
            nnz: 0,
            tile_nnz: vec![vec![0; tiles.1]; tiles.0],
            tile_size,
            sampled: None,
        })
    }

    fn add(&mut self, row: u64, column: u64, nonzeros: u64) {
        let tile = (row / self.tile_size.0, column / self.tile_size.1);
        self.tile_nnz[tile.0 as usize][tile.1 as usize] += nonzeros;
        self.nnz += nonzeros;
    }

    /// Counts the non-zeros of a band, which is moved down and right by `origin`.
    fn add_band(&mut self, band: &Band, (top, left): (u64, u64)) {
        let BandView::Dense(values) = band.view() else {
            return band.for_each_cell(|cell| self.add(top + cell.row, left + cell.column, 1));
        };
        for (row, mut rest) in
            (top + band.rows.start..).zip(values.chunks(band.width.max(1) as usize))
        {
            let mut column = left;
            while !rest.is_empty() {
                let in_tile;
                let room = self.tile_size.1 - column % self.tile_size.1;
                (in_tile, rest) = rest.split_at(rest.len().min(room as usize));
                self.add(row, column, count_nonzeros(in_tile));
                column += room;
            }
        }
    }

    /// Counts the blocks of some spans by the kind that they are stored as.
    fn add_kinds(
        &mut self,
        member: &StackedMatrix,
        spans: Vec<Span>,
        context: &Context,
    ) -> Result<()> {
        let (Some(grid), worker) = (member.stored.grid(), context.clone()) else { return Ok(()) };
        member.stored.record_chunks(spans, context).run(
            move |(_, chunk)| {
                let mut kinds = Vec::new();
                let read = for_each_block(&chunk, &grid, &worker, |_, block, _| {
                    kinds.push(block.head.kind);
                    Ok(())
                });
                read.map(|()| kinds)
            },
            |kinds| {
                kinds.into_iter().for_each(|kind| *self.block_kinds.entry(kind).or_default() += 1);
                Ok(())
            },
        )
    }

    fn add_all(&mut self, source: &MatrixSource, context: &Context) -> Result<()> {
        for band in source.bands(0..self.shape.0, context) {
            self.add_band(&band?, (0, 0));
        }
        for member in source.members.iter() {
            self.add_kinds(member, member.stored.all_parts(), context)?;
        }
        let grids = source.members.iter().filter_map(|member| Some(member.stored.grid()?.blocks()));
        let blocks =
            grids.map(|(rows, columns)| rows.saturating_mul(columns)).reduce(u64::saturating_add);
        self.absent_blocks = blocks.map(|all| all.saturating_sub(self.block_kinds.values().sum()));
        Ok(())
    }

    /// Reads about `bytes` of the only matrix.
    fn add_sample(&mut self, source: &MatrixSource, bytes: u64, context: &Context) -> Result<()> {
        const USUAL_LINE_BYTES: u64 = 32;
        let member = &source.members[0];
        let (stored, size) = (&member.stored, member.stored.size());
        if !stored.format.is_binary() {
            let lines =
                source.cells(&Split::ALL, context)?.take((bytes / USUAL_LINE_BYTES) as usize);
            self.add_cells(lines)?;
            let all = stored.declared.unwrap_or(size / USUAL_LINE_BYTES);
            self.sampled = Some((self.nnz as f64 / all as f64).min(1.0));
            return Ok(());
        }
        let spans = stored.spread_spans(bytes, context)?;
        let length =
            |span: &Span| span.end.unwrap_or(stored.parts[span.input].size()) - span.start.offset;
        self.sampled = Some(spans.iter().map(length).sum::<u64>() as f64 / size as f64);
        let Some(grid) = stored.grid() else {
            return self.add_cells(source.cells(&spans.into(), context)?);
        };
        for block in source.blocks(&spans.clone().into(), context)? {
            let (index, block) = block?;
            self.add_band(&block.0, grid.origin_of(index));
        }
        self.add_kinds(member, spans, context)
    }

    fn add_cells(&mut self, mut cells: impl Iterator<Item = Result<Cell>>) -> Result<()> {
        cells.try_for_each(|cell| cell.map(|cell| self.add(cell.row, cell.column, 1)))
    }
}

impl MatrixSource {
    /// Describes the matrix. With [`Inference::Sample`], about 128 MiB of one that is over twice as
    /// large are read: stretches spread over binary files, and the start of text.
    pub fn summary(&self, inference: Inference, context: &Context) -> Result<MatrixSummary> {
        let mut summary = MatrixSummary::declared(self, context)?;
        let is_large = |member: &StackedMatrix| {
            member.stored.size() > 2 * SAMPLE_BYTES && member.region.is_whole(member.stored.shape)
        };
        match (&self.members[..], inference) {
            ([only], Inference::Sample) if is_large(only) => {
                summary.add_sample(self, SAMPLE_BYTES, context)?
            }
            _ => summary.add_all(self, context)?,
        }
        Ok(summary)
    }
}

impl StoredMatrix {
    /// Stretches of about `bytes` in all, spread evenly over binary parts.
    fn spread_spans(&self, bytes: u64, context: &Context) -> Result<Vec<Span>> {
        let (gap, length) = (self.size().div_ceil(SAMPLE_STRETCHES), bytes / SAMPLE_STRETCHES);
        let (mut before, mut spans) = (0, Vec::new());
        for (input, part) in self.parts.iter().enumerate() {
            let own = before..before + part.size();
            let starts =
                (0..SAMPLE_STRETCHES).map(|at| at * gap).filter(|start| own.contains(start));
            for start in starts.map(|start| start - own.start) {
                let borders = self.find_borders(&part.input, &[start, start + length], context)?;
                let first =
                    if start == 0 { Some(Border::default()) } else { borders.first().copied() };
                let end = borders.get(1).map(|border| border.offset);
                spans.extend(first.map(|start| Span::new(input, start, end)));
            }
            before = own.end;
        }
        Ok(spans)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ndarray::Array2;
    use crate::{InputSet, MatrixWriteOptions, write_dense};

    #[test]
    fn a_sample_says_how_much_it_read() -> Result<()> {
        let (folder, context) = (tempfile::tempdir()?, Context::new().with_sync(false));
        let (path, new) = (folder.path().join("m"), MatrixWriteOptions::new);
        let formats = [MatrixFormat::BinaryCell, MatrixFormat::Ijv].map(|f| (new().format(f), 200));
        for (options, rows) in formats.into_iter().chain([(new().block_size(100, 100), 1000)]) {
            write_dense(Array2::ones((rows, 400)).view(), &path, &options, &context)?;
            let source =
                MatrixSource::open(InputSet::resolve(&path)?, &Default::default(), &context)?;
            let mut summary = MatrixSummary::declared(&source, &context)?;
            summary.add_sample(&source, source.members[0].stored.size() / 3, &context)?;
            let (share, sampled) =
                (summary.nnz as f64 / (rows * 400) as f64, summary.sampled.unwrap());
            assert!(
                (0.05..0.6).contains(&share) && (share - sampled).abs() < 0.01,
                "{share} {sampled}"
            );
        }
        Ok(())
    }
}
