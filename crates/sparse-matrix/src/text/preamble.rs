//! What comes before the entries: Matrix Market's banner and size, or a title and a header.

use feedline_io::text::{TextChunk, TextReader, decode_head};
use feedline_io::{Input, Span};

use super::fields::{self, quote};
use crate::{Context, Error, ErrorKind, MatrixFormat, Result, malformed, unsupported};

/// The lines of text, such as a title and a header, that may come before the numbers.
const MOST_TITLES: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Symmetry {
    General,
    Symmetric,
    Skew,
}

/// What a Matrix Market file says about itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Banner {
    pub is_array: bool,
    pub is_pattern: bool,
    pub is_integer: bool,
    pub symmetry: Symmetry,
    pub shape: (u64, u64),
    /// The entries stored, zeros included and mirror images not.
    pub entries: u64,
}

/// The words after `%%MatrixMarket`, in lower case, if the line is a banner.
fn banner_words(line: &str) -> Option<Vec<String>> {
    let marked = line.trim_start_matches(|c| fields::is_blank(c) || c == '"').strip_prefix('%')?;
    let words = marked.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let mut words = words.filter(|word| !word.is_empty()).map(str::to_lowercase);
    (words.next()? == "matrixmarket").then(|| words.collect())
}

fn ends_as_banner(line: &str) -> bool {
    let mut words: Vec<_> = line.split_whitespace().rev().take(3).map(str::to_lowercase).collect();
    words.push("matrix".into());
    words.reverse();
    Banner::from_words(&words).is_ok()
}

/// Whether a banner is among the first lines.
pub(crate) fn has_banner(head: &[u8]) -> bool {
    let text = decode_head(&head[..head.len().min(4096)]);
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.take(MOST_TITLES + 1).any(|line| banner_words(line).is_some())
}

impl Banner {
    fn from_words(words: &[String]) -> Result<Self> {
        let word = |at: usize, allowed: &[&str]| match words.get(at).map(String::as_str) {
            Some(word) if allowed.contains(&word) => Ok(word),
            Some(word) => Err(unsupported(format!(
                "expected {} in the banner, found {}",
                allowed.join(" or "),
                quote(word)
            ))),
            None if at == 3 => Ok("general"),
            None => Err(malformed(format!("the banner lacks {}", allowed.join(" or ")))),
        };
        word(0, &["matrix"])?;
        let is_array = word(1, &["coordinate", "array"])? == "array";
        let fields = ["real", "double", "integer", "unsigned-integer", "pattern"];
        let field = word(2, &fields[..fields.len() - usize::from(is_array)])?;
        let symmetry = match word(3, &["general", "symmetric", "skew-symmetric", "hermitian"])? {
            "general" => Symmetry::General,
            "skew-symmetric" => Symmetry::Skew,
            _ => Symmetry::Symmetric,
        };
        let (is_pattern, is_integer) = (field == "pattern", field.ends_with("integer"));
        Ok(Self { is_array, is_pattern, is_integer, symmetry, shape: (0, 0), entries: 0 })
    }

    fn with_size(self, line: &str) -> Result<Self> {
        let expected = if self.is_array { 2 } else { 3 };
        let count = |field| u64::try_from(fields::whole_number(field)?).ok();
        let counts: Option<Vec<u64>> =
            fields::split(line, expected).into_iter().map(count).collect();
        let Some(counts) = counts.filter(|counts| counts.len() == expected) else {
            let wanted =
                if self.is_array { "rows and columns" } else { "rows, columns and entries" };
            return Err(malformed(format!("expected the {wanted}, found {}", quote(line.trim()))));
        };
        let (rows, columns) = (counts[0], counts[1]);
        if self.symmetry != Symmetry::General && rows != columns {
            return Err(malformed(format!("a symmetric matrix cannot be {rows} x {columns}")));
        }
        let entries = match self.symmetry {
            _ if !self.is_array => counts[2],
            Symmetry::General => rows.saturating_mul(columns),
            Symmetry::Symmetric => rows.saturating_mul(rows + 1) / 2,
            Symmetry::Skew => rows.saturating_mul(rows.saturating_sub(1)) / 2,
        };
        Ok(Self { shape: (rows, columns), entries, ..self })
    }
}

