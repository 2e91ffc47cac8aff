//! Files that SystemDS, SystemML and Hadoop wrote.

use std::collections::BTreeMap;
use std::fs;

use feedline_columns::Source;
use feedline_io::Split;
use feedline_sparse_matrix::*;

use crate::support::*;

struct Case {
    input: String,
    action: Vec<String>,
    expected: String,
    is_fault_of_original: bool,
}

fn cases() -> Vec<Case> {
    let table = fs::read_to_string(vector("cases.tsv")).unwrap();
    let case = |line: &str| {
        let fields: Vec<&str> = line.split('\t').collect();
        let action = fields[1].split([' ', '=']).map(Into::into).collect();
        let is_fault_of_original = fields[4].contains("DIFFERS") && !fields[1].ends_with("ieee");
        Case { input: fields[0].into(), action, expected: fields[2].into(), is_fault_of_original }
    };
    table.lines().skip(1).map(case).collect()
}

fn lacks_its_codec(case: &Case) -> bool {
    let faults =
        verify(InputSet::resolve(vector(&case.input)).unwrap(), &Default::default(), &context());
    !cfg!(feature = "codecs")
        && faults.iter().any(|fault| fault.message().starts_with("this build"))
}

#[test]
fn good_files_are_read_in_every_way() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let good =
        cases().into_iter().filter(|case| case.action[0] == "read" && case.expected != "error");
    for case in good.filter(|case| !lacks_its_codec(case)) {
        let (name, expected) = (&case.input, Matrix::from_market(&vector(&case.expected)));
        let inputs = InputSet::resolve(vector(name)).unwrap();
        let reading = MatrixReadOptions::new().duplicates(Duplicates::Last);
        let source = MatrixSource::open(inputs.clone(), &reading, &context).unwrap();
        assert_eq!(
            MatrixFormat::detect(&inputs, &context).unwrap(),
            Some(source.format()),
            "{name}"
        );
        assert!(verify(inputs, &reading, &context).is_empty(), "{name}");
        if expected.shape.1 < 1 << 20 && !name.contains("default-size") {
            assert_reads_as(&source, &expected, &context, name);
        }
        let (copy, options) = (folder.path().join("m.mtx"), MatrixWriteOptions::new());
        write_matrix(&source, &copy, &options.format(MatrixFormat::MatrixMarket), &context)
            .unwrap();
        assert_eq!(Matrix::from_market(&copy), expected, "{name}");
        if !name.contains("duplicates") {
            let splits = source.stored_splits(3, &context).unwrap();
            assert_eq!(Matrix::from_stored_cells(&source, &splits).unwrap(), expected, "{name}");
        }
    }
}

#[test]
fn bad_files_are_refused_for_their_true_cause() {
    use ErrorKind::{Checksum, Malformed, Truncated};
    let causes = BTreeMap::from([
        ("cell-row-high", (Malformed, "cell (31, 2) is outside the 30 x 30 matrix")),
        ("cell-col-high", (Malformed, "cell (2, 31) is outside")),
        ("cell-row-zero", (Malformed, "cell (0, 2) is outside")),
        ("cell-col-zero", (Malformed, "cell (2, 0) is outside")),
        ("cell-row-wraps", (Malformed, "cell (4294967299, 2) is outside")),
        ("block-outside", (Malformed, "block (3, 1) is 2 x 5, but must be 1 x 5")),
        ("block-size-wrong", (Malformed, "block (1, 1) is 5 x 5, but must be 3 x 3")),
        ("nnz-zero", (Malformed, "declares 0 non-zeros, but there are 144")),
        ("block-twice", (Malformed, "is stored twice")),
        ("cut-in-record", (Truncated, "ends inside a record")),
        ("cut-in-length", (Truncated, "ends inside a record")),
        ("cut-between", (Truncated, "a part is lost")),
        ("cut-in-batch", (Truncated, "ends inside a record")),
        ("cut-in-header", (Truncated, "header ends too early")),
        ("zero-bytes", (Truncated, "header ends too early")),
        ("sync-wrong", (Malformed, "a sync marker differs")),
        ("kind-7", (Malformed, "kind of block up to 4, found 7")),
        ("stale-crc", (Checksum, ".stale-crc.bin.crc does not match")),
    ]);
    for case in cases().into_iter().filter(|case| case.expected == "error") {
        let (kind, cause) = causes[&case.input["bad/".len()..case.input.len() - ".bin".len()]];
        let path = vector(&case.input);
        let mut errors = verify(InputSet::resolve(&path).unwrap(), &Default::default(), &context());
        errors.push(Matrix::at(&path).unwrap_err());
        errors.push(open(&path).and_then(|source| source.read_dense(&context())).unwrap_err());
        errors.push(open(&path).and_then(|source| source.read_all(&context())).unwrap_err());
        assert_eq!(errors.len(), 4, "{}", case.input);
        for error in errors {
            assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
            assert_eq!(error.position().file.as_deref(), path.to_str());
        }
    }
    let unchecked = MatrixReadOptions::new().checksums(false);
    open_with(&vector("bad/stale-crc.bin"), &unchecked, &context())
        .unwrap()
        .read_dense(&context())
        .unwrap();
}

