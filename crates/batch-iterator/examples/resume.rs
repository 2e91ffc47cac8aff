//! Stops after two steps on one rank, and goes on with two ranks from the saved state.

use std::sync::Arc;

use feedline_batch_iterator::{
    Batch, BatchOptions, Column, Context, Dataset, DatasetOptions, Result, State,
};

fn main() -> Result<()> {
    let context = Context::new();
    let table = Batch::from_columns([("x", Column::scalars(Vec::from_iter(0..14)))])?;
    let dataset = Dataset::new(Arc::new(table), &DatasetOptions::new(), &context)?;

    let mut alone = dataset.batches(&BatchOptions::new(4).seed(1), &context)?;
    for batch in alone.by_ref().take(2) {
        println!("alone:  rows {:?}", batch?.row_ids().as_slice::<u64>()?);
    }
    let checkpoint = alone.state().to_json();
    print!("{checkpoint}");

    for rank in 0..2 {
        let mut share = dataset.batches(&BatchOptions::new(2).seed(1).rank(rank, 2), &context)?;
        share.restore(&State::from_json(&checkpoint)?)?;
        for batch in share {
            println!("rank {rank}: rows {:?}", batch?.row_ids().as_slice::<u64>()?);
        }
    }
    Ok(())
}
