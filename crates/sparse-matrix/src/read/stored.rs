//! One stored matrix: its files, and what its `.mtd` and headers declare.

use std::io::{self, BufReader};

use feedline_io::{CHUNK_BYTES, Compression, Decompressor, Input, Span};

use super::measure::measure;
use crate::cell::Tally;
use crate::format::uncompressed_head;
use crate::sequence::{self, PartFile, SequenceHeader};
use crate::text::{Banner, TextChunks};
use crate::{
    BlockGrid, Context, Duplicates, Error, ErrorKind, InputSet, MatrixFormat, MatrixReadOptions,
    Metadata, Result, malformed, metadata, unsupported, usage,
};

/// The shape that stands for an unknown one while the data is measured.
pub(super) const UNBOUNDED: (u64, u64) = (i64::MAX as u64, i64::MAX as u64);

#[derive(Debug)]
pub(super) struct StoredMatrix {
    /// The file or folder, for faults that lie in no one part.
    pub name: String,
    pub parts: Vec<PartFile>,
    pub format: MatrixFormat,
    pub shape: (u64, u64),
    pub block_size: Option<(u32, u32)>,
    pub metadata: Option<Metadata>,
    /// That of the first part.
    pub header: Option<SequenceHeader>,
    pub banner: Option<Banner>,
    /// The entries that the parts must hold together.
    pub declared: Option<u64>,
    /// Whether the data is dense enough to be held that way.
    pub is_dense: bool,
    pub options: MatrixReadOptions,
}

/// The inputs that make up one matrix.
pub(super) struct MatrixFiles {
    pub inputs: Vec<Input>,
    pub mtd: Option<Input>,
}

/// Neighbouring inputs are parts of one matrix, unless a `.mtd` or a banner sets them apart.
pub(super) fn group(inputs: &InputSet) -> Result<Vec<MatrixFiles>> {
    let mut groups: Vec<MatrixFiles> = Vec::new();
    let mut finder = metadata::MtdFinder::default();
    for input in inputs.iter() {
        let mtd = finder.find(input)?;
        let starts_matrix = |last: &MatrixFiles| -> Result<bool> {
            Ok(last.mtd.as_ref().map(Input::name) != mtd.as_ref().map(Input::name)
                || last.inputs[0].name() == input.name()
                || mtd.is_none() && crate::text::has_banner(&uncompressed_head(input)?))
        };
        match groups.last_mut() {
            Some(last) if !starts_matrix(last)? => last.inputs.push(input.clone()),
            _ => groups.push(MatrixFiles { inputs: vec![input.clone()], mtd }),
        }
    }
    Ok(groups)
}

impl StoredMatrix {
    /// Matrix Market's readers add a repeated cell. Those of the other formats disagree.
    pub(super) fn duplicates(&self) -> Duplicates {
        let usual = if self.banner.is_some() { Duplicates::Sum } else { Duplicates::Error };
        self.options.duplicates.unwrap_or(usual)
    }

    pub(super) fn open(
        files: &MatrixFiles,
        options: &MatrixReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let read = |mtd| Metadata::read_checking(mtd, options.checksums, context);
        let given = options.metadata.clone().map(Ok);
        let metadata = given.or_else(|| files.mtd.as_ref().map(read)).transpose()?;
        let name = match (&files.mtd, &files.inputs[..]) {
            (Some(mtd), [_, _, ..]) => mtd.name().rsplit_once('.').unwrap_or_default().0.into(),
            (None, [first, _, ..]) => format!("{} and the other parts", first.name()),
            (_, inputs) => inputs[0].name().into(),
        };
        let parts = files.inputs.iter().map(|input| open_part(input, options, context));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let first = parts.iter().find(|part| part.size() > 0).unwrap_or(&parts[0]).checked()?;
        let format =
            choose_format(&first, metadata.as_ref(), options).map_err(|e| e.in_file(&name))?;
        let mut stored = Self {
            name,
            parts,
            format,
            shape: UNBOUNDED,
            block_size: metadata.as_ref().and_then(|metadata| metadata.block_size),
            declared: metadata.as_ref().and_then(|metadata| metadata.nnz),
            metadata,
            header: None,
            banner: None,
            is_dense: false,
            options: options.clone(),
        };
        stored.read_start(&first, context)?;
        stored.settle_shape(context).map_err(|error| error.in_file(&stored.name))?;
        Ok(stored)
    }

