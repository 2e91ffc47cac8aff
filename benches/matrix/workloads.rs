//! feedline's side of the matrix workloads, on the files that `peers.sh` made.

use std::fs;
use std::path::Path;

use feedline_benches::{Bench, Work};
use feedline_sparse_matrix::ndarray::Array2;
use feedline_sparse_matrix::sprs::CsMatI;
use feedline_sparse_matrix::{
    Aggregate, Cumulative, InputSet, MatrixReadOptions, MatrixSource, MatrixWriteOptions, Metadata,
    Result, write_dense, write_sparse,
};

/// SciPy and SystemDS have 32-bit indexes too.
type Sparse = CsMatI<f64, i32>;

fn main() -> Result<()> {
    let bench = Bench::from_args();
    dense(&bench)?;
    sparse(&bench)
}

fn dense(bench: &Bench) -> Result<()> {
    let (context, options) = (bench.context(), MatrixWriteOptions::new());
    let (input, output) = (bench.file("dense.bin"), bench.file("output.bin"));
    let read = |path: &Path| open(bench, path)?.read_dense(&context);
    let check = |name, matrix: Array2<f64>| {
        let cells = matrix.indexed_iter().map(|(place, &value)| (place, value));
        check_digest(bench, name, matrix.ncols(), cells)
    };
    let check_output = |name| check(name, read(&output)?).and_then(|()| remove(&output));
    let (rows, columns) = open(bench, &input)?.shape();
    let work = Work { count: rows * columns, unit: "values", bytes: 8 * rows * columns };
    let sum = Cumulative::new(Aggregate::Sum);

    let sum_file = || sum.write_matrix(&open(bench, &input)?, &output, &options, &context);
    bench.time("cumsum-dense-file", work, sum_file, |_| check_output("cumsum"))?;
    bench.time("read-dense", work, || read(&input), |matrix| check("dense", matrix))?;
    if bench.wants("write-dense") || bench.wants("cumsum-dense-memory") {
        let matrix = read(&input)?;
        let write = || write_dense(matrix.view(), &output, &options, &context);
        bench.time("write-dense", work, write, |_| check_output("dense"))?;
        let sum_array = || sum.of_array(matrix.view(), &context);
        bench.time("cumsum-dense-memory", work, sum_array, |sums| check("cumsum", sums))?;
    }
    Ok(())
}

fn sparse(bench: &Bench) -> Result<()> {
    let (context, options) = (bench.context(), MatrixWriteOptions::new());
    let read = |path: &Path| open(bench, path)?.read_sparse(&context);
    let check = |name, matrix: Sparse| {
        let cells = matrix.iter().map(|(&value, (i, j))| ((i as usize, j as usize), value));
        check_digest(bench, name, matrix.cols(), cells)
    };
    let work = |file: &str, digest: &str| -> Result<Work> {
        let mtd = Metadata::read(bench.file(&format!("{digest}.bin.mtd")), &context)?;
        let bytes = InputSet::resolve(bench.file(file))?.size().unwrap_or(0);
        Ok(Work { count: mtd.nnz.unwrap_or(0), unit: "cells", bytes })
    };
    for (workload, file, digest) in [
        ("read-sparse", "sparse.bin", "sparse"),
        ("read-cell", "cell.bin", "cell"),
        ("read-mtx", "cell.mtx", "cell"),
    ] {
        let run = || read(&bench.file(file));
        bench.time(workload, work(file, digest)?, run, |matrix| check(digest, matrix))?;
    }
    if bench.wants("write-sparse") {
        let (matrix, output) = (read(&bench.file("sparse.bin"))?, bench.file("output.bin"));
        let write = || write_sparse(matrix.view(), &output, &options, &context);
        let check_output = |_| check("sparse", read(&output)?).and_then(|()| remove(&output));
        bench.time("write-sparse", work("sparse.bin", "sparse")?, write, check_output)?;
    }
    Ok(())
}

fn open(bench: &Bench, path: &Path) -> Result<MatrixSource> {
    MatrixSource::open(InputSet::resolve(path)?, &MatrixReadOptions::new(), &bench.context())
}

fn remove(path: &Path) -> Result<()> {
    Ok(fs::remove_file(path).and(fs::remove_file(Metadata::path_for(path).path()))?)
}

/// Panics unless every bit and place adds up to what the peer found.
fn check_digest(
    bench: &Bench,
    name: &str,
    columns: usize,
    cells: impl Iterator<Item = ((usize, usize), f64)>,
) -> Result<()> {
    let shares = cells.filter(|(_, value)| *value != 0.0).map(|((row, column), value)| {
        value.to_bits().wrapping_mul(2 * (row * columns + column) as u64 + 1)
    });
    let expected = fs::read_to_string(bench.file(&format!("{name}.digest")))?;
    assert_eq!(shares.fold(0, u64::wrapping_add).to_string(), expected, "{name} is wrong");
    Ok(())
}
