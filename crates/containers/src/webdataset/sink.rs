//! Rows as samples.

use std::fmt::Write as _;
use std::io::Write;

use feedline_columns::{Batch, Column, DataType, Field, Layout, Schema, Sink};
use feedline_io::{Context, EncodedRows, Error, ErrorKind, Output, Result, ShardWriter};

use super::tar::{BLOCK, write_member};
use super::{KEY, split_name, usual_type};
use crate::cells::{number_bytes, number_size, shape_of_row};
use crate::outputs::{Dealer, FileState, cannot_hold};

/// tar pads a file to a multiple of this.
const TAPE_RECORD: usize = 20 * BLOCK;

/// Writes each row as a sample, whose key is the column `__key__` or else the row's number.
///
/// A column is a field of its name. Where that name would not tell a reader how to decode it, it
/// gets a suffix: `.cls` for an integer, `.txt` for text, and `.npy` for other numbers and arrays. A
/// null leaves its member out.
#[derive(Debug)]
pub struct WebDatasetSink {
    dealer: Dealer<Padding>,
    key: Option<usize>,
    /// The fields in the order of their names, with their columns.
    fields: Vec<(String, usize, Form)>,
    rows: u64,
    last_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    String,
    Decimal,
    Array,
}

impl WebDatasetSink {
    /// A sink for batches of `schema`.
    pub fn new(writer: ShardWriter, schema: &Schema, context: &Context) -> Result<Self> {
        let key = schema.index_of(KEY);
        if let Some(key) = key.map(|at| &schema[at]).filter(|key| form_of(key) == Some(Form::Array))
        {
            return Err(cannot_hold("a key", key));
        }
        let mut fields = Vec::new();
        for (at, field) in schema.iter().enumerate() {
            let form = form_of(field).ok_or_else(|| cannot_hold("WebDataset", field))?;
            if Some(at) != key {
                fields.push((name_of(field, form, context)?, at, form));
            }
        }
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some(twins) = fields.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let message = format!("two columns would be the field {:?}", twins[0].0);
            return Err(Error::new(ErrorKind::Schema, message));
        }
        Ok(Self { dealer: Dealer::new(writer, Padding(0)), key, fields, rows: 0, last_key: None })
    }

    fn encode(&self, columns: &[Prepared], row: usize, key: &str, out: &mut Vec<u8>) -> Result<()> {
        let refusal = |message: String| Err(Error::new(ErrorKind::Value, message));
        if self.last_key.as_deref() == Some(key) {
            return refusal(format!("two adjacent rows of key {key:?} would read back as one"));
        }
        let (start, mut name, mut head) = (out.len(), String::new(), Vec::new());
        for (field, at, _) in self.fields.iter().filter(|it| columns[it.1].column.is_valid(row)) {
            name.clear();
            name.extend([key, ".", field]);
            let read_back = split_name(name.as_bytes()).map(|(key, _)| key);
            if read_back != Some(key.as_bytes()) || key.contains('\0') {
                return refusal(format!("the key {key:?} would not read back: it may have no dot"));
            }
            let body = columns[*at].content(row, &mut head).map_err(|e| e.in_column(field))?;
            write_member(&name, [&head, body], out)?;
        }
        if out.len() == start {
            return refusal(format!("the row of key {key:?} has no value, and would be lost"));
        }
        Ok(())
    }
}

fn form_of(field: &Field) -> Option<Form> {
    let (data_type, is_scalar) = (field.data_type, field.layout == Layout::SCALAR);
    let is_integer = data_type.is_numeric() && !data_type.is_float() && data_type != DataType::Bool;
    match data_type {
        _ if matches!(field.layout, Layout::Sparse(_)) => None,
        DataType::Text | DataType::Bytes => is_scalar.then_some(Form::String),
        _ if is_integer && is_scalar => Some(Form::Decimal),
        _ => number_size(data_type).map(|_| Form::Array),
    }
}

