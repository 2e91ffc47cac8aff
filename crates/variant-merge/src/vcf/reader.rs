//! Reading a VCF or a BCF one record at a time.

use std::fmt;
use std::mem::take;
use std::sync::Arc;

use feedline_io::{Border, CHUNK_BYTES, Location};

use super::changes::first_change;
use super::format::Lines;
use super::losses::{Loss, Losses};
use super::parse::LineParser;
use super::{Fidelity, Formatter, Header, LineReader};
use crate::message::{FlatVariant, RawKey};
use crate::source::{Form, Record};
use crate::{Context, Input, Regions, Result, Variant, VariantView};

/// Reads a VCF or a BCF, plain or compressed, as the records that Nucleus makes of it.
///
/// [`read`](Self::read) lends each record; as an `Iterator` it gives owned ones. A line with a
/// value that no record can hold is an error, unless the reader is [`lossy`](Self::lossy). A fault
/// comes after all the sound records before it, and ends the reader.
pub struct VcfReader {
    lines: LineReader,
    context: Context,
    fidelity: Fidelity,
    /// The lines that do not overlap them are passed over, and so cannot be refused.
    regions: Option<Arc<Regions>>,
    /// Absent unless changes are accepted.
    losses: Option<Losses>,
    payload: Vec<u8>,
    restored: Lines,
    has_ended: bool,
}

impl VcfReader {
    /// Opens a file and reads its header.
    pub fn open(path: impl Into<Location>) -> Result<Self> {
        Self::from_input(&Input::from_path(path)?, &Context::new())
    }

    /// Opens an input under a context.
    pub fn from_input(input: &Input, context: &Context) -> Result<Self> {
        let form = Form::of(input)?.of_lines();
        let lines = LineReader::new(
            Box::new(input.open(context)?),
            form,
            input.name(),
            CHUNK_BYTES,
            context,
        )?;
        Ok(Self::new(lines, Fidelity::Held, None, context))
    }

    pub(crate) fn new(
        lines: LineReader,
        fidelity: Fidelity,
        regions: Option<Arc<Regions>>,
        context: &Context,
    ) -> Self {
        let (payload, restored, context) = (Vec::new(), Lines::default(), context.clone());
        Self {
            lines,
            context,
            fidelity,
            regions,
            losses: None,
            payload,
            restored,
            has_ended: false,
        }
    }

    /// Drops what a record cannot hold, as Nucleus does, and tells the context how much that was.
    #[must_use]
    pub fn lossy(self, lossy: bool) -> Self {
        Self { losses: lossy.then(Losses::default), ..self }
    }

    /// The header.
    pub fn header(&self) -> &Header {
        &self.lines.header
    }

    /// The next record, valid until the next call, or `None` at the end.
    pub fn read(&mut self) -> Result<Option<VariantView<'_>>> {
        self.read_record()?.map(|record| VariantView::new(record.bytes)).transpose()
    }

    pub(crate) fn read_record(&mut self) -> Result<Option<Record<'_>>> {
        if self.has_ended {
            return Ok(None);
        }
        let place = self.parse_next();
        self.has_ended = !matches!(place, Ok(Some(_)));
        if let Some(losses) = self.losses.as_mut().filter(|_| self.has_ended) {
            losses.report(&self.lines.origin().file, &self.context);
        }
        let Some(place) = place? else { return Ok(None) };
        Ok(Some(Record { bytes: &self.payload, key: RawKey::parse(&self.payload)?, place }))
    }

    fn parse_next(&mut self) -> Result<Option<Border>> {
        let (header, origin) = (self.lines.header.clone(), self.lines.origin().clone());
        let Record { bytes: line, key, place } = loop {
            let Some(record) = self.lines.read()? else { return Ok(None) };
            if record.is_in(self.regions.as_deref()) {
                break record;
            }
        };
        let locate = |error| origin.locate(place, error);
        self.payload.clear();
        LineParser::new(&header).parse(line, &key, &mut self.payload).map_err(locate)?;

        let mut record = FlatVariant::default();
        let mut formatter =
            Formatter::new(&header, false, None, take(&mut self.restored).cleared());
        let written = record.decode_site(&self.payload).and_then(|()| formatter.push(&mut record));
        self.restored = formatter.lines;
        let restored = self.restored.text.strip_suffix(b"\n").unwrap_or_default();
        match (first_change(line, restored, &header, self.fidelity), &mut self.losses) {
            (Some(change), Some(losses)) => losses.add(Loss::Changed, change.field),
            (Some(change), None) => {
                return Err(locate(written.err().unwrap_or_else(|| change.refusal())));
            }
            (None, _) => {}
        }
        Ok(Some(place))
    }
}

impl Iterator for VcfReader {
    type Item = Result<Variant>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose().map(|view| view?.decode())
    }
}

impl fmt::Debug for VcfReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("VcfReader").field(&self.lines.origin().file).finish()
    }
}
