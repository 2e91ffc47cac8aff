//! Spark's vectors and matrices.

use feedline_columns::arrow_60::arrow_array::cast::AsArray;

use super::*;

/// The type, size, indices and values of a vector.
type Vector<'a> = (i8, Option<i32>, Option<&'a [i32]>, &'a [f64]);

/// The structs with every field nullable, as pandas gives them.
fn vectors(rows: &[Vector]) -> StructArray {
    fn some<T: Copy>(items: &[T]) -> Vec<Option<T>> {
        items.iter().copied().map(Some).collect()
    }
    let indices = rows.iter().map(|row| row.2.map(some));
    let values = rows.iter().map(|row| Some(some(row.3)));
    let parts: Vec<(_, ArrayRef)> = vec![
        ("type", Arc::new(Int8Array::from_iter_values(rows.iter().map(|row| row.0)))),
        ("size", Arc::new(Int32Array::from_iter(rows.iter().map(|row| row.1)))),
        ("indices", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(indices))),
        ("values", Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(values))),
    ];
    parts.try_into().unwrap()
}

const DENSE: Vector = (1, None, None, &[1.0, 2.0]);

#[test]
fn vectors_are_dense_unless_one_is_sparse() {
    let dense = Column::dense(vec![1.0, 2.0, 1.0, 2.0f64], 2, &[2]);
    assert_eq!(import(vectors(&[DENSE, DENSE])).unwrap(), dense.unwrap());
    let ragged = Column::ragged(vec![1.0, 2.0, 3.0f64], vec![0, 2, 3]);
    assert_eq!(import(vectors(&[DENSE, (1, None, None, &[3.0])])).unwrap(), ragged.unwrap());

    let (context, rows) = (Context::new(), vectors(&[DENSE, (0, Some(5), Some(&[4]), &[3.0])]));
    let mixed = Column::sparse(vec![1.0, 2.0, 3.0f64], vec![0, 1, 4], vec![0, 2, 3], &[5]);
    assert_eq!(from_record_batch(&record_batch(rows), &context).unwrap(), batch(mixed.unwrap()));
    assert!(context.take_notes()[0].contains("differ in size"));
}

#[test]
fn a_later_sparse_vector_changes_the_schema() {
    let both = record_batch(vectors(&[DENSE, (0, Some(2), Some(&[1]), &[3.0])]));
    let (dense, sparse) = (both.slice(0, 1), both.slice(1, 1));
    let context = Context::new();
    let converter = |rows| {
        let first = from_record_batch(rows, &context).unwrap();
        FromArrow::new(dense.schema_ref(), first.schema(), &context).unwrap()
    };
    assert_fails(converter(&dense).convert(&sparse), ErrorKind::SchemaChanged, Some(0));
    let stored = Column::sparse(vec![1.0, 2.0f64], vec![0, 1], vec![0, 2], &[2]).unwrap();
    assert_eq!(converter(&sparse).convert(&dense).unwrap(), batch(stored));
}

#[test]
fn a_broken_vector_is_an_error_on_its_row() {
    let broken: [Vector; 6] = [
        (2, None, None, &[]),
        (0, None, Some(&[]), &[]),
        (0, Some(-1), Some(&[]), &[]),
        (0, Some(1), Some(&[1]), &[1.0]),
        (0, Some(2), Some(&[-1]), &[1.0]),
        (0, Some(2), None, &[1.0]),
    ];
    for row in broken {
        assert_fails(import(vectors(&[DENSE, row])), ErrorKind::Malformed, Some(1));
    }
}

#[test]
fn sparse_rows_go_out_in_sparks_order() {
    let column = Column::sparse(vec![1.0, 2.0, 4.0f32], vec![3, 0, 3], vec![0, 3], &[4]).unwrap();
    let array = export(&column);
    assert_eq!(*array.data_type(), spark_vector_type());
    let expected = Column::sparse(vec![2.0, 5.0f64], vec![0, 3], vec![0, 2], &[4]).unwrap();
    assert_eq!(import(array).unwrap(), expected);
}

#[test]
fn matrices_go_out_transposed_and_come_back() {
    let dense = Column::dense(Vec::from_iter((0..12).map(f64::from)), 2, &[2, 3]).unwrap();
    let sparse = Column::sparse(vec![8.0, 7.0f64], vec![2, 3], vec![0, 2, 2], &[2, 3]).unwrap();
    for column in [dense, with_null(sparse.clone(), 1)] {
        assert_eq!(import(export_as(&column, spark_matrix_type()).unwrap()).unwrap(), column);
    }
    let array = export_as(&sparse, spark_matrix_type()).unwrap();
    let first = |part: usize| array.as_struct().column(part).as_list::<i32>().value(0);
    assert_eq!(first(3).as_ref(), &Int32Array::from(vec![0, 1, 2]));
    assert_eq!(first(4).as_ref(), &Int32Array::from(vec![2, 0]));
    assert!(array.as_struct().column(6).as_boolean().value(0));
}
