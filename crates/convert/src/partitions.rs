//! Folders named `key=value`, read as columns.

use std::collections::HashMap;
use std::path::{Component, Path};
use std::sync::Arc;

use feedline_columns::{
    Batch, Bounds, Column, DataType, Pruner, Scan, Schema, Source, TimeUnit, Validity, Values, Zone,
};
use feedline_io::{Context, Error, ErrorKind, Input, InputSet, Result, Span, Split};
use feedline_ops::Predicate;

use crate::ReadOptions;
use crate::hive::{self, Folder};

/// The columns that the folders of some inputs name.
#[derive(Clone, Debug)]
pub(crate) struct Partitions {
    /// A row for each input.
    values: Batch,
    /// The same, as the folders spell them.
    texts: Batch,
    /// That row, by the name of the input.
    rows: Arc<HashMap<String, usize>>,
}

impl Partitions {
    /// None if no folder is a partition.
    pub(crate) fn find(
        inputs: &InputSet,
        options: &ReadOptions,
        context: &Context,
    ) -> Result<Option<Self>> {
        let named = match options.partitions {
            Some(false) => return Ok(None),
            Some(true) => 0,
            None => named_folders(inputs),
        };
        let partitions = |input| folders_of(input).skip(named).filter_map(folder).collect();
        let all: Vec<Vec<Folder>> = inputs.iter().map(partitions).collect();
        let keys = |at: usize| Vec::from_iter(all[at].iter().map(|folder| &*folder.key));
        if let Some(odd) = (1..all.len()).find(|&at| keys(at) != keys(0)) {
            let (first, expected, found) = (inputs[0].name(), keys(0), keys(odd));
            let message = format!("its folders name {found:?}, but those of {first} {expected:?}");
            let error = Error::new(ErrorKind::Schema, message).in_file(inputs[odd].name());
            // Files that are named one by one need not be one table of partitions.
            if options.partitions.is_none() && inputs.iter().all(|it| it.found_folders() == 0) {
                context.note(format!("{error}, so none is a column"));
                return Ok(None);
            }
            return Err(
                error.with_hint("read them apart, or ignore folders with `partitions=false`")
            );
        }
        if all.first().is_none_or(Vec::is_empty) {
            return Ok(None);
        }
        let texts_at = |at: usize| Vec::from_iter(all.iter().map(|it| it[at].value.as_deref()));
        let columns = keys(0).into_iter().enumerate().map(|(at, key)| {
            let texts = texts_at(at);
            let mut stated = options.column_type.iter().filter(|it| it.0.eq_ignore_ascii_case(key));
            let column = match stated.next_back() {
                Some(&(_, data_type)) => parsed(&texts, data_type),
                None => Ok(inferred(&texts)),
            };
            let located = |mut error: Error| {
                let input = &inputs[error.take_record().unwrap_or(0) as usize];
                error.in_column(key).in_file(input.name())
            };
            Ok((key, column.map_err(located)?))
        });
        let values = Batch::from_columns(columns.collect::<Result<Vec<_>>>()?)?;
        let rows = inputs.iter().map(|input| input.name().into()).zip(0..).collect();
        let texts = keys(0).into_iter().enumerate().map(|(at, key)| (key, as_text(&texts_at(at))));
        Ok(Some(Self { values, texts: Batch::from_columns(texts)?, rows: Arc::new(rows) }))
    }

    /// Whether a name is a partition's, in any letter case, as in Spark and DuckDB.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.schema().find(name).is_ok()
    }

    pub(crate) fn schema(&self) -> &Schema {
        self.values.schema()
    }

    /// Those of the inputs that they were found in which may have a row that satisfies `predicate`.
    pub(crate) fn matching(&self, inputs: &InputSet, predicate: &Predicate) -> Result<InputSet> {
        let pairs = inputs.iter().zip(predicate.may_hold(&self.values)?);
        Ok(pairs.filter(|(_, may_hold)| *may_hold).map(|(input, _)| input.clone()).collect())
    }

    /// The rows of some of the inputs, with the partitions as their last columns. A partition takes
    /// the place of a stored column of its name, which must agree with it.
    pub(crate) fn added_to(
        &self,
        source: Arc<dyn Source>,
        inputs: &InputSet,
    ) -> Result<Arc<dyn Source>> {
        let (mut fields, mut places) = (source.schema().to_vec(), Vec::new());
        for field in self.schema().iter() {
            let place = source.schema().find(&field.name).unwrap_or(fields.len());
            put(&mut fields, place, field.clone());
            places.push(place);
        }
        // A file in an archive has the archive's name before its own.
        let row_of = |input: &Input| {
            let mut names = Path::new(input.name()).ancestors().filter_map(Path::to_str);
            names.find_map(|name| self.rows.get(name).copied())
        };
        let scans_each = source.inputs().is_some_and(|scanned| scanned.len() == inputs.len());
        let rows = inputs.iter().map(row_of).collect::<Option<Vec<_>>>().filter(|_| scans_each);
        let rows = rows.ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "the folders of these files cannot be columns")
                .in_file(inputs[0].name())
                .with_hint("ignore them with `partitions=false`")
        })?;
        Ok(Arc::new(Partitioned {
            source,
            schema: Schema::new(fields)?,
            values: self.values.take(&rows),
            texts: self.texts.take(&rows),
            places: places.into(),
        }))
    }
}

