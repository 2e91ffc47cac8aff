//! Prints the size of each record of a file, last first, through its index.
//!
//! `cargo run --example random_access -- tests/vectors/raw/basic.tfrecord [INDEX]`

use feedline_tfrecord::{Context, Index, IndexedReader, Input, Result};

fn main() -> Result<()> {
    let mut inputs = std::env::args().skip(1).map(Input::from_path);
    let (data, context) =
        (inputs.next().expect("usage: random_access FILE [INDEX]")?, Context::new());
    let reader = match inputs.next() {
        Some(index) => IndexedReader::new(&data, Index::read(&index?, &context)?, &context)?,
        None => IndexedReader::from_input(&data, &context)?,
    };
    for record in (0..reader.len()).rev() {
        println!("record {record}: {} bytes", reader.get(record)?.len());
    }
    Ok(())
}
