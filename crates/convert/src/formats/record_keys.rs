//! The keys in a RecordIO file's index. Unless they just number the records, they are data that
//! nothing else holds.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use feedline_io::{
    Compression, Context, Entry, Error, ErrorKind, Input, Location, Output, Result, Staged,
};
use feedline_recordio::{Framing, ImageRecord, Index, Reader, Writer};

use crate::{Content, DataFiles, FormatName, Target};

fn index_beside(data: &Input) -> Result<Option<Input>> {
    data.companion(|data| Index::path_for(data))
}

/// The index beside a file, if its keys are not 0, 1, 2 and so on in the order of the records.
fn with_own_keys(data: &Input, context: &Context) -> Result<Option<Index>> {
    let index =
        index_beside(data)?.and_then(|file| Index::read(&file, &context.for_new_job()).ok());
    Ok(index.filter(|index| {
        let is_numbered =
            index.iter().zip(0u64..).all(|((key, _), number)| key == number.to_string());
        !is_numbered || !index.iter().is_sorted_by_key(|(_, offset)| offset)
    }))
}

/// Whether the index beside a file must be kept. It is an error if it can be neither kept nor
/// replaced by one that numbers the records.
pub(super) fn keeps_index(data: &Input, context: &Context) -> Result<bool> {
    let Some(file) = index_beside(data)? else { return Ok(false) };
    let refusal = |error: Error| {
        let message = format!("it may hold keys that a new index would lose ({})", error.message());
        Error::new(ErrorKind::Usage, message)
            .in_file(file.name())
            .with_hint("mend it, or add `force=true` to number the records from 0")
    };
    let old = Index::read(&file, context).map_err(refusal)?;
    let new = Index::build(data, context)?;
    if old.iter().eq(new.iter().take(old.len())) {
        return Ok(false);
    }
    if let Some(owner) = other_owner(data, &old, context)? {
        return Err(Error::new(ErrorKind::Usage, format!("it is the index of {}", owner.name()))
            .in_file(file.name())
            .with_hint("rename one of the two files, or add `force=true`"));
    }
    match old.verify(data, context) {
        Ok(0) => {
            context
                .note(format!("{} is sound and has keys of its own, so it is kept", file.name()));
            Ok(true)
        }
        Ok(unlisted) => Err(refusal(Error::new(
            ErrorKind::Malformed,
            format!("records that it does not list: {unlisted}"),
        ))),
        // The numbers of the records that an earlier file had.
        Err(_) if with_own_keys(data, context)?.is_none() => Ok(false),
        Err(error) => Err(refusal(error)),
    }
}

/// The file with another suffix that `index` fits, if it does not fit `data`: `x.rec` and `x.pbr`
/// both have `x.idx`.
fn other_owner(data: &Input, index: &Index, context: &Context) -> Result<Option<Input>> {
    let fits = |file: &Input| matches!(index.verify(file, context), Ok(0));
    let stem = data.location().and_then(|file| Path::new(file.file_name()).file_stem());
    let Some(stem) = stem.filter(|_| !fits(data)) else { return Ok(None) };
    let suffixes = [FormatName::RECORDIO, FormatName::SAGEMAKER].map(FormatName::suffixes).concat();
    let named =
        |suffix| data.companion(|file| file.sibling(format!("{}.{suffix}", stem.display())));
    Ok(suffixes
        .into_iter()
        .map(named)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .find(fits))
}

/// Fails if writing `target` would delete keys, other than those that it is `given`.
pub(super) fn check_replaced(target: &Target, given: &[&str]) -> Result<()> {
    for file in target.replaced_files().into_iter().filter(|_| !target.options().force) {
        let Some(Entry::File(version)) = file.probe()? else { continue };
        let old = with_own_keys(&Input::from_version(&file, version), target.context())?;
        if old.is_some_and(|old| !old.iter().map(|(key, _)| key).eq(given.iter().copied())) {
            return Err(refusal(&file, "which would be deleted"));
        }
    }
    Ok(())
}

