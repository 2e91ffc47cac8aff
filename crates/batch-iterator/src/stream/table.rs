//! A source, and what a stream has found out about it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use feedline_columns::{Batch, Cut, Extent, Source};
use feedline_io::options::Settings;
use feedline_io::{
    Border, Cache, Compression, Context, Error, ErrorKind, Input, Position, Result, Span, Split,
};
use feedline_ops::{RowCodec, random};

use super::StreamOptions;
use super::names::set_name;
use crate::permutation::hash;

pub(super) struct Table {
    pub(super) source: Arc<dyn Source>,
    pub(super) options: StreamOptions,
    /// The options of the source, in words.
    pub(super) reading: Option<String>,
    cache: Option<Cache>,
    pub(super) extents: Vec<Extent>,
    /// That of all extents.
    pub(super) size: u64,
    /// That of the largest which cannot be cut.
    pub(super) longest: u64,
    /// For each extent: whether it is a file of records or lines that is read from its start.
    is_uncut: Vec<bool>,
    /// For each extent that is cut at bytes: 0 until its start was looked at, then 1 + the answer.
    can_cut: Vec<AtomicU8>,
    digests: OnceLock<Digests>,
    /// The rows that passes have counted, by what was counted.
    counts: Mutex<HashMap<String, Arc<[u64]>>>,
}

/// What tells the data from other data.
#[derive(Clone, Copy)]
pub(super) struct Digests {
    /// Of the columns' names and the files' names and sizes, or of the rows if they are in memory.
    pub(super) data: u64,
    /// Of the files' times or tags, unless a file has none.
    pub(super) versions: Option<u64>,
}

/// The options that differ from their defaults, as text that stays the same in every release.
pub(super) fn describe(mut settings: Settings) -> String {
    let mut names = Vec::from_iter(settings.names().map(String::from));
    names.sort();
    let pair =
        |name: String| format!("{name}={}", settings.remove(&name).unwrap_or_default().join(","));
    Vec::from_iter(names.into_iter().map(pair)).join(", ")
}

/// The version of a file, as other machines see it too.
pub(super) fn portable_version(input: &Input) -> Option<String> {
    let version = input.location()?.store().portable(input.version()?);
    (!version.tag().is_empty()).then(|| version.to_string())
}

pub(super) fn is_damage(error: &Error) -> bool {
    use ErrorKind::{Checksum, Limit, Malformed, Schema, Truncated, Value};
    matches!(error.kind(), Checksum | Limit | Malformed | Schema | Truncated | Value)
}

impl Table {
    pub(super) fn new(
        source: Arc<dyn Source>,
        options: &StreamOptions,
        context: &Context,
    ) -> Result<Self> {
        let extents = source.extents(context)?;
        let mut table = Self {
            is_uncut: vec![false; extents.len()],
            can_cut: extents.iter().map(|_| AtomicU8::new(0)).collect(),
            size: extents.iter().fold(0, |sum, extent| extent.size.saturating_add(sum)),
            longest: 0,
            extents,
            source,
            options: options.clone(),
            reading: options.reading.clone().map(describe),
            cache: options.open_cache()?,
            digests: OnceLock::new(),
            counts: Mutex::default(),
        };
        // Looking at every file would take too long, so the first speaks for the others. If it is
        // wrong about one, all that file's rows are in its first block.
        let first = table.extents.iter().position(|extent| extent.size > 0);
        let is_cut = match first {
            Some(first) if !options.whole_files => table.can_cut(first, context)?,
            _ => false,
        };
        for at in 0..table.extents.len() {
            let file = table.input(at).and_then(Input::location);
            let is_plain =
                file.is_none_or(|file| Compression::from_name(file.path()) == Compression::None);
            table.is_uncut[at] = table.has_records(at) && !(is_cut && is_plain);
            if matches!(table.cut(at), Cut::Never) {
                table.longest = table.longest.max(table.extents[at].size);
            }
        }
        Ok(table)
    }

