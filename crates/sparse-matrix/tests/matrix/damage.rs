//! Cuts, flips, lost parts, bombs and salvage.

use std::fs;
use std::path::Path;

use feedline_io::{Input, Limit, Sharding, Split};
use feedline_sparse_matrix::ndarray::{Array2, s};
use feedline_sparse_matrix::*;

use crate::support::*;

/// Dense, sparse, ultra-sparse and empty blocks of 3 x 3, and edges.
fn sample() -> Array2<f64> {
    let mut array = Array2::zeros((5, 7));
    array.slice_mut(s![..3, ..2]).fill(1.5);
    for place in [(0, 3), (1, 5), (2, 4), (1, 6), (4, 1)] {
        array[place] = -2.25;
    }
    array
}

fn small_outputs() -> Vec<MatrixWriteOptions> {
    let blocks = MatrixWriteOptions::new().block_size(3, 3);
    let mut all = Vec::from(FORMATS.map(|format| MatrixWriteOptions::new().format(format)));
    all[0] = blocks.clone();
    for codec in codecs() {
        all.extend(
            [CodecMode::Record, CodecMode::Block]
                .map(|mode| blocks.clone().codec(codec).codec_mode(mode)),
        );
    }
    all.push(all[1].clone().codec(Codec::Zlib));
    all
}

/// Many times faster than overwriting, after which some file systems flush.
fn replace(path: &Path, bytes: &[u8]) {
    fs::remove_file(path).and_then(|()| fs::write(path, bytes)).unwrap();
}

fn sidecar_of(bytes: &[u8]) -> Vec<u8> {
    let sums = bytes.chunks(512).flat_map(|piece| crc32fast::hash(piece).to_be_bytes());
    b"crc\0\0\0\x02\0".iter().copied().chain(sums).collect()
}

#[test]
fn every_cut_and_flip_is_an_error_or_what_the_format_cannot_tell() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context().with_threads(1));
    let (path, expected) = (folder.path().join("m"), Matrix::from_array(sample().view()));
    let [strict, salvage] = [false, true].map(|on| MatrixReadOptions::new().salvage(on));
    for (number, options) in small_outputs().into_iter().enumerate() {
        // The compressed files start with the same class names as the plain ones.
        let start = if number < FORMATS.len() { 0 } else { 100 };
        let written = write_dense(sample().view(), &path, &options, &context).unwrap();
        let (good, is_text) =
            (fs::read(&path).unwrap(), written.format != Some(DeclaredFormat::Binary));
        let read = |bytes: &[u8]| {
            replace(&path, bytes);
            let read = |options| Matrix::read(&open_with(&path, options, &context)?, &context);
            let found = read(&strict);
            // A fault in a header comes before there is anything to salvage.
            if found.as_ref().is_err_and(|error| error.position().offset != Some(0)) {
                assert!(read(&salvage).err().is_none_or(|e| e.kind() != ErrorKind::Internal));
            }
            found.inspect_err(|error| {
                assert!(
                    error.position().file.is_some() && error.kind() != ErrorKind::Internal,
                    "{error:?}"
                )
            })
        };
        for cut in start..good.len() {
            // Nothing shows a cut inside the last number of a text.
            let is_hidden = is_text && cut > good.len() - "-2.25\n".len();
            assert!(
                read(&good[..cut]).ok().is_none_or(|found| found == expected || is_hidden),
                "{options:?} {cut}"
            );
        }
        for at in start..good.len() {
            let mut bytes = good.clone();
            bytes[at] ^= 1 << (at % 8);
            // With no checksum, a flip can change or move cells, but cannot lose one.
            if let Ok(found) = read(&bytes) {
                // In text it can also move one onto another, or make it zero.
                let counts = expected.cells.len() - usize::from(is_text)..=expected.cells.len();
                assert!(counts.contains(&found.cells.len()), "{options:?} {at}");
            }
        }
    }
}

