use std::io::Write;

use feedline_convert::{DataFiles, ErrorKind, FormatName, ReadOptions, WriteOptions};
use feedline_io::zip::ZipWriter;
use feedline_io::{Compression, Input, Output};

use crate::{Folder, context, convert, open, read};

fn zip(folder: &Folder, deflate: bool, members: &[(&str, &[u8])]) -> std::path::PathBuf {
    let (path, context) = (folder.path("a.zip"), context());
    let mut zip = ZipWriter::new(Output::create(&path, &context).unwrap(), deflate, &context);
    for (name, bytes) in members {
        zip.add(name, &|out| Ok(out.write_all(bytes)?)).unwrap();
    }
    zip.finish().unwrap().finish().unwrap();
    path
}

#[test]
fn a_name_asks_for_each_compression_and_the_content_tells_it() {
    let folder = Folder::new();
    let table = folder.file("table.csv", "x,y\n1,a\n2,b\n");
    for (name, magic) in [("o.csv.bz2", "BZh"), ("o.csv.xz", "7zXZ"), ("o.jsonl.zip", "PK")] {
        match convert(&table, folder.path(name), &WriteOptions::new()) {
            Err(error) if error.message().starts_with("this build has no") => continue,
            outcome => assert_eq!(outcome.unwrap(), 2),
        }
        let bytes = std::fs::read(folder.path(name)).unwrap();
        assert!(String::from_utf8_lossy(&bytes[..5]).contains(magic), "{name}");
        assert_eq!(read(folder.file("unnamed", &bytes)).unwrap(), read(&table).unwrap(), "{name}");
        let pipe = Input::from_reader("pipe", std::io::Cursor::new(bytes));
        let piped = DataFiles::from_inputs(pipe, &ReadOptions::new(), &context()).unwrap();
        assert_eq!(
            (piped.compression(), piped.count_rows().unwrap()),
            (Compression::from_name(name), 2)
        );
    }
}

#[test]
fn an_archive_stands_for_its_data_files_and_is_checked() {
    let folder = Folder::new();
    // Two whole blocks, if it is not deflated.
    let long = "x\n".to_owned() + &"1\n".repeat(0xffff - 1);
    let mut gzip = Output::create(folder.path("z"), &context())
        .unwrap()
        .compressed(Compression::Gzip, None)
        .unwrap();
    gzip.write_all(b"x\n3\n").unwrap();
    gzip.finish().unwrap();
    let members: [(&str, &[u8]); 6] = [
        ("d/", b""),
        ("d/README.txt", b"Some words\n"),
        ("d/train.csv", long.as_bytes()),
        ("d/test.csv", b"x\n2\n"),
        ("d/more.csv.gz", &std::fs::read(folder.path("z")).unwrap()),
        ("__MACOSX/d/._test.csv", b"\0\x05"),
    ];
    for deflate in [false, true] {
        let path = zip(&folder, deflate, &members);
        let rows = read(&path).unwrap();
        assert_eq!(
            (rows.rows(), &rows.columns()[0].as_slice::<i64>().unwrap()[..3]),
            (0x10000, &[3, 2, 1][..])
        );
        let error =
            convert(&path, &path, &WriteOptions::new().format(FormatName::CSV)).unwrap_err();
        assert!(error.to_string().contains("force"), "{error}");
    }
    let mut bytes = std::fs::read(zip(&folder, false, &[("t.csv", b"x\n7777\n")])).unwrap();
    let digit = bytes.windows(4).position(|four| four == b"7777").unwrap();
    bytes[digit] = b'8';
    let damaged = read(folder.file("a.zip", bytes)).unwrap_err();
    assert_eq!(damaged.kind(), ErrorKind::Checksum, "{damaged}");
}

#[test]
fn unlike_files_need_a_choice() {
    let folder = Folder::new();
    let path =
        zip(&folder, true, &[("data.csv", b"x,y\n1,2\n3,4\n"), ("notes.csv", b"code,note\na,b\n")]);
    let error = open(&path).unwrap_err().to_string();
    assert!(error.contains("`member=`") && error.contains("notes.csv"), "{error}");
    let count =
        |name| DataFiles::open([&path], &ReadOptions::new().member(name), &context())?.count_rows();
    assert_eq!((count("data.csv").unwrap(), count("n*").unwrap()), (2, 1));
    assert_eq!(count("date.csv").unwrap_err().hint(), Some("did you mean \"data.csv\"?"));
}

#[test]
fn what_is_no_data_file_is_named_under_any_name_or_format() {
    let folder = Folder::new();
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 1234\n",
        "a".repeat(64)
    );
    let workbook =
        std::fs::read(zip(&folder, true, &[("[Content_Types].xml", b"<Types/>")])).unwrap();
    let cases: [(&[u8], &str); 5] = [
        (pointer.as_bytes(), "Git LFS pointer"),
        (&workbook, "workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "workbook"),
        (b"\n<!DOCTYPE html>\n<title>404, not found</title>\n", "HTML"),
        (b"<?xml version=\"1.0\"?>\n<Error><Code>AccessDenied</Code></Error>", "XML"),
    ];
    for (bytes, what) in cases {
        for name in ["x", "x.csv", "x.csv.gz", "x.tfrecord", "x.parquet", "x.npz"] {
            for options in [ReadOptions::new(), ReadOptions::new().format(FormatName::CSV)] {
                let error =
                    DataFiles::open([folder.file(name, bytes)], &options, &context()).unwrap_err();
                assert!(error.message().contains(what), "{name}: {error}");
            }
        }
    }
    // Also after a sound file.
    folder.file("1.csv", "x\n1\n");
    for (bytes, what) in [cases[0], cases[3]] {
        folder.file("2.csv", bytes);
        assert!(read(folder.path("[12].csv")).unwrap_err().message().contains(what));
    }
}
