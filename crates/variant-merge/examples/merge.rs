//! Merges shards into one file: `merge REFERENCE OUTPUT SHARDS...`.

use feedline_variant_merge::{Context, InputSet, MergeOptions, Result, merge};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [reference, output, shards @ ..] = &arguments[..] else {
        eprintln!("usage: merge REFERENCE OUTPUT SHARDS...");
        std::process::exit(2);
    };
    let context = Context::new().with_listener(|note| eprintln!("{note}"));
    let options = MergeOptions::new().reference(reference);
    let counts = merge(InputSet::resolve_all(shards)?, output, &options, &context)?;
    eprintln!("{} records from {} shards", counts.records, counts.shards);
    Ok(())
}
