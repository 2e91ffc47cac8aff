//! The blocks of the binary block format.

mod decode;
mod encode;
mod grid;

pub(crate) use decode::{BlockBody, BlockHead, StoredBlock, read_values};
pub(crate) use encode::{count_nonzeros, encode_dense, encode_sparse, put_head, put_values};
pub use grid::{BlockGrid, BlockIndex};

use crate::band::{Band, BandView};
use crate::cell::{self, Tally};
use crate::memory::{dense_cells, zeros};
use crate::ndarray::{Array2, ArrayView2};
use crate::{Cell, Context, Error, ErrorKind, Result, usage};

/// How a block is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum BlockKind {
    /// All zeros.
    Empty = 0,
    /// Each non-zero with its row and column.
    UltraSparse = 1,
    /// For each row, its non-zeros with their columns.
    Sparse = 2,
    /// Every value.
    Dense = 3,
    /// Each distinct row once. It is read, and never written.
    Dedup = 4,
}

feedline_io::named!(BlockKind, "kind of block",
    Empty => "empty",
    UltraSparse => "ultra-sparse",
    Sparse => "sparse",
    Dense => "dense",
    Dedup => "dedup",
);

impl BlockKind {
    /// The original's choice. The order of the divisions matters at the threshold.
    pub(crate) fn choose(rows: u64, columns: u64, nonzeros: u64) -> Self {
        match nonzeros {
            0 => Self::Empty,
            _ if nonzeros as f64 / rows as f64 / columns as f64 >= 0.4 => Self::Dense,
            _ if nonzeros < rows => Self::UltraSparse,
            _ => Self::Sparse,
        }
    }
}

/// A block in memory, dense or sparse, with fewer than 2^31 rows and columns. Cheap to clone.
///
/// ```
/// use feedline_sparse_matrix::{Block, BlockKind, Context, ndarray::array};
///
/// let block = Block::from_array(array![[0.0, 2.0], [0.0, 0.0]].view())?;
/// assert_eq!(block.kind(), BlockKind::UltraSparse);
/// assert_eq!(Block::from_bytes(&block.to_bytes(), &Context::new())?, block);
/// # Ok::<(), feedline_sparse_matrix::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Block(pub(crate) Band<'static>);

impl Block {
    /// A block of zeros.
    pub fn zeros(shape: (u64, u64)) -> Result<Self> {
        Self::from_cells(shape, Vec::new())
    }

    /// A copy of an array.
    pub fn from_array(array: ArrayView2<f64>) -> Result<Self> {
        let (rows, columns) = check_shape((array.nrows() as u64, array.ncols() as u64))?;
        let values = array.as_slice().map_or_else(|| array.iter().copied().collect(), Vec::from);
        Ok(Self(Band::dense(0..rows, columns, values)))
    }

    /// A block of these cells, in any order. One that repeats or lies outside is an error.
    pub fn from_cells(shape: (u64, u64), mut cells: Vec<Cell>) -> Result<Self> {
        let (rows, columns) = check_shape(shape)?;
        check_cells(&cells, shape)?;
        cells.retain(|cell| cell.value != 0.0);
        cell::sort(&mut cells, &mut Vec::new(), 0..rows, columns);
        cell::first_repeated(&cells).map_or(Ok(()), |cell| Err(cell::stored_twice(cell)))?;
        Ok(Self(Band::sparse(0..rows, columns, cells)))
    }

    /// Decodes the value of a record, as `MatrixBlock.write` makes it.
    pub fn from_bytes(bytes: &[u8], context: &Context) -> Result<Self> {
        Self::decode(&StoredBlock::parse(bytes, context)?, &mut Tally::default())
    }

    pub(crate) fn decode(stored: &StoredBlock, tally: &mut Tally) -> Result<Self> {
        let (rows, columns) = stored.head.shape;
        Ok(Self(match &stored.body {
            BlockBody::Dense(bytes) => {
                let mut values = zeros(bytes.len() / 8)?;
                tally.nonzeros += read_values(bytes, &mut values);
                Band::dense(0..rows, columns, values)
            }
            BlockBody::Sparse(_) => {
                let mut cells = Vec::new();
                *tally += stored.append_cells((0, 0), &mut cells)?;
                Band::sparse(0..rows, columns, cells)
            }
        }))
    }

    /// The value of a record, byte for byte as the original writes it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        bytes
    }

    /// Appends the value of a record, and gives the number of non-zeros.
    pub(crate) fn encode(&self, out: &mut Vec<u8>) -> u64 {
        match self.0.view() {
            BandView::Dense(values) => encode_dense(self.shape(), [values].into_iter(), out),
            BandView::Sparse(cells) => encode_sparse(self.shape(), (0, 0), cells, out),
        }
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (u64, u64) {
        (self.0.height(), self.0.width)
    }

    /// The number of non-zeros. NaN is one.
    pub fn nnz(&self) -> u64 {
        self.0.nonzeros()
    }

    /// The kind that the block is written as.
    pub fn kind(&self) -> BlockKind {
        BlockKind::choose(self.0.height(), self.0.width, self.nnz())
    }

    /// All values, within [`Limit::Cells`](feedline_io::Limit::Cells).
    pub fn to_array(&self, context: &Context) -> Result<Array2<f64>> {
        let mut values = zeros(dense_cells(self.0.height(), self.0.width, context)?)?;
        self.0.write_over_zeros(&mut values);
        array_of(self.shape(), values)
    }

    /// The block with its rows as columns.
    pub fn transpose(&self, context: &Context) -> Result<Self> {
        if self.kind() == BlockKind::Dense {
            return Self::from_array(self.to_array(context)?.t());
        }
        let ((rows, columns), mut cells) = (self.shape(), self.to_cells());
        cells.iter_mut().for_each(|cell| (cell.row, cell.column) = (cell.column, cell.row));
        Self::from_cells((columns, rows), cells)
    }

    /// The non-zeros in row-major order.
    pub fn to_cells(&self) -> Vec<Cell> {
        self.0.to_cells().into_vec()
    }
}

/// Blocks are equal if their shapes and non-zeros are, however they are held.
impl PartialEq for Block {
    fn eq(&self, other: &Self) -> bool {
        self.shape() == other.shape() && self.to_cells() == other.to_cells()
    }
}

pub(crate) fn array_of((rows, columns): (u64, u64), values: Vec<f64>) -> Result<Array2<f64>> {
    Array2::from_shape_vec((rows as usize, columns as usize), values).map_err(|_| {
        Error::new(ErrorKind::Limit, format!("{rows} x {columns} is too large for an array"))
    })
}

/// Fails if one of the caller's cells is outside `shape`.
pub(crate) fn check_cells(cells: &[Cell], (rows, columns): (u64, u64)) -> Result<()> {
    match cells.iter().find(|cell| cell.row >= rows || cell.column >= columns) {
        Some(cell) => Err(usage(format!("{cell:?} is outside the shape {rows} x {columns}"))),
        None => Ok(()),
    }
}

fn check_shape((rows, columns): (u64, u64)) -> Result<(u64, u64)> {
    match i32::try_from(rows.max(columns)) {
        Ok(_) => Ok((rows, columns)),
        Err(_) => Err(usage(format!("{rows} x {columns} is too large for a block"))),
    }
}

/// Whether a sparse block of this shape gives its number of non-zeros in 64 bits.
fn has_long_count((rows, columns): (u64, u64)) -> bool {
    rows * columns > i32::MAX as u64
}
