//! Structs, maps and null items.

use feedline_columns::{Batch, BatchBuilder, Column, Context, DataType, Flattening, Validity};

use crate::{text, with_nulls};

fn structs<const N: usize>(fields: [(&str, Column); N]) -> Column {
    Column::structs(Batch::from_columns(fields).unwrap())
}

/// `[[{a, 1.0}, null], [], [{c, null}]]`, and a struct that is null in the second row.
fn chats() -> Batch {
    let scores = with_nulls(Column::scalars(vec![1.0, 0.0, 0.0]), &[2]);
    let turns = with_nulls(structs([("role", text(&["a", "", "c"])), ("score", scores)]), &[1]);
    let born = text(&["2000-01-01", "2001-01-01", "2002-01-01"]).cast(DataType::Date).unwrap();
    let tags = Column::maps(text(&["k"]), Column::scalars(vec![7i64]), vec![0, 0, 0, 1]).unwrap();
    let user = with_nulls(structs([("born.on", born), ("tags", tags)]), &[1]);
    Batch::from_columns([("turns", turns.nest(vec![0, 2, 2, 3]).unwrap()), ("user", user)]).unwrap()
}

#[test]
fn rows_are_cut_picked_and_joined_with_their_nulls() {
    let all = chats();
    let mut builder = BatchBuilder::new(all.schema());
    for row in [2, 0, 1, 0] {
        builder.push(&all.slice(row..row + 1)).unwrap();
    }
    let joined = builder.finish().unwrap();
    assert_eq!(joined, all.take(&[2, 0, 1, 0]));
    assert_eq!(joined.columns()[0].item_validity(0), Some(&Validity::from_nulls(5, [2, 4])));
    assert_eq!(all.schema()[1].describe(), "{born.on: date, tags: map from text to int64}");
    let nulls = all.schema().iter().map(|field| Column::nulls(field, 2));
    Batch::new(all.schema().clone(), nulls.collect(), 2).unwrap();
}

#[test]
fn a_dotted_name_leads_through_structs_and_lists() {
    let all = chats();
    let path = all.schema().find_path("Turns.score").unwrap();
    let scores = with_nulls(Column::scalars(vec![1.0, 0.0, 0.0]), &[1, 2]);
    assert_eq!(path.column(&all).unwrap(), scores.nest(vec![0, 2, 2, 3]).unwrap());
    assert_eq!(*path.field(), path.column(&all).unwrap().field("turns.score"));
    let born = all.schema().find_path("user.born.on").unwrap();
    assert_eq!(born.column(&all).unwrap().first_null(), Some(1));
    let error = all.schema().find_path("user.tags.vlaue").unwrap_err();
    assert_eq!(error.hint(), Some("did you mean \"user.tags.value\"?"));
}

#[test]
fn flat_targets_get_dotted_names_and_stand_ins_or_an_error() {
    let (all, context) = (chats(), Context::new());
    let flattening = Flattening::new(all.schema(), |_| false, &context).unwrap();
    let names = Vec::from_iter(flattening.schema().iter().map(|field| &field.name));
    assert_eq!(
        names,
        ["turns.role", "turns.score", "user.born.on", "user.tags.key", "user.tags.value"]
    );
    let error = flattening.apply(&all).unwrap_err();
    assert_eq!(error.position().column.as_deref(), Some("turns.role"));
    let flat = flattening.apply(&all.slice(1..3)).unwrap();
    assert!(flat.columns()[1].as_slice::<f64>().unwrap()[0].is_nan());
    assert_eq!(flat.columns()[2], with_nulls(text(&["", "2002-01-01"]), &[0]));
    let keeping = Flattening::new(all.schema(), |_| true, &context).unwrap();
    assert_eq!(keeping.schema()[2].data_type, DataType::Date);
}
