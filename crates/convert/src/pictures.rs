//! The pictures in any format: checked, shrunk and described.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use feedline_columns::{Batch, DataType, Flattening, Schema, Source};
use feedline_images::{ContactSheet, ImageFormat, ImageHeader, PictureColumn, Pixels, shrink};
use feedline_io::{Context, Error, ErrorKind, Location, Output, Overwrite, Result, Split};
use serde_json::{Value, json};

use crate::{DataFiles, InspectOptions, ReadOptions};

/// im2rec's.
const USUAL_QUALITY: u32 = 95;
/// A quick look ends after so many bytes.
const SAMPLE_BYTES: usize = 24 << 20;

fn usage(message: &str) -> Error {
    Error::new(ErrorKind::Usage, message)
}

/// The columns of bytes and of text, also those inside structs, under their dotted names.
struct Leaves {
    schema: Schema,
    paths: Vec<feedline_columns::FieldPath>,
}

impl Leaves {
    fn of(schema: &Schema, context: &Context) -> Result<Self> {
        let flat = Flattening::new(schema, |_| true, &context.for_new_job())?;
        let strings = flat
            .schema()
            .iter()
            .filter(|it| matches!(it.data_type, DataType::Bytes | DataType::Text));
        let paths =
            strings.map(|field| schema.find_path(&field.name)).collect::<Result<Vec<_>>>()?;
        Ok(Self { schema: Schema::new(paths.iter().map(|path| path.field().clone()))?, paths })
    }

    fn batch(&self, batch: &Batch) -> Result<Batch> {
        let columns = self.paths.iter().map(|path| path.column(batch)).collect::<Result<_>>()?;
        batch.with_columns(self.schema.clone(), columns)
    }

    /// Those that the first rows or their names show to hold pictures.
    fn with_pictures(&self, first: &Batch) -> Result<Vec<usize>> {
        let first = self.batch(first)?;
        let is_named = |at: usize| {
            self.schema[at]
                .name
                .rsplit('.')
                .next()
                .is_some_and(|it| it.parse::<ImageFormat>().is_ok())
        };
        let holds = |&at: &usize| {
            PictureColumn::new(&first, at).is_some_and(|it| it.has_pictures() || is_named(at))
        };
        Ok((0..self.schema.len()).filter(holds).collect())
    }

    fn has_bytes(&self) -> bool {
        self.schema.iter().any(|field| field.data_type == DataType::Bytes)
    }
}

impl DataFiles {
    /// The rows with their pictures checked or shrunk, if the options ask for that.
    pub(crate) fn with_pictures(&self, source: Arc<dyn Source>) -> Result<Arc<dyn Source>> {
        let ReadOptions { shrink: side, quality, check_images, .. } = *self.options();
        let quality = match (side, quality.unwrap_or(USUAL_QUALITY)) {
            (Some(0), _) => return Err(usage("`shrink=` must be at least 1")),
            (None, _) if quality.is_some() => {
                return Err(usage("`quality=` has no effect without `shrink=`"));
            }
            (None, _) if !check_images => {
                return Err(usage(
                    "`image_columns=` has no effect without `shrink=` or `check_images=true`",
                ));
            }
            (_, quality @ 1..=100) => quality as u8,
            _ => return Err(usage("`quality=` must be from 1 to 100")),
        };
        let (schema, context) = (source.schema().clone(), self.context().clone());
        let leaves = Leaves::of(&schema, &context)?;
        let Some(found) = self.picture_columns(&*source, &leaves)? else { return Ok(source) };
        let shrunk = side.map(|_| self.columns_to_shrink(&leaves, &found, &schema)).transpose()?;
        let checked = if check_images { found } else { Vec::new() };
        if check_images && checked.is_empty() {
            context.note(format!("{}: no column holds pictures", self.inputs()[0].name()));
        }
        let settings = format!("{side:?} {quality} {shrunk:?}");
        Ok(feedline_ops::map_columns(source, schema, settings, move |batch| {
            let flat = leaves.batch(batch)?;
            for pictures in checked.iter().filter_map(|&at| PictureColumn::new(&flat, at)) {
                for row in 0..batch.rows() {
                    let decoded = pictures
                        .files(row)
                        .try_for_each(|file| Pixels::decode(file, &context).map(drop));
                    decoded.map_err(|error| pictures.locate(row, error))?;
                }
            }
            let mut columns = batch.columns().to_vec();
            for &at in shrunk.iter().flatten() {
                let too_deep = || {
                    usage("only pictures in a column of their own can be shrunk")
                        .in_column(&batch.schema()[at].name)
                };
                let pictures = PictureColumn::new(batch, at).ok_or_else(too_deep)?;
                columns[at] = pictures
                    .map(|file| shrink(file, side.unwrap_or(usize::MAX), quality, &context))?;
            }
            Ok(columns)
        }))
    }

    /// The leaves that hold pictures, unless there is no row.
    fn picture_columns(&self, source: &dyn Source, leaves: &Leaves) -> Result<Option<Vec<usize>>> {
        let named = &self.options().image_columns;
        if !named.is_empty() {
            let find = |name: &String| {
                let at = leaves
                    .schema
                    .find(name)
                    .or_else(|e| leaves.schema.find(&format!("{name}.bytes")).or(Err(e)))?;
                let is_bytes = leaves.schema[at].data_type == DataType::Bytes;
                if is_bytes {
                    Ok(at)
                } else {
                    Err(usage("it holds text, and no pictures").in_column(name))
                }
            };
            return named.iter().map(find).collect::<Result<_>>().map(Some);
        } else if !leaves.has_bytes() {
            return Ok(Some(Vec::new()));
        } else if self.inputs().size().is_none() {
            return Err(usage("a pipe cannot be searched for pictures")
                .with_hint("name them with `image_columns=`"));
        }
        for task in source.scan(&Split::ALL, &self.context().for_new_job())? {
            let batch = task?.run()?;
            if batch.rows() > 0 {
                return leaves.with_pictures(&batch).map(Some);
            }
        }
        Ok(None)
    }