    fn read_start(&mut self, first: &Input, context: &Context) -> Result<()> {
        if self.format.is_binary() {
            let header = SequenceHeader::read(first)?;
            (self.format, self.header) = (header.format, Some(header));
            return Ok(());
        }
        let chunks = TextChunks::open(first, Span::whole(0), self.format, context)?;
        // A failed export looks like this. With a declared count, that decides.
        if chunks.is_bare() && self.declared.is_none() && self.size() == first.size().unwrap_or(0) {
            let error = Error::new(ErrorKind::Truncated, "the file has no entry");
            return Err(error
                .in_file(first.name())
                .with_hint("a matrix of zeros is the line `0 0 0`"));
        }
        self.banner = chunks.banner;
        if let Some(banner) = self.banner {
            (self.format, self.declared) = (MatrixFormat::MatrixMarket, Some(banner.entries));
        }
        if self.options.decimal_comma.is_none() && chunks.show_decimal_commas() {
            context.note(format!("{}: read with decimal commas", self.name));
            self.options.decimal_comma = Some(true);
        }
        Ok(())
    }

    fn settle_shape(&mut self, context: &Context) -> Result<()> {
        let in_mtd = self.metadata.as_ref().and_then(|mtd| mtd.rows.zip(mtd.columns));
        let given = self.options.shape.or(in_mtd);
        if let Some((banner, given)) = self.banner.zip(given).filter(|(b, given)| b.shape != *given)
        {
            let by = if self.options.shape.is_some() { "`shape=`" } else { "the .mtd" };
            let ((rows, columns), (other_rows, other_columns)) = (banner.shape, given);
            return Err(malformed(format!(
                "the size line says {rows} x {columns}, but {by} says {other_rows} x {other_columns}"
            )));
        }
        let shape = self.banner.map(|banner| banner.shape).or(given);
        self.shape = BlockGrid::new(shape.unwrap_or(UNBOUNDED), (1, 1))?.shape();
        let has_blocks = self.format == MatrixFormat::BinaryBlock;
        self.block_size = self.block_size.filter(|_| has_blocks);
        let mut entries = self.declared;
        if shape.is_none() || has_blocks && self.block_size.is_none() {
            let measured = measure(self, context)?;
            (self.block_size, entries) = (measured.block_size, Some(measured.entries));
            if shape.is_none() {
                let mtd = self.metadata.clone().unwrap_or_default();
                self.shape =
                    (mtd.rows.unwrap_or(measured.shape.0), mtd.columns.unwrap_or(measured.shape.1));
                context.note(format!(
                    "{}: no .mtd gives the shape, so it is taken as {} x {}; zero rows or columns \
                     at the end, and lost data, cannot be seen (see `shape=`)",
                    self.name, self.shape.0, self.shape.1
                ));
            }
        }
        self.is_dense = self.looks_dense(entries);
        Ok(())
    }

    /// A count that the size of the files makes absurd is not believed.
    fn looks_dense(&self, entries: Option<u64>) -> bool {
        const BEST_RATIO: f64 = 1000.0;
        let (cells, bytes) = (self.shape.0 as f64 * self.shape.1 as f64, self.size() as f64);
        let entries = match entries {
            Some(entries) => entries as f64,
            None if self.block_size.is_some() => bytes / 12.0,
            None => bytes / 32.0,
        };
        cells > 0.0 && entries >= 0.4 * cells && entries <= BEST_RATIO * bytes
    }

    pub(super) fn size(&self) -> u64 {
        self.parts.iter().map(PartFile::size).sum()
    }

    pub(super) fn grid(&self) -> Option<BlockGrid> {
        BlockGrid::new(self.shape, self.block_size?).ok()
    }

    pub(super) fn all_parts(&self) -> Vec<Span> {
        (0..self.parts.len()).map(Span::whole).collect()
    }

