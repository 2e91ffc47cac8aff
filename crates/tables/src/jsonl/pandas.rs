//! The tables that pandas's `to_json` writes as one object. They are rewritten as lines.

use std::io::{BufWriter, Write};

use feedline_io::text::TextChunk;
use feedline_io::{Context, Error, ErrorKind, Input, Result};

use super::JsonForm;
use super::cursor::{JsonCursor, put_on_one_line};

/// A key as it is written, with its quotes, and its value.
type Member<'a> = (&'a [u8], &'a [u8]);

/// How much an object looks like a table.
pub(super) enum Resemblance {
    None,
    /// Objects with the same keys, none of which number rows, or with numbers that differ.
    Possible,
    Sure(JsonForm),
}

pub(super) fn resemblance(object: &[u8]) -> Resemblance {
    let context = Context::new();
    let Ok(outer) = members(object, &context) else { return Resemblance::None };
    let keys = |members: &[Member]| Vec::from_iter(members.iter().map(|(key, _)| key.to_vec()));
    match &outer[..] {
        [(b"\"columns\"", [b'[', ..]), (b"\"data\"", [b'[', ..])]
        | [(b"\"columns\"", [b'[', ..]), (b"\"index\"", [b'[', ..]), (b"\"data\"", [b'[', ..])] => {
            Resemblance::Sure(JsonForm::Split)
        }
        [(b"\"schema\"", schema), (b"\"data\"", [b'[', ..])]
            if memchr::memmem::find(schema, b"\"pandas_version\"").is_some() =>
        {
            Resemblance::Sure(JsonForm::Table)
        }
        [(_, first), others @ ..] => {
            let Ok(inner) = members(first, &context) else { return Resemblance::None };
            let inner_keys = keys(&inner);
            let has_same_keys = |(_, value): &Member| {
                members(value, &context).is_ok_and(|own| own.iter().map(|it| it.0).eq(&inner_keys))
            };
            let are_numbers = |members: &[Member]| members.iter().all(|it| number(it.0).is_some());
            let is_numbered = |(_, value): &Member| {
                members(value, &context).is_ok_and(|own| !own.is_empty() && are_numbers(&own))
            };
            if !others.iter().all(has_same_keys) {
                let are_columns = outer.iter().filter(|member| is_numbered(member)).count() > 1;
                if are_columns { Resemblance::Possible } else { Resemblance::None }
            } else if are_numbers(&inner) {
                Resemblance::Sure(JsonForm::Columns)
            } else if are_numbers(&outer) {
                Resemblance::Sure(JsonForm::Index)
            } else {
                Resemblance::Possible
            }
        }
        [] => Resemblance::None,
    }
}

/// The rows of the table, in a temporary file. An index that does more than count them is the first
/// column.
pub(super) fn as_lines(whole: &TextChunk, form: JsonForm, context: &Context) -> Result<Input> {
    let mut checked = JsonCursor::new(whole.bytes(), context);
    checked.check_row(&mut Vec::new()).map_err(|error| whole.locate(checked.offset(), error))?;
    let mut file = feedline_io::temp_file(context)?;
    let mut lines = Lines { out: BufWriter::new(&mut file), line: Vec::new(), index: Vec::new() };
    let written = members(whole.bytes(), context).and_then(|outer| match form {
        JsonForm::Columns => by_column(&outer, &mut lines, context),
        JsonForm::Index => by_row(&outer, &mut lines, context),
        _ => by_parts(&outer, &mut lines, context),
    });
    written.map_err(|error| error.in_file(whole.name()))?;
    lines.out.flush()?;
    drop(lines);
    Input::from_read_at(whole.name(), file)
}

fn by_column(columns: &[Member], lines: &mut Lines, context: &Context) -> Result<()> {
    let Some((_, first)) = columns.first() else { return Ok(()) };
    let index = members(first, context)?;
    lines.keep_index(index.iter().map(|(key, _)| number(key).unwrap_or(key)));
    let mut cursors = Vec::from_iter(columns.iter().map(|it| JsonCursor::new(it.1, context)));
    let (mut row, mut scratch) = (Vec::new(), Vec::new());
    let uneven = || malformed("the columns do not have the same index");
    for (at, (key, _)) in index.iter().enumerate() {
        row.clear();
        for ((name, _), cursor) in columns.iter().zip(&mut cursors) {
            let has_more = cursor.take(if at == 0 { b'{' } else { b',' }) && cursor.peek() == b'"';
            if !has_more || cursor.written_key(&mut scratch)? != *key {
                return Err(uneven());
            }
            row.push((*name, cursor.skip(&mut scratch)?));
        }
        lines.write(at, &row)?;
    }
    let is_done =
        |cursor: &mut JsonCursor| (!index.is_empty() || cursor.take(b'{')) && cursor.take(b'}');
    cursors.iter_mut().all(is_done).then_some(()).ok_or_else(uneven)
}

