//! Streams and indexes of files.

use feedline_batch_iterator::{Stream, StreamOptions};
use feedline_io::options::Options;
use feedline_io::{ErrorKind, Location, Result};

use crate::DataFiles;
use crate::operations::Effect;

/// Other options of reading that leave the rows as many and where they are.
const OF_FILES: [&str; 3] = ["from", "inference", "some_shards"];
/// A stream reads a lone file of less in one lane, and so never counts it.
const LEAST_COUNTED: u64 = 2 << 20;

impl DataFiles {
    /// The rows as a stream, which fetches them through its cache if it has one.
    pub fn stream(&self, options: &StreamOptions) -> Result<Stream> {
        let cached = options.open_cache()?.map(|cache| self.cached(&cache));
        let source = cached.as_ref().unwrap_or(self).source()?;
        let mut reading = self.options().settings();
        let of_columns = Effect::ChoosesColumns.options().chain(Effect::ArrangesColumns.options());
        for name in of_columns.chain(OF_FILES) {
            reading.remove(name);
        }
        Stream::new(source, &options.clone().reading(reading), self.context())
    }

    /// Does what `feedline index` does, and gives the indexes' places.
    ///
    /// Each file that can have an `.idx` [gets one](Self::write_indexes). A set, or a large file, also
    /// gets [the counts](Stream::write_index) that a stream needs, and their place is the last. Where
    /// the options leave rows out, there are only those.
    pub fn index(&self, force: bool) -> Result<Vec<Location>> {
        let is_counted = self.picks_rows()
            || self.inputs().len() > 1
            || self.inputs().size() >= Some(LEAST_COUNTED);
        let mut places = match (!self.picks_rows()).then(|| self.write_indexes(force)) {
            None => Vec::new(),
            Some(Err(error)) if is_counted && error.kind() == ErrorKind::Unsupported => Vec::new(),
            Some(outcome) => outcome?,
        };
        if is_counted {
            places.push(self.stream(&StreamOptions::new())?.write_index(self.context())?);
        }
        Ok(places)
    }
}
