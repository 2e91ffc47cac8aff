//! Matrix Market, ijv and `.mtd` as programs write them and as people save them.

use std::fs;

use feedline_io::Input;
use feedline_sparse_matrix::ndarray::{Array2, array};
use feedline_sparse_matrix::*;

use crate::support::*;

const BANNER: &str = "%%MatrixMarket matrix";

fn read_with(
    text: impl AsRef<[u8]>,
    options: &MatrixReadOptions,
    context: &Context,
) -> Result<Array2<f64>> {
    let input = Input::from_read_at("m", text.as_ref().to_vec())?;
    MatrixSource::open(input, options, context)?.read_dense(context)
}

fn read(text: impl AsRef<[u8]>) -> Result<Array2<f64>> {
    read_with(text, &MatrixReadOptions::new(), &context())
}

/// The same text with other line ends and encodings.
fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    let plain = [
        text.into(),
        marked.clone(),
        text.replace('\n', "\r"),
        text.trim_end().into(),
        format!("\n{text}\n\n\u{1a}"),
    ];
    plain
        .map(String::into_bytes)
        .into_iter()
        .chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
        .collect()
}

#[test]
fn every_kind_of_matrix_market_is_read() {
    for (text, expected) in [
        (
            "coordinate integer general\n% note\n\n2 2 3\n2 1 -3\n1 1 0\n1 2 4\n",
            array![[0., 4.], [-3., 0.]],
        ),
        ("coordinate pattern general\n2 2 2\n1 2\n2 2\n", array![[0., 1.], [0., 1.]]),
        ("coordinate pattern symmetric\n2 2 1\n2 1\n", array![[0., 1.], [1., 0.]]),
        ("coordinate real symmetric\n2 2 2\n1 1 5\n2 1 .5\n", array![[5., 0.5], [0.5, 0.]]),
        ("COORDINATE Real Skew-Symmetric\n2 2 1\n2 1 2.5D+00\n", array![[0., -2.5], [2.5, 0.]]),
        (
            "array real general\n2 3\n1\n2\n0\n\n4\n% note\n5\n 6e0 \n",
            array![[1., 0., 5.], [2., 4., 6.]],
        ),
        ("array integer symmetric\n2 2\n1\n2\n3\n", array![[1., 2.], [2., 3.]]),
        (
            "array real skew-symmetric\n3 3\n1\n2\n3\n",
            array![[0., -1., -2.], [1., 0., -3.], [2., 3., 0.]],
        ),
        ("array real general\n0 3\n", Array2::zeros((0, 3))),
    ] {
        for bytes in as_saved(&format!("{BANNER} {text}")) {
            assert!(sniff(&bytes), "{text}");
            assert_eq!(read(&bytes).unwrap(), expected, "{text}");
        }
    }
    assert!(!sniff(b"1 2 3\n") && !sniff(b"a,MatrixMarket\n") && !sniff(b"SEQ\x06\x01a\x01b"));
}

#[test]
fn a_repeated_cell_is_added_in_matrix_market_and_refused_elsewhere() {
    let cells = "1 1 2\n1 2 5\n1 1 3\n";
    let market = read(format!("{BANNER} coordinate real general\n1 2 3\n{cells}"));
    assert_eq!(market.unwrap(), array![[5., 5.]]);
    assert!(read(cells).unwrap_err().hint().unwrap().contains("`duplicates=sum`"));
    let last = MatrixReadOptions::new().duplicates(Duplicates::Last);
    assert_eq!(read_with(cells, &last, &context()).unwrap(), array![[3., 5.]]);
}

#[test]
fn a_long_array_keeps_its_places_across_chunks() {
    let lower =
        |row: usize, column: usize| (row.max(column) * 1000 + row.min(column)) as f64 + 0.125;
    for (symmetry, first_row) in [("general", 0), ("symmetric", 1)] {
        let places =
            (0..260).flat_map(|column| (column * first_row..260).map(move |row| (row, column)));
        let values: String =
            places.map(|(row, column)| format!("{}\n", lower(row, column))).collect();
        let found = read(format!("{BANNER} array real {symmetry}\n260 260\n{values}")).unwrap();
        assert!(found == Array2::from_shape_fn((260, 260), |(row, column)| lower(row, column)));
    }
}

