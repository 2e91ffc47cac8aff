//! Where the layouts agree, the memory is the same.

use feedline_columns::arrow_60::arrow_array::cast::AsArray;

use super::*;

fn floats(array: &dyn Array) -> *const f64 {
    array.as_primitive::<Float64Type>().values().as_ptr()
}

fn start(column: &Column) -> *const f64 {
    column.values().as_slice().unwrap().as_ptr()
}

fn there_and_back(column: &Column) -> (ArrayRef, Column) {
    let context = Context::new();
    let rows = to_record_batch(&batch(column.clone()), &context).unwrap();
    let back = from_record_batch(&rows, &context).unwrap().into_columns().remove(0);
    assert_eq!(&back, column);
    (rows.column(0).clone(), back)
}

#[test]
fn numbers_are_shared_in_every_layout() {
    let values = Values::from(vec![1.0f64, 2.0, 3.0, 4.0, 5.0, 6.0]);
    type Inner = fn(&ArrayRef) -> &ArrayRef;
    let cases: [(_, Inner); 5] = [
        (Ok(Column::scalars(values.clone())), |array| array),
        (Column::dense(values.clone(), 3, &[2]), |array| array.as_fixed_size_list().values()),
        (Column::dense(values.clone(), 3, &[1, 2]), |array| array.as_fixed_size_list().values()),
        (Column::ragged(values.clone(), vec![0, 1, 1, 6]), |array| array.as_list::<i64>().values()),
        (Column::sparse(values, Vec::from_iter(0..6), vec![0, 1, 1, 6], &[9]), |array| {
            array.as_struct().column(3).as_list::<i32>().values()
        }),
    ];
    for (column, inner) in cases {
        let column = column.unwrap();
        for column in [column.slice(1..3), with_null(column.clone(), 1), column] {
            let (array, back) = there_and_back(&column);
            assert_eq!([floats(inner(&array)), start(&back)], [start(&column); 2]);
        }
    }
}

#[test]
fn offsets_indices_and_strings_are_shared() {
    let words = Column::ragged(text(["a", "bc", ""]), vec![0, 1, 3]).unwrap();
    let (array, back) = there_and_back(&words);
    let (lists, offsets) = (array.as_list::<i64>(), words.offsets()[0].as_ptr());
    assert_eq!([lists.offsets().as_ptr(), back.offsets()[0].as_ptr()], [offsets; 2]);
    let parts = |column: &Column| {
        let strings = column.values().as_strings().unwrap();
        (strings.offsets().as_ptr(), strings.bytes().as_ptr())
    };
    let strings = lists.values().as_string::<i64>();
    let lent = (strings.offsets().as_ptr(), strings.values().as_ptr());
    assert_eq!([lent, parts(&back)], [parts(&words); 2]);

    let small = StringArray::from(vec!["a", "bc"]);
    assert_eq!(parts(&import(small.clone()).unwrap()).1, small.values().as_ptr());

    let wide = Column::sparse(vec![1i64], vec![1 << 40], vec![0, 1], &[1 << 41]).unwrap();
    let indices = |column: &Column| column.indices().unwrap().as_ptr();
    assert_eq!(indices(&there_and_back(&wide).1), indices(&wide));
}

#[test]
fn sliced_lists_of_one_length_become_dense_in_place() {
    let values = Float64Array::from_iter_values((0..7).map(f64::from));
    let column = import(lists(values.clone(), [0, 1, 3, 5, 7], None).slice(1, 2)).unwrap();
    assert_eq!(column, Column::dense(vec![1.0, 2.0, 3.0, 4.0f64], 2, &[2]).unwrap());
    assert_eq!(start(&column), values.values()[1..].as_ptr());
}

#[test]
fn an_array_outlives_its_column() {
    let array = export(&Column::scalars(Vec::from_iter(0..100_000i64)));
    drop(vec![-1i64; 100_000]);
    assert!(array.as_primitive::<Int64Type>().values().iter().copied().eq(0..100_000));
}
