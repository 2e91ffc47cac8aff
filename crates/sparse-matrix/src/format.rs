//! The formats, the generations of the binary ones, and how to tell them.

use std::io::Read;

use feedline_io::{Compression, Decompressor, Input};

use crate::sequence::{self, SequenceHeader};
use crate::{Context, DeclaredFormat, InputSet, Metadata, Result, text};

/// How a matrix is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatrixFormat {
    /// SequenceFiles with a record for each block: `binary-block`.
    #[default]
    BinaryBlock,
    /// SequenceFiles with a record for each non-zero: `binary-cell`.
    BinaryCell,
    /// Lines of row, column and value, which a `.mtd` calls `text`: `ijv`.
    Ijv,
    /// Matrix Market: `mtx`.
    MatrixMarket,
}

feedline_io::named!(MatrixFormat, "matrix format",
    BinaryBlock => "binary-block",
    BinaryCell => "binary-cell",
    Ijv => "ijv" | "text",
    MatrixMarket => "mtx" | "mm",
);

impl MatrixFormat {
    /// The format that the start of an uncompressed file shows. Nothing marks ijv.
    #[doc(hidden)]
    pub fn from_head(head: &[u8]) -> Option<Self> {
        sequence::format_of(head).or_else(|| text::has_banner(head).then_some(Self::MatrixMarket))
    }

    /// The format of some inputs, from their content and then their `.mtd`. A pipe is not used up.
    ///
    /// CSV and LIBSVM give `None`, even with a `.mtd`. A SequenceFile of anything but a matrix is
    /// an error that names its classes.
    pub fn detect(inputs: &InputSet, context: &Context) -> Result<Option<Self>> {
        if let Some(input) = inputs.iter().find(|input| input.size() != Some(0)) {
            let head = uncompressed_head(input)?;
            if let Some(format) = Self::from_head(&head) {
                return Ok(Some(format));
            }
            if head.starts_with(sequence::MAGIC) {
                SequenceHeader::parse(&head).map_err(|error| error.in_file(input.name()))?;
            }
        }
        Ok(Metadata::find(inputs, context)?.and_then(|metadata| Self::declared_in(&metadata)))
    }

    pub(crate) fn declared_in(metadata: &Metadata) -> Option<Self> {
        match metadata.format {
            Some(DeclaredFormat::Binary) if metadata.block_size.is_some() => {
                Some(Self::BinaryBlock)
            }
            Some(DeclaredFormat::Binary) => Some(Self::BinaryCell),
            Some(DeclaredFormat::Text) => Some(Self::Ijv),
            Some(DeclaredFormat::MatrixMarket) => Some(Self::MatrixMarket),
            Some(DeclaredFormat::Csv | DeclaredFormat::Libsvm) | None => None,
        }
    }

    pub(crate) fn is_binary(self) -> bool {
        matches!(self, Self::BinaryBlock | Self::BinaryCell)
    }
}

/// Whether the start of an uncompressed file shows a binary matrix or Matrix Market.
pub fn sniff(head: &[u8]) -> bool {
    MatrixFormat::from_head(head).is_some()
}

pub(crate) fn uncompressed_head(input: &Input) -> Result<Vec<u8>> {
    const HEAD_BYTES: usize = 4096;
    let mut head = input.head(HEAD_BYTES)?;
    if Compression::detect(&head) == Compression::None {
        return Ok(head);
    }
    head.clear();
    // Damage is reported, with its position, when the file is read.
    let _ = Decompressor::new(input.preview()?).take(HEAD_BYTES as u64).read_to_end(&mut head);
    Ok(head)
}

/// Whose class names a binary file carries. Each generation reads only its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Generation {
    /// IBM SystemML, `com.ibm.bi.dml`: `ibm`.
    Ibm,
    /// Apache SystemML 0.9 to 1.2, `org.apache.sysml`: `systemml`.
    SystemMl,
    /// The fork at TU Graz, `org.tugraz.sysds`: `tugraz`.
    TuGraz,
    /// Apache SystemDS 2.0 and later, `org.apache.sysds`: `systemds`.
    SystemDs,
}

feedline_io::named!(Generation, "generation",
    Ibm => "ibm",
    SystemMl => "systemml" | "sysml",
    TuGraz => "tugraz",
    SystemDs => "systemds" | "sysds",
);

impl Generation {
    pub(crate) const ALL: [Self; 4] = [Self::Ibm, Self::SystemMl, Self::TuGraz, Self::SystemDs];

    /// The Java package of its classes.
    pub(crate) fn package(self) -> &'static str {
        match self {
            Self::Ibm => "com.ibm.bi.dml",
            Self::SystemMl => "org.apache.sysml",
            Self::TuGraz => "org.tugraz.sysds",
            Self::SystemDs => "org.apache.sysds",
        }
    }
}
