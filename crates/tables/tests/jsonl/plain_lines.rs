//! Lines of plain text, read and written.

use feedline_columns::{Batch, Column, Sink, Source, Validity, Values};
use feedline_io::{Context, Input, Output, Result, ShardWriter};
use feedline_tables::lines::{LinesReadOptions, LinesSink, LinesSource};

fn open(text: &str) -> LinesSource {
    let input = Input::from_read_at("t.txt", Vec::from(text)).unwrap();
    LinesSource::open(input, &LinesReadOptions::new(), &Context::new()).unwrap()
}

fn write(batch: &Batch) -> Result<String> {
    let (folder, context) = (tempfile::tempdir()?, Context::new().with_sync(false));
    let path = folder.path().join("t.txt");
    let writer = ShardWriter::single(Output::create(&path, &context)?, &context);
    let mut sink = LinesSink::new(writer, batch.schema(), &context)?;
    sink.write(batch).and_then(|()| sink.finish())?;
    Ok(std::fs::read_to_string(path)?)
}

#[test]
fn each_line_is_a_row_as_it_stands() {
    let clean = "# \"One\", two\n\n  NA\t\n";
    for text in
        [clean, &clean.replace('\n', "\r\n"), &format!("\u{feff}{}", &clean[..clean.len() - 1])]
    {
        let batch = open(text).read_all(&Context::new()).unwrap();
        assert_eq!((batch.rows(), write(&batch).unwrap()), (3, clean.into()));
    }
}

#[test]
fn splits_hold_each_line_once() {
    let (text, context) =
        (String::from_iter((0..9000).map(|row| format!("{row}\n"))), Context::new());
    let (source, mut parts) = (open(&text), Vec::new());
    for split in source.splits(4, &context).unwrap() {
        let tasks = source.scan(&split, &context).unwrap();
        parts.push(String::from_iter(
            tasks.map(|task| write(&task.unwrap().run().unwrap()).unwrap()),
        ));
    }
    assert!(parts.iter().all(|part| part.len() > text.len() / 5) && parts.concat() == text);
}

#[test]
fn what_would_not_come_back_is_refused() {
    let text = |row: &str| Column::scalars(Values::Text(["a", row].into_iter().collect()));
    for column in [text("b\nc"), text("b\r"), text("").with_validity(Validity::from_nulls(2, [1]))]
    {
        let error = write(&Batch::from_columns([("t", column)]).unwrap()).unwrap_err();
        assert_eq!(error.position().record, Some(1), "{error}");
    }
    assert!(write(&Batch::from_columns([("t", text("")), ("u", text(""))]).unwrap()).is_err());
}