#[test]
fn entries_are_read_as_people_save_them() {
    for entries in [
        "1 2 1.5\n2 1 -2000\n",
        "1\t2\t1.5\n2\t1\t-2e3\n",
        "  1   2  +1.5 \n\n2\u{a0}1 −2000\t\n",
        "1,2,1.5\n,,\n2,1,-2000,,\n",
        "1, 2, 1.5\n2 , 1 , -2000\n",
        "1;2;1,5\n;;\n2;1;-2000,000\n",
        "1 2 1,5\n2 1 -2000\n",
        "1\t2\t1,500\t\t\n2\t1\t-2000,0\t\t\n",
        "1|2|1.5\n2|1|-2000\n",
        "\"1\",\"2\",\"1,5\"\n\"2\",\"1\",\"-2000\"\n",
        "\"1 2 1.5\"\n\"2 1 -2000\"\n",
        "1.000000e+00 2.000000e+00 1.500000e+00\n2.0 1.0 -2000.\n",
        "# made by a script\n1 2 1.5 % the first\n2 1 -2000\n",
    ] {
        let titled = format!("sep=;\nRésultats 2024\n\nrow,column,value\n{entries}");
        let market = format!("{BANNER} coordinate real general\n% café\n2 2 2\n{entries}");
        for bytes in [entries, &titled, &market].into_iter().flat_map(as_saved) {
            assert_eq!(read(&bytes).unwrap(), array![[0.0, 1.5], [-2000.0, 0.0]], "{entries}");
        }
    }
    let exported = b"%%MatrixMarket,matrix,coordinate,real,general\n% cafe,,\n1,1,1,,\n1,1,4,,\n";
    assert_eq!(read(exported).unwrap(), array![[4.0]]);
}

#[test]
fn indexes_of_every_length_are_read() {
    let indexes = (1..=19).map(|digits| 1_234_567_899_876_543_210 / 10u64.pow(19 - digits));
    let text: String = indexes.clone().map(|index| format!("{index} {index} 1\n")).collect();
    let input = Input::from_read_at("m", text.into_bytes()).unwrap();
    let source = MatrixSource::open(input, &MatrixReadOptions::new(), &context()).unwrap();
    let cells = source.cells(&feedline_io::Split::ALL, &context()).unwrap().map(Result::unwrap);
    assert!(cells.map(|cell| (cell.row + 1, cell.column + 1)).eq(indexes.map(|at| (at, at))));
}

#[test]
fn guesses_are_noted() {
    let context = context();
    let found = read_with(
        "i;j;v\n1;1;NA\n1;2;\n1;3;0,5\n",
        &MatrixReadOptions::new().shape(1, 3),
        &context,
    );
    assert_eq!(format!("{:?}", found.unwrap().as_slice().unwrap()), "[NaN, NaN, 0.5]");
    let notes = [
        "m: skipped line 1, \"i;j;v\"",
        "m: read with decimal commas",
        "m: missing values were read as NaN",
    ];
    assert_eq!(context.take_notes(), notes);
    assert!(read("1\t1\t\n").unwrap()[(0, 0)].is_nan());
    let settled = MatrixReadOptions::new().decimal_comma(true);
    assert_eq!(read_with("1 1 1,234\n", &settled, &context).unwrap(), array![[1.234]]);
}

