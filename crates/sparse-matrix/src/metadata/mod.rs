//! The `.mtd` file beside a matrix.

mod json;

use std::io::Write;

use feedline_io::Location;
use feedline_io::text::TextReader;
use feedline_io::{Input, Output, Staged};

use crate::sequence::PartFile;
use crate::{Context, InputSet, Result, malformed};

feedline_io::companions!(".mtd", ".MTD");

/// The `format` of a `.mtd`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeclaredFormat {
    /// `binary`: blocks or cells.
    Binary,
    /// `text`: ijv.
    Text,
    /// `csv`.
    Csv,
    /// `libsvm`. The label is the matrix's last column, and is counted among its columns.
    Libsvm,
    /// `mm`.
    MatrixMarket,
}

feedline_io::named!(DeclaredFormat, "format",
    Binary => "binary",
    Text => "text" | "ijv",
    Csv => "csv",
    Libsvm => "libsvm",
    MatrixMarket => "mm" | "mtx",
);

/// What a `.mtd` file says about its matrix. What it leaves out, or gives as -1, is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Metadata {
    /// The format.
    pub format: Option<DeclaredFormat>,
    /// The number of rows.
    pub rows: Option<u64>,
    /// The number of columns.
    pub columns: Option<u64>,
    /// The rows and columns of a block.
    pub block_size: Option<(u32, u32)>,
    /// The number of non-zeros. NaN is one.
    pub nnz: Option<u64>,
    /// For CSV, whether the first line holds names.
    pub header: Option<bool>,
    /// For CSV and LIBSVM, what separates fields.
    pub separator: Option<String>,
    /// For LIBSVM, what separates an index from its value.
    pub index_separator: Option<String>,
    /// For CSV, whether a field may be empty.
    pub fill: Option<bool>,
    /// For CSV, the value of an empty field.
    pub fill_value: Option<f64>,
    /// For CSV, the spellings of NaN.
    pub na_strings: Vec<String>,
    /// For a frame, the types of its columns as far as they are given, such as `STRING` and `FP64`.
    #[doc(hidden)]
    pub frame_schema: Option<Vec<String>>,
    /// Free text.
    pub description: Option<String>,
    /// Who wrote the matrix. If absent, `feedline` is written.
    pub author: Option<String>,
    /// When. If absent, `SOURCE_DATE_EPOCH` or the present is written.
    pub created: Option<String>,
}

impl Metadata {
    /// The metadata of a matrix of this format and shape.
    pub fn new(format: DeclaredFormat, rows: u64, columns: u64) -> Self {
        Self { format: Some(format), rows: Some(rows), columns: Some(columns), ..Self::default() }
    }

    /// Where the `.mtd` of a file or folder belongs.
    pub fn path_for(data: impl Into<Location>) -> Location {
        data.into().with_suffix(".mtd")
    }

    /// Reads the `.mtd` of the first input: the one beside it, or else beside its folder.
    pub fn find(inputs: &InputSet, context: &Context) -> Result<Option<Self>> {
        Self::find_of(inputs, &["matrix"], context)
    }

    /// The same, where it may describe any of these data types, such as `frame`.
    #[doc(hidden)]
    pub fn find_of(inputs: &InputSet, kinds: &[&str], context: &Context) -> Result<Option<Self>> {
        let mtd = inputs.first().map(|first| MtdFinder::default().find(first)).transpose()?;
        mtd.flatten().map(|mtd| Self::read_of(&mtd, kinds, true, context)).transpose()
    }

    /// Reads a `.mtd` file, in any generation's dialect. Frames and scalars are refused.
    pub fn read(path: impl Into<Location>, context: &Context) -> Result<Self> {
        Self::read_checking(&Input::from_path(path)?, true, context)
    }

    pub(crate) fn read_checking(mtd: &Input, checksums: bool, context: &Context) -> Result<Self> {
        Self::read_of(mtd, &["matrix"], checksums, context)
    }

    fn read_of(mtd: &Input, kinds: &[&str], checksums: bool, context: &Context) -> Result<Self> {
        const MOST_BYTES: usize = 16 << 20;
        let input = PartFile::new(mtd.clone(), checksums)?.checked()?;
        let mut text = input.head(MOST_BYTES + 1)?;
        // A decoder's buffers cost far more than parsing the usual few lines of ASCII.
        if !text.iter().all(|byte| matches!(byte, b'\n' | b' '..=b'~')) {
            text.clear();
            let mut chunks = TextReader::new(input.preview()?, input.name(), context)?;
            while text.len() <= MOST_BYTES
                && let Some(chunk) = chunks.read_chunk()?
            {
                text.extend_from_slice(chunk.bytes());
            }
        }
        if text.len() > MOST_BYTES {
            return Err(malformed("this is too large for a .mtd file").in_file(input.name()));
        }
        Self::from_json_of(&String::from_utf8_lossy(&text), kinds)
            .map_err(|e| e.in_file(input.name()))
    }

    /// Writes the `.mtd` of the matrix at `data`, as the description in a publication with it.
    #[doc(hidden)]
    pub fn stage(&self, data: impl Into<Location>, context: &Context) -> Result<Staged> {
        self.output(&data.into(), context)?.stage()
    }

    /// Writes the `.mtd` of the matrix at `data`.
    pub fn write(&self, data: impl Into<Location>, context: &Context) -> Result<()> {
        self.output(&data.into(), context)?.finish()
    }

    fn output(&self, data: &Location, context: &Context) -> Result<Output> {
        let mut output = Output::create(Self::path_for(data), context)?;
        output.write_all(self.to_json().as_bytes())?;
        Ok(output)
    }
}

/// Finds the `.mtd` that describes a data file, alone or as a part of its folder.
#[derive(Default)]
pub(crate) struct MtdFinder {
    /// The last folder that was asked about, and its `.mtd`.
    folder: Option<(Location, Option<Input>)>,
}

impl MtdFinder {
    pub(crate) fn find(&mut self, input: &Input) -> Result<Option<Input>> {
        let Some(file) = input.location() else { return Ok(None) };
        let beside = |data: &Location| {
            let mut found =
                [".mtd", ".MTD"].iter().map(|s| input.companion(|_| data.with_suffix(s)));
            found.find_map(Result::transpose).transpose()
        };
        let mut own = beside(file)?;
        // `gzip m.ijv` leaves `m.ijv.mtd` as it was.
        if own.is_none() && feedline_io::Compression::from_name(file.path()) != Default::default() {
            own = beside(&file.with_extension(""))?;
        }
        let folder = file.folder();
        if own.is_none() && self.folder.as_ref().is_none_or(|(last, _)| *last != folder) {
            self.folder = Some((folder.clone(), beside(&folder)?));
        }
        Ok(own.or_else(|| self.folder.as_ref()?.1.clone()))
    }
}
