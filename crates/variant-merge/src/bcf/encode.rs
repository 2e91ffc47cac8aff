//! From lines to the records of a BCF.

use std::ops::Range;
use std::sync::Arc;

use feedline_io::text::parse_f64;

use super::{
    CHARACTER, Dictionary, END_OF_FLOATS, END_OF_INTEGERS, FLOAT, INT8, INT16, INT32,
    LEAST_INTEGER, MAGIC, MISSING_FLOAT, MISSING_INTEGER, NOTHING,
};
use crate::vcf::{
    Allele, Kind, MISSING, Section, VcfLine, expected, for_each_allele, integer, items, split,
};
use crate::{Error, ErrorKind, Header, Result, quoted};

/// Encodes lines under one header, which must declare all that they use.
#[derive(Clone, Debug)]
pub(crate) struct BcfEncoder {
    header: Header,
    dictionary: Arc<Dictionary>,
    /// Whether a number beyond the range of a 32-bit float may become 0 or infinite.
    is_lossy: bool,
    /// One field's values, as integers or the bits of floats, and where each sample's end.
    values: Vec<i32>,
    ends: Vec<usize>,
}

impl BcfEncoder {
    /// Also gives the bytes that start the file.
    pub(crate) fn new(header: &Header, is_lossy: bool) -> Result<(Self, Vec<u8>)> {
        let (dictionary, text) = Dictionary::of_header(header.text(), true)?;
        let length: u32 = fitting(text.len() as i64 + 1, "the length of the header")?;
        let start = [&MAGIC[..], &length.to_le_bytes(), text.as_bytes(), b"\0"].concat();
        let (header, dictionary) = (header.clone(), Arc::new(dictionary));
        Ok((Self { header, dictionary, is_lossy, values: Vec::new(), ends: Vec::new() }, start))
    }

    pub(crate) fn dictionary(&self) -> &Arc<Dictionary> {
        &self.dictionary
    }

    /// Appends the record of a line that covers these bases.
    pub(crate) fn encode(
        &mut self,
        text: &[u8],
        bases: Range<i64>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (line, start) = (VcfLine::split(text), out.len());
        let contig = self.dictionary.contigs.number(line.contig);
        let samples = self.header.samples().len();
        let fields = if samples == 0 { 0 } else { items(line.format, b':').count() };
        let alleles = [line.reference].into_iter().chain(items(line.alternates, b','));
        let quality = self.float(line.quality, b"QUAL").map_err(|error| match error.kind() {
            ErrorKind::SchemaChanged => expected("a number", line.quality, "QUAL"),
            _ => error,
        })?;
        let words = [
            0,
            0,
            contig.ok_or_else(|| undeclared("contig", line.contig))?,
            fitting::<i32>(bases.start, "the position")? as u32,
            fitting::<i32>(bases.end - bases.start, "the length")? as u32,
            quality,
            u32::from(fitting::<u16>(
                line.info_fields().count() as i64,
                "the number of INFO fields",
            )?) | u32::from(fitting::<u16>(
                alleles.clone().count() as i64,
                "the number of alleles",
            )?) << 16,
            fitting::<u32>((samples as i64) << 8, "the number of samples")? >> 8
                | u32::from(fitting::<u8>(fields as i64, "the number of FORMAT fields")?) << 24,
        ];
        out.extend(words.into_iter().flat_map(u32::to_le_bytes));
        put_text(out, if line.names == MISSING { b"" } else { line.names });
        alleles.for_each(|allele| put_text(out, allele));
        self.values.clear();
        for name in items(line.filters, b';') {
            let number = self.header.filters.find(name).and(self.dictionary.strings.number(name));
            self.values.push(number.ok_or_else(|| undeclared("FILTER", name))? as i32);
        }
        put_integers(out, &self.values, &[self.values.len()]);
        for (name, value) in line.info_fields() {
            let kind = self.put_name(Section::Info, name, out)?;
            match value {
                None | Some(b"") => out.push(NOTHING),
                Some(text) => self.put_lists(Section::Info, name, kind, &[text], out)?,
            }
        }
        let middle = out.len();
        if samples > 0 {
            self.put_samples(&line, out)?;
        }
        let sizes = [middle - start - 8, out.len() - middle];
        for (place, size) in sizes.into_iter().enumerate() {
            let size: u32 = fitting(size as i64, "the size of the record")?;
            out[start + 4 * place..][..4].copy_from_slice(&size.to_le_bytes());
        }
        Ok(())
    }

