//! Inputs that once hung or crashed a reader.

use feedline_columns::Source;
use feedline_io::{Input, Limit};
use feedline_sparse_matrix::*;

use crate::support::context;

fn market(text: &str, context: &Context) -> Result<MatrixSource> {
    let text = format!("%%MatrixMarket matrix {text}");
    let input = Input::from_read_at("m", text.into_bytes())?;
    MatrixSource::open(input, &MatrixReadOptions::new(), context)
}

#[test]
fn a_scan_of_endless_empty_rows_gives_its_start_and_then_fails() {
    let context = context().with_limit(Limit::Cells, 1000);
    for text in [
        "coordinate real general\n1125899906842624 2 1\n1 1 1\n",
        "array real general\n1125899906842624 0\n",
    ] {
        let mut batches = market(text, &context).unwrap().batches(&context).unwrap();
        assert!(batches.next().unwrap().unwrap().rows() > 0);
        let error = batches.take(3).find_map(Result::err).unwrap();
        assert_eq!((error.kind(), error.position().file.as_deref()), (ErrorKind::Limit, Some("m")));
    }
}
