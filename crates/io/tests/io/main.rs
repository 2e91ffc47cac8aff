//! The byte layer, through its public API.

mod compression;
mod inputs;
mod outputs;
mod remote;
mod stores;
#[cfg(feature = "text")]
mod text;
mod versions;
mod wire;

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use feedline_io::Context;
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn context(threads: usize) -> Context {
    Context::new().with_threads(threads).with_sync(false)
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Gives one byte at a time, and is interrupted before each.
struct Trickle<R>(R, bool);

impl<R: Read> Read for Trickle<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1 = !self.1;
        let one = buffer.len().min(1);
        if self.1 {
            Err(io::ErrorKind::Interrupted.into())
        } else {
            self.0.read(&mut buffer[..one])
        }
    }
}

/// A writer whose bytes can be seen after it has been given away.
#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Vec<u8>>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
