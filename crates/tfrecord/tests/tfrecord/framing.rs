//! Frames, compression, damage, salvage and splits.

use std::fs;
use std::io::{self, Read};

use feedline_io::{Compression, Context, InputSet, Limit, Split};
use feedline_tfrecord::{Error, ErrorKind, Reader, RecordSet, Writer};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{Case, cases, framed, input, records, seeded, vector};

fn drain(mut reader: Reader<impl Read>) -> (Vec<Vec<u8>>, Option<Error>) {
    let mut sound = Vec::new();
    let fault = reader.by_ref().find_map(|record| record.map(|record| sound.push(record)).err());
    assert!(reader.next().is_none(), "a reader goes on after its end");
    (sound, fault)
}

fn assert_verdict(case: &Case, (sound, fault): (Vec<Vec<u8>>, Option<Error>)) {
    let Case { file, expected, .. } = case;
    assert!(sound.len() <= expected.len(), "{file}");
    for (record, expected) in sound.iter().zip(expected).filter(|_| case.kind == "raw") {
        let sha256 = format!("{:x}", Sha256::digest(record));
        assert_eq!(&json!({"length": record.len(), "sha256": sha256}), expected, "{file}");
    }
    assert_eq!(fault.is_none(), case.verdict == "ok", "{file}: {fault:?}");
    // How much precedes a fault in deflate data depends on the decoder.
    if file.ends_with("flip_deflate.tfrecord.gz") {
        return;
    }
    assert_eq!(sound.len(), expected.len(), "{file}");
    let Some(fault) = fault else { return };
    let kinds: &[_] = match case.verdict.as_str() {
        "truncated" => &[ErrorKind::Truncated, ErrorKind::Limit],
        "bad_length_crc" | "bad_data_crc" => &[ErrorKind::Checksum],
        _ => &[ErrorKind::Checksum, ErrorKind::Malformed],
    };
    assert!(kinds.contains(&fault.kind()), "{file}: {fault:?}");
    let position = fault.position();
    assert!(position.file.as_ref().is_some_and(|name| name.ends_with(file)), "{fault}");
    assert_eq!((position.record, position.offset), (Some(sound.len() as u64), Some(case.offset)));
}

/// Gives one byte at a time, and is interrupted before each.
struct Trickle<'a>(&'a [u8], bool);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1 = !self.1;
        if self.1 { Err(io::ErrorKind::Interrupted.into()) } else { self.0.read(&mut buffer[..1]) }
    }
}

#[test]
fn every_case_gets_its_verdict() {
    for case in cases() {
        let stated = case.compression.parse().unwrap_or(Compression::None);
        let open = || Reader::open(vector(&case.file)).unwrap();
        assert_verdict(&case, drain(open().with_compression(stated)));
        if case.file.contains("_read_as_") {
            continue;
        }
        assert_verdict(&case, drain(open()));
        let bytes = fs::read(vector(&case.file)).unwrap();
        // Only the name of its file shows that such a stream was cut.
        if bytes.is_empty() && stated != Compression::None {
            continue;
        }
        if bytes.len() < 10_000 {
            assert_verdict(&case, drain(Reader::new(Trickle(&bytes, false)).with_name(&case.file)));
        }
        let verified = RecordSet::new(input(bytes)).verify(|_| Ok(()), &Context::new());
        assert_eq!(verified.ok(), (case.verdict == "ok").then_some(case.expected.len() as u64));
    }
}

#[test]
fn the_writer_gives_the_bytes_of_tensorflow() {
    let plain = ["basic", "no_records", "one_empty_record", "lengths_0_to_130", "nested"];
    for name in plain.map(|name| format!("raw/{name}.tfrecord")) {
        assert_eq!(framed(records(&name)), fs::read(vector(&name)).unwrap(), "{name}");
    }
}

