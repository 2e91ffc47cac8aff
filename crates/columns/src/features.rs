//! From any columns to one vector of numbers a row, and a label.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use feedline_io::{Context, Error, ErrorKind, Result};

use crate::cast::Wide;
use crate::{Batch, Column, DataType, Element, Layout, Schema, Validity, with_element};

/// Which columns are the features, and how their values may change.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FeatureOptions {
    label: Option<String>,
    without: Vec<String>,
    data_type: Option<DataType>,
    lossy: bool,
}

impl FeatureOptions {
    /// All columns are features, in a type that holds them all.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the label, which must exist, and is no feature.
    pub fn label(mut self, name: impl Into<String>) -> Self {
        self.label = Some(name.into());
        self
    }

    /// Takes a column called `label` for the label, if there is one and no other was named.
    #[doc(hidden)]
    pub fn or_usual_label(mut self, schema: &Schema) -> Self {
        self.label = self.label.or_else(|| schema.index_of("label").map(|_| "label".into()));
        self
    }

    /// Leaves a column out of the features.
    pub fn without(mut self, name: impl Into<String>) -> Self {
        self.without.push(name.into());
        self
    }

    /// Sets the type of the features.
    pub fn data_type(mut self, data_type: DataType) -> Self {
        self.data_type = Some(data_type);
        self
    }

    /// Sets the type of the features, unless it was set before.
    #[doc(hidden)]
    pub fn or_data_type(mut self, data_type: DataType) -> Self {
        self.data_type.get_or_insert(data_type);
        self
    }

    /// Takes the nearest value, and counts it, where a cast would otherwise be an error.
    pub fn lossy(mut self, lossy: bool) -> Self {
        self.lossy = lossy;
        self
    }
}

/// The one rule by which columns become a vector: for Records, LIBSVM, arrays and matrices alike.
///
/// The feature columns are flattened and laid side by side in their order. The result is sparse if
/// any of them is. A lone vector keeps its shape, and only a lone one may be ragged. A null becomes
/// NaN and is counted; a null label, or a null that cannot be NaN, is an error. So is a `weight` or a
/// `qid` beside a vector called `features`, unless it is left out. An index that pandas has saved is
/// no feature.
#[derive(Debug)]
pub struct FeatureMap {
    features: Vec<usize>,
    label: Option<usize>,
    data_type: DataType,
    layout: Layout,
    lossy: bool,
    changed: AtomicU64,
    filled: AtomicU64,
}

impl FeatureMap {
    /// Plans the mapping for batches of `schema`. Text among the features is an error.
    pub fn new(schema: &Schema, options: &FeatureOptions) -> Result<Self> {
        let label = options.label.as_deref().map(|name| schema.find(name)).transpose()?;
        let without: HashSet<usize> =
            options.without.iter().map(|n| schema.find(n)).collect::<Result<_>>()?;
        let is_feature = |index: &usize| {
            Some(*index) != label
                && !without.contains(index)
                && !(schema.len() > 1 && Self::is_pandas_index(&schema[*index].name))
        };
        let features: Vec<usize> = (0..schema.len()).filter(is_feature).collect();
        for &index in features.iter().chain(&label) {
            let (field, is_alone) = (&schema[index], features.len() == 1 || Some(index) == label);
            let fault = match field.layout {
                _ if !field.data_type.is_numeric() => "numbers",
                Layout::Ragged(depth) if depth > 1 || !is_alone => "rows of one length",
                _ => continue,
            };
            let message = format!("expected {fault}, found {}", field.describe());
            return Err(Error::new(ErrorKind::Schema, message).in_column(&field.name).with_hint(
                "leave it out with `columns=`, state its type with `column_type=`, or turn text into \
                 numbers with `fit` and `encode`",
            ));
        }
        let mut attributes = ["weight", "qid"].iter().flat_map(|n| Self::row_attribute(schema, n));
        if let Some(index) = attributes.find(is_feature)
            && schema.index_of("features").as_ref().is_some_and(is_feature)
        {
            let message =
                "it describes its row and is no feature, and a vector has no place for it";
            return Err(Error::new(ErrorKind::Schema, message)
                .in_column(&schema[index].name)
                .with_hint("leave it out with `columns=`, or write a table or LIBSVM"));
        }
        let fields = || features.iter().map(|&index| &schema[index]);
        let width = fields().try_fold(0usize, |sum, field| sum.checked_add(field.layout.width()?));
        let width = width.filter(|&width| i64::try_from(width).is_ok());
        let layout = match (&features[..], width) {
            (&[only], _) if schema[only].layout != Layout::SCALAR => schema[only].layout.clone(),
            (_, None) => return Err(Error::new(ErrorKind::Limit, "the features are too wide")),
            (_, Some(width)) if fields().any(|field| matches!(field.layout, Layout::Sparse(_))) => {
                Layout::Sparse(vec![width])
            }
            (_, Some(width)) => Layout::Dense(vec![width]),
        };
        let common = fields().map(|field| Some(field.data_type)).reduce(|a, b| a?.common(b?));
        let data_type = options.data_type.or(common.flatten()).unwrap_or(DataType::F64);
        if !data_type.is_numeric() {
            return Err(Error::new(ErrorKind::Usage, format!("features cannot be {data_type}")));
        }
        let (changed, filled) = Default::default();
        Ok(Self { features, label, data_type, layout, lossy: options.lossy, changed, filled })
    }

