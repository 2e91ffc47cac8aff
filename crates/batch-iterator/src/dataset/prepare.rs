//! From a source's columns to those that a dataset stores, and from those to a training batch.

use feedline_columns::{
    Batch, Column, DataType, FeatureMap, FeatureOptions, Field, Layout, Schema, Source, Validity,
};
use feedline_io::{Context, Error, ErrorKind, Result};
use feedline_ops::RowCodec;

use super::DatasetOptions;
use crate::counts::in_source;
use crate::encoder::{Cells, Compactor, Expander, check_width, read_weights};
use crate::kept::{self, Kept, LABEL_FILLER};
use crate::{Counts, EncodeOptions, MissingLabel, TrainingBatch, usual_columns};

/// The place of the features among the stored columns.
const FEATURES: usize = 2;

pub(super) struct Preparer {
    features: Features,
    extras: Extras,
    /// The extra columns, and then the indexes of any lists of levels.
    carried: Schema,
    /// The stored columns: the labels, the weights, the features or their compact form, and the
    /// extra ones.
    fields: Vec<Field>,
}

enum Features {
    Encoded(Box<Compactor>, Expander),
    Plain(Plain),
}

impl Preparer {
    pub(super) fn new(
        source: &dyn Source,
        options: &DatasetOptions,
        context: &Context,
    ) -> Result<Self> {
        options.check()?;
        let (extras, encoding) = (Extras::new(source, options)?, options.merged_encoding());
        encoding.check_label_dtype()?;
        if encoding.label_dtype.is_some() && encoding.missing_label == Some(MissingLabel::Keep) {
            let message = "a dataset with `label_dtype=` cannot have `missing_label=keep`";
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let number = |name| Field::new(name, DataType::F32, Layout::SCALAR);
        let mut fields = vec![number("label"), number("weight")];
        let features = if let Some(encoder) = &options.encoder {
            let compactor = Compactor::new(encoder, source, &encoding, context)?;
            fields[0] = compactor.label_field();
            fields.push(compactor.field());
            Features::Encoded(compactor.into(), Expander::new(encoder, encoding.form, context)?)
        } else {
            let plain =
                Plain::new(source.schema(), options, context).map_err(|e| in_source(e, source))?;
            if let Some(label) = plain.map.label_index() {
                fields[0].layout = source.schema()[label].layout.clone();
                fields[0].data_type = encoding.label_dtype.unwrap_or(DataType::F32);
            }
            fields.push(Field::new("features", plain.map.data_type(), plain.map.layout().clone()));
            Features::Plain(plain)
        };
        fields.extend_from_slice(&extras.schema);
        let lists = match &features {
            Features::Encoded(_, expander) => expander.list_fields(),
            Features::Plain(_) => Vec::new(),
        };
        let carried = Schema::new(extras.schema.iter().cloned().chain(lists))?;
        Ok(Self { features, extras, carried, fields })
    }

    /// Each stored column, and whether it can have nulls.
    pub(super) fn stored(&self) -> impl Iterator<Item = (&Field, bool)> {
        let own = self.fields.len() - self.extras.schema.len();
        self.fields.iter().enumerate().map(move |(at, field)| (field, at >= own))
    }

    /// The features of a training batch.
    pub(super) fn feature_field(&self) -> Field {
        match &self.features {
            Features::Encoded(_, expander) => expander.fields().0,
            Features::Plain(_) => self.fields[FEATURES].clone(),
        }
    }

    /// How many bytes expanding adds to a row.
    pub(super) fn expansion(&self) -> usize {
        match &self.features {
            Features::Encoded(_, expander) => expander.row_size(),
            Features::Plain(_) => 0,
        }
    }

    pub(super) fn prepare(&self, batch: &Batch, context: &Context) -> Result<Kept> {
        let mut kept = match &self.features {
            Features::Encoded(compactor, _) => compactor.compact(batch, context)?,
            Features::Plain(plain) => plain.prepare(batch, context)?,
        };
        self.extras.of(batch).for_each(|column| kept.push(column));
        Ok(kept)
    }

    /// Prepares what was held while the encoder was fitted.
    pub(super) fn prepare_cells(&self, cells: Cells, extras: Vec<Column>) -> Result<Kept> {
        let Features::Encoded(compactor, _) = &self.features else {
            unreachable!("cells are held only for an encoder")
        };
        let mut kept = compactor.compact_cells(cells)?;
        extras.into_iter().for_each(|column| kept.push(column));
        Ok(kept)
    }

    pub(super) fn report(&self, context: &Context) {
        if let Features::Plain(plain) = &self.features {
            plain.map.report(context);
        }
    }

    /// The batch of what [`prepare`](Self::prepare) gave.
    pub(super) fn finish(&self, ids: Vec<u64>, mut stored: Vec<Column>) -> Result<TrainingBatch> {
        let features = stored.remove(FEATURES);
        let Features::Encoded(_, expander) = &self.features else {
            return self.assemble(ids, (features, None), stored);
        };
        let compact = Expander::rows_of(&features)?;
        stored.extend(expander.lists(&compact)?);
        self.assemble(ids, expander.expand(&compact)?, stored)
    }

    /// The batch of its records. Compact rows are expanded from where they lie.
    pub(super) fn unpack(
        &self,
        ids: Vec<u64>,
        records: &mut [&[u8]],
        codec: &RowCodec,
    ) -> Result<TrainingBatch> {
        let (Features::Encoded(_, expander), Layout::Dense(_)) =
            (&self.features, &self.fields[FEATURES].layout)
        else {
            return self.finish(ids, codec.unpack(records)?);
        };
        let (others, compact) = codec.unpack_around(FEATURES, records)?;
        self.assemble(ids, expander.expand(&compact)?, others)
    }

    fn assemble(
        &self,
        ids: Vec<u64>,
        (features, levels): (Column, Option<Column>),
        mut stored: Vec<Column>,
    ) -> Result<TrainingBatch> {
        let extra = Batch::new(self.carried.clone(), stored.split_off(FEATURES), ids.len())?;
        let (weights, labels) = (stored.swap_remove(1), stored.swap_remove(0));
        let has_labels = match &self.features {
            Features::Encoded(compactor, _) => compactor.has_labels(),
            Features::Plain(plain) => plain.map.label_index().is_some(),
        };
        let labels =
            if has_labels { labels } else { Column::dense(Vec::<f32>::new(), ids.len(), &[0])? };
        let row_ids = Column::scalars(ids);
        Ok(TrainingBatch {
            features,
            levels,
            labels,
            weights,
            row_ids,
            extra,
            mask: None,
            epoch: 0,
        })
    }
}

/// The columns that are carried along as they are.
pub(super) struct Extras {
    pub(super) places: Vec<usize>,
    schema: Schema,
}

impl Extras {
    pub(super) fn new(source: &dyn Source, options: &DatasetOptions) -> Result<Self> {
        let places = options.extra_columns.iter().map(|name| source.schema().find(name));
        let places = places.collect::<Result<Vec<_>>>().map_err(|e| in_source(e, source))?;
        Ok(Self { schema: source.schema().select(&places)?, places })
    }

