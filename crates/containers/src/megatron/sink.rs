//! Rows as sequences.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use feedline_columns::{Batch, Column, DataType, Layout, Schema, Sink};
use feedline_io::{Context, EncodedRows, Error, ErrorKind, Output, Result, ShardWriter, temp_file};

use super::{DOCUMENT, MAGIC, MODE, TOKENS, TYPES, VERSION};
use crate::cells::{number_bytes, number_size};
use crate::outputs::{Dealer, FileState, cannot_hold, refuse_nulls};

/// Writes each row's list of numbers as a sequence.
///
/// The list is the column `tokens`, or else the only one. Adjacent rows that agree in a column
/// `document` are one document; without it, each row is one. A column `mode` gives the modes.
#[derive(Debug)]
pub struct MegatronSink {
    dealer: Dealer<IndexFile>,
    tokens: usize,
}

impl MegatronSink {
    /// A sink for batches of `schema`. `indexes` gets an output for each one of `tokens`, and should
    /// set no limit of its own. The tokens keep their type unless another is given.
    pub fn new(
        tokens: ShardWriter,
        indexes: ShardWriter,
        schema: &Schema,
        token_type: Option<DataType>,
        context: &Context,
    ) -> Result<Self> {
        let is_list = |at: &usize| match &schema[*at].layout {
            Layout::Dense(shape) => shape.len() == 1,
            layout => *layout == Layout::Ragged(1),
        };
        let is_tokens = |at: &usize| is_list(at) && schema[*at].data_type.is_numeric();
        let column = schema.index_of(TOKENS).into_iter().chain(0..schema.len()).find(is_tokens);
        let column =
            column.ok_or_else(|| Error::new(ErrorKind::Schema, "no column is a list of tokens"))?;
        for (at, field) in schema.iter().enumerate() {
            let is_known =
                [DOCUMENT, MODE].contains(&&*field.name) && field.layout == Layout::SCALAR;
            if at != column && !(is_known && field.data_type.is_numeric()) {
                return Err(cannot_hold("beside its tokens, Megatron", field));
            }
        }
        let own = Some(schema[column].data_type).filter(|own| TYPES.contains(own));
        let token_type = token_type.or(own).unwrap_or(DataType::I64);
        let code = TYPES.iter().position(|known| *known == token_type).ok_or_else(|| {
            Error::new(ErrorKind::Usage, format!("Megatron has no tokens of {token_type}"))
        })?;
        let spill = || temp_file(context).map(BufWriter::new);
        let index = IndexFile {
            writer: indexes,
            code,
            lengths: spill()?,
            starts: spill()?,
            modes: spill()?,
            sequences: 0,
            documents: 0,
            last_document: None,
            batch: (None, None),
        };
        Ok(Self { dealer: Dealer::new(tokens, index), tokens: column })
    }
}

impl Sink for MegatronSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        refuse_nulls("Megatron", batch)?;
        let cast =
            |at: usize, to| batch.columns()[at].cast(to).map_err(|e| batch.locate_in_column(at, e));
        let named = |name, to| batch.schema().index_of(name).map(|at| cast(at, to)).transpose();
        self.dealer.state.batch = (named(DOCUMENT, DataType::I64)?, named(MODE, DataType::I8)?);
        let tokens = cast(self.tokens, TYPES[self.dealer.state.code])?;
        let (bytes, size) = (number_bytes(tokens.values()), self.dealer.state.token_size());
        let mut rows = EncodedRows::new();
        for row in (0..batch.rows()).map(|row| tokens.row_range(row)) {
            rows.push(|out| Ok(out.write_all(&bytes[row.start * size..row.end * size])?))?;
        }
        self.dealer.write(&rows)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let (tokens, index) = self.dealer.end()?;
        tokens.with_companions(index.writer.stage()?).finish()
    }
}

/// The arrays of an index, which wait on disk until their lengths are known.
#[derive(Debug)]
struct IndexFile {
    writer: ShardWriter,
    code: usize,
    lengths: BufWriter<File>,
    starts: BufWriter<File>,
    modes: BufWriter<File>,
    sequences: u64,
    documents: u64,
    last_document: Option<i64>,
    /// The documents and the modes of the rows that are being written.
    batch: (Option<Column>, Option<Column>),
}

impl IndexFile {
    fn token_size(&self) -> usize {
        number_size(TYPES[self.code]).unwrap_or(1)
    }
}

fn reread(spill: &mut BufWriter<File>) -> io::Result<impl Read> {
    spill.rewind()?;
    Ok(BufReader::new(spill.get_ref()))
}

impl FileState for IndexFile {
    fn write(&mut self, row: usize, tokens: &[u8], output: &mut Output) -> Result<()> {
        let length = i32::try_from(tokens.len() / self.token_size());
        let too_long = |_| Error::new(ErrorKind::Limit, "a sequence must have under 2^31 tokens");
        self.lengths.write_all(&length.map_err(too_long)?.to_le_bytes())?;
        let document =
            self.batch.0.as_ref().and_then(|it| Some(it.values().as_slice::<i64>()?[row]));
        if document.is_none() || document != self.last_document {
            self.starts.write_all(&self.sequences.to_le_bytes())?;
            (self.documents, self.last_document) = (self.documents + 1, document);
        }
        if let Some(modes) = &self.batch.1 {
            self.modes.write_all(&modes.as_slice::<i8>()?[row].to_le_bytes())?;
        }
        self.sequences += 1;
        Ok(output.write_all(tokens)?)
    }

    fn end(&mut self, _: &mut Output) -> Result<()> {
        let (mut index, size) = (self.writer.next_output()?, self.token_size() as u64);
        let [version, sequences, borders] =
            [VERSION, self.sequences, self.documents + 1].map(u64::to_le_bytes);
        index
            .write_all(&[MAGIC, &version, &[self.code as u8 + 1], &sequences, &borders].concat())?;
        io::copy(&mut reread(&mut self.lengths)?, &mut index)?;
        {
            let (mut lengths, mut length, mut offset) = (reread(&mut self.lengths)?, [0; 4], 0u64);
            for _ in 0..self.sequences {
                index.write_all(&offset.to_le_bytes())?;
                lengths.read_exact(&mut length)?;
                offset += u64::from(u32::from_le_bytes(length)) * size;
            }
        }
        io::copy(&mut reread(&mut self.starts)?, &mut index)?;
        index.write_all(&sequences)?;
        io::copy(&mut reread(&mut self.modes)?, &mut index)?;
        for spill in [&mut self.lengths, &mut self.starts, &mut self.modes] {
            spill.rewind()?;
            spill.get_ref().set_len(0)?;
        }
        (self.sequences, self.documents, self.last_document) = (0, 0, None);
        self.writer.close(index)
    }
}
