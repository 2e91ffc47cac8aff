//! What people open a file to learn.

mod display;
mod facts;
mod histogram;
mod profile;
mod sketch;

use std::path::PathBuf;

use feedline_columns::{FeatureMap, FeatureOptions, Flattening, Source};
use feedline_io::{Input, Result};

use crate::DataFiles;
pub use facts::Details;
use facts::Facts;
use facts::FileFacts;
pub use facts::Inspection;
use profile::ColumnProfile;

/// A quick look ends after so many decoded bytes.
const SAMPLE_BYTES: usize = 24 << 20;
/// Distinct values are counted up to this many in all columns, and in one.
const MOST_LEVELS: (usize, usize) = (200_000, 2000);
/// Quantiles and larger distinct counts come of so many values in all columns, and in one.
const MOST_SKETCHED: (usize, usize) = (1 << 20, 1 << 14);
const LEAST_SKETCHED: usize = 16;
const LEVELS_LISTED: usize = 20;

feedline_io::options! {
    /// How much [`DataFiles::inspect`] reads, and which column is the label.
    pub struct InspectOptions {
        /// Reads all rows, and not just the first.
        exact: bool => usual(""),
        /// The column whose values are all counted. By default it is the one called label.
        label: Option<String> => usual("COLUMN"),
        /// Writes up to 64 of the pictures on one page, as a .jpg, .png or .webp.
        contact_sheet: Option<PathBuf> => usual("FILE"),
    }
}

impl DataFiles {
    /// Describes the files, the columns and their values.
    pub fn inspect(&self, options: &InspectOptions) -> Result<Inspection> {
        let (data, mut pictures) = (self.spooled()?, None::<serde_json::Value>);
        let mut found = if data.is_table() || data.picks_rows() {
            data.read(|source| {
                #[cfg(feature = "images")]
                pictures.replace(data.describe_pictures(&*source, options)?);
                #[cfg(not(feature = "images"))]
                options
                    .contact_sheet
                    .as_ref()
                    .map(|_| data.with_pictures(source.clone()))
                    .transpose()?;
                data.profile(&*source, options)
            })?
        } else {
            Facts { exact: options.exact, ..data.outline() }
        };
        found.extra = data.format.describe(&data, found.exact)?;
        let pictures = pictures.filter(|found| !found.is_null());
        found.extra.details.extend(pictures.map(|found| ("images".into(), found)));
        if let Some((rows, exact)) = found.extra.rows_read {
            (found.rows_read, found.rows, found.exact) = (rows, exact.then_some(rows), exact);
        }
        if found.exact && !data.is_matrix() && !data.format.is_folder() && !data.numbers_rows() {
            for (file, input) in found.files.iter_mut().zip(data.inputs().iter()) {
                let is_alone = data.inputs().len() == 1;
                file.rows =
                    if is_alone { found.rows } else { Some(data.part(input).count_rows()?) };
            }
        }
        Ok(Inspection(found))
    }

    /// What is known without reading a row.
    fn outline(&self) -> Facts {
        let file = |input: &Input| FileFacts {
            name: input.name().into(),
            bytes: input.size(),
            rows: None,
        };
        Facts {
            format: self.format().to_string(),
            content: self.content().map(|content| content.to_string()),
            compression: self.compression().to_string(),
            bytes: self.inputs().size(),
            files: self.inputs().iter().map(file).collect(),
            ..Facts::default()
        }
    }

    fn profile(&self, source: &dyn Source, options: &InspectOptions) -> Result<Facts> {
        // Only the names are taken, since a null within a list is no fault here.
        let context = self.context();
        let schema = &Flattening::new(source.schema(), |_| true, context)?.schema().clone();
        let leaves = schema.iter().map(|field| source.schema().find_path(&field.name));
        let leaves = leaves.collect::<Result<Vec<_>>>()?;
        let sketched =
            (MOST_SKETCHED.0 / schema.len().max(1)).clamp(LEAST_SKETCHED, MOST_SKETCHED.1);
        let label = match &options.label {
            Some(name) => Some(schema.find(name)?),
            None => schema.index_of("label"),
        };
        let most_levels = |at| {
            if Some(at) == label {
                MOST_LEVELS.0
            } else {
                (MOST_LEVELS.0 / schema.len()).min(MOST_LEVELS.1)
            }
        };
        let mut profiles: Vec<_> = (0..)
            .zip(schema.iter())
            .map(|(at, field)| ColumnProfile::new(field, most_levels(at), sketched))
            .collect();

        // With no thread reading ahead, the bytes read so far tell the share of the rows seen.
        let context =
            context.clone().with_threads(if options.exact { context.threads() } else { 1 });
        context.begin_pass(self.inputs().size());
        let mut batches = source.scan_present(&context)?.batches(&context);
        let (mut rows_read, mut decoded) = (0, 0);
        while (options.exact || decoded < SAMPLE_BYTES)
            && let Some(batch) = batches.next().transpose()?
        {
            rows_read += batch.rows() as u64;
            decoded += batch.size().max(batch.rows());
            for field in batch.schema().iter() {
                let root = source.schema().find(&field.name)?;
                let first = leaves.partition_point(|leaf| leaf.root() < root);
                let own = leaves[first..].iter().zip(&mut profiles[first..]);
                for (leaf, profile) in own.take_while(|(leaf, _)| leaf.root() == root) {
                    profile.add(&leaf.within(batch.column(&field.name)?)?)?;
                }
            }
        }
        let (bytes_read, bytes) = context.progress();
        let exact = batches.next().transpose()?.is_none();
        let rows = if exact { Some(rows_read) } else { source.known_rows() };
        let estimate = |bytes| (rows_read as f64 * bytes as f64 / bytes_read.max(1) as f64) as u64;

        let label_name = label.map(|at| schema[at].name.clone());
        let features = label_name.iter().fold(FeatureOptions::new(), FeatureOptions::without);
        let listed = |at| if Some(at) == label { usize::MAX } else { LEVELS_LISTED };
        Ok(Facts {
            exact,
            rows,
            rows_estimated: bytes.filter(|_| rows.is_none()).map(estimate),
            rows_read,
            feature_dimension: FeatureMap::new(schema, &features)
                .ok()
                .and_then(|f| f.layout().width()),
            label: label_name,
            columns: (0..).zip(profiles).map(|(at, profile)| profile.finish(listed(at))).collect(),
            ..self.outline()
        })
    }
}
