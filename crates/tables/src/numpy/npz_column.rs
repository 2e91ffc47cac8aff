//! A column on its way into an `.npz`: first into a spill, and at the end into its arrays.

use std::io::Write;

use feedline_columns::{Column, DataType, Field, Layout, Strings, Validity};
use feedline_io::zip::{Content, ZipWriter};
use feedline_io::{CHUNK_BYTES, Context, Error, ErrorKind, Limit, Result};

use super::header;
use super::item::{self, NATIVE};
use super::spill::{Spill, put_counted, take_counted};
use super::time::{counts_of, is_numpy_time};

/// The streams of a spill that each column has.
pub(super) const STREAMS: usize = 3;
const VALUES: usize = 0;
/// Of integers, all from the first null on, as doubles.
const WIDENED: usize = 1;
const INDICES: usize = 1;
const ROW_ENDS: usize = 2;

/// The arrays that make up a sparse matrix, or that SciPy looks for beside one.
pub(super) const MATRIX_ARRAYS: [&str; 6] =
    ["data", "indices", "indptr", "format", "shape", "_is_array"];

#[derive(Debug)]
pub(super) struct PendingColumn {
    field: Field,
    first_stream: usize,
    /// The values so far.
    count: u64,
    has_nulls: bool,
    /// The shortest and the longest string, in characters for text.
    lengths: (usize, usize),
    /// Whether a string ends in a zero, which NumPy would take for padding.
    ends_in_zero: bool,
}

impl PendingColumn {
    pub(super) fn new(field: &Field, index: usize) -> Self {
        let (field, first_stream, lengths) = (field.clone(), index * STREAMS, (usize::MAX, 0));
        Self { field, first_stream, count: 0, has_nulls: false, lengths, ends_in_zero: false }
    }

    /// Whether its integers became doubles, to have NaN for their nulls.
    fn is_widened(&self) -> bool {
        self.has_nulls && self.field.data_type.is_numeric() && !self.field.data_type.is_float()
    }

    /// Adds rows. An error's record is the row.
    pub(super) fn push(&mut self, column: &Column, spill: &mut Spill) -> Result<()> {
        self.has_nulls |= column.validity().is_some();
        match (column.indices(), column.values().as_strings()) {
            (Some(_), _) => self.push_sparse(&column.canonical()?, spill),
            (_, Some(strings)) => self.push_strings(column, strings, spill),
            _ if is_numpy_time(column.data_type()) => {
                self.push_numbers(VALUES, &counts_of(column)?, spill)
            }
            _ if self.is_widened() => self.push_numbers(WIDENED, &widen(column)?, spill),
            _ => self.push_numbers(VALUES, column, spill),
        }
    }

    fn push_numbers(&self, stream: usize, column: &Column, spill: &mut Spill) -> Result<()> {
        let data_type = column.data_type();
        let (single, double) = (f32::NAN.to_ne_bytes(), f64::NAN.to_ne_bytes());
        let nan = if data_type == DataType::F32 { &single[..] } else { &double };
        spill.push(self.first_stream + stream, |piece| {
            let start = piece.len();
            piece.extend_from_slice(item::bytes_of(column.values()));
            let nulls = column.validity().into_iter().flat_map(Validity::nulls);
            for at in nulls.flat_map(|row| column.row_range(row)) {
                piece[start + at * nan.len()..][..nan.len()].copy_from_slice(nan);
            }
        })
    }

    fn push_strings(
        &mut self,
        column: &Column,
        strings: &Strings,
        spill: &mut Spill,
    ) -> Result<()> {
        let is_text = self.field.data_type == DataType::Text;
        let of_row = |row: usize| {
            let is_valid = column.is_valid(row);
            column.row_range(row).map(move |at| if is_valid { strings.get(at) } else { &[] })
        };
        for row in 0..column.rows() {
            for string in of_row(row) {
                let starts_character = |byte: &&u8| !is_text || **byte & 0xc0 != 0x80;
                let length = string.iter().filter(starts_character).count();
                self.lengths = (self.lengths.0.min(length), self.lengths.1.max(length));
                self.ends_in_zero |= string.ends_with(&[0]);
            }
            // Bytes of one length have a type without padding.
            if self.ends_in_zero && (is_text || self.lengths.0 != self.lengths.1) {
                return Err(Error::new(
                    ErrorKind::Value,
                    "NumPy would drop the zero byte that ends a string",
                )
                .at_record(row as u64)
                .with_hint("leave it out with `columns=`, or write JSON Lines or Parquet"));
            }
        }
        self.count += strings.len() as u64;
        spill.push(self.first_stream + VALUES, |piece| {
            (0..column.rows()).flat_map(of_row).for_each(|string| put_counted(piece, string));
        })
    }

