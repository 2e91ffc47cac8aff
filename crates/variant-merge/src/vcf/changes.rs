//! What a record does not keep of its line, found by writing the record as a line again.

use feedline_io::text::parse_f64;
use foldhash::HashMap;

use super::{Header, MISSING, Section, VcfLine, integer, items, split};
use crate::{Error, ErrorKind, quoted};

/// How well a record must keep its line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fidelity {
    /// It holds each value, as a 32-bit float or as a likelihood if need be.
    Held,
    /// Its line has the same fields, with the same values.
    Restored,
}

pub(super) struct Change<'a> {
    pub(super) field: &'a [u8],
    before: &'a [u8],
    after: &'a [u8],
}

impl Change<'_> {
    #[cold]
    pub(super) fn refusal(&self) -> Error {
        let (before, after) = (quoted(self.before), quoted(self.after));
        Error::new(ErrorKind::Value, format!("as a Variant record, {before} would become {after}"))
            .in_column(String::from_utf8_lossy(self.field))
            .with_hint("keep it as a VCF or a table, or accept such changes with `lossy=true`")
    }
}

/// The first value that differs. The order of fields and the spelling of numbers do not count, and
/// fields that the header does not declare are in the record, though not in its line.
pub(super) fn first_change<'a>(
    line: &'a [u8],
    restored: &'a [u8],
    header: &Header,
    fidelity: Fidelity,
) -> Option<Change<'a>> {
    if line == restored {
        return None;
    }
    let (line, restored) = (VcfLine::split(line), VcfLine::split(restored));
    let compare = |field: &'a [u8], before: &'a [u8], after: &'a [u8]| {
        (!are_same(field, before, after, fidelity)).then_some(Change { field, before, after })
    };
    let fields = |section: Section, before: &[Field<'a>], after: &[Field<'a>]| {
        let is_written =
            |name: &[u8]| section.reserves(name) || header.fields(section).get(name).is_some();
        let mut restored: HashMap<_, _> =
            after.iter().map(|&(name, value)| (name, (value, false))).collect();
        let changed =
            before.iter().filter(|(name, _)| is_written(name)).find_map(|&(name, value)| {
                let (after, is_met) = restored.entry(name).or_insert((MISSING, false));
                *is_met = true;
                let is_end =
                    (section, name) == (Section::Info, b"END") && fidelity == Fidelity::Held;
                let is_held = is_end && integer(value) == line.bases().ok().map(|bases| bases.end);
                compare(name, value, after).filter(|_| !is_held)
            });
        let mut added =
            after.iter().filter(|(name, _)| fidelity == Fidelity::Restored && !restored[name].1);
        changed.or_else(|| added.find_map(|&(name, value)| compare(name, MISSING, value)))
    };
    let info = |line: &VcfLine<'a>| {
        Vec::from_iter(line.info_fields().map(|(name, value)| (name, value.unwrap_or_default())))
    };
    let sample = |format, column| Vec::from_iter(items(format, b':').zip(split(column, b':')));
    let mut samples = split(line.samples, b'\t').zip(split(restored.samples, b'\t'));
    compare(b"QUAL", line.quality, restored.quality)
        .or_else(|| fields(Section::Info, &info(&line), &info(&restored)))
        .or_else(|| {
            samples.find_map(|(before, after)| {
                fields(
                    Section::Format,
                    &sample(line.format, before),
                    &sample(restored.format, after),
                )
            })
        })
}

type Field<'a> = (&'a [u8], &'a [u8]);

fn are_same(field: &[u8], before: &[u8], after: &[u8], fidelity: Fidelity) -> bool {
    let is_missing = |item: &[u8]| matches!(item, b"." | b"");
    let (before, after) = (split(before, b','), split(after, b','));
    if before.clone().chain(after.clone()).all(is_missing) {
        return true;
    }
    let is_held = fidelity == Fidelity::Held;
    // A record has the likelihoods themselves. Only its line counts from the best.
    let least = before.clone().filter_map(parse_f64).reduce(f64::min);
    let shift = least.filter(|_| is_held && field == b"PL").unwrap_or(0.0);
    let are_same = |(before, after): (&[u8], &[u8])| match (parse_f64(before), parse_f64(after)) {
        (Some(before), Some(after)) => {
            let (before, tolerance) =
                (before - shift, if is_held { 1e-5 * before.abs() } else { 0.0 });
            before == after
                || (before - after).abs() <= tolerance
                || before.is_nan() && after.is_nan()
        }
        _ => before == after || is_missing(before) && is_missing(after),
    };
    before.clone().count() == after.clone().count() && before.zip(after).all(are_same)
}
