//! What is written, in every format and from every kind of input.

use std::fs;

use feedline_columns::{Batch, Column, FeatureOptions, Sink, Source};
use feedline_io::{Compression, Sharding, Split};
use feedline_sparse_matrix::ndarray::{Array2, array};
use feedline_sparse_matrix::*;

use crate::support::*;

fn every_kind_of_output() -> Vec<MatrixWriteOptions> {
    let mut all = Vec::from(FORMATS.map(|format| MatrixWriteOptions::new().format(format)));
    all[0] = all[0].clone().block_size(7, 7);
    for (codec, binary) in codecs().into_iter().flat_map(|codec| [(codec, 0), (codec, 1)]) {
        all.extend(
            [CodecMode::Record, CodecMode::Block]
                .map(|m| all[binary].clone().codec(codec).codec_mode(m)),
        );
    }
    all.extend([0, 2, 3].map(|format| all[format].clone().compression(Compression::Gzip)));
    all.extend([0, 1, 2].map(|f| all[f].clone().sharding(Sharding::Count { shards: 3, rows: 16 })));
    all.push(all[0].clone().block_size(3, 5).empty_blocks(false));
    all
}

#[test]
fn every_output_holds_every_kind_of_matrix() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let special = array![[f64::NAN, f64::INFINITY, 5e-324], [f64::MAX, f64::NEG_INFINITY, 2e23]];
    let empty = [(0, 9), (9, 0), (0, 0), (9, 9)].map(Array2::zeros);
    let arrays =
        [random_array((16, 9), 80), random_array((16, 30), 4), random_array((1, 9), 100), special];
    for options in every_kind_of_output() {
        for array in arrays.iter().chain(&empty) {
            let (path, expected) = (folder.path().join("m"), Matrix::from_array(array.view()));
            let written = write_dense(array.view(), &path, &options, &context).unwrap();
            assert_eq!(written.nnz, Some(expected.cells.len() as u64));
            assert_reads_as(&open(&path).unwrap(), &expected, &context, &format!("{options:?}"));
        }
    }
}

#[test]
fn the_bytes_depend_on_neither_the_threads_nor_the_form_of_the_input() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m");
    for (array, format) in
        [(random_array((500, 300), 90), FORMATS[0]), (random_array((500, 300), 30), FORMATS[1])]
    {
        let mut options = MatrixWriteOptions::new().format(format);
        if format == MatrixFormat::BinaryBlock {
            options = options.block_size(128, 128);
        }
        let bytes = |threads| {
            write_dense(array.view(), &path, &options, &context().with_threads(threads)).unwrap();
            fs::read(&path).unwrap()
        };
        let (expected, context) = (bytes(1), context());
        assert!(bytes(7) == expected);
        let records = without_syncs(&expected);
        let sparse = open(&path).unwrap().read_sparse::<u32>(&context).unwrap();
        write_sparse(sparse.to_csc().view(), &path, &options, &context).unwrap();
        assert!(without_syncs(&fs::read(&path).unwrap()) == records);
        let by_columns = array.t().as_standard_layout().into_owned().reversed_axes();
        write_dense(by_columns.view(), &path, &options, &context).unwrap();
        assert!(without_syncs(&fs::read(&path).unwrap()) == records);
    }
}

#[test]
fn values_larger_than_a_codecs_buffer_survive() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let (array, path) =
        (Array2::from_shape_fn((200, 200), |(i, j)| (i * j % 7) as f64), folder.path().join("m"));
    for codec in codecs() {
        write_dense(array.view(), &path, &MatrixWriteOptions::new().codec(codec), &context)
            .unwrap();
        assert!(fs::metadata(&path).unwrap().len() < 100_000, "{codec}");
        assert_eq!(open(&path).unwrap().read_dense(&context).unwrap(), array, "{codec}");
    }
}

#[test]
fn a_huge_shape_costs_only_its_cells() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let (mut source, expected) =
        (open(&vector("cell/huge.bin")).unwrap(), Matrix::from_market(&vector("cell/huge.mtx")));
    for format in FORMATS {
        let path = folder.path().join(format.to_string());
        write_matrix(&source, &path, &MatrixWriteOptions::new().format(format), &context).unwrap();
        assert!(fs::metadata(&path).unwrap().len() < 400);
        source = open(&path).unwrap();
        assert_eq!(Matrix::from_stored_cells(&source, &[Split::ALL]).unwrap(), expected);
        assert_eq!(source.count_rows(&context).unwrap(), 5_000_000_000);
        assert_eq!(source.read_dense(&context).unwrap_err().kind(), ErrorKind::Limit);
        assert_eq!(source.read_sparse::<i64>(&context).unwrap_err().kind(), ErrorKind::Limit);
        let sum = Cumulative::new(Aggregate::Sum).write_matrix(
            &source,
            &path,
            &Default::default(),
            &context,
        );
        assert_eq!(sum.unwrap_err().kind(), ErrorKind::Limit);
    }
    assert!(context.take_notes()[0].starts_with("empty blocks far outnumber the cells"));
}

