//! Which columns are read, and as what.

use std::sync::Arc;

use feedline_columns::{DataType, Field, Inference, Layout, Schema};
use feedline_io::text::TextChunk;
use feedline_io::{Context, Error, ErrorKind, Pipeline, Result, Split};

use super::cell::{Marks, Spelling};
use super::infer::Evidence;
use super::rows::CsvRows;
use super::table::{Chunks, CsvTable, Part};

const SAMPLE_BYTES: usize = 1 << 20;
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
    pub(super) spelling: Spelling,
    /// Whether the decimal mark is a comma, if any number shows it.
    pub(super) decimal_comma: Option<bool>,
}

impl CsvColumns {
    pub(super) fn new(table: &Arc<CsvTable>, context: &Context) -> Result<Self> {
        if table.options.thousands && table.options.decimal_comma == Some(true) {
            let message = "`thousands=true` does not go with a decimal comma";
            return Err(
                Error::new(ErrorKind::Usage, message).with_hint("use `decimal_comma=false`")
            );
        }
        if table.options.matrix {
            return Self::of_matrix(table);
        }
        let (options, columns) = (&table.options, &table.columns);
        let find = |name: &String| columns.find(name).map_err(|e| e.in_file(first_name(table)));
        let wanted: Arc<[usize]> = match &options.columns {
            Some(names) => names.iter().map(find).collect::<Result<_>>()?,
            None => (0..columns.len()).collect(),
        };
        let mut types = vec![None; columns.len()];
        for (name, data_type) in &options.column_type {
            types[find(name)?] = Some(*data_type);
        }
        let declared = wanted.iter().map(|&column| types[column].is_some()).collect();
        // Columns declared as numbers are looked at too, for their decimal mark.
        let may_be_numbers = |column: &usize| types[*column].is_none_or(DataType::is_numeric);
        let examined: Arc<[usize]> = wanted.iter().copied().filter(may_be_numbers).collect();
        let (spelling, evidence) = weigh_spellings(table, &examined, context)?;
        let shows_mark = spelling.marks != Marks::Plain
            || evidence.iter().any(|seen| seen.has_fraction && seen.data_type().is_numeric());
        let decimal_comma = shows_mark.then_some(spelling.marks == Marks::DecimalComma);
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
        Ok(Self {
            schema: Schema::new(wanted.iter().map(field))?,
            wanted,
            declared,
            spelling,
            decimal_comma,
        })
    }

    fn of_matrix(table: &CsvTable) -> Result<Self> {
        let (options, layout) = (&table.options, Layout::Dense(vec![table.columns.len()]));
        let schema = Schema::new([Field::new("features", DataType::F64, layout)])?;
        for name in options.columns.iter().flatten() {
            schema.find(name)?;
        }
        let spelling = Spelling::new(&options.na_values, options.marks().unwrap_or(Marks::Plain));
        Ok(Self {
            schema,
            wanted: Arc::default(),
            declared: vec![true],
            spelling,
            decimal_comma: None,
        })
    }
}

fn first_name(table: &CsvTable) -> &str {
    table.inputs.first().map_or("", |input| input.name())
}

/// The spelling under which more columns are numbers, and what they then hold.
fn weigh_spellings(
    table: &Arc<CsvTable>,
    columns: &Arc<[usize]>,
    context: &Context,
) -> Result<(Spelling, Vec<Evidence>)> {
    let read = |marks| {
        let spelling = Spelling::new(&table.options.na_values, marks);
        gather(table, columns, &spelling, context).map(|evidence| (spelling, evidence))
    };
    let plain = read(table.options.marks().unwrap_or(Marks::Plain))?;
    // A decimal point that is stated leaves open whether commas stand between thousands.
    let is_settled = table.options.marks().is_some_and(|marks| marks != Marks::Plain);
    if is_settled || !plain.1.iter().any(Evidence::has_comma) {
        return Ok(plain);
    }
    let decimal =
        if table.options.marks().is_some() { plain.clone() } else { read(Marks::DecimalComma)? };
    let thousands = read(Marks::Thousands)?;
    let [as_plain, as_decimal, as_thousands] = [&plain, &decimal, &thousands]
        .map(|(_, all)| all.iter().filter(|seen| seen.data_type().is_numeric()).count());
    let prefers_decimal = match table.first_file().map(|file| file.syntax.delimiter) {
        // Between commas, "1,2" may as well be a list.
        Some(b',') => false,
        // Semicolons are the delimiter of those who write decimal commas, so they settle 1,234.
        Some(b';') => as_decimal >= as_thousands,
        _ => as_decimal > as_thousands,
    };
    let (best, note) = match () {
        () if prefers_decimal && as_decimal > as_plain => {
            (decimal, "decimal commas; see `decimal_comma=true`")
        }
        () if as_thousands > as_decimal.max(as_plain) => (thousands, "commas between thousands"),
        () => return Ok(plain),
    };
    context.note(format!("{}: numbers are read with {note}", first_name(table)));
    Ok(best)
}

fn gather(
    table: &Arc<CsvTable>,
    columns: &Arc<[usize]>,
    spelling: &Spelling,
    context: &Context,
) -> Result<Vec<Evidence>> {
    let mut chunks = Chunks::new(table, columns, Split::ALL.spans(table.inputs.len())?, context);
    let is_sample = table.options.inference == Inference::Sample;
    let mut budget = usize::MAX;
    if is_sample {
        (chunks, budget) = (chunks.previewed(), SAMPLE_BYTES);
    } else {
        context.begin_pass(table.inputs.size());
    }
    let chunks = std::iter::from_fn(|| {
        let next = (budget > 0 && !columns.is_empty()).then(|| chunks.next())??;
        budget = budget.saturating_sub(next.as_ref().map_or(0, |(_, chunk)| chunk.size()));
        Some(next)
    });
    let examine = |(part, chunk): (Arc<Part>, TextChunk)| {
        let rows = CsvRows::new(&chunk, &part.file, |_| Ok(()))?;
        let of = |place: &Option<usize>| place.map(|column| Evidence::of(&rows, column, spelling));
        Ok(part.places.iter().map(|place| of(place).unwrap_or_default()).collect::<Vec<_>>())
    };
    let (mut all, mut has_begun) = (vec![Evidence::default(); columns.len()], false);
    let pipeline =
        Pipeline::new(chunks, context).weigh(|(part, chunk)| part.file.weight(chunk.size()));
    let outcome = pipeline.run(examine, |more| {
        all.iter_mut().zip(more).for_each(|(seen, later)| seen.add(later));
        has_begun = true;
        Ok(())
    });
    match outcome {
        // Reading meets the same fault, after it has given the rows before it.
        Err(_) if is_sample && has_begun => context.check_cancelled().map(|()| all),
        outcome => outcome.map(|()| all),
    }
}