    /// The header of a binary part, or `None` for an empty file or one that salvage drops.
    pub(super) fn header_of(
        &self,
        part: &PartFile,
        context: &Context,
    ) -> Result<Option<SequenceHeader>> {
        if part.size() == 0 {
            return Ok(None);
        }
        let header =
            part.checked().and_then(|input| SequenceHeader::read(&input)).and_then(|header| {
                if header.format == self.format {
                    return Ok(header);
                }
                let message = format!(
                    "expected {} like the first part, found {}",
                    self.format, header.format
                );
                Err(malformed(message).in_file(part.name()))
            });
        header.map(Some).or_else(|error| {
            super::drop_or_fail(error, "the file", self.options.salvage, context).map(|()| None)
        })
    }

    /// Holds all that was found against what was declared.
    pub(super) fn check_tally(&self, tally: Tally, context: &Context) -> Result<()> {
        let entries = tally.nonzeros + tally.zeros;
        match (self.declared, self.banner) {
            (Some(declared), Some(_)) if declared != entries => {
                self.miscounted(entries, "", context)
            }
            (Some(declared), None) if declared != tally.nonzeros && declared != entries => {
                self.miscounted(tally.nonzeros, "", context)
            }
            _ => Ok(()),
        }
    }

    /// `bound` says in words whether `found` is exact.
    pub(super) fn miscounted(&self, found: u64, bound: &str, context: &Context) -> Result<()> {
        let declared = self.declared.unwrap_or(0);
        let (by, what) = match self.banner {
            Some(_) => ("the size line", "entries"),
            None => ("the .mtd", "non-zeros"),
        };
        let message = format!("{by} declares {declared} {what}, but there are {bound}{found}");
        if self.options.salvage {
            context.note(format!("{}: {message}", self.name));
            return Ok(());
        }
        let (kind, cause) = if found < declared {
            (ErrorKind::Truncated, "a file was cut short, or a part is lost")
        } else {
            (ErrorKind::Malformed, "it was written for other data")
        };
        let hint = format!("{cause}; `salvage=true` reads what is there");
        Err(Error::new(kind, message).in_file(&self.name).with_hint(hint))
    }
}

/// A part that can be read at any offset, and again.
fn open_part(input: &Input, options: &MatrixReadOptions, context: &Context) -> Result<PartFile> {
    let part = PartFile::new(input.spooled(context)?, options.checksums)?;
    let is_wrapped = Compression::detect(&part.input.head(Compression::HEAD)?) != Compression::None;
    if !is_wrapped || !uncompressed_head(&part.input)?.starts_with(sequence::MAGIC) {
        return Ok(part);
    }
    let stream = Decompressor::new(part.checked()?.open(context)?);
    let mut file = feedline_io::temp_file(context)?;
    io::copy(&mut BufReader::with_capacity(CHUNK_BYTES, stream), &mut file)
        .map_err(|error| Error::from(error).in_file(input.name()))?;
    PartFile::new(Input::from_read_at(input.name(), file)?, false)
}

fn choose_format(
    first: &Input,
    metadata: Option<&Metadata>,
    options: &MatrixReadOptions,
) -> Result<MatrixFormat> {
    let head = uncompressed_head(first)?;
    let is_binary = head.starts_with(&sequence::MAGIC[..3]) && head.get(3).is_none_or(|&v| v < 9);
    let shown = MatrixFormat::from_head(&head).or(is_binary.then_some(MatrixFormat::BinaryBlock));
    if let Some((shown, asked)) = shown.zip(options.format)
        && shown.is_binary() != asked.is_binary()
    {
        return Err(
            usage(format!("expected {asked}, found {shown}")).with_hint("leave out `from=`")
        );
    }
    let declared = metadata.and_then(MatrixFormat::declared_in);
    match (shown.or(options.format).or(declared), metadata.and_then(|mtd| mtd.format)) {
        (Some(format), _) => Ok(format),
        (None, Some(other)) => Err(unsupported(format!("the .mtd says {other}, which is a table"))),

        (None, None) => Ok(MatrixFormat::Ijv),
    }
}
