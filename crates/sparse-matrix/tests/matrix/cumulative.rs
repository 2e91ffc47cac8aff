//! Cumulative aggregates against a plain model.

use feedline_columns::{Batch, Column, Source};
use feedline_sparse_matrix::ndarray::{Array2, ArrayView2, array, s};
use feedline_sparse_matrix::*;
use proptest::prelude::*;

use crate::support::*;

const AGGREGATES: [Aggregate; 5] =
    [Aggregate::Sum, Aggregate::Product, Aggregate::Min, Aggregate::Max, Aggregate::SumProduct];

/// One finite value at a time, down each column.
fn model(aggregate: Aggregate, input: ArrayView2<f64>) -> Array2<f64> {
    let mut output = input.to_owned();
    if aggregate == Aggregate::SumProduct {
        (1..input.nrows())
            .for_each(|row| output[(row, 0)] += input[(row, 1)] * output[(row - 1, 0)]);
        return output.slice_move(s![.., ..1]);
    }
    for mut column in output.columns_mut() {
        let mut correction = 0.0;
        for row in 1..column.len() {
            let (before, value) = (column[row - 1], column[row] + correction);
            column[row] = match aggregate {
                Aggregate::Sum => before + value,
                Aggregate::Product => before * value,
                Aggregate::Min => before.min(value),
                _ => before.max(value),
            };
            if aggregate == Aggregate::Sum {
                correction = value - (column[row] - before);
            }
        }
    }
    output
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_blocked_plan_equals_the_plain_scan_on_integers(
        aggregate in prop::sample::select(&AGGREGATES[..]),
        (rows, columns) in (0..45usize, 1..8usize),
        block_size in (1..7u32, 2..6u32),
        (levels, seed) in (0..5usize, any::<u32>()),
    ) {
        let columns = if aggregate == Aggregate::SumProduct { 2 } else { columns };
        let pick = |(row, column)| mix(u64::from(seed) + (row * 8 + column) as u64) as usize % 9;
        let input = Array2::from_shape_fn((rows, columns), |at| [0.0, 1.0, 1.0, 1.0, -1.0, -1.0, 2.0, 2.0, -2.0][pick(at)]);
        let grid = BlockGrid::new((rows as u64, columns as u64), block_size).unwrap();
        let block = |index: BlockIndex| {
            let [rows, columns] = [grid.rows_of(index.row), grid.columns_of(index.column)].map(|r| r.start as usize..r.end as usize);
            (index, Block::from_array(input.slice(s![rows, columns])).unwrap())
        };
        let plan = BlockedPlan::new(aggregate, grid).unwrap();
        let result = plan.run(grid.indexes().map(block).filter(|(_, block)| block.nnz() > 0), levels, &context());
        let expected = Matrix::from_array(model(aggregate, input.view()).view());
        prop_assert_eq!(Matrix::from_blocks(plan.result_grid(), result.unwrap()), expected);
    }

    #[test]
    fn any_direction_and_memory_order_equals_the_model(
        aggregate in prop::sample::select(&AGGREGATES[..]),
        (rows, columns) in (0..20usize, 0..20usize),
    ) {
        let columns = if aggregate == Aggregate::SumProduct { 2 } else { columns };
        let wide = random_array((rows, 2 * columns), 90);
        let strided = wide.slice(s![.., ..;2]);
        let (by_rows, turned) = (strided.as_standard_layout(), strided.t().as_standard_layout().into_owned());
        let expected = model(aggregate, strided);
        for input in [strided, by_rows.view(), turned.t()] {
            let down = Cumulative::new(aggregate);
            prop_assert_eq!(down.of_array(input, &context()).unwrap(), &expected);
            prop_assert_eq!(down.along_rows(true).of_array(input.t(), &context()).unwrap(), expected.t());
        }
    }
}

