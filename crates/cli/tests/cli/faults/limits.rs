//! Inputs that ask for too much.

use crate::{Folder, vectors};

#[test]
fn an_input_that_asks_for_too_much_is_refused_quickly_and_in_little_memory() {
    let folder = Folder::copy_of(&vectors("tfrecord").join("damaged"));
    let huge_length = folder
        .names()
        .into_iter()
        .find(|name| name.starts_with("length_2") && name.ends_with("tfrecord"));
    let market = "%%MatrixMarket matrix coordinate real general\n1000000 1000000 1\n7 7 1\n";
    folder.write("huge.mtx", market);
    let header = "{'descr': '<f8', 'fortran_order': False, 'shape': (1000000000, 1000000)}\n";
    folder.write(
        "huge.npy",
        [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat(),
    );
    folder.write("deep.jsonl", format!("{{\"a\":{}", "[".repeat(1_000_000)));
    folder.write("deep.pbr", [&b"\x0a\x23\xd7\xce\0\0\x10\0"[..], &[0x0b; 1 << 20]].concat());
    folder.write("wide.csv", "1,".repeat(5000));
    folder.write("wide.libsvm", "1 900000000:1\n");
    let heavy_row = vectors("tables").join("parquet/pyarrow_heavy_row.parquet");
    folder.write("heavy.parquet", std::fs::read(heavy_row).unwrap());
    let endless = "yes | tr -d '\\n' |";
    let cases = [
        ("", format!("count {}", huge_length.unwrap()), "--max-record-size"),
        ("", "convert huge.mtx out.csv".into(), "--max-cells"),
        ("", "convert huge.mtx out.npy".into(), "--max-cells"),
        ("", "cumulative sum huge.mtx out.bin".into(), "--max-cells"),
        ("", "convert huge.npy out.csv".into(), "huge.npy"),
        ("", "convert wide.libsvm out.csv".into(), "--max-columns"),
        ("", "count wide.csv --max-columns 1000".into(), "--max-columns"),
        ("", "convert heavy.parquet out.jsonl".into(), "--max-record-size"),
        ("", "count deep.jsonl".into(), "--max-nesting"),
        ("", "verify deep.pbr".into(), "nested too deeply"),
        ("", "verify x@4000000000".into(), "x-0000000000-of-4000000000"),
        ("", "convert wide.csv x@4000000000.csv".into(), "number of shards"),
        (endless, "count - --from csv --max-line-length 4M".into(), "--max-line-length"),
        (
            &format!("{endless} gzip |"),
            "count - --from jsonl --max-line-length 4M".into(),
            "--max-line-length",
        ),
    ];
    for (pipe, arguments, cause) in cases {
        // At most 20 seconds of processor, 600 MB of addresses and 50 MB of output.
        let outcome = folder.run_after(
            &format!("ulimit -t 20; ulimit -v 600000; ulimit -f 100000; {pipe}"),
            &arguments,
        );
        assert!(
            matches!(outcome.status, Some(1 | 2)) && outcome.errors.contains(cause),
            "{arguments}: {outcome:?}"
        );
    }
    folder.ok("convert huge.mtx out.cell");
}
