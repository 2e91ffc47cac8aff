//! Which rows come in which batch.

use feedline_batch_iterator::LastBatch;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

pub(super) const RULES: [LastBatch; 4] =
    [LastBatch::Short, LastBatch::Drop, LastBatch::Pad, LastBatch::Slide];

/// The ids of the rows that are not padding.
pub(super) fn real_ids(batch: &TrainingBatch) -> Vec<u64> {
    let mut real = ids(batch);
    if let Some(mask) = batch.mask() {
        let mut mask = mask.as_slice::<bool>().unwrap().iter();
        real.retain(|_| *mask.next().unwrap());
    }
    real
}

fn sorted(mut ids: Vec<u64>) -> Vec<u64> {
    ids.sort_unstable();
    ids
}

#[test]
fn each_rule_for_the_last_batch() {
    let last = |rows, rule| {
        let options = BatchOptions::new(4).shuffle(false).last_batch(rule);
        let mut all = numbered(rows).batches(&options, &context())?.collect::<Result<Vec<_>>>()?;
        Ok((all.len(), all.pop().unwrap()))
    };
    let wanted: [(usize, &[u64]); 4] =
        [(3, &[8, 9]), (2, &[4, 5, 6, 7]), (3, &[8, 9, 0, 1]), (3, &[6, 7, 8, 9])];
    for (rule, wanted) in RULES.into_iter().zip(wanted) {
        let (count, batch) = last(10, rule).unwrap();
        assert_eq!((count, &*ids(&batch)), wanted);
    }
    let (_, padded) = last(1, LastBatch::Pad).unwrap();
    assert_eq!(padded.mask().unwrap().as_slice::<bool>().unwrap(), [true, false, false, false]);
    assert_eq!(floats(padded.weights()), [1., 0., 0., 0.]);
    assert_eq!(ids(&last(3, LastBatch::Short).unwrap().1), [0, 1, 2]);
    for rule in [LastBatch::Drop, LastBatch::Slide] {
        assert_fails(last(3, rule), ErrorKind::Usage, "3 rows do not fill one batch of 4");
    }
}

/// Checks the ranks against one that takes whole global batches, and gives the rows that they saw.
fn check_ranks(
    dataset: &Dataset,
    options: impl Fn(usize) -> BatchOptions,
    world: usize,
) -> Vec<u64> {
    let alone = dataset.batches(&options(world), &context()).unwrap();
    let ranks =
        Vec::from_iter((0..world).map(|rank| batches(dataset, &options(1).rank(rank, world))));
    assert!(ranks.iter().all(|batches| batches.len() as u64 == alone.remaining()));
    let step = |(step, global): (usize, Result<TrainingBatch>)| {
        let together: Vec<u64> = ranks.iter().flat_map(|rank| real_ids(&rank[step])).collect();
        assert_eq!(together, real_ids(&global.unwrap()));
        let sizes = Vec::from_iter(ranks.iter().map(|rank| rank[step].rows()));
        assert!(sizes.iter().all(|size| size.abs_diff(sizes[0]) <= 1));
        together
    };
    alone.enumerate().flat_map(step).collect()
}

