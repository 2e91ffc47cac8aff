//! The order of contigs.

use std::collections::BTreeSet;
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

    /// The contigs of `known` and of `orders`, so that each of `orders` is kept as far as they
    /// agree. Where they leave a choice, the contig that is listed first comes first.
    pub(crate) fn in_common_order(known: &[&Self], orders: &[&Self]) -> Result<Self> {
        let mut all = ContigTable::default();
        for (name, length) in known.iter().chain(orders).flat_map(|contigs| contigs.iter()) {
            let place = all.names.place_of(name.as_bytes())?;
            all.lengths.resize(all.lengths.len().max(place + 1), None);
            all.lengths[place] = all.lengths[place].or(length);
        }
        let count = all.lengths.len();
        let (mut followers, mut waits_for) = (vec![Vec::new(); count], vec![0usize; count]);
        for order in orders {
            let places = Vec::from_iter(
                order.iter().filter_map(|(name, _)| all.names.find(name.as_bytes())),
            );
            for pair in places.windows(2) {
                followers[pair[0]].push(pair[1]);
                waits_for[pair[1]] += 1;
            }
        }
        let mut waiting =
            BTreeSet::from_iter((0..count).map(|place| (waits_for[place] > 0, place)));
        let mut ordered = Self::default();
        while let Some((_, place)) = waiting.pop_first() {
            ordered.push(all.names.get(place), all.lengths[place])?;
            for &follower in &followers[place] {
                waits_for[follower] -= 1;
                if waits_for[follower] == 0 && waiting.remove(&(true, follower)) {
                    waiting.insert((false, follower));
                }
            }
        }
        Ok(ordered)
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

    pub(crate) fn length(&self, place: usize) -> Option<u64> {
        self.0.lengths[place]
    }

    /// The place of a contig that must be there. `likely` is tried first, and spares a hash.
    #[inline(always)]
    pub(crate) fn require(&self, name: &[u8], likely: usize) -> Result<usize> {
        self.find(name, likely).ok_or_else(|| self.unknown(name))
    }

    #[inline(always)]
    pub(crate) fn find(&self, name: &[u8], likely: usize) -> Option<usize> {
        if likely < self.len() && short::same(self.name(likely).as_bytes(), name) {
            return Some(likely);
        }
        self.search(name)
    }

    fn search(&self, name: &[u8]) -> Option<usize> {
        self.0.names.find(name)
    }

    #[cold]
    pub(crate) fn unknown(&self, name: &[u8]) -> Error {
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