fn name_of(field: &Field, form: Form, context: &Context) -> Result<String> {
    let name = &field.name;
    if *name != name.to_lowercase() || name.contains(['/', '\0']) {
        let message = "a field's name would not read back with a capital letter or a slash";
        return Err(Error::new(ErrorKind::Schema, message)
            .in_column(name)
            .with_hint("give it another with `rename=`"));
    }
    let (last, usual) = (name.rsplit('.').next(), usual_type(name));
    let suffix = match form {
        Form::Decimal if usual != DataType::I64 => "cls",
        Form::Array if last != Some("npy") => "npy",
        _ if field.data_type != DataType::Text || usual == DataType::Text => {
            return Ok(name.clone());
        }
        _ if matches!(last, Some("json" | "jsn")) => return Ok(name.clone()),
        _ => "txt",
    };
    context.note(format!("the column {name:?} is the field \"{name}.{suffix}\""));
    Ok(format!("{name}.{suffix}"))
}

/// A column, with its numbers as they are stored.
struct Prepared<'a> {
    column: &'a Column,
    form: Form,
    numbers: Vec<u8>,
}

impl Prepared<'_> {
    /// Puts the start of a member's content in `head`, and gives the rest.
    fn content(&self, row: usize, head: &mut Vec<u8>) -> Result<&[u8]> {
        head.clear();
        if let Some(strings) = self.column.values().as_strings() {
            return Ok(strings.get(row));
        }
        let (data_type, values) = (self.column.data_type(), self.column.row_range(row));
        let size = number_size(data_type).unwrap_or(1);
        let bytes = &self.numbers[values.start * size..values.end * size];
        let kind = match data_type {
            DataType::Bool => 'b',
            DataType::I8 | DataType::I16 | DataType::I32 | DataType::I64 => 'i',
            DataType::F16 | DataType::F32 | DataType::F64 => 'f',
            _ => 'u',
        };
        if self.form == Form::Decimal {
            let mut wide = [if kind == 'i' && bytes[size - 1] >= 0x80 { 0xff } else { 0 }; 16];
            wide[..size].copy_from_slice(bytes);
            write!(head, "{}", i128::from_le_bytes(wide))?;
            return Ok(&[]);
        }
        let mut shape = Vec::new();
        shape_of_row(self.column, row, &mut shape)?;
        head.extend_from_slice(b"\x93NUMPY\x01\0\0\0");
        write!(head, "{{'descr': '<{kind}{size}', 'fortran_order': False, 'shape': (")?;
        shape.iter().try_for_each(|length| write!(head, "{length},"))?;
        head.extend_from_slice(b"), }");
        head.resize((head.len() + 1).next_multiple_of(64) - 1, b' ');
        head.push(b'\n');
        let length = (head.len() as u16 - 10).to_le_bytes();
        head[8..10].copy_from_slice(&length);
        Ok(bytes)
    }
}

impl Sink for WebDatasetSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let columns = batch.schema().iter().zip(batch.columns()).map(|(field, column)| Prepared {
            column,
            form: form_of(field).unwrap_or(Form::String),
            numbers: number_bytes(column.values()),
        });
        let (columns, mut rows) = (Vec::from_iter(columns), EncodedRows::new());
        let (mut key, mut digits) = (String::new(), Vec::new());
        for row in 0..batch.rows() {
            key.clear();
            if let Some(keys) = self.key.map(|at| &columns[at]) {
                let text = keys.content(row, &mut digits)?;
                let text = str::from_utf8(if digits.is_empty() { text } else { &digits }).ok();
                let invalid = || Error::new(ErrorKind::Value, "a key must be text").in_column(KEY);
                let text = text.filter(|_| keys.column.is_valid(row));
                key.push_str(text.ok_or_else(|| batch.locate(row, invalid()))?);
            } else {
                let _ = write!(key, "{:09}", self.rows + row as u64);
            }
            let encoded = rows.push(|out| self.encode(&columns, row, &key, out));
            encoded.map_err(|error| batch.locate(row, error))?;
            key = self.last_key.replace(key).unwrap_or_default();
        }
        self.rows += batch.rows() as u64;
        self.dealer.write(&rows)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.dealer.end()?.0.finish()
    }
}

/// The bytes past the last whole record of the file.
#[derive(Debug)]
struct Padding(usize);

impl FileState for Padding {
    fn write(&mut self, _: usize, row: &[u8], output: &mut Output) -> Result<()> {
        self.0 = (self.0 + row.len()) % TAPE_RECORD;
        Ok(output.write_all(row)?)
    }

    fn end(&mut self, output: &mut Output) -> Result<()> {
        let written = std::mem::take(&mut self.0);
        let end = (written + 2 * BLOCK).next_multiple_of(TAPE_RECORD);
        Ok(output.write_all(&vec![0; end - written])?)
    }
}