    fn of(&self, batch: &Batch) -> impl Iterator<Item = Column> {
        self.places.iter().map(|&at| batch.columns()[at].clone())
    }
}

/// Columns that are numbers already.
struct Plain {
    map: FeatureMap,
    weights: Option<usize>,
    missing_label: MissingLabel,
    label_dtype: Option<DataType>,
    lossy: bool,
}

impl Plain {
    fn new(schema: &Schema, options: &DatasetOptions, context: &Context) -> Result<Self> {
        let named = options.weights.as_deref().map(|name| schema.find(name)).transpose()?;
        let EncodeOptions { missing_label, label_dtype, lossy, .. } = options.merged_encoding();
        let chosen = options.label.iter().fold(FeatureOptions::new(), FeatureOptions::label);
        let data_type = options.data_type.unwrap_or(DataType::F32);
        let chosen = chosen.or_usual_label(schema).data_type(data_type).lossy(lossy);
        let weights = named.or(usual_columns::weights(schema));
        let others = weights.into_iter().chain(usual_columns::identifiers(schema));
        let others =
            Vec::from_iter(others.map(|at| &schema[at].name).chain(&options.extra_columns));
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
            map,
            weights,
            missing_label: missing_label.unwrap_or_default(),
            label_dtype,
            lossy,
        })
    }

    fn prepare(&self, batch: &Batch, context: &Context) -> Result<Kept> {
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
