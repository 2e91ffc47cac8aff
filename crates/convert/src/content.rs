//! What the payloads of framed records hold, which no file states.

use std::fmt;
use std::str::FromStr;

use feedline_io::records::PayloadCheck;
use feedline_io::text::Json;
use feedline_io::{Error, ErrorKind, Result};
#[cfg(feature = "recordio")]
use feedline_recordio::{ImageRecord, Record};
#[cfg(feature = "tfrecord")]
use feedline_tfrecord::{Example, MessageKind, SequenceExample};
#[cfg(feature = "variant-merge")]
use feedline_variant_merge::Variant;

/// The kind of payload in a RecordIO or TFRecord file. Its text form is what `--as` takes.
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
}

/// What can be done with a payload of some content.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    pub(crate) check: PayloadCheck,
    pub(crate) write_json: fn(&[u8], &mut Json<'_>) -> Result<()>,
}

macro_rules! codec {
    ($message:ty) => {
        Codec {
            check: <$message>::check,
            write_json: |payload, json| <$message>::decode(payload).map(|it| it.write_json(json)),
        }
    };
}

impl Content {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::Raw,
        Self::Record,
        Self::Image,
        Self::Example,
        Self::SequenceExample,
        Self::Variant,
    ];

    /// The name, such as `sequence-example`.
    pub fn name(self) -> &'static str {
        ["raw", "record", "image", "example", "sequence-example", "variant"][self as usize]
    }

    /// What a payload is, on strict evidence. One that could be several things tells nothing.
    pub(crate) fn guess(payload: &[u8]) -> Option<Self> {
        match payload {
            [] => None,
            #[cfg(feature = "recordio")]
            _ if Record::sniff(payload) => Some(Self::Record),
            #[cfg(feature = "recordio")]
            _ if ImageRecord::sniff(payload) => Some(Self::Image),
            #[cfg(feature = "variant-merge")]
            _ if Variant::sniff(payload) => Some(Self::Variant),
            #[cfg(feature = "tfrecord")]
            _ if MessageKind::guess(payload) == Some(MessageKind::Example) => Some(Self::Example),
            #[cfg(feature = "tfrecord")]
            _ if MessageKind::guess(payload).is_some() => Some(Self::SequenceExample),
            #[cfg(feature = "recordio")]
            _ if Record::check(payload).is_ok() => None,
            _ => Some(Self::Raw),
        }
    }

    pub(crate) fn codec(self) -> Result<Codec> {
        match self {
            Self::Raw => Ok(Codec { check: |_| Ok(()), write_json: write_raw }),
            #[cfg(feature = "recordio")]
            Self::Record => Ok(codec!(Record)),
            #[cfg(feature = "recordio")]
            Self::Image => Ok(codec!(ImageRecord)),
            #[cfg(feature = "tfrecord")]
            Self::Example => Ok(codec!(Example)),
            #[cfg(feature = "tfrecord")]
            Self::SequenceExample => Ok(codec!(SequenceExample)),
            #[cfg(feature = "variant-merge")]
            Self::Variant => Ok(codec!(Variant)),
            #[allow(unreachable_patterns)]
            _ => {
                Err(Error::new(ErrorKind::Unsupported, format!("this build cannot read a {self}")))
            }
        }
    }
}

fn write_raw(payload: &[u8], json: &mut Json<'_>) -> Result<()> {
    json.object(|json| {
        json.key("length").u64(payload.len() as u64);
        json.key("base64").base64(payload);
    });
    Ok(())
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Content {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name().eq_ignore_ascii_case(name)).ok_or_else(
            || {
                Error::new(ErrorKind::Usage, format!("unknown kind of payload {name:?}"))
                    .suggest(name, Self::ALL.iter().map(|kind| kind.name()))
            },
        )
    }
}
