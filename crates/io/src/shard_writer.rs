//! Dealing rows to one output or a set of shards.

use std::io::Write;
use std::sync::{Arc, Mutex};

use feedline_core::{BufferPool, lock};

use crate::{
    Compression, Context, Error, ErrorKind, Location, Output, Publication, Result, ShardSpec,
    Staged,
};

static SPARES: BufferPool<u8> = BufferPool::for_chunks();

/// Rows in their stored form, end to end. The buffer is reused once this is dropped.
#[derive(Debug)]
pub struct EncodedRows {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl EncodedRows {
    /// No rows.
    pub fn new() -> Self {
        let mut bytes = SPARES.take();
        bytes.clear();
        Self { bytes, ends: Vec::new() }
    }

    /// Adds the row that `encode` appends to the bytes. If that fails, nothing is added.
    #[inline]
    pub fn push(&mut self, encode: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let start = self.bytes.len();
        encode(&mut self.bytes).inspect_err(|_| self.bytes.truncate(start))?;
        self.ends.push(self.bytes.len());
        Ok(())
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The bytes of all rows.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The bytes of one row.
    pub fn row(&self, row: usize) -> &[u8] {
        &self.bytes[self.start_of(row)..self.ends[row]]
    }

    /// Keeps the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        self.ends.truncate(rows);
        self.bytes.truncate(self.start_of(self.len()));
    }

    fn start_of(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |before| self.ends[before])
    }
}

impl Default for EncodedRows {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for EncodedRows {
    fn drop(&mut self) {
        SPARES.give(std::mem::take(&mut self.bytes));
    }
}

/// How rows are dealt to shards. Each shard gets a run, so the shards in turn keep the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sharding {
    /// Shards whose row counts differ by at most one.
    Count {
        /// The number of shards.
        shards: u64,
        /// The number of rows in all. The last shard takes any beyond it.
        rows: u64,
    },
    /// Shards of at most this many bytes before compression, or of one row.
    Size(u64),
}

/// Writes rows to one output, or to shards that appear together on [`finish`](Self::finish).
///
/// A format made of a header and rows calls [`write`](Self::write). Any other asks how many rows
/// [fit](Self::fit) and fills each [`next_output`](Self::next_output) by itself.
#[derive(Debug)]
pub struct ShardWriter {
    shards: Option<(Location, Sharding)>,
    /// Whether there are shards of an earlier set.
    replaces: bool,
    compression: (Compression, Option<u32>),
    header: Vec<u8>,
    /// The only output, until it is started.
    single: Option<Output>,
    current: Option<Output>,
    staged: Vec<Staged>,
    companions: Publication,
    /// The larger set that the shards join, and where their drafts are started.
    joins: Option<(Arc<Mutex<Publication>>, Location)>,
    /// The rows and bytes dealt to the current shard.
    filled: (u64, u64),
    context: Context,
}

impl ShardWriter {
    /// Shards of the set `path`, a [`name@N` spec](ShardSpec) or a plain name: `train.csv.gz` gives
    /// `train-00000-of-00004.csv.gz`. Shards of that set with another count are removed at the end.
    pub fn sharded(
        path: impl Into<Location>,
        sharding: Sharding,
        context: &Context,
    ) -> Result<Self> {
        const MOST_SHARDS: u64 = 1 << 20;
        let path = &path.into();
        let fault = match sharding {
            _ if Output::is_direct(path) => "shards need a file name, not a pipe".into(),
            _ if ShardSpec::for_output(path.path(), 1).is_none() => {
                "shards need a name in UTF-8".into()
            }
            Sharding::Count { shards, .. } if !(1..=MOST_SHARDS).contains(&shards) => {
                format!("the number of shards must be from 1 to {MOST_SHARDS}, not {shards}")
            }
            _ => {
                let old = Self::existing_shards(path)?;
                old.iter()
                    .try_for_each(|old| old.attempt(|store, key| store.check_writable(key)))?;
                let shards = Some((path.clone(), sharding));
                return Ok(Self { shards, replaces: !old.is_empty(), ..Self::empty(context) });
            }
        };
        Err(Error::new(ErrorKind::Usage, fault).in_file(path))
    }

    /// All rows go to `output`.
    pub fn single(output: Output, context: &Context) -> Self {
        Self { single: Some(output), ..Self::empty(context) }
    }

    fn empty(context: &Context) -> Self {
        Self {
            shards: None,
            replaces: false,
            compression: (Compression::None, None),
            header: Vec::new(),
            single: None,
            current: None,
            staged: Vec::new(),
            companions: Publication::new(context),
            joins: None,
            filled: (0, 0),
            context: context.clone(),
        }
    }

    /// Compresses each output, at the usual level if none is given.
    #[must_use]
    pub fn compressed(mut self, compression: Compression, level: Option<u32>) -> Self {
        self.compression = (compression, level);
        self
    }

    /// Starts each output with these bytes.
    #[must_use]
    pub fn with_header(mut self, header: Vec<u8>) -> Self {
        self.header = header;
        self
    }

    /// Publishes these files, and makes these removals, together with the outputs.
    #[must_use]
    pub fn with_companions(mut self, companions: Publication) -> Self {
        self.companions.append(companions);
        self
    }

