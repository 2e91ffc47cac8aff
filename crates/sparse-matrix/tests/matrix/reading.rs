//! Order, partition, ranges, splits, inference and summaries.

use std::fs;
use std::io::Write;
use std::path::Path;

use feedline_columns::{BatchBuilder, Inference, Source};
use feedline_io::{Compression, Input, Output, Split};
use feedline_sparse_matrix::ndarray::{Array2, Axis, array, concatenate, s};
use feedline_sparse_matrix::*;
use proptest::prelude::*;

use crate::support::*;

/// Writes the blocks or cells of an array to a folder, in an order and over parts that `seed` picks.
fn scatter(
    array: &Array2<f64>,
    folder: &Path,
    options: &MatrixWriteOptions,
    parts: u64,
    seed: u64,
) {
    let (shape, context) = ((array.nrows() as u64, array.ncols() as u64), context());
    fs::create_dir(folder).unwrap();
    let output = |part| Output::create(folder.join(format!("part-{part}")), &context).unwrap();
    let mut writers: Vec<_> =
        (0..parts).map(|n| PartWriter::new(output(n), shape, options).unwrap()).collect();
    let block_size = options.to_metadata(shape, 0).block_size;
    let grid = BlockGrid::new(shape, block_size.unwrap_or((1, 1))).unwrap();
    let luck = |index: &BlockIndex| mix(seed ^ index.row << 20 ^ index.column);
    let mut indexes: Vec<BlockIndex> = grid.indexes().collect();
    indexes.sort_by_cached_key(luck);
    for index @ BlockIndex { row, column } in indexes {
        let writer = &mut writers[(luck(&index) % parts) as usize];
        if block_size.is_none() {
            let value = array[(row as usize, column as usize)];
            writer.write_cells(&[Cell { row, column, value }]).unwrap();
            continue;
        }
        let [rows, columns] =
            [grid.rows_of(row), grid.columns_of(column)].map(|r| r.start as usize..r.end as usize);
        let block = Block::from_array(array.slice(s![rows, columns])).unwrap();
        if block.nnz() > 0 || luck(&index) & 1 << 30 == 0 {
            writer.write_block(index, &block).unwrap();
        }
    }
    let nnz = writers.into_iter().map(|writer| writer.finish().unwrap()).sum();
    options.to_metadata(shape, nnz).write(folder, &context).unwrap();
}

fn any_options() -> impl Strategy<Value = MatrixWriteOptions> {
    let blocks = (1..9u32, 1..9u32).prop_map(|(r, c)| MatrixWriteOptions::new().block_size(r, c));
    let of = |format| Just(MatrixWriteOptions::new().format(format));
    let binary = prop_oneof![3 => blocks, 1 => of(MatrixFormat::BinaryCell)];
    let packed = (binary, 0..4).prop_map(|(options, packing)| match packing {
        0 => options.codec(Codec::Zlib).codec_mode(CodecMode::Record),
        1 => options.codec(Codec::Gzip).codec_mode(CodecMode::Block),
        _ => options,
    });
    prop_oneof![4 => packed, 1 => of(MatrixFormat::Ijv)]
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_order_and_partition_give_the_same_matrix_and_ranges(
        shape in (1..20usize, 1..14usize),
        percent in prop::sample::select(vec![0, 3, 20, 45, 100]),
        options in any_options(),
        (parts, seed) in (1..4u64, any::<u64>()),
        (top, height, left, width) in (0..20usize, 0..20usize, 0..14usize, 0..14usize),
    ) {
        let (folder, context) = (tempfile::tempdir().unwrap(), context());
        let (array, path) = (random_array(shape, percent), folder.path().join("m"));
        scatter(&array, &path, &options, parts, seed);
        assert_reads_as(&open(&path).unwrap(), &Matrix::from_array(array.view()), &context, "whole");

        let range = |start: usize, length: usize| start as u64..(start + length) as u64;
        let cut = |start: usize, length: usize, all: usize| start.min(all)..all.min(start + length);
        let options = MatrixReadOptions::new().row_range(range(top, height)).column_range(range(left, width));
        let expected = array.slice(s![cut(top, height, shape.0), cut(left, width, shape.1)]);
        let (source, expected) = (open_with(&path, &options, &context).unwrap(), Matrix::from_array(expected));
        assert_reads_as(&source, &expected, &context, "range");
        assert_eq!(Matrix::from_stored_cells(&source, &[Split::ALL]).unwrap(), expected);
    }
}

