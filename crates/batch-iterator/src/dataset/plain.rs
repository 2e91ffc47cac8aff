//! The rows of a dataset that has no encoder.

use feedline_columns::{
    Batch, Column, DataType, FeatureMap, FeatureOptions, Field, Flattening, Layout, Schema,
    Validity,
};
use feedline_io::{Context, Error, ErrorKind, Result};

use super::DatasetOptions;
use crate::encoder::{check_width, read_weights};
use crate::kept::{self, Kept, LABEL_FILLER};
use crate::{Counts, EncodeOptions, MissingLabel, usual_columns};

/// Columns that are numbers already.
pub(super) struct Plain {
    /// The source's columns that are not just carried along, and how they are made flat.
    used: Schema,
    places: Vec<usize>,
    flattening: Flattening,
    pub(super) map: FeatureMap,
    weights: Option<usize>,
    missing_label: MissingLabel,
    label_dtype: Option<DataType>,
    lossy: bool,
}

impl Plain {
    pub(super) fn new(
        source: &Schema,
        options: &DatasetOptions,
        context: &Context,
    ) -> Result<Self> {
        let find = |name: &str| source.find(name).ok();
        let roles = [
            options.label.as_deref().unwrap_or("label"),
            options.weights.as_deref().unwrap_or("weight"),
        ];
        let carried = options.extra_columns.iter().filter_map(|name| find(name));
        let carried = Vec::from_iter(carried.filter(|&at| !roles.map(find).contains(&Some(at))));
        let places = Vec::from_iter((0..source.len()).filter(|at| !carried.contains(at)));
        let used = source.select(&places)?;
        let flattening = Flattening::new(&used, |_| false, context)?;
        let schema = flattening.schema();
        let named = options.weights.as_deref().map(|name| schema.find(name)).transpose()?;
        let EncodeOptions { missing_label, label_dtype, lossy, .. } = options.merged_encoding();
        let chosen = options.label.iter().fold(FeatureOptions::new(), FeatureOptions::label);
        let data_type = options.data_type.unwrap_or(DataType::F32);
        let chosen = chosen.or_usual_label(schema).data_type(data_type).lossy(lossy);
        let weights = named.or(usual_columns::weights(schema));
        let others = weights.into_iter().chain(usual_columns::identifiers(schema));
        let others = Vec::from_iter(
            others
                .map(|at| &schema[at].name)
                .chain(options.extra_columns.iter().filter(|name| schema.find(name).is_ok())),
        );
        let chosen = others.iter().fold(chosen, |chosen, &name| chosen.without(name));
        let map = FeatureMap::new(schema, &chosen)?;
        // A column `weight` that is named as the label is not the weights too.
        let weights = weights.filter(|&at| named.is_some() || map.label_index() != Some(at));
        if map.label_index().is_none() {
            let features = schema.iter().map(|field| &field.name).filter(|it| !others.contains(it));
            usual_columns::note_likely_label(features.map(String::as_str), context);
        }
        weights.map_or(Ok(()), |at| check_width(&schema[at], 1))?;
        if let Some(label) = map.label_index().map(|at| &schema[at])
            && !matches!(label.layout, Layout::Dense(_))
        {
            let message = format!("expected a dense label, found {}", label.describe());
            let error = Error::new(ErrorKind::Schema, message).in_column(&label.name);
            return Err(error.with_hint("carry it as an extra column"));
        }
        Ok(Self {
            used,
            places,
            flattening,
            map,
            weights,
            missing_label: missing_label.unwrap_or_default(),
            label_dtype,
            lossy,
        })
    }

    /// The labels as they are stored, if there are any.
    pub(super) fn label_field(&self) -> Option<Field> {
        let layout = self.flattening.schema()[self.map.label_index()?].layout.clone();
        Some(Field::new("label", self.label_dtype.unwrap_or(DataType::F32), layout))
    }

    pub(super) fn prepare(&self, batch: &Batch, context: &Context) -> Result<Kept> {
        let columns = self.places.iter().map(|&at| batch.columns()[at].clone());
        let batch =
            &self.flattening.apply(&batch.with_columns(self.used.clone(), columns.collect())?)?;
        let weights = self.weights.map(|at| read_weights(batch, at, context)).transpose()?;
        let mut counts = Counts::default();
        if let Some(at) = self.weights.filter(|&at| batch.schema()[at].data_type.is_numeric()) {
            self.as_float32(batch, at, &mut counts)?;
        }
        let labels = self.labels(batch, &mut counts)?;
        let mut kept = Kept::choose(labels, weights.as_deref(), None, self.missing_label, counts)
            .map_err(|error| {
            batch.locate_in_column(self.map.label_index().unwrap_or_default(), error)
        })?;
        if let Some((at, data_type)) = self.map.label_index().zip(self.label_dtype) {
            let labels =
                kept::cast_labels(&batch.columns()[at], data_type, self.lossy, &mut kept.counts);
            kept.replace_labels(labels.map_err(|error| batch.locate_in_column(at, error))?);
        }
        let part = (kept.rows.len() < batch.rows()).then(|| batch.take(&kept.rows));
        kept.columns.push(self.map.features(part.as_ref().unwrap_or(batch))?);
        Ok(kept)
    }

    /// The labels as `f32`, with NaN for a null.
    fn labels(&self, batch: &Batch, counts: &mut Counts) -> Result<Column> {
        let Some(at) = self.map.label_index() else {
            return Ok(Column::scalars(vec![LABEL_FILLER; batch.rows()]));
        };
        let column = match self.label_dtype {
            // These then only tell which are missing.
            Some(_) => {
                batch.columns()[at]
                    .cast_lossy(DataType::F32)
                    .map_err(|e| batch.locate_in_column(at, e))?
                    .0
            }
            None => self.as_float32(batch, at, counts)?,
        };
        let (Some(validity), Layout::Dense(shape)) = (column.validity(), column.layout()) else {
            return Ok(column);
        };
        let mut labels = column.values().as_slice::<f32>().unwrap_or_default().to_vec();
        Validity::nulls(validity).for_each(|row| labels[column.row_range(row)].fill(f32::NAN));
        Column::dense(labels, batch.rows(), shape)
    }

    fn as_float32(&self, batch: &Batch, at: usize, counts: &mut Counts) -> Result<Column> {
        let hint = "carry it in `extra_columns=` instead, or accept that with `lossy=true`";
        let cast = batch.columns()[at].cast_counting(DataType::F32, self.lossy);
        let (column, changed) = cast.map_err(|e| batch.locate_in_column(at, e.with_hint(hint)))?;
        counts.changed_values += changed;
        Ok(column)
    }
}
