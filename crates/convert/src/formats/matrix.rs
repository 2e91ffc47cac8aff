//! The four matrix formats.

use std::sync::Arc;

use feedline_columns::shared_options::DTYPE;
use feedline_columns::{Inference, Schema, Sink, Source};
use feedline_io::options::{Declaration, Options};
use feedline_io::{Context, Error, Input, Location, Result};
use feedline_sparse_matrix::{
    Cumulative, DeclaredFormat, MatrixFormat, MatrixReadOptions, MatrixSink, MatrixSource,
    MatrixWriteOptions, Metadata, write_matrix,
};
use serde_json::Value;

use crate::{DataFiles, Details, Evidence, Format, FormatName, Target};

pub(crate) const BLOCK: Matrix = Matrix(MatrixFormat::BinaryBlock, FormatName::BINARY_BLOCK);
pub(crate) const CELL: Matrix = Matrix(MatrixFormat::BinaryCell, FormatName::BINARY_CELL);
pub(crate) const MARKET: Matrix = Matrix(MatrixFormat::MatrixMarket, FormatName::MTX);
pub(crate) const IJV: Matrix = Matrix(MatrixFormat::Ijv, FormatName::IJV);

pub(crate) struct Matrix(MatrixFormat, FormatName);

impl Matrix {
    fn of(name: FormatName) -> Option<Self> {
        [BLOCK, CELL, MARKET, IJV].into_iter().find(|matrix| matrix.1 == name)
    }

    fn options(&self, data: &DataFiles) -> Result<MatrixReadOptions> {
        Ok(data.options_as::<MatrixReadOptions>()?.format(self.0))
    }

    fn open(&self, data: &DataFiles) -> Result<MatrixSource> {
        MatrixSource::open(data.inputs().clone(), &self.options(data)?, data.context())
    }

    fn destination(&self, target: &Target) -> Result<(Location, MatrixWriteOptions)> {
        let path =
            target.path().ok_or_else(|| target.refusal("a matrix needs a path, for its .mtd"))?;
        let given = target.options();
        let mut options: MatrixWriteOptions = target.options_as()?;
        options = options.format(self.0).features(given.labelled_features());
        options = given.level.into_iter().fold(options, MatrixWriteOptions::level);
        options = target.sharding().into_iter().fold(options, MatrixWriteOptions::sharding);
        if let Some(name) = &given.compression {
            // A name that is no compression of a whole stream may be a codec of SequenceFiles.
            options = match name.parse() {
                Ok(compression) => options.compression(compression),
                Err(_) => options.codec(name.parse()?),
            };
        }
        Ok((path.into(), options))
    }
}

/// Runs `write` from matrix to matrix, if both ends are one and all rows go over as they are.
fn block_by_block(
    data: &DataFiles,
    target: &mut Target,
    write: impl FnOnce(&MatrixSource, Location, &MatrixWriteOptions, &Context) -> Result<Metadata>,
) -> Option<Result<u64>> {
    let (from, to, given) =
        (Matrix::of(data.format())?, Matrix::of(target.format())?, target.options());
    let picks_rows = given.limit.is_some() || given.shuffle || !data.is_as_stored();
    if picks_rows || given.changes_columns() || data.options().columns.is_some() {
        return None;
    }
    Some(from.open(data).and_then(|source| {
        target.expect_rows(source.shape().0);
        let (path, options) = to.destination(target)?;
        Ok(write(&source, path, &options, data.context())?.rows.unwrap_or(0))
    }))
}

impl DataFiles {
    /// Writes a cumulative aggregate of the columns, laid side by side as in a matrix, and gives the
    /// number of rows. A label that the target names passes through unchanged.
    pub fn cumulative(&self, aggregate: &Cumulative, mut target: Target) -> Result<u64> {
        let data = self.ready_for(&mut target)?;
        let direct = block_by_block(&data, &mut target, |source, path, options, context| {
            aggregate.write_matrix(source, path, options, context)
        });
        let aggregate = target.options().label.iter().fold(aggregate.clone(), Cumulative::keep);
        if target.format() == FormatName::CSV {
            target.set_label(None); // It keeps its place among the columns.
        }
        direct.unwrap_or_else(|| {
            data.read(|source| data.write(&aggregate.of_source(&*source)?, &mut target))
        })
    }
}