    /// The column `weight` or `qid`, if it stands beside a vector called `features`, as in LIBSVM.
    /// In a table of scalars, a column of that name is a feature like any other.
    #[doc(hidden)]
    pub fn row_attribute(schema: &Schema, name: &str) -> Option<usize> {
        let vector = schema.index_of("features").filter(|&at| schema[at].layout != Layout::SCALAR);
        vector.and(schema.index_of(name))
    }

    /// Whether pandas gives this name to an index that it saves as a column.
    #[doc(hidden)]
    pub fn is_pandas_index(name: &str) -> bool {
        let level = name.strip_prefix("__index_level_").and_then(|rest| rest.strip_suffix("__"));
        level.is_some_and(|level| level.parse::<u32>().is_ok())
    }

    /// The type of the features.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The layout of the features.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The index of the label in the schema.
    pub fn label_index(&self) -> Option<usize> {
        self.label
    }

    /// The label of a batch in the given type, with no null.
    pub fn label(&self, batch: &Batch, data_type: DataType) -> Result<Option<Column>> {
        let Some(index) = self.label else { return Ok(None) };
        if let Some(row) = batch.columns()[index].first_null() {
            let error = Error::new(ErrorKind::Value, "the label is missing").at_record(row as u64);
            return Err(
                batch.locate_in_column(index, error.with_hint("fill it in or remove the row"))
            );
        }
        let hint = "choose a wider type with `label_type=`, or accept that with `lossy=true`";
        self.cast(batch, index, data_type).map(Some).map_err(|error| error.with_hint(hint))
    }

    /// The features of a batch, with no null. A lone vector of the right type is not copied.
    pub fn features(&self, batch: &Batch) -> Result<Column> {
        with_element!(self.data_type, T => self.join::<T>(batch), _ => unreachable!("checked in new"))
    }

    /// Notes how many values were changed or filled in. Call it once, at the end.
    pub fn report(&self, context: &Context) {
        if let count @ 1.. = self.changed.load(Relaxed) {
            context.note(format!("values changed to fit their type: {count}"));
        }
        if let count @ 1.. = self.filled.load(Relaxed) {
            context.note(format!("missing values written as NaN: {count}"));
        }
    }

    fn cast(&self, batch: &Batch, index: usize, to: DataType) -> Result<Column> {
        let filled = batch.columns()[index].without_null_items(&|count| {
            self.filled.fetch_add(count as u64, Relaxed);
        });
        let cast = filled.and_then(|column| column.cast_counting(to, self.lossy));
        let (column, changed) = cast.map_err(|error| batch.locate_in_column(index, error))?;
        if changed > 0 {
            self.changed.fetch_add(changed, Relaxed);
        }
        Ok(column)
    }