#[test]
fn splits_of_rows_and_of_bytes_hold_everything_once() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let array = random_array((300, 150), 70);
    let (path, expected) = (folder.path().join("m"), Matrix::from_array(array.view()));
    let small_blocks = MatrixWriteOptions::new().block_size(32, 32);
    for options in
        FORMATS[1..].iter().map(|&f| MatrixWriteOptions::new().format(f)).chain([small_blocks])
    {
        write_dense(array.view(), &path, &options, &context).unwrap();
        let source = open(&path).unwrap();
        let mut rows = BatchBuilder::new(source.schema());
        for split in source.splits(4, &context).unwrap() {
            let scan = source.scan(&split.to_string().parse().unwrap(), &context).unwrap();
            scan.batches(&context).for_each(|batch| rows.push(&batch.unwrap()).unwrap());
        }
        assert_eq!(Matrix::from_batch(&rows.finish().unwrap()), expected);

        let splits = source.stored_splits(3, &context).unwrap();
        assert!(splits.iter().all(|split| source.cells(split, &context).unwrap().next().is_some()));
        assert_eq!(Matrix::from_stored_cells(&source, &splits).unwrap(), expected);
    }
}

#[test]
fn large_dense_blocks_are_read_in_strips_and_at_random() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let (mut array, path) = (random_array((700, 430), 95), folder.path().join("m"));
    array.slice_mut(s![..350, 350..]).fill(0.0);
    write_dense(array.view(), &path, &MatrixWriteOptions::new().block_size(350, 350), &context)
        .unwrap();
    let source = open(&path).unwrap();
    assert_eq!(source.read_dense(&context).unwrap(), array);
    assert_eq!(source.read_all(&context).unwrap().columns()[0].as_matrix::<f64>().unwrap(), array);
    let taken = source.take_rows(&[699, 3, 350, 3]).unwrap().unwrap();
    assert_eq!(
        taken.columns()[0].as_matrix::<f64>().unwrap(),
        array.select(Axis(0), &[699, 3, 350, 3])
    );
    assert_eq!(source.take_rows(&[700]).unwrap().unwrap_err().kind(), ErrorKind::Usage);

    let before = context.progress().0;
    let source = open_with(&path, &MatrixReadOptions::new().row_range(400..410), &context).unwrap();
    assert_eq!(source.read_dense(&context).unwrap(), array.slice(s![400..410, ..]));
    assert_eq!(context.progress().0 - before, 10 * 430 * 8, "only those rows are read");
}

#[test]
fn cells_far_beyond_the_budget_are_sorted_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.ijv");
    let cell = |at: u64| (mix(at) % 300, mix(!at) % 300, at as f64 + 1.0);
    let line = |(row, column, value)| format!("{} {} {value}\n", row + 1, column + 1);
    fs::write(&path, (0..90_000).map(cell).map(line).collect::<String>()).unwrap();
    let (mut last, mut sums) = (Array2::<f64>::zeros((300, 300)), Array2::<f64>::zeros((300, 300)));
    for (row, column, value) in (0..90_000).map(cell) {
        last[(row as usize, column as usize)] = value;
        sums[(row as usize, column as usize)] += value;
    }
    let tight = context().with_memory(600_000);
    let read = |duplicates, context: &Context| {
        let options = MatrixReadOptions::new().shape(300, 300).duplicates(duplicates);
        open_with(&path, &options, context)?.read_dense(context)
    };
    assert_eq!(read(Duplicates::Last, &tight).unwrap(), last);
    let replaced = 90_000 - last.iter().filter(|&&value| value != 0.0).count();
    assert!(tight.take_notes()[0].contains(&format!("replaced: {replaced};")));
    assert_eq!(read(Duplicates::Sum, &tight).unwrap(), sums);
    assert!(read(Duplicates::Error, &tight).unwrap_err().message().ends_with("is stored twice"));

    let nowhere = tight.with_temp_dir(folder.path().join("absent"));
    assert_eq!(
        read(Duplicates::Last, &nowhere).unwrap_err().kind(),
        ErrorKind::NotFound,
        "it does spill"
    );
}

#[test]
fn without_a_mtd_the_sizes_are_inferred_and_noted() {
    let folder = tempfile::tempdir().unwrap();
    for (name, expected, block_size) in [
        ("block/mixed.bin", "block/mixed.mtx", Some((20, 20))),
        ("block/oblong.bin", "block/oblong.mtx", Some((4, 6))),
        ("block/tiny.bin", "block/tiny.mtx", Some((1000, 1000))),
        ("cell/shuffled.bin", "cell/sorted.mtx", None),
    ] {
        let (path, context) = (folder.path().join("m"), context());
        fs::copy(vector(name), &path).unwrap();
        let source = open_with(&path, &MatrixReadOptions::new(), &context).unwrap();
        assert_eq!(source.grid().map(|grid| grid.block_size()), block_size);
        assert_reads_as(&source, &Matrix::from_market(&vector(expected)), &context, name);
        assert!(context.take_notes().iter().any(|note| note.contains("no .mtd gives the shape")));
    }
}

#[test]
fn pipes_and_files_compressed_whole_are_read() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    for (name, expected) in
        [("block/mixed.bin", "block/mixed.mtx"), ("text/plain.mm", "text/plain.mtx")]
    {
        let path = folder.path().join("m.gz");
        let mut packed =
            Output::create(&path, &context).unwrap().compressed(Compression::Gzip, None).unwrap();
        packed.write_all(&fs::read(vector(name)).unwrap()).unwrap();
        packed.finish().unwrap();
        for file in [vector(name), path] {
            let pipe = InputSet::from(Input::from_reader("pipe", fs::File::open(file).unwrap()));
            let format = MatrixFormat::detect(&pipe, &context).unwrap();
            let source = MatrixSource::open(pipe, &MatrixReadOptions::new(), &context).unwrap();
            assert_eq!(format, Some(source.format()));
            assert_reads_as(&source, &Matrix::from_market(&vector(expected)), &context, name);
        }
    }
}

