//! A store like a bucket, which has no atomic rename and may refuse any request.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};

use feedline_io::{
    Draft, Entry, Input, InputSet, Location, MemoryStore, Output, Publication, ReadAt, Result,
    ShardWriter, Sharding, Store, Version,
};

use crate::context;

type Refuses = dyn Fn(&str, usize) -> bool + Send + Sync;

#[derive(Clone)]
pub(crate) struct Bucket {
    memory: MemoryStore,
    requests: Arc<Mutex<Vec<&'static str>>>,
    refuses: Arc<Refuses>,
    error: io::ErrorKind,
}

impl Bucket {
    /// `refuses` gets the kind of a request and its number, from 1.
    pub(crate) fn new(
        memory: &MemoryStore,
        refuses: impl Fn(&str, usize) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (memory, error) = (memory.clone(), io::ErrorKind::TimedOut);
        Self { memory, requests: Arc::default(), refuses: Arc::new(refuses), error }
    }

    pub(crate) fn at(&self, key: &str) -> Location {
        Location::new(Arc::new(self.clone()), key)
    }

    fn request(&self, kind: &'static str) -> io::Result<&MemoryStore> {
        let mut requests = self.requests.lock().unwrap();
        requests.push(kind);
        let number = requests.len();
        drop(requests);
        if (self.refuses)(kind, number) { Err(self.error.into()) } else { Ok(&self.memory) }
    }

    pub(crate) fn count(&self, kind: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|made| **made == kind).count()
    }
}

impl std::fmt::Debug for Bucket {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.memory.fmt(f)
    }
}

impl Store for Bucket {
    fn name(&self, key: &OsStr) -> String {
        format!("bucket://{}", key.display())
    }

    fn find(&self, key: &OsStr) -> io::Result<Option<Entry>> {
        self.request("find")?.find(key)
    }

    fn list(&self, folder: &OsStr) -> io::Result<Vec<(OsString, Option<Entry>)>> {
        self.request("list")?.list(folder)
    }

    fn open(&self, key: &OsStr, version: &Version) -> io::Result<Arc<dyn ReadAt>> {
        self.request("open")?.open(key, version)
    }

    fn create(&self, _: &OsStr, _: bool) -> io::Result<Box<dyn Draft>> {
        Ok(Box::new(Upload(self.clone(), Vec::new())))
    }

    fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        let bytes = self.request("copy")?.files().remove(from.to_str().unwrap()).unwrap();
        self.memory.insert(to.to_str().unwrap(), bytes);
        self.remove(from)
    }

    fn remove(&self, key: &OsStr) -> io::Result<()> {
        self.request("remove")?.remove(key)
    }
}

struct Upload(Bucket, Vec<u8>);

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Draft for Upload {
    fn commit(self: Box<Self>, key: &OsStr) -> io::Result<()> {
        self.0.request("put")?.insert(key.to_str().unwrap(), self.1);
        Ok(())
    }
}

fn write_set(name: Location, shards: u64, text: &str) -> Result<()> {
    let writer = ShardWriter::sharded(name, Sharding::Count { shards, rows: 0 }, &context(1))?;
    writer.with_header(text.into()).finish()
}

fn read(name: Location) -> Result<String> {
    let mut text = String::new();
    for input in InputSet::resolve(name)?.iter() {
        input.open(&context(1))?.read_to_string(&mut text)?;
    }
    Ok(text)
}

fn visible(store: &MemoryStore) -> BTreeMap<String, Vec<u8>> {
    store.files().into_iter().filter(|(key, _)| !key.contains("/.feedline-")).collect()
}

#[test]
fn at_any_refusal_or_kill_a_whole_copy_remains_and_no_mixture_is_read() {
    let marker = "d/x-00000-of-00000.txt.feedline-unfinished";
    for (shards, is_kill, by_writing_again) in
        [(3, false, false), (3, true, false), (2, true, false), (2, true, true), (4, false, true)]
    {
        let (new, mut finished) = ("n".repeat(shards), 0);
        for at in 1.. {
            let store = MemoryStore::new();
            write_set(store.at("d/x.txt"), 3, "o").unwrap();
            let old = store.files();
            let bucket = Bucket::new(&store, move |_, now| now == at || is_kill && now > at);
            let Err(error) = write_set(bucket.at("d/x.txt"), shards as u64, "n") else {
                assert_eq!(read(store.at("d")).unwrap(), new);
                if bucket.requests.lock().unwrap().len() < at { break } else { continue }
            };
            for name in ["d", "d/x-*", "d/*.txt", "*/*-of-*", "d/x@2.txt", "d/x@3.txt", "d/x@4.txt"]
            {
                let text = read(store.at(name));
                assert!(text.iter().all(|text| text == "ooo" || *text == new), "{name}: {text:?}");
            }
            if !store.files().contains_key(marker) {
                assert_eq!(if is_kill { visible(&store) } else { store.files() }, old, "{error}");
                continue;
            }
            for error in [error, read(store.at("d")).unwrap_err()] {
                let hint = error.hint().unwrap();
                assert!(hint.contains(marker) && hint.contains("feedline finish"), "{error}");
            }
            if by_writing_again {
                write_set(store.at("d/x.txt"), shards as u64, "n").unwrap();
            } else {
                // Finishing may be interrupted too.
                let interrupted = |at| Bucket::new(&store, move |_, now| now >= at).at(marker);
                assert!(
                    (1..99).any(|at| Publication::resume(interrupted(at), &context(1)).is_ok())
                );
            }
            assert_eq!((read(store.at("d")).unwrap(), store.files().len()), (new.clone(), shards));
            finished += 1;
        }
        assert!(finished > 2 * shards);
    }
}

