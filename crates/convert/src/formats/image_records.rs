//! Rows with a picture as mxnet's image records and their index, which is what `im2rec` writes.

use std::collections::HashSet;
use std::io::Write;

use feedline_columns::{Batch, DataType, Layout, Schema, Sink};
use feedline_io::records::Framing as _;
use feedline_io::{Error, ErrorKind, Output, Result, ShardWriter};
use feedline_recordio::{Framing, ImageLabel, ImageRecord};

use crate::Target;

/// The columns that only name a picture or its label.
const NAMES: [&str; 3] = ["path", "class", "__key__"];

/// The column of pictures, if rows of this schema can be nothing but image records.
pub(super) fn body_of(schema: &Schema) -> Option<usize> {
    let mut bodies = (0..schema.len()).filter(|&at| schema[at].data_type == DataType::Bytes);
    bodies.next().filter(|&at| schema[at].layout == Layout::SCALAR && bodies.next().is_none())
}

pub(super) fn sink(target: &mut Target, schema: &Schema, body: usize) -> Result<Box<dyn Sink>> {
    let label = match &target.options().label {
        Some(label) => Some(schema.find(label)?),
        None => schema.index_of("label").or(schema.index_of("cls")),
    };
    let ids = ["id", "id2"]
        .map(|name| schema.index_of(name).filter(|&at| schema[at].layout == Layout::SCALAR));
    for (at, field) in schema.iter().enumerate() {
        let is_number = field.data_type.is_numeric() && !matches!(field.layout, Layout::Sparse(_));
        if at == body || is_number && [label, ids[0], ids[1]].contains(&Some(at)) {
            continue;
        } else if !NAMES.contains(&&*field.name) || label == Some(at) {
            return Err(Error::new(
                ErrorKind::Schema,
                "an image record has only a picture, and numbers as its label and id",
            )
            .in_column(&field.name)
            .with_hint("name the label with `label=`, and leave others out with `exclude=`"));
        }
        target.context().note(format!("an image record has no place for {:?}", field.name));
    }
    let is_plain = target.options().compression.as_deref().is_none_or(|name| name == "none");
    let indexes = (is_plain && !target.is_direct()).then(|| target.index_writer()).transpose()?;
    let records = super::framed::writer(target, b'\t')?;
    Ok(Box::new(ImageSink {
        body,
        label,
        ids,
        records,
        indexes,
        current: None,
        keys: HashSet::new(),
        rows: 0,
    }))
}

struct ImageSink {
    body: usize,
    label: Option<usize>,
    ids: [Option<usize>; 2],
    records: ShardWriter,
    indexes: Option<ShardWriter>,
    /// A file of records, its size so far, and its index.
    current: Option<(Output, u64, Option<Output>)>,
    /// The ids in that index, unless they are the rows' numbers.
    keys: HashSet<u64>,
    rows: u64,
}

impl ImageSink {
    fn current(&mut self) -> Result<&mut (Output, u64, Option<Output>)> {
        let current = match self.current.take() {
            Some(current) => current,
            None => {
                self.keys.clear();
                (
                    self.records.next_output()?,
                    0,
                    self.indexes.as_mut().map(ShardWriter::next_output).transpose()?,
                )
            }
        };
        Ok(self.current.insert(current))
    }

    fn close(&mut self) -> Result<()> {
        let Some((records, _, index)) = self.current.take() else { return Ok(()) };
        self.records.close(records)?;
        self.indexes.iter_mut().zip(index).try_for_each(|(indexes, index)| indexes.close(index))
    }

    fn push(&mut self, id: u64, frame: &[u8]) -> Result<()> {
        self.current()?;
        while self.records.fit(1, |rows| rows * frame.len()) == 0 {
            self.close()?;
            self.current()?;
        }
        if self.ids[0].is_some() && self.indexes.is_some() && !self.keys.insert(id) {
            return Err(Error::new(
                ErrorKind::Value,
                format!("the id {id} comes twice, so the index would hide a record"),
            )
            .with_hint("`exclude=id` numbers the records anew"));
        }
        let (records, size, index) = self.current()?;
        index.iter_mut().try_for_each(|index| writeln!(index, "{id}\t{size}"))?;
        *size += frame.len() as u64;
        Ok(records.write_all(frame)?)
    }
}

impl Sink for ImageSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let present = |at: usize, to| {
            let column = &batch.columns()[at];
            let missing =
                |row| Error::new(ErrorKind::Value, "the value is missing").at_record(row as u64);
            let cast = column.first_null().map_or_else(|| column.cast(to), |row| Err(missing(row)));
            cast.map_err(|error| batch.locate_in_column(at, error))
        };
        let (bodies, labels) = (
            present(self.body, DataType::Bytes)?,
            self.label.map(|at| present(at, DataType::F32)).transpose()?,
        );
        let [ids, second_ids] =
            self.ids.map(|at| at.map(|at| present(at, DataType::U64)).transpose());
        let (ids, second_ids, mut frame) = (ids?, second_ids?, Vec::new());
        for (row, body) in
            bodies.values().as_strings().into_iter().flat_map(|all| all.iter().enumerate())
        {
            let label = match &labels {
                None => ImageLabel::Scalar(0.0),
                Some(labels) => match &labels.as_slice::<f32>()?[labels.row_range(row)] {
                    &[one] => ImageLabel::Scalar(one),
                    many => ImageLabel::Array(many.into()),
                },
            };
            let id =
                ids.as_ref().map_or(Ok(self.rows), |ids| ids.as_slice().map(|all| all[row]))?;
            let id2 =
                second_ids.as_ref().map_or(Ok(0), |ids| ids.as_slice().map(|all| all[row]))?;
            frame.clear();
            (Framing::new()
                .escape(true)
                .encode(&mut frame, |out| ImageRecord { label, id, id2, body }.encode(out)))
            .and_then(|()| self.push(id, &frame))
            .map_err(|error| batch.locate(row, error))?;
            self.rows += 1;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        while self.current.is_some() || self.records.outputs_owed() > 0 {
            self.current()?;
            self.close()?;
        }
        let indexes = self.indexes.map(ShardWriter::stage).transpose()?;
        indexes.into_iter().fold(self.records, ShardWriter::with_companions).finish()
    }
}