fn by_row(rows: &[Member], lines: &mut Lines, context: &Context) -> Result<()> {
    lines.keep_index(rows.iter().map(|(key, _)| number(key).unwrap_or(key)));
    rows.iter().enumerate().try_for_each(|(at, (_, row))| lines.write(at, &members(row, context)?))
}

/// The rows are under `data`: as objects, or as lists with their names under `columns`.
fn by_parts(parts: &[Member], lines: &mut Lines, context: &Context) -> Result<()> {
    let part = |name: &str| {
        let found = parts.iter().find(|(key, _)| key[1..key.len() - 1] == *name.as_bytes());
        found.map(|(_, list)| items(list, context)).transpose()
    };
    let rows = part("data")?.ok_or_else(|| malformed("the table has no `data`"))?;
    let index = part("index")?.unwrap_or_default();
    if !index.is_empty() && index.len() != rows.len() {
        return Err(malformed("the index and the data differ in length"));
    }
    lines.keep_index(index.into_iter());
    let Some(names) = part("columns")? else {
        return rows
            .iter()
            .enumerate()
            .try_for_each(|(at, row)| lines.write(at, &members(row, context)?));
    };
    let quoted = |name: &&[u8]| match name {
        [b'"', ..] => name.to_vec(),
        other => format!("{:?}", String::from_utf8_lossy(other)).into(),
    };
    let names = Vec::from_iter(names.iter().map(quoted));
    rows.iter().enumerate().try_for_each(|(at, row)| {
        let cells = items(row, context)?;
        if cells.len() != names.len() {
            let message = format!("expected {} values, found {}", names.len(), cells.len());
            return Err(malformed(&message).at_record(at as u64));
        }
        lines.write(at, &Vec::from_iter(names.iter().map(Vec::as_slice).zip(cells)))
    })
}

struct Lines<'a> {
    out: BufWriter<&'a mut std::fs::File>,
    line: Vec<u8>,
    /// Empty unless it is kept.
    index: Vec<Vec<u8>>,
}

impl Lines<'_> {
    fn keep_index<'a>(&mut self, labels: impl Iterator<Item = &'a [u8]> + Clone) {
        if !labels.clone().enumerate().all(|(at, label)| label == at.to_string().as_bytes()) {
            self.index = labels.map(Vec::from).collect();
        }
    }

    fn write(&mut self, at: usize, row: &[Member]) -> Result<()> {
        // The names that `reset_index` gives.
        let index = self.index.get(at).map(|label| {
            let is_taken = row.iter().any(|(key, _)| *key == b"\"index\"");
            (if is_taken { &b"\"level_0\""[..] } else { b"\"index\"" }, &label[..])
        });
        self.line.clear();
        for (key, value) in index.iter().chain(row) {
            self.line.push(b',');
            put_on_one_line(&mut self.line, key);
            self.line.push(b':');
            put_on_one_line(&mut self.line, value);
        }
        let parts = [b"{", self.line.get(1..).unwrap_or_default(), b"}\n"];
        Ok(parts.iter().try_for_each(|part| self.out.write_all(part))?)
    }
}

/// The integer that a key spells, without its quotes.
fn number(key: &[u8]) -> Option<&[u8]> {
    let digits = &key[1..key.len() - 1];
    let integer: i64 = str::from_utf8(digits).ok()?.parse().ok()?;
    (integer.to_string().as_bytes() == digits).then_some(digits)
}

fn members<'a>(object: &'a [u8], context: &Context) -> Result<Vec<Member<'a>>> {
    let (mut members, mut scratch) = (Vec::new(), Vec::new());
    JsonCursor::new(object, context).members(|cursor| {
        members.push((cursor.written_key(&mut scratch)?, cursor.skip(&mut scratch)?));
        Ok(())
    })?;
    Ok(members)
}

fn items<'a>(list: &'a [u8], context: &Context) -> Result<Vec<&'a [u8]>> {
    let (mut items, mut scratch) = (Vec::new(), Vec::new());
    let mut cursor = JsonCursor::new(list, context);
    cursor.items(|cursor| cursor.skip(&mut scratch).map(|item| items.push(item)))?;
    Ok(items)
}

fn malformed(message: &str) -> Error {
    Error::new(ErrorKind::Malformed, message).with_hint("`json_form=objects` reads it as one row")
}
