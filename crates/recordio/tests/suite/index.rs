use std::fs;

use feedline_recordio::*;

use crate::common::*;

fn parse(text: impl Into<Vec<u8>>) -> Result<Index> {
    Index::read(&in_memory(text), &Context::new())
}

fn text_of(index: &Index) -> String {
    let mut text = Vec::new();
    index.write(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn keys_give_what_mxnet_gives_on_any_thread() {
    for stem in stems(".idx") {
        let reader = &IndexedReader::open(vector(&format!("{stem}.rec"))).unwrap();
        std::thread::scope(|scope| {
            for case in lines(vector(&format!("{stem}.keys.jsonl"))) {
                scope.spawn(move || {
                    let key = &case["key"];
                    let key = key.as_str().map_or_else(|| key.as_i64().unwrap().into(), Key::Text);
                    assert_eq!(case["sha256"], sha256(&reader.get_by_key(key).unwrap().unwrap()));
                });
            }
        });
        assert_eq!(reader.get_by_key("absent").unwrap(), None);
        assert_eq!(reader.get(reader.len()).unwrap_err().kind(), ErrorKind::Usage);
    }
    let index = parse(bytes("mx_indexed_str.idx")).unwrap();
    assert_eq!([index.find(7), index.find("007"), index.find("7")], [Some(2), Some(2), None]);
}

#[test]
fn the_writer_gives_mxnets_two_files_and_only_on_finish() {
    for stem in stems(".idx") {
        let (folder, data) = (tempfile::tempdir().unwrap(), bytes(&format!("{stem}.rec")));
        let index = parse(bytes(&format!("{stem}.idx"))).unwrap();
        let path = folder.path().join("out.rec");
        let mut writer = IndexedWriter::create(&path).unwrap();
        for ((key, _), payload) in index.iter().zip(payloads(&data)) {
            writer.write_keyed(key, &payload).unwrap();
        }
        assert_eq!(writer.write_keyed("a\tb", b"").unwrap_err().kind(), ErrorKind::Value);
        assert!(!path.exists() && !Index::path_for(&path).path().exists());
        writer.finish().unwrap();
        assert_eq!(fs::read(&path).unwrap(), data);
        assert_eq!(fs::read(folder.path().join("out.idx")).unwrap(), bytes(&format!("{stem}.idx")));
    }
}

#[test]
fn a_built_index_is_mxnets() {
    let index = Index::build(&input("mx_magic.rec"), &Context::new()).unwrap();
    assert_eq!(text_of(&index).as_bytes(), bytes("mx_magic.idx"));
    let folder = tempfile::tempdir().unwrap();
    let (path, context) = (folder.path().join("built.idx"), Context::new());
    let output = feedline_io::Output::create(&path, &context).unwrap();
    assert_eq!(Index::build_into(&input("mx_magic.rec"), output, &context).unwrap(), 15);
    assert_eq!(fs::read(path).unwrap(), bytes("mx_magic.idx"));
    assert_eq!(IndexedReader::open(vector("sdk_magic.rec")).unwrap().len(), 15);
    assert_eq!(Index::path_for("a.b/part-0").key().to_str(), Some("a.b/part-0.idx"));
}

#[test]
fn an_index_that_does_not_fit_its_data_is_an_error() {
    let (data, context) = (input("mx_indexed.rec"), Context::new());
    let open = |text: &str| IndexedReader::new(&data, parse(text).unwrap(), &context);
    assert_eq!(open("0\t144\n").unwrap_err().kind(), ErrorKind::Truncated);
    assert_eq!(open("").unwrap_err().kind(), ErrorKind::Truncated);
    let error = open("0\t0\n1\t20\n").unwrap().get(1).unwrap_err();
    assert_eq!((error.position().record, error.position().offset), (Some(1), Some(20)));
    assert!(error.hint().unwrap().contains("feedline index"));

    assert_eq!(parse("0\t0\n1\t16\n").unwrap().verify(&data, &context).unwrap(), 5);
    let inner_header = parse("0\t8\n").unwrap().verify(&input("sdk_nested.rec"), &context);
    assert_eq!(inner_header.unwrap_err().position().offset, Some(8));
}

#[test]
fn an_index_as_people_save_it_gives_the_clean_result() {
    let clean = "-1\t0\ncafé\t16\n007\t1024\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{clean}"),
        clean.trim_end().into(),
        clean.replace('\n', ".0\n"),
        format!("name\twhere\n{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\n\n\t\n"),
        clean.replace('\n', " \n"),
        clean.replace('\n', "\tmore\t\n"),
        clean.replace('\t', "\t "),
        clean.replace('\t', "   "),
        clean.replace('\t', ", "),
        clean.replace('\t', ";"),
        clean.replace('\t', " | "),
        clean.replace('\t', ",").replace('\n', ",,\n"),
        format!("Export 2024\n\nkey\toffset\n{clean}"),
        format!("sep=;\n{}", clean.replace('\t', ";")),
        "\"-1\",\"0\"\n\"café\",\"16\"\n\"007\",\"1024\"\n".into(),
        "\"-1\"\t\"0\"\n\"café\"\t\"16\"\n\"007\"\t\"1024\"\n".into(),
    ];
    for text in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(text_of(&parse(&text[..]).unwrap()), clean, "{}", text.escape_ascii());
    }
    for (text, key) in [("\"a\"\t0", "\"a\""), ("\"a,\"\"b\",0", "a,\"b"), ("a 4, 8\t0", "a 4, 8")]
    {
        assert_eq!(parse(text).unwrap().get(0), Some((key, 0)));
    }
}

#[test]
fn what_was_guessed_or_skipped_is_noted() {
    let context = Context::new();
    Index::read(&input("mx_indexed_str.idx"), &context).unwrap();
    assert!(context.take_notes().is_empty());
    Index::read(&in_memory("key,offset\n0,0\n"), &context).unwrap();
    assert_eq!(context.take_notes().len(), 2);
    for key in ["1.09951E+12", "1,099", "1\u{a0}099", "(1)", "−1"] {
        Index::read(&in_memory(format!("0\t0\n{key}\t4\n")), &context).unwrap();
        assert!(context.take_notes()[0].contains("are text"), "{key}");
    }
    assert_eq!(parse("10.0\t0\n").unwrap().find(10), Some(0));
}

#[test]
fn a_line_in_doubt_is_an_error_that_names_it() {
    for (text, line) in [
        ("0\t0\n1\t1,024\n", 2),
        ("0,0\n1,4,096\n", 2),
        ("0\t0\n1\t1.02E+11\n", 2),
        ("0\t0\n1\t-4\n", 2),
        ("0\t0\n1\t18\n", 2),
        ("0\t0\n1", 2),
        ("0\t0\ntotal\n", 2),
        ("0\tx\n1\t16\n", 1),
        ("just words\n", 1),
        ("a\tNaN\nb\t16\n", 1),
        ("a\t\nb\t16\n", 1),
        ("0\t0\n\t16\n", 2),
        ("0\t0\n1\t4.000\n", 2),
    ] {
        let error = parse(text).unwrap_err();
        assert_eq!(
            (error.kind(), error.position().line),
            (ErrorKind::Malformed, Some(line)),
            "{text}"
        );
    }
}
