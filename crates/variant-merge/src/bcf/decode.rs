//! From the records of a BCF to lines.

use std::ops::Range;
use std::sync::Arc;

use feedline_io::text::{parse_f64, put_f32};
use feedline_io::{Chunk, Decompressor, Window};

use super::{
    CHARACTER, Dictionary, END_OF_FLOATS, END_OF_INTEGERS, FLOAT, INT8, INT16, INT32, MAGIC,
    MISSING_FLOAT, MISSING_INTEGER, NOTHING,
};
use crate::bgzf::EndChecked;
use crate::source::Bytes;
use crate::vcf::{put_float, put_integer, put_position};
use crate::{Context, Error, ErrorKind, Header, Limit, Result, malformed};

/// The sizes of a record's site and of its samples.
const SIZES: usize = 8;

/// Finds where records end.
pub(crate) struct BcfReader {
    window: Window<Decompressor<EndChecked<Bytes>>>,
    dictionary: Arc<Dictionary>,
    capacity: usize,
    records_read: u64,
    context: Context,
}

impl BcfReader {
    pub(crate) fn new(
        stored: EndChecked<Bytes>,
        capacity: usize,
        context: &Context,
    ) -> Result<(Self, Header)> {
        let mut window = Window::new(Decompressor::new(stored)).with_capacity(capacity);
        require(&mut window, MAGIC.len() + 4)?;
        let mut start = Fields(window.consume(MAGIC.len() + 4));
        if start.take(MAGIC.len())? != MAGIC {
            return Err(Error::new(ErrorKind::Unsupported, "of BCF, only version 2.2 is read"));
        }
        let length = start.word()?;
        context.check_limit(Limit::RecordSize, length.into())?;
        require(&mut window, length as usize)?;
        let text = str::from_utf8(window.consume(length as usize));
        let text = text.map_err(|_| malformed("the header is not UTF-8"))?;
        let (dictionary, text) = Dictionary::of_header(text.trim_end_matches('\0'), false)?;
        let (dictionary, context) = (Arc::new(dictionary), context.clone());
        Ok((Self { window, dictionary, capacity, records_read: 0, context }, text.parse()?))
    }

    pub(crate) fn dictionary(&self) -> &Arc<Dictionary> {
        &self.dictionary
    }

    /// The uncompressed offset of the next record.
    pub(crate) fn offset(&self) -> u64 {
        self.window.offset()
    }

    pub(crate) fn records_read(&self) -> u64 {
        self.records_read
    }

    pub(crate) fn read_chunk(&mut self) -> Result<Option<BcfChunk>> {
        if !self.window.fill(1)? {
            return Ok(None);
        }
        require(&mut self.window, SIZES)?;
        let first = record_size(self.window.unread()).unwrap_or_default();
        self.context.check_limit(Limit::RecordSize, first as u64)?;
        require(&mut self.window, first)?;
        let wanted = first.max(self.capacity - self.capacity / 64);
        self.window.fill(wanted)?;
        let (unread, mut end) = (self.window.unread(), 0);
        let unread = &unread[..unread.len().min(wanted)];
        while let Some(size) =
            record_size(&unread[end..]).filter(|size| *size <= unread.len() - end)
        {
            end += size;
            self.records_read += 1;
        }
        Ok(Some(BcfChunk {
            bytes: self.window.detach(end)?,
            dictionary: Arc::clone(&self.dictionary),
        }))
    }
}

fn require(window: &mut Window<impl std::io::Read>, bytes: usize) -> Result<()> {
    if window.fill(bytes)? {
        return Ok(());
    }
    let message = format!("the file ends {} bytes too early", bytes - window.unread().len());
    Err(Error::new(ErrorKind::Truncated, message))
}

/// The size of the record that starts `bytes`, if they are enough to tell.
pub(crate) fn record_size(bytes: &[u8]) -> Option<usize> {
    let mut sizes = Fields(bytes.get(..SIZES)?);
    let (site, samples) = (sizes.word().ok()?, sizes.word().ok()?);
    Some((site as usize).saturating_add(samples as usize).saturating_add(SIZES))
}

/// The number of a record's contig, and its bases.
pub(crate) fn record_place(record: &[u8]) -> Result<(i32, Range<i64>)> {
    let mut site = Fields(&record[SIZES..]);
    let (contig, start, length) = (site.word()? as i32, site.word()? as i32, site.word()? as i32);
    Ok((contig, start.into()..i64::from(start) + i64::from(length)))
}