fn through_sink(batch: &Batch, options: &MatrixWriteOptions) -> Result<Array2<f64>> {
    let (folder, context) = (tempfile::tempdir()?, context());
    let path = folder.path().join("m");
    let mut sink = MatrixSink::new(&path, batch.schema(), options, &context)?;
    sink.write(&batch.slice(0..1))?;
    let rest = batch.slice(1..batch.rows());
    assert_eq!(sink.write_all(rest.scan(&Split::ALL, &context)?, &context)?, rest.rows() as u64);
    sink.finish()?;
    open(&path)?.read_dense(&context)
}

#[test]
fn a_sink_lays_any_columns_side_by_side() {
    let sparse =
        Column::sparse(vec![5.0f32, 1.0, 2.0], vec![1, 0, 0], vec![0, 1, 3], &[2]).unwrap();
    let columns = [
        ("y", Column::scalars(vec![7i64, 8])),
        ("v", sparse),
        ("b", Column::scalars(vec![true, false])),
    ];
    let (batch, options) = (Batch::from_columns(columns).unwrap(), MatrixWriteOptions::new());
    assert_eq!(
        through_sink(&batch, &options).unwrap(),
        array![[7.0, 0.0, 5.0, 1.0], [8.0, 3.0, 0.0, 0.0]]
    );
    let labelled = options.clone().features(FeatureOptions::new().label("y"));
    assert_eq!(
        through_sink(&batch, &labelled).unwrap(),
        array![[0.0, 5.0, 1.0, 7.0], [3.0, 0.0, 0.0, 8.0]]
    );

    let one = |column| through_sink(&Batch::from_columns([("x", column)]).unwrap(), &options);
    let lists = |offsets: Vec<i64>| Column::ragged(vec![1u8, 2, 3, 4], offsets).unwrap();
    assert_eq!(one(lists(vec![0, 2, 4])).unwrap(), array![[1.0, 2.0], [3.0, 4.0]]);
    assert_eq!(one(lists(vec![0, 1, 4])).unwrap_err().kind(), ErrorKind::Schema);
    assert_eq!(one(Column::scalars(vec![1, i64::MAX])).unwrap_err().kind(), ErrorKind::Value);
}

#[test]
fn a_sink_regroups_rows_that_come_one_by_one() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let (array, path) = (random_array((900, 100), 50), folder.path().join("m"));
    let batch = Batch::from_columns([("x", Column::from(array.clone()))]).unwrap();
    let options = MatrixWriteOptions::new().block_size(64, 64).sharding(Sharding::Size(100_000));
    let mut sink = MatrixSink::new(&path, batch.schema(), &options, &context).unwrap();
    (0..900).for_each(|row| sink.write(&batch.slice(row..row + 1)).unwrap());
    assert_eq!(sink.finish().unwrap().rows, Some(900));
    assert!(path.read_dir().unwrap().count() > 1);
    assert_eq!(open(&path).unwrap().read_dense(&context).unwrap(), array);
}

#[test]
fn the_generation_is_the_newest_that_reads_the_output() {
    let (folder, context, new) = (tempfile::tempdir().unwrap(), context(), MatrixWriteOptions::new);
    let path = folder.path().join("m");
    let generation = |options: MatrixWriteOptions| {
        write_dense(array![[1.0]].view(), &path, &options, &context)
            .map_err(|error| error.kind())?;
        Ok(open(&path).unwrap().summary(Default::default(), &context).unwrap().generation)
    };
    let cells = || new().format(MatrixFormat::BinaryCell);
    assert_eq!(generation(new()), Ok(Some(Generation::SystemDs)));
    assert_eq!(generation(cells()), Ok(Some(Generation::SystemMl)));
    assert_eq!(generation(new().block_size(2, 3)), Ok(Some(Generation::SystemMl)));
    assert_eq!(generation(cells().generation(Generation::Ibm)), Ok(Some(Generation::Ibm)));
    for senseless in [
        cells().generation(Generation::SystemDs),
        cells().block_size(2, 2),
        new().block_size(0, 0),
        new().format(MatrixFormat::Ijv).codec(Codec::Zlib),
        new().sharding(Sharding::Count { shards: 0, rows: 1 }),
    ] {
        assert_eq!(generation(senseless), Err(ErrorKind::Usage));
    }
}

#[test]
fn a_name_gives_the_format_unless_one_is_stated() {
    use MatrixFormat::{BinaryBlock, BinaryCell, Ijv, MatrixMarket};
    let (folder, context, new) = (tempfile::tempdir().unwrap(), context(), MatrixWriteOptions::new);
    for (name, options, format) in [
        ("m", new(), BinaryBlock),
        ("m.cell", new(), BinaryCell),
        ("m.ijv", new(), Ijv),
        ("m.mtx.gz", new(), MatrixMarket),
        ("m.mtx", new().format(BinaryBlock), BinaryBlock),
    ] {
        let path = folder.path().join(name);
        write_dense(array![[1.0]].view(), &path, &options, &context).unwrap();
        assert_eq!(open(&path).unwrap().format(), format, "{name}");
        let compression = Compression::detect(&fs::read(&path).unwrap());
        assert_eq!(compression, Compression::from_name(name), "{name}");
    }
}