#[test]
fn a_sidecar_shows_every_flip() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context().with_threads(1));
    let path = folder.path().join("m");
    for options in &small_outputs()[..3] {
        write_dense(random_array((9, 9), 40).view(), &path, options, &context).unwrap();
        let good = fs::read(&path).unwrap();
        fs::write(folder.path().join(".m.crc"), sidecar_of(&good)).unwrap();
        assert_eq!(Matrix::at(&path).unwrap(), Matrix::from_array(random_array((9, 9), 40).view()));
        for at in 0..good.len() {
            let mut bytes = good.clone();
            bytes[at] ^= 4;
            replace(&path, &bytes);
            let error = Matrix::at(&path).unwrap_err();
            assert!(
                error.kind() == ErrorKind::Checksum && error.message().contains(".m.crc"),
                "{error:?}"
            );
        }
    }
}

#[test]
fn no_damage_to_a_block_or_a_mtd_panics() {
    let context = context().with_limit(Limit::BlockSize, 1 << 20);
    let dedup = fs::read(vector("block/dedup.bin")).unwrap();
    let dedup = without_syncs(&dedup)[5 + 50 + 1 + 48 + 6 + 24..].to_vec();
    assert_eq!(Block::from_bytes(&dedup, &context).unwrap().kind(), BlockKind::Dense);
    let shapes = [((4, 4), 90), ((4, 9), 20), ((9, 4), 8), ((30, 1), 10)];
    let blocks = shapes.map(|(shape, percent)| {
        Block::from_array(random_array(shape, percent).view()).unwrap().to_bytes()
    });
    let mtd = fs::read(vector("block/ibm.bin.mtd")).unwrap();
    for good in blocks.iter().chain([&dedup, &mtd]) {
        for (at, byte) in
            (0..good.len()).flat_map(|at| [0, 4, b'"', 0x7f, 0xff].map(|byte| (at, byte)))
        {
            assert!(Block::from_bytes(&good[..at], &context).is_err());
            let bytes = [&good[..at], &[byte], &good[at + 1..]].concat();
            let _ = Block::from_bytes(&bytes, &context).map(|block| block.to_bytes());
            let _ = Metadata::from_json(&String::from_utf8_lossy(&bytes));
        }
    }
}

#[test]
fn verify_names_each_bad_part_and_a_lost_one() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let path = folder.path().join("m");
    let faults = || verify(InputSet::resolve(&path).unwrap(), &Default::default(), &context);
    for options in &small_outputs()[..3] {
        let options = options.clone().sharding(Sharding::Count { shards: 4, rows: 12 });
        write_dense(random_array((12, 6), 90).view(), &path, &options, &context).unwrap();
        assert!(faults().is_empty());
        fs::remove_file(path.join("part-00002")).unwrap();
        assert_eq!(faults().iter().map(Error::kind).collect::<Vec<_>>(), [ErrorKind::Truncated]);

        let bad = ["part-00000", "part-00003"].map(|name| path.join(name).display().to_string());
        bad.iter().for_each(|part| fs::write(part, "1 1 x\n").unwrap());
        let named: Vec<_> =
            faults().iter().filter_map(|fault| fault.position().file.clone()).collect();
        assert_eq!(named, bad);
    }
}

