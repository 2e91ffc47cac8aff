//! What some records use, for a header that must declare all of it before the first is written.

use feedline_io::text::parse_f64;
use feedline_io::wire::read_str;
use feedline_io::{CHUNK_BYTES, Pipeline};

use super::header_edits::{DEEPVARIANT, DEEPVARIANT_OPTIONAL, HeaderLines};
use super::losses::is_never_written;
use super::{
    Count, Declaration, FieldType, Header, Kind, Section, VcfLine, for_each_allele, integer, items,
    split,
};
use crate::message::{Entry, FlatVariant, Scalar};
use crate::names::Names;
use crate::source::{Bytes, Form, Record, ShardFile};
use crate::{Context, Contigs, Error, ErrorKind, Input, Limit, Result};

/// A first look is at the start of so many inputs, and at so many bytes of all together.
const SAMPLED_INPUTS: usize = 16;
const SAMPLED_BYTES: usize = 512 << 10;

/// How much of the inputs is looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Look {
    /// Their start. What it misses is later an error of the kind `SchemaChanged`.
    Start,
    /// All, in a pass of its own. They cannot be pipes.
    All,
}

impl Look {
    /// Tries a job on a first look, and then on a full one if it needs that and `can_repeat`.
    pub(crate) fn try_both<T>(can_repeat: bool, job: impl Fn(Self) -> Result<T>) -> Result<T> {
        match job(Self::Start) {
            Err(error) if can_repeat && error.kind() == ErrorKind::SchemaChanged => job(Self::All),
            outcome => outcome,
        }
    }
}

/// The array that holds each genotype so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GenotypeShape {
    pub(crate) ploidy: usize,
    /// Whether an allele's number needs more than a byte.
    pub(crate) is_wide: bool,
}

impl Default for GenotypeShape {
    fn default() -> Self {
        Self { ploidy: 2, is_wide: false }
    }
}

impl GenotypeShape {
    /// Every sample gets the room of the largest genotype.
    const MOST_PLOIDY: usize = 255;

    pub(crate) fn add(&mut self, genotype: &[u8]) -> Result<()> {
        let (mut ploidy, mut highest) = (0, 0);
        for_each_allele(genotype, |allele| {
            (ploidy, highest) = (ploidy + 1, allele.index.max(highest))
        })?;
        self.widen(ploidy, highest > i8::MAX.into())
    }

    fn widen(&mut self, ploidy: usize, is_wide: bool) -> Result<()> {
        if ploidy > Self::MOST_PLOIDY {
            let message = format!("a genotype has more than {} alleles", Self::MOST_PLOIDY);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        *self = Self { ploidy: self.ploidy.max(ploidy), is_wide: self.is_wide || is_wide };
        Ok(())
    }
}

/// What the values of a field have been.
#[derive(Clone, Copy, Default)]
struct Values {
    /// Absent while all were missing.
    kind: Option<Kind>,
    is_list: bool,
}

impl Values {
    const fn one(kind: Kind) -> Self {
        Self { kind: Some(kind), is_list: false }
    }

    fn add(&mut self, other: Self) {
        *self = Self { kind: self.kind.max(other.kind), is_list: self.is_list || other.is_list };
    }

    #[inline]
    fn add_text(&mut self, text: &[u8]) {
        for (place, item) in split(text, b',').enumerate() {
            let kind = match item {
                b"." | b"" => None,
                _ if self.kind == Some(Kind::Text) => None,
                _ if integer::<i32>(item).is_some_and(|it| it >= crate::bcf::LEAST_INTEGER) => {
                    Some(Kind::Integer)
                }
                // No float would keep the digits of a long integer.
                _ if integer::<i64>(item).is_some() => Some(Kind::Text),
                _ => Some(if parse_f64(item).is_some() { Kind::Float } else { Kind::Text }),
            };
            self.add(Self { kind, is_list: place > 0 });
        }
    }

    /// The type that a field needs for these values, if it has been `declared` or not.
    fn type_for(self, declared: Option<FieldType>) -> FieldType {
        let any = if self.is_list { Count::Any } else { Count::Fixed(1) };
        match (declared, self.kind) {
            (None, Some(Kind::Flag)) => FieldType { kind: Kind::Flag, count: Count::Fixed(0) },
            (None, kind) => FieldType { kind: kind.unwrap_or(Kind::Text), count: any },
            (Some(declared), Some(Kind::Flag) | None) => declared,
            (Some(FieldType { kind: Kind::Flag, .. }), _) => {
                FieldType { kind: Kind::Text, count: any }
            }
            (Some(FieldType { kind, count }), Some(found)) => {
                // A String may have commas in it.
                let is_outgrown = kind != Kind::Text && count == Count::Fixed(1);
                FieldType { kind: kind.max(found), count: if is_outgrown { any } else { count } }
            }
        }
    }
}

#[derive(Default)]
struct FoundFields {
    names: Names,
    values: Vec<Values>,
}

impl FoundFields {
    fn place(&mut self, name: &[u8]) -> Result<usize> {
        let place = self.names.place_of(name)?;
        self.values.resize(self.values.len().max(place + 1), Values::default());
        Ok(place)
    }

