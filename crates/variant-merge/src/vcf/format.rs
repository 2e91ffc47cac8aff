//! From records to lines.

use std::ops::Range;

use foldhash::HashMap;

use super::fields::{
    put_column, put_field, put_genotype, put_phred, put_text, put_values, unwritable,
};
use super::losses::{Loss, Losses};
use super::number::{put_float, put_position, put_quality};
use super::{Header, Kind, Section, VcfLine};
use crate::index::IndexedLines;
use crate::message::{Entry, FlatCall, FlatVariant, Scalar};
use crate::{Error, ErrorKind, Result, Variant, quoted, short};

/// Whole lines, with what an index needs to know of them.
#[derive(Debug, Default)]
pub(crate) struct Lines {
    pub(crate) text: Vec<u8>,
    pub(super) spans: Vec<IndexedLines>,
    pub(super) losses: Losses,
    pub(super) count: u64,
}

impl Lines {
    /// No lines, in the same buffers.
    pub(crate) fn cleared(mut self) -> Self {
        self.text.clear();
        self.spans.clear();
        Self { losses: Losses::default(), count: 0, ..self }
    }
}

/// A field that will be written: its place in the header, and its values.
type Present = (usize, Range<usize>);

/// Appends lines under one header, of records that outlive it.
pub(crate) struct Formatter<'h> {
    header: &'h Header,
    round_qual: bool,
    /// The kind of error for a filter, an END or a GT that the header lacks. Without one they pass.
    refusal: Option<ErrorKind>,
    /// Whether the header declares END, GT, GL and PL.
    has_end: bool,
    has_genotype: bool,
    has_likelihoods: bool,
    has_phred: bool,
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
    pub(crate) fn new(
        header: &'h Header,
        round_qual: bool,
        refusal: Option<ErrorKind>,
        lines: Lines,
    ) -> Self {
        let has = |key: &[u8]| header.format.names.find(key).is_some();
        Self {
            header,
            round_qual,
            refusal,
            has_end: header.info.names.find(b"END").is_some(),
            has_genotype: has(b"GT"),
            has_likelihoods: has(b"GL"),
            has_phred: has(b"PL"),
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
        self.end_line(offset, variant.contig, variant.start..end);
        Ok(())
    }

    /// Appends a line as it is, which covers these bases.
    #[inline]
    pub(crate) fn copy(&mut self, line: &[u8], bases: Range<i64>) {
        let offset = self.lines.text.len();
        self.lines.text.extend_from_slice(line);
        self.end_line(offset, VcfLine::contig_of(line), bases);
    }

    #[inline]
    fn end_line(&mut self, offset: usize, contig: &[u8], bases: Range<i64>) {
        self.lines.text.push(b'\n');
        IndexedLines::add(
            &mut self.lines.spans,
            contig,
            bases,
            offset as u64..self.lines.text.len() as u64,
        );
        self.lines.count += 1;
    }

    /// Gives the end that a reader of the line will find.
    fn put_line(&mut self, variant: &mut FlatVariant<'h>) -> Result<i64> {
        self.put_site(variant)?;
        let with_end = variant.needs_end();
        self.put_info(variant, with_end)?;
        match variant.encoded_calls[..] {
            [call] if with_end && self.patience > 0 => self.put_block_call(call, variant)?,
            _ => self.put_calls(variant)?,
        }
        Ok(if with_end && variant.end > variant.start {
            variant.end
        } else {
            variant.implied_end()
        })
    }

    /// CHROM to FILTER, each with its tab.
    fn put_site(&mut self, variant: &FlatVariant<'_>) -> Result<()> {
        let (header, out) = (self.header, &mut self.lines.text);
        // POS 0 is a telomere.
        if !(-1..i64::MAX).contains(&variant.start) {
            return Err(unwritable(format!("{} is no position", variant.start)).in_column("POS"));
        }
        if let Some(name) = variant.filters.iter().find(|name| header.filters.find(name).is_none())
        {
            undeclared("FILTER", name, self.refusal)?;
        }
        put_text(out, variant.contig)?;
        out.push(b'\t');
        put_position(out, variant.start + 1);
        out.push(b'\t');
        put_column(out, &variant.names, b';')?;
        put_column(out, &[variant.reference], b',')?;
        put_column(out, &variant.alternates, b',')?;
        match variant.quality {
            Variant::MISSING_QUALITY => out.push(b'.'),
            quality => put_quality(out, quality, self.round_qual),
        }
        out.push(b'\t');
        put_column(out, &variant.filters, b';')
    }

    fn put_info(&mut self, variant: &FlatVariant<'_>, with_end: bool) -> Result<()> {
        let (info, Lines { text: out, losses, .. }) = (&self.header.info, &mut self.lines);
        let start = out.len();
        if with_end {
            if !self.has_end {
                undeclared("INFO", b"END", self.refusal)?;
            }
            out.extend_from_slice(b"END=");
            put_position(out, variant.end);
        }
        self.present.clear();
        if !variant.info.is_empty() {
            select(&variant.info, variant, self.header, Section::Info, &mut self.present, losses);
        }
        for (place, values) in &self.present {
            let (key, kind) = (info.names.get(*place), info.types[*place].kind);
            let values = &variant.values[values.clone()];
            let is_flag = kind == Kind::Flag && matches!(values, [Scalar::Bool(_)]);
            if is_flag && values == [Scalar::Bool(false)] {
                continue;
            }
            out.extend((out.len() > start).then_some(b';'));
            short::put(out, key.as_bytes());
            if !is_flag {
                out.push(b'=');
                let before = out.len();
                put_values(out, key, kind, values)?;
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
        let with_phred = has_any_likelihood
            && (self.has_phred || self.refusal.is_none() && !self.has_likelihoods);
        let (format, Lines { text: out, losses, .. }) = (&self.header.format, &mut self.lines);
        if with_genotype && !self.has_genotype {
            undeclared("FORMAT", b"GT", self.refusal)?;
        }
        if has_any_likelihood && !with_likelihoods && !with_phred {
            losses.add(Loss::UndeclaredFormat, b"PL");
        }
        if !with_genotype && !with_likelihoods && !with_phred && self.keys.is_empty() {
            variant.calls.iter().for_each(|_| out.extend_from_slice(b"\t."));
            out.extend_from_slice(b"\t.");
            return Ok(());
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
                        let (key, kind) = (format.names.get(place), format.types[place].kind);
                        let values = &variant.values[values.clone()];
                        put_values(out, key, kind, values)?;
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
            select(entries, variant, header, Section::Format, present, losses);
            call_ends.push(present.len());
        }
        keys.clear();
        keys.extend(present.iter().map(|field| field.0));
        if variant.calls.len() > 1 {
            keys.sort_unstable();
            keys.dedup();
        }
        if present.iter().any(|field| is_blank(field, variant)) {
            self.drop_blank_fields(variant);
        }
    }

    /// htslib leaves out a String field that is empty in every call.
    #[cold]
    fn drop_blank_fields(&mut self, variant: &FlatVariant<'_>) {
        let mut blanks = vec![0; self.header.format.types.len()];
        for field in self.present.iter().filter(|field| is_blank(field, variant)) {
            blanks[field.0] += 1;
        }
        let is_kept = |place: usize| blanks[place] < variant.calls.len();
        self.keys.retain(|&place| is_kept(place));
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
    header: &Header,
    section: Section,
    present: &mut Vec<Present>,
    losses: &mut Losses,
) {
    let (first, declared) = (present.len(), header.fields(section));
    for Entry { key, values } in entries {
        match (declared.names.find(key), section.reserves(key), section) {
            (Some(place), false, _) => present.push((place, values.clone())),
            _ if matches!(variant.values[values.clone()], [] | [Scalar::Bool(false)]) => {}
            (_, true, _) => losses.add(Loss::Shadowed, key),
            (.., Section::Info) => losses.add(Loss::UndeclaredInfo, key),
            (.., Section::Format) => losses.add(Loss::UndeclaredFormat, key),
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

/// Whether a field's one value is a text that is empty.
#[inline]
fn is_blank((_, values): &Present, variant: &FlatVariant<'_>) -> bool {
    matches!(variant.values[values.clone()], [Scalar::Text(b"")])
}

#[cold]
pub(super) fn undeclared(column: &str, name: &[u8], refusal: Option<ErrorKind>) -> Result<()> {
    let Some(kind) = refusal else { return Ok(()) };
    Err(Error::new(kind, format!("the header declares no {column} {}", quoted(name)))
        .with_hint("give one that does with `header=`"))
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
    Error::new(ErrorKind::Schema, message)
        .with_hint("all records and the header must have the same samples")
}