#[test]
fn large_sums_are_the_same_at_any_thread_count_and_from_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let (input, path) = (random_array((1400, 601), 70), folder.path().join("m"));
    let (sum, expected) = (Cumulative::new(Aggregate::Sum), model(Aggregate::Sum, input.view()));
    for threads in [1, 2, 3] {
        assert!(sum.of_array(input.view(), &context().with_threads(threads)).unwrap() == expected);
    }
    let options = MatrixWriteOptions::new().block_size(300, 300);
    write_dense(input.view(), &path, &options, &context()).unwrap();
    sum.write_matrix(&open(&path).unwrap(), &path, &options, &context()).unwrap();
    assert!(open(&path).unwrap().read_dense(&context()).unwrap() == expected);
    let batch = Batch::from_columns([("x", Column::from(input))]).unwrap();
    let sums = sum.of_source(&batch).unwrap().read_all(&context()).unwrap();
    assert!(sums.columns()[0].as_matrix::<f64>().unwrap() == expected);
}

#[test]
fn overflow_and_signed_zeros_follow_java_and_ieee() {
    let scan = |aggregate, values: &[f64]| {
        let input = ArrayView2::from_shape((values.len(), 1), values).unwrap();
        format!(
            "{:?}",
            Cumulative::new(aggregate).of_array(input, &context()).unwrap().as_slice().unwrap()
        )
    };
    assert_eq!(scan(Aggregate::Sum, &[1e308, 1e308, -1.0, 1.0]), "[1e308, inf, inf, inf]");
    assert_eq!(
        scan(Aggregate::Min, &[0.0, -0.0, 0.0, f64::NAN, -1.0]),
        "[0.0, -0.0, -0.0, NaN, NaN]"
    );
    assert_eq!(
        scan(Aggregate::Max, &[-0.0, 0.0, -0.0, f64::NAN, 1.0]),
        "[-0.0, 0.0, 0.0, NaN, NaN]"
    );
    assert_eq!(scan(Aggregate::Product, &[0.0, f64::INFINITY]), "[0.0, NaN]");
}

#[test]
fn a_table_keeps_its_names_and_its_kept_columns() {
    let table = |columns: &[(&str, [f64; 2])]| {
        Batch::from_columns(
            columns.iter().map(|(name, values)| (*name, Column::scalars(values.to_vec()))),
        )
        .unwrap()
    };
    let input = table(&[("a", [1.0, 2.0]), ("id", [7.0, 8.0]), ("b", [10.0, 20.0])]);
    let run = |cumulative: Cumulative| cumulative.of_source(&input)?.read_all(&context());
    let [sum, sumprod] = [Aggregate::Sum, Aggregate::SumProduct].map(Cumulative::new);
    let kept = ("id", [7.0, 8.0]);
    assert_eq!(
        run(sum.clone().keep("id")).unwrap(),
        table(&[("a", [1.0, 3.0]), kept, ("b", [10.0, 30.0])])
    );
    assert_eq!(
        run(sum.keep("id").along_rows(true)).unwrap(),
        table(&[("a", [1.0, 2.0]), kept, ("b", [11.0, 22.0])])
    );
    assert_eq!(run(sumprod.clone().keep("id")).unwrap(), table(&[("a", [1.0, 22.0]), kept]));
    assert_eq!(run(sumprod).unwrap_err().kind(), ErrorKind::Schema);
}

#[test]
fn sumprod_along_rows_joins_two_rows() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let (path, options) = (folder.path().join("m"), MatrixWriteOptions::new().block_size(1, 1));
    let sumprod = Cumulative::new(Aggregate::SumProduct).along_rows(true);
    let run = |input: Array2<f64>| {
        write_dense(input.view(), &path, &options, &context)?;
        let source = open(&path)?;
        let batch = sumprod.of_source(&source)?.read_all(&context);
        let written = sumprod
            .write_matrix(&source, &path, &options, &context)
            .and_then(|_| Matrix::at(&path));
        assert_eq!(
            batch.ok().map(|batch| Matrix::from_batch(&batch)).as_ref(),
            written.as_ref().ok()
        );
        written.map(|matrix| matrix.to_array())
    };
    assert_eq!(run(array![[1.0, 2.0, 3.0], [9.0, 10.0, 0.5]]).unwrap(), array![[1.0, 12.0, 9.0]]);
    for rows in [1, 3] {
        assert_eq!(run(Array2::ones((rows, 2))).unwrap_err().kind(), ErrorKind::Schema);
    }
}