#[test]
fn salvage_keeps_the_sound_records_and_says_what_it_dropped() {
    for (name, note) in [
        ("bad/cut-in-record.bin", "dropped bytes"),
        ("bad/sync-wrong.bin", "a sync marker differs"),
        ("bad/kind-7.bin", "dropped the record at"),
        ("bad/block-twice.bin", "is stored twice"),
        ("bad/cell-row-high.bin", "cell (31, 2) is outside"),
        ("bad/cut-between.bin", "declares 144 non-zeros"),
    ] {
        let context = context();
        let source =
            open_with(&vector(name), &MatrixReadOptions::new().salvage(true), &context).unwrap();
        assert!(!Matrix::read(&source, &context).unwrap().cells.is_empty(), "{name}");
        assert!(context.take_notes().iter().any(|noted| noted.contains(note)), "{name}");
    }

    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let (array, path) = (random_array((200, 100), 100), folder.path().join("m"));
    write_dense(
        array.view(),
        &path,
        &MatrixWriteOptions::new().format(MatrixFormat::BinaryCell),
        &context,
    )
    .unwrap();
    let mut bytes = fs::read(&path).unwrap();
    fs::write(folder.path().join(".m.crc"), sidecar_of(&bytes)).unwrap();
    bytes[300_000] ^= 1;
    fs::write(&path, bytes).unwrap();
    let source = open_with(&path, &MatrixReadOptions::new().salvage(true), &context).unwrap();
    let found = source.read_dense(&context).unwrap();
    assert!(found.iter().zip(&array).all(|(found, good)| found == good || *found == 0.0));
    let lost = found.iter().filter(|&&value| value == 0.0).count();
    assert!((1..=3200).contains(&lost), "{lost} is not within one stretch between sync markers");
}

#[test]
fn bombs_and_false_lengths_are_refused_quickly() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let (path, tight) =
        (folder.path().join("m"), context.clone().with_limit(Limit::BlockSize, 50_000));
    for (codec, mode) in
        codecs().into_iter().flat_map(|c| [(c, CodecMode::Record), (c, CodecMode::Block)])
    {
        let options = MatrixWriteOptions::new().codec(codec).codec_mode(mode);
        write_dense(Array2::ones((100, 100)).view(), &path, &options, &context).unwrap();
        assert_eq!(
            open(&path).unwrap().read_dense(&tight).unwrap_err().kind(),
            ErrorKind::Limit,
            "{codec}"
        );
    }

    let tiny = fs::read(vector("block/tiny.bin")).unwrap();
    let read = |bytes: Vec<u8>| {
        let source =
            MatrixSource::open(Input::from_read_at("m", bytes)?, &Default::default(), &context)?;
        source.cells(&Split::ALL, &context)?.collect::<Result<Vec<_>>>()
    };
    let long_record = [&tiny[..], &[0x7f, 0xff, 0xff, 0xff, 0, 0, 0, 16]].concat();
    let error = read(long_record).unwrap_err();
    assert_eq!((error.kind(), error.position().record), (ErrorKind::Truncated, Some(1)));
    let renamed = |from: &str, to: &str, bytes: &[u8]| {
        let at = bytes.windows(from.len()).position(|found| found == from.as_bytes()).unwrap();
        read([&bytes[..at], to.as_bytes(), &bytes[at + from.len()..]].concat()).unwrap_err()
    };
    assert!(renamed("MatrixBlock", "TensorBlock", &tiny).message().contains("TensorBlock"));
    let packed = fs::read(vector("seq/record-lz4.bin")).unwrap();
    assert!(renamed("Lz4Codec", "LzoCodec", &packed).message().starts_with("unknown codec"));

    // A dense shape that the file cannot back is not made dense.
    fs::write(&path, "%%MatrixMarket matrix array real general\n100000 100000\n1\n").unwrap();
    fs::remove_file(Metadata::path_for(&path).path()).unwrap();
    assert_eq!(open(&path).unwrap().storage(), Storage::Sparse);
    assert_eq!(Matrix::at(&path).unwrap_err().kind(), ErrorKind::Truncated);
}

#[test]
fn a_file_that_shrinks_after_it_is_opened_is_an_error() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let path = folder.path().join("m");
    for options in &small_outputs()[..4] {
        write_dense(sample().view(), &path, options, &context).unwrap();
        let (source, bytes) = (open(&path).unwrap(), fs::read(&path).unwrap());
        fs::write(&path, &bytes[..bytes.len() - 3]).unwrap();
        assert_eq!(source.read_dense(&context).unwrap_err().kind(), ErrorKind::Io);
    }
}
