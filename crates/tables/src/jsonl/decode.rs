//! From a chunk of rows to a batch.

use feedline_columns::Batch;
use feedline_io::{Context, Error, ErrorKind, Position, Result};

use super::builder::{Filling, ObjectBuilder};
use super::chunks::{JsonChunk, Row};
use super::cursor::JsonCursor;
use super::plan::JsonColumns;
use crate::text::origin;

/// The lines and the bytes of a chunk that come before each row.
pub(super) type Places = Vec<(u64, u64)>;

/// Hands `visit` each row, which it must pass over. Its errors get their place. With `salvage`,
/// broken lines are left out.
#[inline]
pub(super) fn visit_rows(
    chunk: &JsonChunk,
    salvage: bool,
    context: &Context,
    mut visit: impl FnMut(Row<'_>, &mut JsonCursor, &mut Vec<u8>) -> Result<()>,
) -> Result<Places> {
    let (mut places, mut scratch) = (Vec::new(), Vec::new());
    let start = JsonCursor::new(&[], context);
    chunk.for_each(|row| {
        let mut cursor = start.over(row.text);
        if salvage
            && chunk.is_lines()
            && let Err(error) = { cursor }.check_row(&mut scratch)
        {
            let (name, fault) = (chunk.text.name(), error.message());
            let number = chunk.text.start().record + row.lines_before + 1;
            context.note(format!("{name}: line {number} was skipped: {fault}"));
            return Ok(());
        }
        places.push((row.lines_before, row.start as u64));
        let outcome = visit(row, &mut cursor, &mut scratch).and_then(|()| cursor.end());
        outcome.map_err(|error| locate(error, cursor.offset(), chunk, row, context))
    })?;
    Ok(places)
}

/// Adds the place to an error. A broken row is reported as that, whatever its start seemed to hold.
#[cold]
fn locate(
    mut error: Error,
    mut at: usize,
    chunk: &JsonChunk,
    row: Row,
    context: &Context,
) -> Error {
    let mut again = JsonCursor::new(row.text, context);
    if error.kind() == ErrorKind::SchemaChanged
        && let Err(broken) = again.check_row(&mut Vec::new())
    {
        (error, at) = (broken, again.offset());
    }
    if !chunk.is_lines() && error.hint().is_some_and(|hint| hint.contains("salvage")) {
        error = Error::new(error.kind(), error.message().replace("the line", "the file"));
    }
    chunk.text.locate(row.start + at, error)
}

impl JsonColumns {
    pub(super) fn decode(
        &self,
        chunk: &JsonChunk,
        salvage: bool,
        context: &Context,
    ) -> Result<Batch> {
        let batch = self.decode_with(ObjectBuilder::finish, chunk, salvage, context)?;
        let Some(paths) = &self.chosen else { return Ok(batch) };
        let columns = paths.iter().map(|path| path.column(&batch)).collect::<Result<_>>()?;
        batch.with_columns(self.schema.clone(), columns)
    }

    pub(super) fn decode_with<'a>(
        &'a self,
        finish: fn(ObjectBuilder<'a>) -> Result<Batch>,
        chunk: &JsonChunk,
        salvage: bool,
        context: &'a Context,
    ) -> Result<Batch> {
        let (builder, places) = self.fill(chunk, salvage, true, context)?;
        let origin = origin(&chunk.text, places);
        match finish(builder) {
            Ok(batch) => Ok(batch.with_origin(origin)),
            Err(mut error) => {
                Err(origin(error.take_record().map_or(usize::MAX, |row| row as usize), error))
            }
        }
    }

    /// Counts the rows, and fails where decoding would unless a type is stated. Absent keys cost
    /// nothing here.
    pub(super) fn check(&self, chunk: &JsonChunk, salvage: bool, context: &Context) -> Result<u64> {
        self.fill(chunk, salvage, false, context).map(|(_, places)| places.len() as u64)
    }

    fn fill<'a>(
        &'a self,
        chunk: &JsonChunk,
        salvage: bool,
        pads: bool,
        context: &'a Context,
    ) -> Result<(ObjectBuilder<'a>, Places)> {
        let filling = Filling { missing: &self.missing, pads, rows: chunk.most_rows(), context };
        let mut builder = ObjectBuilder::new(&self.root, filling);
        let places = visit_rows(chunk, salvage, context, |_, cursor, scratch| {
            builder.push_row(cursor, scratch)
        });
        Ok((builder, places.map_err(|error| if self.is_final { settled(error) } else { error })?))
    }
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
