#![no_main]

use feedline::sparse_matrix::Block;
use feedline_fuzz::{assert_same, seeds, target, tolerate};

/// The first value of a SequenceFile of blocks: it follows the key of block (1, 1).
fn first_block(file: &[u8]) -> Option<Vec<u8>> {
    let key = [&16u32.to_be_bytes()[..], &1u64.to_be_bytes(), &1u64.to_be_bytes()].concat();
    let at = memchr::memmem::find(file, &key)?;
    let size = u32::from_be_bytes(*file[..at].last_chunk()?) as usize;
    Some(file.get(at + key.len()..at + 4 + size)?.to_vec())
}

target!(
    seeds::vectors("sparse-matrix", &[".bin"]).iter().filter_map(|it| first_block(it)).collect(),
    |case| {
        let block = Block::from_bytes(case.data, &case.context)?;
        assert_eq!(block.to_cells().len() as u64, block.nnz());
        if block.shape().0 < 10_000 {
            let again = Block::from_bytes(&block.to_bytes(), &case.context).unwrap();
            assert_same(&again.to_cells(), &block.to_cells());
        }
        tolerate(block.to_array(&case.context));
        Ok(())
    }
);
