//! What fuzzing found.

use feedline_columns::{Batch, Column, ErrorKind, FeatureMap, FeatureOptions, Result};

fn label_after_a_vector_of(width: usize) -> Result<Column> {
    let vector = Column::sparse(vec![1.0], vec![0], vec![0, 1], &[width])?;
    let batch = Batch::from_columns([("x", vector), ("y", Column::scalars(vec![2.0]))])?;
    FeatureMap::new(batch.schema(), &FeatureOptions::new())?.features(&batch)
}

#[test]
fn a_joined_vector_may_be_as_wide_as_an_index_allows_and_no_wider() {
    let widest = i64::MAX as usize;
    let joined = label_after_a_vector_of(widest - 1).unwrap();
    assert_eq!(joined.indices().unwrap()[..], [0, i64::MAX - 1]);
    assert_eq!(label_after_a_vector_of(widest).unwrap_err().kind(), ErrorKind::Limit);
}
