//! Resident memory, which only a process with a single test can measure.
#![cfg(target_os = "linux")]

use std::sync::Arc;

use feedline_batch_iterator::{BatchOptions, Dataset, DatasetOptions, FitOptions};
use feedline_columns::{Batch, Column, Context, Result, Scan, Schema, Source, Split, Task};

const MIB: u64 = 1 << 20;
const ROWS: usize = 100;
const WIDTH: usize = 256;

/// One batch over and over, so that the table itself takes no memory.
struct Repeated(Batch, usize);

impl Source for Repeated {
    fn schema(&self) -> &Schema {
        self.0.schema()
    }

    fn scan(&self, _: &Split, _: &Context) -> Result<Scan> {
        Ok(Scan::new(std::iter::repeat_n(self.0.clone(), self.1).map(|b| Ok(Task::from(b)))))
    }
}

fn peak() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.split_whitespace().next().unwrap().parse::<u64>().unwrap() << 10
}

#[test]
fn memory_is_flat_over_epochs_and_within_the_budget_on_ten_times_as_much() -> Result<()> {
    let features = Column::dense(vec![1f32; ROWS * WIDTH], ROWS, &[WIDTH])?;
    let table = Batch::from_columns([("features", features)])?;
    let (budget, options) = (4 * MIB, DatasetOptions::new());
    let context = Context::new().with_threads(2).with_memory(budget);
    let run = |dataset: &Dataset, epochs| -> Result<u64> {
        let batches = dataset.batches(&BatchOptions::new(64).epochs(epochs), &context)?;
        batches.map(|batch| Ok(batch?.rows() as u64)).sum()
    };

    let small = Arc::new(Repeated(table.clone(), 10));
    let small = Dataset::fit(small, &FitOptions::new(), &options, &context)?;
    run(&small, 2.0)?;
    let start = peak();
    assert_eq!(run(&small, 20.0)?, 20_000);
    assert!(peak() - start < 2 * MIB, "grew by {}", peak() - start);

    let large = Arc::new(Repeated(table.clone(), 10 * budget as usize / table.size() + 1));
    let large = Dataset::new(large, &options, &context)?;
    assert_eq!(run(&large, 1.0)?, large.rows());
    // The batches in flight come on top of the budget.
    assert!(peak() - start < budget + 4 * MIB, "grew by {}", peak() - start);
    Ok(())
}
