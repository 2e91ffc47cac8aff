//! The header, which decides what each line holds.

use std::io::Read;
use std::str::FromStr;

use feedline_io::text::TextReader;

use crate::names::Names;
use crate::{Context, Contigs, Error, ErrorKind, Input, Result, bgzf, malformed, quoted};

/// The declarations that DeepVariant 1.9.0 writes.
const DEEPVARIANT: &str = include_str!("deepvariant.vcf");
const GERMLINE: &str = r#"##FILTER=<ID=GERMLINE,Description="Non somatic variants">"#;
const COLUMNS: [&str; 9] =
    ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"];
/// The columns of a file without samples.
pub(super) const SITE_COLUMNS: usize = 8;

/// The header of a VCF: its contigs, samples and declared fields. It is written as it was given.
///
/// ```
/// let text = "##fileformat=VCFv4.2\n##contig=<ID=chr1,length=9>\n\
///             #CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tHG002\n";
/// let header: feedline_variant_merge::Header = text.parse()?;
/// assert_eq!(header.samples(), ["HG002"]);
/// assert_eq!(header.text(), text);
/// # Ok::<(), feedline_variant_merge::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Header {
    text: String,
    contigs: Contigs,
    samples: Vec<String>,
    pub(super) filters: Names,
    pub(super) info: Declared,
    pub(super) format: Declared,
}

/// The INFO or the FORMAT fields, in the header's order.
#[derive(Clone, Debug, Default)]
pub(super) struct Declared {
    pub(super) names: Names,
    pub(super) kinds: Vec<Kind>,
}

/// A field's `Type`, unless it is one that the message holds outside its maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Integer,
    Float,
    Text,
    Flag,
    End,
    Genotype,
    Likelihoods,
    PhredLikelihoods,
}

impl Header {
    /// Reads the header of a VCF, compressed or not. Any records after it are left unread.
    pub fn read(input: &Input, context: &Context) -> Result<Self> {
        Self::take_from(&mut bgzf::open_text(input, context)?, input.name())
    }

    /// The header that DeepVariant 1.9.0 writes for these contigs and samples.
    pub fn deepvariant(contigs: &Contigs, samples: &[impl AsRef<str>]) -> Result<Self> {
        let mut columns = COLUMNS[..SITE_COLUMNS + samples.len().min(1)].to_vec();
        columns.extend(samples.iter().map(AsRef::as_ref));
        if let Some(name) = columns.iter().find(|name| name.contains(['\t', '\n', '\r'])) {
            let message = format!("the sample name {} would break the line", quoted(name));
            return Err(Error::new(ErrorKind::Value, message));
        }
        Self::from_lines(DEEPVARIANT.lines().chain([&*columns.join("\t")]))?.with_contigs(contigs)
    }

    /// The text, with a line feed after each line.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The contigs, in the order of their lines.
    pub fn contigs(&self) -> &Contigs {
        &self.contigs
    }

    /// The samples, in the order of their columns.
    pub fn samples(&self) -> &[String] {
        &self.samples
    }

    /// The same header with a line for each of these contigs. It must have none yet.
    pub(crate) fn with_contigs(&self, contigs: &Contigs) -> Result<Self> {
        let line = |(name, length): (&str, _)| match length {
            Some(length @ 1..) => format!("##contig=<ID={name},length={length}>"),
            _ => format!("##contig=<ID={name}>"),
        };
        let header = self.with_lines(self.text.lines().count() - 1, contigs.iter().map(line))?;
        Ok(Self { contigs: contigs.clone(), ..header })
    }

    /// The same header, with the filter of somatic calling after the others.
    pub(crate) fn with_germline_filter(self) -> Result<Self> {
        if self.filters.find(b"GERMLINE").is_some() {
            return Ok(self);
        }
        let filters = self.text.lines().enumerate().filter(|(_, l)| l.starts_with("##FILTER="));
        self.with_lines(filters.last().map_or(1, |(index, _)| index + 1), [GERMLINE.into()])
    }

    /// Drops the text and the contigs, which are large, and which no line is parsed by.
    pub(super) fn shrink(&mut self) {
        (self.text, self.contigs) = Default::default();
    }

    fn with_lines(&self, at: usize, added: impl IntoIterator<Item = String>) -> Result<Self> {
        let mut lines: Vec<String> = self.text.lines().map(Into::into).collect();
        lines.splice(at..at, added);
        Self::from_lines(lines.iter().map(String::as_str))
    }

    fn empty() -> Self {
        let mut filters = Names::default();
        filters.insert("PASS");
        let (text, contigs, samples, info, format) = Default::default();
        Self { text, contigs, samples, filters, info, format }
    }

