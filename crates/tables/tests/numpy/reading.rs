//! Files that NumPy and SciPy wrote, and large ones.

use feedline_columns::{Batch, Column, DataType, Source, Validity, Values};
use feedline_io::{Context, ErrorKind, InputSet};
use feedline_tables::numpy::{
    NpyReadOptions, NpySource, NpzReadOptions, NpzSource, sniff_npy, sniff_npz,
};

use crate::{
    dense, features, file, grid, integers, matrix, npy, npz, open, pipe, read, text, vector,
};

fn check(name: &str, wanted: &Batch) {
    let bytes = vector(name);
    assert_eq!((sniff_npy(&bytes), sniff_npz(&bytes)), (name.ends_with('y'), name.ends_with('z')));
    for input in [file(name, &bytes), pipe(name, &bytes)] {
        // NaN and -0.0 are compared as they print.
        assert_eq!(format!("{:?}", read(input).unwrap()), format!("{wanted:?}"), "{name}");
    }
}

#[test]
fn reads_arrays() {
    let halves =
        [-0.0, 2f32.powi(-24), 2f32.powi(-14), 65504.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let bytes = [&b""[..], b"\0\xff", b"abc"];
    let cases = [
        ("matrix.npy", grid()),
        ("version_2.npy", grid()),
        ("vector.npy", Column::scalars(vec![true, false, true])),
        ("scalar.npy", Column::scalars(vec![2.5])),
        ("no_rows.npy", dense(Vec::<i16>::new(), &[0, 3])),
        ("no_columns.npy", dense(Vec::<u8>::new(), &[2, 0])),
        ("cube_fortran.npy", dense(Vec::from_iter(0..24i32), &[2, 3, 4])),
        ("halves.npy", Column::scalars(halves.to_vec())),
        ("complex.npy", dense(vec![1f32, 2., 3., -4.], &[2, 2])),
        (
            "times.npy",
            Column::scalars(vec![86_400i64, 0])
                .cast("timestamp[s]".parse().unwrap())
                .unwrap()
                .with_validity(Validity::from_nulls(2, [1])),
        ),
        ("text.npy", text(&["", "a\0b", "é😀"])),
        ("bytes.npy", Column::scalars(Values::Bytes(bytes.into_iter().collect()))),
    ];
    for (name, column) in cases {
        check(name, &features(column));
    }
    let python_2 = npy("u'|u1'", false, "(1L, 2L)", &[7, 8]);
    assert_eq!(read(file("old.npy", &python_2)).unwrap(), features(dense(vec![7u8, 8], &[1, 2])));
}

#[test]
fn reads_every_numeric_type_in_both_byte_orders() {
    use DataType::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    let names = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"];
    let columns =
        [I8, I16, I32, I64, U8, U16, U32, U64, F32, F32, F64].map(|to| grid().cast(to).unwrap());
    let wanted = Batch::from_columns(names.into_iter().zip(columns)).unwrap();
    check("types_little.npz", &wanted);
    check("types_big.npz", &wanted);
}

#[test]
fn reads_structured_arrays() {
    let (id, name) = (Column::scalars(vec![1u8, 2]), text(&["ab", "c"]));
    let wanted = Batch::from_columns([
        ("id", id.clone()),
        ("größe", Column::scalars(vec![0.5, 1.5])),
        ("name", name.clone()),
        ("point", dense(vec![1i16, 2, 3, 4], &[2, 2])),
        ("inner.flag", Column::scalars(vec![true, false])),
        ("inner.count", Column::scalars(vec![7i32, 8])),
    ]);
    check("structured.npy", &wanted.unwrap());
    let one = |value: i8| Column::scalars(vec![value]);
    check("version_3.npy", &Batch::from_columns([("温度", one(1)), ("it's\t\\", one(2))]).unwrap());
    check(
        "records.npz",
        &Batch::from_columns([("row.id", id.clone()), ("row.name", name.clone())]).unwrap(),
    );

    let (options, context) = (NpyReadOptions::new().columns(["NAME", "id"]), Context::new());
    let source = NpySource::open(file("s", &vector("structured.npy")), &options, &context).unwrap();
    assert_eq!(
        source.read_all(&context).unwrap(),
        Batch::from_columns([("name", name), ("id", id)]).unwrap()
    );
}

#[test]
fn reads_archives_however_they_are_packed() {
    let columns =
        [("x", grid()), ("y", Column::scalars(vec![7i64, 8])), ("name", text(&["a", "bc"]))];
    let wanted = Batch::from_columns(columns).unwrap();
    for name in ["table.npz", "table_deflated.npz", "table_zip64.npz", "table_streamed.npz"] {
        check(name, &wanted);
    }
}

#[test]
fn reads_scipy_matrices() {
    let context = Context::new();
    let sparse = |shape: &[usize]| {
        let values = vec![1f32, 2., 3., 4., 5., 6.];
        Column::sparse(values, vec![1, 3, 0, 3, 1, 2], vec![0, 2, 2, 4, 6], shape).unwrap()
    };
    for name in ["csr", "csr_array", "csc", "coo", "coo_repeats", "dia"] {
        check(&format!("{name}.npz"), &features(sparse(&[4])));
    }
    check("coo_cube.npz", &features(sparse(&[2, 2])));
    check("coo_vector.npz", &features(sparse(&[4]).slice(0..1)));
    check("csr_vector.npz", &features(sparse(&[4]).slice(0..1)));
    let blocks = read(file("bsr.npz", &vector("bsr.npz"))).unwrap();
    assert_eq!(
        blocks.columns()[0].to_dense(&context).unwrap(),
        sparse(&[4]).to_dense(&context).unwrap()
    );
}

#[test]
fn sorts_a_matrix_that_is_larger_than_the_budget() {
    let cells = Vec::from_iter((0..40_000).map(|at| at * 7919 % 40_000));
    let [rows, columns] = [|c| c / 8, |c| c % 8]
        .map(|of: fn(i64) -> i64| Vec::from_iter(cells.iter().copied().map(of)));
    let bytes = matrix(
        "coo",
        &[("shape", &[5000, 8]), ("row", &rows), ("col", &columns), ("data", &cells)],
    );
    let context = Context::new().with_memory(0);
    let batch = open(file("m.npz", &bytes), &context).unwrap().read_all(&context).unwrap();
    assert_eq!(
        batch.columns()[0].to_dense(&context).unwrap(),
        dense(Vec::from_iter(0..40_000i64), &[5000, 8])
    );
}

#[test]
fn refuses_pickles_and_uneven_arrays_unless_they_are_left_out() {
    for name in ["pickle.npy", "long_double.npy", "uneven.npz"] {
        assert_eq!(read(file(name, &vector(name))).unwrap_err().kind(), ErrorKind::Unsupported);
    }
    let context = Context::new();
    let choose = |names: &[&str]| {
        let options = NpzReadOptions::new().columns(names.iter().copied());
        NpzSource::open(file("u", &vector("uneven.npz")), &options, &context)?.read_all(&context)
    };
    assert_eq!(choose(&["test"]).unwrap().rows(), 1);
    assert!(choose(&["train", "test"]).unwrap_err().hint().unwrap().contains("`columns=`"));
}

#[test]
fn joins_inputs_by_name_and_widens_their_types() {
    let first = file("a.npz", &npz(&[("x", integers(&[1])), ("y", integers(&[2]))]));
    let half = npy("'<f2'", false, "(1,)", &[0, 0x38]);
    let second = file("b.npz", &npz(&[("y", half), ("x", integers(&[3]))]));
    let wanted = [("x", Column::scalars(vec![1i64, 3])), ("y", Column::scalars(vec![2.0, 0.5]))];
    assert_eq!(
        read(InputSet::from_iter([first.clone(), second])).unwrap(),
        Batch::from_columns(wanted).unwrap()
    );
    let error = read(InputSet::from_iter([first, file("c.npz", &npz(&[("x", integers(&[1]))]))]))
        .unwrap_err();
    assert_eq!(error.to_string(), "c.npz: column \"y\": expected int64 as in a.npz, found none");
}

#[test]
fn splits_and_takes_rows_in_both_orders() {
    let context = Context::new().with_threads(3);
    for (rows, width, is_fortran) in
        [(30_000, 3, false), (30_000, 3, true), (5, 70, true), (1100, 20, true)]
    {
        let stored = |at: usize| if is_fortran { at % rows * width + at / rows } else { at };
        let data: Vec<u8> =
            (0..rows * width).flat_map(|at| (stored(at) as u32).to_le_bytes()).collect();
        let bytes = npy("'<u4'", is_fortran, &format!("({rows}, {width})"), &data);
        let wanted = features(dense(Vec::from_iter(0..(rows * width) as u32), &[rows, width]));
        assert_eq!(read(pipe("p.npy", &bytes)).unwrap(), wanted);

        let source =
            open(InputSet::from_iter([file("a.npy", &bytes), file("b.npy", &bytes)]), &context)
                .unwrap();
        assert_eq!(source.known_rows(), Some(2 * rows as u64));
        let mut next = 0;
        for split in source.splits(5, &context).unwrap() {
            let before = next;
            for batch in
                source.scan(&split, &context).unwrap().batches(&context).map(Result::unwrap)
            {
                assert_eq!(batch, wanted.slice(next % rows..next % rows + batch.rows()));
                next += batch.rows();
            }
            assert!((next - before).abs_diff(2 * rows / 5) <= 10);
        }
        assert_eq!(next, 2 * rows);
        let taken = source.take_rows(&[rows as u64 + 1, 4, 3, 4, 0]).unwrap().unwrap();
        assert_eq!(taken, wanted.take(&[1, 4, 3, 4, 0]));
        assert_eq!(
            source.take_rows(&[2 * rows as u64]).unwrap().unwrap_err().kind(),
            ErrorKind::Usage
        );
    }
}
