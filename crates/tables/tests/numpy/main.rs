//! `.npy` and `.npz`, read and written.
#![cfg(feature = "numpy")]

mod damage;
mod reading;
mod writing;

use std::path::Path;

use feedline_columns::{Batch, Column, Source, Values};
use feedline_io::{Context, Input, InputSet, Result};
use feedline_tables::numpy::{NpyReadOptions, NpySource, NpzReadOptions, NpzSource};

fn vector(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vectors/numpy").join(name))
        .unwrap()
}

fn file(name: &str, bytes: &[u8]) -> Input {
    Input::from_read_at(name, bytes.to_vec()).unwrap()
}

fn pipe(name: &str, bytes: &[u8]) -> Input {
    Input::from_reader(name, std::io::Cursor::new(bytes.to_vec()))
}

/// The source that the name of the first input asks for.
fn open(inputs: impl Into<InputSet>, context: &Context) -> Result<Box<dyn Source>> {
    let inputs = inputs.into();
    Ok(if inputs[0].name().contains(".npy") {
        Box::new(NpySource::open(inputs, &NpyReadOptions::new(), context)?)
    } else {
        Box::new(NpzSource::open(inputs, &NpzReadOptions::new(), context)?)
    })
}

fn read(inputs: impl Into<InputSet>) -> Result<Batch> {
    let context = Context::new();
    open(inputs, &context)?.read_all(&context)
}

fn features(column: Column) -> Batch {
    Batch::from_columns([("features", column)]).unwrap()
}

fn dense(values: impl Into<Values>, shape: &[usize]) -> Column {
    Column::dense(values, shape[0], &shape[1..]).unwrap()
}

fn grid() -> Column {
    dense(vec![0f32, 1., 2., 3., 4., 5.], &[2, 3])
}

fn text(strings: &[&str]) -> Column {
    Column::scalars(Values::Text(strings.iter().collect()))
}

/// An `.npy` of version 1 with this header.
fn npy(descr: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}}}\n");
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// An `.npz` of these arrays, as the plainest ZIP archive.
fn npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let (mut archive, mut directory) = (Vec::new(), Vec::new());
    let number = |number: usize| (number as u32).to_le_bytes();
    for (name, bytes) in arrays {
        let (name, size) = (format!("{name}.npy"), number(bytes.len()));
        let crc = crc32fast::hash(bytes).to_le_bytes();
        let shared = [&[0; 10][..], &crc, &size, &size, &number(name.len())].concat();
        directory.extend(
            [b"PK\x01\x02\0\0", &shared[..], &[0; 10], &number(archive.len()), name.as_bytes()]
                .concat(),
        );
        archive.extend([b"PK\x03\x04", &shared[..], name.as_bytes(), bytes].concat());
    }
    let end = [
        number(0),
        number(arrays.len() * 0x1_0001),
        number(directory.len()),
        number(archive.len()),
    ];
    [&archive[..], &directory, b"PK\x05\x06", end.as_flattened(), &[0; 2]].concat()
}

fn integers(values: &[i64]) -> Vec<u8> {
    let data: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    npy("'<i8'", false, &format!("({},)", values.len()), &data)
}

/// A SciPy matrix of integers.
fn matrix(format: &str, arrays: &[(&str, &[i64])]) -> Vec<u8> {
    let mut members = vec![("format", npy("'|S3'", false, "()", format.as_bytes()))];
    members.extend(arrays.iter().map(|(name, values)| (*name, integers(values))));
    npz(&members)
}