#[test]
fn blocks_are_written_byte_for_byte_as_the_original_does() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let names = "tiny ragged mixed thresholds column last-column row special special-sparse zeros \
                 no-rows long-nnz oblong threshold-rounding tugraz";
    for name in names.split(' ') {
        let (path, copy) = (vector(&format!("block/{name}.bin")), folder.path().join(name));
        let source = open(&path).unwrap();
        let summary = source.summary(Default::default(), &context).unwrap();
        let (rows, columns) = summary.block_size.unwrap();
        let options = MatrixWriteOptions::new()
            .block_size(rows, columns)
            .generation(summary.generation.unwrap());
        let written = write_matrix(&source, &copy, &options, &context).unwrap();
        assert_eq!(
            without_syncs(&fs::read(&copy).unwrap()),
            without_syncs(&fs::read(&path).unwrap()),
            "{name}"
        );
        let mut dated = written;
        dated.created = source.metadata().unwrap().created.clone();
        assert_eq!(
            dated.to_json(),
            fs::read_to_string(Metadata::path_for(&path).path()).unwrap(),
            "{name}"
        );
    }
}

#[test]
fn aggregates_equal_the_originals_bit_for_bit() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let is_plain = |case: &Case| case.action[0] != "read" && case.action.len() <= 2;
    for case in cases().into_iter().filter(|case| is_plain(case) && !case.is_fault_of_original) {
        let (name, expected) = (&case.expected, Matrix::from_market(&vector(&case.expected)));
        let aggregate = case.action[0].trim_start_matches("row").parse().unwrap();
        let cumulative = Cumulative::new(aggregate).along_rows(case.action[0].starts_with("row"));
        let source = open(&vector(&case.input)).unwrap();

        let array =
            cumulative.of_array(source.read_dense(&context).unwrap().view(), &context).unwrap();
        assert_eq!(Matrix::from_array(array.view()), expected, "{name}");
        let batch = cumulative.of_source(&source).unwrap().read_all(&context).unwrap();
        assert_eq!(Matrix::from_batch(&batch), expected, "{name}");
        let path = folder.path().join("result");
        cumulative
            .write_matrix(&source, &path, &MatrixWriteOptions::new().block_size(3, 3), &context)
            .unwrap();
        assert_eq!(Matrix::at(&path).unwrap(), expected, "{name}");
    }
}

#[test]
fn the_blocked_plan_equals_sparks_bit_for_bit() {
    let context = context();
    let is_blocked = |case: &Case| case.action.len() == 4 && case.action[0].starts_with("cum");
    for case in cases().into_iter().filter(|case| is_blocked(case) && !case.is_fault_of_original) {
        let source = open(&vector(&case.input)).unwrap();
        let mut blocks: Vec<_> =
            source.blocks(&Split::ALL, &context).unwrap().map(Result::unwrap).collect();
        let mut plan =
            BlockedPlan::new(case.action[0].parse().unwrap(), source.grid().unwrap()).unwrap();
        let levels = case.action[3].parse().unwrap();
        let found = if case.action[1] == "spark" {
            Matrix::from_blocks(plan.result_grid(), plan.run(blocks, levels, &context).unwrap())
        } else {
            for _ in 0..levels {
                let mut partials: BTreeMap<BlockIndex, Vec<Block>> = BTreeMap::new();
                for (index, block) in &blocks {
                    let (above, partial) = plan.forward(*index, block, &context).unwrap();
                    partials.entry(above).or_default().push(partial);
                }
                blocks = partials
                    .iter()
                    .map(|(&at, all)| (at, BlockedPlan::merge(all).unwrap()))
                    .collect();
                plan = plan.next_level();
            }
            Matrix::from_blocks(plan.grid(), blocks)
        };
        assert_eq!(found, Matrix::from_market(&vector(&case.expected)), "{}", case.expected);
    }
}

#[test]
fn the_blocked_plan_is_right_where_sparks_is_not() {
    let context = context();
    for expected in [
        "missing/cumsum",
        "missing/cummin",
        "missing/cummax",
        "nonfinite/cumsum.numpy",
        "nonfinite/cumprod",
    ] {
        let (folder, aggregate) = expected.trim_end_matches(".numpy").split_once('/').unwrap();
        let source = open(&vector(&format!("cum/{folder}/in.bin"))).unwrap();
        let plan = BlockedPlan::new(aggregate.parse().unwrap(), source.grid().unwrap()).unwrap();
        let blocks = source.blocks(&Split::ALL, &context).unwrap().map(Result::unwrap);
        let found = Matrix::from_blocks(plan.result_grid(), plan.run(blocks, 2, &context).unwrap());
        assert_eq!(
            found,
            Matrix::from_market(&vector(&format!("cum/{expected}.mtx"))),
            "{expected}"
        );
    }
}
