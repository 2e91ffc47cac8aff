//! One open file, and the plan for decoding some of its columns.

use std::sync::Arc;

use feedline_columns::arrow_60::FromArrow;
use feedline_columns::arrow_60::arrow_schema::{
    DataType, FieldRef, Schema as ArrowSchema, SchemaRef,
};
use feedline_columns::{Layout, Schema};
use feedline_io::{Context, Input, Limit, ReadAt, Result};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::RowGroupMetaData;

use super::fault::{guarded, malformed};
use super::footer::Footer;
use super::pages::{GroupPages, Trail};
use super::peaks::Peaks;
use super::survey::{ParquetSurvey, SLOT};

/// Threads share a row group by its top-level columns: in this many runs, or one for each thread.
const BANDS: usize = 16;

pub(super) struct OpenFile {
    pub(super) input: Input,
    bytes: Arc<dyn ReadAt>,
    pub(super) footer: Footer,
    /// Runs of the wanted columns, each decoded by itself.
    pub(super) bands: Vec<FieldLevels>,
    /// The fields of all bands.
    pub(super) arrow_schema: SchemaRef,
    pub(super) converter: FromArrow,
    pub(super) context: Context,
    leaves: Vec<usize>,
    /// The bytes of a row's dense columns and fixed-size lists, which even a null row takes.
    pub(super) least_row_bytes: u64,
}

impl OpenFile {
    pub(super) fn new(input: &Input, schema: &Schema, context: &Context) -> Result<Self> {
        let footer = Footer::read(input, context)?;
        let start = footer.start;
        Self::plan(input, footer, schema, context)
            .map_err(|e| e.in_file(input.name()).at_offset(start))
    }

    fn plan(input: &Input, footer: Footer, schema: &Schema, context: &Context) -> Result<Self> {
        let stored = footer.metadata.file_metadata().schema_descr();
        let mut leaves = FromArrow::new(&footer.schema, schema, context)?.leaves();
        if leaves.last().is_some_and(|&leaf| leaf >= stored.num_columns()) {
            return Err(malformed("the Arrow schema in the footer does not fit the columns"));
        }
        // A count of rows is believed only when some column bears it out.
        if leaves.is_empty() && stored.num_columns() > 0 {
            leaves.push(0);
        }
        let leaves = with_whole_maps(&footer.schema, &leaves);
        let root = |leaf: &usize| stored.get_column_root_idx(*leaf);
        let roots: Vec<&[usize]> = leaves.chunk_by(|a, b| root(a) == root(b)).collect();
        let band_width = roots.len().div_ceil(BANDS.max(context.threads())).max(1);
        let bands = roots.chunks(band_width).map(|band| {
            let mask = ProjectionMask::leaves(stored, band.concat());
            guarded(|| parquet_to_arrow_field_levels(stored, mask, Some(footer.schema.fields())))
        });
        let bands = bands.collect::<Result<_>>()?;
        let arrow_schema = Arc::new(projected(&footer.schema, &leaves));
        let dense = schema.iter().filter(|field| matches!(field.layout, Layout::Dense(_)));
        let dense_bytes =
            dense.filter_map(|field| field.layout.width()).sum::<usize>() as u64 * SLOT;
        let fixed_bytes = fixed_bytes(arrow_schema.fields());
        context.check_limit(Limit::RecordSize, fixed_bytes)?;
        Ok(Self {
            input: input.clone(),
            bytes: input.open_at()?,
            bands,
            converter: FromArrow::new(&arrow_schema, schema, context)?,
            arrow_schema,
            context: context.clone(),
            leaves,
            least_row_bytes: dense_bytes.max(fixed_bytes).max(1),
            footer,
        })
    }

    pub(super) fn pages<'a>(
        &'a self,
        group: &'a RowGroupMetaData,
        trail: &'a Trail,
    ) -> GroupPages<'a> {
        GroupPages { file: &self.bytes, footer: &self.footer, group, trail, context: &self.context }
    }

    /// Checks the wanted chunks of a row group, and measures what its rows decode to.
    pub(super) fn survey(&self, group: &RowGroupMetaData) -> Result<Peaks> {
        let (mut rows, mut stored, mut unbacked) = (Peaks::default(), 0, 0);
        for &leaf in &self.leaves {
            self.footer.check_chunk(group, leaf)?;
            stored += group.column(leaf).compressed_size() as u64;
            if stored > self.footer.start {
                return Err(malformed("the footer places columns over one another"));
            }
            let pages = || guarded(|| self.pages(group, &Trail::default()).of(leaf));
            let survey = ParquetSurvey::of(group.column(leaf), group.num_rows() as u64, pages)?;
            rows.add(&survey.rows);
            // A page of every column is held at once.
            unbacked += survey.unbacked_pages;
            self.context.check_limit(Limit::BlockSize, unbacked)?;
        }
        self.context.check_limit(Limit::RecordSize, rows.of(1))?;
        Ok(rows)
    }
}

/// What these fields take in every row, whatever it holds.
fn fixed_bytes(fields: &[FieldRef]) -> u64 {
    let bytes = fields.iter().map(|field| match field.data_type() {
        DataType::FixedSizeList(element, size) => {
            let element = fixed_bytes(std::slice::from_ref(element));
            element.saturating_mul((*size).max(0) as u64)
        }
        DataType::FixedSizeBinary(size) => (*size).max(0) as u64,
        DataType::Struct(fields) => fixed_bytes(fields),
        other => other.primitive_width().map_or(SLOT, |width| width as u64),
    });
    bytes.fold(0, u64::saturating_add)
}

fn children(arrow: &DataType) -> &[FieldRef] {
    match arrow {
        DataType::Struct(fields) => fields,
        DataType::LargeList(inner)
        | DataType::FixedSizeList(inner, _)
        | DataType::Map(inner, _) => std::slice::from_ref(inner),
        _ => &[],
    }
}

fn leaf_count(arrow: &DataType) -> usize {
    if arrow.is_nested() {
        children(arrow).iter().map(|child| leaf_count(child.data_type())).sum()
    } else {
        1
    }
}

/// The leaves, with the rest of any map that one is in: half a map cannot be decoded.
fn with_whole_maps(schema: &ArrowSchema, leaves: &[usize]) -> Vec<usize> {
    fn visit(fields: &[FieldRef], next: &mut usize, wanted: &[usize], out: &mut Vec<usize>) {
        for arrow in fields.iter().map(|field| field.data_type()) {
            if arrow.is_nested() && !matches!(arrow, DataType::Map(..)) {
                visit(children(arrow), next, wanted, out);
                continue;
            }
            let whole = *next..*next + leaf_count(arrow);
            *next = whole.end;
            if whole.clone().any(|leaf| wanted.binary_search(&leaf).is_ok()) {
                out.extend(whole);
            }
        }
    }
    let mut out = Vec::new();
    visit(schema.fields(), &mut 0, leaves, &mut out);
    out
}

fn projected(schema: &ArrowSchema, leaves: &[usize]) -> ArrowSchema {
    ArrowSchema::new(schema.fields().filter_leaves(|leaf, _| leaves.binary_search(&leaf).is_ok()))
}
