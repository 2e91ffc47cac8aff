//! CSV and LIBSVM files that a `.mtd` declares to be a matrix or, for CSV, a frame.

use std::sync::Arc;

use feedline_columns::{DataType, Extent, Field, Scan, Schema, Source, Task};
use feedline_io::options::Options;
use feedline_io::{Context, Error, ErrorKind, InputSet, Result, Split};
use feedline_sparse_matrix::{DeclaredFormat, Metadata};
#[cfg(feature = "csv")]
use feedline_tables::csv::{CsvReadOptions, CsvSource};

use crate::DataFiles;

fn declared(data: &DataFiles, format: DeclaredFormat) -> Result<Option<Metadata>> {
    let kinds: &[_] =
        if format == DeclaredFormat::Csv { &["matrix", "frame"] } else { &["matrix"] };
    let metadata = Metadata::find_of(data.inputs(), kinds, data.context())?;
    Ok(metadata.filter(|metadata| metadata.format.is_none_or(|declared| declared == format)))
}

/// The `.mtd` of a CSV, and the options with the dialect that it declares.
#[cfg(feature = "csv")]
pub(super) fn declared_csv(data: &DataFiles) -> Result<Option<(Metadata, CsvReadOptions)>> {
    let Some(metadata) = declared(data, DeclaredFormat::Csv)? else { return Ok(None) };
    let refusal = |what: &str| {
        Error::new(ErrorKind::Unsupported, format!("its .mtd asks for {what}"))
            .in_file(data.inputs()[0].name())
    };
    let &[delimiter] = metadata.separator.as_deref().unwrap_or(",").as_bytes() else {
        return Err(refusal("a separator of more than one byte"));
    };
    if metadata.fill_value.is_some_and(|value| value != 0.0) {
        return Err(refusal("empty cells that are not 0"));
    }
    let mut options =
        CsvReadOptions::new().delimiter(delimiter).header(metadata.header.unwrap_or(false));
    if metadata.frame_schema.is_some() {
        options = options.skip_lines(0).skip_footer(0).keep_empty_rows(true);
    }
    // What the caller states goes before the `.mtd`.
    options.take(&mut data.options_as::<CsvReadOptions>()?.settings())?;
    let options = options.na_values(metadata.na_strings.iter().chain(&data.options().na_values));
    Ok(Some((metadata, options)))
}

#[cfg(feature = "csv")]
pub(super) fn csv(data: &DataFiles) -> Result<Option<Arc<dyn Source>>> {
    let Some((metadata, mut options)) = declared_csv(data)? else { return Ok(None) };
    let (inputs, stated) = (data.inputs(), &data.options().column_type);
    if let Some(types) = &metadata.frame_schema {
        let mut all = options.settings();
        all.remove("columns");
        let all = CsvSource::open(
            inputs.clone(),
            &CsvReadOptions::parse(all)?,
            &data.context().for_new_job(),
        )?;
        let texts = all.schema().iter().zip(types).filter(|(_, name)| *name == "STRING");
        for (Field { name, .. }, _) in texts {
            if !stated.iter().any(|(other, _)| other.eq_ignore_ascii_case(name)) {
                options = options.column_type(name, DataType::Text);
            }
        }
    } else if stated.is_empty() {
        let width = metadata.columns.map(|width| width as usize);
        options = width.into_iter().fold(options.matrix(true), CsvReadOptions::matrix_width);
    } else {
        let message =
            "`column_type=` has no effect on a matrix, which its .mtd declares this to be";
        return Err(Error::new(ErrorKind::Usage, message).in_file(inputs[0].name()));
    }
    let source = CsvSource::open(inputs.clone(), &options, data.context())?;
    DeclaredShape::against(source, &metadata, data).map(Some)
}

#[cfg(feature = "libsvm")]
pub(super) fn libsvm(
    data: &DataFiles,
    options: &feedline_tables::libsvm::LibsvmReadOptions,
) -> Result<Option<Arc<dyn Source>>> {
    use feedline_tables::libsvm::LibsvmSource;

    let Some(metadata) = declared(data, DeclaredFormat::Libsvm)? else { return Ok(None) };
    let options = options.clone().matrix(true);
    let options =
        metadata.columns.iter().fold(options, |options, &width| options.width(width as usize));
    let source = LibsvmSource::open(data.inputs().clone(), &options, data.context());
    DeclaredShape::against(source?, &metadata, data).map(Some)
}

/// Gives a matrix that is written to one CSV file its `.mtd`.
#[cfg(feature = "csv")]
pub(super) fn declare_csv(
    target: &mut crate::Target,
    schema: &Schema,
    options: &feedline_tables::csv::CsvWriteOptions,
) -> Result<()> {
    let (delimiter, header) = options.delimiter_and_header();
    if let (Some(path), Some(rows)) = (target.single_path(), target.expected_rows()) {
        let columns = schema[0].layout.width().unwrap_or(0);
        let mut metadata = Metadata::new(DeclaredFormat::Csv, rows, columns as u64);
        metadata.header = Some(header);
        metadata.separator = Some(char::from(delimiter).into());
        target.accompany(metadata.stage(path, target.context())?);
    }
    Ok(())
}

/// A source that fails unless it has the declared shape, which shows a lost part or a cut file.
struct DeclaredShape<S> {
    source: S,
    rows: Option<u64>,
    name: String,
}

fn mismatch(what: &str, declared: u64, found: u64, name: &str) -> Error {
    let message = format!("its .mtd declares {declared} {what}, but there are {found}");
    Error::new(ErrorKind::Malformed, message).in_file(name)
}

impl<S: Source + 'static> DeclaredShape<S> {
    fn against(source: S, metadata: &Metadata, data: &DataFiles) -> Result<Arc<dyn Source>> {
        let name = data.inputs()[0].name();
        let width =
            source.schema().first().and_then(|field| field.layout.width()).unwrap_or(0) as u64;
        match metadata.columns.filter(|_| metadata.frame_schema.is_none()) {
            Some(columns) if columns != width && metadata.rows != Some(0) => {
                Err(mismatch("columns", columns, width, name))
            }
            _ => {
                let rows = metadata.rows.filter(|_| !data.options().salvage);
                Ok(Arc::new(Self { source, rows, name: name.into() }))
            }
        }
    }
}

impl<S: Source> Source for DeclaredShape<S> {
    fn schema(&self) -> &Schema {
        self.source.schema()
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let scan = self.source.scan(split, context)?;
        let Some(declared) = self.rows.filter(|_| *split == Split::ALL) else { return Ok(scan) };
        let (mut batches, mut found, name) = (scan.batches(context), 0, self.name.clone());
        Ok(Scan::new(std::iter::from_fn(move || match batches.next() {
            Some(batch) => {
                Some(batch.inspect(|batch| found += batch.rows() as u64).map(Task::from))
            }
            None => (found != declared).then(|| Err(mismatch("rows", declared, found, &name))),
        })))
    }

    fn inputs(&self) -> Option<&InputSet> {
        self.source.inputs()
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        // Rows that were cached must be checked again if the `.mtd` declares another number.
        Ok(self.source.fingerprint()?.map(|data| data ^ self.rows.unwrap_or(0)))
    }

    fn extents(&self, context: &Context) -> Result<Vec<Extent>> {
        self.source.extents(context)
    }

    fn known_rows(&self) -> Option<u64> {
        self.rows
    }

    fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        self.source.splits(count, context)
    }
}
