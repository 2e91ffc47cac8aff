//! How somatic calling and the cutting of blocks change a record, as a message and as a line.

use crate::merge::shard::SortKey;
use crate::message::FlatVariant;
use crate::reference::Bases;
use crate::vcf::{LineEditor, MISSING, put_position};
use crate::{Error, ErrorKind, Result, quoted};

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

pub(super) fn mark_germline_line(line: &mut LineEditor) {
    let end = line.samples.iter().position(|byte| matches!(byte, b':' | b'\t'));
    let genotype = &line.samples[..end.unwrap_or(line.samples.len())];
    let is_kept = matches!(genotype, [first @ (b'0' | b'1' | b'.'), _, second] if first == second);
    if is_kept || !line.format.starts_with(b"GT") {
        return;
    }
    let separator = if genotype.contains(&b'|') { b'|' } else { b'/' };
    line.samples.splice(..genotype.len(), [b'0', separator, b'0']);
    if line.filters != MISSING {
        b"GERMLINE"[..].clone_into(&mut line.filters);
    }
}

/// Checks the first base of a block that starts at `start`, and gives the REF of a piece of it.
#[inline]
pub(super) fn reference_of<'a>(
    piece: SortKey,
    (contig, start, reference): (&[u8], i64, &'a [u8]),
    bases: &mut Bases<'_>,
) -> Result<&'a [u8]> {
    let found = bases.get(contig, start)?;
    let stated = reference.first().map_or(b'N', u8::to_ascii_uppercase);
    let is_certain = |base| matches!(base, b'A' | b'C' | b'G' | b'T');
    // Builds of one assembly differ in what they mask, and in their codes for uncertain bases.
    if found != stated && is_certain(found) && is_certain(stated) {
        return Err(misfit((contig, start, reference), found, bases.name()));
    }
    if piece.start == start { Ok(reference) } else { bases.get(contig, piece.start).map(letter) }
}

/// Makes the line of a block that of a piece of it, which has this REF.
pub(super) fn narrow_line(line: &mut LineEditor, piece: SortKey, reference: &[u8]) {
    line.position.clear();
    put_position(&mut line.position, piece.start + 1);
    reference.clone_into(&mut line.reference);
    let mut has_end = false;
    line.edit_info(|name, value, out| {
        if name == b"END" && !value.is_empty() {
            out.truncate(out.len() - value.len());
            put_position(out, piece.end);
            has_end = true;
        }
        true
    });
    if !has_end {
        let others = if line.info == MISSING { &[][..] } else { &[b";", &line.info[..]].concat() };
        line.info = [format!("END={}", piece.end).as_bytes(), others].concat();
    }
}

/// A byte as a slice that outlives it.
fn letter(byte: u8) -> &'static [u8] {
    const LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    &LETTERS[usize::from(byte - b'A')..][..1]
}

#[cold]
fn misfit((contig, start, stated): (&[u8], i64, &[u8]), found: u8, reference: &str) -> Error {
    let (contig, position, stated) = (quoted(contig), start + 1, quoted(stated));
    let found = quoted([found]);
    let message = format!("REF at {contig} {position} is {stated}, but {reference} has {found}");
    Error::new(ErrorKind::Value, message)
        .with_hint("give the `reference=` that the blocks were made with, and check its .fai")
}
