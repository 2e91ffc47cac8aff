//! How a matrix is written.

use std::ffi::OsStr;
use std::path::Path;

use feedline_columns::FeatureOptions;
use feedline_io::options::Options;
use feedline_io::{Compression, Sharding};

use crate::sequence::SequenceHeader;
use crate::{
    BlockGrid, Codec, CodecMode, DeclaredFormat, Generation, MatrixFormat, Metadata, Result, usage,
};

const USUAL_BLOCK_SIZE: (u32, u32) = (1000, 1000);

feedline_io::options! {
    /// The options of everything that writes a matrix.
    pub struct MatrixWriteOptions {
        format: MatrixFormat,
        is_format_stated: bool,
        /// Whose class names a binary format gets. By default the newest that can read it.
        ///
        /// That is SystemML for cells and for oblong blocks, and otherwise SystemDS.
        generation: Option<Generation> => rare("NAME"),
        /// The rows and columns of a block, as N or ROWSxCOLUMNS. By default both are 1000.
        block_size: Option<(u32, u32)> => rare("SIZE"),
        /// The codec inside a binary format.
        codec: Option<Codec>,
        /// What the codec compresses at a time. By default each block, but a batch of cells.
        codec_mode: Option<CodecMode> => rare("UNIT"),
        /// The compression around text. For a binary format it stands for the codec of that name.
        compression: Compression,
        /// The level of the compression around text.
        level: Option<u32>,
        /// Writes a folder of parts, each with a run of rows. Not for Matrix Market.
        ///
        /// A block is never cut, and a size is kept only to within about half a megabyte of data.
        sharding: Option<Sharding>,
        /// Whether blocks of zeros are stored. By default they are, as in the original, until they
        /// outnumber the cells by a million.
        empty_blocks: Option<bool> => rare("true|false"),
        /// For a [`MatrixSink`](crate::MatrixSink), which columns make the matrix. A label that is
        /// named goes last.
        features: FeatureOptions,
    }
}

impl MatrixFormat {
    /// Whether the [write option](MatrixWriteOptions) of this name has an effect on the format.
    #[doc(hidden)]
    pub fn obeys(self, option: &str) -> bool {
        match option {
            "block_size" | "empty_blocks" => self == Self::BinaryBlock,
            "generation" | "codec_mode" => self.is_binary(),
            _ => true,
        }
    }
}

impl MatrixWriteOptions {
    /// The format. Without it, a name that ends in `.cell`, `.ijv` or `.mtx` gives that one.
    pub fn format(mut self, format: MatrixFormat) -> Self {
        (self.format, self.is_format_stated) = (format, true);
        self
    }

    /// The `.mtd` of a matrix written with these options, as after [`PartWriter`](crate::PartWriter)s.
    pub fn to_metadata(&self, (rows, columns): (u64, u64), nnz: u64) -> Metadata {
        let format = match self.format {
            MatrixFormat::BinaryBlock | MatrixFormat::BinaryCell => DeclaredFormat::Binary,
            MatrixFormat::Ijv => DeclaredFormat::Text,
            MatrixFormat::MatrixMarket => DeclaredFormat::MatrixMarket,
        };
        Metadata {
            block_size: self.blocks(),
            nnz: Some(nnz),
            ..Metadata::new(format, rows, columns)
        }
    }

    /// The options with the format, and the compression of text, that a name asks for.
    pub(super) fn for_name(&self, path: &Path) -> Self {
        let compression = Compression::from_name(path);
        let stem =
            if compression == Compression::None { path.into() } else { path.with_extension("") };
        let named =
            match stem.extension().and_then(OsStr::to_str).filter(|_| !self.is_format_stated) {
                Some("cell") => MatrixFormat::BinaryCell,
                Some("ijv") => MatrixFormat::Ijv,
                Some("mtx") => MatrixFormat::MatrixMarket,
                _ => return self.clone(),
            };
        match self.compression {
            Compression::None => self.clone().format(named).compression(compression),
            _ => self.clone().format(named),
        }
    }

    /// The block size, if the format has blocks.
    pub(super) fn blocks(&self) -> Option<(u32, u32)> {
        let has_blocks = self.format == MatrixFormat::BinaryBlock;
        has_blocks.then_some(self.block_size.unwrap_or(USUAL_BLOCK_SIZE))
    }

    pub(super) fn text_compression(&self) -> Compression {
        if self.format.is_binary() { Compression::None } else { self.compression }
    }

    /// Checks the options, and gives the header of a binary format.
    pub(super) fn header(&self) -> Result<Option<SequenceHeader>> {
        let format = self.format;
        let settings = self.settings();
        let unnamed = [
            ("compression", self.codec.is_some() && !format.is_binary()),
            ("level", self.level.is_some() && format.is_binary()),
            ("shards", self.sharding.is_some() && format == MatrixFormat::MatrixMarket),
        ];
        let named = settings.names().map(|name| (name, !format.obeys(name)));
        if let Some((name, _)) = named.chain(unnamed).find(|(_, is_ignored)| *is_ignored) {
            return Err(usage(format!("`{name}=` has no effect on {format}")));
        }
        if self.compression == Compression::Zip {
            return Err(
                usage("a matrix in a ZIP archive would lose its .mtd").with_hint("use gzip")
            );
        }
        self.blocks().map(|size| BlockGrid::new((0, 0), size)).transpose()?;
        if !format.is_binary() {
            return Ok(None);
        }
        let codec = match self.compression {
            Compression::None => self.codec,
            other => Some(self.codec.map_or_else(|| other.to_string().parse(), Ok)?),
        };
        codec.map(Codec::check_built).transpose()?;
        if codec.is_none() && self.codec_mode.is_some() {
            return Err(usage("`codec_mode=` has no effect without `compression=`"));
        }
        let usual_mode = if self.blocks().is_some() { CodecMode::Record } else { CodecMode::Block };
        let codec = codec.map(|codec| (codec, self.codec_mode.unwrap_or(usual_mode)));
        Ok(Some(SequenceHeader::new(format, self.chosen_generation()?, codec)))
    }

    fn chosen_generation(&self) -> Result<Generation> {
        let dropped_later = match self.blocks() {
            None => Some("binary cell"),
            Some((rows, columns)) => (rows != columns).then_some("oblong blocks"),
        };
        match (self.generation, dropped_later) {
            (Some(Generation::SystemDs), Some(what)) => {
                Err(usage(format!("SystemDS cannot read {what}")).with_hint(
                    "write square blocks with `to=binary-block`, or pass `generation=systemml`",
                ))
            }
            (Some(generation), _) => Ok(generation),
            (None, Some(_)) => Ok(Generation::SystemMl),
            (None, None) => Ok(Generation::SystemDs),
        }
    }
}
