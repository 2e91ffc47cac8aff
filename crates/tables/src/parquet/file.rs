//! One open file, and the plan for decoding some of its columns.

use std::sync::Arc;

use feedline_columns::arrow_60::FromArrow;
use feedline_columns::arrow_60::arrow_schema::{
    DataType, FieldRef, Schema as ArrowSchema, SchemaRef,
};
use feedline_columns::{Layout, Schema};
use feedline_io::{Context, Input, Limit, ReadAt, Result};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::Type;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::fault::{guarded, malformed};
use super::footer::Footer;
use super::thrift::{Cursor, STRUCT};

/// The top-level columns are dealt to this many decoders, so that threads can share a row group.
const MOST_BANDS: usize = 16;

pub(super) struct OpenFile {
    pub(super) input: Input,
    pub(super) bytes: Arc<dyn ReadAt>,
    pub(super) footer: Footer,
    /// Runs of the wanted columns, each decoded by itself.
    pub(super) bands: Vec<FieldLevels>,
    /// The fields of all bands.
    pub(super) arrow_schema: SchemaRef,
    pub(super) converter: FromArrow,
    pub(super) context: Context,
    leaves: Vec<usize>,
    /// The bytes of a row's dense columns, which even a null row takes.
    dense_bytes: u64,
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
        let bands = roots.chunks(roots.len().div_ceil(MOST_BANDS).max(1)).map(|band| {
            let mask = ProjectionMask::leaves(stored, band.concat());
            guarded(|| parquet_to_arrow_field_levels(stored, mask, Some(footer.schema.fields())))
        });
        let bands = bands.collect::<Result<_>>()?;
        let arrow_schema = Arc::new(projected(&footer.schema, &leaves));
        let dense = schema.iter().filter(|field| matches!(field.layout, Layout::Dense(_)));
        Ok(Self {
            input: input.clone(),
            bytes: input.open_at()?,
            bands,
            converter: FromArrow::new(&arrow_schema, schema, context)?,
            arrow_schema,
            context: context.clone(),
            leaves,
            dense_bytes: dense.filter_map(|field| field.layout.width()).sum::<usize>() as u64 * 8,
            footer,
        })
    }

    /// Checks the wanted chunks of a row group, and estimates the bytes that one row decodes to.
    pub(super) fn row_bytes(&self, group: &RowGroupMetaData) -> Result<u64> {
        let mut bytes = 0u64;
        for &leaf in &self.leaves {
            self.footer.check_chunk(group, leaf)?;
            bytes = bytes.saturating_add(self.decoded_bytes(group.column(leaf)));
        }
        let row_bytes = bytes / (group.num_rows() as u64).max(1);
        self.context.check_limit(Limit::RecordSize, row_bytes)?;
        Ok(row_bytes.max(self.dense_bytes).max(1))
    }

    /// About how much memory a chunk's values and levels take once decoded.
    fn decoded_bytes(&self, chunk: &ColumnChunkMetaData) -> u64 {
        let values = chunk.num_values();
        let content = match chunk.column_type() {
            Type::BYTE_ARRAY => chunk.unencoded_byte_array_data_bytes().unwrap_or_else(|| {
                // Strings that a dictionary stands for take more room than their pages do.
                let entry = self.mean_dictionary_entry(chunk).unwrap_or(0);
                values.saturating_mul(entry).max(chunk.uncompressed_size())
            }),
            Type::FIXED_LEN_BYTE_ARRAY => {
                values.saturating_mul(chunk.column_descr().type_length().into())
            }
            _ => 0,
        };
        content.max(0).saturating_add(values.saturating_mul(8)) as u64
    }

    /// The mean size of the entries, if the chunk starts with a dictionary.
    fn mean_dictionary_entry(&self, chunk: &ColumnChunkMetaData) -> Option<i64> {
        const DICTIONARY_HEADER: i16 = 7;
        let (mut header, (start, length)) = ([0; 64], chunk.byte_range());
        let header = &mut header[..length.min(64) as usize];
        self.bytes.read_exact_at(header, start).ok()?;
        let ([_, inflated, _], mut entries) = (Cursor(header).page_start()?, None);
        Cursor(header).fields(|cursor, number, kind| {
            if (number, kind) == (DICTIONARY_HEADER, STRUCT) {
                // Its first field is the number of entries.
                entries = Cursor(cursor.0.get(1..)?).signed();
            }
            cursor.skip(kind)
        })?;
        Some(i64::try_from(inflated).ok()? / entries?.max(1))
    }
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
    match arrow.is_nested() {
        true => children(arrow).iter().map(|child| leaf_count(child.data_type())).sum(),
        false => 1,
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