    /// Appends a field's number, and gives its kind.
    fn put_name(&self, section: Section, name: &[u8], out: &mut Vec<u8>) -> Result<Kind> {
        let found = self.header.fields(section).get(name).zip(self.dictionary.strings.number(name));
        let (field, number) = found.ok_or_else(|| undeclared(section.name(), name))?;
        put_integers(out, &[number as i32], &[1]);
        Ok(field.kind)
    }

    fn put_samples(&mut self, line: &VcfLine<'_>, out: &mut Vec<u8>) -> Result<()> {
        let mut samples =
            Vec::from_iter(split(line.samples, b'\t').map(|sample| items(sample, b':')));
        let mut texts = Vec::with_capacity(samples.len());
        for name in items(line.format, b':') {
            let kind = self.put_name(Section::Format, name, out)?;
            texts.clear();
            texts.extend(samples.iter_mut().map(|fields| fields.next().unwrap_or(MISSING)));
            if name == b"GT" {
                self.put_genotypes(&texts, out)?
            } else {
                self.put_lists(Section::Format, name, kind, &texts, out)?
            }
        }
        match samples.iter_mut().flatten().find(|field| !field.is_empty()) {
            Some(field) => Err(expected("no more fields than FORMAT names", field, "FORMAT")),
            None => Ok(()),
        }
    }

    fn put_genotypes(&mut self, genotypes: &[&[u8]], out: &mut Vec<u8>) -> Result<()> {
        self.values.clear();
        self.ends.clear();
        for genotype in genotypes {
            let implied = self.dictionary.phases_first_allele && !genotype.contains(&b'/');
            for_each_allele(genotype, |Allele { index, separator }| {
                let is_phased =
                    separator.map_or(implied && index >= 0, |separator| separator == b'|');
                self.values.push((index + 1) << 1 | i32::from(is_phased));
            })?;
            self.ends.push(self.values.len());
        }
        put_integers(out, &self.values, &self.ends);
        Ok(())
    }

    /// Appends lists of one type, each in the room of the longest.
    fn put_lists(
        &mut self,
        section: Section,
        name: &[u8],
        kind: Kind,
        texts: &[&[u8]],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if kind == Kind::Text {
            // As in htslib, each sample's text ends in a NUL.
            let room = texts.iter().map(|text| text.len()).max().unwrap_or(0)
                + usize::from(section == Section::Format);
            put_head(out, CHARACTER, room);
            for text in texts {
                out.extend_from_slice(text);
                out.resize(out.len() + room - text.len(), 0);
            }
            return Ok(());
        }
        self.values.clear();
        self.ends.clear();
        for text in texts {
            for item in split(text, b',') {
                let value = match (kind, item) {
                    (Kind::Float, _) => Some(self.float(item, name)? as i32),
                    (_, b"." | b"") => Some(MISSING_INTEGER),
                    (Kind::Integer, _) => integer(item).filter(|&value| value >= LEAST_INTEGER),
                    _ => None,
                };
                self.values.push(value.ok_or_else(|| misfit(item, name))?);
            }
            self.ends.push(self.values.len());
        }
        if kind == Kind::Float {
            put_padded(
                out,
                FLOAT,
                &self.values,
                &self.ends,
                END_OF_FLOATS as i32,
                i32::to_le_bytes,
            );
        } else {
            put_integers(out, &self.values, &self.ends);
        }
        Ok(())
    }