/// Whole records.
pub(crate) struct BcfChunk {
    bytes: Chunk,
    dictionary: Arc<Dictionary>,
}

impl BcfChunk {
    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Appends the line of the record at `start`, and gives the start of the next.
    pub(crate) fn write_line(
        &self,
        start: usize,
        samples: usize,
        out: &mut Vec<u8>,
    ) -> Result<usize> {
        let mut record = Fields(&self.bytes[start..]);
        let (site, calls) = (record.word()? as usize, record.word()? as usize);
        let (site, calls) = (Fields(record.take(site)?), Fields(record.take(calls)?));
        let counts = self.put_site(site, out)?;
        let (found, fields) = (counts as usize & 0xff_ffff, counts >> 24);
        if found != samples && fields > 0 {
            return Err(malformed(format!("{found} samples, but the header has {samples}")));
        }
        if samples > 0 {
            self.put_samples(calls, fields, samples, out)?;
        }
        str::from_utf8(out).map_err(|_| malformed("a string is not UTF-8"))?;
        Ok(self.bytes.len() - record.0.len())
    }

    /// Gives the word that counts the samples and their fields.
    fn put_site(&self, mut site: Fields<'_>, out: &mut Vec<u8>) -> Result<u32> {
        let Dictionary { contigs, strings, .. } = &*self.dictionary;
        out.extend_from_slice(contigs.name(site.word()? as i32)?.as_bytes());
        out.push(b'\t');
        put_position(out, i64::from(site.word()? as i32) + 1);
        let (_length, quality, counts, sample_counts) =
            (site.word()?, site.word()?, site.word()?, site.word()?);
        let (fields, alleles) = (counts & 0xffff, counts >> 16);
        out.push(b'\t');
        site.list()?.put(out)?;
        for allele in 0..alleles.max(2) {
            out.push(if allele < 2 { b'\t' } else { b',' });
            if allele < alleles { site.list()?.put(out)? } else { out.push(b'.') }
        }
        out.push(b'\t');
        List { kind: FLOAT, bytes: &quality.to_le_bytes() }.put(out)?;
        let column = out.len();
        for filter in site.list()?.integers() {
            out.push(if out.len() == column { b'\t' } else { b';' });
            out.extend_from_slice(strings.name(filter)?.as_bytes());
        }
        end_column(out, column);
        let column = out.len();
        for _ in 0..fields {
            out.push(if out.len() == column { b'\t' } else { b';' });
            out.extend_from_slice(strings.name(site.integer()?)?.as_bytes());
            let values = site.list()?;
            if !values.bytes.is_empty() {
                out.push(b'=');
                values.put(out)?;
            }
        }
        end_column(out, column);
        Ok(sample_counts)
    }

    fn put_samples(
        &self,
        mut calls: Fields<'_>,
        count: u32,
        samples: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (column, mut fields) = (out.len(), Vec::with_capacity(count as usize));
        for _ in 0..count {
            let name = self.dictionary.strings.name(calls.integer()?)?;
            out.push(if out.len() == column { b'\t' } else { b':' });
            out.extend_from_slice(name.as_bytes());
            let (kind, size) = calls.list_head()?;
            fields.push((
                name == "GT" && kind <= INT32,
                kind,
                size,
                calls.take(size.saturating_mul(samples))?,
            ));
        }
        end_column(out, column);
        for sample in 0..samples {
            let column = out.len();
            for &(is_genotype, kind, size, bytes) in &fields {
                out.push(if out.len() == column { b'\t' } else { b':' });
                let list = List { kind, bytes: &bytes[sample * size..][..size] };
                if is_genotype { self.put_genotype(list, out) } else { list.put(out)? }
            }
            end_column(out, column);
        }
        Ok(())
    }

    fn put_genotype(&self, list: List<'_>, out: &mut Vec<u8>) {
        let (alleles, start) = (list.integers().map(|allele| allele.max(0)), out.len());
        for (place, allele) in alleles.clone().enumerate() {
            let is_phased = allele & 1 == 1;
            let is_implied = || {
                !self.dictionary.phases_first_allele
                    || allele >> 1 == 0
                    || is_phased == alleles.clone().skip(1).all(|other| other & 1 == 1)
            };
            if place > 0 || !is_implied() {
                out.push(if is_phased { b'|' } else { b'/' });
            }
            if allele >> 1 == 0 { out.push(b'.') } else { put_integer(out, (allele >> 1) - 1) }
        }
        out.extend((out.len() == start).then_some(b'.'));
    }
}

