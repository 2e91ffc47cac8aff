//! From lines to the rows of a batch.

use std::ops::Range;

use feedline_columns::{Batch, Column, StringsBuilder, Validity, Values};
use feedline_io::text::parse_f64;

use super::cells::{Cells, Genotypes};
use super::columns::{Columns, Role};
use crate::vcf::{Count, FieldType, Kind, MISSING, Section, VcfLine, expected, items};
use crate::{Error, ErrorKind, Header, Result, malformed, quoted};

const TEXT: FieldType = FieldType { kind: Kind::Text, count: Count::Fixed(1) };
const TEXTS: FieldType = FieldType { kind: Kind::Text, count: Count::Any };
const FLOAT: FieldType = FieldType { kind: Kind::Float, count: Count::Fixed(1) };

/// A FORMAT field's cells, and the rows that have it.
struct SampleCells {
    cells: Cells,
    is_list: bool,
    rows: Vec<usize>,
}

/// Where a sample's field goes.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Skipped,
    Genotype,
    Format(usize),
}

pub(super) struct RowBuilder<'a> {
    columns: &'a Columns,
    rows: usize,
    lines: StringsBuilder,
    bases: [Vec<i64>; 2],
    site: Vec<(Role, Cells)>,
    /// For each field of the header, if it is wanted.
    info: Vec<Option<Cells>>,
    format: Vec<Option<SampleCells>>,
    genotypes: Option<Genotypes>,
    /// The last line's FORMAT, and its fields up to the last that is wanted.
    format_text: Vec<u8>,
    slots: Vec<Slot>,
}

impl<'a> RowBuilder<'a> {
    pub(super) fn new(columns: &'a Columns) -> Self {
        let Header { info, format, .. } = &columns.header;
        let mut this = Self {
            columns,
            rows: 0,
            lines: StringsBuilder::new(),
            bases: Default::default(),
            site: Vec::new(),
            info: info.types.iter().map(|_| None).collect(),
            format: format.types.iter().map(|_| None).collect(),
            genotypes: None,
            format_text: Vec::new(),
            slots: Vec::new(),
        };
        for &role in &columns.roles {
            match role {
                Role::Line | Role::Position | Role::End => {}
                Role::Alternates => this.site.push((role, Cells::new(TEXTS))),
                Role::Quality => this.site.push((role, Cells::new(FLOAT))),
                Role::Info(place) => this.info[place] = Some(Cells::new(info.types[place])),
                Role::Format(place) => {
                    let (cells, is_list) =
                        (Cells::new(format.types[place]), format.types[place].is_list());
                    this.format[place] = Some(SampleCells { cells, is_list, rows: Vec::new() });
                }
                Role::Alleles | Role::Phased | Role::Dosage => {
                    this.genotypes = Some(Genotypes::new(columns.genotypes))
                }
                _ => this.site.push((role, Cells::new(TEXT))),
            }
        }
        this
    }

    /// Adds the row of a line that covers these bases.
    pub(super) fn push(&mut self, text: &[u8], bases: Range<i64>) -> Result<()> {
        let line = VcfLine::split(text);
        if self.columns.roles.first() == Some(&Role::Line) {
            self.lines.push(text);
        }
        self.bases[0].push(bases.start + 1);
        self.bases[1].push(bases.end);
        for (role, cells) in &mut self.site {
            let text = match role {
                Role::Contig => line.contig,
                Role::Names => line.names,
                Role::Reference => line.reference,
                Role::Filters => line.filters,
                Role::Quality => line.quality,
                _ => {
                    items(line.alternates, b',').try_for_each(|allele| cells.push_item(allele))?;
                    cells.end_list(false);
                    continue;
                }
            };
            let pushed = cells.push(if text.is_empty() { MISSING } else { text });
            pushed.map_err(|_| expected("a number", text, "QUAL"))?;
        }
        if self.columns.is_whole || self.info.iter().any(Option::is_some) {
            self.push_info(&line)?;
        }
        if !self.columns.header.samples().is_empty() {
            self.push_samples(&line)?;
        }
        self.rows += 1;
        Ok(())
    }

