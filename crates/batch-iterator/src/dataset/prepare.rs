//! From a source's columns to those that a dataset stores, and from those to a training batch.

use feedline_columns::{Batch, Column, DataType, Field, FieldPath, Layout, Schema, Source};
use feedline_io::{Context, Error, ErrorKind, Result};
use feedline_ops::RowCodec;

use super::DatasetOptions;
use super::plain::Plain;
use crate::counts::in_source;
use crate::encoder::{Cells, Compactor, Expander};
use crate::kept::Kept;
use crate::{MissingLabel, TrainingBatch};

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

#[allow(clippy::large_enum_variant, reason = "a dataset has one")]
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
            if let Some(label) = plain.label_field() {
                fields[0] = label;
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
        self.extras.of(batch)?.into_iter().for_each(|column| kept.push(column));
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
    paths: Vec<FieldPath>,
    schema: Schema,
}

impl Extras {
    pub(super) fn new(source: &dyn Source, options: &DatasetOptions) -> Result<Self> {
        let paths = options.extra_columns.iter().map(|name| source.schema().find_path(name));
        let paths = paths.collect::<Result<Vec<_>>>().map_err(|e| in_source(e, source))?;
        Ok(Self { schema: Schema::new(paths.iter().map(|path| path.field().clone()))?, paths })
    }

    pub(super) fn of(&self, batch: &Batch) -> Result<Vec<Column>> {
        self.paths.iter().map(|path| path.column(batch)).collect()
    }
}
