use std::sync::Arc;

use feedline_ops::columns::{Batch, Column, Convention, Scan, Schema, Strings, Validity, Values};
use feedline_ops::io::{Context, ErrorKind, Result, Split};
use feedline_ops::{Source, exclude, filter, group, limit, rename, sample, select, shuffle, skip};

/// Every 5,000th name is longer than a batch.
fn table(rows: usize) -> Batch {
    let name = |row: usize| "n".repeat(if row % 5000 == 4999 { 300_000 } else { row % 40 });
    let names = Column::scalars(Values::Text(Strings::from_iter((0..rows).map(name))));
    let names = names.with_validity(Validity::from_nulls(rows, (0..rows).step_by(40)));
    let ids = Column::scalars(Vec::from_iter(0..rows as i64));
    Batch::from_columns([("id", ids), ("name", names)]).unwrap()
}

fn ids(source: &dyn Source, split: &Split) -> Vec<i64> {
    let batches = source.scan(split, &Context::new()).unwrap().batches(&Context::new());
    let ids = |batch: Batch| batch.column("id").unwrap().as_slice().unwrap().to_vec();
    batches.map(Result::unwrap).flat_map(ids).collect()
}

#[test]
fn stages_stack_in_any_order() {
    let (table, context) = (table(10), Context::new());
    let shuffled = shuffle(&table, 7, &context).unwrap();
    assert_eq!(ids(&*shuffled, &Split::ALL), [9, 1, 5, 6, 0, 7, 4, 8, 3, 2]);
    let first = select(limit(shuffled, 3), &["name", "id"]).unwrap();
    let expected = table.take(&[9, 1, 5]).columns().iter().rev().cloned().collect::<Vec<_>>();
    assert_eq!(first.read_all(&context).unwrap().columns(), expected);
    assert_eq!(first.known_rows(), Some(3));

    let no_columns = select(limit(&table, 4), &[] as &[&str]).unwrap();
    assert_eq!(shuffle(no_columns, 1, &context).unwrap().count_rows(&context).unwrap(), 4);
    assert_eq!(shuffle(limit(&table, 0), 1, &context).unwrap().count_rows(&context).unwrap(), 0);
    assert!(select(&table, &["absent"]).is_err());
}

#[test]
fn a_shuffle_gives_the_same_batches_at_any_budget_and_threads() {
    let table = table(30_000);
    let batches = [(1, 1 << 30), (3, 0), (2, 2 << 20)].map(|(threads, memory)| {
        let context = Context::new().with_threads(threads).with_memory(memory);
        let batches = shuffle(&table, 3, &context).unwrap().batches(&context).unwrap();
        batches.collect::<Result<Vec<_>>>().unwrap()
    });
    assert!(batches[0] == batches[1] && batches[0] == batches[2] && batches[0].len() > 5);
    let mut seen = Vec::new();
    for batch in &batches[0] {
        let ids: &[i64] = batch.column("id").unwrap().as_slice().unwrap();
        let rows = Vec::from_iter(ids.iter().map(|&id| id as usize));
        assert!(*batch == table.take(&rows));
        seen.extend(rows);
    }
    seen.sort_unstable();
    assert!(seen.into_iter().eq(0..30_000));
}

#[test]
fn the_splits_of_each_stage_hold_its_rows_once_and_in_order() {
    let (table, context) = (table(3000), Context::new().with_memory(0));
    let shuffled = shuffle(&table, 1, &context).unwrap();
    let filtered = filter(&table, &"name like 'nnn%'".parse().unwrap()).unwrap();
    let stacked = skip(sample(Arc::clone(&filtered), 0.5, 3).unwrap(), 700);
    let others = [limit(&table, 2000), select(&table, &["id"]).unwrap(), skip(&table, 1300)];
    for stage in [shuffled, filtered, stacked].into_iter().chain(others) {
        let splits = stage.splits(5, &context).unwrap();
        let sent = splits.iter().map(|split| split.to_string().parse().unwrap());
        let mut parts = Vec::from_iter(sent.rev().map(|split| ids(&*stage, &split)));
        parts.reverse();
        assert_eq!((parts.len(), parts.concat()), (5, ids(&*stage, &Split::ALL)));
    }
}

#[test]
fn a_sample_goes_by_seed_and_row_number_alone() {
    let (large, small) = (table(4000), table(40));
    let picked = |table, fraction, seed| ids(&*sample(table, fraction, seed).unwrap(), &Split::ALL);
    let (tenth, half) = (picked(&large, 0.1, 1), picked(&large, 0.5, 1));
    assert!((340..460).contains(&tenth.len()) && (1900..2100).contains(&half.len()));
    assert!(tenth.iter().all(|id| half.contains(id)) && tenth != picked(&large, 0.1, 2));
    assert!(tenth.starts_with(&picked(&small, 0.1, 1)));
    assert_eq!(picked(&small, 0.2, 1), [2, 7, 13, 16, 22, 25, 26, 35]); // In every release.
    assert_eq!((picked(&small, 0.0, 1).len(), picked(&small, 1.0, 1).len()), (0, 40));
    assert!([-0.1, 10.0, f64::NAN].into_iter().all(|wrong| sample(&small, wrong, 1).is_err()));
}

