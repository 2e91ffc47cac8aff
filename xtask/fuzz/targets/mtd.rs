#![no_main]

use feedline::sparse_matrix::Metadata;
use feedline_fuzz::{seeds, target};

target!(seeds::vectors("sparse-matrix", &[".mtd"]), |case| {
    let metadata = Metadata::from_json(&String::from_utf8_lossy(case.data))?;
    let again = Metadata::from_json(&metadata.to_json()).unwrap();
    assert_eq!(
        (again.rows, again.columns, again.nnz),
        (metadata.rows, metadata.columns, metadata.nnz)
    );
    Ok(())
});
