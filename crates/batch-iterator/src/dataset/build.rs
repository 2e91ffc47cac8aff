//! The pass that reads a source into a store.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use crc32c::crc32c_append;
use feedline_columns::{Column, Source, Split};
use feedline_io::options::Options;
use feedline_io::{Context, Error, ErrorKind, Pipeline, Result};
use feedline_ops::{PackedRows, RowCodec};

use super::DatasetOptions;
use super::cache::Cache;
use super::file::Summary;
use super::prepare::{Extras, Preparer};
use super::rows::Rows;
use super::store::{ID_SIZE, StoreWriter};
use crate::counts::in_source;
use crate::encoder::{self, Cells};
use crate::kept::Kept;
use crate::permutation::mix;
use crate::{Counts, Encoder, FitOptions};

/// A table that was held while its encoder was fitted, so that it is not read twice.
#[derive(Default)]
pub(super) struct Held {
    /// The cells of each batch, and its extra columns.
    batches: Vec<(Cells, Vec<Column>)>,
    size: u64,
}

/// Fits an encoder, and holds the table if it takes no more than half the memory budget.
pub(super) fn fit_and_hold(
    source: &dyn Source,
    fit: &FitOptions,
    options: &DatasetOptions,
    context: &Context,
) -> Result<(Encoder, Option<Held>)> {
    let extras = Extras::new(source, options)?;
    let mut held = Some(Held::default());
    let (encoder, order) =
        encoder::fit(source, fit, &|batch| extras.of(batch), context, |cells, extras| {
            if let Some(held) = &mut held {
                held.size += (cells.size() + extras.iter().map(Column::size).sum::<usize>()) as u64;
                held.batches.push((cells, extras));
            }
            held.take_if(|held| held.size > context.memory() / 2);
        })?;
    for (cells, _) in held.iter_mut().flat_map(|held| &mut held.batches) {
        cells.reorder(&order);
    }
    Ok((encoder, held))
}

pub(super) fn build(
    source: Arc<dyn Source>,
    held: Option<Held>,
    options: &DatasetOptions,
    context: &Context,
) -> Result<Rows> {
    if options.in_place && source.take_rows(&[]).is_none() {
        let error = Error::new(ErrorKind::Usage, "the source has no random access");
        return Err(in_source(error.with_hint("leave out `in_place=true`"), &*source));
    }
    let preparer = Preparer::new(&*source, options, context)?;
    let codec = RowCodec::new(preparer.stored());
    let pass = Pass { source: &*source, preparer: &preparer, codec: &codec, options, context };
    let stored_size = if options.in_place { Some(0) } else { codec.record_size() };
    let record_size = stored_size.and_then(|size| size.checked_add(ID_SIZE));
    let budget = context.memory() - held.as_ref().map_or(0, |held| held.size);
    let (store, summary) = if let Some(path) = &options.cache {
        let cache = Cache { path, key: pass.cache_key()?, record_size, budget, context };
        cache.open_or_build(|file| pass.run(held, |id, rest| file.push(&id.to_le_bytes(), rest)))?
    } else {
        let mut writer = StoreWriter::new(record_size, budget, context);
        let summary = pass.run(held, |id, rest| writer.push(id, rest))?;
        (writer.finish(&summary)?, summary)
    };
    summary.counts.report(context);
    let (in_place, encoder) = (options.in_place.then_some(source), options.encoder.clone());
    let missing_label = options.merged_encoding().missing_label.unwrap_or_default();
    Ok(Rows { store, summary, preparer, codec, in_place, encoder, missing_label })
}

struct Pass<'a> {
    source: &'a dyn Source,
    preparer: &'a Preparer,
    codec: &'a RowCodec,
    options: &'a DatasetOptions,
    context: &'a Context,
}

/// The kept rows of a batch as records, and where they were in it.
struct Packed {
    records: PackedRows,
    rows: Vec<usize>,
    counts: Counts,
}

impl Pass<'_> {
    /// Hands each kept row's id and record to `store`, in order.
    fn run(
        &self,
        held: Option<Held>,
        mut store: impl FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<Summary> {
        let (mut summary, mut content, mut ids) = (Summary::default(), 0, 0u64);
        let consume = |Packed { records, rows, counts }| {
            for (row, record) in rows.into_iter().zip(records.iter()) {
                let id = summary.counts.rows + row as u64;
                ids = ids.wrapping_add(mix(id));
                store(id, if self.options.in_place { &[] } else { record })?;
            }
            content = crc32c_append(content, &records.bytes);
            summary.bytes += records.bytes.len() as u64;
            summary.counts.add(counts);
            Ok(())
        };
        match held {
            Some(held) => Pipeline::new(held.batches.into_iter().map(Ok), self.context)
                .weigh(|(cells, _)| cells.size())
                .run(
                    |(cells, extras)| self.pack(self.preparer.prepare_cells(cells, extras)?),
                    consume,
                )?,
            None => (self.source.scan(&Split::ALL, self.context)?.pipeline(self.context)).run(
                |task| self.pack(self.preparer.prepare(&task.run()?, self.context)?),
                consume,
            )?,
        }
        summary.counts.require_rows(self.source).map_err(|error| {
            match summary.counts.unlabelled_rows {
                0 => error,
                _ => error.with_hint("to score rows without labels, use `missing_label=keep`"),
            }
        })?;
        self.preparer.report(self.context);
        Ok(Summary { digest: mix(ids) ^ u64::from(content), ..summary })
    }

    fn pack(&self, Kept { columns, rows, counts }: Kept) -> Result<Packed> {
        Ok(Packed { records: self.codec.pack(&columns, rows.len())?, rows, counts })
    }

    /// A number that changes with whatever the stored rows depend on, if the source has one.
    fn cache_key(&self) -> Result<Option<u64>> {
        let Some(fingerprint) = self.source.fingerprint()? else { return Ok(None) };
        // Rows are stored alike for every form, and wherever the cache lies.
        let mut settings = self.options.settings();
        settings.remove("form");
        settings.remove("cache");
        let encoder = self.options.encoder.as_ref().map(Encoder::checksum);
        let (schema, encoding) = (format!("{:?}", self.source.schema()), self.context.encoding());
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        Ok(Some(hasher.hash_one((fingerprint, settings, encoder, schema, encoding))))
    }
}
