//! The readers of framed records, against each other.

use feedline::io::records::{Framing, RecordReader, RecordSet, RecordWriter};
use feedline::io::{Result, Split};

use crate::{Case, file, tolerate};

pub fn framed<F: Framing>(payloads: &[&[u8]]) -> Vec<u8> {
    let mut writer = RecordWriter::<F, _>::new(Vec::new());
    payloads.iter().for_each(|payload| writer.write(payload).unwrap());
    writer.into_inner().unwrap()
}

/// The records of `bytes` if it is sound, which salvage and splits must find too.
pub fn read<F: Framing>(case: &Case, bytes: &[u8], framing: F) -> Option<Vec<Vec<u8>>> {
    let capacity = case.pick(&[4096, 16, 61]);
    let open = || {
        let reader = RecordReader::<F, _>::new(bytes).with_framing(framing);
        reader.with_capacity(capacity).with_context(&case.context)
    };
    let (mut salvager, mut strict, mut salvaged) = (open().with_salvage(), Vec::new(), Vec::new());
    let is_sound = tolerate(drain(&mut open(), &mut strict)).is_some();
    if tolerate(drain(&mut salvager, &mut salvaged)).is_some() {
        assert_eq!(salvager.dropped().is_empty(), is_sound, "salvage must say what it drops");
        assert!(!is_sound || salvaged == strict);
    }
    let by_splits = tolerate(by_splits(case, RecordSet::new(file(bytes)).with_framing(framing)));
    let records = is_sound.then_some(strict);
    assert_eq!(by_splits, records);
    records
}

fn drain<F: Framing>(reader: &mut RecordReader<F, &[u8]>, out: &mut Vec<Vec<u8>>) -> Result<()> {
    while let Some(payload) = reader.read()? {
        out.push(payload.to_vec());
    }
    Ok(())
}

fn by_splits<F: Framing>(case: &Case, set: RecordSet<F>) -> Result<Vec<Vec<u8>>> {
    let splits = if case.one_in(2) { set.splits(3, &case.context)? } else { vec![Split::ALL] };
    let mut records = Vec::new();
    for split in splits {
        for chunk in set.chunks(&split, &case.context)? {
            chunk?.for_each(|payload| {
                records.push(payload.to_vec());
                Ok(())
            })?;
        }
    }
    Ok(records)
}