impl Format for Matrix {
    fn name(&self) -> FormatName {
        self.1
    }

    fn evidence(&self, head: &[u8]) -> Evidence {
        Evidence::Signature.when(MatrixFormat::from_head(head) == Some(self.0))
    }

    fn source(&self, data: &DataFiles) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(self.open(data)?))
    }

    fn sink(&self, target: &mut Target, schema: &Schema) -> Result<Box<dyn Sink>> {
        let (path, options) = self.destination(target)?;
        Ok(Box::new(MatrixSink::new(path, schema, &options, target.context())?))
    }

    /// Opening the file reports a fault in its `.mtd`.
    fn declared_for(&self, input: &Input) -> Option<FormatName> {
        if self.0 != MatrixFormat::BinaryBlock {
            return None; // One of the four reads it for all.
        }
        Some(match Metadata::find(&input.clone().into(), &Context::new()).ok()??.format? {
            DeclaredFormat::Text => FormatName::IJV,
            DeclaredFormat::Csv => FormatName::CSV,
            DeclaredFormat::Libsvm => FormatName::LIBSVM,
            DeclaredFormat::MatrixMarket => FormatName::MTX,
            _ => FormatName::BINARY_BLOCK,
        })
    }

    fn is_text(&self) -> bool {
        matches!(self.0, MatrixFormat::MatrixMarket | MatrixFormat::Ijv)
    }

    fn is_matrix(&self) -> bool {
        true
    }

    fn omits_zeros(&self) -> bool {
        true
    }

    fn read_options(&self) -> Vec<Declaration> {
        let mut options = MatrixReadOptions::declarations();
        options.retain(|option| self.is_text() || option.name != "decimal_comma");
        options
    }

    fn write_options(&self) -> Vec<Declaration> {
        let mut options = [vec![DTYPE], MatrixWriteOptions::declarations()].concat();
        options.retain(|option| self.0.obeys(option.name));
        options
    }

    fn faults_of_parts(&self, data: &DataFiles) -> Vec<Error> {
        match self.options(data) {
            Ok(options) => {
                feedline_sparse_matrix::verify(data.inputs().clone(), &options, data.context())
            }
            Err(error) => vec![error],
        }
    }

    fn describe(&self, data: &DataFiles, exact: bool) -> Result<Details> {
        let inference = if exact { Inference::All } else { Inference::Sample };
        let found = self.open(data)?.summary(inference, data.context())?;
        let pair = |(rows, columns): (u64, u64)| format!("{rows} x {columns}");
        let codecs = found.codecs.iter().map(|(codec, mode)| format!("{codec} by {mode}"));
        let kinds = found.block_kinds.iter().map(|(kind, count)| (kind.to_string(), *count));
        let details = [
            ("shape", pair(found.shape).into()),
            ("generation", found.generation.map(|generation| generation.to_string()).into()),
            ("codecs", found.generation.map(|_| Value::from_iter(codecs)).into()),
            ("block_size", found.block_size.map(|(r, c)| pair((r.into(), c.into()))).into()),
            ("block_kinds", found.block_size.map(|_| Value::from_iter(kinds)).into()),
            ("absent_blocks", found.absent_blocks.into()),
            ("declared_nnz", found.declared_nnz.into()),
            (if found.sampled.is_some() { "nnz_in_sample" } else { "nnz" }, found.nnz.into()),
            (
                "share_of_bytes_sampled",
                found.sampled.map(|share| (share * 1e4).ceil() / 1e4).into(),
            ),
        ];
        Ok(Details { density: Some(found.density()), ..Details::of(details) })
    }

    fn convert_directly(&self, data: &DataFiles, target: &mut Target) -> Option<Result<u64>> {
        block_by_block(data, target, |source, path, options, context| {
            write_matrix(source, path, options, context)
        })
    }
}