    fn get(&mut self, name: &[u8]) -> Result<&mut Values> {
        self.place(name).map(|place| &mut self.values[place])
    }

    fn add_entries(
        &mut self,
        entries: &[Entry<'_>],
        scalars: &[Scalar<'_>],
        section: Section,
    ) -> Result<()> {
        for Entry { key, values } in entries {
            let scalars = &scalars[values.clone()];
            if matches!(scalars, [] | [Scalar::Bool(false)])
                || section.reserves(key)
                || is_never_written(key)
            {
                continue;
            }
            let kinds = scalars.iter().filter_map(|scalar| match scalar {
                Scalar::Bool(_) if section == Section::Info && scalars.len() == 1 => {
                    Some(Kind::Flag)
                }
                Scalar::Int(_) | Scalar::Bool(_) => Some(Kind::Integer),
                Scalar::Number(_) => Some(Kind::Float),
                Scalar::Text(_) => Some(Kind::Text),
                Scalar::Null | Scalar::Other => None,
            });
            self.get(key)?.add(Values { kind: kinds.max(), is_list: scalars.len() > 1 });
        }
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Survey {
    filters: Names,
    info: FoundFields,
    format: FoundFields,
    has_messages: bool,
    pub(crate) genotypes: GenotypeShape,
    /// Those of the first `Variant` record.
    pub(crate) samples: Option<Vec<String>>,
    /// Those of each input, in the order of its records.
    pub(crate) contigs: Vec<Contigs>,
}

impl Survey {
    /// Looks at some inputs. The fields of lines count only `with_lines`.
    pub(crate) fn add(
        &mut self,
        inputs: &[Input],
        look: Look,
        with_lines: bool,
        context: &Context,
    ) -> Result<()> {
        let inputs =
            if look == Look::All { inputs } else { &inputs[..inputs.len().min(SAMPLED_INPUTS)] };
        let most_bytes = (look == Look::Start).then(|| SAMPLED_BYTES / inputs.len().max(1));
        if look == Look::All {
            context.begin_pass(inputs.iter().map(Input::size).sum());
        }
        Pipeline::new(inputs.iter().map(Ok), context).run(
            |input| {
                let mut survey = Self::default();
                let outcome = survey.read(input, most_bytes, with_lines, context);
                // The job itself will meet the fault, after the sound records before it.
                outcome
                    .or_else(|error| if look == Look::Start { Ok(()) } else { Err(error) })
                    .map(|()| survey)
            },
            |survey| self.append(survey),
        )
    }

    fn read(
        &mut self,
        input: &Input,
        most_bytes: Option<usize>,
        with_lines: bool,
        context: &Context,
    ) -> Result<()> {
        let form = Form::of(input)?;
        if form.is_lines() && !with_lines && most_bytes.is_some() {
            return Ok(());
        }
        let stored: Bytes =
            Box::new(if most_bytes.is_some() { input.preview()? } else { input.open(context)? });
        let capacity = most_bytes.unwrap_or(CHUNK_BYTES).min(CHUNK_BYTES);
        let mut file = ShardFile::open(input.name(), form, stored, capacity, context)?;
        let (origin, mut contigs, mut bytes_read) = (file.origin.clone(), Names::default(), 0);
        while most_bytes.is_none_or(|most| bytes_read < most)
            && let Some(Record { bytes, key, place }) = file.read()?
        {
            bytes_read += bytes.len();
            let added =
                contigs.place_of(key.contig).and_then(|_| match (form.is_lines(), with_lines) {
                    (false, _) => self.add_message(bytes),
                    (true, true) => self.add_line(bytes),
                    (true, false) => Ok(()),
                });
            let fields = (self.info.values.len() + self.format.values.len()) as u64;
            added
                .and_then(|()| context.check_limit(Limit::Columns, fields))
                .map_err(|e| origin.locate(place, e))?;
        }
        self.contigs.push(Contigs::new(contigs.iter())?);
        Ok(())
    }

    fn add_line(&mut self, text: &[u8]) -> Result<()> {
        let line = VcfLine::split(text);
        items(line.filters, b';').try_for_each(|name| self.filters.place_of(name).map(drop))?;
        for (name, value) in line.info_fields() {
            let values = self.info.get(name)?;
            match value {
                Some(text) => values.add_text(text),
                None => values.add(Values::one(Kind::Flag)),
            }
        }
        let places: Vec<_> =
            items(line.format, b':').map(|name| self.format.place(name)).collect::<Result<_>>()?;
        let genotype = self.format.names.find(b"GT");
        genotype.into_iter().for_each(|place| self.format.values[place] = Values::one(Kind::Text));
        for sample in split(line.samples, b'\t') {
            for (&place, text) in places.iter().zip(split(sample, b':')) {
                if Some(place) == genotype {
                    self.genotypes.add(text)?;
                } else {
                    self.format.values[place].add_text(text);
                }
            }
        }
        Ok(())
    }

    fn add_message(&mut self, payload: &[u8]) -> Result<()> {
        let mut variant = FlatVariant::default();
        variant.decode_site(payload)?;
        variant.decode_calls()?;
        self.has_messages = true;
        if self.samples.is_none() {
            let names = variant.calls.iter().map(|call| read_str(call.sample).map(String::from));
            self.samples = Some(names.collect::<Result<_>>()?);
        }
        variant.filters.iter().try_for_each(|name| self.filters.place_of(name).map(drop))?;
        self.info.add_entries(&variant.info, &variant.values, Section::Info)?;
        self.format.add_entries(&variant.format, &variant.values, Section::Format)?;
        if variant.needs_end() {
            self.info.get(b"END")?.add(Values::one(Kind::Integer));
        }
        let is_wide = variant.alleles.iter().any(|&allele| allele > i8::MAX.into());
        variant
            .calls
            .iter()
            .try_for_each(|call| self.genotypes.widen(call.alleles.len(), is_wide))?;
        if !variant.alleles.is_empty() {
            self.format.get(b"GT")?.add(Values::one(Kind::Text));
        }
        if !variant.likelihoods.is_empty() {
            self.format.get(b"PL")?.add(Values { kind: Some(Kind::Integer), is_list: true });
        }
        Ok(())
    }

    fn append(&mut self, other: Self) -> Result<()> {
        for name in other.filters.iter() {
            self.filters.insert(name);
        }
        for (ours, theirs) in [(&mut self.info, &other.info), (&mut self.format, &other.format)] {
            for (name, &values) in theirs.names.iter().zip(&theirs.values) {
                ours.get(name.as_bytes())?.add(values);
            }
        }
        self.has_messages |= other.has_messages;
        self.samples = self.samples.take().or(other.samples);
        self.contigs.extend(other.contigs);
        self.genotypes.widen(other.genotypes.ploidy, other.genotypes.is_wide)
    }

    /// The header with a line for each contig that was found.
    pub(crate) fn with_found_contigs(&self, header: Header) -> Result<Header> {
        let known = Vec::from_iter([header.contigs()].into_iter().chain(&self.contigs));
        let all = Contigs::in_common_order(&known, &[])?;
        if all.len() > header.contigs().len() { header.with_contigs(&all) } else { Ok(header) }
    }

    /// The header with each filter and field that was found, under a type that holds its values.
    pub(crate) fn complete(&self, header: &Header) -> Result<Header> {
        let known =
            DEEPVARIANT.lines().chain(DEEPVARIANT_OPTIONAL.lines()).filter_map(Declaration::parse);
        let is_found = |Declaration { key, id, .. }: &Declaration<'_>| {
            let (found, declared) = match Section::of_key(key) {
                Some(section) => (&self.fields(section).names, &header.fields(section).names),
                None => (&self.filters, &*header.filters),
            };
            found.find(id.as_bytes()).is_some() && declared.find(id.as_bytes()).is_none()
        };
        let mut lines = HeaderLines::of(header);
        known.filter(|it| self.has_messages && is_found(it)).for_each(|it| lines.add(it.line));
        let header = lines.finish()?;

        let mut lines = HeaderLines::of(&header);
        for name in
            self.filters.iter().filter(|name| header.filters.find(name.as_bytes()).is_none())
        {
            lines.add(&declaration("FILTER", name, "")?);
        }
        for section in [Section::Info, Section::Format] {
            let FoundFields { names, values } = self.fields(section);
            for (name, values) in names.iter().zip(values) {
                let declared = header.fields(section).get(name.as_bytes());
                let needed = values.type_for(declared);
                if declared.is_none() {
                    let [number, kind] = needed.attributes();
                    lines.add(&declaration(
                        section.name(),
                        name,
                        &format!("Number={number},Type={kind},"),
                    )?);
                } else if declared != Some(needed) {
                    lines.retype(section, name, needed);
                }
            }
        }
        lines.finish()
    }

    fn fields(&self, section: Section) -> &FoundFields {
        if section == Section::Info { &self.info } else { &self.format }
    }
}

fn declaration(key: &str, id: &str, attributes: &str) -> Result<String> {
    let breaks_line = |it: char| it.is_control() || matches!(it, ',' | '"');
    if id.is_empty() || id.trim() != id || id.contains(breaks_line) {
        let message = format!("no header can declare the {key} {}", crate::quoted(id));
        return Err(Error::new(ErrorKind::Value, message));
    }
    Ok(format!("##{key}=<ID={id},{attributes}Description=\"Found in the records\">"))
}
