//! Which conversions may replace their own input.

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use feedline_columns::Inference;
use feedline_io::options::Options;
use feedline_io::{Compression, Decompressor, Output, Result};

use crate::{DataFiles, Target, WriteOptions};

/// The options under which every row and value is read. Any other may drop or change some.
const LOSSLESS_READING: &[&str] =
    &["from", "as", "columns", "inference", "delimiter", "header", "multipart", "some_shards"];

/// The same for writing.
const LOSSLESS_WRITING: &[&str] = &[
    "to",
    "compression",
    "level",
    "shuffle",
    "seed",
    "output_delimiter",
    "row_group_rows",
    "block_size",
    "generation",
    "codec_mode",
    "empty_blocks",
];

fn sets_only(options: &impl Options, allowed: &[&str]) -> bool {
    options.settings().names().all(|name| allowed.contains(&name))
}

impl Target {
    /// Whether all the rows that it is given are written as they are.
    pub(crate) fn is_lossless(&self) -> bool {
        sets_only(self.options(), LOSSLESS_WRITING)
    }
}

impl DataFiles {
    /// Whether a conversion to `target` keeps all the data. Another format may not hold it as it is.
    pub(crate) fn is_kept_whole_by(&self, target: &Target) -> Result<bool> {
        let is_alike =
            self.format() == target.format() || self.format.is_matrix() && target.is_matrix();
        if !is_alike || !target.is_lossless() || !sets_only(self.options(), LOSSLESS_READING) {
            return Ok(false);
        }
        let mut whole = self.options().clone().inference(Inference::All);
        whole.columns = None;
        let whole = self.with_options(whole).without_notes();
        if let Some(wanted) = self.wanted_columns()
            // Records are copied whole only while no columns are chosen.
            && (self.content().is_some() || whole.source()?.schema().len() != wanted.len())
        {
            return Ok(false);
        }
        // Payloads and binary blocks go over as they are.
        let is_copied =
            self.content().is_some() || self.format.is_matrix() && !self.format.is_text();
        Ok(is_copied || whole.is_written_as_it_is_read())
    }

    /// Whether writing the rows of the one file gives its bytes again. That proves that reading
    /// drops nothing, such as a comment, a title, a type or the spelling of a cell.
    fn is_written_as_it_is_read(&self) -> bool {
        let (input, context) = (&self.inputs()[0], self.context());
        let compare = || -> Result<bool> {
            let stored = Expected(Arc::new(Mutex::new(Decompressor::new(input.open(context)?))));
            let output = Output::from_writer(input.name(), stored.clone(), context);
            let mut options = WriteOptions::new().format(self.format());
            if Compression::from_name(input.name()) != Compression::None {
                options = options.compression(Compression::None);
            }
            let options = options.formats(self.options().formats.clone());
            self.copy_rows(&mut Target::from_output(output, &options, context)?)?;
            Ok(stored.lock().read(&mut [0])? == 0)
        };
        compare().unwrap_or(false)
    }
}

/// Takes the bytes that a reader gives, and fails on any others.
#[derive(Clone)]
struct Expected(Arc<Mutex<dyn Read + Send>>);

impl Expected {
    fn lock(&self) -> MutexGuard<'_, dyn Read + Send + 'static> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for Expected {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut expected = vec![0; bytes.len()];
        self.lock().read_exact(&mut expected)?;
        if expected == bytes { Ok(bytes.len()) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