    fn without_nulls<T: Element>(&self, batch: &Batch, index: usize) -> Result<Column> {
        let hint = "choose a wider type with `dtype=`, or accept that with `lossy=true`";
        let column = self.cast(batch, index, T::TYPE).map_err(|error| error.with_hint(hint))?;
        let Some(first) = column.first_null() else { return Ok(column) };
        let ((nan, true), Layout::Dense(_)) = (T::nearest(Wide::Float(f64::NAN)), &column.layout)
        else {
            let (message, hint) = match column.layout {
                Layout::Dense(_) => (
                    format!("a value is missing, and {} has no NaN", T::TYPE),
                    "choose a float type with `dtype=`",
                ),
                _ => ("the whole vector is missing".into(), "fill it in or remove the row"),
            };
            let error = Error::new(ErrorKind::Value, message).at_record(first as u64);
            return Err(batch.locate_in_column(index, error.with_hint(hint)));
        };
        let mut values = column.values.as_slice::<T>().unwrap_or_default().to_vec();
        let nulls = column.validity().into_iter().flat_map(Validity::nulls);
        let filled = nulls.map(|row| values[column.row_range(row)].fill(nan)).count();
        self.filled.fetch_add(filled as u64, Relaxed);
        Ok(Column { validity: None, ..column.with_values(values.into()) })
    }

    fn join<T: Element>(&self, batch: &Batch) -> Result<Column> {
        let parts = self.features.iter().map(|&index| self.without_nulls::<T>(batch, index));
        match (&self.layout, &self.features[..]) {
            (layout, &[only]) => {
                Ok(Column { layout: layout.clone(), ..self.without_nulls::<T>(batch, only)? })
            }
            (Layout::Sparse(shape), _) => {
                join_sparse::<T>(&parts.collect::<Result<Vec<_>>>()?, batch.rows(), shape)
            }
            (layout, _) => join_dense::<T>(parts, batch.rows(), layout.width().unwrap_or(0)),
        }
    }
}

/// Takes the parts one at a time, since a wide table's would outweigh its values.
fn join_dense<T: Element>(
    parts: impl Iterator<Item = Result<Column>>,
    rows: usize,
    width: usize,
) -> Result<Column> {
    let mut joined = vec![T::default(); rows * width];
    let mut start = 0;
    for part in parts {
        let part = part?;
        let (values, part_width) = (part.as_slice::<T>()?, part.layout.width().unwrap_or(0));
        let places = joined.chunks_exact_mut(width.max(1));
        match part_width {
            0 => {}
            1 => places.zip(values).for_each(|(row, value)| row[start] = *value),
            _ => places
                .zip(values.chunks_exact(part_width))
                .for_each(|(row, values)| row[start..][..part_width].copy_from_slice(values)),
        }
        start += part_width;
    }
    Column::dense(joined, rows, &[width])
}

fn join_sparse<T: Element>(parts: &[Column], rows: usize, shape: &[usize]) -> Result<Column> {
    let slices = parts.iter().map(Column::as_slice::<T>).collect::<Result<Vec<_>>>()?;
    let (mut values, mut indices, mut offsets) = (Vec::new(), Vec::new(), vec![0]);
    for row in 0..rows {
        let mut start = 0;
        for (part, stored) in parts.iter().zip(&slices) {
            let range = part.row_range(row);
            if let Some(own) = part.indices() {
                values.extend_from_slice(&stored[range.clone()]);
                indices.extend(own[range].iter().map(|index| start + index));
            } else {
                for (&value, index) in
                    stored[range].iter().zip(start..).filter(|(v, _)| **v != T::default())
                {
                    values.push(value);
                    indices.push(index);
                }
            }
            start += part.layout.width().unwrap_or(0) as i64;
        }
        offsets.push(values.len() as i64);
    }
    Column::sparse(values, indices, offsets, shape)
}
