//! The merge as an iterator.

use std::fmt;

use feedline_io::Ordered;

use super::batch::{InOrder, MergedRecords, pipeline};
use super::inputs::Request;
use super::shard::Order;
use crate::vcf::{Fidelity, Look};
use crate::{Context, Contigs, InputSet, MergeOptions, Result, Variant, VariantView};

/// The records of sorted shards, in the order of contig, start and end.
///
/// Of equal keys the lower shard's come first, in file order. A shard is a TFRecord, a VCF or a BCF, with
/// any compression, and other threads read ahead. One that is damaged or not sorted is an error
/// that ends the reader.
///
/// [`read`](Self::read) lends each record; as an `Iterator` it gives owned ones.
///
/// ```
/// use feedline_variant_merge::{Context, Contigs, InputSet, MergeReader};
///
/// # std::env::set_current_dir("tests/vectors/merge/contig-order")?;
/// let contigs = Contigs::new(["chr2", "chr10", "chrX", "chr1", "chrM"])?;
/// let shards = InputSet::resolve("v.tfrecord@4.gz")?;
/// let mut reader = MergeReader::open(shards, &contigs, &Context::new())?;
/// assert_eq!(reader.peek()?.map(|next| next.reference_name()), Some("chr2"));
/// while let Some(record) = reader.read()? {
///     assert!(record.start() < record.end());
/// }
/// # Ok::<(), feedline_variant_merge::Error>(())
/// ```
pub struct MergeReader {
    batches: Ordered<Option<MergedRecords>>,
    batch: MergedRecords,
    next: usize,
}

impl MergeReader {
    /// Opens all shards. For the caller's readers, see [`Input::from_reader`](crate::Input).
    pub fn open(shards: impl Into<InputSet>, contigs: &Contigs, context: &Context) -> Result<Self> {
        Self::open_with(shards, &MergeOptions::new().contigs(contigs.clone()), context)
    }

    /// Opens shards in the order of contigs that [`merge`](crate::merge()) would find, under those
    /// of its options that are about inputs. A lone shard needs no order.
    pub fn open_with(
        shards: impl Into<InputSet>,
        options: &MergeOptions,
        context: &Context,
    ) -> Result<Self> {
        let contigs = options.given_contigs(context)?;
        let request =
            Request { fidelity: Some(Fidelity::Held), ..options.request(contigs.as_ref()) };
        let [merger] =
            request.open([(&shards.into(), Order::ByStartAndEnd)], Look::Start, context)?.mergers;
        let batches = pipeline(InOrder::new(merger), context).spawn(|job| job.run(Ok));
        Ok(Self { batches, batch: MergedRecords::default(), next: 0 })
    }

    /// The next record, which stays the next.
    pub fn peek(&mut self) -> Result<Option<VariantView<'_>>> {
        self.fill()?.then(|| self.view(self.next)).transpose()
    }

    /// The next record, valid until the next call, or `None` at the end.
    #[inline]
    pub fn read(&mut self) -> Result<Option<VariantView<'_>>> {
        if !self.fill()? {
            return Ok(None);
        }
        self.next += 1;
        self.view(self.next - 1).map(Some)
    }

    /// False at the end.
    #[inline]
    fn fill(&mut self) -> Result<bool> {
        while self.next == self.batch.len() {
            match self.batches.next().transpose()? {
                Some(Some(batch)) => (self.batch, self.next) = (batch, 0),
                Some(None) => {}
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    #[inline]
    fn view(&self, item: usize) -> Result<VariantView<'_>> {
        let (run, index) = self.batch.get(item);
        VariantView::new(run.payload(index)).map_err(|error| run.locate(index, error))
    }
}

impl Iterator for MergeReader {
    type Item = Result<Variant>;

    fn next(&mut self) -> Option<Self::Item> {
        let decoded = match self.read().transpose()? {
            Ok(view) => view.decode(),
            Err(error) => return Some(Err(error)),
        };
        let (run, index) = self.batch.get(self.next - 1);
        Some(decoded.map_err(|error| run.locate(index, error)))
    }
}

impl fmt::Debug for MergeReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MergeReader").finish_non_exhaustive()
    }
}
