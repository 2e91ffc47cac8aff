//! The loop that a Rust user would write over `crc32c` and `flate2`.
//!
//! `tfrecord-loop COUNT INPUT` times reading, and with an `OUTPUT` it times writing those
//! records with gzip. Both check the number of records, and print the seconds.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Read, Result, Write};
use std::time::Instant;

use flate2::Compression;
use flate2::write::GzEncoder;

const BUFFER: usize = 256 << 10;

fn masked(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

fn read(path: &str, mut visit: impl FnMut(&[u8])) -> Result<usize> {
    let mut input = BufReader::with_capacity(BUFFER, File::open(path)?);
    let (mut head, mut body, mut count) = ([0; 12], Vec::new(), 0);
    while !input.fill_buf()?.is_empty() {
        input.read_exact(&mut head)?;
        assert_eq!(masked(&head[..8]), head[8..]);
        let length = u64::from_le_bytes(*head.first_chunk().unwrap()) as usize;
        body.resize(length + 4, 0);
        input.read_exact(&mut body)?;
        assert_eq!(masked(&body[..length]), body[length..]);
        visit(&body[..length]);
        count += 1;
    }
    Ok(count)
}

fn write(path: &str, records: &[Vec<u8>]) -> Result<usize> {
    let gzip = GzEncoder::new(File::create(path)?, Compression::new(6));
    let mut output = BufWriter::with_capacity(BUFFER, gzip);
    for record in records {
        let length = (record.len() as u64).to_le_bytes();
        for part in [&length[..], &masked(&length), record, &masked(record)] {
            output.write_all(part)?;
        }
    }
    output.into_inner()?.finish()?;
    Ok(records.len())
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let mut next = || arguments.next();
    let (Some(expected), Some(input), output) = (next(), next(), next()) else {
        panic!("usage: COUNT INPUT [OUTPUT]")
    };
    let mut records = Vec::new();
    if output.is_some() {
        read(&input, |record| records.push(record.to_vec()))?;
    }
    let start = Instant::now();
    let count = match &output {
        Some(output) => write(output, &records)?,
        None => read(&input, |_| ())?,
    };
    println!("{}", start.elapsed().as_secs_f64());
    assert_eq!(count.to_string(), expected);
    output.map_or(Ok(()), fs::remove_file)
}