    fn push_sparse(&mut self, column: &Column, spill: &mut Spill) -> Result<()> {
        if let Some(row) = column.first_null() {
            let error =
                Error::new(ErrorKind::Value, "the whole vector is missing").at_record(row as u64);
            return Err(error.with_hint("fill it in or remove the row"));
        }
        let indices = column.indices().map_or(&[][..], |indices| indices);
        spill.extend(self.first_stream + VALUES, item::bytes_of(column.values()))?;
        spill.push(self.first_stream + INDICES, |piece| match self.index_type() {
            DataType::I32 => {
                piece.extend(indices.iter().flat_map(|&index| (index as i32).to_ne_bytes()))
            }
            _ => piece.extend_from_slice(bytemuck::cast_slice(indices)),
        })?;
        let ends = column.offsets()[0][1..].iter().map(|end| self.count as i64 + end);
        spill.push(self.first_stream + ROW_ENDS, |piece| {
            piece.extend(ends.flat_map(i64::to_ne_bytes))
        })?;
        self.count += indices.len() as u64;
        Ok(())
    }

    fn width(&self) -> usize {
        self.field.layout.width().unwrap_or(0)
    }

    fn index_type(&self) -> DataType {
        if i32::try_from(self.width()).is_ok() { DataType::I32 } else { DataType::I64 }
    }

    /// Adds its array, or the arrays of its matrix, to an archive.
    pub(super) fn write(
        &self,
        rows: u64,
        spill: &Spill,
        zip: &mut ZipWriter,
        context: &Context,
    ) -> Result<()> {
        let Layout::Dense(shape) = &self.field.layout else {
            return self.write_matrix(rows, spill, zip);
        };
        let mut add = |type_name: String, content: Content| {
            add_array(
                zip,
                &self.field.name,
                &header::encode(&type_name, Some(rows), shape)?,
                content,
            )
        };
        let (values, longest) = (self.first_stream + VALUES, self.lengths.1.max(1));
        match self.field.data_type {
            DataType::Text | DataType::Bytes => {
                // One long string makes all as long.
                context.check_limit(Limit::Cells, self.count.saturating_mul(longest as u64))?;
                let kind = match self.field.data_type {
                    DataType::Text => format!("{NATIVE}U"),
                    _ => if self.ends_in_zero { "|V" } else { "|S" }.into(),
                };
                add(format!("{kind}{longest}"), &|out| self.write_strings(longest, spill, out))
            }
            narrow if self.is_widened() => add(item::name_of_type(DataType::F64), &|out| {
                spill.read(values, |piece| {
                    piece.chunks(CHUNK_BYTES).try_for_each(|chunk| {
                        let wide = widen(&Column::scalars(item::values_of(narrow, chunk)?))?;
                        Ok(out.write_all(item::bytes_of(wide.values()))?)
                    })
                })?;
                spill.copy(self.first_stream + WIDENED, out)
            }),
            number => add(item::name_of_type(number), &|out| spill.copy(values, out)),
        }
    }

    fn write_strings(&self, longest: usize, spill: &Spill, out: &mut dyn Write) -> Result<()> {
        let is_text = self.field.data_type == DataType::Text;
        let (size, mut padded) = (if is_text { 4 * longest } else { longest }, Vec::new());
        spill.read(self.first_stream + VALUES, |mut piece| {
            while let Some(string) = take_counted(&mut piece) {
                let end = padded.len() + size;
                if is_text {
                    padded.extend(
                        String::from_utf8_lossy(string)
                            .chars()
                            .flat_map(|c| u32::from(c).to_ne_bytes()),
                    )
                } else {
                    padded.extend_from_slice(string)
                }
                padded.resize(end, 0);
                if end >= CHUNK_BYTES {
                    out.write_all(&padded)?;
                    padded.clear();
                }
            }
            Ok(())
        })?;
        Ok(out.write_all(&padded)?)
    }

    fn write_matrix(&self, rows: u64, spill: &Spill, zip: &mut ZipWriter) -> Result<()> {
        let vector =
            |data_type, length| header::encode(&item::name_of_type(data_type), Some(length), &[]);
        let copy = |stream, out: &mut dyn Write| spill.copy(self.first_stream + stream, out);
        let shape = [rows, self.width() as u64];
        add_array(zip, "indices", &vector(self.index_type(), self.count)?, &|out| {
            copy(INDICES, out)
        })?;
        add_array(zip, "indptr", &vector(DataType::I64, rows + 1)?, &|out| {
            out.write_all(&0i64.to_ne_bytes())?;
            copy(ROW_ENDS, out)
        })?;
        add_array(zip, "format", &header::encode("|S3", None, &[])?, &|out| {
            Ok(out.write_all(b"csr")?)
        })?;
        add_array(zip, "shape", &vector(DataType::I64, 2)?, &|out| {
            Ok(out.write_all(bytemuck::cast_slice(&shape))?)
        })?;
        add_array(zip, "data", &vector(self.field.data_type, self.count)?, &|out| copy(VALUES, out))
    }
}

fn add_array(zip: &mut ZipWriter, name: &str, header: &[u8], data: Content) -> Result<()> {
    zip.add(&format!("{name}.npy"), &|out| {
        out.write_all(header)?;
        data(out)
    })
}

fn widen(column: &Column) -> Result<Column> {
    column.cast(DataType::F64).map_err(|error| {
        let message = format!("only floats have NaN for a missing value, but {}", error.message());
        Error::new(ErrorKind::Value, message)
            .with_hint("fill it in, or write JSON Lines or Parquet")
    })
}
