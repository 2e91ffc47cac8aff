//! Headers made from others: with more declarations, or for the lines of several files.

use foldhash::{HashMap, HashSet};

use super::{Declaration, FieldType, Header, Section};
use crate::{Contigs, Error, ErrorKind, Result, quoted};

/// The declarations that DeepVariant 1.9.0 always writes, and those that any release may add.
pub(super) const DEEPVARIANT: &str = include_str!("deepvariant.vcf");
pub(super) const DEEPVARIANT_OPTIONAL: &str = include_str!("deepvariant_optional.vcf");

/// The `##` lines of a header, while they are changed.
pub(super) struct HeaderLines<'a> {
    lines: Vec<String>,
    columns: &'a str,
}

impl<'a> HeaderLines<'a> {
    pub(super) fn of(header: &'a Header) -> Self {
        let mut lines = header.text().lines();
        Self {
            columns: lines.next_back().unwrap_or_default(),
            lines: lines.map(Into::into).collect(),
        }
    }

    pub(super) fn finish(self) -> Result<Header> {
        Header::from_lines(self.lines.iter().map(String::as_str).chain([self.columns]))
    }

    fn find(&self, key: &str, id: &str) -> Option<(usize, Declaration<'_>)> {
        let prefix = format!("##{key}=");
        let of_key = self.lines.iter().enumerate().filter(|(_, line)| line.starts_with(&prefix));
        let mut declared =
            of_key.filter_map(|(place, line)| Some((place, Declaration::parse(line)?)));
        declared.find(|(_, declared)| declared.id == id)
    }

    /// Adds a line after the last of its key.
    pub(super) fn add(&mut self, line: &str) {
        let prefix = line.split_inclusive('=').next().unwrap_or(line);
        let last = self.lines.iter().rposition(|known| known.starts_with(prefix));
        let place = match Declaration::parse(line).map(|declared| (declared.key, declared.id)) {
            // DeepVariant has it with the other fields of methylation.
            Some(("FORMAT", "MI")) => self.find("FORMAT", "MT").map(|(place, _)| place).or(last),
            _ => last,
        };
        self.lines.insert(place.map_or(self.lines.len(), |place| place + 1), line.into());
    }

    pub(super) fn retype(&mut self, section: Section, name: &str, field: FieldType) {
        if let Some((place, declared)) = self.find(section.name(), name) {
            let [number, kind] = field.attributes();
            let changes = [("Number", Some(&*number)), ("Type", Some(&*kind))];
            self.lines[place] = declared.with_attributes(&changes);
        }
    }

    /// Lists these contigs where the first was, each with the line that it had.
    fn set_contigs(&mut self, contigs: &Contigs, others: &Header) {
        let is_contig = |line: &String| line.starts_with("##contig=");
        let place = self.lines.iter().position(is_contig).unwrap_or(self.lines.len());
        let old = Vec::from_iter(self.lines.extract_if(.., |line| is_contig(line)));
        let old = old.iter().map(String::as_str).chain(others.text().lines()).rev();
        let old = old.filter_map(Declaration::parse).filter(|it| it.key == "contig");
        let old: HashMap<_, _> = old.map(|declared| (declared.id, declared.line)).collect();
        let line = |(name, length): (&str, _)| match (old.get(name), length) {
            (Some(&line), _) => line.into(),
            (None, Some(length @ 1..)) => format!("##contig=<ID={name},length={length}>"),
            (None, _) => format!("##contig=<ID={name}>"),
        };
        self.lines.splice(place..place, contigs.iter().map(line));
    }
}

impl Header {
    /// The same header with a line for each of these contigs, which must include its own.
    pub(crate) fn with_contigs(&self, contigs: &Contigs) -> Result<Self> {
        let mut lines = HeaderLines::of(self);
        lines.set_contigs(contigs, self);
        lines.finish()
    }

    /// The same header with these of DeepVariant's optional filters and fields.
    pub(crate) fn with_deepvariants<'a>(
        self,
        ids: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self> {
        let mut lines = HeaderLines::of(&self);
        for id in ids {
            let mut optional = DEEPVARIANT_OPTIONAL.lines().filter_map(Declaration::parse);
            if let Some(wanted) = optional.find(|declared| declared.id == id)
                && lines.find(wanted.key, id).is_none()
            {
                lines.add(wanted.line);
            }
        }
        lines.finish()
    }

    /// A header that is true of the lines of both, with this one's samples. A field that they
    /// declare differently gets a type for the values of both.
    pub(crate) fn merged(self, other: &Self) -> Result<Self> {
        if self.text() == other.text() {
            return Ok(self);
        }
        let mut lines = HeaderLines::of(&self);
        let mut known: HashSet<_> = self.text().lines().map(identity).collect();
        for line in other.text().lines().filter(|line| line.starts_with("##")) {
            let (key, id) = identity(line);
            if key == "fileformat" && line > lines.lines[0].as_str() {
                lines.lines[0] = line.into();
            } else if key != "contig" && known.insert((key, id)) {
                lines.add(line);
            } else if let Some(section) = Section::of_key(key)
                && let Some(ours) = self.fields(section).get(id.as_bytes())
                && let Some(theirs) = other.fields(section).get(id.as_bytes())
                && ours.common(theirs) != ours
            {
                lines.retype(section, id, ours.common(theirs));
            }
        }
        if !self.contigs().iter().eq(other.contigs().iter()) {
            check_lengths(self.contigs(), other.contigs())?;
            let both = [self.contigs(), other.contigs()];
            lines.set_contigs(&Contigs::in_common_order(&both, &both)?, other);
        }
        lines.finish()
    }
}

/// A line's key, and its ID if it has one.
fn identity(line: &str) -> (&str, &str) {
    let key = || line.trim_start_matches('#').split('=').next().unwrap_or_default();
    Declaration::parse(line).map_or_else(|| (key(), ""), |declared| (declared.key, declared.id))
}

fn check_lengths(earlier: &Contigs, contigs: &Contigs) -> Result<()> {
    let differing = contigs.iter().find_map(|(name, length)| {
        let (length, earlier) = (length?, earlier.length(earlier.position(name)?)?);
        (length != earlier).then_some((quoted(name), length, earlier))
    });
    differing.map_or(Ok(()), |(name, length, earlier)| {
        let message =
            format!("contig {name} has {length} bases, but {earlier} in an earlier input");
        Err(Error::new(ErrorKind::Schema, message)
            .with_hint("the inputs are of different references"))
    })
}