    /// Makes [`finish`](Self::finish) add the shards to a larger set instead of publishing them. They
    /// are started at `drafts`, in or above their own folder, which need not be there yet.
    #[doc(hidden)]
    #[must_use]
    pub fn joining(mut self, set: Arc<Mutex<Publication>>, drafts: Location) -> Self {
        self.joins = Some((set, drafts));
        self
    }

    /// Writes rows, starting new shards as they are due.
    pub fn write(&mut self, rows: &EncodedRows) -> Result<()> {
        let mut done = 0;
        while done < rows.len() {
            let mut output = self.current.take().map_or_else(|| self.next_output(), Ok)?;
            let start = rows.start_of(done);
            let count = self.fit(rows.len() - done, |count| rows.start_of(done + count) - start);
            done += count;
            match count {
                0 => self.close(output)?,
                _ => {
                    let written = output.write_all(&rows.bytes[start..rows.start_of(done)]);
                    self.current = Some(output); // It remembers a failure.
                    written?;
                }
            }
        }
        Ok(())
    }

    /// Deals up to `rows` rows to the current shard and says how many; 0 means that it is full.
    /// `size_of(n)` is the size in bytes of the first `n`.
    pub fn fit(&mut self, rows: usize, size_of: impl Fn(usize) -> usize) -> usize {
        let (rows_held, bytes_held) = self.filled;
        let shard = self.staged.len() as u64;
        let count = match self.shards {
            Some((_, Sharding::Count { shards, rows: total })) if shard + 1 < shards => {
                let share = total / shards + u64::from(shard < total % shards);
                (share - rows_held).min(rows as u64) as usize
            }
            Some((_, Sharding::Size(most))) => {
                let fits = |count: usize| bytes_held + size_of(count) as u64 <= most;
                let count =
                    if fits(rows) { rows } else { (1..rows).take_while(|&n| fits(n)).count() };
                count.max(usize::from(rows_held == 0)).min(rows)
            }
            _ => rows,
        };
        self.filled = (rows_held + count as u64, bytes_held + size_of(count) as u64);
        count
    }

    /// Starts the next output. Hand it back through [`close`](Self::close) first.
    pub fn next_output(&mut self) -> Result<Output> {
        let output = match (self.single.take(), &self.shards) {
            (Some(output), _) => output,
            (None, Some((path, Sharding::Count { shards, .. })))
                if path.store().is_remote() && self.joins.is_none() =>
            {
                let spec = ShardSpec::for_output(path.path(), *shards);
                let name = spec.map(|spec| spec.name(self.staged.len() as u64)).unwrap_or_default();
                Output::named_in_set(&path.sibling(name), self.replaces, &self.context)?
            }
            (None, Some((path, _))) => {
                let place = self.joins.as_ref().map_or(path, |(_, drafts)| drafts);
                Output::in_set(place, self.replaces, &self.context)?
            }
            (None, None) => return Err(Error::new(ErrorKind::Io, "an earlier write failed")),
        };
        let mut output = match self.compression {
            (Compression::None, _) => output,
            (compression, level) => output.compressed(compression, level)?,
        };
        output.write_all(&self.header)?;
        self.filled = (0, self.header.len() as u64);
        Ok(output)
    }

    /// Takes back a complete output.
    pub fn close(&mut self, output: Output) -> Result<()> {
        self.staged.push(output.stage()?);
        Ok(())
    }

    /// How many more outputs must be closed, even if they stay empty.
    pub fn outputs_owed(&self) -> u64 {
        let wanted = match self.shards {
            Some((_, Sharding::Count { shards, .. })) => shards,
            _ => 1,
        };
        wanted.saturating_sub(self.staged.len() as u64)
    }

    /// Completes the outputs, for a caller that has more to add before they appear.
    pub fn stage(mut self) -> Result<Publication> {
        while self.current.is_some() || self.outputs_owed() > 0 {
            let output = self.current.take().map_or_else(|| self.next_output(), Ok)?;
            self.close(output)?;
        }
        let mut publication = Publication::new(&self.context);
        let count = self.staged.len() as u64;
        let set =
            self.shards.and_then(|(at, _)| Some((ShardSpec::for_output(at.path(), count)?, at)));
        for (index, file) in (0..).zip(self.staged) {
            publication.add(match &set {
                Some((spec, name)) => file.rename(name.sibling(spec.name(index))),
                None => file,
            });
        }
        publication.append(self.companions);
        if let Some((spec, name)) = set {
            publication.name(name.sibling(spec.set_name()));
            publication.replace_found(move || Self::existing_shards(name));
        }
        Ok(publication)
    }

    /// The shards, of any count, that writing the set `path` would replace.
    pub fn existing_shards(path: impl Into<Location>) -> Result<Vec<Location>> {
        let name = path.into();
        let Some(spec) = ShardSpec::for_output(name.path(), 1) else { return Ok(Vec::new()) };
        let mut shards =
            if name.folder().find()?.is_some() { name.folder().list()? } else { Vec::new() };
        shards.retain(|shard| {
            ShardSpec::of_shard(shard.path()).is_some_and(|(set, _)| set.has_name_of(&spec))
        });
        Ok(shards)
    }

    /// Completes the outputs and makes them appear.
    pub fn finish(self) -> Result<()> {
        let (set, files) = (self.joins.as_ref().map(|(set, _)| Arc::clone(set)), self.stage()?);
        let Some(set) = set else { return files.publish() };
        lock(&set).append(files);
        Ok(())
    }
}
