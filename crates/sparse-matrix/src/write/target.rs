//! The file or folder of a matrix, which appears together with its `.mtd`.

use std::fs::File;
use std::io::{self, BufReader, Seek, Write};

use feedline_io::{CHUNK_BYTES, Compression, Location, Output, Publication, Sharding, Staged};

use super::encode::EncodedPiece;
use crate::{
    Context, Error, ErrorKind, MatrixFormat, MatrixWriteOptions, Metadata, Result, text, usage,
};

const MOST_PARTS: u64 = 100_000;

#[derive(Debug)]
pub(super) struct MatrixTarget {
    path: Location,
    drafts: Drafts,
    header: Vec<u8>,
    current: Output,
    /// The bytes of the current part after its header.
    filled: u64,
    /// Those of all parts so far.
    pub nonzeros: u64,
    staged: Vec<Staged>,
    /// Matrix Market's cells, which wait here for their number unless the output holds its start.
    body: Option<File>,
    options: MatrixWriteOptions,
    context: Context,
}

impl MatrixTarget {
    pub(super) fn create(
        path: &Location,
        header: Vec<u8>,
        options: &MatrixWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let was_folder = path.is_folder()?;
        let path = if was_folder && (path.file_name().is_empty() || path.is_link()) {
            path.canonical()
        } else {
            path.with_suffix("")
        };
        let fault = match options.sharding {
            Some(_) if Output::is_direct(&path) => Some("parts need a folder, not a pipe".into()),
            Some(Sharding::Count { shards, .. }) if !(1..=MOST_PARTS).contains(&shards) => {
                Some(format!("the number of parts must be from 1 to {MOST_PARTS}, not {shards}"))
            }
            _ => None,
        };
        if let Some(fault) = fault {
            return Err(usage(fault).in_file(&path));
        }
        // A folder stays one if something in it is not ours to delete.
        let old = OldMatrix::read(&path)?;
        let is_folder = options.sharding.is_some() || old.has_others;
        let drafts = Drafts {
            // A folder that is not there yet is made only at the end.
            place: match (is_folder, was_folder) {
                (true, true) => path.join("part-00000"),
                (true, false) => path.clone(),
                (false, _) if Output::is_direct(&path) => path.clone(),
                (false, _) => path.behind_links(),
            },
            is_folder,
            replaces: path.is_file()? || !old.parts.is_empty(),
        };
        let is_market = options.format == MatrixFormat::MatrixMarket;
        let mut current = drafts.start(&header, options, context)?;
        let must_wait = is_market && !current.hold_start();
        Ok(Self {
            current,
            body: must_wait.then(|| feedline_io::temp_file(context)).transpose()?,
            path,
            drafts,
            header,
            filled: 0,
            nonzeros: 0,
            staged: Vec::new(),
            options: options.clone(),
            context: context.clone(),
        })
    }

    pub(super) fn put(&mut self, encoded: &EncodedPiece) -> Result<()> {
        if let Some((part, size)) = encoded.starts {
            self.make_room(part, size as u64)?;
        }
        self.nonzeros += encoded.nonzeros;
        self.write(&encoded.bytes)
    }

    /// Prepares for `bytes` that belong together. They go to the part of this number, or to the
    /// next one if sizes decide and this one is full.
    fn make_room(&mut self, part: u64, bytes: u64) -> Result<()> {
        let size = self.header.len() as u64 + self.filled + bytes;
        if matches!(self.options.sharding, Some(Sharding::Size(most)) if size > most)
            && self.filled > 0
            && bytes > 0
        {
            self.next_part()?;
        }
        self.reach_part(part)
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.filled += bytes.len() as u64;
        match &mut self.body {
            Some(body) => {
                body.write_all(bytes).map_err(|e| Error::from(e).in_file("a temporary file"))
            }
            None => Ok(self.current.write_all(bytes)?),
        }
    }

    fn reach_part(&mut self, part: u64) -> Result<()> {
        (self.staged.len() as u64..part).try_for_each(|_| self.next_part())
    }

    fn next_part(&mut self) -> Result<()> {
        let next = self.drafts.start(&self.header, &self.options, &self.context)?;
        self.staged.push(std::mem::replace(&mut self.current, next).stage()?);
        self.filled = 0;
        Ok(())
    }