#[test]
fn a_file_appears_only_when_finished() {
    let folder = tempfile::tempdir().unwrap();
    for (name, compression) in [("a.gz", Compression::Gzip), ("a.zz", Compression::Zlib)] {
        let path = folder.path().join(name);
        let start = |payload: &[u8]| {
            let mut writer = Writer::create(&path).unwrap();
            writer.write(payload).unwrap();
            writer
        };
        start(b"kept").finish().unwrap();
        drop(start(b"discarded"));
        let mut reader = Reader::open(&path).unwrap();
        assert_eq!(reader.compression().unwrap(), compression);
        assert_eq!(drain(reader).0, [b"kept"]);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_missing_shard_is_an_error() {
    let shards = InputSet::resolve(vector("sharded/clicks.tfrecord@3.gz")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    for path in shards.iter().step_by(2).map(|shard| shard.location().unwrap().path()) {
        fs::copy(path, folder.path().join(path.file_name().unwrap())).unwrap();
    }
    let error = InputSet::resolve(folder.path().join("clicks.tfrecord@3.gz")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(error.to_string().contains("00001-of-00003"), "{error}");
}

#[test]
fn every_cut_and_flip_is_an_error_or_harmless() {
    for name in ["plain_with_suffix.tfrecord.gz", "gzip_without_suffix.tfrecord"]
        .map(|name| format!("sniff/{name}"))
        .into_iter()
        .chain(["damaged/zlib_read_as_none.tfrecord".into(), "example/parse.tfrecord".into()])
    {
        let (bytes, whole) = (fs::read(vector(&name)).unwrap(), records(&name));
        let is_plain = framed(&whole) == bytes;
        for at in 0..bytes.len() {
            let (sound, fault) = drain(Reader::new(&bytes[..at]));
            assert!(whole.starts_with(&sound));
            assert_eq!(fault.is_none(), framed(&sound) == bytes[..at], "{name} cut at {at}");

            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            let (sound, fault) = drain(Reader::new(&flipped[..]));
            assert!(whole.starts_with(&sound));
            match fault {
                Some(fault) => assert_eq!(fault.position().record, Some(sound.len() as u64)),
                None => assert!(!is_plain && sound == whole, "{name} flipped at {at}"),
            }
        }
    }
}

#[test]
fn salvage_drops_exactly_the_damaged_record() {
    let whole = records("example/parse.tfrecord");
    let (bytes, mut start) = (framed(&whole), 0);
    for (damaged, record) in whole.iter().enumerate() {
        let size = record.len() + 16;
        for at in start..start + size {
            let mut flipped = bytes.clone();
            flipped[at] ^= 0x40;
            let mut reader = Reader::new(&flipped[..]).with_salvage();
            let sound: Vec<_> = reader.by_ref().map(Result::unwrap).collect();
            assert_eq!(sound, [&whole[..damaged], &whole[damaged + 1..]].concat());
            let dropped: Vec<_> = reader.dropped().iter().map(|d| (d.offset, d.bytes)).collect();
            assert_eq!(dropped, [(start as u64, Some(size as u64))]);
        }
        start += size;
    }
}

#[test]
fn salvage_reports_every_damaged_vector() {
    for case in cases().iter().filter(|c| c.verdict != "ok" && !c.file.contains("_read_as_")) {
        let mut reader = Reader::open(vector(&case.file)).unwrap().with_salvage();
        assert!(reader.by_ref().map(Result::unwrap).count() >= case.expected.len());
        assert!(!reader.dropped().is_empty(), "{}", case.file);
    }
}

#[test]
fn a_record_above_the_limit_is_refused() {
    let context = Context::new().with_limit(Limit::RecordSize, 100);
    let reader = Reader::from_input(&input(framed([&[0; 84][..], &[0; 85]])), &context).unwrap();
    let (sound, fault) = drain(reader);
    assert_eq!((sound.len(), fault.unwrap().kind()), (1, ErrorKind::Limit));
}

#[test]
fn large_records_among_small_ones_are_read_and_checked_in_parallel() {
    let sizes =
        [[100_000; 9], [10; 9], [300_000, 0, 70_000, 70_000, 70_000, 5, 90_000, 1, 600_000]];
    let whole =
        Vec::from_iter(sizes.concat().into_iter().zip(0..).map(|(size, at)| vec![at; size]));
    let (bytes, context) = (framed(&whole), Context::new());
    let set = RecordSet::new(input(bytes.clone()));
    for count in [1, 3] {
        let mut expected = whole.iter();
        for split in set.splits(count, &context).unwrap() {
            for chunk in set.chunks(&split, &context).unwrap() {
                let compare = |payload: &[u8]| {
                    assert!(payload == expected.next().unwrap());
                    Ok(())
                };
                chunk.unwrap().for_each(compare).unwrap();
            }
        }
        assert_eq!(expected.len(), 0);
    }
    let mut start = 0;
    for (record, payload) in (0..).zip(&whole) {
        for at in [start + 1, start + payload.len() + 13] {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1;
            for damaged in [flipped, bytes[..at].to_vec()] {
                let error =
                    RecordSet::new(input(damaged)).verify(|_| Ok(()), &context).unwrap_err();
                let place = error.position();
                assert_eq!((place.record, place.offset), (Some(record), Some(start as u64)));
            }
        }
        start += payload.len() + 16;
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn splits_hold_each_record_once(
        files in vec(vec(vec(any::<u8>(), 0..40), 0..12), 1..4),
        count in 1..40usize,
    ) {
        // Each payload is itself a frame, to mislead a search for borders.
        let files: Vec<Vec<_>> =
            files.iter().map(|file| file.iter().map(|bytes| framed([bytes])).collect()).collect();
        let set = RecordSet::new(InputSet::from_iter(files.iter().map(|f| input(framed(f)))));
        let (context, mut found) = (Context::new(), Vec::new());
        for split in set.splits(count, &context).unwrap() {
            let split: Split = split.to_string().parse().unwrap();
            for chunk in set.chunks(&split, &context).unwrap() {
                let keep = |payload: &[u8]| {
                    found.push(payload.to_vec());
                    Ok(())
                };
                chunk.unwrap().for_each(keep).unwrap();
            }
        }
        prop_assert_eq!(found, files.concat());
    }
}
