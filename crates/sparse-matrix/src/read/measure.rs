//! A pass over the data, for the sizes that no `.mtd` gives.

use feedline_io::Pipeline;

use super::chain_lazily;
use super::stored::StoredMatrix;
use crate::block::BlockHead;
use crate::sequence::ByteCursor;
use crate::{BlockGrid, BlockIndex, Context, MatrixFormat, Result};

const USUAL_SIDE: u64 = 1000;

pub(super) struct MeasuredShape {
    /// The least shape that holds the data.
    pub shape: (u64, u64),
    pub block_size: Option<(u32, u32)>,
    /// About how many entries there are.
    pub entries: u64,
}

pub(super) fn measure(stored: &StoredMatrix, context: &Context) -> Result<MeasuredShape> {
    if stored.format == MatrixFormat::BinaryBlock {
        return measure_blocks(stored, context);
    }
    let mut measured = MeasuredShape { shape: (0, 0), block_size: None, entries: 0 };
    StoredMatrix::cell_chunks(stored, stored.all_parts(), context).run(
        |chunk| stored.read_cells(&chunk, &mut Vec::new(), context),
        |tally| {
            measured.shape = crate::cell::widest(measured.shape, tally.extent);
            measured.entries += tally.nonzeros;
            Ok(())
        },
    )?;
    Ok(measured)
}

/// What the blocks show about their rows, or about their columns.
#[derive(Default)]
struct Axis {
    /// The least index seen, with its block's size.
    first: Option<(u64, u64)>,
    /// The same for the greatest.
    last: Option<(u64, u64)>,
}

impl Axis {
    fn add(&mut self, index: u64, size: u64) {
        self.first = Some(self.first.map_or((index, size), |first| first.min((index, size))));
        self.last = self.last.max(Some((index, size)));
    }

    /// The side of a full block: that of any block with another after it.
    fn side(&self) -> Option<u64> {
        self.first.zip(self.last).filter(|(first, last)| first.0 < last.0).map(|(first, _)| first.1)
    }

    /// Blocks are usually square, so the other axis stands in for one that shows no full block.
    fn side_beside(&self, other: &Self) -> u64 {
        let least = self.last.map_or(0, |(_, size)| size);
        self.side().unwrap_or(other.side().unwrap_or(USUAL_SIDE).max(least)).max(1)
    }

    fn length(&self, side: u32) -> u64 {
        let length =
            |(index, size): (u64, u64)| index.saturating_mul(side.into()).saturating_add(size);
        self.last.map_or(0, length).min(i64::MAX as u64)
    }
}

fn measure_blocks(stored: &StoredMatrix, context: &Context) -> Result<MeasuredShape> {
    let (mut rows, mut columns, mut entries) = (Axis::default(), Axis::default(), 0u64);
    let chunks = chain_lazily(stored.all_parts(), |span| stored.records_in(span, context));
    Pipeline::new(chunks, context).weigh(|chunk| chunk.size()).run(
        |chunk| {
            let mut blocks = Vec::new();
            chunk.for_each(context, |key, value, _| {
                let mut cursor = ByteCursor::new(value, "the block");
                let head = BlockHead::read(&mut cursor)?;
                blocks.push((
                    BlockIndex::from_key(key)?,
                    head.shape,
                    head.read_count(&mut cursor)?,
                ));
                Ok(())
            })?;
            Ok(blocks)
        },
        |blocks| {
            for (index, shape, count) in blocks {
                rows.add(index.row, shape.0);
                columns.add(index.column, shape.1);
                entries = entries.saturating_add(count);
            }
            Ok(())
        },
    )?;
    let found = (rows.side_beside(&columns) as u32, columns.side_beside(&rows) as u32);
    let size = stored.block_size.unwrap_or_else(|| {
        let (name, (height, width)) = (&stored.name, found);
        context.note(format!(
            "{name}: no .mtd gives the block size; it is taken as {height} x {width}"
        ));
        found
    });
    let grid = BlockGrid::new((rows.length(size.0), columns.length(size.1)), size)?;
    Ok(MeasuredShape { shape: grid.shape(), block_size: Some(size), entries })
}