#[test]
fn skipping_keeps_the_length_and_random_access() {
    let table = table(10);
    let rest = skip(&table, 7);
    assert_eq!((ids(&*rest, &Split::ALL), rest.known_rows()), (vec![7, 8, 9], Some(3)));
    assert!(rest.take_rows(&[2, 0]).unwrap().unwrap() == table.take(&[9, 7]));
    assert!(rest.take_rows(&[3]).unwrap().is_err());
}

#[test]
fn columns_are_left_out_and_renamed() {
    let table = table(3);
    let names = |source: Arc<dyn Source + '_>| {
        Vec::from_iter(source.schema().iter().map(|field| field.name.clone()))
    };
    assert_eq!(names(exclude(&table, &["ID"]).unwrap()), ["name"]);
    assert_eq!(names(rename(&table, &[("id", "name"), ("name", "id")]).unwrap()), ["name", "id"]);
    assert!(exclude(&table, &["absent"]).is_err() && rename(&table, &[("id", "name")]).is_err());
}

#[test]
fn a_field_is_left_out_of_its_struct() {
    let lists_of = |fields: Batch| {
        let lists = Column::structs(fields).nest(vec![0, 2, 2, 3]).unwrap();
        Batch::from_columns([("users", lists.with_validity(Validity::from_nulls(3, [1])))]).unwrap()
    };
    let (context, whole) = (Context::new(), lists_of(table(3)));
    let ids = select(&table(3), &["id"]).unwrap().read_all(&context).unwrap();
    assert!(exclude(&whole, &["users.name"]).unwrap().read_all(&context).unwrap() == lists_of(ids));
    assert!(exclude(&whole, &["users.name", "users.id"]).unwrap().schema().is_empty());
}

#[test]
fn groups_keep_the_order_of_their_rows_at_any_budget() {
    let table = table(12_000);
    let name = |id: &i64| (id * id % 7).to_string();
    for memory in [0, 1 << 30] {
        let context = Context::new().with_memory(memory);
        let names_of =
            move |batch: &Batch| Ok(batch.columns()[0].as_slice()?.iter().map(name).collect());
        let groups = group(&table, vec![0, 1], names_of, |_| Ok(()), &context).unwrap();
        assert!(groups.iter().map(|group| &group.name[..]).eq([b"0", b"1", b"4", b"2"]));
        for group in groups {
            let expected =
                Vec::from_iter((0..12_000).filter(|id| name(id).as_bytes() == group.name));
            let ids =
                |batch: Result<Batch>| batch.unwrap().columns()[0].as_slice().unwrap().to_vec();
            let found: Vec<i64> = group.scan.batches(&context).flat_map(ids).collect();
            assert_eq!((group.rows as usize, found), (expected.len(), expected));
        }
    }
}

#[test]
fn a_limit_refuses_rows_beyond_it() {
    let (table, context) = (table(10), Context::new());
    let first = limit(&table, 4);
    assert!(first.take_rows(&[3, 0]).unwrap().unwrap() == table.take(&[3, 0]));
    assert_eq!(first.take_rows(&[4]).unwrap().unwrap_err().kind(), ErrorKind::Usage);
    assert!(first.scan(&table.splits(2, &context).unwrap()[1], &context).is_err());
}

#[test]
fn stages_keep_conventions_and_each_setting_changes_the_fingerprint() {
    struct Stored(Batch);

    impl Source for Stored {
        fn schema(&self) -> &Schema {
            self.0.schema()
        }

        fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
            self.0.scan(split, context)
        }

        fn conventions(&self) -> Vec<Convention> {
            Vec::from_iter(Convention::settled("decimal_comma", None, Some(true)))
        }

        fn fingerprint(&self) -> Result<Option<u64>> {
            Ok(Some(1))
        }
    }

    let stored: Arc<dyn Source> = Arc::new(Stored(table(10)));
    let shuffled = |seed| shuffle(&*stored, seed, &Context::new()).unwrap();
    let selected = |name| select(&*stored, &[name]).unwrap();
    let (one, two) = (limit(&*stored, 1), limit(&*stored, 2));
    let stages = [one, two, shuffled(1), shuffled(2), selected("id"), selected("name")];
    assert!(stages.iter().all(|stage| stage.conventions() == stored.conventions()));
    let prints = stages.iter().chain([&stored]).map(|stage| stage.fingerprint().unwrap().unwrap());
    assert_eq!(std::collections::HashSet::<u64>::from_iter(prints).len(), 7);
}
