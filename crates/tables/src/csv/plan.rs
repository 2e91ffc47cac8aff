//! Which columns are read, and as what.

use std::sync::Arc;

use feedline_columns::{DataType, Field, Inference, Layout, Schema};
use feedline_io::{Context, Pipeline, Result, Split};

use super::chunks::Chunks;
use super::file::{CsvChunk, SAMPLE_BYTES};
use super::infer::Evidence;
use super::rows::CsvRows;
use super::table::{CsvTable, Part, Place};

/// So many columns get a note on why they are text.
const MOST_NOTES: usize = 8;

/// What the batches of a source are made of.
#[derive(Debug)]
pub(super) struct CsvColumns {
    pub(super) schema: Schema,
    /// For each field, its column in the table.
    pub(super) wanted: Arc<[usize]>,
    /// For each field, whether the caller gave its type.
    pub(super) declared: Vec<bool>,
    /// Whether the decimal mark is a comma, if the inputs that show it agree.
    pub(super) decimal_comma: Option<bool>,
}

impl CsvColumns {
    /// Those of a table, with the types that the options state or the cells show.
    pub(super) fn new(
        table: &Arc<CsvTable>,
        wanted: Arc<[usize]>,
        context: &Context,
    ) -> Result<Self> {
        let (options, columns) = (&table.options, &table.columns);
        let mut types = vec![None; columns.len()];
        for (name, data_type) in &options.column_type {
            types[table.find(name)?] = Some(*data_type);
        }
        let declared = wanted.iter().map(|&column| types[column].is_some()).collect();
        // Columns declared as numbers are looked at too, for their decimal mark.
        let may_be_numbers = |column: &usize| types[*column].is_none_or(DataType::is_numeric);
        let examined: Arc<[usize]> = wanted.iter().copied().filter(may_be_numbers).collect();
        let (evidence, points) = gather(table, &examined, context)?;
        let decimal_comma = if let [point] = points[..] { Some(point == b',') } else { None };
        let mut notes = 0;
        for (&column, seen) in examined.iter().zip(evidence) {
            if let Some(why) =
                seen.surprise().filter(|_| types[column].is_none() && notes < MOST_NOTES)
            {
                context.note(format!("column {:?} is read as text: {why}", columns[column].name));
                notes += 1;
            }
            types[column].get_or_insert(seen.data_type());
        }
        let field = |&column: &usize| {
            Field::new(
                &columns[column].name,
                types[column].unwrap_or(DataType::Text),
                Layout::SCALAR,
            )
        };
        Ok(Self { schema: Schema::new(wanted.iter().map(field))?, wanted, declared, decimal_comma })
    }

    pub(super) fn of_matrix(table: &CsvTable) -> Result<Self> {
        let (options, layout) = (&table.options, Layout::Dense(vec![table.columns.len()]));
        let schema = Schema::new([Field::new("features", DataType::F64, layout)])?;
        for name in options.columns.iter().flatten() {
            schema.find(name)?;
        }
        Ok(Self { schema, wanted: Arc::default(), declared: vec![true], decimal_comma: None })
    }
}

/// What the columns hold, and the different decimal marks among them.
fn gather(
    table: &Arc<CsvTable>,
    columns: &Arc<[usize]>,
    context: &Context,
) -> Result<(Vec<Evidence>, Vec<u8>)> {
    let mut chunks = Chunks::new(table, columns, &Split::ALL, context)?;
    let is_sample = table.options.inference == Inference::Sample;
    let mut budget = usize::MAX;
    if is_sample {
        (chunks, budget) = (chunks.previewed(), SAMPLE_BYTES);
    } else {
        context.begin_pass(table.inputs.size());
    }
    let chunks = std::iter::from_fn(|| {
        let next = (budget > 0 && !columns.is_empty()).then(|| chunks.next())??;
        budget = budget.saturating_sub(next.as_ref().map_or(0, |(_, chunk)| chunk.text.size()));
        Some(next)
    });
    let examine = |(part, chunk): (Arc<Part>, CsvChunk)| {
        let rows = CsvRows::new(&chunk, &part.file, |_| Ok(()))?;
        let of = |place: &Place| Evidence::of(&rows, place.column);
        Ok((Vec::from_iter(part.places.iter().map(of)), Arc::clone(&part)))
    };
    let (mut all, mut points) = (vec![Evidence::default(); columns.len()], Vec::new());
    let mut has_begun = false;
    let pipeline =
        Pipeline::new(chunks, context).weigh(|(part, chunk)| part.file.weight(chunk.text.size()));
    let outcome = pipeline.run(examine, |(more, part)| {
        let point = part.file.spelling.marks.point();
        let has_fraction = |seen: &Evidence| seen.has_fraction && seen.data_type().is_numeric();
        if !points.contains(&point) && (point == b',' || more.iter().any(has_fraction)) {
            points.push(point);
        }
        part.places.iter().zip(more).for_each(|(place, later)| all[place.field].add(later));
        has_begun = true;
        Ok(())
    });
    match outcome {
        // Reading meets the same fault, after it has given the rows before it.
        Err(_) if is_sample && has_begun => context.check_cancelled(),
        outcome => outcome,
    }
    .map(|()| (all, points))
}
