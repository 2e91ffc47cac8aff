//! Blocks and cells in the order stored, for tasks that each read a share of the bytes.

use std::convert::identity;
use std::sync::Arc;

use feedline_io::Split;

use super::member::StackedMatrix;
use super::records::for_each_block;
use super::stored::StoredMatrix;
use crate::cell::Tally;
use crate::{
    Block, BlockIndex, Cell, Context, MatrixFormat, MatrixSource, Result, flat_map_ok, usage,
};

impl MatrixSource {
    /// Exactly `count` shares of the stored bytes, for [`blocks`](Self::blocks) and
    /// [`cells`](Self::cells). They differ from a `Source`'s splits, which are rows.
    ///
    /// No one share can tell that data was lost. This finds the losses that show in the sizes of
    /// uncompressed records; to find all, add up the non-zeros read, or call
    /// [`verify`](crate::verify).
    pub fn stored_splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        let member = self.only_member()?;
        let stored = &member.stored;
        check_sizes(member, context)?;
        let parts = stored.parts.iter().map(|part| part.input.clone()).collect();
        Split::plan(&parts, count, |part, cuts| stored.find_borders(part, cuts, context))
    }

    /// The blocks of a [stored split](Self::stored_splits) in the order stored. With a range of
    /// rows or columns, those that touch it, whole.
    ///
    /// For [`Split::ALL`], a count of non-zeros other than the declared one ends them with an error.
    pub fn blocks(
        &self,
        split: &Split,
        context: &Context,
    ) -> Result<impl Iterator<Item = Result<(BlockIndex, Block)>> + Send + use<>> {
        let member = self.only_member()?;
        let (stored, region, worker) = (&member.stored, member.region.clone(), context.clone());
        let no_blocks = || usage(format!("{} has no blocks", stored.format)).in_file(&stored.name);
        let (grid, is_whole) =
            (stored.grid().ok_or_else(no_blocks)?, region.is_whole(stored.shape));
        let chunks = stored.record_chunks(split.spans(stored.parts.len())?, context);
        let blocks = chunks.spawn(move |(_, chunk)| {
            let (mut blocks, mut tally) = (Vec::new(), Tally::default());
            for_each_block(&chunk, &grid, &worker, |index, block, _| {
                if is_whole || region.touches(&grid, index) {
                    blocks.push((index, Block::decode(block, &mut tally)?));
                }
                Ok(())
            })?;
            Ok((blocks, tally))
        });
        Ok(flat_map_ok(member.tallied(blocks, is_whole && *split == Split::ALL, context), identity))
    }

    /// The non-zeros of a [stored split](Self::stored_splits), in any format and in the order
    /// stored. Repeated cells are not merged.
    ///
    /// For [`Split::ALL`], a count other than the declared one ends them with an error.
    pub fn cells(
        &self,
        split: &Split,
        context: &Context,
    ) -> Result<impl Iterator<Item = Result<Cell>> + Send + use<>> {
        let member = self.only_member()?;
        let (stored, region, worker) =
            (member.stored.clone(), member.region.clone(), context.clone());
        let chunks =
            StoredMatrix::cell_chunks(stored.clone(), split.spans(stored.parts.len())?, context);
        let cells = chunks.spawn(move |chunk| {
            let mut cells = Vec::new();
            let tally = stored.read_cells(&chunk, &mut cells, &worker)?;
            region.crop(&mut cells);
            Ok((cells, tally))
        });
        Ok(flat_map_ok(member.tallied(cells, *split == Split::ALL, context), identity))
    }

    fn only_member(&self) -> Result<&Arc<StackedMatrix>> {
        match &self.members[..] {
            [only] => Ok(only),
            members => Err(usage(format!("expected one matrix, found {}", members.len()))),
        }
    }
}

/// Makes the checks of a whole matrix that need no value to be decoded.
fn check_sizes(member: &StackedMatrix, context: &Context) -> Result<()> {
    const CELL_RECORD_BYTES: u64 = 32;
    let stored = &member.stored;
    if !stored.format.is_binary() || stored.options.salvage {
        return Ok(());
    }
    let headers =
        stored.parts.iter().filter_map(|part| stored.header_of(part, context).transpose());
    let headers = headers.collect::<Result<Vec<_>>>()?;
    let most =
        (stored.size() - headers.iter().map(|header| header.size).sum::<u64>()) / CELL_RECORD_BYTES;
    match stored.format {
        MatrixFormat::BinaryBlock if headers.iter().all(|header| !header.is_batched()) => {
            member.order(context).map(drop)
        }
        MatrixFormat::BinaryCell
            if headers.iter().all(|header| header.codec.is_none())
                && Some(most) < stored.declared =>
        {
            stored.miscounted(most, "at most ", context)
        }
        _ => Ok(()),
    }
}
