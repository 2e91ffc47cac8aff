//! How a record changes on its way into the VCF or the gVCF.

use crate::merge::shard::SortKey;
use crate::message::{FlatVariant, Scalar};
use crate::reference::Bases;
use crate::{Error, ErrorKind, Result, quoted};

const ANY_ALLELE: &[u8] = b"<*>";
/// Written as PL 990.
const ANY_ALLELE_LIKELIHOOD: f64 = -99.0;

/// Gives a call the `<*>` allele, unless it has it.
///
/// As in DeepVariant, the likelihoods grow as for a diploid call, and only AD and VAF are padded.
pub(super) fn add_any_allele(variant: &mut FlatVariant<'_>) -> Result<()> {
    variant.decode_calls()?;
    let is_missing = !variant.alternates.contains(&ANY_ALLELE);
    variant.alternates.extend(is_missing.then_some(ANY_ALLELE));
    let added = if is_missing { variant.alternates.len() + 1 } else { 0 };
    let FlatVariant { calls, likelihoods, format, values, .. } = variant;
    // A list grows by moving to the end of its vector.
    for call in calls.iter_mut().filter(|call| !call.likelihoods.is_empty()) {
        let start = likelihoods.len();
        likelihoods.extend_from_within(call.likelihoods.clone());
        let best = likelihoods[start..].iter().copied().fold(f64::NEG_INFINITY, f64::max);
        likelihoods[start..].iter_mut().for_each(|likelihood| *likelihood -= best);
        likelihoods.resize(likelihoods.len() + added, ANY_ALLELE_LIKELIHOOD);
        call.likelihoods = start..likelihoods.len();
    }
    for entry in format.iter_mut().filter(|_| is_missing) {
        let zero = match entry.key {
            b"AD" => Scalar::Int(0),
            b"VAF" => Scalar::Number(0.0),
            _ => continue,
        };
        let start = values.len();
        values.extend_from_within(entry.values.clone());
        values.push(zero);
        entry.values = start..values.len();
    }
    Ok(())
}

/// Turns a call that looks inherited into a reference call, as DeepSomatic does.
pub(super) fn mark_germline(variant: &mut FlatVariant<'_>) -> Result<()> {
    variant.decode_calls()?;
    let Some(call) = variant.calls.first_mut() else { return Ok(()) };
    if matches!(variant.alleles[call.alleles.clone()], [0, 0] | [1, 1] | [-1, -1]) {
        return Ok(());
    }
    call.alleles = variant.alleles.len()..variant.alleles.len() + 2;
    variant.alleles.extend([0, 0]);
    if !variant.filters.is_empty() {
        variant.filters.clear();
        variant.filters.push(b"GERMLINE");
    }
    Ok(())
}

/// Checks a block against the reference, and narrows it to a piece.
#[inline]
pub(super) fn narrow(
    block: &mut FlatVariant<'_>,
    piece: SortKey,
    bases: &mut Bases<'_>,
) -> Result<()> {
    let found = bases.get(block.contig, block.start)?;
    let stated = block.reference.first().map_or(b'N', u8::to_ascii_uppercase);
    let is_certain = |base| matches!(base, b'A' | b'C' | b'G' | b'T');
    // Builds of one assembly differ in what they mask, and in their codes for uncertain bases.
    if found != stated && is_certain(found) && is_certain(stated) {
        return Err(misfit(block, found, bases.name()));
    }
    if piece.start != block.start {
        block.reference = letter(bases.get(block.contig, piece.start)?);
    }
    (block.start, block.end) = (piece.start, piece.end);
    Ok(())
}

/// A byte as a slice that outlives it.
fn letter(byte: u8) -> &'static [u8] {
    const LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    &LETTERS[usize::from(byte - b'A')..][..1]
}

#[cold]
fn misfit(block: &FlatVariant<'_>, found: u8, reference: &str) -> Error {
    let (contig, position, stated) =
        (quoted(block.contig), block.start + 1, quoted(block.reference));
    let found = quoted([found]);
    let message = format!("REF at {contig} {position} is {stated}, but {reference} has {found}");
    Error::new(ErrorKind::Value, message)
        .with_hint("give the `reference=` that the blocks were made with, and check its .fai")
}
