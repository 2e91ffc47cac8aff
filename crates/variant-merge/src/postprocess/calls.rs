//! The steps that look beyond one site, and so take the calls in order.

use std::ops::Range;

use feedline_io::Ordered;
use feedline_io::wire::{put_bytes, put_message};

use super::conflicts;
use super::panel::Panel;
use super::phase_sets::{PhaseSets, PhasedRegion};
use crate::merge::shard::SortKey;
use crate::message::encode::{put_doubles, put_integer, put_integers, put_scalars};
use crate::message::{Scalar, call, variant};
use crate::source::MadeRecords;
use crate::{Context, Contigs, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Filter {
    Pass,
    RefCall,
    LowQual,
    NoCall,
    PanelOfNormals,
}

impl Filter {
    fn name(self) -> &'static [u8] {
        match self {
            Self::Pass => b"PASS",
            Self::RefCall => b"RefCall",
            Self::LowQual => b"LowQual",
            Self::NoCall => b"NoCall",
            Self::PanelOfNormals => b"PON",
        }
    }
}

/// A call, of which all that may still change is not yet encoded.
#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) key: SortKey,
    pub(super) alternates: usize,
    pub(super) filter: Filter,
    pub(super) genotype: [i32; 2],
    pub(super) is_phased: bool,
    pub(super) phase_set: Option<i32>,
    pub(super) region: Option<PhasedRegion>,
    pub(super) starts_phase_set: bool,
    /// The encoded fields of the variant, and of its call, in [`Calls::bytes`].
    pub(super) site: Range<usize>,
    pub(super) fields: Range<usize>,
    pub(super) likelihoods: Range<usize>,
}

/// The calls of a stretch of the genome, in order.
#[derive(Default)]
pub(super) struct Calls {
    pub(super) calls: Vec<Call>,
    pub(super) bytes: Vec<u8>,
    pub(super) likelihoods: Vec<f64>,
}

impl Calls {
    /// Puts the calls of `earlier` from `first` on before these.
    fn prepend(&mut self, earlier: &Self, first: usize) {
        fn copy<T: Copy>(from: &[T], range: &Range<usize>, to: &mut Vec<T>) -> Range<usize> {
            to.extend_from_slice(&from[range.clone()]);
            to.len() - range.len()..to.len()
        }
        let moved = earlier.calls[first..].iter().map(|call| Call {
            site: copy(&earlier.bytes, &call.site, &mut self.bytes),
            fields: copy(&earlier.bytes, &call.fields, &mut self.bytes),
            likelihoods: copy(&earlier.likelihoods, &call.likelihoods, &mut self.likelihoods),
            ..call.clone()
        });
        self.calls.splice(..0, moved);
    }
}

/// The finished calls, as `Variant` records.
pub(super) struct CallStream {
    /// Absent after the last.
    pub(super) bands: Option<Ordered<Calls>>,
    pub(super) resolves_conflicts: bool,
    pub(super) panel: Option<Panel>,
    pub(super) phase_sets: Option<PhaseSets>,
    pub(super) contigs: Contigs,
    pub(super) context: Context,
    pub(super) band: Calls,
    /// The calls of the band that can be given. Those after them may overlap the next band's.
    pub(super) ready: Range<usize>,
}

impl CallStream {
    /// False at the end.
    fn next_band(&mut self) -> Result<bool> {
        let Some(bands) = &mut self.bands else { return Ok(false) };
        let band = bands.next().transpose()?;
        let is_last = band.is_none();
        let mut band = band.unwrap_or_default();
        band.prepend(&self.band, self.ready.end);
        self.ready = 0..band.calls.len();
        if self.resolves_conflicts {
            self.ready.end = conflicts::resolve(&mut band, is_last, &self.contigs, &self.context)?;
        }
        self.band = band;
        self.bands.take_if(|_| is_last);
        Ok(true)
    }
}

impl MadeRecords for CallStream {
    fn write_next(&mut self, out: &mut Vec<u8>) -> Result<bool> {
        while self.ready.is_empty() {
            if !self.next_band()? {
                return Ok(false);
            }
        }
        let Calls { calls, bytes, likelihoods } = &mut self.band;
        let call = &mut calls[self.ready.start];
        self.ready.start += 1;
        let site = &bytes[call.site.clone()];
        if let Some(panel) = self.panel.as_mut().filter(|_| call.filter == Filter::Pass)
            && panel.holds(self.contigs.name(call.key.contig), call.key.start, site)?
        {
            call.filter = Filter::PanelOfNormals;
        }
        if let Some(phase_sets) = &mut self.phase_sets {
            phase_sets.join(call)?;
        }
        out.extend_from_slice(site);
        put_bytes(out, variant::FILTER, call.filter.name());
        put_message(out, variant::CALLS, |out| {
            out.extend_from_slice(&bytes[call.fields.clone()]);
            if let Some(phase_set) = call.phase_set {
                put_scalars(out, call::INFO, b"PS", &[Scalar::Int(phase_set)]);
            }
            put_doubles(out, call::LIKELIHOODS, &likelihoods[call.likelihoods.clone()]);
            put_integers(out, call::GENOTYPE, &call.genotype);
            put_integer(out, call::PHASED, call.is_phased.into());
        });
        Ok(true)
    }
}
