//! From records to lines.

use std::ops::Range;

use foldhash::HashMap;

use super::fields::{
    VcfColumn, put_column, put_field, put_genotype, put_phred, put_values, unwritable,
};
use super::header::{Declared, Header, Kind};
use super::losses::{Loss, Losses};
use super::number::{put_float, put_position};
use crate::message::{Entry, FlatCall, FlatVariant, Scalar};
use crate::tabix::IndexedLines;
use crate::{Error, ErrorKind, Result, Variant, quoted, short};

/// Whole lines, with what an index needs to know of them.
#[derive(Debug, Default)]
pub(crate) struct Lines {
    pub(super) text: Vec<u8>,
    pub(super) spans: Vec<IndexedLines>,
    pub(super) losses: Losses,
    pub(super) count: u64,
}

/// A field that will be written: its place in the header, and its values.
type Present = (usize, Range<usize>);

/// Appends lines under one header, of records that outlive it.
pub(crate) struct Formatter<'h> {
    header: &'h Header,
    round_qual: bool,
    /// Whether the header declares END, GT, GL and PL.
    has_end: bool,
    has_genotype: bool,
    has_likelihoods: bool,
    has_phred: bool,
    contig: usize,
    /// The fields of INFO, or of each call in turn.
    present: Vec<Present>,
    call_ends: Vec<usize>,
    /// The FORMAT fields that any call has.
    keys: Vec<usize>,
    /// Where in the text each encoded call of a reference block was first written. Such a call
    /// follows from two small counts of reads, so most come again and again.
    written_calls: HashMap<&'h [u8], Range<usize>>,
    /// How many more new calls are worth remembering. Each repeated one pays for a few.
    patience: usize,
    pub(crate) lines: Lines,
}

impl<'h> Formatter<'h> {
    pub(super) fn new(header: &'h Header, round_qual: bool, lines: Lines) -> Self {
        let has = |key: &[u8]| header.format.names.find(key).is_some();
        Self {
            header,
            round_qual,
            has_end: header.info.names.find(b"END").is_some(),
            has_genotype: has(b"GT"),
            has_likelihoods: has(b"GL"),
            has_phred: has(b"PL"),
            contig: 0,
            present: Vec::new(),
            call_ends: Vec::new(),
            keys: Vec::new(),
            written_calls: HashMap::default(),
            patience: 256,
            lines,
        }
    }

    /// Appends a line, or nothing on an error.
    pub(crate) fn push(&mut self, variant: &mut FlatVariant<'h>) -> Result<()> {
        let offset = self.lines.text.len();
        let end = self.put_line(variant).inspect_err(|_| self.lines.text.truncate(offset))?;
        let offsets = offset as u64..self.lines.text.len() as u64;
        IndexedLines::add(&mut self.lines.spans, self.contig, variant.start..end, offsets);
        self.lines.count += 1;
        Ok(())
    }

    /// Gives the end that a reader of the line will find.
    fn put_line(&mut self, variant: &mut FlatVariant<'h>) -> Result<i64> {
        self.put_site(variant)?;
        let is_symbolic = matches!(variant.alternates[..], [[b'<', ..]]);
        let implied_end = variant.start.saturating_add(variant.reference.len() as i64);
        if !is_symbolic && variant.end != implied_end {
            self.lines.losses.add(Loss::End, b"END");
        }
        self.put_info(variant, is_symbolic)?;
        match variant.encoded_calls[..] {
            [call] if is_symbolic && self.patience > 0 => self.put_block_call(call, variant)?,
            _ => self.put_calls(variant)?,
        }
        self.lines.text.push(b'\n');
        Ok(if is_symbolic && variant.end > variant.start { variant.end } else { implied_end })
    }

    /// CHROM to FILTER, each with its tab.
    fn put_site(&mut self, variant: &FlatVariant<'_>) -> Result<()> {
        let (header, out) = (self.header, &mut self.lines.text);
        self.contig = header.contigs().require(variant.contig, self.contig)?;
        // POS 0 is a telomere.
        if !(-1..i64::MAX).contains(&variant.start) {
            return Err(unwritable(format!("{} is no position", variant.start)).in_column("POS"));
        }
        if let Some(name) = variant.filters.iter().find(|name| header.filters.find(name).is_none())
        {
            return Err(undeclared("FILTER", name));
        }
        short::put(out, variant.contig);
        out.push(b'\t');
        put_position(out, variant.start + 1);
        out.push(b'\t');
        put_column(out, &variant.names, b';')?;
        put_column(out, &[variant.reference], b',')?;
        put_column(out, &variant.alternates, b',')?;
        match variant.quality {
            Variant::MISSING_QUALITY => out.push(b'.'),
            0.0 if self.round_qual => out.push(b'0'),
            quality if self.round_qual => put_float(out, (quality * 10.0 + 0.5).floor() / 10.0),
            quality => put_float(out, quality),
        }
        out.push(b'\t');
        put_column(out, &variant.filters, b';')
    }

