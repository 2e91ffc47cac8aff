use feedline_columns::{Batch, BatchBuilder, Column, Context, Error, ErrorKind, Source};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{text, with_nulls};

/// A batch of every layout, in which each row is a function of its id.
fn batch_of(ids: &[usize]) -> Batch {
    let offsets = |lengths: &mut dyn Iterator<Item = usize>| -> Vec<i64> {
        lengths.fold(vec![0], |mut ends, length| {
            ends.push(ends[ends.len() - 1] + length as i64);
            ends
        })
    };
    let items: Vec<i64> =
        ids.iter().flat_map(|&id| (0..id % 4).map(move |at| (id + at) as i64)).collect();
    let lists = offsets(&mut ids.iter().map(|id| id % 4));
    let inner = offsets(&mut items.iter().map(|&item| item as usize % 3));
    let leaves: Vec<i64> = items.iter().flat_map(|&item| vec![item; item as usize % 3]).collect();
    let names: Vec<String> = ids.iter().map(|&id| "n".repeat(id % 5)).collect();
    let nulls: Vec<usize> = (0..ids.len()).filter(|&row| ids[row].is_multiple_of(3)).collect();
    let pairs: Vec<f32> = ids.iter().flat_map(|&id| [id as f32, -(id as f32)]).collect();
    let columns = [
        ("name", text(&names.iter().map(String::as_str).collect::<Vec<_>>())),
        ("pair", with_nulls(Column::dense(pairs, ids.len(), &[2]).unwrap(), &nulls)),
        ("nested", Column::ragged(leaves, inner).unwrap().nest(lists.clone()).unwrap()),
        ("sparse", Column::sparse(items.clone(), items, lists, &[1 << 40]).unwrap()),
    ];
    Batch::from_columns(columns).unwrap()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn slicing_taking_and_joining_keep_rows_whole(
        picks in prop::collection::vec(0..30usize, 0..40),
        cut in any::<prop::sample::Index>(),
    ) {
        let picked = batch_of(&Vec::from_iter(0..30)).take(&picks);
        prop_assert_eq!(&picked, &batch_of(&picks));
        let cut = cut.index(picks.len() + 1);
        let halves = [picked.slice(0..cut), picked.slice(cut..picks.len())];
        prop_assert_eq!(&halves[1], &batch_of(&picks[cut..]));
        let mut builder = BatchBuilder::new(picked.schema());
        halves.iter().for_each(|half| builder.push(half).unwrap());
        prop_assert_eq!(builder.finish().unwrap(), picked);
    }
}

#[test]
fn a_batch_is_a_source_whose_splits_hold_each_row_once() {
    let (whole, context) = (batch_of(&Vec::from_iter(0..9000)), Context::new());
    assert!(whole.read_all(&context).unwrap() == whole);
    let mut builder = BatchBuilder::new(whole.schema());
    for split in whole.splits(7, &context).unwrap() {
        for batch in whole.scan(&split, &context).unwrap().batches(&context) {
            builder.push(&batch.unwrap()).unwrap();
        }
    }
    assert!(builder.finish().unwrap() == whole);
}

#[test]
fn an_error_finds_its_place_in_the_input_through_slices_and_takes() {
    let whole = batch_of(&[0; 9]).with_origin(|row, error| error.at_line(100 + row as u64));
    let part = whole.slice(2..9).take(&[6, 3]);
    let error = part.locate_in_column(1, Error::new(ErrorKind::Value, "bad").at_record(1));
    assert_eq!(error.to_string(), "line 105, column \"pair\": bad");
}

#[test]
fn parts_that_do_not_fit_together_are_errors() {
    let three = || vec![1.0f32, 2.0, 3.0];
    assert!(Column::dense(three(), 2, &[2]).is_err());
    assert!(Column::dense(three(), 3, &[usize::MAX, 2]).is_err());
    for offsets in [vec![], vec![1, 3], vec![0, 2], vec![0, 4, 3]] {
        assert!(Column::ragged(three(), offsets).is_err());
    }
    for indices in [vec![0, 1], vec![0, 1, 5], vec![0, -1, 2], vec![0, 1, i64::MIN]] {
        assert!(Column::sparse(three(), indices, vec![0, 3], &[5]).is_err());
    }
    assert!(Batch::from_columns([("a", text(&["x"])), ("a", text(&["y"]))]).is_err());
    assert!(Batch::from_columns([("a", text(&["x"])), ("b", text(&[]))]).is_err());
}

#[test]
fn a_column_is_found_in_any_letter_case_or_suggested() {
    let batch = batch_of(&[1]);
    assert_eq!(batch.schema().find("PAIR").unwrap(), 1);
    assert_eq!(batch.column("nseted").unwrap_err().hint(), Some("did you mean \"nested\"?"));
}

#[cfg(feature = "rayon")]
#[test]
fn splits_are_a_parallel_iterator_that_keeps_the_order() {
    use feedline_columns::io::rayon::prelude::*;
    use feedline_columns::{ParallelSource, Result};

    let ids: Vec<i64> = (0..100_000).collect();
    let batch = Batch::from_columns([("id", Column::scalars(ids.clone()))]).unwrap();
    let (source, context): (&dyn Source, _) = (&batch, Context::new().with_threads(3));
    let batches = source.par_splits(7, &context).unwrap().flatten_iter();
    let batches = context.install(|| batches.collect::<Result<Vec<_>>>()).unwrap();
    let read = batches.iter().flat_map(|batch| batch.columns()[0].as_slice::<i64>().unwrap());
    assert!(batches.len() >= 7 && read.eq(&ids));
}
