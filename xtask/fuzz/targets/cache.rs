#![no_main]

use std::fs;

use feedline::batch_iterator::{BatchOptions, DatasetOptions, MissingLabel};
use feedline_fuzz::encoding::{self, ENCODER};
use feedline_fuzz::{checksums, context, put, scratch, seeds, target};

/// Rows of one size and of many, with and without an encoder.
fn options(kind: u8) -> DatasetOptions {
    let options = DatasetOptions::new().cache(scratch("rows")).missing_label(MissingLabel::Skip);
    let texts = ["color", "size", "city", "flag", "class"];
    match kind % 3 {
        0 => options.encoder(&ENCODER),
        1 => options.encoder(&ENCODER).extra_columns(["city", "age"]),
        _ => options.lossy(true).extra_columns(texts),
    }
}

fn seed(kind: u8) -> Vec<u8> {
    encoding::dataset(&options(kind), &context()).unwrap();
    [vec![kind], fs::read(scratch("rows")).unwrap()].concat()
}

target!(seeds::Seeds::from_iter((0..3).map(seed)), |case| {
    let Some((&kind, file)) = case.data.split_first() else { return Ok(()) };
    let mut file = file.to_vec();
    checksums::seal_cache(&mut file);
    put("rows", &file);
    let context = case.context.clone().with_memory(case.pick(&[1 << 20, 0]));
    let dataset = encoding::dataset(&options(kind), &context)?;
    encoding::drain(dataset.batches(&BatchOptions::new(16), &context)?)
});