/// The lines of a file that follow its preamble.
pub(crate) struct TextChunks {
    pub banner: Option<Banner>,
    first_entry: Option<TextChunk>,
    pub reader: TextReader,
}

impl TextChunks {
    pub(crate) fn open(
        input: &Input,
        span: Span,
        format: MatrixFormat,
        context: &Context,
    ) -> Result<Self> {
        let reader = TextReader::open_span(input, span, context)?;
        let mut chunks = Self { banner: None, first_entry: None, reader };
        if span.start.offset == 0 {
            chunks.read_preamble(format, context).map_err(|error| error.in_file(input.name()))?;
        }
        Ok(chunks)
    }

    fn read_preamble(&mut self, format: MatrixFormat, context: &Context) -> Result<()> {
        let (mut banner, mut titles) = (None, 0);
        while let Some(chunk) = self.reader.read_line()? {
            let line = String::from_utf8_lossy(chunk.bytes());
            let here = |error| chunk.locate(0, error);
            if let Some(words) = banner_words(&line).filter(|_| banner.is_none()) {
                banner = Some(Banner::from_words(&words).map_err(here)?);
                continue;
            }
            // Skipped as a comment or a title, it would leave the size line to be read as an entry.
            if banner.is_none() && ends_as_banner(&line) {
                let message = format!("expected %%MatrixMarket, found {}", quote(line.trim()));
                return Err(here(malformed(message)));
            }
            let fields = fields::split(&line, 3);
            if fields.is_empty() {
                continue;
            }
            if let Some(banner) = banner {
                self.banner = Some(banner.with_size(&line).map_err(here)?);
                return Ok(());
            }
            // A line that is mostly numbers is a damaged entry, not a title.
            let numbers = fields.iter().filter(|field| fields::value(field, true).is_ok()).count();
            if 2 * numbers > fields.len() || titles == MOST_TITLES {
                self.first_entry = Some(chunk);
                break;
            }
            titles += 1;
            let (name, number) = (chunk.name(), chunk.start().record + 1);
            context.note(format!("{name}: skipped line {number}, {}", quote(line.trim())));
        }
        match (banner, format) {
            (Some(_), _) => {
                Err(Error::new(ErrorKind::Truncated, "the file ends before its size line"))
            }
            (None, MatrixFormat::MatrixMarket) => {
                Err(malformed("expected a line that starts with %%MatrixMarket")
                    .at_line(1)
                    .with_hint("for lines of row, column and value alone, pass `from=ijv`"))
            }
            (None, _) if titles > 0 && self.first_entry.is_none() => {
                Err(malformed("expected lines of row, column and value, found only text")
                    .at_line(1))
            }
            (None, _) => Ok(()),
        }
    }

    /// Whether the file has neither a banner nor an entry.
    pub(crate) fn is_bare(&self) -> bool {
        self.banner.is_none() && self.first_entry.is_none()
    }

    /// Whether the first entries have a comma that can only be a decimal one.
    pub(crate) fn show_decimal_commas(self) -> bool {
        let expected = if self.banner.is_some_and(|banner| banner.is_array) { 1 } else { 3 };
        // Damage is reported when the entries are read.
        let sample: Vec<TextChunk> = self.take(2).map_while(Result::ok).collect();
        let lines = sample.iter().flat_map(TextChunk::lines).filter(|l| l.text.contains(&b','));
        lines.filter_map(|line| str::from_utf8(line.text).ok()).any(|line| {
            fields::split(line, expected)
                .last()
                .is_some_and(|last| fields::shows_decimal_comma(last))
        })
    }
}

impl Iterator for TextChunks {
    type Item = Result<TextChunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.first_entry.take().map(Ok).or_else(|| self.reader.next())
    }
}
