//! From a run of lines to a batch.

use feedline_columns::{Batch, Column};
use feedline_io::text::{Line, TextChunk};
use feedline_io::{Context, Error, ErrorKind, Position, Result};

use super::builder::{Builder, quote, schema_changed};
use super::cursor::JsonCursor;
use super::forms;
use super::plan::{JsonColumns, KeyTarget, Object};
use crate::text::origin;

pub(super) fn decode(chunk: &TextChunk, plan: &JsonColumns, context: &Context) -> Result<Batch> {
    let lines = memchr::memchr_iter(b'\n', chunk.bytes()).count() + 1;
    let builders = plan.columns.iter().map(|column| Builder::new(column, lines, context)).collect();
    let mut decoder = JsonlDecoder { plan, builders, row: 0, scratch: Vec::new() };
    let mut places = Vec::with_capacity(lines);
    for (before, line) in (0u64..).zip(chunk.lines()) {
        let Some(text) = forms::row_text(line.text) else { continue };
        let mut cursor = JsonCursor::new(text, context);
        if plan.salvage
            && let Err(error) = { cursor }.check_row()
        {
            let (name, fault) = (chunk.name(), error.message());
            let number = chunk.start().record + before + 1;
            context.note(format!("{name}: line {number} was skipped: {fault}"));
            continue;
        }
        if let Err(error) = decoder.row(&mut cursor) {
            let error = locate(error, cursor.offset(), chunk, line, context);
            return Err(if plan.is_final { settled(error) } else { error });
        }
        places.push((before, line.start as u64));
    }
    let origin = origin(chunk, places);
    match decoder.finish() {
        Ok(batch) => Ok(batch.with_origin(origin)),
        Err(mut error) => {
            Err(origin(error.take_record().map_or(usize::MAX, |row| row as usize), error))
        }
    }
}

/// Adds the place to an error. A broken line is reported as that, whatever its start seemed to hold.
#[cold]
fn locate(
    mut error: Error,
    mut at: usize,
    chunk: &TextChunk,
    line: Line,
    context: &Context,
) -> Error {
    let text = forms::row_text(line.text).unwrap_or_default();
    let mut again = JsonCursor::new(text, context);
    if error.kind() == ErrorKind::SchemaChanged
        && let Err(broken) = again.check_row()
    {
        (error, at) = (broken, again.offset());
    }
    chunk.locate(line.start + (text.as_ptr().addr() - line.text.as_ptr().addr()) + at, error)
}

/// The error without the promise of a better schema. What misfits then is a type that was stated.
#[cold]
fn settled(error: Error) -> Error {
    let Position {
        file: Some(file),
        line: Some(line),
        offset: Some(offset),
        column: Some(column),
        ..
    } = error.position()
    else {
        return error;
    };
    if error.kind() != ErrorKind::SchemaChanged {
        return error;
    }
    let placed = Error::new(ErrorKind::Schema, error.message()).in_file(file).in_column(column);
    placed.at_line(*line).at_offset(*offset).with_hint("read it as text, with `column_type=`")
}

struct JsonlDecoder<'a> {
    plan: &'a JsonColumns,
    builders: Vec<Builder<'a>>,
    row: usize,
    scratch: Vec<u8>,
}

impl JsonlDecoder<'_> {
    fn row(&mut self, cursor: &mut JsonCursor) -> Result<()> {
        let root = &self.plan.root;
        if cursor.is_list_row()? {
            self.member(cursor, root, root.find(forms::LIST_COLUMN)?)?
        } else {
            self.object(cursor, root)?
        }
        self.row += 1;
        cursor.end()
    }

    fn object(&mut self, cursor: &mut JsonCursor, object: &Object) -> Result<()> {
        let mut next = 0;
        cursor.members(|cursor| {
            // Keys usually keep their order, which spares the look-up.
            let index = match object.members.get(next) {
                Some((quoted, _)) if cursor.take_word(quoted) => {
                    cursor.expect(b':', "`:`").map(|()| Some(next))?
                }
                _ => object.find(cursor.key(&mut self.scratch)?)?,
            };
            next = index.map_or(next, |index| index + 1);
            self.member(cursor, object, index)
        })
    }

    #[inline(always)]
    fn member(
        &mut self,
        cursor: &mut JsonCursor,
        object: &Object,
        index: Option<usize>,
    ) -> Result<()> {
        let Self { plan, builders, row, scratch } = self;
        match index.map_or(&KeyTarget::Unwanted, |index| &object.members[index].1) {
            &KeyTarget::Column(column) => builders[column]
                .push(*row, cursor, &plan.missing, scratch)
                .map_err(|error| error.in_column(&plan.columns[column].field.name)),
            KeyTarget::Object(inner) if cursor.peek() == b'{' => self.object(cursor, inner),
            KeyTarget::Object(inner) => {
                if forms::take_null(cursor, &plan.missing, scratch) || cursor.take_word(b"NaN") {
                    return Ok(());
                }
                let message = format!("expected an object, found {}", quote(cursor.skip(scratch)?));
                Err(schema_changed(message).in_column(&inner.prefix[..inner.prefix.len() - 1]))
            }
            KeyTarget::Unwanted => cursor.skip(scratch).map(drop),
        }
    }

    fn finish(self) -> Result<Batch> {
        let mut columns: Vec<Column> = Vec::with_capacity(self.builders.len());
        for (builder, plan) in self.builders.into_iter().zip(&self.plan.columns) {
            columns.push(builder.finish(self.row).map_err(|e| e.in_column(&plan.field.name))?);
        }
        let in_order = self.plan.order.iter().map(|&index| columns[index].clone()).collect();
        Batch::new(self.plan.schema.clone(), in_order, self.row)
    }
}

impl Object {
    /// The index of a key. A new one is an error, unless only other keys are wanted.
    fn find(&self, key: &[u8]) -> Result<Option<usize>> {
        match self.by_key.get(key) {
            None if self.is_whole => {
                let name = format!("{}{}", self.prefix, String::from_utf8_lossy(key));
                Err(schema_changed("the start of the input lacks this key".into()).in_column(name))
            }
            found => Ok(found.copied()),
        }
    }
}
