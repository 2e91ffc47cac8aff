use feedline_columns::ndarray::array;
use feedline_columns::{Batch, Column, Context, DataType, ErrorKind, FeatureMap, FeatureOptions};

use crate::{text, with_nulls};

fn table() -> Batch {
    let columns = [
        ("age", with_nulls(Column::scalars(vec![30i64, 0]), &[1])),
        ("y", Column::scalars(vec![1i64, 0])),
        ("place", Column::from(array![[0.5f32, 0.0], [2.5, 3.5]])),
        ("words", Column::sparse(vec![7.0f32], vec![9], vec![0, 0, 1], &[10]).unwrap()),
        ("name", text(&["a", "b"])),
    ];
    Batch::from_columns(columns).unwrap()
}

fn map(options: FeatureOptions) -> FeatureMap {
    FeatureMap::new(table().schema(), &options.without("name")).unwrap()
}

#[test]
fn columns_are_laid_side_by_side_and_a_null_is_a_counted_nan() {
    let map = map(FeatureOptions::new().label("Y").without("words").data_type(DataType::F32));
    let features = map.features(&table()).unwrap();
    assert_eq!(
        format!("{:?}", features.as_slice::<f32>().unwrap()),
        "[30.0, 0.5, 0.0, NaN, 2.5, 3.5]"
    );
    assert_eq!(map.label(&table(), DataType::F32).unwrap(), Some(Column::scalars(vec![1f32, 0.])));
    let context = Context::new();
    map.report(&context);
    assert_eq!(context.take_notes(), ["missing values written as NaN: 1"]);
}

#[test]
fn sparse_stays_sparse() {
    let features = map(FeatureOptions::new().without("age")).features(&table()).unwrap();
    let (values, indices) = (vec![1.0, 0.5, 2.5, 3.5, 7.0], vec![0, 1, 1, 2, 12]);
    assert_eq!(features, Column::sparse(values, indices, vec![0, 2, 5], &[13]).unwrap());
}

#[test]
fn what_cannot_be_carried_over_names_its_column() {
    let batch = table();
    let integers = FeatureOptions::new().without("place").data_type(DataType::I32);
    let cases = [
        (FeatureMap::new(batch.schema(), &FeatureOptions::new()).unwrap_err(), "name", None),
        (
            map(FeatureOptions::new().label("age")).label(&batch, DataType::F32).unwrap_err(),
            "age",
            Some(1),
        ),
        (map(integers).features(&batch).unwrap_err(), "age", Some(1)),
    ];
    for (error, column, record) in cases {
        assert_eq!(
            (error.position().column.as_deref(), error.position().record),
            (Some(column), record)
        );
        assert!(
            matches!(error.kind(), ErrorKind::Schema | ErrorKind::Value) && error.hint().is_some()
        );
    }
}

#[test]
fn a_weight_or_a_qid_does_not_join_the_vector_beside_it() {
    for name in ["weight", "qid"] {
        let with = |features| {
            Batch::from_columns([("features", features), (name, Column::scalars(vec![2i64]))])
                .unwrap()
        };
        let (vector, scalar) = (with(array![[1.0, 2.0]].into()), with(Column::scalars(vec![1.0])));
        let error = FeatureMap::new(vector.schema(), &FeatureOptions::new()).unwrap_err();
        assert_eq!(error.position().column.as_deref(), Some(name));
        assert!(FeatureMap::new(vector.schema(), &FeatureOptions::new().without(name)).is_ok());
        assert!(FeatureMap::new(scalar.schema(), &FeatureOptions::new()).is_ok());
    }
}
