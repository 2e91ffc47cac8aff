//! Pictures as a stage of a stream.

use std::sync::{Arc, Mutex};

use feedline_columns::{Batch, Schema};
use feedline_images::{ImageDecoder, ImageOptions};
use feedline_io::{Context, Result};

use super::{Placement, Stage, Stream};

impl Stream {
    /// Puts pixels in the place of a column of JPEG, PNG or WebP files. Crops and flips follow from
    /// the seed, the epoch and the row.
    pub fn image(&self, column: &str, options: &ImageOptions) -> Result<Self> {
        self.then(Images {
            column: column.into(),
            options: options.clone(),
            bound: Mutex::default(),
        })
    }
}

struct Images {
    column: String,
    options: ImageOptions,
    /// The decoder for the schema that came last, which keeps buffers for reuse.
    bound: Mutex<Option<(Schema, Arc<ImageDecoder>)>>,
}

impl Images {
    fn decoder(&self, schema: &Schema, context: &Context) -> Result<Arc<ImageDecoder>> {
        // The lock is only tried, so one that was held during a `fork` cannot hang the child.
        let mut bound = self.bound.try_lock().ok();
        if let Some((_, decoder)) =
            bound.as_ref().and_then(|it| it.as_ref()).filter(|it| it.0 == *schema)
        {
            return Ok(Arc::clone(decoder));
        }
        let decoder = Arc::new(ImageDecoder::new(schema, &self.column, &self.options, context)?);
        bound.iter_mut().for_each(|bound| **bound = Some((schema.clone(), Arc::clone(&decoder))));
        Ok(decoder)
    }
}

impl Stage for Images {
    fn name(&self) -> &'static str {
        "image"
    }

    fn settings(&self) -> String {
        format!("{} {}", self.column, self.options.describe())
    }

    fn placement(&self) -> Placement {
        Placement::Batches
    }

    fn is_parallel(&self) -> bool {
        true
    }

    fn apply(&self, rows: Batch, keys: &[u64], context: &Context) -> Result<Batch> {
        self.decoder(rows.schema(), context)?.decode(&rows, keys, context)
    }
}