/// Writes a column that was to start here, and has no item.
fn end_column(out: &mut Vec<u8>, start: usize) {
    if out.len() == start {
        out.extend_from_slice(b"\t.");
    }
}

/// The rest of a record.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    fn take(&mut self, size: usize) -> Result<&'a [u8]> {
        self.0.split_off(..size).ok_or_else(|| malformed("a value is longer than its record"))
    }

    #[inline]
    fn word(&mut self) -> Result<u32> {
        self.take(4).map(|bytes| u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]))
    }

    /// An integer with its type.
    #[inline]
    fn integer(&mut self) -> Result<i32> {
        let kind = self.take(1)?[0].wrapping_sub(1 << 4);
        let list = List { kind, bytes: self.take(width(kind)?)? };
        list.integers().next().ok_or_else(|| malformed("an integer is missing"))
    }

    /// The type of a list's values, and their size together.
    #[inline]
    fn list_head(&mut self) -> Result<(u8, usize)> {
        let head = self.take(1)?[0];
        let length = if head >> 4 == 15 { self.integer()? as u32 } else { (head >> 4).into() };
        Ok((head & 15, (length as usize).saturating_mul(width(head & 15)?)))
    }

    #[inline]
    fn list(&mut self) -> Result<List<'a>> {
        let (kind, size) = self.list_head()?;
        Ok(List { kind, bytes: self.take(size)? })
    }
}

#[inline]
fn width(kind: u8) -> Result<usize> {
    match kind {
        NOTHING => Ok(0),
        INT8 | CHARACTER => Ok(1),
        INT16 => Ok(2),
        INT32 | FLOAT => Ok(4),
        _ => Err(malformed(format!("BCF has no type {kind}"))),
    }
}

#[derive(Clone, Copy)]
struct List<'a> {
    kind: u8,
    bytes: &'a [u8],
}

impl List<'_> {
    /// The values up to the end of the list, with the marks of 32 bits. Only integers have any.
    #[inline]
    fn integers(self) -> impl Iterator<Item = i32> + Clone {
        let widen = |value: i32, least: i32| {
            if value - least < 2 { i32::MIN + (value - least) } else { value }
        };
        let (bytes, width) = if (INT8..=INT32).contains(&self.kind) {
            (self.bytes, 1 << (self.kind - 1))
        } else {
            (&[][..], 1)
        };
        let values = bytes.chunks_exact(width).map(move |bytes| match *bytes {
            [a, b, c, d] => i32::from_le_bytes([a, b, c, d]),
            [a, b] => widen(i16::from_le_bytes([a, b]).into(), i16::MIN.into()),
            _ => widen((bytes[0] as i8).into(), i8::MIN.into()),
        });
        values.take_while(|&value| value != END_OF_INTEGERS)
    }

    /// Appends the values, or `.` if there is none.
    #[inline]
    fn put(self, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        match self.kind {
            CHARACTER => {
                let text = self.bytes.split(|&byte| byte == 0).next().unwrap_or_default();
                if memchr::memchr3(b'\t', b'\n', b'\r', text).is_some() {
                    return Err(malformed("a string has a tab or a line break"));
                }
                // The bell is the mark for a missing character.
                out.extend(text.iter().map(|&byte| if byte == 7 { b'.' } else { byte }));
            }
            FLOAT => {
                let floats =
                    self.bytes.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes));
                for bits in floats.take_while(|&bits| bits != END_OF_FLOATS) {
                    out.extend((out.len() > start).then_some(b','));
                    if bits == MISSING_FLOAT {
                        out.push(b'.')
                    } else {
                        put_whole_float(out, f32::from_bits(bits))
                    }
                }
            }
            _ => {
                for value in self.integers() {
                    out.extend((out.len() > start).then_some(b','));
                    if value == MISSING_INTEGER { out.push(b'.') } else { put_integer(out, value) }
                }
            }
        }
        out.extend((out.len() == start).then_some(b'.'));
        Ok(())
    }
}

/// As htslib prints it, unless six digits are too few to give the same float again.
fn put_whole_float(out: &mut Vec<u8>, value: f32) {
    let start = out.len();
    put_float(out, value.into());
    if value.is_finite() && parse_f64(&out[start..]).is_none_or(|read| read as f32 != value) {
        out.truncate(start);
        put_f32(out, value);
    }
}