    pub(super) fn input(&self, extent: usize) -> Option<&Input> {
        self.source.inputs()?.get(self.extents[extent].span.input)
    }

    pub(super) fn inputs(&self) -> &[Input] {
        self.source.inputs().map_or(&[], |inputs| inputs)
    }

    /// Whether an extent is a file of records or lines.
    pub(super) fn has_records(&self, extent: usize) -> bool {
        matches!(self.extents[extent].cut, Cut::Bytes(_))
    }

    /// How an extent is cut into blocks.
    pub(super) fn cut(&self, extent: usize) -> Cut {
        if self.is_uncut[extent] { Cut::Never } else { self.extents[extent].cut }
    }

    pub(super) fn has_looked_at(&self, extent: usize) -> bool {
        self.can_cut[extent].load(Relaxed) > 0
    }

    /// Whether the start of an extent's file shows that it can be entered in the middle.
    pub(super) fn can_cut(&self, extent: usize, context: &Context) -> Result<bool> {
        let (Cut::Bytes(can_cut), Some(input)) = (self.extents[extent].cut, self.input(extent))
        else {
            return Ok(true);
        };
        if !self.has_looked_at(extent) {
            self.can_cut[extent].store(1 + u8::from(can_cut(input, context)?), Relaxed);
        }
        Ok(self.can_cut[extent].load(Relaxed) == 2)
    }

    /// How the table is read, as a recipe tells it.
    pub(super) fn describe(&self) -> String {
        let whole_files = self.options.whole_files.then_some("whole_files=true");
        let parts =
            self.reading.as_deref().into_iter().filter(|text| !text.is_empty()).chain(whole_files);
        Vec::from_iter(parts).join(", ")
    }

    pub(super) fn digests(&self, context: &Context) -> Result<Digests> {
        if let Some(digests) = self.digests.get() {
            return Ok(*digests);
        }
        let schema = self.source.schema();
        let mut data = schema.iter().fold(0, |key, field| hash(key, field.name.as_bytes()));
        let mut versions = self.source.inputs().map(|_| 0);
        // The pictures of a folder are one extent, so inputs without any count too.
        let mut others = Vec::from_iter(self.inputs().iter().map(Some));
        let starts = Vec::from_iter(self.extents.iter().map(|Extent { span, .. }| {
            others.get_mut(span.input).map(Option::take);
            (self.inputs().get(span.input), span.start.offset)
        }));
        for (input, start) in
            starts.into_iter().chain(others.into_iter().flatten().map(|it| (Some(it), 0)))
        {
            let dependency = input.and_then(Input::dependency);
            for file in [input].into_iter().chain(dependency.map(Some)) {
                let name = file.map(|file| set_name(file, self.inputs().len() > 1));
                let size = file.and_then(Input::size).unwrap_or(0);
                data = random(random(hash(data, &name.unwrap_or_default()), size), start);
            }
            // A member of an archive has only the archive's version.
            let tags =
                Vec::from_iter(input.into_iter().chain(dependency).filter_map(portable_version));
            versions = versions.filter(|_| !tags.is_empty());
            versions =
                versions.map(|key| tags.iter().fold(key, |key, tag| hash(key, tag.as_bytes())));
        }
        if self.source.inputs().is_none() && self.source.known_rows().is_some() {
            let codec = RowCodec::new(schema.iter().map(|field| (field, true)));
            let mut sum = 0;
            self.source.scan(&Split::ALL, context)?.pipeline(context).run(
                |task| task.run().and_then(|rows| codec.pack(rows.columns(), rows.rows())),
                |records| {
                    sum = crc32c::crc32c_append(sum, &records.bytes);
                    Ok(())
                },
            )?;
            data = random(data, sum.into());
        }
        Ok(*self.digests.get_or_init(|| Digests { data, versions }))
    }

