//! From a CSV file to shuffled one-hot batches, checked against rows that numpy encoded.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;

use feedline_batch_iterator::{
    BatchOptions, Dataset, DatasetOptions, Encoder, FitOptions, LastBatch, TrainingBatch,
};
use feedline_benches::{Bench, Work};
use feedline_io::{Context, InputSet, Result};
use feedline_tables::csv::{CsvReadOptions, CsvSource};

const ROWS: u64 = 1_000_000;
const BATCH: usize = 256;
const WIDTH: usize = 303;
/// Under a tenth of the 76 MiB that the rows take.
const SMALL_BUDGET: u64 = 7 << 20;

fn main() -> Result<()> {
    let bench = Bench::from_args();
    let (usual, small) = (bench.context(), bench.context().with_memory(SMALL_BUDGET));
    memory(&bench, "memory_1_epoch", 1, &usual)?;
    memory(&bench, "memory_20_epochs", 20, &usual)?;
    memory(&bench, "memory_budget_7_MiB", 1, &small)?;
    if bench.wants("csv_to_first_batch") || bench.wants("later_epoch") {
        speed(&bench)
    } else {
        Ok(())
    }
}

fn open(bench: &Bench, context: &Context) -> Result<Arc<CsvSource>> {
    let inputs = InputSet::resolve(bench.file("table.csv"))?;
    CsvSource::open(inputs, &CsvReadOptions::new(), context).map(Arc::new)
}

/// What counts here is the peak memory. The encoder is fitted in a pass of its own, since a table
/// held for that would make a peak under which growth could hide.
fn memory(bench: &Bench, workload: &str, epochs: u64, context: &Context) -> Result<()> {
    if !bench.wants(workload) {
        return Ok(());
    }
    let source = open(bench, context)?;
    let encoder = Encoder::fit(&*source, &FitOptions::new().label("label"), context)?;
    let dataset = Dataset::new(source, &DatasetOptions::new().encoder(&encoder), context)?;
    let (options, count) = (BatchOptions::new(BATCH).epochs(epochs as f64), epochs * ROWS);
    let sum_of_ids = |batch: TrainingBatch| Ok(batch.row_ids().as_slice()?.iter().sum::<u64>());
    bench.time(
        workload,
        Work { count, unit: "rows", bytes: count * (WIDTH * size_of::<f32>()) as u64 },
        || dataset.batches(&options, context)?.map(|batch| batch.and_then(sum_of_ids)).sum(),
        |sum: u64| {
            assert_eq!(sum, count * (ROWS - 1) / 2);
            Ok(())
        },
    )
}

fn speed(bench: &Bench) -> Result<()> {
    let (table, context) = (bench.file("table.csv"), bench.context());
    let load = || {
        let fit = FitOptions::new().label("label");
        Dataset::fit(open(bench, &context)?, &fit, &DatasetOptions::new(), &context)
    };
    let epoch = |dataset: &Dataset, epoch| {
        let options = BatchOptions::new(BATCH).last_batch(LastBatch::Drop).first_epoch(epoch);
        dataset.batches(&options, &context)
    };
    let sample = Sample::load(bench)?;

    bench.time(
        "csv_to_first_batch",
        Work { count: ROWS, unit: "rows", bytes: table.metadata()?.len() },
        || {
            let dataset = load()?;
            Ok((epoch(&dataset, 0)?.next().expect("there is a batch")?, dataset))
        },
        |(first, dataset)| {
            assert_eq!(dataset.rows(), ROWS);
            assert!(sample.check(&first, &names(&dataset))? > 0);
            Ok(())
        },
    )?;

    if bench.wants("later_epoch") {
        let (dataset, mut number) = (load()?, 0);
        let names = names(&dataset);
        bench.time(
            "later_epoch",
            Work { count: ROWS, unit: "rows", bytes: ROWS * (WIDTH * size_of::<f32>()) as u64 },
            || {
                number += 1;
                let digest =
                    epoch(&dataset, number)?.try_fold(0, |sum, batch| digest(sum, &batch?));
                Ok((number, digest?))
            },
            // An epoch is too large to hold, so it is made again and matched by its digest.
            |(number, timed)| {
                let (mut again, mut checked, mut seen) = (0, 0, vec![false; ROWS as usize]);
                for batch in epoch(&dataset, number)? {
                    let batch = batch?;
                    again = digest(again, &batch)?;
                    checked += sample.check(&batch, &names)?;
                    for &id in batch.row_ids().as_slice::<u64>()? {
                        seen[id as usize] = true;
                    }
                }
                let distinct = seen.iter().filter(|seen| **seen).count();
                assert_eq!((timed, distinct), (again, ROWS as usize / BATCH * BATCH));
                assert!(checked > sample.0.len() - BATCH);
                Ok(())
            },
        )?;
    }
    Ok(())
}

fn names(dataset: &Dataset) -> Vec<String> {
    dataset.encoder().map(Encoder::feature_names).unwrap_or_default()
}

/// Adds a batch's size and its last feature.
fn digest(sum: u64, batch: &TrainingBatch) -> Result<u64> {
    let features = batch.features().as_slice::<f32>()?;
    let last = features[features.len() - 1].to_bits();
    Ok(sum.rotate_left(7) ^ u64::from(last) ^ (features.len() as u64) << 32)
}

/// Some rows by their ids: the label, the names of the hot slots, and the numbers.
struct Sample(HashMap<u64, (f32, Vec<String>, Vec<f32>)>);

impl Sample {
    fn load(bench: &Bench) -> Result<Self> {
        let json = fs::read(bench.file("sample.json"))?;
        Ok(Self(serde_json::from_slice(&json).expect("peers.sh wrote the sample")))
    }

    /// Checks the rows of a batch that are in the sample, and counts them.
    fn check(&self, batch: &TrainingBatch, names: &[String]) -> Result<usize> {
        let features = batch.features().as_matrix::<f32>()?;
        assert_eq!(features.dim(), (BATCH, WIDTH));
        let mut checked = 0;
        for (row, id) in batch.row_ids().as_slice::<u64>()?.iter().enumerate() {
            let Some((label, hot, numbers)) = self.0.get(id) else { continue };
            let slots = names[..WIDTH - numbers.len()].iter().map(|n| f32::from(hot.contains(n)));
            for (wanted, found) in slots.chain(numbers.iter().copied()).zip(features.row(row)) {
                assert!((wanted - found).abs() <= 1e-6 * wanted.abs().max(1.0), "row {id}");
            }
            assert_eq!(batch.labels().as_slice::<f32>()?[row], *label);
            checked += 1;
        }
        Ok(checked)
    }
}
