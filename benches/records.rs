//! `records JOB FILE COUNT`: times one try of a job on raw records, as a user of the crates writes
//! it, checks the result, and prints the seconds. Their peers are loops in C++ and Rust.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use feedline_io::records::{Framing, RecordSet};
use feedline_io::{Compression, Context, Input, Output, Result};
use {feedline_recordio as recordio, feedline_tfrecord as tfrecord};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [job, file, count] = &arguments[..] else { panic!("usage: records JOB FILE COUNT") };
    let (file, context) = (Path::new(file), Context::new().with_sync(false));
    let (seconds, records) = match job.as_str() {
        "read-recordio" => read::<recordio::Framing>(file, &context)?,
        "read-tfrecord" => read::<tfrecord::Framing>(file, &context)?,
        "write-recordio" => write_recordio(file, &context)?,
        "write-tfrecord-gzip" => write_tfrecord(file, &context)?,
        _ => panic!("there is no job {job}"),
    };
    assert_eq!(records.to_string(), *count);
    println!("{seconds}");
    Ok(())
}

fn read<F: Framing + Default>(file: &Path, context: &Context) -> Result<(f64, u64)> {
    let (start, empty) = (Instant::now(), AtomicU64::new(0));
    let visit = |payload: &[u8]| {
        if payload.is_empty() {
            empty.fetch_add(1, Relaxed);
        }
        Ok(())
    };
    let records = RecordSet::<F>::new(Input::from_path(file)?).verify(visit, context)?;
    Ok((start.elapsed().as_secs_f64(), records - empty.into_inner()))
}

fn write_recordio(file: &Path, context: &Context) -> Result<(f64, u64)> {
    let records = recordio::Reader::open(file)?.collect::<Result<Vec<_>>>()?;
    let (path, start) = ("output.rec", Instant::now());
    // It escapes, as dmlc does.
    let framing = recordio::Framing::new().escape(true);
    let mut writer = recordio::Writer::new(Output::create(path, context)?).with_framing(framing);
    records.iter().try_for_each(|record| writer.write(record))?;
    writer.finish()?;
    let seconds = start.elapsed().as_secs_f64();
    assert!(fs::read(path)? == fs::read(file)?, "the bytes differ from the peer's");
    fs::remove_file(path)?;
    Ok((seconds, records.len() as u64))
}

fn write_tfrecord(file: &Path, context: &Context) -> Result<(f64, u64)> {
    let load = |path: &Path| tfrecord::Reader::open(path)?.collect::<Result<Vec<_>>>();
    let (records, path, start) = (load(file)?, Path::new("output.tfrecord.gz"), Instant::now());
    let output = Output::create(path, context)?.compressed(Compression::Gzip, Some(6))?;
    let mut writer = tfrecord::Writer::new(output);
    records.iter().try_for_each(|record| writer.write(record))?;
    writer.finish()?;
    let seconds = start.elapsed().as_secs_f64();
    assert!(load(path)? == records);
    let peers = file.with_added_extension("gz").metadata()?.len();
    assert!(path.metadata()?.len() * 100 <= peers * 103, "the output is too large");
    fs::remove_file(path)?;
    Ok((seconds, records.len() as u64))
}
