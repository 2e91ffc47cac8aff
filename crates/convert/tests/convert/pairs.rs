//! Every format to every other.

use feedline_columns::ndarray::{Array2, array};
use feedline_columns::{Batch, Column, DataType, FeatureMap, FeatureOptions};
use feedline_convert::{FormatName, Result, WriteOptions};

use crate::{Folder, context, convert, read, table_formats, write};

fn samples() -> [(&'static str, Batch); 5] {
    let sparse = Column::sparse(vec![1.5f32, -2.0, 3.0], vec![1, 39, 0], vec![0, 2, 2, 3], &[40]);
    let special =
        array![[f32::NAN, f32::INFINITY, 1e-45], [f32::MAX, f32::NEG_INFINITY, -16777216.0]];
    let features = [
        ("dense", array![[1.0f32, 0.0, 0.1], [-4.0, 5.5, 6.0]].into()),
        ("sparse", sparse.unwrap()),
        ("empty", Array2::<f32>::zeros((0, 3)).into()),
        ("one row", array![[7.0f32, 8.0]].into()),
        ("special values", special.into()),
    ];
    features.map(|(name, features): (_, Column)| {
        let labels =
            Column::scalars(Vec::from_iter((0..features.rows()).map(|row| row as f32 + 1.0)));
        (name, Batch::from_columns([("features", features), ("label", labels)]).unwrap())
    })
}

/// Each row's features and then its label, whichever columns they are in.
fn numbers(batch: &Batch) -> Result<Vec<String>> {
    if batch.rows() == 0 {
        return Ok(Vec::new());
    }
    let options = FeatureOptions::new().data_type(DataType::F32);
    let all = FeatureMap::new(batch.schema(), &options)?.features(batch)?.to_dense(&context())?;
    Ok(all.as_matrix::<f32>()?.outer_iter().map(|row| format!("{:?}", row.to_vec())).collect())
}

#[test]
fn every_pair_of_formats_carries_every_kind_of_data() {
    let mut faults = Vec::new();
    for (name, batch) in samples() {
        let folder = Folder::new();
        for from in table_formats() {
            let first = folder.path(&format!("first.{from}"));
            write(&batch, &first, &WriteOptions::new().format(from)).unwrap();
            for to in table_formats() {
                let second = folder.path(&format!("from-{from}.{to}"));
                // A matrix has lost the label's name, and LIBSVM cannot do without one.
                let options = match (to, read(&first).unwrap().columns().len()) {
                    (FormatName::LIBSVM, 1) => WriteOptions::new().label("last"),
                    _ => WriteOptions::new(),
                };
                let carried = convert(&first, &second, &options.format(to))
                    .and_then(|rows| Ok((rows as usize, numbers(&read(&second)?)?)));
                if carried.as_ref().ok() != Some(&(batch.rows(), numbers(&batch).unwrap())) {
                    faults.push(format!("{name}, {from} to {to}: {carried:?}"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn sparse_stays_sparse_in_every_format_that_can_hold_it() {
    let (folder, width) = (Folder::new(), 2_000_000_000);
    let features = Column::sparse(vec![2.0f32], vec![width as i64 - 1], vec![0, 0, 1], &[width]);
    let batch = Batch::from_columns([("features", features.unwrap())]).unwrap();
    let mut last = folder.path("start.pbr");
    write(&batch, &last, &WriteOptions::new()).unwrap();
    for format in
        table_formats().filter(|format| ![FormatName::CSV, FormatName::NPY].contains(format))
    {
        let next = folder.path(&format!("next.{format}"));
        let mut options = WriteOptions::new().format(format);
        #[cfg(feature = "libsvm")]
        if format == FormatName::LIBSVM {
            let labels = feedline_tables::libsvm::LibsvmWriteOptions::new().zero_labels(true);
            options = options.with(&labels).unwrap();
        }
        convert(&last, &next, &options).unwrap();
        let features = read(&next).unwrap().column("features").unwrap().cast(DataType::F32);
        assert_eq!(&features.unwrap(), batch.column("features").unwrap(), "{format}");
        last = next;
    }
    for name in ["dense.csv", "dense.npy"] {
        let error = convert(&last, folder.path(name), &WriteOptions::new()).unwrap_err();
        assert_eq!(error.kind(), feedline_convert::ErrorKind::Limit);
    }
}

#[test]
fn text_is_carried_or_refused_by_name() {
    let folder = Folder::new();
    let table = folder.file("table.csv", "name,size\n\"a,\"\"b\n\",1\né,\n");
    for format in table_formats() {
        let path = folder.path(&format!("out.{format}"));
        match convert(&table, &path, &WriteOptions::new().format(format)) {
            Ok(_) => {
                let names = read(&path).unwrap().column("name").unwrap().cast(DataType::Text);
                assert_eq!(&names.unwrap(), read(&table).unwrap().column("name").unwrap());
            }
            Err(error) => {
                assert_eq!(error.position().column.as_deref(), Some("name"), "{format}: {error}");
                assert!(error.hint().unwrap().contains("columns") && !path.exists());
            }
        }
    }
}

#[test]
fn a_label_is_taken_out_of_a_matrix_by_its_position() {
    let folder = Folder::new();
    let dense = Column::from(array![[1.0, 2.0, 3.0], [4.0, 0.0, 0.0]]);
    let sparse = Column::sparse(vec![3.0, 2.0, 1.0, 4.0], vec![2, 1, 0, 0], vec![0, 3, 4], &[3]);
    for (name, features) in [("in.npy", dense), ("in.npz", sparse.unwrap())] {
        let batch = Batch::from_columns([("features", features)]).unwrap();
        write(&batch, folder.path(name), &WriteOptions::new()).unwrap();
        let to_libsvm = |label| {
            convert(folder.path(name), folder.path("out.svm"), &WriteOptions::new().label(label))
        };
        assert_eq!(to_libsvm("2").unwrap(), 2);
        assert_eq!(folder.text("out.svm").replace(".0", ""), "2 1:1 2:3\n0 1:4\n");
        assert!(to_libsvm("0").is_err() && to_libsvm("4").is_err());
    }
}
