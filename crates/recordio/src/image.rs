//! mxnet's image record: an `IRHeader`, its labels and a body.

use feedline_io::{Error, ErrorKind, Result};

const HEADER: usize = 24;

/// How JPEG, PNG, GIF, WebP, TIFF, BMP and `.npy` files start.
const SIGNATURES: [&[u8]; 8] =
    [b"\xFF\xD8\xFF", b"\x89PNG", b"GIF8", b"RIFF", b"II*\0", b"MM\0*", b"BM", b"\x93NUMPY"];

/// The label of an [`ImageRecord`].
#[derive(Clone, Debug, PartialEq)]
pub enum ImageLabel {
    /// One number, in the header.
    Scalar(f32),
    /// Numbers after the header. An empty array reads back as the scalar 0.
    Array(Vec<f32>),
}

/// What mxnet's `recordio.pack` writes and `unpack` reads. The body is borrowed, not decoded.
#[derive(Clone, Debug, PartialEq)]
pub struct ImageRecord<'a> {
    /// The label.
    pub label: ImageLabel,
    /// The image's number, which `im2rec` also takes for its key in the index.
    pub id: u64,
    /// A second number, usually 0.
    pub id2: u64,
    /// The image, usually JPEG or PNG. It may be empty.
    pub body: &'a [u8],
}

impl<'a> ImageRecord<'a> {
    /// Parses a payload.
    pub fn decode(payload: &'a [u8]) -> Result<Self> {
        let view = ImageView::parse(payload)?;
        let mut labels = view.labels();
        let label = if view.is_array {
            ImageLabel::Array(labels.collect())
        } else {
            ImageLabel::Scalar(labels.next().unwrap_or_default())
        };
        Ok(Self { label, id: view.id, id2: view.id2, body: view.body })
    }

    /// Appends the payload.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let (scalar, array) = match &self.label {
            ImageLabel::Scalar(scalar) => (*scalar, &[][..]),
            ImageLabel::Array(array) => (0.0, &array[..]),
        };
        out.extend((array.len() as u32).to_le_bytes());
        out.extend(scalar.to_le_bytes());
        out.extend(self.id.to_le_bytes());
        out.extend(self.id2.to_le_bytes());
        out.extend(array.iter().flat_map(|label| label.to_le_bytes()));
        out.extend_from_slice(self.body);
    }

    /// Fails where [`decode`](Self::decode) would, and builds nothing.
    pub fn check(payload: &[u8]) -> Result<()> {
        ImageView::parse(payload).map(drop)
    }

    /// Whether a payload is an image record, on good evidence: a known kind of image follows the
    /// labels, or an array of labels ends it exactly, as in the directories of face data sets.
    pub fn sniff(payload: &[u8]) -> bool {
        ImageView::parse(payload).is_ok_and(|view| match view.body {
            [] => view.is_array,
            body => SIGNATURES.iter().any(|signature| body.starts_with(signature)),
        })
    }
}

/// An image record whose labels are still bytes.
pub(crate) struct ImageView<'a> {
    pub(crate) is_array: bool,
    labels: &'a [u8],
    pub(crate) id: u64,
    pub(crate) id2: u64,
    pub(crate) body: &'a [u8],
}

impl<'a> ImageView<'a> {
    pub(crate) fn parse(payload: &'a [u8]) -> Result<Self> {
        let too_short = |needed: u64| {
            let found = payload.len();
            let message =
                format!("an image's header and labels need {needed} bytes, found {found}");
            Error::new(ErrorKind::Malformed, message)
        };
        let (header, rest) =
            payload.split_first_chunk::<HEADER>().ok_or_else(|| too_short(HEADER as u64))?;
        let word = |index: usize| u64::from_le_bytes(header.as_chunks().0[index]);
        let array_size = 4 * u64::from(word(0) as u32);
        let (array, body) = (usize::try_from(array_size).ok())
            .and_then(|size| rest.split_at_checked(size))
            .ok_or_else(|| too_short(HEADER as u64 + array_size))?;
        let is_array = !array.is_empty();
        let labels = if is_array { array } else { &header[4..8] };
        Ok(Self { is_array, labels, id: word(1), id2: word(2), body })
    }

    /// The array, or the one scalar.
    pub(crate) fn labels(&self) -> impl ExactSizeIterator<Item = f32> + use<'a> {
        self.labels.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes))
    }
}