    /// Counts that an earlier pass found, in this process or in any with the same cache.
    pub(super) fn kept_counts(&self, what: &str, context: &Context) -> Option<Arc<[u64]>> {
        let held = self.counts.lock().unwrap_or_else(PoisonError::into_inner).get(what).cloned();
        held.or_else(|| {
            let json = self.cache.as_ref()?.get(&self.cache_key(what, context)?)?;
            serde_json::from_slice::<Vec<u64>>(&json).ok().map(Arc::from)
        })
    }

    pub(super) fn keep_counts(&self, what: &str, counts: &Arc<[u64]>, context: &Context) {
        if let Some(cache) = &self.cache
            && let Some(key) = self.cache_key(what, context)
            && let Ok(json) = serde_json::to_vec(&**counts)
        {
            cache.put(&key, &json);
        }
        let mut held = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        held.insert(what.into(), Arc::clone(counts));
    }

    fn cache_key(&self, what: &str, context: &Context) -> Option<String> {
        // Without the text, nothing would tell one filter from another.
        self.reading.as_ref()?;
        let Digests { data, versions } = self.digests(context).ok()?;
        Some(format!("counts 1 {data:x} {:x} {what}", versions?))
    }

    /// Gives an error from the middle of one of these files its record or line, which only reading
    /// the file from its start can tell.
    pub(super) fn numbered(&self, error: Error, context: &Context) -> Error {
        let at = error.position().clone();
        let is_named = |input: &Input| at.file.as_deref() == Some(input.name());
        let input = self.source.inputs().and_then(|inputs| inputs.iter().position(is_named));
        let (Some(input), Some(offset), true) = (input, at.offset, is_uncounted(&at)) else {
            return error;
        };
        let search = || {
            let split = vec![Span::new(input, Border::default(), None)].into();
            for batch in self.source.scan(&split, context)?.batches(context) {
                let batch = batch?;
                let place = |row| position_of(&batch, row);
                if batch.rows() > 0 && place(batch.rows() - 1).offset >= Some(offset) {
                    return Ok((0..batch.rows()).map(place).find(|row| row.offset == Some(offset)));
                }
            }
            Ok::<_, Error>(None)
        };
        match search() {
            Ok(Some(row)) => moved(&error, row.record, row.line),
            Ok(None) if error.kind() == ErrorKind::Truncated => moved(&error, None, None)
                .with_hint("the file is sound, but cannot be entered here: add `whole_files=true`"),
            Err(first) if is_damage(&first) => first,
            _ => moved(&error, None, None),
        }
    }
}

fn is_uncounted(at: &Position) -> bool {
    at.record.max(at.line) >= Some(Border::UNCOUNTED)
}

/// An error without a record or line that was counted from the middle of a file.
pub(super) fn unnumbered(error: Error) -> Error {
    if is_uncounted(error.position()) { moved(&error, None, None) } else { error }
}

/// Where a row is in its input.
pub(super) fn position_of(batch: &Batch, row: usize) -> Position {
    batch.locate(row, Error::new(ErrorKind::Value, "")).position().clone()
}

pub(super) fn placed(mut error: Error, at: &Position) -> Error {
    error = at.file.iter().fold(error, Error::in_file);
    error = at.column.iter().fold(error, Error::in_column);
    error = at.offset.into_iter().fold(error, Error::at_offset);
    error = at.record.into_iter().fold(error, Error::at_record);
    at.line.into_iter().fold(error, Error::at_line)
}

fn moved(error: &Error, record: Option<u64>, line: Option<u64>) -> Error {
    let mut at = error.position().clone();
    (at.record, at.line) = (record, line);
    let moved = placed(Error::new(error.kind(), error.message()), &at);
    // Salvage would not help a sound file.
    let hint = error.hint().filter(|_| error.kind() != ErrorKind::Truncated);
    hint.into_iter().fold(moved, Error::with_hint)
}
