//! Reading in an Arrow schema that was settled elsewhere, as each of Spark's tasks must.

use std::fmt;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{DataType as ArrowType, FieldRef, Schema as ArrowSchema, SchemaRef};
use feedline_io::Ordered;

use super::{SchemaFinder, ToArrow, arrow_error};
use crate::{
    Batch, Column, Context, DataType, Error, ErrorKind, Field, Inference, Layout, Result, Schema,
    Source, Split,
};

type Open = Box<dyn Fn(Inference, &Context) -> Result<Arc<dyn Source>> + Send>;

/// The rows of a split as record batches of a stated schema.
///
/// Columns are matched by name. One that the source lacks is null, and its others are left out.
pub struct StatedReader {
    open: Open,
    split: Split,
    stated: SchemaRef,
    context: Context,
    batches: Ordered<Batch>,
    has_restarted: bool,
    given: usize,
    to_skip: usize,
}

impl StatedReader {
    /// Starts to read. Arrow's types hold more than one layout does, so if later rows outgrow the
    /// source's sample, it is opened again to infer from all, and the reading goes on.
    pub fn new(
        open: impl Fn(Inference, &Context) -> Result<Arc<dyn Source>> + Send + 'static,
        split: Split,
        stated: SchemaRef,
        context: &Context,
    ) -> Result<Self> {
        let batches = open(Inference::Sample, context)?.scan(&split, context)?.batches(context);
        let (open, context) = (Box::new(open), context.clone());
        Ok(Self {
            open,
            split,
            stated,
            context,
            batches,
            has_restarted: false,
            given: 0,
            to_skip: 0,
        })
    }

    /// The next rows, until there are none.
    pub fn read(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            match self.batches.next().transpose() {
                Err(error) if error.kind() == ErrorKind::SchemaChanged && !self.has_restarted => {
                    let source = (self.open)(Inference::All, &self.context)?;
                    self.batches = source.scan(&self.split, &self.context)?.batches(&self.context);
                    (self.has_restarted, self.to_skip) = (true, self.given);
                }
                Ok(Some(batch)) if batch.rows() <= self.to_skip => self.to_skip -= batch.rows(),
                Ok(Some(batch)) => {
                    let batch = batch.slice(std::mem::take(&mut self.to_skip)..batch.rows());
                    self.given += batch.rows();
                    return self.convert(&batch).map(Some);
                }
                Ok(None) => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }

    fn convert(&self, batch: &Batch) -> Result<RecordBatch> {
        let array = |field: &FieldRef| {
            self.array(batch, field).map_err(|error| error.in_column(field.name()))
        };
        let arrays = self.stated.fields().iter().map(array).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.rows()));
        RecordBatch::try_new_with_options(self.stated.clone(), arrays, &options)
            .map_err(arrow_error)
    }

    fn array(&self, batch: &Batch, field: &FieldRef) -> Result<ArrayRef> {
        let has_values = |column: &&Column| {
            column.validity().is_none_or(|validity| validity.null_count() < batch.rows())
        };
        let column = batch.schema().index_of(field.name()).map(|index| &batch.columns()[index]);
        let Some(mut column) = column.filter(has_values).cloned() else {
            let error = || Error::new(ErrorKind::Value, "the row is null, which its field forbids");
            let nulls =
                field.is_nullable().then(|| new_null_array(field.data_type(), batch.rows()));
            return nulls.ok_or_else(|| batch.locate(0, error()));
        };
        if *column.layout() == Layout::Ragged(2)
            && matches!(field.data_type(), ArrowType::List(item) if !item.data_type().is_nested())
        {
            column = steps_as_values(&column, batch)?;
        }
        let own = column.field(field.name());
        let (schema, alone) = (Schema::new([own])?, ArrowSchema::new([field.clone()]));
        let converter = ToArrow::to_schema(&schema, Arc::new(alone), &self.context)?;
        Ok(converter.convert(&batch.with_columns(schema, vec![column])?)?.column(0).clone())
    }
}

impl fmt::Debug for StatedReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StatedReader").field("stated", &self.stated).finish_non_exhaustive()
    }
}

/// A list of steps as a flat list, which takes one value in each step.
fn steps_as_values(column: &Column, batch: &Batch) -> Result<Column> {
    let [rows, steps] = column.offsets() else { return Ok(column.clone()) };
    if let Some(step) = steps.windows(2).position(|ends| ends[1] - ends[0] != 1) {
        let error = Error::new(ErrorKind::Schema, "a step does not have exactly one value");
        let row = rows.partition_point(|&first| first as usize <= step) - 1;
        return Err(batch.locate(row, error.with_hint("state an array of arrays")));
    }
    let offsets = Vec::from_iter(rows.iter().map(|&step| steps[step as usize]));
    let lists = Column::ragged(column.values().clone(), offsets)?;
    Ok(column.validity().cloned().into_iter().fold(lists, Column::with_validity))
}

/// The columns to decode for a stated Arrow schema.
///
/// Arrow's types do not say whether a vector is stored sparse, a list as steps, or a decimal as an
/// integer. The schema that was `found` in the data does.
pub fn stated_schema(stated: &ArrowSchema, found: Option<&Schema>) -> Result<Schema> {
    let field = |stated: &FieldRef| {
        let found = found.and_then(|schema| Some(&schema[schema.index_of(stated.name())?]));
        if matches!(stated.data_type(), ArrowType::Struct(_)) {
            let list = Field::new(stated.name(), DataType::F64, Layout::Ragged(1));
            let sparse = found.filter(|found| matches!(found.layout, Layout::Sparse(_)));
            return Ok(sparse.cloned().unwrap_or(list));
        }
        let mut finder = SchemaFinder::new(&Context::new());
        finder.add_schema(&ArrowSchema::new([stated.clone()]));
        let mut field = finder.schema()?[0].clone();
        if field.layout == Layout::Ragged(1) && found.is_some_and(|f| f.layout == Layout::Ragged(2))
        {
            field.layout = Layout::Ragged(2);
        }
        field.data_type = field.data_type.stand_in();
        if holds_decimals(stated.data_type()) {
            field.data_type = found.map_or(DataType::F32, |found| found.data_type);
        }
        Ok(field)
    };
    Schema::new(stated.fields().iter().map(field).collect::<Result<Vec<_>>>()?)
}

/// Whether a type is a decimal, or lists of them.
#[doc(hidden)]
pub fn holds_decimals(arrow: &ArrowType) -> bool {
    match arrow {
        ArrowType::List(element) => holds_decimals(element.data_type()),
        other => matches!(other, ArrowType::Decimal128(..)),
    }
}
