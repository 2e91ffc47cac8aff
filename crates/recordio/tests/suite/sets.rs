//! Files of many chunks, which are read in blocks on all threads, against the plain stream.

use std::fs;

use feedline_io::{Pipeline, Split};
use feedline_recordio::*;
use proptest::collection::vec;
use proptest::prelude::*;
use tempfile::NamedTempFile;

use crate::common::*;

/// Blocks of this size overlap by 64 bytes.
const BLOCK: usize = 2048;

type Chunks = Vec<Vec<Vec<u8>>>;

fn context(threads: usize) -> Context {
    Context::new().with_threads(threads).with_chunk_bytes(BLOCK)
}

fn stored(bytes: &[u8]) -> (NamedTempFile, RecordSet) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let set = RecordSet::new(Input::from_path(&file).unwrap());
    (file, set)
}

/// The payloads of each sound chunk, and the fault after them. `meanwhile` runs after the second.
fn read_chunks(
    set: &RecordSet,
    split: &Split,
    context: &Context,
    meanwhile: impl Fn(),
) -> (Chunks, Option<Error>) {
    let mut chunks = Vec::new();
    let outcome = Pipeline::new(set.chunks(split, context).unwrap(), context).run(
        |chunk| {
            let mut payloads = Vec::new();
            let keep = |payload: &[u8]| {
                payloads.push(payload.to_vec());
                Ok(())
            };
            chunk.for_each(keep).map(|()| payloads)
        },
        |payloads| {
            chunks.push(payloads);
            if chunks.len() == 2 {
                meanwhile();
            }
            Ok(())
        },
    );
    (chunks, outcome.err())
}

/// Mostly small payloads, some in several parts, and a few that no block holds whole.
fn mixed_payloads() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let payload = prop_oneof![
        400 => vec(any::<u8>(), 0..50),
        20 => (1..4usize).prop_map(|words| MAGIC.repeat(words)),
        2 => (50..3 * BLOCK).prop_map(|size| vec![7; size]),
    ];
    vec(payload, 1..1500)
}

fn numbered_payloads(mark: u8) -> Vec<Vec<u8>> {
    (0..5000u32).map(|number| [number.to_le_bytes(), [mark; 4]].concat()).collect()
}

#[test]
fn a_file_replaced_while_it_is_read_is_not_mixed_with_the_new_one() {
    // The long record sends the reading back to the stream.
    let [old, new] = [1, 2].map(|mark| [numbered_payloads(mark), vec![vec![mark; 9000]]].concat());
    let (file, set) = stored(&framed(&old, Framing::new()));
    let (other, _) = stored(&framed(&new, Framing::new()));
    let replace = || fs::rename(&other, &file).unwrap();
    let (chunks, fault) = read_chunks(&set, &Split::ALL, &context(2), replace);
    assert!(fault.is_none() && chunks.concat() == old);
}

#[test]
fn a_file_that_shrinks_to_a_border_while_it_is_read_is_an_error() {
    let payloads = numbered_payloads(0);
    let (file, set) = stored(&framed(&payloads, Framing::new()));
    let shrink = || file.as_file().set_len(16 * 4000).unwrap();
    let (chunks, fault) = read_chunks(&set, &Split::ALL, &context(2), shrink);
    assert!(fault.unwrap().message().contains("changed"));
    assert!(payloads.starts_with(&chunks.concat()));
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_threads_and_splits_give_each_record_once(
        payloads in mixed_payloads(),
        splits in 1..5usize,
        most_records in prop_oneof![Just(usize::MAX), 40..80usize],
    ) {
        let (_file, set) = stored(&framed(&payloads, Framing::new().escape(true)));
        let set = set.with_chunk_records(most_records);
        let splits = set.splits(splits, &Context::new()).unwrap();
        let [one, two, many] = [1, 2, 7].map(|threads| {
            let chunks = splits.iter().flat_map(|split| {
                let (chunks, fault) = read_chunks(&set, split, &context(threads), || ());
                assert!(fault.is_none(), "{fault:?}");
                chunks
            });
            chunks.collect::<Chunks>()
        });
        prop_assert!(one.concat() == payloads);
        prop_assert!(one.iter().all(|chunk| chunk.len() <= most_records));
        prop_assert!(one == two && one == many, "the threads changed where a chunk ends");
    }

    #[test]
    fn damage_gives_what_the_stream_gives(
        payloads in mixed_payloads(),
        place: prop::sample::Index,
    ) {
        let bytes = framed(&payloads, Framing::new().escape(true));
        let at = place.index(bytes.len());
        let mut flipped = bytes.clone();
        flipped[at..].iter_mut().take(16).for_each(|byte| *byte ^= 0x10);
        for damaged in [&flipped[..], &bytes[..at]] {
            let mut sound = Vec::new();
            let expected = Reader::new(damaged).find_map(|read| read.map(|p| sound.push(p)).err());
            let (_file, set) = stored(damaged);
            let (chunks, fault) = read_chunks(&set, &Split::ALL, &context(3), || ());
            let told = |e: Error| (e.kind(), e.position().record, e.position().offset);
            prop_assert_eq!(fault.map(told), expected.map(told));
            prop_assert!(chunks.concat() == sound);
        }
    }
}
