//! Decoding one row group, a slice of rows at a time.

use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;

use feedline_columns::arrow_60::structs;
use feedline_columns::{Batch, Column, Kept};
use feedline_io::{Error, Fetch, Limit, Result};

use super::cutter::{Cutter, Piece, Shape, Slicing};
use super::file::{Leaf, OpenFile};
use super::pages::Chunk;
use super::peaks::Peaks;
use super::survey::Survey;
use super::values::Stored;
use crate::parquet::fault::malformed;
use crate::parquet::tree::{Kind, Node};

const SLICE_BYTES: u64 = 1 << 20;
/// A row group up to this size is one slice, so that several are decoded at once.
const WHOLE_BYTES: u64 = 4 << 20;
/// A slice of a wide table grows towards this, since each column has a cost for each slice.
const ROWS_WORTH_A_SLICE: u64 = 256;
/// About what a column takes in a batch, beside its values.
const COLUMN_BYTES: u64 = 512;
/// Where rows differ in size, the heaviest slice may hold this much beside its largest row.
const HEAVIEST_BYTES: u64 = 16 << 20;

pub(super) struct RowGroup {
    file: Arc<OpenFile>,
    /// Counted from the start of the file.
    first_row: u64,
    slicing: Slicing,
    /// Those of the heaviest slice.
    slice_bytes: u64,
    /// One for each of the file's wanted leaves.
    cutters: Vec<Cutter>,
    _fetched: Fetch,
}

/// Some rows of a row group, not yet decoded.
pub(super) struct Slice {
    group: Arc<RowGroup>,
    index: u64,
}

impl RowGroup {
    /// The slices of a row group that holds these rows of its file.
    pub(super) fn slices(
        file: &Arc<OpenFile>,
        index: usize,
        rows: Range<u64>,
        fetched: Fetch,
    ) -> Result<impl Iterator<Item = Slice> + use<>> {
        let (first_row, count) = (rows.start, rows.end - rows.start);
        let surveyed = fetched.wait(&file.context).and_then(|()| survey(file, index, count));
        let (cutters, peaks) = surveyed.map_err(|error| {
            error.in_file(file.input.name()).at_record(first_row).at_offset(file.footer.start)
        })?;
        let slice_rows = slice_rows(count, &peaks, file);
        let slice_bytes = peaks.of(slice_rows).max(file.least_row_bytes * slice_rows);
        let (file, slicing) = (Arc::clone(file), Slicing { rows: count, slice_rows });
        let group =
            Arc::new(Self { file, first_row, slicing, slice_bytes, cutters, _fetched: fetched });
        Ok((0..count.div_ceil(slice_rows))
            .map(move |index| Slice { group: Arc::clone(&group), index }))
    }
}

impl Kept for RowGroup {
    fn bytes(&self) -> u64 {
        self.cutters.iter().map(|cutter| cutter.chunk.held_bytes()).sum()
    }

    fn release(&self) {
        self.cutters.iter().for_each(Cutter::release);
    }
}

/// Checks the wanted chunks of a row group, and measures what its rows decode to.
fn survey(file: &OpenFile, index: usize, rows: u64) -> Result<(Vec<Cutter>, Peaks)> {
    let (mut cutters, mut peaks) = (Vec::with_capacity(file.leaves.len()), Peaks::default());
    let (mut stored, mut unbacked) = (0, 0);
    for leaf in &file.leaves {
        let (chunk, damage) = Chunk::open(file, leaf, index)?;
        stored += chunk.stored_size;
        if stored > file.footer.start {
            return Err(malformed("the footer places columns over one another"));
        }
        let survey = Survey::of(file, &chunk, rows)?;
        peaks.add(&survey.rows);
        // A page of every column is held at once.
        unbacked += survey.unbacked_pages;
        file.context.check_limit(Limit::BlockSize, unbacked)?;
        cutters.push(Cutter::new(chunk, survey.dictionary, damage));
    }
    file.context.check_limit(Limit::RecordSize, peaks.of(1))?;
    Ok((cutters, peaks))
}

/// The rows in each slice of a row group of `count`.
fn slice_rows(count: u64, peaks: &Peaks, file: &OpenFile) -> u64 {
    let row_bytes = (peaks.total() / count).max(file.least_row_bytes);
    let columns = COLUMN_BYTES * file.leaves.len() as u64;
    let fitting = WHOLE_BYTES.max(columns) / row_bytes;
    if count <= fitting {
        return count;
    }
    let mut rows = (SLICE_BYTES / row_bytes).max(fitting.min(ROWS_WORTH_A_SLICE)).max(1);
    while peaks.of(rows) > HEAVIEST_BYTES.max(columns).saturating_add(peaks.of(1)) {
        rows = rows.next_power_of_two() / 2;
    }
    rows
}

impl Slice {
    /// Counted from the start of the file.
    pub(super) fn rows(&self) -> Range<u64> {
        let RowGroup { first_row, slicing, .. } = *self.group;
        let start = self.index * slicing.slice_rows;
        first_row + start..first_row + slicing.rows.min(start + slicing.slice_rows)
    }

