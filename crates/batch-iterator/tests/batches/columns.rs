//! Sources of every layout, buffers, and threads.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use feedline_batch_iterator::{BatchIterator, MissingLabel, State};
use feedline_columns::{DataType, Scan, Schema, Split, Validity};

use super::*;

/// A column of each layout, some with nulls.
pub(super) fn mixed_table() -> Batch {
    let with_null = |column: Column, row| column.with_validity(Validity::from_nulls(4, [row]));
    let words = Values::Text(["a", "", "ccc", "é", "e"].into_iter().collect());
    let nested = Column::ragged(words, vec![0, 2, 2, 3, 5]).unwrap().nest(vec![0, 1, 1, 4, 4]);
    let sparse =
        Column::sparse(vec![1f32, 2., 3.], vec![7, 0, 1 << 39], vec![0, 2, 2, 2, 3], &[1 << 40]);
    let images = Values::Bytes([&b"\xff\x00"[..], b"", b"", b"jpeg"].into_iter().collect());
    Batch::from_columns([
        ("features", sparse.unwrap()),
        ("label", Column::dense(Vec::from_iter(0..8u8), 4, &[2]).unwrap()),
        ("weight", Column::scalars(vec![1.0, 0.5, 2.0, 3.0])),
        ("qid", with_null(Column::scalars(vec![i64::MIN, 0, 5, i64::MAX]), 1)),
        ("flags", Column::dense(vec![true, false, false, true], 4, &[1, 1]).unwrap()),
        ("tokens", Column::ragged(vec![1u16, 2, 3], vec![0, 0, 1, 3, 3]).unwrap()),
        ("words", with_null(nested.unwrap(), 3)),
        ("image", with_null(Column::scalars(images), 2)),
    ])
    .unwrap()
}

pub(super) fn mixed_options() -> DatasetOptions {
    DatasetOptions::new().extra_columns(["qid", "flags", "tokens", "words", "image"])
}

#[test]
fn every_layout_comes_back_from_every_store() {
    let (table, folder) = (Arc::new(mixed_table()), tempfile::tempdir().unwrap());
    let cached = mixed_options().cache(folder.path().join("rows"));
    let mut states = Vec::new();
    for options in
        [mixed_options(), cached.clone(), cached.in_place(true), mixed_options().in_place(true)]
    {
        for memory in [1 << 20, 150, 0] {
            let dataset =
                Dataset::new(table.clone(), &options, &context().with_memory(memory)).unwrap();
            // The last of the five ranks gets batches of no rows.
            for (rank, world) in [(0, 1), (4, 5)] {
                for batch in batches(&dataset, &BatchOptions::new(3).epochs(3.0).rank(rank, world))
                {
                    let wanted = table.take_rows(&ids(&batch)).unwrap().unwrap().into_columns();
                    assert_eq!(*batch.features(), wanted[0]);
                    assert_eq!(*batch.labels(), wanted[1].cast(DataType::F32).unwrap());
                    assert_eq!(*batch.weights(), wanted[2].cast(DataType::F32).unwrap());
                    assert_eq!(batch.extra().columns(), &wanted[3..]);
                }
            }
            states.push(dataset.batches(&BatchOptions::new(1), &context()).unwrap().state());
        }
    }
    assert!(states.iter().all(|state| *state == states[0]));
}

#[test]
fn plain_tables_follow_their_options() {
    let dataset = |options| Dataset::new(csv("a,weight,y\n1,70,\n2,80,5\n"), &options, &context());
    let rows = whole(&dataset(DatasetOptions::new().extra_columns(["y"])).unwrap());
    assert_eq!(floats(rows.features()), [1., 70., 2., 80.]);
    assert_eq!(floats(rows.weights()), [1., 1.]);

    let options = DatasetOptions::new().label("y").data_type(DataType::U8).weights("a");
    let rows = whole(&dataset(options.clone().missing_label(MissingLabel::Skip)).unwrap());
    assert_eq!((ids(&rows), rows.features().as_slice::<u8>().unwrap()), (vec![1], &[80][..]));
    let refused = dataset(options.clone());
    assert_eq!(assert_fails(refused, ErrorKind::Value, "\"y\"").position().line, Some(2));
    assert_fails(dataset(options.in_place(true)), ErrorKind::Usage, "no random access");
    let text = Dataset::new(csv("a,b\nx,1\n"), &DatasetOptions::new(), &context());
    assert_fails(text, ErrorKind::Schema, "`fit`");
}

