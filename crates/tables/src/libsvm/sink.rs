//! LIBSVM as a sink of batches.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use feedline_columns::{
    Batch, Column, DataType, Element, FeatureMap, Layout, RowEncoder, RowSink, Scan, Schema, Sink,
    Values,
};
use feedline_io::text::{put_f32, put_f64, put_i64, put_u64};
use feedline_io::{Context, EncodedRows, Error, ErrorKind, Result, ShardWriter};

use super::{IndexBase, LibsvmWriteOptions};

/// Writes batches as LIBSVM, with single spaces and rising indexes.
///
/// Columns become features by the rule of [`FeatureMap`]. The zeros of dense columns are left out.
#[derive(Debug)]
pub struct LibsvmSink(RowSink<LibsvmEncoder>);

impl LibsvmSink {
    /// A sink for batches of `schema`.
    pub fn new(
        writer: ShardWriter,
        schema: &Schema,
        options: &LibsvmWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let encoder = |flat: &Schema| LibsvmEncoder::new(flat, options);
        RowSink::flat(schema, |_| false, encoder, writer, context).map(Self)
    }

    /// Completes the output and makes it appear.
    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}

impl Sink for LibsvmSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.0.write(batch)
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        self.0.write_all(scan, context)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        LibsvmSink::finish(*self)
    }
}

#[derive(Debug)]
struct LibsvmEncoder {
    map: FeatureMap,
    base: IndexBase,
    weight: Option<usize>,
    qid: Option<usize>,
    /// The ends of the indices written, from 0. A reader has nothing else to go by.
    least: AtomicI64,
    greatest: AtomicI64,
}

impl LibsvmEncoder {
    fn new(schema: &Schema, options: &LibsvmWriteOptions) -> Result<Self> {
        let mut features = options.features.clone().or_usual_label(schema);
        let find = |given: &Option<String>, usual| match given {
            Some(name) => schema.find(name).map(Some),
            None => Ok(FeatureMap::row_attribute(schema, usual)),
        };
        let (weight, qid) = (find(&options.weights, "weight")?, find(&options.qid, "qid")?);
        let refuse = |index: usize, expected: &str| {
            let message = format!("expected {expected}, found {}", schema[index].describe());
            let error = Error::new(ErrorKind::Schema, message).in_column(&schema[index].name);
            Err(error.with_hint("leave it out with `columns=`"))
        };
        for index in weight.into_iter().chain(qid) {
            let field = &schema[index];
            let is_single =
                matches!(field.layout, Layout::Dense(_)) && field.layout.width() == Some(1);
            if !field.data_type.is_numeric() || !is_single {
                return refuse(index, "one number a row");
            }
            features = features.without(&field.name);
        }
        let map = FeatureMap::new(schema, &features)?;
        if let Some(label) =
            map.label_index().filter(|&at| matches!(schema[at].layout, Layout::Sparse(_)))
        {
            return refuse(label, "a number or a list of them as the label");
        }
        if map.label_index().is_none() && !options.zero_labels && !schema.is_empty() {
            let error = Error::new(ErrorKind::Schema, "LIBSVM needs a label, and no column is one");
            return Err(
                error.with_hint("name it with `label=`, or write 0 with `zero_labels=true`")
            );
        }
        let (least, greatest) = (i64::MAX.into(), (-1).into());
        Ok(Self { map, base: options.index_base, weight, qid, least, greatest })
    }

