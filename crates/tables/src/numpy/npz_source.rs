//! Reading `.npz` files.

use std::collections::HashSet;
use std::sync::Arc;

use feedline_columns::shared_options::COLUMNS;
use feedline_columns::{Column, DataType, Field, Layout, Scan, Schema, Source, Task};
use feedline_io::{
    Compression, Context, Decompressor, Error, ErrorKind, Input, InputSet, Limit, Result, Split,
};

use super::archive::Archive;
use super::array::{Array, rows_at_once};
use super::scipy::Matrix;
use super::table::{self, CommonSchema};

feedline_io::options! {
    /// How to read `.npz` files.
    pub struct NpzReadOptions {
        /// Reads only these columns, in this order. Other arrays may then be of any length and type.
        columns: Option<Vec<String>> => COLUMNS,
    }
}

/// The rows of `.npz` files: a column for each array, and the sparse column `features` for the
/// arrays of a SciPy matrix.
///
/// An archive's directory is at its end, so a pipe is first copied to a temporary file.
#[derive(Debug)]
pub struct NpzSource {
    inputs: InputSet,
    schema: Schema,
    files: Vec<Arc<NpzFile>>,
    fingerprint: Option<u64>,
}

#[derive(Debug)]
struct NpzFile {
    /// With random access, and not compressed as a whole.
    input: Input,
    rows: u64,
    /// Those that are wanted.
    arrays: Vec<(String, Array)>,
    matrix: Option<Matrix>,
    /// Where each column of the schema comes from.
    columns: Vec<Origin>,
}

#[derive(Clone, Copy, Debug)]
enum Origin {
    Matrix,
    Part { array: usize, part: usize },
}

/// What an archive offers as columns.
#[derive(Default)]
struct Offer {
    arrays: Vec<(String, Array)>,
    fields: Vec<Field>,
    /// An array that cannot be read is an error only if it is wanted.
    origins: Vec<Result<Origin>>,
}

impl NpzSource {
    /// Reads the directories, and the headers of the arrays.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &NpzReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let (inputs, mut common) = (inputs.into().spooled(context)?, CommonSchema::default());
        let files = inputs.iter().map(|input| {
            let file = NpzFile::open(input, options, &mut common, context);
            file.map(Arc::new).map_err(|error| error.in_file(input.name()))
        });
        let files = files.collect::<Result<_>>()?;
        Ok(Self {
            fingerprint: inputs.fingerprint(options),
            inputs,
            schema: common.finish()?,
            files,
        })
    }
}

impl Offer {
    fn new(archive: &Archive, matrix: Option<&Matrix>, context: &Context) -> Result<Self> {
        let mut offer = Self::default();
        offer.fields.extend(matrix.map(Matrix::field));
        offer.origins.extend(matrix.map(|_| Ok(Origin::Matrix)));
        let is_free =
            |name: &&String| !matrix.is_some_and(|matrix| matrix.arrays.contains(&name.as_str()));
        for name in archive.names().iter().filter(is_free) {
            match archive.array(name, context) {
                Ok(array) => offer.add(name, array),
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    offer.fields.push(Field::new(name, DataType::Bytes, Layout::SCALAR));
                    offer.origins.push(Err(error));
                }
                Err(error) => return Err(error),
            }
        }
        context.check_limit(Limit::Columns, offer.fields.len() as u64).map(|()| offer)
    }

    fn add(&mut self, name: &str, array: Array) {
        for (index, part) in array.parts.iter().enumerate() {
            let name = part.name.as_ref().map_or(name.into(), |field| format!("{name}.{field}"));
            self.fields.push(array.field(index, name));
            self.origins.push(Ok(Origin::Part { array: self.arrays.len(), part: index }));
        }
        self.arrays.push((name.into(), array));
    }
}

impl NpzFile {
    fn open(
        input: &Input,
        options: &NpzReadOptions,
        common: &mut CommonSchema,
        context: &Context,
    ) -> Result<Self> {
        let input = match Compression::detect(&input.head(Compression::HEAD)?) {
            Compression::None => input.clone(),
            _ => Input::from_reader(input.name(), Decompressor::new(input.preview()?))
                .spooled(context)?,
        };
        let archive = Archive::open(&input, context)?;
        let matrix = Matrix::find(&archive, context)?;
        let Offer { arrays, fields, origins } = Offer::new(&archive, matrix.as_ref(), context)?;
        let wanted = table::select(&fields, options.columns.as_deref())?;
        let is_wanted: HashSet<usize> = wanted.iter().copied().collect();
        let mut file = Self { input, rows: 0, arrays: Vec::new(), matrix, columns: Vec::new() };
        // By the index of its field. The parts of an array are next to one another.
        let mut kept = vec![Origin::Matrix; fields.len()];
        for (index, origin) in
            origins.into_iter().enumerate().filter(|(at, _)| is_wanted.contains(at))
        {
            let Origin::Part { array, part } = origin? else { continue };
            if file.arrays.last().is_none_or(|(name, _)| *name != arrays[array].0) {
                file.arrays.push(arrays[array].clone());
            }
            kept[index] = Origin::Part { array: file.arrays.len() - 1, part };
            common.remark(&fields[index].name, &arrays[array].1.parts[part].item, context)?;
        }
        file.matrix.take_if(|_| !is_wanted.contains(&0));
        file.rows = file.common_rows()?;
        context.check_limit(Limit::RecordSize, file.row_size() as u64)?;
        let own = wanted.iter().map(|&index| fields[index].clone()).collect();
        file.columns =
            common.add(file.input.name(), own)?.into_iter().map(|at| kept[wanted[at]]).collect();
        Ok(file)
    }