    fn put_info(&mut self, variant: &FlatVariant<'_>, with_end: bool) -> Result<()> {
        let (info, Lines { text: out, losses, .. }) = (&self.header.info, &mut self.lines);
        let start = out.len();
        if with_end {
            if !self.has_end {
                return Err(undeclared("INFO", b"END"));
            }
            out.extend_from_slice(b"END=");
            put_position(out, variant.end);
        }
        self.present.clear();
        if !variant.info.is_empty() {
            select(&variant.info, variant, info, Loss::UndeclaredInfo, &mut self.present, losses);
        }
        for (place, values) in &self.present {
            let (key, kind) = (info.names.get(*place), info.kinds[*place]);
            let values = &variant.values[values.clone()];
            if kind == Kind::Flag && !is_set(key, values, losses)? {
                continue;
            }
            out.extend((out.len() > start).then_some(b';'));
            short::put(out, key.as_bytes());
            if kind != Kind::Flag {
                out.push(b'=');
                let before = out.len();
                put_values(out, key, kind, values, VcfColumn::Info, losses)?;
                // An empty string leaves the bare key.
                out.truncate(out.len() - usize::from(out.len() == before));
            }
        }
        if out.len() == start {
            out.push(b'.');
        }
        Ok(())
    }

    #[inline]
    fn put_block_call(&mut self, call: &'h [u8], variant: &mut FlatVariant<'h>) -> Result<()> {
        if let Some(text) = self.written_calls.get(call) {
            self.lines.text.extend_from_within(text.clone());
            self.patience += 3;
            return Ok(());
        }
        self.patience -= 1;
        let (start, losses) = (self.lines.text.len(), self.lines.losses.count());
        self.put_calls(variant)?;
        // What a call loses is counted each time.
        if self.lines.losses.count() == losses {
            self.written_calls.insert(call, start..self.lines.text.len());
        }
        Ok(())
    }

