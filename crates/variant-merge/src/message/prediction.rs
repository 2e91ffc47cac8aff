//! DeepVariant's `CallVariantsOutput`: what a model predicts for some alleles of a site.

use feedline_io::text::Json;
use feedline_io::wire::Field::{Bytes, Fixed64, Varint};
use feedline_io::wire::{read_packed_fixed, read_packed_varints};

use super::Variant;
use super::scan::next_field;
use crate::{Result, malformed};

const VARIANT: u32 = 1;
const ALLELES: u32 = 2;
const PROBABILITIES: u32 = 3;
const DEBUG_INFO: u32 = 4;
/// The only field of the message that lists the alleles.
const INDICES: u32 = 1;

/// A record of `call_variants`, and the input of [`postprocess`](crate::postprocess()).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CallVariantsOutput {
    /// The candidate, with one call that has its read counts.
    pub variant: Variant,
    /// The ALTs that the prediction is for, counted from 0.
    pub alt_allele_indices: Vec<i32>,
    /// The probabilities of no, one and two copies of those ALTs.
    pub genotype_probabilities: Vec<f64>,
    /// The encoded `DebugInfo` message, which may hold an image.
    pub debug_info: Vec<u8>,
}

impl CallVariantsOutput {
    /// Decodes a record.
    pub fn decode(payload: &[u8]) -> Result<Self> {
        let mut lists = PredictionLists::default();
        let (variant, debug_info) = lists.decode(payload)?;
        Ok(Self {
            variant: Variant::decode(variant)?,
            alt_allele_indices: lists.indices,
            genotype_probabilities: lists.probabilities,
            debug_info: debug_info.into(),
        })
    }

    /// Appends the record.
    pub fn encode(&self, out: &mut Vec<u8>) {
        use super::encode::{put_doubles, put_integers, put_text};
        use feedline_io::wire::put_message;

        put_message(out, VARIANT, |out| self.variant.encode(out));
        put_message(out, ALLELES, |out| put_integers(out, INDICES, &self.alt_allele_indices));
        put_doubles(out, PROBABILITIES, &self.genotype_probabilities);
        put_text(out, DEBUG_INFO, &self.debug_info);
    }

    /// Fails where [`decode`](Self::decode) would.
    pub fn check(payload: &[u8]) -> Result<()> {
        Self::decode(payload).map(drop)
    }

    /// Whether a payload is one, on good evidence: it holds a variant and its probabilities.
    pub fn sniff(payload: &[u8]) -> bool {
        let mut lists = PredictionLists::default();
        lists.decode(payload).is_ok_and(|(variant, _)| Variant::sniff(variant))
            && !lists.probabilities.is_empty()
    }

    #[doc(hidden)]
    pub fn write_json(&self, json: &mut Json<'_>) {
        json.object(|json| {
            json.key("alt_allele_indices").object(|json| {
                json.list("indices", &self.alt_allele_indices, |json, &it| json.i64(it.into()));
            });
            if !self.debug_info.is_empty() {
                json.key("debug_info").base64(&self.debug_info);
            }
            json.list("genotype_probabilities", &self.genotype_probabilities, |json, &it| {
                json.f64(it);
            });
            self.variant.write_json(json.key("variant"));
        });
    }
}

/// The lists of a record, in vectors that are used again for each.
#[derive(Default)]
pub(crate) struct PredictionLists {
    pub(crate) indices: Vec<i32>,
    pub(crate) probabilities: Vec<f64>,
}

impl PredictionLists {
    /// Gives the encoded variant and debug information.
    #[inline]
    pub(crate) fn decode<'a>(&mut self, mut rest: &'a [u8]) -> Result<(&'a [u8], &'a [u8])> {
        self.indices.clear();
        self.probabilities.clear();
        let (mut variant, mut debug_info) = (None, &b""[..]);
        while let Some(field) = next_field(&mut rest)? {
            match field {
                (VARIANT, Bytes(_)) if variant.is_some() => {
                    return Err(no_prediction("two variants"));
                }
                (VARIANT, Bytes(message)) => variant = Some(message),
                (ALLELES, Bytes(message)) => self.add_indices(message)?,
                (PROBABILITIES, Bytes(packed)) => {
                    read_packed_fixed(packed, &mut self.probabilities, f64::from_le_bytes)
                        .map_err(|_| no_prediction("no list of probabilities"))?;
                }
                (PROBABILITIES, Fixed64(bits)) => self.probabilities.push(f64::from_bits(bits)),
                (DEBUG_INFO, Bytes(message)) => debug_info = message,
                _ => {}
            }
        }
        Ok((variant.ok_or_else(|| no_prediction("no variant"))?, debug_info))
    }

    fn add_indices(&mut self, mut rest: &[u8]) -> Result<()> {
        while let Some(field) = next_field(&mut rest)? {
            match field {
                (INDICES, Bytes(packed)) => {
                    read_packed_varints(packed, &mut self.indices, |index| index as i32)?;
                }
                (INDICES, Varint(index)) => self.indices.push(index as i32),
                _ => {}
            }
        }
        Ok(())
    }
}

#[cold]
fn no_prediction(what: &str) -> crate::Error {
    malformed(format!("the record is not a CallVariantsOutput: it has {what}"))
        .with_hint("`feedline inspect` shows what the file holds")
}
