#![no_main]

use std::sync::LazyLock;

use feedline::batch_iterator::{BatchOptions, Dataset, DatasetOptions, LastBatch, State};
use feedline_fuzz::{context, encoding, target};

/// The rows for which the seed was saved.
static ROWS: LazyLock<Dataset> = LazyLock::new(|| {
    let all = encoding::dataset(&DatasetOptions::new().encoder(&encoding::ENCODER), &context());
    all.unwrap().split(0.25, 5).unwrap().0
});

target!(encoding::saved("saved/state-v1.json"), |case| {
    let state = State::from_json(case.data)?;
    assert_eq!(State::from_json(state.to_json()).unwrap(), state);
    let options = BatchOptions::new(4).seed(u64::MAX).last_batch(LastBatch::Pad);
    let options = options.epochs(case.pick(&[2.0, 1.5, f64::INFINITY])).worker(case.below(2), 2);
    let mut batches = ROWS.batches(&options, &case.context)?;
    batches.restore(&state)?;
    let _ = (batches.remaining(), batches.state());
    encoding::drain(batches)
});
