//! Columns as Arrow arrays.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn list_of(arrow: ArrowType) -> ArrowType {
    ArrowType::List(field("item", arrow))
}

#[test]
fn a_given_schema_is_met_exactly() {
    let matrix = Column::dense(vec![1u8, 2, 3, 4], 1, &[2, 2]).unwrap();
    let values = || Int64Array::from(vec![1, 2, 3, 4]);
    let flat = export_as(&matrix, list_of(ArrowType::Int64)).unwrap();
    assert_eq!(flat.as_ref(), &lists(values(), [0, 4], None));
    let nested = export_as(&matrix, list_of(list_of(ArrowType::Int64))).unwrap();
    assert_eq!(nested.as_ref(), &lists(lists(values(), [0, 2, 4], None), [0, 2], None));

    let words = with_null(Column::scalars(text(["a", "bc", "d"])), 2).slice(1..3);
    let small = export_as(&words, ArrowType::Utf8).unwrap();
    assert_eq!(small.as_ref(), &StringArray::from(vec![Some("bc"), None]));
}

#[test]
fn what_does_not_fit_is_refused() {
    let numbers = Column::scalars(vec![1i64, 300]);
    assert_fails(export_as(&numbers, ArrowType::Int8), ErrorKind::Value, Some(1));
    for arrow in [ArrowType::Utf8, ArrowType::Date32, spark_matrix_type()] {
        assert_fails(export_as(&numbers, arrow), ErrorKind::Schema, None);
    }
    let holed = batch(with_null(numbers, 1));
    let required = Arc::new(ArrowSchema::new(vec![ArrowField::new("x", ArrowType::Int64, false)]));
    let converter = ToArrow::to_schema(holed.schema(), required, &Context::new()).unwrap();
    assert_fails(converter.convert(&holed), ErrorKind::Value, Some(1));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_slice_of_the_arrays_is_the_slice_of_the_batch(
        rows in prop::collection::vec(prop::option::of(0..4i64), 0..40),
        ends in (0..=40usize, 0..=40usize),
    ) {
        let (count, lengths) = (rows.len(), rows.iter().map(|row| row.unwrap_or(0)));
        let mut offsets = vec![0];
        lengths.clone().for_each(|length| offsets.push(offsets[offsets.len() - 1] + length));
        let (indices, total) = (Vec::from_iter(lengths.flat_map(|length| 0..length)), offsets[count]);
        let words = Values::Text((0..total).map(|at| at.to_string()).collect());
        let flags = Vec::from_iter((0..count * 6).map(|at| at % 5 == 0 && rows[at / 6].is_some()));
        let columns = [
            Column::dense(flags, count, &[3, 2]),
            Column::ragged(words.clone(), offsets.clone()),
            Column::ragged(words, Vec::from_iter(0..=total)).unwrap().nest(offsets.clone()),
            Column::sparse(Vec::from_iter(0..total), indices.clone(), offsets.clone(), &[4]),
            Column::sparse(Vec::from_iter(0..total as i16), indices, offsets, &[2, 2]),
        ];
        let validity: Validity = rows.iter().map(Option::is_some).collect();
        let columns = columns.map(|column| column.unwrap().with_validity(validity.clone()));
        let batch = Batch::from_columns(["a", "b", "c", "d", "e"].into_iter().zip(columns)).unwrap();

        let (start, end) = (ends.0.min(ends.1).min(count), ends.0.max(ends.1).min(count));
        let context = Context::new();
        let sliced = to_record_batch(&batch, &context).unwrap().slice(start, end - start);
        prop_assert_eq!(&sliced, &to_record_batch(&batch.slice(start..end), &context).unwrap());
        prop_assert_eq!(from_record_batch(&sliced, &context).unwrap(), batch.slice(start..end));
    }
}
