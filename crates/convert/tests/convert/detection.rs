use std::fs;

use feedline_convert::{
    Content, DataFiles, ErrorKind, FormatName, Formats, ReadOptions, WriteOptions,
};
use feedline_io::{Compression, Input};

use crate::{Folder, context, convert, open, read};

#[test]
fn content_tells_the_format_whatever_the_name_and_also_on_a_pipe() {
    let folder = Folder::new();
    let table = folder.file("table.csv", "x,label\n0.5,1\n2.5,0\n");
    let marked = [FormatName::RECORDIO, FormatName::IJV, FormatName::ARROW_STREAM];
    let formats = crate::table_formats().filter(|format| !marked.contains(format));
    for format in formats.chain([FormatName::WEBDATASET]) {
        for compression in [Compression::None, Compression::Gzip, Compression::Zstd] {
            let (path, options) = (folder.path("out"), WriteOptions::new().format(format));
            if convert(&table, &path, &options.compression(compression)).is_err() {
                let lacking =
                    [(FormatName::NPZ, Compression::Zstd), (FormatName::ARROW, Compression::Gzip)];
                assert!(lacking.contains(&(format, compression)), "{format} {compression}");
                continue;
            }
            let bytes = fs::read(&path).unwrap();
            let pipe = Input::from_reader("pipe", std::io::Cursor::new(bytes.clone()));
            let piped = DataFiles::from_inputs(pipe, &ReadOptions::new(), &context()).unwrap();
            for data in [open(folder.file("lies.npy", bytes)).unwrap(), piped] {
                assert_eq!(
                    (data.format(), data.count_rows().unwrap()),
                    (format, 2),
                    "{compression}"
                );
            }
        }
    }
}

#[test]
fn a_name_tells_the_format_through_compression_shard_numbers_and_letter_case() {
    let cases = [
        ("a.b.CSV.GZ", Some(FormatName::CSV)),
        ("train@16.tfrecord.gz", Some(FormatName::TFRECORD)),
        ("train.tfrecord@16.gz", Some(FormatName::TFRECORD)),
        ("train.tfrecord-00001-of-00016.gz", Some(FormatName::TFRECORD)),
        ("train.pbr-00001-of-00016", Some(FormatName::SAGEMAKER)),
        ("x.binary-cell", Some(FormatName::BINARY_CELL)),
        ("csv", None),
        ("x.gz", None),
    ];
    cases
        .into_iter()
        .for_each(|(name, format)| assert_eq!(Formats::new().for_path(name), format, "{name}"));
}

#[test]
fn unknown_bytes_and_mixed_formats_are_refused() {
    let folder = Folder::new();
    let error = open(folder.file("noise", [1, 2, 3, 0, 255])).unwrap_err();
    assert_eq!((error.kind(), error.hint()), (ErrorKind::Malformed, Some("name it with `from=`")));
    folder.file("a.csv", "x\n1\n");
    folder.file("b.jsonl", "{\"x\":2}\n");
    assert!(open(folder.path("[ab].*")).unwrap_err().to_string().contains("b.jsonl: expected csv"));
}

#[test]
fn a_message_is_read_in_either_framing() {
    let folder = Folder::new();
    let table = folder.file("table.csv", "x,y\n1,2\n");
    let (examples, moved) = (folder.path("a.tfrecord"), folder.path("b.rec"));
    convert(&table, &examples, &WriteOptions::new()).unwrap();
    convert(&examples, &moved, &WriteOptions::new()).unwrap();
    assert_eq!(open(&moved).unwrap().content(), Some(Content::Example));
    assert_eq!(read(&moved).unwrap(), read(&table).unwrap());
}

#[test]
fn a_matrix_stays_one_in_csv_until_a_table_replaces_it() {
    let folder = Folder::new();
    let banner = "%%MatrixMarket matrix coordinate real general";
    let matrix = folder.file("m.mtx", format!("{banner}\n3 2 1\n2 2 NaN\n"));
    let csv = folder.path("m.csv");
    convert(&matrix, &csv, &WriteOptions::new()).unwrap();
    assert_eq!(folder.text("m.csv"), "0,0\n0,NaN\n0,0\n");

    folder.file("m.csv", ",\n,NaN\n,\n");
    let values =
        read(&csv).unwrap().column("features").unwrap().as_slice::<f64>().unwrap().to_vec();
    assert_eq!(format!("{values:?}"), "[0.0, 0.0, 0.0, NaN, 0.0, 0.0]");
    folder.file("m.csv", "0,0\n0,NaN\n");
    assert!(read(&csv).unwrap_err().message().contains("declares 3 rows, but there are 2"));

    convert(folder.file("table.csv", "a\n1\n"), &csv, &WriteOptions::new()).unwrap();
    assert!(!folder.path("m.csv.mtd").exists());
}

#[test]
fn content_is_found_behind_any_number_of_empty_shards() {
    let folder = Folder::new();
    let shards = folder.path("few@40.tfrecord.gz");
    convert(folder.file("table.csv", "x\n1\n"), &shards, &WriteOptions::new()).unwrap();
    let [first, other] =
        [0, 37].map(|at| folder.path(&format!("few-{at:05}-of-00040.tfrecord.gz")));
    let empty = fs::read(&other).unwrap();
    fs::rename(&first, other).unwrap();
    fs::write(first, empty).unwrap();
    assert_eq!(read(shards).unwrap(), read(folder.path("table.csv")).unwrap());
}

#[test]
fn a_name_does_not_make_text_of_other_bytes() {
    let folder = Folder::new();
    let error = open(folder.file("zeroed.csv", b"a,b\n1,\0\0\0")).unwrap_err();
    assert!(error.to_string().contains("offset 6: text does not have NUL bytes"), "{error}");
    assert!(open(folder.file("cut.csv.gz", b"\x1f\x8b")).unwrap_err().message().contains("gzip"));
    assert_eq!(open(folder.file("plain.csv.gz", "a\n1\n")).unwrap().count_rows().unwrap(), 1);
}