    fn common_rows(&self) -> Result<u64> {
        let matrix = self.matrix.iter().map(|matrix| (super::FEATURES, matrix.rows()));
        let mut all =
            matrix.chain(self.arrays.iter().map(|(name, array)| (name.as_str(), array.rows())));
        let Some((first, rows)) = all.next() else { return Ok(0) };
        let Some((other, differing)) = all.find(|(_, own)| *own != rows) else { return Ok(rows) };
        let message = format!("expected {rows} rows as in {first:?}, found {differing}");
        let error = Error::new(ErrorKind::Schema, message).in_column(other);
        Err(error.with_hint("choose arrays of one length with `columns=`"))
    }

    fn row_size(&self) -> usize {
        self.arrays.iter().fold(0, |size, (_, array)| size.saturating_add(array.row_size()))
    }

    fn tasks(
        self: Arc<Self>,
        schema: Schema,
        context: &Context,
    ) -> Result<impl Iterator<Item = Result<Task>> + Send + use<>> {
        let archive = Archive::open(&self.input, context)?;
        let mut matrix =
            self.matrix.as_ref().map(|matrix| matrix.open(&archive, context)).transpose()?;
        let arrays = self.arrays.iter().map(|(name, _)| archive.elements(name, context));
        let mut arrays = arrays.collect::<Result<Vec<_>>>()?;
        let (step, total, input) =
            (rows_at_once(self.row_size(), arrays.len()), self.rows, self.input.clone());
        let mut task = move |first: u64| {
            let most = step.min(total - first);
            let mut sparse = matrix.as_mut().map(|matrix| matrix.read(most)).transpose()?;
            let rows = sparse.as_ref().map_or(most as usize, |sparse| sparse.rows());
            let dense = arrays.iter_mut().zip(&self.arrays).map(|(elements, (name, array))| {
                elements.take(rows * array.row_size()).map_err(|error| error.in_column(name))
            });
            let dense = dense.collect::<Result<Vec<_>>>()?;
            let size = rows * self.row_size() + sparse.as_ref().map_or(0, |sparse| sparse.size());
            let (file, schema) = (Arc::clone(&self), schema.clone());
            let decode = move || {
                let columns = file.columns.iter().map(|origin| match (*origin, &file.matrix) {
                    (Origin::Part { array, part }, _) => {
                        file.arrays[array].1.column(part, &dense[array], rows)
                    }
                    (Origin::Matrix, matrix) => match matrix.as_ref().zip(sparse.take()) {
                        Some((matrix, raw)) => matrix.column(raw),
                        None => Err::<Column, _>(Error::new(
                            ErrorKind::Internal,
                            "the matrix was not read",
                        )),
                    },
                });
                let input = file.input.clone();
                let origin = move |row, error: Error| {
                    error.in_file(input.name()).at_record(first + row as u64)
                };
                table::batch(&schema, columns, rows, origin)
            };
            Ok((rows as u64, Task::new(size, decode)))
        };
        let mut next_row = 0;
        Ok(std::iter::from_fn(move || {
            let made: Result<_> = (next_row < total).then(|| task(next_row))?;
            next_row = made.as_ref().map_or(total, |(rows, _)| next_row + rows);
            Some(made.map(|(_, task)| task).map_err(|error| error.in_file(input.name())))
        }))
    }
}

impl Source for NpzSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let spans = split.spans(self.files.len())?;
        if !spans.iter().all(|span| span.is_whole()) {
            return Err(Error::new(ErrorKind::Usage, "the split was made for other inputs"));
        }
        let files = spans.iter().map(|span| Arc::clone(&self.files[span.input])).collect();
        let (schema, context) = (self.schema.clone(), context.clone());
        Ok(Scan::new(table::one_after_another(files, move |file: Arc<NpzFile>| {
            let tasks = Arc::clone(&file).tasks(schema.clone(), &context);
            tasks.map_err(|error| error.in_file(file.input.name()))
        })))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.inputs)
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.fingerprint)
    }

    fn known_rows(&self) -> Option<u64> {
        self.files.iter().try_fold(0u64, |total, file| total.checked_add(file.rows))
    }
}
