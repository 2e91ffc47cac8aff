//! Which columns a header gives.

use feedline_columns::{DataType, Field, Layout, Schema};

use crate::vcf::GenotypeShape;
use crate::{Header, Result};

/// What a column holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Line,
    Contig,
    Position,
    End,
    Names,
    Reference,
    Alternates,
    Quality,
    Filters,
    /// A field, by its place in the header.
    Info(usize),
    Format(usize),
    Alleles,
    Phased,
    Dosage,
}

/// The columns that are decoded.
pub(super) struct Columns {
    pub(super) schema: Schema,
    /// Whether a wanted column may be a field that later records have.
    pub(super) lacks_wanted: bool,
    pub(super) roles: Vec<Role>,
    pub(super) header: Header,
    pub(super) genotypes: GenotypeShape,
    /// Whether every field is wanted, so that one that the header lacks would be lost.
    pub(super) is_whole: bool,
}

impl Columns {
    pub(super) fn new(
        header: &Header,
        genotypes: GenotypeShape,
        wanted: Option<&[String]>,
        with_lines: bool,
    ) -> Result<Self> {
        let all = all_columns(header, genotypes);
        let names = Schema::new(all.iter().map(|(_, field)| field.clone()))?;
        let mut is_wanted =
            Vec::from_iter(all.iter().map(|(role, _)| wanted.is_none() && *role != Role::Dosage));
        let mut lacks_wanted = false;
        for name in wanted.unwrap_or_default() {
            match names.find(name) {
                Ok(place) => is_wanted[place] = true,
                // The caller's choice of columns will report it, and suggest another.
                Err(_) => {
                    lacks_wanted |= name.starts_with("info.") || name.starts_with("format.");
                    is_wanted.fill(true);
                }
            }
        }
        let line =
            with_lines.then(|| (Role::Line, Field::new("#line", DataType::Bytes, Layout::SCALAR)));
        let kept = all
            .into_iter()
            .zip(is_wanted)
            .filter_map(|(column, is_wanted)| is_wanted.then_some(column));
        let (roles, fields): (Vec<_>, Vec<_>) = line.into_iter().chain(kept).unzip();
        let (header, is_whole) = (header.clone(), wanted.is_none());
        Ok(Self { schema: Schema::new(fields)?, lacks_wanted, roles, header, genotypes, is_whole })
    }
}

fn all_columns(header: &Header, genotypes: GenotypeShape) -> Vec<(Role, Field)> {
    let site = [
        (Role::Contig, "chrom", DataType::Text),
        (Role::Position, "pos", DataType::I64),
        (Role::End, "end", DataType::I64),
        (Role::Names, "id", DataType::Text),
        (Role::Reference, "ref", DataType::Text),
        (Role::Alternates, "alt", DataType::Text),
        (Role::Quality, "qual", DataType::F64),
        (Role::Filters, "filter", DataType::Text),
    ];
    let mut all = Vec::from_iter(site.map(|(role, name, data_type)| {
        let layout = if role == Role::Alternates { Layout::Ragged(1) } else { Layout::SCALAR };
        (role, Field::new(name, data_type, layout))
    }));
    for (place, (name, field)) in header.info.names.iter().zip(&header.info.types).enumerate() {
        let layout = if field.is_list() { Layout::Ragged(1) } else { Layout::SCALAR };
        all.push((
            Role::Info(place),
            Field::new(format!("info.{name}"), field.data_type(), layout),
        ));
    }
    let samples = header.samples().len();
    let each_sample = || Layout::Dense(vec![samples]);
    let fields = header.format.names.iter().zip(&header.format.types).enumerate();
    for (place, (name, field)) in fields.filter(|_| samples > 0) {
        if name == "GT" {
            let data_type = if genotypes.is_wide { DataType::I32 } else { DataType::I8 };
            all.extend([
                (
                    Role::Alleles,
                    Field::new(
                        "format.GT",
                        data_type,
                        Layout::Dense(vec![samples, genotypes.ploidy]),
                    ),
                ),
                (Role::Phased, Field::new("format.phased", DataType::Bool, each_sample())),
                (Role::Dosage, Field::new("dosage", DataType::F32, each_sample())),
            ]);
        } else {
            let layout = if field.is_list() { Layout::Ragged(2) } else { each_sample() };
            all.push((
                Role::Format(place),
                Field::new(format!("format.{name}"), field.data_type(), layout),
            ));
        }
    }
    all
}