    fn float(&self, text: &[u8], field: &[u8]) -> Result<u32> {
        if matches!(text, b"." | b"") {
            return Ok(MISSING_FLOAT);
        }
        let value = parse_f64(text).ok_or_else(|| misfit(text, field))?;
        let narrow = value as f32;
        if !self.is_lossy
            && (narrow == 0.0, narrow.is_finite()) != (value == 0.0, value.is_finite())
        {
            let message = format!("as a 32-bit float, {} would become {narrow}", quoted(text));
            return Err(Error::new(ErrorKind::Value, message)
                .in_column(String::from_utf8_lossy(field))
                .with_hint("write a VCF, or accept that with `lossy=true`"));
        }
        Ok(narrow.to_bits())
    }
}

fn put_head(out: &mut Vec<u8>, kind: u8, length: usize) {
    out.push((length.min(15) as u8) << 4 | kind);
    if length >= 15 {
        put_integers(out, &[length as i32], &[1]);
    }
}

fn put_text(out: &mut Vec<u8>, text: &[u8]) {
    put_head(out, CHARACTER, text.len());
    out.extend_from_slice(text);
}

/// Appends lists that stop at `ends`, in the narrowest type that holds all their values.
fn put_integers(out: &mut Vec<u8>, values: &[i32], ends: &[usize]) {
    let numbers = values.iter().filter(|&&value| value != MISSING_INTEGER);
    let (least, most) =
        numbers.fold((0, 0), |(least, most), &value| (value.min(least), value.max(most)));
    // A mark keeps its distance from the least value.
    let narrow = |value: i32, least: i32| {
        if value < LEAST_INTEGER { least + (value - i32::MIN) } else { value }
    };
    if values.is_empty() {
        out.push(NOTHING);
    } else if least >= i32::from(i8::MIN) + 8 && most <= i8::MAX.into() {
        put_padded(out, INT8, values, ends, END_OF_INTEGERS, |it| {
            [narrow(it, i8::MIN.into()) as u8]
        });
    } else if least >= i32::from(i16::MIN) + 8 && most <= i16::MAX.into() {
        let bytes = |it| (narrow(it, i16::MIN.into()) as i16).to_le_bytes();
        put_padded(out, INT16, values, ends, END_OF_INTEGERS, bytes);
    } else {
        put_padded(out, INT32, values, ends, END_OF_INTEGERS, i32::to_le_bytes);
    }
}

fn put_padded<const N: usize>(
    out: &mut Vec<u8>,
    kind: u8,
    values: &[i32],
    ends: &[usize],
    padding: i32,
    bytes: impl Fn(i32) -> [u8; N],
) {
    let lists = [0].iter().chain(ends).zip(ends).map(|(&start, &end)| &values[start..end]);
    let room = lists.clone().map(<[i32]>::len).max().unwrap_or(0);
    put_head(out, kind, room);
    for list in lists {
        let padded = list.iter().copied().chain(std::iter::repeat_n(padding, room - list.len()));
        padded.for_each(|value| out.extend_from_slice(&bytes(value)));
    }
}

fn fitting<T: TryFrom<i64>>(value: i64, what: &str) -> Result<T> {
    T::try_from(value).map_err(|_| {
        Error::new(ErrorKind::Limit, format!("{what} is too large for BCF"))
            .with_hint("write a VCF")
    })
}

const COMPLETE_HEADER: &str =
    "BCF needs a header that is true of all records; give such a `header=`";

#[cold]
fn undeclared(key: &str, name: &[u8]) -> Error {
    let message = format!("the header declares no {key} {}", quoted(name));
    Error::new(ErrorKind::SchemaChanged, message).with_hint(COMPLETE_HEADER)
}

#[cold]
fn misfit(value: &[u8], field: &[u8]) -> Error {
    Error::new(ErrorKind::SchemaChanged, format!("{} is not of the field's Type", quoted(value)))
        .in_column(String::from_utf8_lossy(field))
        .with_hint(COMPLETE_HEADER)
}
