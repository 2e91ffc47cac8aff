//! What RecordIO and TFRecord share: payloads of any content, and an index beside the file.

use std::any::TypeId;
use std::io::Write;
use std::sync::Arc;

use feedline_columns::Source;
use feedline_io::records::{Framing, PayloadCheck, RecordChunk, RecordSet};
use feedline_io::text::Json;
use feedline_io::{
    Compression, EncodedRows, Entry, Error, ErrorKind, Input, InputSet, Location, Pipeline,
    Publication, Result, ShardWriter, Split,
};

use super::payloads::{self, PayloadEdit};
use crate::content::{PayloadDecoder, PayloadRows};
use crate::{Content, DataFiles, FormatName, Target, Verbatim, VerbatimRequest};

/// How many payloads the content is guessed from.
const SAMPLED: usize = 32;

/// The content that the first sound payloads suggest.
pub(super) fn guess<F: Framing>(data: &DataFiles, framing: F) -> Content {
    let mut guesses = Vec::new();
    let set = RecordSet::new(data.inputs().clone()).with_framing(framing);
    // With salvage the first records may be the damaged ones. Reading will note what it drops.
    let set = if data.options().salvage { set.with_salvage(|_| Ok(())) } else { set };
    let quiet = data.context().for_new_job();
    for chunk in set.sample(4, SAMPLED, 1 << 20, &quiet) {
        // Reading will report damage in its place.
        let _ = chunk.for_each(|payload| {
            guesses.extend(Content::guess(payload));
            Ok(())
        });
    }
    match guesses.first() {
        Some(Content::Example) if guesses.contains(&Content::SequenceExample) => {
            Content::SequenceExample
        }
        first => first.copied().unwrap_or(Content::Raw),
    }
}

/// The records of a data set, with the salvage that its options ask for.
pub(super) fn records<F: Framing>(data: &DataFiles, framing: F) -> RecordSet<F> {
    let set = RecordSet::new(data.inputs().clone()).with_framing(framing);
    if data.options().salvage { set.with_salvage(check_of(data)) } else { set }
}

pub(super) fn check_of(data: &DataFiles) -> PayloadCheck {
    let codec = data.content().and_then(|content| content.codec().ok());
    codec.map_or(|_| Ok(()), |codec| codec.check)
}

/// The rows of any content in any framing.
pub(super) fn source<F: Framing>(data: &DataFiles, set: RecordSet<F>) -> Result<Arc<dyn Source>> {
    if data.content().is_some_and(|content| !content.is_table()) {
        return Err(no_table(data.inputs()[0].name()));
    }
    if let Some(rows) = decoded(data, &set)? {
        return Ok(rows);
    }
    let is_guess = data.options().content.is_none();
    let is_empty = is_guess && set.sample(1, 1, 1, &data.context().for_new_job()).is_empty();
    let source = payloads::source(data, set)?;
    // With no record there is no content, and so no column that a format could refuse.
    if is_empty { feedline_ops::select(source, &[] as &[&str]) } else { Ok(source) }
}

/// The rows, if the payloads have columns.
fn decoded<F: Framing>(
    data: &DataFiles,
    set: &RecordSet<F>,
) -> Result<Option<Arc<dyn PayloadRows>>> {
    let decoder = data.content().and_then(|content| content.codec().ok()?.decoder.as_ref());
    decoder.map(|decoder| (decoder.open)(data, framed_for(decoder, data, set)?)).transpose()
}

/// The same, in just these columns.
pub(super) fn decoded_columns<F: Framing>(
    data: &DataFiles,
    set: &RecordSet<F>,
    names: Vec<String>,
) -> Result<Option<Arc<dyn PayloadRows>>> {
    decoded(&data.with_options(data.options().clone().columns(names)), set)
}

fn no_table(name: &str) -> Error {
    Error::new(ErrorKind::Usage, "DeepVariant's predictions are not a table")
        .in_file(name)
        .with_hint("`variants postprocess` makes a VCF of them")
}

/// The decoder that `open`s files of the framing `F`.
pub(super) const fn decoder<F: Framing>(
    open: fn(&DataFiles, InputSet) -> Result<Arc<dyn PayloadRows>>,
) -> Option<PayloadDecoder> {
    Some(PayloadDecoder {
        framing: TypeId::of::<F>(),
        frame: |payload, out| F::default().encode(out, |out| out.extend_from_slice(payload)),
        open,
    })
}

/// The inputs in the framing that a decoder reads: themselves, or else a copy in a temporary file.
fn framed_for<F: Framing>(
    decoder: &PayloadDecoder,
    data: &DataFiles,
    set: &RecordSet<F>,
) -> Result<InputSet> {
    if TypeId::of::<F>() == decoder.framing {
        return Ok(set.inputs().clone());
    }
    let (mut copy, mut frames) = (feedline_io::temp_file(data.context())?, Vec::new());
    let check = check_of(data);
    for chunk in set.chunks(&Split::ALL, data.context())? {
        frames.clear();
        chunk?.for_each(|payload| {
            check(payload).and_then(|()| (decoder.frame)(payload, &mut frames))
        })?;
        copy.write_all(&frames)?;
    }
    Ok(Input::from_read_at(set.inputs()[0].name(), copy)?.into())
}

