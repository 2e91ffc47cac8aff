//! What the tests share.

use std::fs;
use std::path::{Path, PathBuf};

use feedline_columns::{Batch, Source};
use feedline_io::Split;
use feedline_sparse_matrix::ndarray::{Array2, ArrayView2};
use feedline_sparse_matrix::*;

pub(crate) fn context() -> Context {
    Context::new().with_sync(false).with_threads(2)
}

pub(crate) fn vector(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vectors").join(name)
}

pub(crate) fn open_with(
    path: &Path,
    options: &MatrixReadOptions,
    context: &Context,
) -> Result<MatrixSource> {
    MatrixSource::open(InputSet::resolve(path)?, options, context)
}

pub(crate) fn open(path: &Path) -> Result<MatrixSource> {
    open_with(path, &MatrixReadOptions::new(), &context())
}

/// A shape and the sorted non-zeros as bits, with one NaN for all.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Matrix {
    pub shape: (u64, u64),
    pub cells: Vec<(u64, u64, u64)>,
}

impl Matrix {
    pub(crate) fn new(shape: (u64, u64), cells: impl IntoIterator<Item = (u64, u64, f64)>) -> Self {
        let bits = |value: f64| if value.is_nan() { f64::NAN } else { value }.to_bits();
        let nonzeros = cells.into_iter().filter(|cell| cell.2 != 0.0);
        let mut cells: Vec<_> =
            nonzeros.map(|(row, column, value)| (row, column, bits(value))).collect();
        cells.sort();
        Self { shape, cells }
    }

    /// Parses a plain Matrix Market file, with none of the crate's code.
    pub(crate) fn from_market(path: &Path) -> Self {
        let text = fs::read_to_string(path).unwrap();
        let mut lines = text.lines().skip(1).map(|line| {
            let [row, column, value] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            (row.parse::<u64>().unwrap(), column.parse::<u64>().unwrap(), value.parse().unwrap())
        });
        let (rows, columns, _) = lines.next().unwrap();
        Self::new((rows, columns), lines.map(|(row, column, value)| (row - 1, column - 1, value)))
    }

    pub(crate) fn from_array(array: ArrayView2<f64>) -> Self {
        let cells =
            array.indexed_iter().map(|((row, column), &value)| (row as u64, column as u64, value));
        Self::new((array.nrows() as u64, array.ncols() as u64), cells)
    }

    pub(crate) fn from_batch(batch: &Batch) -> Self {
        Self::from_array(batch.columns()[0].to_dense(&context()).unwrap().as_matrix().unwrap())
    }

    pub(crate) fn from_blocks(
        grid: BlockGrid,
        blocks: impl IntoIterator<Item = (BlockIndex, Block)>,
    ) -> Self {
        let cells = blocks.into_iter().flat_map(|(index, block)| {
            let (top, left) = (grid.rows_of(index.row).start, grid.columns_of(index.column).start);
            block
                .to_cells()
                .into_iter()
                .map(move |cell| (top + cell.row, left + cell.column, cell.value))
        });
        Self::new(grid.shape(), cells)
    }

    pub(crate) fn from_stored_cells(source: &MatrixSource, splits: &[Split]) -> Result<Self> {
        let cells = splits.iter().flat_map(|split| source.cells(split, &context()).unwrap());
        let cells = cells.map(|cell| cell.map(|cell| (cell.row, cell.column, cell.value)));
        Ok(Self::new(source.shape(), cells.collect::<Result<Vec<_>>>()?))
    }

    /// Reads by rows, with every check.
    pub(crate) fn read(source: &MatrixSource, context: &Context) -> Result<Self> {
        let matrix = source.read_sparse::<usize>(context)?;
        let cells = matrix.iter().map(|(&value, (row, column))| (row as u64, column as u64, value));
        Ok(Self::new(source.shape(), cells))
    }

    pub(crate) fn at(path: &Path) -> Result<Self> {
        Self::read(&open(path)?, &context())
    }

    pub(crate) fn to_array(&self) -> Array2<f64> {
        let mut array = Array2::zeros((self.shape.0 as usize, self.shape.1 as usize));
        for &(row, column, bits) in &self.cells {
            array[(row as usize, column as usize)] = f64::from_bits(bits);
        }
        array
    }
}

/// Fails unless every way to read `source` gives `expected`.
pub(crate) fn assert_reads_as(
    source: &MatrixSource,
    expected: &Matrix,
    context: &Context,
    name: &str,
) {
    assert_eq!(Matrix::read(source, context).unwrap(), *expected, "{name}");
    assert_eq!(Matrix::from_array(source.read_dense(context).unwrap().view()), *expected, "{name}");
    assert_eq!(Matrix::from_batch(&source.read_all(context).unwrap()), *expected, "{name}");
}

/// Well-mixed bits from a number.
pub(crate) fn mix(seed: u64) -> u64 {
    let mixed = (seed ^ 0x5555).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 11
}

/// An array in which about `percent` of the cells are non-zero.
pub(crate) fn random_array(shape: (usize, usize), percent: u64) -> Array2<f64> {
    Array2::from_shape_fn(shape, |(row, column)| {
        let bits = mix((row * shape.1 + column) as u64);
        if bits % 100 < percent { (bits >> 20) as f64 / 1e9 - 4.0 } else { 0.0 }
    })
}

pub(crate) const FORMATS: [MatrixFormat; 4] = [
    MatrixFormat::BinaryBlock,
    MatrixFormat::BinaryCell,
    MatrixFormat::Ijv,
    MatrixFormat::MatrixMarket,
];

/// The codecs of this build.
pub(crate) fn codecs() -> Vec<Codec> {
    let optional = [
        (Codec::Bzip2, cfg!(feature = "bzip2")),
        (Codec::Snappy, cfg!(feature = "snappy")),
        (Codec::Lz4, cfg!(feature = "lz4")),
        (Codec::Zstd, cfg!(feature = "zstd")),
    ];
    let built = optional.into_iter().filter(|(_, is_built)| *is_built).map(|(codec, _)| codec);
    [Codec::Zlib, Codec::Gzip].into_iter().chain(built).collect()
}

pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(3);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

/// An uncompressed file without its marker, which differs in every file.
pub(crate) fn without_syncs(file: &[u8]) -> Vec<u8> {
    let header = 5 + file[4] as usize;
    let header = header + 1 + file[header] as usize + 6;
    let (mut kept, mut rest) = (file[..header].to_vec(), &file[header + 16..]);
    while let Some(size) = rest.first_chunk().map(|size| i32::from_be_bytes(*size)) {
        let frame = rest.split_off(..if size < 0 { 20 } else { 8 + size as usize }).unwrap();
        kept.extend(frame.iter().filter(|_| size >= 0));
    }
    kept
}
