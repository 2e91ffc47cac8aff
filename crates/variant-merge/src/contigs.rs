//! The order of contigs.

use std::sync::Arc;

use feedline_io::Location;

use crate::names::Names;
use crate::{Context, Error, Result, malformed, quoted, reference, short};

/// The contigs of a reference, in its order, which is the order of records. Cheap to clone.
///
/// They come from a [`Header`](crate::Header), a reference, or a list of names.
#[derive(Clone, Debug, Default)]
pub struct Contigs(Arc<ContigTable>);

#[derive(Clone, Debug, Default)]
struct ContigTable {
    names: Names,
    lengths: Vec<Option<u64>>,
}

impl Contigs {
    /// Contigs of unknown length, in the order given. A repeated name is an error.
    pub fn new(names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut contigs = Self::default();
        names.into_iter().try_for_each(|name| contigs.push(name.as_ref(), None))?;
        Ok(contigs)
    }

    /// The contigs of a `.fai`, or of a FASTA file, which is scanned if it has no `.fai`.
    pub fn from_reference(path: impl Into<Location>, context: &Context) -> Result<Self> {
        reference::read_contigs(&path.into(), context)
    }

    pub(crate) fn push(&mut self, name: &str, length: Option<u64>) -> Result<()> {
        let table = Arc::make_mut(&mut self.0);
        if !table.names.insert(name) {
            return Err(malformed(format!("contig {} is listed twice", quoted(name))));
        }
        table.lengths.push(length);
        Ok(())
    }

    /// The number of contigs.
    pub fn len(&self) -> usize {
        self.0.lengths.len()
    }

    /// Whether there is no contig.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The place of a contig in the order.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.names.find(name.as_bytes())
    }

    /// Each name, with its length if that is known.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Option<u64>)> {
        self.0.names.iter().zip(self.0.lengths.iter().copied())
    }

    #[inline]
    pub(crate) fn name(&self, place: usize) -> &str {
        self.0.names.get(place)
    }

    /// The place of a contig that must be there. `likely` is tried first, and spares a hash.
    #[inline(always)]
    pub(crate) fn require(&self, name: &[u8], likely: usize) -> Result<usize> {
        if likely < self.len() && short::same(self.name(likely).as_bytes(), name) {
            return Ok(likely);
        }
        self.search(name)
    }

    fn search(&self, name: &[u8]) -> Result<usize> {
        self.0.names.find(name).ok_or_else(|| self.unknown(name))
    }

    #[cold]
    fn unknown(&self, name: &[u8]) -> Error {
        let text = String::from_utf8_lossy(name);
        let respelt = text.strip_prefix("chr").map_or_else(|| format!("chr{text}"), Into::into);
        let hint = match self.position(&respelt) {
            Some(_) => format!("it is {} there, so the references differ", quoted(respelt)),
            None => "give the `header=` or `reference=` that the records were made with".into(),
        };
        malformed(format!("contig {} is not in the header or reference", quoted(name)))
            .with_hint(hint)
    }
}
