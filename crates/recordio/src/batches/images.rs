//! Image records as a source of batches.

use std::sync::Arc;

use feedline_columns::{
    Batch, Column, DataType, Field, Layout, Scan, Schema, Source, StringsBuilder, Values,
};
use feedline_io::{Context, InputSet, Result, Split};

use super::payloads::{Decoder, Payloads, Profile, chosen, impl_source};
use super::run::Run;
use super::{RecordReadOptions, schema_changed};
use crate::ImageRecord;
use crate::image::ImageView;

/// mxnet's image records as batches of `id`, `label` and `body`, the image's undecoded bytes.
///
/// `label` is a scalar, an array if all records have one of the same length, or else a list. A last
/// column, `id2`, is there if it is chosen or any record has one that is not 0.
#[derive(Clone, Debug)]
pub struct ImageSource {
    payloads: Payloads,
    decoder: Arc<ImageDecoder>,
}

impl ImageSource {
    /// Opens the inputs and finds their schema.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &RecordReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let payloads = Payloads::open(inputs.into(), options, ImageRecord::check, context)?;
        let ImageProfile { label, has_id2 } = payloads.profile(options.inference)?;
        let drops_id2 = !has_id2 && options.columns.is_none();
        let fields = [
            Field::new("id", DataType::U64, Layout::SCALAR),
            Field::new("label", DataType::F32, label.unwrap_or(Layout::SCALAR)),
            Field::new("body", DataType::Bytes, Layout::SCALAR),
            Field::new("id2", DataType::U64, Layout::SCALAR),
        ];
        let all =
            Schema::new(fields.into_iter().filter(|field| field.name != "id2" || !drops_id2))?;
        let schema = all.select(&chosen(&all, options)?)?;
        Ok(Self { payloads, decoder: Arc::new(ImageDecoder { schema, drops_id2 }) })
    }
}

impl_source!(ImageSource);

#[derive(Default)]
struct ImageProfile {
    label: Option<Layout>,
    has_id2: bool,
}

fn layout_of(image: &ImageView<'_>) -> Layout {
    if image.is_array { Layout::Dense(vec![image.labels().len()]) } else { Layout::SCALAR }
}

fn fits(image: &ImageView<'_>, layout: &Layout) -> bool {
    match layout {
        Layout::Dense(shape) => shape.first() == image.is_array.then_some(&image.labels().len()),
        _ => true,
    }
}

impl ImageProfile {
    fn add_label(&mut self, layout: Layout) {
        let agrees = self.label.as_ref().is_none_or(|held| *held == layout);
        self.label = Some(if agrees { layout } else { Layout::Ragged(1) });
    }
}

impl Profile for ImageProfile {
    fn of(run: &Run, _: &Context) -> (Self, Result<()>) {
        let mut profile = Self::default();
        let result = run.for_each(|_, payload| {
            let image = ImageView::parse(payload)?;
            if !profile.label.as_ref().is_some_and(|layout| fits(&image, layout)) {
                profile.add_label(layout_of(&image));
            }
            profile.has_id2 |= image.id2 != 0;
            Ok(())
        });
        (profile, result)
    }

    fn merge(&mut self, later: Self, _: &Context) -> Result<()> {
        later.label.into_iter().for_each(|layout| self.add_label(layout));
        self.has_id2 |= later.has_id2;
        Ok(())
    }
}

#[derive(Debug)]
struct ImageDecoder {
    schema: Schema,
    /// Whether `id2` has no column only because it was 0 so far.
    drops_id2: bool,
}

impl Decoder for ImageDecoder {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn columns(&self, run: &Run, _: &Context) -> Result<Vec<Column>> {
        let column = |field: &Field| match field.name.as_str() {
            "label" => labels(run, field),
            "body" => bodies(run),
            name => self.ids(run, name == "id2"),
        };
        self.schema.iter().map(column).collect()
    }
}

impl ImageDecoder {
    fn ids(&self, run: &Run, second: bool) -> Result<Column> {
        let mut ids = Vec::with_capacity(run.rows());
        run.for_each(|_, payload| {
            let ImageView { id, id2, .. } = ImageView::parse(payload)?;
            if self.drops_id2 && id2 != 0 {
                let message = format!("expected 0, as in the first records, found {id2}");
                return Err(schema_changed(message).in_column("id2"));
            }
            ids.push(if second { id2 } else { id });
            Ok(())
        })?;
        Ok(Column::scalars(ids))
    }
}

fn labels(run: &Run, field: &Field) -> Result<Column> {
    let (mut labels, mut offsets) = (Vec::new(), vec![0]);
    run.for_each(|_, payload| {
        let image = ImageView::parse(payload)?;
        if !fits(&image, &field.layout) {
            let found = Field::new("", DataType::F32, layout_of(&image)).describe();
            let expected = field.describe();
            let message = format!("expected {expected}, as in the first records, found {found}");
            return Err(schema_changed(message).in_column(&field.name));
        }
        labels.extend(image.labels());
        offsets.push(labels.len() as i64);
        Ok(())
    })?;
    match &field.layout {
        Layout::Dense(shape) => Column::dense(labels, run.rows(), shape),
        _ => Column::ragged(labels, offsets),
    }
}

fn bodies(run: &Run) -> Result<Column> {
    let mut bodies = StringsBuilder::with_capacity(run.rows(), run.size());
    run.for_each(|_, payload| ImageView::parse(payload).map(|image| bodies.push(image.body)))?;
    Ok(Column::scalars(Values::Bytes(bodies.finish())))
}
