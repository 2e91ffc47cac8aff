//! What the payloads of framed records hold, which no file states.

use std::any::TypeId;
use std::sync::Arc;

use feedline_columns::{Batch, Source, Strings};
use feedline_io::records::PayloadCheck;
use feedline_io::text::Json;
use feedline_io::{Error, ErrorKind, InputSet, Result};

use crate::DataFiles;
use crate::formats::CODECS;

/// The kind of payload in a RecordIO or TFRecord file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Content {
    /// Any bytes. As a table they are one column, `payload`.
    Raw,
    /// SageMaker's `Record`.
    Record,
    /// mxnet's image header, and a body.
    Image,
    /// TensorFlow's `Example`.
    Example,
    /// TensorFlow's `SequenceExample`.
    SequenceExample,
    /// Nucleus's `Variant`.
    Variant,
    /// DeepVariant's `CallVariantsOutput`.
    CallVariantsOutput,
}

feedline_io::named!(Content, "kind of payload",
    Raw => "raw",
    Record => "record",
    Image => "image",
    Example => "example",
    SequenceExample => "sequence-example",
    Variant => "variant",
    CallVariantsOutput => "call-variants-output",
);

/// What can be done with the payloads of one content.
pub(crate) struct PayloadCodec {
    pub(crate) content: Content,
    /// Whether a payload can be nothing else.
    pub(crate) sniff: fn(&[u8]) -> bool,
    pub(crate) check: PayloadCheck,
    pub(crate) write_json: fn(&[u8], &mut Json<'_>) -> Result<()>,
    /// None for payloads that have no columns.
    pub(crate) decoder: Option<PayloadDecoder>,
}

/// Makes columns of payloads, in the one framing that it reads.
pub(crate) struct PayloadDecoder {
    pub(crate) framing: TypeId,
    pub(crate) frame: fn(&[u8], &mut Vec<u8>) -> Result<()>,
    pub(crate) open: fn(&DataFiles, InputSet) -> Result<Arc<dyn PayloadRows>>,
}

/// A source that can also decode payloads that have been read already.
pub(crate) trait PayloadRows: Source {
    /// A row for each payload. The record of an error is its index.
    fn rows_of(&self, payloads: &Strings) -> Result<Batch>;
}

macro_rules! payload_rows {
    ($($source:ty),*) => {$(
        impl crate::content::PayloadRows for $source {
            fn rows_of(
                &self,
                payloads: &feedline_columns::Strings,
            ) -> feedline_io::Result<feedline_columns::Batch> {
                self.decode(payloads.iter())
            }
        }
    )*};
}
pub(crate) use payload_rows;

/// The codec of a type that has `check`, `decode` and `write_json`.
macro_rules! codec {
    ($content:ident, $message:ty, $sniff:expr, $decoder:expr) => {
        PayloadCodec {
            content: Content::$content,
            sniff: $sniff,
            check: <$message>::check,
            write_json: |payload, json| <$message>::decode(payload).map(|it| it.write_json(json)),
            decoder: $decoder,
        }
    };
}
pub(crate) use codec;

const RAW: PayloadCodec = PayloadCodec {
    content: Content::Raw,
    sniff: |_| true,
    check: |_| Ok(()),
    write_json: write_raw,
    decoder: None,
};

fn codecs() -> impl Iterator<Item = &'static PayloadCodec> {
    CODECS.iter().copied().flatten().chain([&RAW])
}

impl Content {
    /// What a payload is, on strict evidence. One that could be several things tells nothing.
    pub(crate) fn guess(payload: &[u8]) -> Option<Self> {
        let content = codecs().find(|codec| (codec.sniff)(payload))?.content;
        // A Record may have no tensor, and then has nothing to be told by.
        let may_be_record = || Self::Record.codec().is_ok_and(|it| (it.check)(payload).is_ok());
        let is_unclear = payload.is_empty() || content == Self::Raw && may_be_record();
        (!is_unclear).then_some(content)
    }

    /// Whether the payloads can be read as rows.
    pub(crate) fn is_table(self) -> bool {
        self != Self::CallVariantsOutput
    }

    pub(crate) fn codec(self) -> Result<&'static PayloadCodec> {
        codecs().find(|codec| codec.content == self).ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, format!("this build cannot read a {self}"))
        })
    }
}

fn write_raw(payload: &[u8], json: &mut Json<'_>) -> Result<()> {
    json.object(|json| {
        json.key("length").u64(payload.len() as u64);
        json.key("base64").base64(payload);
    });
    Ok(())
}
