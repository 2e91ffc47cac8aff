//! Reading a remote store: what is fetched, how often, and through a cache.

use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier};

use feedline_io::{Cache, ErrorKind, Input, InputSet, MemoryStore, Split, fetch_ahead};

use crate::context;
use crate::stores::Bucket;

const MIB: u64 = 1 << 20;

pub(crate) fn pattern(size: u64) -> Vec<u8> {
    let block = Vec::from_iter((0..65521u32).map(|n| (n ^ (n >> 8)) as u8));
    let mut bytes = block.repeat(size as usize / block.len() + 1);
    bytes.truncate(size as usize);
    bytes
}

fn remote(store: &MemoryStore, key: &str) -> Input {
    Input::from_path(Bucket::new(store, |_, _| false).at(key)).unwrap()
}

fn with_file(size: u64) -> (MemoryStore, Input, Vec<u8>) {
    let (store, bytes) = (MemoryStore::new(), pattern(size));
    store.insert("x", bytes.clone());
    let input = remote(&store, "x");
    (store, input, bytes)
}

pub(crate) fn all_of(input: &Input) -> feedline_io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.open(&context(1))?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn part_of(input: &Input, start: u64, end: u64) -> Vec<u8> {
    let mut bytes = vec![0; (end - start) as usize];
    input.open_at().unwrap().read_exact_at(&mut bytes, start).unwrap();
    bytes
}

#[test]
fn looks_at_the_start_and_a_whole_read_fetch_each_byte_once() {
    for size in [0, 1, 100_000, MIB, 3 * MIB, 21 * MIB + 5] {
        let (_, input, bytes) = with_file(size);
        for count in [4, 64 << 10, 1 << 20, 4] {
            assert!(input.head(count).unwrap() == bytes[..count.min(bytes.len())]);
        }
        assert!(all_of(&input).unwrap() == bytes);
        let traffic = input.traffic();
        assert!(traffic.bytes == size && traffic.requests <= 2 + size / (2 * MIB), "{traffic:?}");
    }
}

#[test]
fn a_fetch_joins_neighbours_and_serves_reads_while_it_lives() {
    let (_, input, bytes) = with_file(8 * MIB);
    let ranges = [MIB..2 * MIB, 2 * MIB + 900..3 * MIB, 6 * MIB..6 * MIB + 10, 9 * MIB..10 * MIB];
    let fetch = input.fetch(ranges);
    fetch.wait(&context(1)).unwrap();
    for (start, end) in [(MIB + 7, 2 * MIB), (3 * MIB - 1, 3 * MIB), (6 * MIB, 6 * MIB + 10)] {
        assert!(part_of(&input, start, end) == bytes[start as usize..end as usize]);
    }
    assert_eq!((input.traffic().requests, input.traffic().bytes), (2, 2 * MIB + 10));
    drop(fetch);
    assert!(all_of(&input).unwrap() == bytes);
}

#[test]
fn small_jobs_share_requests_and_the_look_ahead_follows_the_budget() {
    let (_, input, bytes) = with_file(16 * MIB);
    let (step, small) = (64 << 10, context(1).with_memory(16 * MIB));
    let range = |job: &u64| vec![(input.clone(), job * step..(job + 1) * step)];
    for (job, fetch) in fetch_ahead(0..16 * MIB / step, range, &small) {
        fetch.wait(&small).unwrap();
        let (start, end) = (job * step, (job + 1) * step);
        assert!(part_of(&input, start, end) == bytes[start as usize..end as usize]);
        assert!(input.traffic().bytes <= end + 2 * MIB);
    }
    assert!(input.traffic().bytes == 16 * MIB && input.traffic().requests <= 32);
}