/// The payloads, if the target takes them as they are. Only an `edit` can change their columns.
pub(super) fn verbatim<F: Framing>(
    data: &DataFiles,
    set: RecordSet<F>,
    target: &Target,
    request: &VerbatimRequest,
    edit: Option<PayloadEdit>,
) -> Result<Option<Verbatim>> {
    let can_decode = request.decoded.is_empty() || !data.options().has_spec();
    if !takes_payloads(data, target) || !can_decode || edit.is_none() && !request.keeps_rows_whole()
    {
        return Ok(None);
    }
    let mut beside = None;
    if !request.decoded.is_empty() {
        let Some(rows) = decoded_columns(data, &set, request.decoded.clone())? else {
            return Ok(None);
        };
        beside = Some(rows);
    }
    let source = payloads::verbatim(data, set, beside, edit)?;
    Ok(Some(Verbatim::new(source, |target, _| {
        let format = Arc::clone(target.options().formats.get(target.format())?);
        format.sink(target, &payloads::schema()?)
    })))
}

/// Whether the target holds payloads of this content, and no option of its needs them decoded.
pub(super) fn takes_payloads(data: &DataFiles, target: &Target) -> bool {
    let Some(content) = data.content() else { return false };
    let is_at_home = match target.format() {
        FormatName::RECORDIO => true,
        FormatName::SAGEMAKER => content == Content::Record,
        FormatName::TFRECORD | FormatName::ARRAYRECORD => {
            data.format() == FormatName::TFRECORD
                || !matches!(content, Content::Record | Content::Image)
        }
        _ => false,
    };
    is_at_home && !target.options().changes_columns()
}

pub(super) fn cat<F: Framing>(
    data: &DataFiles,
    set: &RecordSet<F>,
    limit: u64,
    out: &mut dyn Write,
) -> Result<()> {
    if data.wanted_columns().is_some() {
        return crate::cat::rows(data, limit, out);
    }
    print(data, set, limit, out, data.content().unwrap_or(Content::Raw).codec()?.write_json)
}

/// Writes a line of JSON for each of the first `limit` payloads.
pub(super) fn print<F: Framing>(
    data: &DataFiles,
    set: &RecordSet<F>,
    mut limit: u64,
    out: &mut dyn Write,
    write_json: impl Fn(&[u8], &mut Json<'_>) -> Result<()> + Sync,
) -> Result<()> {
    let mut chunks = set.chunks(&Split::ALL, data.context())?;
    let wanted = std::iter::from_fn(move || {
        let chunk = (limit > 0).then(|| chunks.next())??;
        Some(chunk.map(|mut chunk| {
            chunk.truncate(usize::try_from(limit).unwrap_or(usize::MAX));
            limit -= chunk.len() as u64;
            chunk
        }))
    });
    let print = |chunk: RecordChunk<F>| {
        let mut lines = EncodedRows::new();
        let outcome = chunk.for_each(|payload| {
            lines.push(|out| write_json(payload, &mut Json::new(out)).map(|()| out.push(b'\n')))
        });
        Ok((lines, outcome))
    };
    // The sound records of a chunk come before its fault.
    Pipeline::new(wanted, data.context())
        .weigh(RecordChunk::size)
        .run(print, |(lines, outcome)| out.write_all(lines.bytes()).map(|()| outcome)?)
}

/// The one file of `data`, and its path.
pub(super) fn file_to_index(data: &DataFiles) -> Result<(&Input, &Location)> {
    let input = &data.inputs()[0];
    let unnamed = || Error::new(ErrorKind::Usage, "only a file has an index").in_file(input.name());
    Ok((input, input.location().ok_or_else(unnamed)?))
}

/// The indexes of the file at `path`. `x.idx` may be that of another file called `x`, so an index
/// counts only if it has this format's separator.
fn indexes_of(data: &Input, separator: u8) -> Result<Vec<Input>> {
    let Some(file) = data.location() else { return Ok(Vec::new()) };
    let mut places =
        vec![file.with_suffix(".idx"), file.with_extension("idx"), file.with_extension("tfindex")];
    places.dedup();
    let mut indexes = Vec::new();
    for place in places {
        if let Some(index) = data.companion(|_| place)?
            && index.head(256)?.contains(&separator)
        {
            indexes.push(index);
        }
    }
    Ok(indexes)
}

/// The indexes that `verify` should hold the one file of `data` against: they can show that it was
/// cut between two records.
pub(super) fn indexes_to_verify(data: &DataFiles, separator: u8) -> Result<Vec<Input>> {
    let is_whole = data.compression() == Compression::None && !data.options().salvage;
    if is_whole { indexes_of(&data.inputs()[0], separator) } else { Ok(Vec::new()) }
}

/// Starts the output, whose old indexes go when it appears.
pub(super) fn writer(target: &mut Target, separator: u8) -> Result<ShardWriter> {
    let mut stale = Publication::new(target.context());
    for old in target.replaced_files() {
        let Some(Entry::File(version)) = old.probe()? else { continue };
        let indexes = indexes_of(&Input::from_version(old, version), separator)?;
        indexes.iter().filter_map(Input::location).for_each(|index| stale.remove(index));
    }
    Ok(target.writer()?.with_companions(stale))
}