#[test]
fn faults_name_their_line_and_cause() {
    let market = |rest: &str| format!("{BANNER} {rest}");
    for (text, line, cause) in [
        ("1 1 2\n1 2 1,234\n".into(), Some(2), "`decimal_comma=true`"),
        ("1 1 2\n1.000 2 1\n".into(), Some(2), "expected an index"),
        ("1 1 x\n".into(), Some(1), "expected a number, found \"x\""),
        ("1 1 1\n1 2\n".into(), Some(2), "expected row, column and value"),
        ("1 1 1\n1 2 3 4\n".into(), Some(2), "expected row, column and value"),
        ("1 1 1\ntotal: 1\n".into(), Some(2), "expected row, column and value"),
        ("1 1 1\n0 1 2\n".into(), Some(2), "indexes start at 1"),
        ("1 1 1e999\n".into(), Some(1), "too large for a double"),
        ("1 1 \u{1b}[2J\n".into(), Some(1), "\\u{1b}[2J"),
        ("1\t1\t#DIV/0!\n".into(), Some(1), "#DIV/0!"),
        ("1 1 (0.5)\n".into(), Some(1), "expected a number"),
        ("1 1 0.5-\n".into(), Some(1), "expected a number"),
        ("".into(), None, "has no entry"),
        (
            "%%MatrixMarkt matrix coordinate real general\n1 1 0\n".into(),
            Some(1),
            "expected %%MatrixMarket",
        ),
        ("only words\n".into(), Some(1), "found only text"),
        (market("coordinate complex general\n1 1 0\n"), Some(1), "found \"complex\""),
        (market("coordinate real general\n2 2\n"), Some(2), "rows, columns and entries"),
        (market("coordinate real symmetric\n2 3 0\n"), Some(2), "cannot be 2 x 3"),
        (market("coordinate real general\n2 2 1\n3 1 1\n"), Some(3), "outside the 2 x 2 matrix"),
        (market("coordinate real skew-symmetric\n2 2 1\n1 1 1\n"), Some(3), "diagonal"),
        (
            market("coordinate integer general\n1 1 1\n1 1 9007199254740993\n"),
            Some(3),
            "would become",
        ),
        (market("array real general\n1 1\n1\n2\n"), Some(4), "more than the 1 values"),
        (
            market("coordinate real general\n2 2 2\n1 1 1\n"),
            None,
            "declares 2 entries, but there are 1",
        ),
        (market("coordinate real general\n"), None, "before its size line"),
    ] {
        let error = read(&text).unwrap_err();
        assert!(error.position().line == line && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn salvage_drops_bad_lines_without_moving_the_others() {
    let (options, context) = (MatrixReadOptions::new().salvage(true), context());
    let text = format!("{BANNER} array real general\n3 1\n1\nx\n3\n");
    assert_eq!(read_with(text, &options, &context).unwrap(), array![[1.0], [0.0], [3.0]]);
    assert!(context.take_notes()[0].starts_with("dropped the line at m: line 4"));
}

#[test]
fn a_mtd_is_read_as_people_type_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.mtd");
    for text in [
        "{\"rows\": 20, \"cols\": 3, \"format\": \"text\", \"nnz\": -1, \"rows_in_block\": -1, \"new\": []}\n",
        "{\n  'Rows': '20', // counted\n  'COLS': 3.0,\n  /* ijv */ 'format': 'TEXT',\n}\n",
        "{data_type: ' Matrix ', rows: 2e1, cols: 3, format: text, nnz: null}\n",
        "{“rows”: 20,\u{a0}“cols”: 3, “format”: “text”}\n",
    ] {
        for bytes in as_saved(text) {
            fs::write(&path, bytes).unwrap();
            let expected = Metadata::new(DeclaredFormat::Text, 20, 3);
            assert_eq!(Metadata::read(&path, &context()).unwrap(), expected, "{text}");
        }
    }
    for (text, cause) in [
        ("{\"data_type\": \"frame\"}", "\"frame\", not a matrix"),
        ("{\"format\": \"hdf5\"}", "\"hdf5\""),
        ("{\"rows\": 2.5}", "a whole number for \"rows\""),
        ("{\"rows\": 2,\n\"cols\" 3}", "line 2"),
        ("{\"rows\": 2, \"ROWS\": 3}", "\"rows\" is given twice"),
        ("", "one JSON object"),
        (&"{\"a\":".repeat(10_000), "recursion limit"),
    ] {
        let error = Metadata::from_json(text).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_mtd_with_half_a_shape_keeps_that_half() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m");
    fs::write(&path, "2 1 5\n").unwrap();
    fs::write(Metadata::path_for(&path).path(), "{\"rows\": null, \"cols\": 4}").unwrap();
    assert_eq!(open(&path).unwrap().shape(), (2, 4));
}

#[test]
fn the_mtd_of_a_table_is_found_and_written_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let text = fs::read_to_string(vector("text/header.csv.mtd")).unwrap();
    let csv = Metadata::from_json(&text).unwrap();
    assert_eq!(
        (csv.header, csv.separator.as_deref(), csv.to_json()),
        (Some(true), Some(";"), text)
    );

    fs::create_dir(folder.path().join("parts")).unwrap();
    for (data, file, given) in [
        ("a.csv", "a.csv", "a.csv"),
        ("b.csv", "b.csv.gz", "b.csv.gz"),
        ("parts/", "parts/0", "parts/"),
    ] {
        fs::write(folder.path().join(file), "1;2\n").unwrap();
        let inputs = InputSet::resolve(folder.path().join(given)).unwrap();
        assert_eq!(Metadata::find(&inputs, &context()).unwrap(), None);
        csv.write(folder.path().join(data), &context()).unwrap();
        assert_eq!(Metadata::find(&inputs, &context()).unwrap().as_ref(), Some(&csv));
        assert_eq!(MatrixFormat::detect(&inputs, &context()).unwrap(), None);
    }
}
