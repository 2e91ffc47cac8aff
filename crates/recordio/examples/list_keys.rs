//! Prints each key of an index with the length of its record.
//!
//! `cargo run --example list_keys -- train.rec train.idx`

use std::error::Error;

use feedline_recordio::{Context, Index, IndexedReader, Input};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, data, index] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: list_keys DATA INDEX".into());
    };
    let context = Context::new().with_listener(|note| eprintln!("{note}"));
    let index = Index::read(&Input::from_path(index)?, &context)?;
    let reader = IndexedReader::new(&Input::from_path(data)?, index, &context)?;
    for (position, (key, _)) in reader.index().iter().enumerate() {
        println!("{key:?}\t{}", reader.get(position)?.len());
    }
    Ok(())
}
