//! Starts one of 1,024 ranks on 10^10 rows in 100,000 TFRecord files, which a store makes up as they
//! are read. Checks the plan's memory and the first batch, and prints the seconds up to it.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::sync::Arc;
use std::time::Instant;

use feedline_batch_iterator::{ShuffleOptions, Stream, StreamBatchOptions, StreamOptions};
use feedline_io::records::Framing as _;
use feedline_io::{Context, Draft, Entry, InputSet, Location, ReadAt, Result, Store, Version};
use feedline_tfrecord::{ExampleReadOptions, ExampleSource, Framing};

const FILES: u64 = 100_000;
const ROWS_IN_FILE: u64 = 100_000;
const RANKS: usize = 1024;
/// Ids from here on all take six bytes.
const FIRST_ID: u64 = 1 << 35;
const FRAME: u64 = 100;
/// Little, so that the store's own memory does not count as the stream's.
const MADE_AT_ONCE: usize = 64 << 10;

/// Appends the frame of an Example with the features `id` and `x`.
fn frame(id: u64, out: &mut Vec<u8>) {
    let example = |out: &mut Vec<u8>| {
        out.extend(b"\x0a\x52\x0a\x10\x0a\x02id\x12\x0a\x1a\x08\x0a\x06");
        out.extend((0..6).map(|at| (id >> (7 * at)) as u8 & 0x7f | if at < 5 { 0x80 } else { 0 }));
        out.extend(b"\x0a\x3e\x0a\x01x\x12\x39\x0a\x37\x0a\x35");
        out.extend([b'.'; 53]);
    };
    Framing::default().encode(out, example).expect("any payload can be framed");
}

#[derive(Debug)]
struct MadeUp;

struct MadeUpFile(u64);

impl ReadAt for MadeUpFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let wanted = buffer.len().min(MADE_AT_ONCE) as u64;
        let (end, mut bytes) = (self.size()?.min(offset + wanted), Vec::new());
        for row in offset / FRAME..end.div_ceil(FRAME) {
            frame(FIRST_ID + self.0 * ROWS_IN_FILE + row, &mut bytes);
        }
        let count = end.saturating_sub(offset) as usize;
        buffer[..count].copy_from_slice(&bytes[(offset % FRAME) as usize..][..count]);
        Ok(count)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(ROWS_IN_FILE * FRAME)
    }
}

fn number(key: &OsStr) -> Option<u64> {
    key.to_str()?.strip_prefix("set/")?.strip_suffix(".tfrecord")?.parse().ok()
}

fn file() -> Entry {
    Entry::File(Version::new(ROWS_IN_FILE * FRAME, "1"))
}

impl Store for MadeUp {
    fn name(&self, key: &OsStr) -> String {
        key.display().to_string()
    }

    fn find(&self, key: &OsStr) -> io::Result<Option<Entry>> {
        Ok(if key == "set" { Some(Entry::Folder) } else { number(key).map(|_| file()) })
    }

    fn list(&self, _: &OsStr) -> io::Result<Vec<(OsString, Option<Entry>)>> {
        Ok((0..FILES).map(|at| (format!("{at:06}.tfrecord").into(), Some(file()))).collect())
    }

    fn open(&self, key: &OsStr, _: &Version) -> io::Result<Arc<dyn ReadAt>> {
        Ok(Arc::new(MadeUpFile(number(key).ok_or(io::ErrorKind::NotFound)?)))
    }

    fn create(&self, _: &OsStr, _: bool) -> io::Result<Box<dyn Draft>> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn rename(&self, _: &OsStr, _: &OsStr) -> io::Result<()> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn remove(&self, _: &OsStr) -> io::Result<()> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }
}

fn peak_memory() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    Ok(kibibytes.and_then(|count| count.parse::<u64>().ok()).expect("Linux states it") << 10)
}

fn main() -> Result<()> {
    let (start, context) = (Instant::now(), Context::new());
    let inputs = InputSet::resolve(Location::new(Arc::new(MadeUp), "set"))?;
    let source = Arc::new(ExampleSource::open(inputs, &ExampleReadOptions::new(), &context)?);
    let shuffle = ShuffleOptions::new().lanes(RANKS as u64).memory(8 << 30);
    let stream = Stream::new(source, &StreamOptions::new(), &context)?.shuffle(&shuffle)?;
    let options = StreamBatchOptions::new(256).steps(1_000_000).rank(700, RANKS);
    let mut batches = stream.batches(&options, &context)?;
    let planned = peak_memory()?;
    let batch = batches.next().expect("there are a million")?;
    let (state, seconds) = (batches.state()?.to_json(), start.elapsed().as_secs_f64());

    let ids = HashSet::<&i64>::from_iter(batch.column("id")?.as_slice()?);
    let all = FIRST_ID..FIRST_ID + FILES * ROWS_IN_FILE;
    assert!(ids.len() == 256 && ids.iter().all(|&&id| all.contains(&(id as u64))));
    assert!(batches.stats().traffic.bytes < 64 << 20 && state.len() < 1 << 10);
    assert!(planned < 100 << 20, "the plan takes {planned} bytes");
    println!("the plan peaks at {} MiB\n{seconds}", planned >> 20);
    Ok(())
}
