//! Blocks that are too large for a cache, and so are written in slices and read as tiles.

use std::fs;
use std::path::Path;

use feedline_io::Sharding;
use feedline_sparse_matrix::ndarray::{Array2, s};
use feedline_sparse_matrix::*;

use crate::support::*;

const SIDE: u32 = 370;

fn blocks_of(side: u32) -> MatrixWriteOptions {
    MatrixWriteOptions::new().block_size(side, side)
}

/// The bytes of a file, or of each part of a folder.
fn parts(path: &Path) -> Vec<Vec<u8>> {
    let inputs = InputSet::resolve(path).unwrap();
    inputs.iter().map(|input| fs::read(input.location().unwrap().path()).unwrap()).collect()
}

#[test]
fn a_sliced_block_gets_the_kind_that_all_its_values_call_for() {
    let (folder, context, side) = (tempfile::tempdir().unwrap(), context(), SIDE as usize);
    let (path, expected) = (folder.path().join("m"), folder.path().join("expected"));
    // Side by side: one value short of dense, dense only by its last value, and with zeros first.
    let (cells, zeros) = (side * side, side * side * 3 / 5);
    let gaps = [5000..5001 + zeros, 5000..5000 + zeros, 0..zeros];
    let array = Array2::from_shape_fn((side, 3 * side), |(row, column)| {
        let at = row * side + column % side;
        if gaps[column / side].contains(&at) { 0.0 } else { (cells - at) as f64 }
    });
    let (output, shape) = (Output::create(&expected, &context).unwrap(), (370, 3 * 370));
    let mut writer = PartWriter::new(output, shape, &blocks_of(SIDE)).unwrap();
    for (column, kind) in (0..).zip([BlockKind::Sparse, BlockKind::Dense, BlockKind::Dense]) {
        let block = array.slice(s![.., column as usize * side..(column as usize + 1) * side]);
        let block = Block::from_array(block).unwrap();
        assert_eq!(block.kind(), kind);
        writer.write_block(BlockIndex { row: 0, column }, &block).unwrap();
    }
    let nnz = writer.finish().unwrap();

    let written = write_dense(array.view(), &path, &blocks_of(SIDE), &context).unwrap();
    assert_eq!(written.nnz, Some(nnz));
    assert!(parts(&path) == parts(&expected));
}

#[test]
fn tiles_give_the_bytes_that_an_array_does() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output, expected] = ["in", "out", "expected"].map(|name| folder.path().join(name));
    // A running product is zero from the middle of the first block row on.
    let mut array = random_array((770, 400), 100);
    array.slice_mut(s![100, ..]).fill(0.0);
    write_dense(array.view(), &input, &blocks_of(130), &context()).unwrap();
    let source = open_with(&input, &MatrixReadOptions::new().column_range(7..400), &context());
    let (source, array) = (source.unwrap(), array.slice(s![.., 7..]).to_owned());
    let in_parts = |sharding| blocks_of(SIDE).sharding(sharding);
    for (threads, aggregate, options) in [
        (1, None, blocks_of(SIDE)),
        (2, None, in_parts(Sharding::Size(1_200_000))),
        (7, Some(Aggregate::Sum), in_parts(Sharding::Count { shards: 2, rows: 770 })),
        (3, Some(Aggregate::Product), blocks_of(SIDE).empty_blocks(false)),
        (3, Some(Aggregate::Max), blocks_of(SIDE).codec(Codec::Zlib)),
    ] {
        let (context, cumulative) =
            (context().with_threads(threads), aggregate.map(Cumulative::new));
        let (written, values) = match cumulative {
            None => (write_matrix(&source, &output, &options, &context), array.clone()),
            Some(cumulative) => (
                cumulative.write_matrix(&source, &output, &options, &context),
                cumulative.of_array(array.view(), &context).unwrap(),
            ),
        };
        let from_array = write_dense(values.view(), &expected, &options, &context).unwrap();
        assert_eq!(written.unwrap().nnz, from_array.nnz, "{options:?}");
        assert!(parts(&output) == parts(&expected), "{options:?}");
    }
}

#[test]
fn a_fault_among_tiles_leaves_no_output() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context().with_threads(4));
    let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    let array = Array2::ones((800, SIDE as usize));
    let mut metadata = write_dense(array.view(), &input, &blocks_of(SIDE), &context).unwrap();
    let fault = |source: &MatrixSource| {
        let sum = Cumulative::new(Aggregate::Sum);
        let error = sum.write_matrix(source, &output, &blocks_of(SIDE), &context).unwrap_err();
        assert!(!output.exists());
        error
    };

    metadata.nnz = metadata.nnz.map(|nnz| nnz - 1);
    let miscounted = open_with(&input, &MatrixReadOptions::new().metadata(metadata), &context);
    assert!(fault(&miscounted.unwrap()).message().contains("declares 295999 non-zeros"));

    // The file shrinks after its blocks were found, so a tile fails while later ones wait for it.
    let source = open(&input).unwrap();
    source.count_rows(&context).unwrap();
    fs::File::options().write(true).open(&input).unwrap().set_len(1_500_000).unwrap();
    assert_eq!(fault(&source).kind(), ErrorKind::Io);
}