#[test]
fn fitting_gives_the_same_rows_whether_or_not_the_table_is_held() {
    let lines = (0..30_000).map(|n| format!("k{},m{},{n},{},id{n}\n", n % 3, n % 7, n % 5));
    let text = format!("few,many,x,w,id\n{}", String::from_iter(lines));
    let fit = FitOptions::new().weights("w").ignore(["id"]);
    let options = DatasetOptions::new().extra_columns(["id"]);
    let pipe = Input::from_reader("pipe", std::io::Cursor::new(text.clone()));
    let pipe = Arc::new(CsvSource::open(pipe, &CsvReadOptions::new(), &context()).unwrap());
    let held = whole(&Dataset::fit(pipe, &fit, &options, &context()).unwrap());
    let read_twice = Dataset::fit(csv(&text), &fit, &options, &context().with_memory(1 << 18));
    assert!(held == whole(&read_twice.unwrap()));
    assert_eq!(ids(&held), Vec::from_iter((0..30_000).filter(|n| n % 5 != 0)));
    assert_eq!(held.extra().columns()[0], texts(ids(&held).iter().map(|id| format!("id{id}"))));
}

#[test]
fn a_held_batch_stays_valid_while_other_buffers_are_used_again() {
    let table = Batch::from_columns([("c", texts((0..1000).map(|n| format!("k{n:03}"))))]).unwrap();
    let (fit, options) = (FitOptions::new(), DatasetOptions::new());
    let dataset = Dataset::fit(Arc::new(table), &fit, &options, &context()).unwrap();
    let check = |batch: &TrainingBatch| {
        let hot = floats(batch.features()).iter().enumerate().filter(|(_, value)| **value != 0.0);
        assert_eq!(Vec::from_iter(hot.map(|(at, _)| at as u64 % 1001)), ids(batch));
        floats(batch.features()).as_ptr()
    };
    let mut iterator = dataset.batches(&BatchOptions::new(20).prefetch(0), &context()).unwrap();
    let held = iterator.next().unwrap().unwrap();
    let mut decoys = Vec::new();
    let mut addresses = Vec::from_iter(iterator.map(|batch| {
        let address = check(&batch.unwrap());
        // Had the buffer been freed, this would take its place.
        decoys.push(Vec::<f32>::with_capacity(20 * 1001));
        address
    }));
    addresses.dedup();
    drop(dataset);
    assert!(addresses.len() == 1 && addresses[0] != check(&held));
}

/// Counts its reads, and fails or panics at row 30.
struct Faulty {
    table: Batch,
    reads: AtomicUsize,
    panics: bool,
}

impl Source for Faulty {
    fn schema(&self) -> &Schema {
        self.table.schema()
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        self.table.scan(split, context)
    }

    fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
        self.reads.fetch_add(1, SeqCst);
        if !rows.contains(&30) {
            return self.table.take_rows(rows);
        }
        assert!(!self.panics, "row 30");
        Some(Err(Error::new(ErrorKind::Io, "row 30")))
    }
}

fn faulty(panics: bool, context: &Context) -> (Arc<Faulty>, BatchIterator) {
    let table = Batch::from_columns([("x", Column::scalars(vec![0f32; 100]))]).unwrap();
    let source = Arc::new(Faulty { table, reads: AtomicUsize::new(0), panics });
    let dataset = Dataset::new(source.clone(), &DatasetOptions::new().in_place(true), context);
    let options = BatchOptions::new(2).shuffle(false).prefetch(4);
    (source, dataset.unwrap().batches(&options, &context.clone().with_threads(3)).unwrap())
}

#[test]
fn a_workers_error_or_panic_arrives_in_its_place() {
    for (panics, kind) in [(false, ErrorKind::Io), (true, ErrorKind::Internal)] {
        let (_, mut iterator) = faulty(panics, &context());
        assert!(iterator.by_ref().take(15).all(|batch| batch.is_ok()));
        assert_fails(iterator.next().unwrap(), kind, "row 30");
        assert!(iterator.next().is_none() && iterator.state().batch() == 15);
    }
    let context = context();
    let (_, mut iterator) = faulty(false, &context);
    context.cancel();
    assert_fails(iterator.next().unwrap(), ErrorKind::Cancelled, "cancelled");
}

#[test]
fn batches_are_made_ahead_until_the_iterator_is_dropped() {
    let (source, mut iterator) = faulty(false, &context());
    let before = source.reads.load(SeqCst);
    iterator.next().unwrap().unwrap();
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
    while source.reads.load(SeqCst) < before + 5 && std::time::Instant::now() < deadline {
        std::thread::yield_now();
    }
    assert_eq!(iterator.state().batch(), 1);
    drop(iterator);
    assert_eq!((source.reads.load(SeqCst), Arc::strong_count(&source)), (before + 5, 1));
}

#[test]
fn everything_can_be_shared_between_threads() {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Encoder, EncodedSource, Dataset, BatchIterator, TrainingBatch, State)>();
}