    fn columns_to_shrink(
        &self,
        leaves: &Leaves,
        found: &[usize],
        schema: &Schema,
    ) -> Result<Vec<usize>> {
        let columns = Vec::from_iter(found.iter().map(|&at| leaves.paths[at].root()));
        let fault = match columns[..] {
            [] => "`shrink=` has no effect, since the first rows have no pictures".into(),
            // Blending would spoil a mask of labels.
            [first, second, ..] if self.options().image_columns.is_empty() => {
                format!("both {:?} and {:?} hold pictures", schema[first].name, schema[second].name)
            }
            _ => return Ok(columns),
        };
        Err(usage(&fault).with_hint("name those to shrink with `image_columns=`"))
    }

    /// The formats and sizes in each column of pictures, or null if there is none. It also writes
    /// the contact sheet.
    pub(crate) fn describe_pictures(
        &self,
        source: &dyn Source,
        options: &InspectOptions,
    ) -> Result<Value> {
        let (context, leaves) = (self.context(), Leaves::of(source.schema(), self.context())?);
        let found = self.picture_columns(source, &leaves)?.unwrap_or_default();
        if found.is_empty() {
            let no_pictures =
                || usage("`contact_sheet=` has no effect, since the first rows have no pictures");
            return options.contact_sheet.as_ref().map_or(Ok(Value::Null), |_| Err(no_pictures()));
        }
        let mut surveys = Vec::from_iter(found.iter().map(|_| Survey::default()));
        let (mut batches, mut seen) = (source.scan(&Split::ALL, context)?.batches(context), 0);
        while (options.exact || seen < SAMPLE_BYTES)
            && let Some(batch) = batches.next().transpose()?
        {
            let flat = leaves.batch(&batch)?;
            for (survey, pictures) in
                surveys.iter_mut().zip(found.iter().filter_map(|&at| PictureColumn::new(&flat, at)))
            {
                (0..flat.rows())
                    .flat_map(|row| pictures.files(row))
                    .for_each(|file| survey.add(file));
            }
            seen += batch.size();
        }
        if let Some(path) = &options.contact_sheet {
            self.write_sheet(source, &leaves, found[0], &path.into())?;
        }
        let named =
            found.iter().zip(surveys).map(|(&at, it)| (leaves.schema[at].name.clone(), it.facts()));
        Ok(Value::Object(named.collect()))
    }

    /// Pictures from all over the data if it has random access, and else the first.
    fn write_sheet(
        &self,
        source: &dyn Source,
        leaves: &Leaves,
        column: usize,
        path: &Location,
    ) -> Result<()> {
        let (context, suffix) = (self.context(), path.path().extension().unwrap_or_default());
        let format =
            suffix.to_string_lossy().parse().map_err(|error: Error| error.in_file(path))?;
        Overwrite::of_file(path, false).check(self.inputs(), || Ok(false))?;
        let spread = source.known_rows().and_then(|rows| {
            let count = rows.min(ContactSheet::PICTURES as u64);
            source.take_rows(&Vec::from_iter((0..count).map(|at| at * rows / count)))
        });
        let first = spread.is_none().then(|| source.scan(&Split::ALL, context)).transpose()?;
        let (mut sheet, mut left) = (ContactSheet::default(), ContactSheet::PICTURES);
        for batch in spread.into_iter().chain(first.into_iter().flatten().map(|task| task?.run())) {
            let flat = leaves.batch(&batch?)?;
            let Some(pictures) = PictureColumn::new(&flat, column) else { break };
            for (row, file) in (0..flat.rows())
                .filter_map(|row| Some((row, pictures.files(row).next()?)))
                .take(left)
            {
                if let Err(error) = sheet.push(file, context) {
                    context
                        .note(format!("not on the contact sheet: {}", pictures.locate(row, error)));
                }
                left -= 1;
            }
            if left == 0 {
                break;
            }
        }
        let mut output = Output::create(path, context)?;
        output.write_all(&sheet.finish().encode(format, USUAL_QUALITY as u8)?)?;
        output.finish()
    }
}

/// What the headers of one column's pictures say.
#[derive(Default)]
struct Survey {
    formats: BTreeMap<String, u64>,
    channels: BTreeMap<usize, u64>,
    widths: BTreeMap<usize, u64>,
    heights: BTreeMap<usize, u64>,
}

impl Survey {
    fn add(&mut self, file: &[u8]) {
        let header = ImageHeader::read(file).ok();
        *self
            .formats
            .entry(header.map_or("unreadable".into(), |it| it.format.to_string()))
            .or_default() += 1;
        if let Some(ImageHeader { width, height, channels, .. }) = header {
            for (counts, value) in [
                (&mut self.channels, channels),
                (&mut self.widths, width),
                (&mut self.heights, height),
            ] {
                *counts.entry(value).or_default() += 1;
            }
        }
    }

    fn facts(self) -> Value {
        let range = |counts: &BTreeMap<usize, u64>| {
            let (half, mut before) = (counts.values().sum::<u64>().div_ceil(2), 0);
            let median = counts.iter().find(|(_, count)| {
                before += **count;
                before >= half
            });
            json!({"min": counts.keys().next(), "median": median.map(|it| it.0), "max": counts.keys().next_back()})
        };
        json!({"formats": self.formats, "channels": self.channels, "width": range(&self.widths), "height": range(&self.heights)})
    }
}