/// The index that gives a copy of RecordIO the same keys. It fails if a conversion would drop them.
pub(super) fn carry_over(
    data: &DataFiles,
    framing: Framing,
    target: &Target,
) -> Result<Option<Staged>> {
    let options = target.options();
    let is_in_order = data.inputs().len() == 1 && !options.shuffle && !data.options().salvage;
    let is_plain =
        options.compression.as_ref().is_none_or(|it| it.parse().ok() == Some(Compression::None));
    let is_copy = [FormatName::RECORDIO, FormatName::SAGEMAKER].contains(&target.format())
        && super::framed::takes_payloads(data, target)
        && data.wanted_columns().is_none()
        && data.is_as_stored()
        && !target.is_partitioned();
    let copy = target.single_path().filter(|_| is_copy && is_in_order && is_plain).cloned();
    // Whoever chooses columns has chosen what to leave out, and a pipe has no place for an index.
    if copy.is_none() && (options.force || target.is_direct() || data.wanted_columns().is_some()) {
        return Ok(None);
    }
    for input in data.inputs().iter() {
        let Some((file, index)) = input.location().zip(with_own_keys(input, data.context())?)
        else {
            continue;
        };
        let records = find_records(data, input, framing, target)?;
        let entries = index.iter().map(|(key, offset)| Some((key, records.get(&offset)?)));
        // An index that does not fit is that of another file.
        let Some(entries) = entries.collect::<Option<Vec<_>>>() else { continue };
        if let Some(copy) = &copy {
            return write_index(entries, copy, target).map(Some);
        } else if !entries
            .iter()
            .all(|(key, record)| record.id.is_some_and(|id| id.to_string() == *key))
        {
            return Err(refusal(file, "which only a plain, unshuffled copy in one file keeps"));
        }
    }
    Ok(None)
}

struct CopiedRecord {
    number: u64,
    offset_in_copy: u64,
    /// That in an image's header, which mxnet's tools make its key.
    id: Option<u64>,
}

/// Each record by its offset.
fn find_records(
    data: &DataFiles,
    input: &Input,
    framing: Framing,
    target: &Target,
) -> Result<HashMap<u64, CopiedRecord>> {
    let reader = Reader::from_input(input, &data.context().for_new_job())?.with_framing(framing);
    let mut reader = if data.options().salvage { reader.with_salvage() } else { reader };
    let escapes = target.format() == FormatName::RECORDIO;
    let mut copy = Writer::new(io::sink()).with_framing(Framing::new().escape(escapes));
    let (mut records, holds_images) = (HashMap::new(), data.content() == Some(Content::Image));
    while let (border, Some(payload)) = (reader.border(), reader.read()?) {
        let id = holds_images.then(|| ImageRecord::decode(payload).ok()).flatten().map(|it| it.id);
        let found =
            CopiedRecord { number: border.record, offset_in_copy: copy.border().offset, id };
        records.insert(border.offset, found);
        copy.write(payload)?;
    }
    Ok(records)
}

fn write_index(
    mut entries: Vec<(&str, &CopiedRecord)>,
    copy: &Location,
    target: &Target,
) -> Result<Staged> {
    entries.retain(|(_, record)| target.options().limit.is_none_or(|limit| record.number < limit));
    check_replaced(target, &Vec::from_iter(entries.iter().map(|(key, _)| *key)))?;
    let mut index = Output::create(Index::path_for(copy), target.context())?;
    for (key, record) in entries {
        writeln!(index, "{key}\t{}", record.offset_in_copy)?;
    }
    index.stage()
}

fn refusal(data: &Location, fate: &str) -> Error {
    Error::new(ErrorKind::Usage, format!("it gives the records keys of their own, {fate}"))
        .in_file(Index::path_for(data))
        .with_hint("`force=true` goes on without the keys")
}
