//! Sequences as batches.

use std::ops::Range;
use std::sync::Arc;

use feedline_columns::{Batch, Column, DataType, Field, Layout, Scan, Schema, Task};
use feedline_io::{Context, Error, ErrorKind, InputSet, Result, Span};

use super::index::{Pair, Sequences};
use super::{DOCUMENT, MODE, TOKENS};
use crate::cells::read_numbers;
use crate::pieces::{Pieces, read_each, runs};
use crate::shards::{ShardedSource, Shards, chain, impl_source, origin, origin_of_taken, within};

/// So many sequences of the index are in memory at a time.
const INDEXED_AT_ONCE: u64 = 1 << 16;

/// Pairs of `.bin` and `.idx`, with random access. Documents are numbered across all of them.
#[derive(Debug)]
pub struct MegatronSource {
    source: ShardedSource,
}

impl MegatronSource {
    /// Opens the pairs, each by either of its files or by both.
    pub fn open(inputs: impl Into<InputSet>, context: &Context) -> Result<Self> {
        let inputs: InputSet = inputs.into();
        let mut pairs = Vec::<Pair>::new();
        for (at, input) in inputs.iter().enumerate() {
            let is_second_half = |last: &Pair| {
                last.index.name() == input.name() && last.tokens.name() == inputs[at - 1].name()
            };
            if !pairs.last().is_some_and(is_second_half) {
                pairs.push(Pair::open(input)?);
            }
        }
        let kind = |pair: &Pair| (pair.token_type, pair.has_modes);
        let (token_type, has_modes) = pairs.first().map_or((DataType::I32, false), kind);
        if let Some(other) = pairs.iter().find(|pair| kind(pair) != (token_type, has_modes)) {
            let message = format!("its type or its modes differ from {}", pairs[0].index.name());
            return Err(Error::new(ErrorKind::Schema, message).in_file(other.index.name()));
        }
        let fields = [
            Field::new(TOKENS, token_type, Layout::Ragged(1)),
            Field::new(DOCUMENT, DataType::I64, Layout::SCALAR),
            Field::new(MODE, DataType::I8, Layout::SCALAR),
        ];
        let schema = Schema::new(fields.into_iter().take(2 + usize::from(has_modes)))?;
        let indexes =
            InputSet::from_iter(pairs.iter().map(|pair| pair.index.clone())).fingerprint(&());
        let inputs =
            pairs.iter().map(|pair| pair.tokens.clone().depending_on(&pair.index)).collect();
        let count = |before: &mut i64, pair: &Pair| {
            Some(std::mem::replace(before, *before + pair.documents as i64))
        };
        let documents_before = pairs.iter().scan(0, count).collect();
        let shards = TokenShards { pairs, documents_before, inputs, schema };
        Ok(Self { source: ShardedSource::new(Arc::new(shards), &indexes, context) })
    }
}

impl_source!(MegatronSource);

struct TokenShards {
    pairs: Vec<Pair>,
    documents_before: Vec<i64>,
    inputs: InputSet,
    schema: Schema,
}

impl TokenShards {
    /// The batch of some of the `indexed` sequences, whose tokens are `bytes`.
    fn batch(
        &self,
        shard: usize,
        indexed: &Sequences,
        rows: Range<usize>,
        bytes: &[u8],
    ) -> Result<Batch> {
        let (pair, offsets) = (&self.pairs[shard], &indexed.offsets[rows.start..=rows.end]);
        let shift = pair.token_size().ilog2();
        let ends = Vec::from_iter(offsets.iter().map(|end| ((end - offsets[0]) >> shift) as i64));
        let documents = indexed.documents[rows.clone()].iter();
        let mut columns = vec![
            Column::ragged(read_numbers(pair.token_type, bytes)?, ends)?,
            Column::scalars(Vec::from_iter(documents.map(|it| it + self.documents_before[shard]))),
        ];
        columns
            .extend(pair.has_modes.then(|| Column::scalars(indexed.modes[rows.clone()].to_vec())));
        Batch::new(self.schema.clone(), columns, rows.len())
    }
}

impl Shards for TokenShards {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn inputs(&self) -> &InputSet {
        &self.inputs
    }

    fn rows(&self, shard: usize) -> Result<u64> {
        Ok(self.pairs[shard].sequences)
    }

    fn scan(self: Arc<Self>, span: Span, context: &Context) -> Result<Scan> {
        let shard = span.input;
        let (rows, context) = (within(span, self.pairs[shard].sequences), context.clone());
        let file = self.pairs[shard].index.open_at()?;
        Ok(chain(rows.clone().step_by(INDEXED_AT_ONCE as usize), move |first| {
            let (this, pair) = (Arc::clone(&self), &self.pairs[shard]);
            let indexed =
                Arc::new(pair.sequences(&*file, first..rows.end.min(first + INDEXED_AT_ONCE))?);
            let (count, borders) = (indexed.documents.len(), Arc::clone(&indexed));
            let mut pieces =
                Pieces::new(&pair.tokens, indexed.offsets[0]..indexed.offsets[count], &context)?;
            let runs =
                runs(0..count, context.chunk_bytes() as u64, move |row| borders.offsets[row]);
            Ok(Scan::new(runs.map(move |rows| {
                let (start, end) = (indexed.offsets[rows.start], indexed.offsets[rows.end]);
                let (piece, this, indexed) =
                    (pieces.up_to(end)?, Arc::clone(&this), Arc::clone(&indexed));
                Ok(Task::new((end - start) as usize, move || {
                    let origin = origin(this.inputs[shard].name(), first + rows.start as u64);
                    Ok(this.batch(shard, &indexed, rows, &piece.load()?)?.with_origin(origin))
                }))
            })))
        }))
    }

    fn take(&self, shard: usize, rows: &[u64], context: &Context) -> Result<Batch> {
        let pair = &self.pairs[shard];
        let (_fetch, file) = (pair.fetch(rows, context)?, pair.index.open_at()?);
        let mut all = Sequences { offsets: vec![0], documents: Vec::new(), modes: Vec::new() };
        let (mut ranges, mut tokens) = (Vec::new(), Vec::new());
        for &row in rows {
            let one = pair.sequences(&*file, row..row + 1)?;
            ranges.push(one.offsets[0]..one.offsets[1]);
            all.documents.extend(one.documents);
            all.modes.extend(one.modes);
        }
        read_each(&pair.tokens, &ranges, context, |_, bytes| {
            tokens.extend_from_slice(bytes);
            all.offsets.push(tokens.len() as u64);
            Ok(())
        })?;
        let batch = self.batch(shard, &all, 0..rows.len(), &tokens)?;
        Ok(batch.with_origin(origin_of_taken(pair.tokens.name(), rows)))
    }
}
