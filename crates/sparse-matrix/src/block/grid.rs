//! How a matrix is cut into blocks.

use std::fmt;
use std::ops::Range;

use crate::sequence::RecordKey;
use crate::{Result, malformed, usage};

/// The place of a block among the blocks, from 0. It is displayed from 1, as it is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockIndex {
    /// The block row.
    pub row: u64,
    /// The block column.
    pub column: u64,
}

impl BlockIndex {
    pub(crate) fn from_key((row, column): RecordKey) -> Result<Self> {
        if row < 1 || column < 1 {
            return Err(malformed(format!(
                "block ({row}, {column}) is outside: indexes start at 1"
            )));
        }
        Ok(Self { row: row as u64 - 1, column: column as u64 - 1 })
    }

    pub(crate) fn key(self) -> RecordKey {
        (self.row as i64 + 1, self.column as i64 + 1)
    }
}

impl fmt::Display for BlockIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {})", u128::from(self.row) + 1, u128::from(self.column) + 1)
    }
}

/// The shape of a matrix and of its blocks. Blocks at the bottom and right edges are smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockGrid {
    shape: (u64, u64),
    block_size: (u32, u32),
}

impl BlockGrid {
    /// The grid of a matrix of `shape`. Each pair is rows, then columns.
    pub fn new(shape: (u64, u64), block_size: (u32, u32)) -> Result<Self> {
        let (rows, columns) = block_size;
        if rows.min(columns) == 0 || i32::try_from(rows.max(columns)).is_err() {
            return Err(usage(format!("a block cannot be {rows} x {columns}"))
                .with_hint(format!("each side must be from 1 to {}", i32::MAX)));
        }
        if i64::try_from(shape.0.max(shape.1)).is_err() {
            return Err(usage(format!("a matrix cannot be {} x {}", shape.0, shape.1)));
        }
        Ok(Self { shape, block_size })
    }

    /// The rows and columns of the matrix.
    pub fn shape(&self) -> (u64, u64) {
        self.shape
    }

    /// The rows and columns of a full block.
    pub fn block_size(&self) -> (u32, u32) {
        self.block_size
    }

    /// The numbers of block rows and block columns. Even an empty matrix has one of each.
    pub fn blocks(&self) -> (u64, u64) {
        let count = |length: u64, side: u32| length.div_ceil(side.into()).max(1);
        (count(self.shape.0, self.block_size.0), count(self.shape.1, self.block_size.1))
    }

    /// The index of every block, in row-major order.
    pub fn indexes(&self) -> impl Iterator<Item = BlockIndex> + use<> {
        let (rows, columns) = self.blocks();
        (0..rows).flat_map(move |row| (0..columns).map(move |column| BlockIndex { row, column }))
    }

    /// The matrix's rows that lie in a block row.
    pub fn rows_of(&self, block_row: u64) -> Range<u64> {
        stretch(block_row, self.block_size.0, self.shape.0)
    }

    /// The matrix's columns that lie in a block column.
    pub fn columns_of(&self, block_column: u64) -> Range<u64> {
        stretch(block_column, self.block_size.1, self.shape.1)
    }

    /// The rows and columns of a block.
    pub fn shape_of(&self, index: BlockIndex) -> (u64, u64) {
        let (rows, columns) = (self.rows_of(index.row), self.columns_of(index.column));
        (rows.end - rows.start, columns.end - columns.start)
    }

    /// The grid of a matrix that has a row for each of this one's block rows.
    pub(crate) fn of_block_rows(self) -> Self {
        Self { shape: (self.shape.0.div_ceil(self.block_size.0.into()), self.shape.1), ..self }
    }

    pub(crate) fn origin_of(&self, index: BlockIndex) -> (u64, u64) {
        (self.rows_of(index.row).start, self.columns_of(index.column).start)
    }

    pub(crate) fn check_index(&self, index: BlockIndex) -> Result<()> {
        if index.row < self.blocks().0 && index.column < self.blocks().1 {
            Ok(())
        } else {
            Err(malformed(format!("block {index} is outside {self}")))
        }
    }

    /// Fails unless a block of this shape belongs at `index`.
    pub(crate) fn check(&self, index: BlockIndex, shape: (u64, u64)) -> Result<()> {
        self.check_index(index)?;
        let (rows, columns) = self.shape_of(index);
        if shape == (rows, columns) {
            return Ok(());
        }
        Err(malformed(format!(
            "block {index} is {} x {}, but must be {rows} x {columns} in {self}",
            shape.0, shape.1
        )))
    }
}

impl fmt::Display for BlockGrid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shape: (rows, columns), block_size: (height, width) } = self;
        write!(f, "a {rows} x {columns} matrix with blocks of {height} x {width}")
    }
}

fn stretch(index: u64, side: u32, length: u64) -> Range<u64> {
    let start = index.saturating_mul(side.into()).min(length);
    start..length.min(start + u64::from(side))
}