    fn place_of(&self, section: Section, name: &[u8]) -> Result<Option<usize>> {
        let place = self.columns.header.fields(section).names.find(name);
        if place.is_none() && self.columns.is_whole {
            let message = format!(
                "neither the header nor the first records have the {} field {}",
                section.name(),
                quoted(name)
            );
            return Err(Error::new(ErrorKind::SchemaChanged, message));
        }
        Ok(place)
    }

    fn push_info(&mut self, line: &VcfLine<'_>) -> Result<()> {
        for (name, value) in line.info_fields() {
            let Some(cells) =
                self.place_of(Section::Info, name)?.and_then(|place| self.info[place].as_mut())
            else {
                continue;
            };
            let pushed = if cells.len() <= self.rows {
                cells.fill_to(self.rows);
                cells.push(value.unwrap_or_default())
            } else {
                check_repeated(line, name, value)
            };
            pushed.map_err(|error| {
                error.in_column(format_args!("info.{}", String::from_utf8_lossy(name)))
            })?;
        }
        Ok(())
    }

    fn find_slots(&mut self, format: &[u8]) -> Result<()> {
        self.slots.clear();
        for name in items(format, b':') {
            let slot = match self.place_of(Section::Format, name)? {
                Some(_) if name == b"GT" && self.genotypes.is_some() => Slot::Genotype,
                Some(place) if self.format[place].is_some() => Slot::Format(place),
                _ => Slot::Skipped,
            };
            if slot != Slot::Skipped && self.slots.contains(&slot) {
                return Err(expected("each field once", format, "FORMAT"));
            }
            self.slots.push(slot);
        }
        while self.slots.pop_if(|slot| *slot == Slot::Skipped).is_some() {}
        format.clone_into(&mut self.format_text);
        Ok(())
    }