fn check_worlds(rows: usize, size: usize, seed: u64) {
    let dataset = numbered(rows as u32);
    for (world, rule) in [1, 2, 3, 8].into_iter().flat_map(|world| RULES.map(|rule| (world, rule)))
    {
        let global = size * world;
        let (given, distinct) = match rule {
            LastBatch::Drop | LastBatch::Slide if rows < global => continue,
            LastBatch::Drop => (rows - rows % global, rows - rows % global),
            LastBatch::Slide => (rows.next_multiple_of(global), rows),
            _ => (rows, rows),
        };
        let options =
            |times| BatchOptions::new(size * times).seed(seed).last_batch(rule).prefetch(0);
        let mut seen = sorted(check_ranks(&dataset, options, world));
        assert_eq!(seen.len(), given);
        seen.dedup();
        assert_eq!(seen.len(), distinct);
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn ranks_together_see_each_row_once(rows in 1..90usize, size in 1..6usize, seed: u64) {
        check_worlds(rows, size, seed);
    }
}

#[test]
fn threads_prefetching_and_workers_change_nothing() {
    let (dataset, options) = (numbered(203), BatchOptions::new(8).seed(3).epochs(2.0).rank(1, 2));
    let wanted = batches(&dataset, &options.clone().prefetch(0));
    for (threads, depth) in [(1, 4), (2, 1), (7, 2), (32, 100)] {
        let context = context().with_threads(threads);
        let found = dataset.batches(&options.clone().prefetch(depth), &context).unwrap();
        assert_eq!(found.collect::<Result<Vec<_>>>().unwrap(), wanted);
    }
    for worker in 0..3 {
        let own: Vec<_> = wanted.iter().skip(worker).step_by(3).cloned().collect();
        assert_eq!(batches(&dataset, &options.clone().worker(worker, 3)), own);
    }
    for batch in wanted {
        let doubled = Vec::from_iter(ids(&batch).iter().map(|&id| 2.0 * id as f32));
        assert_eq!(floats(batch.labels()), doubled);
    }
}

#[test]
fn seed_and_epoch_decide_the_order_and_a_fraction_is_a_prefix() {
    let (dataset, options) = (numbered(90), || BatchOptions::new(3).seed(1));
    let three = all_ids(&dataset, &options().epochs(3.0));
    assert_ne!(three[..30], three[30..60]);
    assert_ne!(three[..30], all_ids(&dataset, &options().seed(2)));
    assert_eq!(three[30..60], all_ids(&dataset, &options().first_epoch(1)));
    for (epochs, count) in [(0.0, 0), (0.01, 1), (0.1, 3), (1.1, 33), (2.5, 75)] {
        assert_eq!(three[..count], all_ids(&dataset, &options().epochs(epochs)));
    }
    let mut endless = dataset.batches(&options().epochs(f64::INFINITY), &context()).unwrap();
    assert_eq!(endless.nth(95).unwrap().unwrap().epoch(), 3);
}

#[test]
fn input_sorted_by_label_gives_mixed_batches() {
    for memory in [1 << 30, 0] {
        let labels = Column::scalars(Vec::from_iter((0..20_480).map(|row| row / 10_240)));
        let table = Batch::from_columns([("x", labels.clone()), ("label", labels)]).unwrap();
        let context = context().with_memory(memory);
        let dataset = Dataset::new(Arc::new(table), &DatasetOptions::new(), &context).unwrap();
        for batch in batches(&dataset, &BatchOptions::new(256)) {
            // Four and a half deviations either way.
            assert!((92.0..=164.0).contains(&floats(batch.labels()).iter().sum::<f32>()));
        }
    }
}

#[test]
fn splits_share_no_row_and_can_be_split_again() {
    let dataset = numbered(100);
    let (rest, test) = dataset.split(0.2, 1).unwrap();
    let (train, validation) = rest.split(0.25, 1).unwrap();
    assert_eq!([train.rows(), validation.rows(), test.rows()], [60, 20, 20]);
    let parts =
        [&train, &validation, &test].map(|part| all_ids(part, &BatchOptions::new(7)).concat());
    assert_eq!(sorted(parts.concat()), Vec::from_iter(0..100));
    assert_ne!(sorted(ids(&whole(&dataset.split(0.2, 2).unwrap().1))), sorted(ids(&whole(&test))));
    for fraction in [0.0, 0.001, 1.0, -0.5, 7.0, f64::NAN] {
        assert_fails(dataset.split(fraction, 1), ErrorKind::Usage, "leaves a part empty");
    }
}

#[test]
fn listed_rows_keep_their_labels_through_a_shuffle() {
    let source = csv("x,w\n0,0\n1,1\n2,0\n3,1\n4,1\n5,0\n");
    let context = context();
    let dataset = Dataset::new(source, &DatasetOptions::new().weights("w"), &context).unwrap();
    let listed =
        dataset.select(&[4, 0, 1, 5, 4, 2, 3], Some(&[4., 0., 1., 5., 4., 2., 3.]), &context);
    let batch = batches(&listed.unwrap(), &BatchOptions::new(9)).remove(0);
    assert_eq!(sorted(ids(&batch)), [1, 3, 4, 4]);
    assert_eq!(floats(batch.labels()), floats(batch.features()));
    assert!(context.take_notes().contains(&"listed rows that are not kept: 3".into()));
    assert_fails(dataset.select(&[6], None, &context), ErrorKind::Usage, "no row 6 among 6");
    assert_fails(dataset.select(&[0], None, &context), ErrorKind::Value, "none of the listed");
    assert_fails(dataset.select(&[1], Some(&[]), &context), ErrorKind::Usage, "0 labels for 1");
}

#[test]
fn senseless_options_are_refused() {
    let new = || BatchOptions::new(2);
    for (options, words) in [
        (BatchOptions::new(0), "global batch"),
        (BatchOptions::new(usize::MAX), "global batch"),
        (new().rank(2, 2), "no rank 2 among 2"),
        (new().worker(0, 0), "no worker 0 among 0"),
        (new().epochs(-1.0), "epochs"),
        (new().epochs(f64::NAN), "epochs"),
        (new().first_epoch(u64::MAX), "too far"),
    ] {
        assert_fails(numbered(5).batches(&options, &context()), ErrorKind::Usage, words);
    }
}