#[test]
fn what_is_kept_for_a_second_look_follows_the_budget() {
    let (_, input, bytes) = with_file(16 * MIB);
    InputSet::from(input.clone()).follow_budget(&context(1).with_memory(32 * MIB));
    let step = 100_000;
    for start in (0..160).map(|n| n * step) {
        assert!(part_of(&input, start, start + step) == bytes[start as usize..][..step as usize]);
        assert!(input.traffic().bytes <= start + step + MIB);
    }
    let before = input.traffic();
    part_of(&input, 12 * MIB, 12 * MIB + 1);
    assert_eq!((input.traffic() - before).requests, 1);
}

#[test]
fn the_next_files_are_fetched_at_once() {
    let store = MemoryStore::new();
    (0..8).for_each(|n| store.insert(&format!("d/{n}"), n.to_string()));
    // No request is answered before all eight are made.
    let all = Barrier::new(8);
    let bucket = Bucket::new(&store, move |kind, _| {
        let _ = (kind == "open").then(|| all.wait());
        false
    });
    let inputs = InputSet::resolve(bucket.at("d")).unwrap();
    let spans = inputs.spans_ahead(Split::ALL.spans(8).unwrap(), &context(1));
    let text = Vec::from_iter(spans.flat_map(|span| all_of(&inputs[span.input]).unwrap()));
    assert_eq!((&text[..], bucket.count("open")), (&b"01234567"[..], 8));
}

#[test]
fn a_file_that_is_replaced_during_a_read_is_an_error() {
    let (store, input, bytes) = with_file(MIB);
    assert_eq!(input.head(10).unwrap(), bytes[..10]);
    store.insert("x", bytes);
    assert!(all_of(&input).unwrap_err().message().contains("has changed"));
}

#[test]
fn a_failure_is_not_remembered_and_a_stalled_read_can_be_cancelled() {
    let (store, _, bytes) = with_file(1000);
    let input = Input::from_path(Bucket::new(&store, |_, now| now == 2).at("x")).unwrap();
    assert_eq!(input.head(1).unwrap_err().position().file.as_deref(), Some("bucket://x"));
    assert_eq!(all_of(&input).unwrap(), bytes);

    let (job, is_over) = (context(1), Arc::new(AtomicBool::new(false)));
    let (canceller, released) = (job.clone(), is_over.clone());
    let stalling = Bucket::new(&store, move |kind, _| {
        while kind == "open" && !released.load(Relaxed) {
            canceller.cancel();
            std::thread::yield_now();
        }
        false
    });
    let mut stream = Input::from_path(stalling.at("x")).unwrap().open(&job).unwrap();
    let error = feedline_io::Error::from(stream.read(&mut [0]).unwrap_err());
    is_over.store(true, Relaxed);
    assert_eq!(error.kind(), ErrorKind::Cancelled);
}

#[test]
fn many_named_files_share_one_listing() {
    let store = MemoryStore::new();
    (0..200).for_each(|n| store.insert(&format!("d/{n}"), n.to_string()));
    let bucket = Bucket::new(&store, |_, _| false);
    let inputs = InputSet::resolve_all((0..200).map(|n| bucket.at(&format!("d/{n}")))).unwrap();
    assert!(inputs.iter().all(|it| it.companion(|at| at.with_suffix(".idx")).unwrap().is_none()));
    assert_eq!(
        (inputs[17].name(), bucket.count("list"), bucket.count("find")),
        ("bucket://d/17", 1, 1)
    );
}