fn put<T>(items: &mut Vec<T>, place: usize, item: T) {
    if place == items.len() { items.push(item) } else { items[place] = item }
}

fn folders_of(input: &Input) -> impl Iterator<Item = Component<'_>> {
    let folder = input.location().and_then(|file| file.path().parent());
    folder.into_iter().flat_map(Path::components)
}

fn folder(component: Component<'_>) -> Option<Folder> {
    hive::parse(component.as_os_str().to_str()?)
}

/// How many leading folders the caller has named for all inputs alike. Those only say where the
/// table is: `runs/lr=0.1/train.csv` has no column `lr`.
fn named_folders(inputs: &InputSet) -> usize {
    let named = |input: &Input| {
        let pairs = folders_of(input).zip(folders_of(&inputs[0]));
        let shared = pairs.take_while(|(own, first)| own == first).count();
        shared.min(folders_of(input).count().saturating_sub(input.found_folders()))
    };
    inputs.iter().map(named).min().unwrap_or(0)
}

/// The first type that gives each text back as it is, so that `007` and `1.10` stay text.
fn inferred(texts: &[Option<&str>]) -> Column {
    // DuckDB used to write this for a null.
    let values = Vec::from_iter(texts.iter().map(|text| text.filter(|text| *text != "NULL")));
    let all = |is_right: fn(&str) -> bool| values.iter().flatten().all(|text| is_right(text));
    let is_integer = |text: &str| text.parse().is_ok_and(|number: i64| number.to_string() == text);
    let is_float = |text: &str| {
        text.parse().is_ok_and(|number: f64| number.is_finite() && format!("{number:?}") == text)
    };
    let candidates: &[DataType] = match values.iter().flatten().next() {
        None => &[],
        _ if all(is_integer) => &[DataType::I64],
        _ if all(is_float) => &[DataType::F64],
        _ if all(|text| text.contains(':')) => &[
            DataType::Timestamp(TimeUnit::Micro, None),
            DataType::Timestamp(TimeUnit::Micro, Some(Zone::UTC)),
        ],
        _ => &[DataType::Date],
    };
    let typed = candidates.iter().find_map(|&data_type| parsed(&values, data_type).ok());
    typed.unwrap_or_else(|| as_text(texts))
}

fn as_text(texts: &[Option<&str>]) -> Column {
    let column = Column::scalars(Vec::from_iter(texts.iter().map(|text| text.unwrap_or_default())));
    column.with_validity(texts.iter().map(Option::is_some).collect())
}

/// An error's record is the row.
fn parsed(texts: &[Option<&str>], data_type: DataType) -> Result<Column> {
    fn each<T: std::str::FromStr + Default>(
        texts: &[Option<&str>],
        what: DataType,
    ) -> Result<Vec<T>> {
        let parse = |(text, row): (&Option<&str>, u64)| match text {
            None => Ok(T::default()),
            Some(text) => text.to_lowercase().parse().map_err(|_| {
                let message = format!("expected {what}, found {text:?}");
                Error::new(ErrorKind::Value, message).at_record(row)
            }),
        };
        texts.iter().zip(0..).map(parse).collect()
    }
    let column = match data_type {
        DataType::Bool => Column::scalars(each::<bool>(texts, data_type)?),
        DataType::U64 => Column::scalars(each::<u64>(texts, data_type)?),
        _ if data_type.is_float() => Column::scalars(each::<f64>(texts, data_type)?),
        _ if data_type.is_numeric() => Column::scalars(each::<i64>(texts, data_type)?),
        _ => as_text(texts),
    };
    column.with_validity(Validity::from_iter(texts.iter().map(Option::is_some))).cast(data_type)
}

#[derive(Clone)]
struct Partitioned {
    source: Arc<dyn Source>,
    schema: Schema,
    /// A row for each input.
    values: Batch,
    texts: Batch,
    /// Where each partition stands in the schema.
    places: Arc<[usize]>,
}