#[test]
fn finishing_removes_nothing_once_a_new_file_is_lost() {
    let store = MemoryStore::new();
    write_set(store.at("x"), 2, "o").unwrap();
    write_set(Bucket::new(&store, |kind, _| kind == "copy").at("x"), 2, "n").unwrap_err();
    let hidden = store.files().into_keys().filter(|key| key.starts_with('.'));
    hidden.for_each(|key| store.remove(key.as_ref()).unwrap());
    let before = store.files();
    let error = Publication::resume(store.at("x-00000-of-00000"), &context(1)).unwrap_err();
    assert!(error.message().contains("is gone") && store.files() == before, "{error}");
}

#[test]
fn one_file_needs_no_right_to_list_or_delete_and_a_set_without_them_stays_as_it_was() {
    let store = MemoryStore::new();
    write_set(store.at("d/x"), 2, "o").unwrap();
    let denying = |kinds: &'static [&str]| Bucket {
        error: io::ErrorKind::PermissionDenied,
        ..Bucket::new(&store, move |kind, _| kinds.contains(&kind))
    };
    write_set(denying(&["remove"]).at("d/x"), 2, "n").unwrap_err();
    assert_eq!(read(store.at("d")).unwrap(), "oo");
    assert_eq!(read(denying(&["list"]).at("d/x@2")).unwrap(), "oo");

    let put_only = denying(&["find", "list", "remove", "copy"]);
    let mut output = Output::create(put_only.at("one"), &context(1)).unwrap();
    output.write_all(b"1").and_then(|()| Ok(output.finish()?)).unwrap();
    assert_eq!(read(store.at("one")).unwrap(), "1");
}

#[test]
fn one_listing_serves_a_set_and_its_companions() {
    let store = MemoryStore::new();
    write_set(store.at("d/x"), 50, "o").unwrap();
    store.insert("d/x-00007-of-00050.idx", "0");
    for name in ["d", "d/x@50", "d/x-*"] {
        let bucket = Bucket::new(&store, |_, _| false);
        let inputs = InputSet::resolve(bucket.at(name)).unwrap();
        let index = |input: &Input| input.companion(|file| file.with_suffix(".idx")).unwrap();
        assert_eq!((inputs.len(), inputs.iter().filter_map(index).count()), (50, 1));
        assert!(bucket.count("list") == 1 && bucket.count("find") <= 5, "{:?}", bucket.requests);
    }
}

#[test]
fn replacing_a_large_set_asks_for_no_file_by_itself() {
    let store = MemoryStore::new();
    write_set(store.at("d/x"), 50, "o").unwrap();
    store.insert("d/.x-00007-of-00050.crc", "");
    let bucket = Bucket::new(&store, |_, _| false);
    write_set(bucket.at("d/x"), 50, "n").unwrap();
    assert_eq!((read(store.at("d")).unwrap(), store.files().len()), ("n".repeat(50), 50));
    assert!(bucket.count("find") + bucket.count("list") < 10, "{:?}", bucket.requests);
}

#[test]
fn keys_are_not_paths() {
    let store = MemoryStore::new();
    let long = "n".repeat(300);
    for key in ["d", "d/a b", "d/[1]", "e//x", "e/x", &format!("{long}/x")] {
        store.insert(key, if key == "d" { "" } else { key });
    }
    store.insert("d/", "");
    write_set(store.at("e//y"), 1, "!").unwrap();
    let cases = [
        ("d", "d/[1]d/a b"),
        ("d/[1]", "d/[1]"),
        ("e//", "e//x!"),
        ("e//y@1", "!"),
        ("e/?", "e/x"),
    ];
    cases.iter().for_each(|(name, text)| assert_eq!(read(store.at(name)).unwrap(), *text));
    assert!(read(store.at(&long)).is_ok());
}
