//! The `Variant` message: owned, as a view, and as flat fields.

mod decode;
pub(crate) mod encode;
mod flat;
mod json;
mod prediction;
mod scan;
mod view;

use std::collections::BTreeMap;

pub(crate) use flat::{Entry, FlatCall, FlatVariant, Scalar};
pub use prediction::CallVariantsOutput;
pub(crate) use prediction::PredictionLists;
pub(crate) use scan::visit_field;
pub use view::VariantView;
pub(crate) use view::{RawKey, block_allele, is_any_allele, visit_samples};

/// The INFO fields of a variant or the FORMAT fields of a call.
pub type Info = BTreeMap<String, Vec<Value>>;

/// A site and its calls: Nucleus's `nucleus.genomics.v1.Variant`, and one line of a VCF.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variant {
    /// The contig, CHROM.
    pub reference_name: String,
    /// The first base, counted from 0.
    pub start: i64,
    /// The base after the last, which equals VCF's END.
    pub end: i64,
    /// The ID column.
    pub names: Vec<String>,
    /// REF. A reference block has one base, however long it is.
    pub reference_bases: String,
    /// ALT.
    pub alternate_bases: Vec<String>,
    /// Alleles that were considered and left out. Never in VCF.
    pub alternate_bases_rejected: Vec<String>,
    /// QUAL, or [`MISSING_QUALITY`](Self::MISSING_QUALITY).
    pub quality: f64,
    /// FILTER.
    pub filter: Vec<String>,
    /// INFO, without END.
    pub info: Info,
    /// One call for each sample.
    pub calls: Vec<VariantCall>,
    /// A database key. Never in VCF.
    pub id: String,
    /// The set that the variant belongs to. Never in VCF.
    pub variant_set_id: String,
    /// Milliseconds since 1970. Never in VCF.
    pub created: i64,
    unknown_fields: Vec<u8>,
}

impl Variant {
    /// The quality that stands for `.`.
    pub const MISSING_QUALITY: f64 = -1.0;

    #[cfg(feature = "prost")]
    pub(crate) fn has_unknown_fields(&self) -> bool {
        !self.unknown_fields.is_empty()
            || self.calls.iter().any(|call| !call.unknown_fields.is_empty())
    }
}

/// The genotype of one sample at a site.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VariantCall {
    /// The sample.
    pub call_set_name: String,
    /// Alleles: 0 is REF, 1 the first ALT, and -1 no call.
    pub genotype: Vec<i32>,
    /// Whether the alleles are in haplotype order.
    pub is_phased: bool,
    /// The log10 likelihood of each genotype, written as GL and PL.
    pub genotype_likelihood: Vec<f64>,
    /// FORMAT fields, without GT, GL and PL.
    pub info: Info,
    /// Superseded by the FORMAT field PS. Never in VCF.
    pub phaseset: String,
    /// A database key. Never in VCF.
    pub call_set_id: String,
    unknown_fields: Vec<u8>,
}

/// One value of an INFO or FORMAT field.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// No member is set.
    #[default]
    Unset,
    /// `null_value`.
    Null,
    /// `number_value`: VCF's Float.
    Number(f64),
    /// `int_value`: VCF's Integer.
    Int(i32),
    /// `string_value`: VCF's String and Character.
    String(String),
    /// `bool_value`: VCF's Flag.
    Bool(bool),
    /// `struct_value`.
    Struct(BTreeMap<String, Value>),
    /// `list_value`.
    List(Vec<Value>),
}

/// The field numbers of `Variant`.
pub(crate) mod variant {
    pub(crate) const ID: u32 = 2;
    pub(crate) const NAMES: u32 = 3;
    pub(crate) const REFERENCE: u32 = 6;
    pub(crate) const ALTERNATES: u32 = 7;
    pub(crate) const QUALITY: u32 = 8;
    pub(crate) const FILTER: u32 = 9;
    pub(crate) const INFO: u32 = 10;
    pub(crate) const CALLS: u32 = 11;
    pub(crate) const CREATED: u32 = 12;
    pub(crate) const END: u32 = 13;
    pub(crate) const CONTIG: u32 = 14;
    pub(crate) const SET_ID: u32 = 15;
    pub(crate) const START: u32 = 16;
    pub(crate) const REJECTED: u32 = 17;
}

/// The field numbers of `VariantCall`.
pub(crate) mod call {
    pub(crate) const INFO: u32 = 2;
    pub(crate) const PHASESET: u32 = 5;
    pub(crate) const LIKELIHOODS: u32 = 6;
    pub(crate) const GENOTYPE: u32 = 7;
    pub(crate) const SET_ID: u32 = 8;
    pub(crate) const SAMPLE: u32 = 9;
    pub(crate) const PHASED: u32 = 10;
}

/// The field numbers of `Value`.
mod value {
    pub(super) const NULL: u32 = 1;
    pub(super) const NUMBER: u32 = 2;
    pub(super) const STRING: u32 = 3;
    pub(super) const BOOL: u32 = 4;
    pub(super) const STRUCT: u32 = 5;
    pub(super) const LIST: u32 = 6;
    pub(super) const INT: u32 = 7;
}

/// The field numbers of a map's entry.
mod entry {
    pub(super) const KEY: u32 = 1;
    pub(super) const VALUE: u32 = 2;
}

/// The only field of `ListValue` and of `Struct`.
const ITEMS: u32 = 1;