    fn push_samples(&mut self, line: &VcfLine<'_>) -> Result<()> {
        if self.format_text != line.format {
            self.find_slots(line.format)?;
        }
        let samples = self.columns.header.samples();
        for slot in &self.slots {
            match (*slot, &mut self.genotypes) {
                (Slot::Format(place), _) => self.format[place]
                    .iter_mut()
                    .for_each(|it| it.start_row(self.rows, samples.len())),
                (Slot::Genotype, Some(genotypes)) => genotypes.fill_to(self.rows * samples.len()),
                _ => {}
            }
        }
        let mut rest = line.samples;
        for sample in samples.iter().filter(|_| !self.slots.is_empty()) {
            // Whether the sample has a field left. Those that it leaves off are missing.
            let mut has_more = true;
            for slot in &self.slots {
                let is_done = has_more
                    && *slot == Slot::Genotype
                    && self.genotypes.as_mut().is_some_and(|it| it.push_usual(rest));
                let mut text = MISSING;
                if has_more {
                    let end = || {
                        rest.iter()
                            .position(|byte| matches!(byte, b':' | b'\t'))
                            .unwrap_or(rest.len())
                    };
                    let end = if is_done { 3 } else { end() };
                    (text, has_more) = (&rest[..end], rest.get(end) == Some(&b':'));
                    rest = rest.get(end + 1..).unwrap_or_default();
                }
                let pushed = match (*slot, &mut self.genotypes) {
                    (Slot::Genotype, Some(genotypes)) if !is_done => genotypes.push(text),
                    (Slot::Format(place), _) => {
                        self.format[place].as_mut().map_or(Ok(()), |it| it.cells.push(text))
                    }
                    _ => Ok(()),
                };
                pushed.map_err(|error| error.in_column(sample))?;
            }
            if has_more {
                let end = memchr::memchr(b'\t', rest).unwrap_or(rest.len());
                if self.columns.is_whole && !matches!(&rest[..end], b"" | MISSING) {
                    return Err(expected("no more fields than FORMAT names", &rest[..end], sample));
                }
                rest = rest.get(end + 1..).unwrap_or_default();
            }
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Batch> {
        let Self {
            columns,
            rows,
            mut lines,
            bases: [mut positions, mut ends],
            site,
            mut info,
            mut format,
            mut genotypes,
            ..
        } = self;
        let (samples, shape) = (columns.header.samples().len(), columns.genotypes);
        genotypes.iter_mut().for_each(|genotypes| genotypes.fill_to(rows * samples));
        let mut site = site.into_iter();
        let column = |role: &Role| match (*role, &genotypes) {
            (Role::Line, _) => {
                Some(Ok(Column::scalars(Values::Bytes(std::mem::take(&mut lines).finish()))))
            }
            (Role::Position, _) => Some(Ok(Column::scalars(std::mem::take(&mut positions)))),
            (Role::End, _) => Some(Ok(Column::scalars(std::mem::take(&mut ends)))),
            (Role::Info(place), _) => info[place].take().map(|mut cells| {
                cells.fill_to(rows);
                cells.into_column()
            }),
            (Role::Format(place), _) => {
                format[place].take().map(|cells| cells.into_column(rows, samples))
            }
            (Role::Alleles, Some(Genotypes { alleles, .. })) => {
                let narrow = || Vec::from_iter(alleles.iter().map(|&allele| allele as i8)).into();
                let values: Values = if shape.is_wide { alleles.clone().into() } else { narrow() };
                Some(Column::dense(values, rows, &[samples, shape.ploidy]))
            }
            (Role::Phased, Some(genotypes)) => {
                Some(Column::dense(genotypes.phased.clone(), rows, &[samples]))
            }
            (Role::Dosage, Some(genotypes)) => {
                Some(Column::dense(genotypes.dosages(), rows, &[samples]))
            }
            _ => site.next().map(|(_, cells)| cells.into_column()),
        };
        let built = columns.roles.iter().filter_map(column).collect::<Result<_>>()?;
        Batch::new(columns.schema.clone(), built, rows)
    }
}

impl SampleCells {
    /// An array has its room even in a row that lacks the field.
    fn start_row(&mut self, row: usize, samples: usize) {
        self.rows.push(row);
        self.fill_arrays(row * samples);
    }

    fn fill_arrays(&mut self, cells: usize) {
        while !self.is_list && self.cells.len() < cells {
            self.cells.push_filler();
        }
    }

    fn into_column(mut self, rows: usize, samples: usize) -> Result<Column> {
        self.fill_arrays(rows * samples);
        let mut present = self.rows.iter().peekable();
        let has_field = Vec::from_iter((0..rows).map(|row| present.next_if_eq(&&row).is_some()));
        let column = if self.is_list {
            let ends = has_field.iter().scan(0, |end, &has_field| {
                *end += i64::from(has_field) * samples as i64;
                Some(*end)
            });
            self.cells.into_column()?.nest(Vec::from_iter([0].into_iter().chain(ends)))?
        } else {
            let (values, validity) = self.cells.into_values();
            Column::dense(values, rows, &[samples])?.with_item_validity(0, validity)
        };
        Ok(column.with_validity(Validity::from_iter(has_field)))
    }
}

/// A field may come twice only with the same value.
#[cold]
fn check_repeated(line: &VcfLine<'_>, name: &[u8], value: Option<&[u8]>) -> Result<()> {
    let first = line.info_fields().find(|(other, _)| *other == name).and_then(|(_, first)| first);
    let number = |text: Option<&[u8]>| parse_f64(text?);
    if first == value || number(first).is_some_and(|first| Some(first) == number(value)) {
        return Ok(());
    }
    let [first, value] = [first, value].map(|text| quoted(text.unwrap_or_default()));
    Err(malformed(format!("the field comes twice, as {first} and as {value}")))
}
