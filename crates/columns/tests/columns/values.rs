use feedline_columns::ndarray::array;
use feedline_columns::sprs::CsMat;
use feedline_columns::{Column, Context, DataType, ErrorKind};

use crate::with_nulls;

#[test]
fn a_cast_keeps_the_value_or_fails() {
    let faithful = [
        (Column::scalars(vec![0.1f64]), Column::scalars(vec![0.1f32])),
        (Column::scalars(vec![f64::INFINITY]), Column::scalars(vec![f32::INFINITY])),
        (Column::scalars(vec![1i64 << 40]), Column::scalars(vec![(1u64 << 40) as f32])),
        (Column::scalars(vec![-3.0f32]), Column::scalars(vec![-3i8])),
        (Column::scalars(vec![true]), Column::scalars(vec![1.0f64])),
    ];
    for (from, to) in faithful {
        assert_eq!(from.cast(to.data_type()).unwrap(), to);
    }
    let unfaithful = [
        (Column::scalars(vec![0, (1i64 << 24) + 1]), DataType::F32),
        (Column::scalars(vec![0, u64::MAX]), DataType::F64),
        (Column::scalars(vec![0.0, 1e300]), DataType::F32),
        (Column::scalars(vec![0.0, 0.5]), DataType::I64),
        (Column::scalars(vec![0.0, f64::NAN]), DataType::I32),
        (Column::scalars(vec![0.0, 2f64.powi(63)]), DataType::I64),
        (Column::scalars(vec![0, -1i32]), DataType::U64),
        (Column::scalars(vec![0, 2u8]), DataType::Bool),
    ];
    for (from, to) in unfaithful {
        let error = from.cast(to).unwrap_err();
        assert_eq!((error.kind(), error.position().record), (ErrorKind::Value, Some(1)), "{to}");
        assert_eq!(from.cast_lossy(to).unwrap().1, 1);
        assert!(with_nulls(from, &[1]).cast(to).is_ok(), "what lies under a null is no value");
    }
}

#[test]
fn a_double_keeps_its_whole_part_in_float32() {
    let cast = |double: f64| Column::scalars(vec![double]).cast(DataType::F32);
    let gap = 2f64.powi(24);
    let rounded =
        [0.99999999, 2.9999999999, 1e-60, gap - 0.25, gap + 0.9, 1700000000.5, 1e19, 3e38];
    for double in rounded.into_iter().flat_map(|size| [size, -size]) {
        assert_eq!(cast(double).unwrap(), Column::scalars(vec![double as f32]));
    }
    let refused = [gap + 1.0, gap + 1.9, 123456789.0, 1700000030.5, 1699999999.5, 9e18, 4e38];
    for double in refused.into_iter().flat_map(|size| [size, -size]) {
        assert_eq!(cast(double).unwrap_err().kind(), ErrorKind::Value, "{double}");
    }
    assert!(cast(f64::NAN).is_ok());
    let error = cast(123456790.0).unwrap_err();
    assert_eq!(error.message(), "123456790.0 would become 123456792.0 as float32");
}

#[test]
fn arrays_go_in_and_out_with_no_copy() {
    let dense = array![[1.0f32, 2.0], [3.0, 4.0]];
    let (start, transposed) = (dense.as_ptr(), dense.t().to_owned());
    assert_eq!(Column::from(dense).as_matrix::<f32>().unwrap().as_ptr(), start);
    assert_eq!(Column::from(transposed).as_slice::<f32>().unwrap(), [1.0, 3.0, 2.0, 4.0]);

    let sparse = CsMat::new((2, 3), vec![0, 1, 2], vec![2, 0], vec![5.0f64, 6.0]);
    let start = sparse.data().as_ptr();
    let column = Column::from(sparse);
    let view = column.as_csr::<f64>().unwrap();
    assert_eq!((view.data().as_ptr(), view.get(0, 2)), (start, Some(&5.0)));
}

#[test]
fn an_array_cannot_hide_a_null() {
    let column = with_nulls(Column::scalars(vec![1.0f32, 2.0]), &[1]);
    assert_eq!(column.as_array::<f32>().unwrap_err().position().record, Some(1));
}

#[test]
fn repeated_indices_add_up_and_a_huge_shape_is_not_made_dense() {
    let sparse = |width| Column::sparse(vec![1, 2, 4], vec![2, 0, 2], vec![0, 3, 3], &[width]);
    let column = sparse(3).unwrap();
    assert!(column.as_csr::<i32>().is_err());
    assert_eq!(column.canonical().unwrap().as_csr::<i32>().unwrap().data(), [2, 5]);
    assert_eq!(column.to_dense(&Context::new()).unwrap(), array![[2, 0, 5], [0, 0, 0]].into());
    let error = sparse(1 << 40).unwrap().to_dense(&Context::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}
