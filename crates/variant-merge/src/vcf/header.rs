//! The header, which decides what each line holds.

use std::io::Read;
use std::str::FromStr;
use std::sync::Arc;

use feedline_io::text::TextReader;

use super::header_edits::DEEPVARIANT;
use super::{Declaration, FieldType, LineReader, Section};
use crate::names::Names;
use crate::source::Form;
use crate::{Context, Contigs, Error, ErrorKind, Input, Result, malformed, quoted};

const READ_BYTES: usize = 16 << 10;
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
    text: Arc<String>,
    contigs: Contigs,
    samples: Arc<Vec<String>>,
    pub(crate) filters: Arc<Names>,
    pub(crate) info: Arc<Declared>,
    pub(crate) format: Arc<Declared>,
}

/// The INFO or the FORMAT fields, in the header's order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Declared {
    pub(crate) names: Names,
    pub(crate) types: Vec<FieldType>,
}

impl Declared {
    #[inline]
    pub(crate) fn get(&self, name: &[u8]) -> Option<FieldType> {
        self.names.find(name).map(|place| self.types[place])
    }
}

impl Header {
    /// Reads the header of a VCF or a BCF, compressed or not. Any records after it are left unread.
    pub fn read(input: &Input, context: &Context) -> Result<Self> {
        let (form, start) = (Form::of(input)?.of_lines(), Box::new(input.preview()?));
        Ok(LineReader::new(start, form, input.name(), READ_BYTES, context)?.header)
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

    #[inline]
    pub(crate) fn fields(&self, section: Section) -> &Declared {
        if section == Section::Info { &self.info } else { &self.format }
    }

    /// Whether DeepVariant wrote it, by the two filters that no other caller has together.
    pub(crate) fn is_deepvariants(&self) -> bool {
        [&b"RefCall"[..], b"NoCall"].iter().all(|name| self.filters.find(name).is_some())
    }

    /// Without the text and the contigs, which are large, and which no line is parsed by.
    pub(crate) fn without_text(&self) -> Self {
        Self { text: Arc::default(), contigs: Contigs::default(), ..self.clone() }
    }

    fn empty() -> Self {
        let mut filters = Names::default();
        filters.insert("PASS");
        let (text, contigs, samples, info, format) = Default::default();
        Self { text, contigs, samples, filters: Arc::new(filters), info, format }
    }

    pub(super) fn from_lines<'a>(lines: impl Iterator<Item = &'a str>) -> Result<Self> {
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
        if !line.starts_with("##") {
            let columns: Vec<_> = line.split('\t').map(str::trim).collect();
            self.add_columns(columns.iter().copied())?;
            Arc::make_mut(&mut self.text).extend([&columns.join("\t"), "\n"]);
            return Ok(true);
        }
        Declaration::parse(line).map_or(Ok(()), |declaration| self.declare(declaration))?;
        Arc::make_mut(&mut self.text).extend([line, "\n"]);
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
            Arc::make_mut(&mut self.samples).push(sample.into());
        }
        Ok(())
    }

    /// As in htslib, the first declaration of a name counts.
    fn declare(&mut self, declaration: Declaration<'_>) -> Result<()> {
        let Declaration { key, id, .. } = declaration;
        let declared = match key {
            "contig" if self.contigs.position(id).is_none() => {
                let length = declaration.attribute("length").and_then(|text| text.parse().ok());
                return self.contigs.push(id, length);
            }
            "FILTER" => {
                Arc::make_mut(&mut self.filters).insert(id);
                return Ok(());
            }
            "INFO" => Arc::make_mut(&mut self.info),
            "FORMAT" => Arc::make_mut(&mut self.format),
            _ => return Ok(()),
        };
        if declared.names.insert(id) {
            declared.types.push(declaration.field_type());
        }
        Ok(())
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