    fn from_lines<'a>(lines: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut header = Self::empty();
        for (line, number) in lines.zip(1..) {
            if header.add_line(line).map_err(|error| error.at_line(number))? {
                return Ok(header);
            }
        }
        Err(unfinished())
    }

    /// Reads up to the first record.
    pub(super) fn take_from(text: &mut TextReader<impl Read>, name: &str) -> Result<Self> {
        let mut header = Self::empty();
        while let Some(line) = text.read_line()? {
            let is_last = header.add_line(&String::from_utf8_lossy(line.bytes()));
            if is_last.map_err(|error| line.locate(0, error))? {
                return Ok(header);
            }
        }
        Err(unfinished().in_file(name).at_line(text.border().record + 1))
    }

    /// True after the last line.
    fn add_line(&mut self, line: &str) -> Result<bool> {
        let line = line.trim();
        if line.is_empty() {
            return Ok(false);
        }
        if self.text.is_empty() && !line.starts_with("##fileformat=VCF") {
            let message = format!("a VCF starts with ##fileformat=VCF, not {}", quoted(line));
            return Err(malformed(message));
        }
        let Some(meta) = line.strip_prefix("##") else {
            let columns: Vec<_> = line.split('\t').map(str::trim).collect();
            self.add_columns(columns.iter().copied())?;
            self.text.extend([&columns.join("\t"), "\n"]);
            return Ok(true);
        };
        if let Some((key @ ("contig" | "FILTER" | "INFO" | "FORMAT"), body)) = meta.split_once('=')
        {
            self.declare(key, body.trim())?;
        }
        self.text.extend([line, "\n"]);
        Ok(false)
    }

    fn add_columns<'a>(&mut self, mut columns: impl Iterator<Item = &'a str>) -> Result<()> {
        for (index, expected) in COLUMNS.into_iter().enumerate() {
            let found = columns.next();
            if found != Some(expected) && (found, index) != (None, SITE_COLUMNS) {
                let (found, number) = (quoted(found.unwrap_or_default()), index + 1);
                let message = format!("column {number} of the header is {found}, not {expected}");
                return Err(malformed(message)
                    .with_hint("## lines are followed by the #CHROM line, with tabs in it"));
            }
        }
        let mut seen = Names::default();
        for sample in columns {
            if sample.is_empty() || !seen.insert(sample) {
                let message = format!("the sample name {} is empty or repeated", quoted(sample));
                return Err(malformed(message));
            }
            self.samples.push(sample.into());
        }
        Ok(())
    }

    /// As in htslib, the first declaration of a name counts.
    fn declare(&mut self, key: &str, body: &str) -> Result<()> {
        let body = body.strip_prefix('<').and_then(|body| body.strip_suffix('>'));
        let body = body.ok_or_else(|| malformed(format!("expected ##{key}=<ID=...>")))?;
        let required =
            |name| attribute(body, name).ok_or_else(|| malformed(format!("##{key} has no {name}")));
        let id = required("ID")?;
        let kind = match (key, id) {
            ("contig", _) => return self.add_contig(id, attribute(body, "length")),
            ("FILTER", _) => {
                self.filters.insert(id);
                return Ok(());
            }
            ("INFO", "END") => Kind::End,
            ("FORMAT", "GT") => Kind::Genotype,
            ("FORMAT", "GL") => Kind::Likelihoods,
            ("FORMAT", "PL") => Kind::PhredLikelihoods,
            _ => match required("Type")? {
                "Integer" => Kind::Integer,
                "Float" => Kind::Float,
                "String" | "Character" => Kind::Text,
                "Flag" if key == "INFO" => Kind::Flag,
                other => return Err(malformed(format!("{key} has no Type {}", quoted(other)))),
            },
        };
        let declared = if key == "INFO" { &mut self.info } else { &mut self.format };
        if declared.names.insert(id) {
            declared.kinds.push(kind);
        }
        Ok(())
    }

    fn add_contig(&mut self, name: &str, length: Option<&str>) -> Result<()> {
        let parse = |text: &str| {
            text.parse().map_err(|_| malformed(format!("{} is no length", quoted(text))))
        };
        match self.contigs.position(name) {
            Some(_) => Ok(()),
            None => self.contigs.push(name, length.map(parse).transpose()?),
        }
    }
}

impl FromStr for Header {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_lines(text.lines())
    }
}

fn unfinished() -> Error {
    Error::new(ErrorKind::Truncated, "the text ends before the #CHROM line of a VCF header")
}

/// The value of `name` among `key=value` pairs. Commas within quotes do not part them.
fn attribute<'a>(pairs: &'a str, name: &str) -> Option<&'a str> {
    let (mut in_quotes, mut escaped) = (false, false);
    let parts_pairs = |character| {
        in_quotes ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        character == ',' && !in_quotes
    };
    let mut pairs = pairs.split(parts_pairs).filter_map(|pair| pair.split_once('='));
    let (_, value) = pairs.find(|(key, _)| key.trim() == name)?;
    Some(value.trim().trim_matches('"')).filter(|value| !value.is_empty())
}