    pub(super) fn finish(mut self, metadata: &Metadata) -> Result<()> {
        if let Some(Sharding::Count { shards, .. }) = self.options.sharding {
            self.reach_part(shards - 1)?;
        }
        let shape = metadata.rows.zip(metadata.columns).unwrap_or_default();
        let preamble = text::market_preamble(shape, metadata.nnz.unwrap_or(0));
        if let Some(body) = &mut self.body {
            self.current.write_all(preamble.as_bytes())?;
            body.rewind()?;
            io::copy(&mut BufReader::with_capacity(CHUNK_BYTES, body), &mut self.current)?;
        } else if self.options.format == MatrixFormat::MatrixMarket {
            self.current.prepend(preamble.as_bytes())?;
        }
        let Self { path, current, mut staged, options, context, .. } = self;
        let needs_mtd = options.format != MatrixFormat::MatrixMarket;
        if Output::is_direct(&path) {
            if needs_mtd {
                context.note(format!("a pipe has no .mtd; the shape is {} x {}", shape.0, shape.1));
            }
            return current.finish();
        }
        staged.push(current.stage()?);
        let mut publication = Publication::new(&context);
        let (old, is_folder) = (self.drafts.place, self.drafts.is_folder);
        let old = if is_folder { path.clone() } else { old };
        publication.name(path.clone());
        publication.replace_found(move || {
            let mut stale = OldMatrix::read(&old)?.parts;
            stale.extend((old.is_folder()? != is_folder).then_some(old));
            Ok(stale)
        });
        if needs_mtd {
            publication.add_description(metadata.stage(&path, &context)?);
        } else {
            publication.remove_description(Metadata::path_for(&path));
        }
        if is_folder {
            let digits = (staged.len() - 1).to_string().len().max(5);
            let name =
                |number| format!("part-{number:0digits$}{}", options.text_compression().suffix());
            staged = (0..)
                .zip(staged)
                .map(|(n, part): (u64, _)| part.rename(path.join(name(n))))
                .collect();
        }
        staged.into_iter().for_each(|part| publication.add(part));
        publication.publish()
    }
}

/// Where the parts are written until they get their names.
#[derive(Debug)]
struct Drafts {
    place: Location,
    is_folder: bool,
    replaces: bool,
}

impl Drafts {
    fn start(
        &self,
        header: &[u8],
        options: &MatrixWriteOptions,
        context: &Context,
    ) -> Result<Output> {
        let output = if Output::is_direct(&self.place) {
            Output::create(&self.place, context)?
        } else if self.is_folder {
            Output::in_set(&self.place, self.replaces, context)?
        } else {
            Output::named_in_set(&self.place, self.replaces, context)?
        };
        start(output, header, options)
    }
}

/// Sets up the compression of a file, and writes its header.
pub(super) fn start(output: Output, header: &[u8], options: &MatrixWriteOptions) -> Result<Output> {
    let mut output = match (options.text_compression(), options.level) {
        (Compression::None, _) => output,
        (compression, None) => output.compressed(compression, None)?,
        (compression, Some(level)) => output.compressed(compression, Some(level))?,
    };
    output.write_all(header)?;
    Ok(output)
}

/// What is in a folder that an output replaces.
#[derive(Default)]
struct OldMatrix {
    /// The parts of a matrix, with their sidecars and marker.
    parts: Vec<Location>,
    /// Whether there is anything else. Readers would skip it.
    has_others: bool,
}

impl OldMatrix {
    /// Fails if the folder holds something that is no part, but would be read as one.
    fn read(path: &Location) -> Result<Self> {
        let mut folder = Self::default();
        for entry in if path.is_folder()? { path.list()? } else { Vec::new() } {
            let name = entry.file_name().to_string_lossy().into_owned();
            let checked = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc"));
            if is_part(checked.unwrap_or(&name)) && !entry.is_folder()? {
                folder.parts.push(entry);
            } else if name.starts_with(['.', '_']) {
                folder.has_others = true;
            } else {
                let message = format!("the folder holds {name:?}, which is no part of a matrix");
                return Err(Error::new(ErrorKind::Usage, message)
                    .in_file(path)
                    .with_hint("choose another output, or remove it yourself"));
            }
        }
        // The first lends its permissions to the new parts.
        folder.parts.reverse();
        Ok(folder)
    }
}

/// Whether Spark, MapReduce, SystemDS or we would give a part this name.
fn is_part(name: &str) -> bool {
    let (stem, suffix) = name.split_once('.').unwrap_or((name, ""));
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_numbered = match stem.split('-').collect::<Vec<_>>()[..] {
        ["part", number] | ["part", "m" | "r", number] => is_number(number),
        [task, "m" | "r", number] => is_number(task) && is_number(number),
        _ => false,
    };
    name == "_SUCCESS" || is_numbered && ["", "gz", "deflate", "zst"].contains(&suffix)
}