#[test]
fn several_matrices_are_stacked() {
    let context = context();
    let open = |names: &[&str], options| {
        MatrixSource::open(
            InputSet::resolve_all(names.iter().map(|name| vector(name)))?,
            &options,
            &context,
        )
    };
    let top = Matrix::from_market(&vector("block/mixed.mtx")).to_array();
    let all = concatenate![Axis(0), top, top, top];
    let names = ["block/spark.bin", "block/mixed.mtx", "block/mixed.mtx"];
    let source = open(&names, MatrixReadOptions::new()).unwrap();
    assert_reads_as(&source, &Matrix::from_array(all.view()), &context, "whole");
    let source = open(&names, MatrixReadOptions::new().row_range(30..80)).unwrap();
    assert_reads_as(&source, &Matrix::from_array(all.slice(s![30..80, ..])), &context, "range");
    let uneven = open(&["block/mixed.bin", "block/tiny.bin"], MatrixReadOptions::new());
    assert_eq!(uneven.unwrap_err().kind(), ErrorKind::Schema);
}

#[test]
fn storage_follows_the_data_or_the_choice() {
    for (name, usual) in [("block/ragged.bin", Storage::Dense), ("text/plain.ijv", Storage::Sparse)]
    {
        assert_eq!(open(&vector(name)).unwrap().storage(), usual);
        for storage in [Storage::Dense, Storage::Sparse] {
            let options = MatrixReadOptions::new().storage(storage);
            let batch = open_with(&vector(name), &options, &context())
                .unwrap()
                .read_all(&context())
                .unwrap();
            assert_eq!(
                batch.column("features").unwrap().indices().is_some(),
                storage == Storage::Sparse
            );
            assert_eq!(Matrix::from_batch(&batch), Matrix::at(&vector(name)).unwrap());
        }
    }
}

#[test]
fn a_summary_has_the_facts_and_a_picture() {
    let summary = |path: &Path| open(path).unwrap().summary(Inference::All, &context()).unwrap();
    let blocks = summary(&vector("block/thresholds.bin"));
    let kinds = [
        (BlockKind::Empty, 1),
        (BlockKind::UltraSparse, 2),
        (BlockKind::Sparse, 2),
        (BlockKind::Dense, 2),
    ];
    assert_eq!(blocks.block_kinds, kinds.into());
    assert_eq!((blocks.nnz, blocks.declared_nnz, blocks.absent_blocks), (199, Some(199), Some(0)));
    assert_eq!(
        (blocks.generation, blocks.block_size),
        (Some(Generation::SystemDs), Some((10, 10)))
    );
    assert_eq!(summary(&vector("block/missing-shuffled.bin")).absent_blocks, Some(1));
    assert_eq!(summary(&vector("seq/block-gzip.bin")).codecs, [(Codec::Gzip, CodecMode::Block)]);
    assert!(summary(&vector("block/no-rows.bin")).density().is_empty());

    let huge = summary(&vector("cell/huge.bin")).density();
    let filled = (0..).zip(huge.concat()).filter(|(_, share)| *share > 0.0);
    assert_eq!((huge.len(), huge[0].len()), (16, 32));
    assert_eq!(
        Vec::from_iter(filled.map(|(at, _)| (at / 32, at % 32))),
        [(0, 31), (13, 22), (15, 0)]
    );
    let tiny =
        Matrix::from_market(&vector("block/tiny.mtx")).to_array().mapv(|v| f64::from(v != 0.0));
    let expected = Vec::from_iter(tiny.outer_iter().map(|row| row.to_vec()));
    assert_eq!(summary(&vector("block/tiny.bin")).density(), expected);
}

#[test]
fn both_layouts_of_dedup_blocks_are_read() {
    let ints = |ints: &[i32]| ints.iter().flat_map(|int| int.to_be_bytes()).collect::<Vec<u8>>();
    let pieces: Vec<u8> =
        [1.0f64, 2.0, 3.0, 4.0].iter().flat_map(|value| value.to_be_bytes()).collect();
    let read = |shape: &[i32], body: &[i32]| {
        let bytes = [ints(shape), vec![4], ints(body), pieces.clone()].concat();
        Block::from_bytes(&bytes, &context()).unwrap().to_array(&context()).unwrap()
    };
    assert_eq!(read(&[3, 2], &[0, 1, 0]), array![[1.0, 2.0], [3.0, 4.0], [1.0, 2.0]]);
    assert_eq!(
        read(&[2, 4], &[2, 2, 0, 1, 1, 1]),
        array![[1.0, 2.0, 3.0, 4.0], [3.0, 4.0, 3.0, 4.0]]
    );
}
