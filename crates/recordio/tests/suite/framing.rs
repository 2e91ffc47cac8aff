use std::io::{self, Read};

use feedline_io::Split;
use feedline_io::records::Framing as _;
use feedline_recordio::*;
use proptest::prelude::*;

use crate::common::*;

#[test]
fn raw_vectors_give_their_payloads_and_are_written_again_byte_for_byte() {
    for stem in stems(".rec") {
        let file = bytes(&format!("{stem}.rec"));
        let mut reader = Reader::new(&file[..]);
        for expected in lines(vector(&format!("{stem}.raw.jsonl"))) {
            assert_eq!(expected["offset"], reader.border().offset, "{stem}");
            assert_eq!(expected["sha256"], sha256(reader.read().unwrap().unwrap()), "{stem}");
        }
        assert_eq!(reader.read().unwrap(), None);
        let framing = Framing::new().escape(stem.starts_with("mx_"));
        assert!(framed(&payloads(&file), framing) == file, "{stem}");
    }
}

#[test]
fn a_stream_may_come_one_byte_at_a_time_with_interruptions() {
    struct Trickle<'a>(&'a [u8], bool);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.1 = !self.1;
            if self.1 {
                Err(io::ErrorKind::Interrupted.into())
            } else {
                self.0.read(&mut buffer[..1])
            }
        }
    }
    let file = bytes("mx_magic.rec");
    let trickled: Result<Vec<_>> = Reader::new(Trickle(&file, false)).collect();
    assert_eq!(trickled.unwrap(), payloads(&file));
}

fn in_parts(parts: &[&[u8]]) -> Vec<u8> {
    let mut file = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let flag = if index == 0 { 1 } else { 2 + u32::from(index + 1 == parts.len()) };
        file.extend([&MAGIC[..], &(flag << 29 | part.len() as u32).to_le_bytes(), part].concat());
        file.resize(file.len().next_multiple_of(4), 0);
    }
    file
}

#[test]
fn parts_are_joined_by_either_meaning() {
    let (aligned, unaligned): (&[&[u8]], &[&[u8]]) = (&[b"head", b"t"], &[b"head", b"ab", b"t"]);
    for (parts, multipart, between) in [
        (aligned, "auto", &MAGIC[..]),
        (aligned, "chunked", &[]),
        (unaligned, "auto", &[]),
        (unaligned, "Escaped", &MAGIC),
    ] {
        let (file, framing) =
            (in_parts(parts), Framing::new().multipart(multipart.parse().unwrap()));
        let payload = Reader::new(&file[..]).with_framing(framing).next().unwrap().unwrap();
        assert_eq!(payload, parts.join(between), "{multipart}");
    }
    assert_eq!("chunks".parse::<Multipart>().unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn a_record_of_very_many_parts_is_read_in_order_and_by_index() {
    let many = vec![MAGIC.repeat(100_000)];
    let file = framed(&many, Framing::new().escape(true));
    assert!(payloads(&file) == many);
    let (data, context) = (in_memory(file), Context::new());
    let index = Index::build(&data, &context).unwrap();
    assert!(IndexedReader::new(&data, index, &context).unwrap().get(0).unwrap() == many[0]);
}

#[test]
fn a_record_too_big_for_the_format_is_refused() {
    // Zeroed memory that nothing touches costs nothing.
    let mut out = Vec::new();
    let error = Framing::new().encode(&mut out, |out| *out = vec![0; 8 + (1 << 29)]).unwrap_err();
    assert_eq!((error.kind(), out.len()), (ErrorKind::Limit, 0));
}

#[test]
fn only_rec_files_are_escaped_by_name() {
    for (name, escape) in [("a.rec", true), ("A.REC.gz", true), ("a.pbr", false), ("rec", false)] {
        assert_eq!(Framing::for_name(name), Framing::new().escape(escape), "{name}");
    }
}

fn payloads_by_split(set: &RecordSet, count: usize) -> Vec<Vec<Vec<u8>>> {
    let context = Context::new();
    let read = |split: &Split| {
        let mut payloads = Vec::new();
        for chunk in set.chunks(&split.to_string().parse().unwrap(), &context).unwrap() {
            let keep = |payload: &[u8]| {
                payloads.push(payload.to_vec());
                Ok(())
            };
            chunk.unwrap().for_each(keep).unwrap();
        }
        payloads
    };
    set.splits(count, &context).unwrap().iter().map(read).collect()
}

#[test]
fn splits_are_dmlcs_and_exact_where_dmlc_fails() {
    for case in lines(vector("splits.jsonl")) {
        let files = case["files"].as_array().unwrap().iter().map(|f| vector(f.as_str().unwrap()));
        let set = RecordSet::new(InputSet::resolve_all(files).unwrap());
        let splits = payloads_by_split(&set, case["parts"].as_u64().unwrap() as usize);
        let counts: serde_json::Value = splits.iter().map(Vec::len).collect();
        assert_eq!(counts, case["records_per_part"], "{case}");
    }
}

#[test]
fn content_is_told_from_the_payloads() {
    let holds =
        |name: &str, sniff: fn(&[u8]) -> bool| payloads(&bytes(name)).iter().any(|p| sniff(p));
    for stem in stems(".pbr") {
        assert!(holds(&format!("{stem}.pbr"), Record::sniff), "{stem}");
    }
    for stem in stems(".rec") {
        let name = format!("{stem}.rec");
        assert_eq!(sniff(&bytes(&name)), !bytes(&name).is_empty(), "{stem}");
        let found = (holds(&name, Record::sniff), holds(&name, ImageRecord::sniff));
        assert_eq!(found, (false, stem == "mx_images"), "{stem}");
    }
    assert!(!sniff(b"\n#comment"));
}
/// Payloads that are thick with magic words and false headers.
fn tricky_payloads() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let piece = prop_oneof![
        Just(MAGIC.to_vec()),
        Just(vec![4, 0, 0, 0]),
        prop::collection::vec(any::<u8>(), 0..9)
    ];
    prop::collection::vec(prop::collection::vec(piece, 0..8).prop_map(|all| all.concat()), 0..30)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn splits_at_any_count_give_each_record_once(
        all in tricky_payloads(), escape: bool, count in 1..40usize,
    ) {
        let set = RecordSet::new(in_memory(framed(&all, Framing::new().escape(escape))));
        prop_assert_eq!(payloads_by_split(&set, count).concat(), all);
    }
}
