//! Splits, extents and random access give the rows of a plain read.

use feedline_containers::columns::{BatchBuilder, Cut};
use feedline_containers::io::{Span, Split};
use feedline_containers::webdataset::{WebDatasetReadOptions, WebDatasetSource};
use feedline_containers::{Batch, InputSet, Source};

use crate::{context, open, vector};

const CASES: [(&str, &str); 15] = [
    ("webdataset", "webdataset/basic.tar"),
    ("webdataset", "webdataset/uneven.tar"),
    ("webdataset", "webdataset/odd.tar"),
    ("webdataset", "webdataset/long_gnu.tar"),
    ("webdataset", "webdataset/long_pax.tar"),
    ("arrayrecord", "arrayrecord/zstd_grouped.array_record.stored"),
    ("arrayrecord", "arrayrecord/padded.array_record.stored"),
    ("tfds", "tfds/pictures/1.0.0#train[1:]+test"),
    ("tfds", "tfds/pictures_ar/1.0.0#train[1:]"),
    ("tfds", "tfds/pictures_pq/1.0.0"),
    ("mds", "mds/basic"),
    ("mds", "mds/merged"),
    ("imagefolder", "imagefolder/tree"),
    ("megatron", "megatron/i32"),
    ("megatron", "megatron/modes"),
];

fn joined(source: &dyn Source, splits: impl IntoIterator<Item = Split>) -> Batch {
    let mut all = BatchBuilder::new(source.schema());
    for split in splits {
        for task in source.scan(&split.to_string().parse().unwrap(), &context()).unwrap() {
            all.push(&task.unwrap().run().unwrap()).unwrap();
        }
    }
    all.finish().unwrap()
}

#[test]
fn splits_hold_each_row_once() {
    for (format, name) in CASES {
        let source = open(format, vector(name)).unwrap();
        let all = source.read_all(&context()).unwrap();
        for count in [1, 2, 5, 20] {
            let splits = source.splits(count, &context()).unwrap();
            assert_eq!((splits.len(), joined(&*source, splits)), (count, all.clone()), "{name}");
        }
    }
}

#[test]
fn extents_cut_at_any_byte_hold_each_row_once() {
    let mut rough = 0;
    for (format, name) in CASES {
        let source = open(format, vector(name)).unwrap();
        for step in [300, 512, 1500, 4000] {
            let spans = source.extents(&context()).unwrap().into_iter().flat_map(|extent| {
                let Cut::Bytes(_) = extent.cut else { return vec![extent.span] };
                rough += 1;
                (0..extent.size)
                    .step_by(step)
                    .map(|at| Span::rough(extent.span.input, at..at + step as u64))
                    .collect()
            });
            let found = joined(&*source, spans.map(|span| vec![span].into()));
            assert_eq!(found, source.read_all(&context()).unwrap(), "{name} by {step}");
        }
    }
    assert_eq!(rough, 4 * (5 + 5));
}

#[test]
fn a_cut_tar_is_an_error_however_it_is_divided() {
    for name in ["bad_cut_member.tar", "bad_cut_header.tar", "bad_checksum.tar"] {
        let source = open("webdataset", vector(&format!("webdataset/{name}"))).unwrap();
        for step in [512, 1100, 9000] {
            let spans = (0..8000).step_by(step).map(|at| Span::rough(0, at..at + step as u64));
            let mut tasks = source.scan(&Vec::from_iter(spans).into(), &context()).unwrap();
            assert!(tasks.any(|task| task.is_err()), "{name} by {step}");
        }
    }
}

#[test]
fn any_rows_can_be_taken() {
    for (format, name) in CASES {
        let mut source = open(format, vector(name)).unwrap();
        if format == "webdataset" {
            let (inputs, options) = (
                InputSet::resolve(vector(name)).unwrap(),
                WebDatasetReadOptions::new().random_access(true),
            );
            source =
                std::sync::Arc::new(WebDatasetSource::open(inputs, &options, &context()).unwrap());
        }
        let all = source.read_all(&context()).unwrap();
        assert_eq!(source.known_rows(), Some(all.rows() as u64), "{name}");
        let rows = Vec::from_iter((0..all.rows()).rev().chain([1, 0, 1]));
        let taken = source.take_rows(&Vec::from_iter(rows.iter().map(|&row| row as u64)));
        assert_eq!(taken.unwrap().unwrap(), all.take(&rows), "{name}");
        assert!(source.take_rows(&[all.rows() as u64]).unwrap().is_err());
    }
}