    /// About how many bytes the rows take once decoded.
    pub(super) fn size(&self) -> usize {
        self.group.slice_bytes as usize
    }

    pub(super) fn kept(&self) -> Arc<dyn Kept> {
        Arc::<RowGroup>::clone(&self.group)
    }

    /// Turns a row of the slice into a place in the file.
    fn origin(&self) -> impl Fn(usize, Error) -> Error + Send + Sync + use<> {
        let (input, first) = (self.group.file.input.clone(), self.rows().start);
        move |row, error| error.in_file(input.name()).at_record(first + row as u64)
    }

    /// Places an error whose record, if it has one, is a row of the slice.
    fn locate(&self, mut error: Error) -> Error {
        let row = error.take_record().unwrap_or(0);
        self.origin()(row as usize, error)
    }

    /// The columns that the file has, each in the layout of its own rows.
    pub(super) fn columns(&self) -> Result<Vec<Option<Column>>> {
        let file = &*self.group.file;
        let read = || {
            let mut leaves = self.leaves()?.into_iter().peekable();
            let joined =
                file.nodes.iter().map(|node| Ok(join(node, 0, &mut leaves)?.map(|top| top.column)));
            file.columns(joined.collect::<Result<_>>()?, self.rows())
        };
        read().map_err(|error| self.locate(error))
    }

    pub(super) fn batch(&self) -> Result<Batch> {
        let rows = self.rows();
        let batch =
            self.group.file.converter.conform(self.columns()?, (rows.end - rows.start) as usize);
        Ok(batch.map_err(|error| self.locate(error))?.with_origin(self.origin()))
    }

    /// Chunks that another thread is at are left for last. Every one is claimed even after an error,
    /// so that none keeps this slice.
    fn leaves(&self) -> Result<Vec<Decoded<'_>>> {
        let RowGroup { file, slicing, cutters, .. } = &*self.group;
        let at_once = cutters.iter().map(|cutter| {
            Some(decode(&cutter.chunk, cutter.try_claim(file, *slicing, self.index)?))
        });
        let all = Vec::from_iter(at_once).into_iter().zip(cutters).map(|(done, cutter)| {
            done.unwrap_or_else(|| decode(&cutter.chunk, cutter.claim(file, *slicing, self.index)))
        });
        Vec::from_iter(all).into_iter().collect()
    }
}

/// A field's column, with one of its leaves, whose levels also tell of the fields around it.
struct Decoded<'a> {
    column: Column,
    leaf: &'a Leaf,
    shape: Shape,
}

fn decode(chunk: &Chunk, piece: Result<Piece>) -> Result<Decoded<'_>> {
    let (Piece { shape, spans, dictionary }, leaf) = (piece?, &*chunk.leaf);
    let depth = leaf.lists.len();
    let mut validity = shape.validity(leaf, depth, leaf.defined);
    let items = shape.counts[depth];
    if leaf.data_type.is_none() {
        validity = Some(std::iter::repeat_n(false, items).collect());
    }
    let stored = Stored {
        spans: spans
            .iter()
            .map(|(page, at, count)| (&page.bytes[..], at.clone(), *count))
            .collect(),
        dictionary: dictionary.as_deref(),
        items,
        validity: validity.as_ref(),
    };
    let offset = spans.first().map_or(0, |(page, ..)| page.offset);
    let values = stored.decode(leaf).map_err(|error| chunk.locate(offset, error))?;
    let column = validity.into_iter().fold(Column::scalars(values), Column::with_validity);
    Ok(Decoded { column, leaf, shape })
}

/// The column of a field within `depth` lists, if the next leaves are its own.
fn join<'a>(
    node: &Node,
    depth: usize,
    leaves: &mut Peekable<impl Iterator<Item = Decoded<'a>>>,
) -> Result<Option<Decoded<'a>>> {
    if !leaves.peek().is_some_and(|next| node.leaves.contains(&next.leaf.index)) {
        return Ok(None);
    }
    let Decoded { column, leaf, shape } = match &node.kind {
        Kind::Leaf => return Ok(leaves.next()),
        Kind::List(item) => {
            let Some(mut items) = join(item, depth + 1, leaves)? else { return Ok(None) };
            Decoded { column: items.column.nest(items.shape.take_offsets(depth))?, ..items }
        }
        Kind::Struct(fields) => {
            let (mut first, mut columns) = (None, Vec::new());
            for field in fields {
                let Some(Decoded { column, leaf, shape }) = join(field, depth, leaves)? else {
                    continue;
                };
                columns.push((field.arrow.name().as_str(), column));
                match &first {
                    None => first = Some((leaf, shape)),
                    Some((_, first)) if first.agrees(&shape, depth) => {}
                    Some(_) => {
                        let error = malformed("the fields of a struct disagree on their lists");
                        return Err(error.in_column(leaf.stored.path().string()));
                    }
                }
            }
            let Some((leaf, shape)) = first else { return Ok(None) };
            Decoded { column: structs(columns, shape.counts[depth])?, leaf, shape }
        }
    };
    let validity = shape.validity(leaf, depth, node.defined);
    Ok(Some(Decoded {
        column: validity.into_iter().fold(column, Column::with_validity),
        leaf,
        shape,
    }))
}