impl Partitioned {
    /// Scans the spans of each partition by themselves, since a batch does not tell its input.
    fn scan_each(
        &self,
        split: &Split,
        context: &Context,
        scan: impl Fn(&dyn Source, &Split, &Batch, &Context) -> Result<Scan> + Send + 'static,
    ) -> Result<Scan> {
        let values_of = |span: &Span| self.values.slice(span.input..span.input + 1);
        let spans = split.spans(self.values.rows())?;
        let runs = spans.chunk_by(|one, next| values_of(one) == values_of(next));
        let runs = Vec::from_iter(runs.map(|run| (run[0].input, Split::from(run.to_vec()))));
        let (this, context) = (self.clone(), context.clone());
        Ok(Scan::new(runs.into_iter().flat_map(move |(input, split)| {
            let this = this.clone();
            match scan(&*this.source, &split, &this.values.slice(input..input + 1), &context) {
                Ok(scan) => scan.map_batches(move |batch| this.joined(&batch, input)),
                Err(error) => Scan::new(std::iter::once(Err(error))),
            }
        })))
    }

    fn joined(&self, batch: &Batch, input: usize) -> Result<Batch> {
        let (mut columns, values) =
            (batch.columns().to_vec(), self.values.take(&vec![input; batch.rows()]));
        for ((&place, column), texts) in
            self.places.iter().zip(values.into_columns()).zip(self.texts.columns())
        {
            if let Some(stored) = batch.columns().get(place)
                && let Some(row) = first_other(stored, &column, text_at(texts, input))
            {
                let message = "the stored value is not the one that the file's folder names";
                let error = Error::new(ErrorKind::Value, message)
                    .in_column(&self.schema[place].name)
                    .with_hint(
                        "keep the stored values, and ignore folders, with `partitions=false`",
                    );
                return Err(batch.locate(row, error));
            }
            put(&mut columns, place, column);
        }
        batch.with_columns(self.schema.clone(), columns)
    }
}

fn text_at(texts: &Column, row: usize) -> Option<&str> {
    let all = texts.values().as_strings().filter(|_| texts.is_valid(row))?;
    str::from_utf8(all.get(row)).ok()
}

/// The first row that stores another value than a partition's, which is spelt `text`, in either's type.
fn first_other(stored: &Column, partition: &Column, text: Option<&str>) -> Option<usize> {
    let rows = Vec::from_iter((0..stored.rows()).filter(|&row| stored.is_valid(row)));
    if let Values::Bytes(all) = stored.values()
        && stored.is_scalar()
    {
        let mut changes = rows.chunk_by(|&a, &b| all.get(a) == all.get(b)).map(|same| same[0]);
        return changes.find(|&row| !text.is_some_and(|text| hive::spells(text, all.get(row))));
    }
    let as_stored = parsed(&[text], stored.data_type()).ok();
    // JSON has a `float32` with the digits of a double.
    let is_same_float = |found: &f64| {
        text.and_then(|text| text.parse::<f32>().ok())
            .is_some_and(|own| f64::from(own) == *found || own.is_nan() && found.is_nan())
    };
    let agree = |rows: &[usize]| {
        let found = stored.take(rows);
        as_stored.as_ref().is_some_and(|value| found == value.take(&vec![0; rows.len()]))
            || found.data_type().is_float()
                && found
                    .cast(DataType::F64)
                    .is_ok_and(|it| it.as_slice().is_ok_and(|all| all.iter().all(is_same_float)))
            || found.cast(partition.data_type()).is_ok_and(|found| found == partition.take(rows))
    };
    if agree(&rows) { None } else { rows.into_iter().find(|&row| !agree(&[row])) }
}

impl Source for Partitioned {
    feedline_ops::left_to_source!(inputs, splits, extents, conventions, known_rows);

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        self.scan_each(split, context, |source, split, _, context| source.scan(split, context))
    }

    fn scan_pruned(
        &self,
        split: &Split,
        pruner: &Arc<dyn Pruner>,
        context: &Context,
    ) -> Result<Scan> {
        let pruner = Arc::clone(pruner);
        self.scan_each(split, context, move |source, split, values, context| {
            let within: Arc<dyn Pruner> =
                Arc::new(WithinPartition { pruner: Arc::clone(&pruner), values: values.clone() });
            if within.may_match(&|_| Bounds::default()) {
                source.scan_pruned(split, &within, context)
            } else {
                Ok(Scan::new(std::iter::empty()))
            }
        })
    }

    /// A local file keeps its version when its folder is renamed.
    fn fingerprint(&self) -> Result<Option<u64>> {
        let (Some(data), Some(inputs)) = (self.source.fingerprint()?, self.inputs()) else {
            return Ok(None);
        };
        Ok(inputs.fingerprint(&(data, &self.values)))
    }
}

/// Answers for the columns of one partition, of which the files know nothing.
struct WithinPartition {
    pruner: Arc<dyn Pruner>,
    values: Batch,
}

impl Pruner for WithinPartition {
    fn may_match(&self, bounds: &dyn Fn(&str) -> Bounds) -> bool {
        self.pruner.may_match(&|name| {
            let Some(at) = self.values.schema().index_of(name) else { return bounds(name) };
            let value = &self.values.columns()[at];
            let (extremes, is_null) = (Some(value.take(&[0, 0])), !value.is_valid(0));
            Bounds { extremes, has_no_nulls: !is_null, has_only_nulls: is_null }
        })
    }
}