    fn encode_as<T: Written>(
        &self,
        batch: &Batch,
        features: &Column,
        out: &mut EncodedRows,
    ) -> Result<()> {
        let cast = |index: usize, to| {
            batch.columns()[index].cast(to).map_err(|error| batch.locate_in_column(index, error))
        };
        let type_of = |index: usize| written_type(batch.schema()[index].data_type);
        let label = self.map.label(batch, self.map.label_index().map_or(DataType::I64, type_of))?;
        let weight = self.weight.map(|index| cast(index, type_of(index))).transpose()?;
        let qid = self.qid.map(|index| cast(index, DataType::I64)).transpose()?;
        let (values, indices) = (features.as_slice::<T>()?, features.indices().map(|all| &**all));
        let (mut least, mut greatest) = (i64::MAX, -1);
        for row in 0..batch.rows() {
            out.push(|out| {
                let start = out.len();
                match &label {
                    Some(label) => put_row(label, row, out),
                    None => out.push(b'0'),
                }
                let has_label = out.len() > start;
                for (column, prefix) in [(&weight, &b":"[..]), (&qid, b" qid:")] {
                    if let Some(column) = column.as_ref().filter(|column| column.is_valid(row)) {
                        out.extend_from_slice(prefix);
                        put_row(column, row, out);
                    }
                }
                let range = features.row_range(row);
                for at in
                    range.clone().filter(|&at| indices.is_some() || values[at] != T::default())
                {
                    let index = indices.map_or((at - range.start) as i64, |indices| indices[at]);
                    (least, greatest) = (least.min(index), greatest.max(index));
                    self.put_entry(index, values[at], out);
                }
                if !has_label && out.get(start) != Some(&b' ') {
                    let message = "a row with no label can have no weight, and needs a feature";
                    return Err(batch.locate(row, Error::new(ErrorKind::Value, message)));
                }
                out.push(b'\n');
                Ok(())
            })?;
        }
        self.least.fetch_min(least, Relaxed);
        self.greatest.fetch_max(greatest, Relaxed);
        Ok(())
    }

    #[inline]
    fn put_entry(&self, index: i64, value: impl Written, out: &mut Vec<u8>) {
        out.push(b' ');
        put_u64(out, index as u64 + self.base as u64);
        out.push(b':');
        value.put(out);
    }
}

impl RowEncoder for LibsvmEncoder {
    fn encode(&self, batch: &Batch, out: &mut EncodedRows) -> Result<()> {
        let mut features = self.map.features(batch)?.cast(written_type(self.map.data_type()))?;
        if features.indices().is_some() {
            features = features.canonical().map_err(|mut error| match error.take_record() {
                Some(row) => batch.locate(row as usize, error),
                None => error,
            })?;
        }
        match features.data_type() {
            DataType::F32 => self.encode_as::<f32>(batch, &features, out),
            DataType::F64 => self.encode_as::<f64>(batch, &features, out),
            DataType::U64 => self.encode_as::<u64>(batch, &features, out),
            _ => self.encode_as::<i64>(batch, &features, out),
        }
    }

    fn report(&self, context: &Context) {
        self.map.report(context);
        let (least, greatest) = (self.least.load(Relaxed), self.greatest.load(Relaxed));
        if let Some(width) = self.map.layout().width().filter(|&width| greatest + 1 < width as i64)
        {
            context
                .note(format!("the last feature is 0 in all rows, so read with `width={width}`"));
        }
        if self.base == IndexBase::Zero && least > 0 {
            context.note("the first feature is 0 in all rows, so read with `index_base=0`");
        }
    }
}

/// The one of the four [`Written`] types that holds every value of a type.
fn written_type(data_type: DataType) -> DataType {
    match data_type {
        DataType::F32 | DataType::F64 | DataType::U64 => data_type,
        _ => DataType::I64,
    }
}

/// Appends the numbers of a row, with commas between them.
fn put_row(column: &Column, row: usize, out: &mut Vec<u8>) {
    for (count, at) in column.row_range(row).enumerate() {
        out.extend((count > 0).then_some(b','));
        match column.values() {
            Values::F32(values) => values[at].put(out),
            Values::F64(values) => values[at].put(out),
            Values::U64(values) => values[at].put(out),
            Values::I64(values) => values[at].put(out),
            _ => unreachable!("the column was cast to a written type"),
        }
    }
}

/// A number in its shortest form, in which a whole float has no point.
trait Written: Element {
    fn put(self, out: &mut Vec<u8>);
}

impl Written for i64 {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        put_i64(out, self);
    }
}

impl Written for u64 {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        put_u64(out, self);
    }
}

impl Written for f32 {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        put_f32(out, self);
        drop_point(out);
    }
}

impl Written for f64 {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        put_f64(out, self);
        drop_point(out);
    }
}

#[inline]
fn drop_point(out: &mut Vec<u8>) {
    out.truncate(out.len() - if out.ends_with(b".0") { 2 } else { 0 });
}
