//! The text of single fields.

use feedline_io::wire::read_str;

use super::Kind;
use super::number::{put_float, put_integer, put_position};
use crate::message::Scalar;
use crate::{Error, ErrorKind, Result, quoted, short};

/// Appends one value or more, each as what it is, whatever the kind of its field.
#[inline(always)]
pub(super) fn put_values(
    out: &mut Vec<u8>,
    key: &str,
    kind: Kind,
    values: &[Scalar<'_>],
) -> Result<()> {
    for value in values {
        match *value {
            Scalar::Int(number) => put_integer(out, number),
            Scalar::Number(number) if kind != Kind::Float && is_whole(number) => {
                put_position(out, number as i64)
            }
            Scalar::Number(number) => put_float(out, number),
            Scalar::Text(b"") => {}
            Scalar::Text(text) => put_text(out, text).map_err(|e| e.in_column(key))?,
            Scalar::Null => out.push(b'.'),
            Scalar::Bool(flag) => out.push(b'0' + u8::from(flag)),
            Scalar::Other => {
                return Err(
                    unwritable("a value is unset or nested, which no VCF holds").in_column(key)
                );
            }
        }
        out.push(b',');
    }
    out.pop();
    Ok(())
}

fn is_whole(number: f64) -> bool {
    number.fract() == 0.0 && number.abs() < 1e15
}

/// A field of a sample, with its colon.
#[inline(always)]
pub(super) fn put_field<T: Copy>(
    out: &mut Vec<u8>,
    items: &[T],
    between: u8,
    put: impl Fn(&mut Vec<u8>, T),
) {
    for &item in items {
        put(out, item);
        out.push(between);
    }
    match out.last_mut().filter(|_| !items.is_empty()) {
        Some(last) => *last = b':',
        None => out.extend_from_slice(b".:"),
    }
}

#[inline]
pub(super) fn put_genotype(out: &mut Vec<u8>, alleles: &[i32], is_phased: bool) -> Result<()> {
    let between = if is_phased { b'|' } else { b'/' };
    if let [first @ 0..10, second @ 0..10] = *alleles {
        out.extend_from_slice(&[b'0' + first as u8, between, b'0' + second as u8, b':']);
        return Ok(());
    }
    if let Some(allele) = alleles.iter().find(|&&allele| allele < -1) {
        return Err(unwritable(format!("{allele} is no allele")).in_column("GT"));
    }
    put_field(out, alleles, between, |out, allele| match allele {
        -1 => out.push(b'.'),
        _ => put_integer(out, allele),
    });
    Ok(())
}

/// PL is cut towards zero, not rounded, whatever a header's description says.
#[inline]
pub(super) fn put_phred(out: &mut Vec<u8>, likelihoods: &[f64]) -> Result<()> {
    let mut best = f64::NEG_INFINITY;
    for &likelihood in likelihoods {
        if likelihood.is_nan() {
            return Err(unwritable("a likelihood is NaN").in_column("PL"));
        }
        best = if likelihood > best { likelihood } else { best };
    }
    put_field(out, likelihoods, b',', |out, likelihood| match -10.0 * (likelihood - best) {
        phred @ ..2_147_483_648.0 => put_integer(out, phred as i32),
        _ => out.push(b'.'),
    });
    Ok(())
}

/// A column of texts, with its tab.
#[inline(always)]
pub(super) fn put_column(out: &mut Vec<u8>, texts: &[&[u8]], between: u8) -> Result<()> {
    let Some((first, rest)) = texts.split_first() else {
        out.extend_from_slice(b".\t");
        return Ok(());
    };
    put_text(out, first)?;
    for text in rest {
        out.push(between);
        put_text(out, text)?;
    }
    out.push(b'\t');
    Ok(())
}

#[inline(always)]
pub(super) fn put_text(out: &mut Vec<u8>, text: &[u8]) -> Result<()> {
    match short::pack(text) {
        Some(word) if !text.is_empty() && short::is_plain(word) => {
            short::put_word(out, word, text.len());
            Ok(())
        }
        _ => put_any_text(out, text),
    }
}

fn put_any_text(out: &mut Vec<u8>, text: &[u8]) -> Result<()> {
    if read_str(text)?.bytes().any(|byte| matches!(byte, b'\t' | b'\n' | b'\r' | 0)) {
        return Err(unwritable(format!("the text {} would break the line", quoted(text))));
    }
    out.extend_from_slice(if text.is_empty() { b"." } else { text });
    Ok(())
}

#[cold]
pub(super) fn unwritable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Value, message)
}