    fn put_calls(&mut self, variant: &mut FlatVariant<'_>) -> Result<()> {
        variant.decode_calls()?;
        let (samples, calls) = (self.header.samples(), &variant.calls);
        let is_of =
            |(sample, call): (&String, &FlatCall<'_>)| short::same(sample.as_bytes(), call.sample);
        if samples.len() != calls.len() || !samples.iter().zip(calls).all(is_of) {
            return Err(other_samples(self.header, &variant.calls));
        }
        if variant.calls.is_empty() {
            return Ok(());
        }
        self.select_format(variant);
        let has_any_likelihood = !variant.likelihoods.is_empty();
        let with_genotype = !variant.alleles.is_empty();
        let with_likelihoods = has_any_likelihood && self.has_likelihoods;
        let with_phred = has_any_likelihood && self.has_phred;
        let (format, Lines { text: out, losses, .. }) = (&self.header.format, &mut self.lines);
        if with_genotype && !self.has_genotype {
            return Err(undeclared("FORMAT", b"GT"));
        }
        if has_any_likelihood && !with_likelihoods && !with_phred {
            losses.add(Loss::UndeclaredFormat, b"PL");
        }
        if !with_genotype && !with_likelihoods && !with_phred && self.keys.is_empty() {
            return Err(unwritable("the calls have no field that the header declares"));
        }

        // Each field is followed by a colon, and the last colon of a column is taken back.
        out.push(b'\t');
        if with_genotype {
            out.extend_from_slice(b"GT:");
        }
        for &place in &self.keys {
            short::put(out, format.names.get(place).as_bytes());
            out.push(b':');
        }
        if with_likelihoods {
            out.extend_from_slice(b"GL:");
        }
        if with_phred {
            out.extend_from_slice(b"PL:");
        }
        let mut next = 0;
        for (call, &end) in variant.calls.iter().zip(&self.call_ends) {
            out.pop();
            out.push(b'\t');
            if with_genotype {
                put_genotype(out, &variant.alleles[call.alleles.clone()], call.is_phased)?;
            }
            for &place in &self.keys {
                match self.present[next..end].first().filter(|field| field.0 == place) {
                    Some((_, values)) => {
                        let (key, kind) = (format.names.get(place), format.kinds[place]);
                        let values = &variant.values[values.clone()];
                        put_values(out, key, kind, values, VcfColumn::Sample, losses)?;
                        next += 1;
                    }
                    None => out.push(b'.'),
                }
                out.push(b':');
            }
            let likelihoods = &variant.likelihoods[call.likelihoods.clone()];
            if with_likelihoods {
                put_field(out, likelihoods, b',', put_float);
            }
            if with_phred {
                put_phred(out, likelihoods)?;
            }
        }
        out.pop();
        Ok(())
    }

    fn select_format(&mut self, variant: &FlatVariant<'_>) {
        let Self { header, present, call_ends, keys, lines: Lines { losses, .. }, .. } = self;
        present.clear();
        call_ends.clear();
        for call in &variant.calls {
            let entries = &variant.format[call.format.clone()];
            select(entries, variant, &header.format, Loss::UndeclaredFormat, present, losses);
            call_ends.push(present.len());
        }
        keys.clear();
        keys.extend(present.iter().map(|field| field.0));
        if variant.calls.len() > 1 {
            keys.sort_unstable();
            keys.dedup();
        }
        if present.iter().any(|field| is_blank(field, variant, header)) {
            self.drop_blank_fields(variant);
        }
    }

    /// htslib leaves out a String field that is empty in every call.
    #[cold]
    fn drop_blank_fields(&mut self, variant: &FlatVariant<'_>) {
        let format = &self.header.format;
        let mut blanks = vec![0; format.kinds.len()];
        for field in self.present.iter().filter(|field| is_blank(field, variant, self.header)) {
            blanks[field.0] += 1;
        }
        let is_kept = |place: usize| blanks[place] < variant.calls.len();
        self.keys.retain(|&place| is_kept(place));
        for (place, values) in self.present.iter().filter(|field| !is_kept(field.0)) {
            if variant.values[values.start] != Scalar::Text(b"") {
                self.lines.losses.add(Loss::WrongType, format.names.get(*place).as_bytes());
            }
        }
        self.present.retain(|field| is_kept(field.0));
        let dropped = blanks.iter().filter(|&&count| count == variant.calls.len()).count();
        self.call_ends.iter_mut().zip(1..).for_each(|(end, calls)| *end -= calls * dropped);
    }
}

/// Appends to `present` the entries that are declared and have values, in the header's order.
#[inline(always)]
fn select(
    entries: &[Entry<'_>],
    variant: &FlatVariant<'_>,
    declared: &Declared,
    undeclared: Loss,
    present: &mut Vec<Present>,
    losses: &mut Losses,
) {
    use Kind::{Flag, Float, Integer, Text};

    let first = present.len();
    for Entry { key, values } in entries {
        match declared.names.find(key).map(|place| (place, declared.kinds[place])) {
            Some((place, Integer | Float | Text | Flag)) => present.push((place, values.clone())),
            _ if matches!(variant.values[values.clone()], [] | [Scalar::Bool(false)]) => {}
            Some(_) => losses.add(Loss::Shadowed, key),
            None => losses.add(undeclared, key),
        }
    }
    present[first..].sort_by_key(|field| field.0);
    let mut kept = first;
    for index in first..present.len() {
        // Of a repeated key, the last entry counts.
        let is_last = present.get(index + 1).is_none_or(|next| next.0 != present[index].0);
        if is_last && !present[index].1.is_empty() {
            present[kept] = present[index].clone();
            kept += 1;
        }
    }
    present.truncate(kept);
}

/// Whether a FORMAT field is a String whose one value has no text.
#[inline]
fn is_blank((place, values): &Present, variant: &FlatVariant<'_>, header: &Header) -> bool {
    header.format.kinds[*place] == Kind::Text
        && values.len() == 1
        && !matches!(variant.values[values.start], Scalar::Text([_, ..]))
}

fn is_set(key: &str, values: &[Scalar<'_>], losses: &mut Losses) -> Result<bool> {
    match values {
        [Scalar::Bool(flag)] => Ok(*flag),
        [_] => {
            losses.add(Loss::WrongType, key.as_bytes());
            Ok(false)
        }
        _ => Err(unwritable(format!("a Flag has one value, not {}", values.len())).in_column(key)),
    }
}

#[cold]
fn undeclared(column: &str, name: &[u8]) -> Error {
    Error::new(ErrorKind::Schema, format!("the header declares no {column} {}", quoted(name)))
        .with_hint("give one that does with `header=`")
}

#[cold]
fn other_samples(header: &Header, calls: &[FlatCall<'_>]) -> Error {
    let samples = header.samples();
    let differs = |(sample, call): &(&String, &FlatCall<'_>)| sample.as_bytes() != call.sample;
    let message = match samples.iter().zip(calls).find(differs) {
        Some((sample, call)) => {
            format!("a call is of {}, where the header has {}", quoted(call.sample), quoted(sample))
        }
        None => format!("{} calls, but the header has {} samples", calls.len(), samples.len()),
    };
    Error::new(ErrorKind::Schema, message).with_hint("give a `header=` with the records' samples")
}
