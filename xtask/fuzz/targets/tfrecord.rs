#![no_main]

use feedline::tfrecord::{Framing, Index, IndexedReader};
use feedline_fuzz::{checksums, file, framing, seeds, target};

target!(seeds::with_companions("tfrecord", &[".tfrecord", ".gz", ".zz"], &["idx"]), |case| {
    let ([data, index], context) = (case.first_parts(), &case.context);
    let mut data = data.to_vec();
    if case.one_in(2) {
        checksums::seal_tfrecord(&mut data);
    }
    let records = framing::read(case, &data, Framing::default());
    let index = match index {
        [] => Index::build(&file(&data), context)?,
        _ => Index::read(&file(index), context)?,
    };
    let reader = IndexedReader::new(&file(&data), index, context)?;
    let indexed = (0..reader.len()).map(|record| reader.get(record)).collect::<Result<_, _>>()?;
    assert_eq!(records, Some(indexed));
    Ok(())
});