#[test]
fn partitions_are_listed_at_once_and_their_table_is_checked_once() {
    let store = MemoryStore::new();
    (0..40).for_each(|n| store.insert(&format!("t/day={n:02}/x"), n.to_string()));
    for name in ["t", "t/*/x*"] {
        let threads = Arc::new(std::sync::Mutex::new(std::collections::HashSet::new()));
        let listers = Arc::clone(&threads);
        let bucket = Bucket::new(&store, move |kind, _| {
            if kind == "list" {
                listers.lock().unwrap().insert(std::thread::current().id());
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            false
        });
        let inputs = InputSet::resolve(bucket.at(name)).unwrap();
        assert_eq!((inputs.len(), inputs[7].name()), (40, "bucket://t/day=07/x"));
        assert!(bucket.count("list") <= 42 && bucket.count("find") <= 4, "{name}");
        assert_eq!(threads.lock().unwrap().len() > 1, cfg!(feature = "rayon"));
    }
    store.insert("t/_delta_log/0.json", "");
    for name in ["t", "t/*/x*", "t/day=01"] {
        let error = InputSet::resolve(Bucket::new(&store, |_, _| false).at(name)).unwrap_err();
        assert!(error.message().contains("Delta Lake"), "{error}");
    }
}

#[test]
fn names_are_found_where_nothing_may_be_listed() {
    let store = MemoryStore::new();
    (0..150).for_each(|n| store.insert(&format!("x-{n:05}-of-00150"), n.to_string()));
    for name in ["x@150", "x-{00000..00149}-of-00150"] {
        let bucket = Bucket::new(&store, |kind, _| kind == "list");
        let inputs = InputSet::resolve(bucket.at(name)).unwrap();
        assert!(all_of(&inputs[140]).unwrap() == b"140" && bucket.count("find") <= 150 + 5);
    }
}

#[test]
fn a_url_that_cannot_be_used_shows_no_secret() {
    for url in ["ftp://me:secret@host/x", "ftp://me:se/cret@host/x", "ftp://host/x?sig=secret"] {
        let error = InputSet::resolve(url).unwrap_err();
        let file = error.position().file.as_deref();
        assert_eq!((error.kind(), file), (ErrorKind::Unsupported, Some("ftp://host/x")));
    }
}

fn cache_files(folder: &Path) -> Vec<std::path::PathBuf> {
    let pattern = folder.join("feedline-cache-1/*/*");
    glob::glob(pattern.to_str().unwrap()).unwrap().map(Result::unwrap).collect()
}

#[test]
fn a_cache_serves_any_range_of_the_same_version_only() {
    let (folder, (store, input, bytes)) = (tempfile::tempdir().unwrap(), with_file(3 * MIB));
    let cache = Cache::open(folder.path(), 1 << 30).unwrap();
    let first = input.with_cache(&cache);
    first.fetch([0..MIB, 2 * MIB..3 * MIB]).wait(&context(1)).unwrap();
    for fetched in [MIB, 0] {
        let again = remote(&store, "x").with_cache(&cache);
        assert!(all_of(&again).unwrap() == bytes);
        assert_eq!(
            (again.traffic().bytes, again.traffic().cached_bytes),
            (fetched, 3 * MIB - fetched)
        );
    }
    for file in cache_files(folder.path()) {
        let mut damaged = std::fs::read(&file).unwrap();
        damaged[5] ^= 1;
        std::fs::write(file, damaged).unwrap();
    }
    assert!(all_of(&remote(&store, "x").with_cache(&cache)).unwrap() == bytes);
    store.insert("x", vec![7; bytes.len()]);
    assert!(all_of(&remote(&store, "x").with_cache(&cache)).unwrap() == vec![7; bytes.len()]);
}

#[test]
fn a_shared_cache_keeps_its_limit_and_leaves_other_files() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mine"), "data").unwrap();
    let held =
        || cache_files(folder.path()).iter().map(|it| it.metadata().unwrap().len()).sum::<u64>();
    std::thread::scope(|scope| {
        for writer in 0..4u8 {
            let cache = Cache::open(folder.path(), MIB).unwrap();
            scope.spawn(move || {
                for key in (0..20).map(|n| format!("{writer} {n}")) {
                    cache.put(&key, &[writer; 50_000]);
                    assert!(cache.get(&key).is_none_or(|bytes| bytes == [writer; 50_000]));
                }
            });
        }
    });
    assert!((MIB / 2..=MIB).contains(&held()), "{}", held());
    let smaller = Cache::open(folder.path(), MIB / 8).unwrap();
    smaller.put("last", b"1");
    assert!(held() <= MIB / 8 && folder.path().join("mine").exists());
    assert_eq!((smaller.get("last"), smaller.get("other")), (Some(b"1".to_vec()), None));
}
