//! feedline's side of the RecordIO workloads, on the files that `peers.sh` makes.

use std::fs;
use std::path::Path;

use feedline_benches::{Bench, Work};
use feedline_columns::{Batch, Column, DataType, Sink, Source};
use feedline_io::records::Framing as _;
use feedline_io::{
    CHUNK_BYTES, Context, EncodedRows, Input, InputSet, Output, Pipeline, Result, ShardWriter,
    Split,
};
use feedline_recordio::{
    Framing, Reader, Record, RecordReadOptions, RecordSet, RecordSink, RecordSource,
    RecordWriteOptions, Value,
};

const RAW_RECORDS: u64 = 1_000_000;
const RAW_SIZE: usize = 100;

fn main() -> Result<()> {
    let bench = Bench::from_args();
    for (name, rows) in [("dense", 20_000), ("sparse", 100_000)] {
        write_records(&bench, name, rows)?;
        read_records(&bench, name, rows)?;
    }
    read_raw(&bench)?;
    write_raw(&bench)
}

fn work(count: u64, unit: &'static str, file: &Path) -> Result<Work> {
    Ok(Work { count, unit, bytes: file.metadata()?.len() })
}

fn read_all(file: &Path, context: &Context) -> Result<Batch> {
    RecordSource::open(Input::from_path(file)?, &RecordReadOptions::new(), context)?
        .read_all(context)
}

fn check_and_remove(output: &Path, expected: &Path) -> Result<()> {
    assert!(fs::read(output)? == fs::read(expected)?, "the bytes differ from the peers'");
    Ok(fs::remove_file(output)?)
}

/// The rows are doubles, as the Spark converter gets them.
fn write_records(bench: &Bench, name: &str, rows: u64) -> Result<()> {
    let (workload, context) = (format!("{name}-write"), bench.context());
    if !bench.wants(&workload) {
        return Ok(());
    }
    let (file, output) = (bench.file(&format!("{name}.pbr")), bench.file("feedline.out"));
    let floats = read_all(&file, &context)?;
    let doubles = |name| Ok((name, floats.column(name)?.cast(DataType::F64)?));
    let columns: Result<Vec<(&str, Column)>> =
        ["features", "label"].map(doubles).into_iter().collect();
    let batch = Batch::from_columns(columns?)?;
    let write = || {
        let writer = ShardWriter::single(Output::create(&output, &context)?, &context);
        let mut sink =
            RecordSink::new(writer, batch.schema(), &RecordWriteOptions::new(), &context)?;
        sink.write_all(batch.scan(&Split::ALL, &context)?, &context)?;
        sink.finish()
    };
    bench.time(&workload, work(rows, "rows", &file)?, write, |()| check_and_remove(&output, &file))
}

fn read_records(bench: &Bench, name: &str, rows: u64) -> Result<()> {
    let (file, context) = (bench.file(&format!("{name}.pbr")), bench.context());
    let check = |batch: Batch| {
        assert_eq!(batch.rows() as u64, rows);
        for (row, payload) in Reader::open(&file)?.enumerate() {
            let record = Record::decode(&payload?)?;
            check_row(batch.column("features")?, row, &record.features[0].1)?;
            check_row(batch.column("label")?, row, &record.label[0].1)?;
        }
        Ok(())
    };
    let read = || read_all(&file, &context);
    bench.time(&format!("{name}-read-array"), work(rows, "rows", &file)?, read, check)
}

fn check_row(column: &Column, row: usize, expected: &Value) -> Result<()> {
    let Value::Float32(tensor) = expected else { panic!("the inputs hold floats") };
    let range = column.row_range(row);
    assert_eq!(column.as_slice::<f32>()?[range.clone()], tensor.values);
    let indices = column.indices().map_or(&[][..], |indices| &indices[range]);
    assert!(indices.iter().map(|&index| index as u64).eq(tensor.keys.iter().copied()));
    Ok(())
}

fn read_raw(bench: &Bench) -> Result<()> {
    let (file, context) = (bench.file("raw100.rec"), bench.context());
    let read = || {
        let chunks = RecordSet::new(InputSet::resolve(&file)?).chunks(&Split::ALL, &context)?;
        let (mut records, mut bytes) = (0, 0);
        Pipeline::new(chunks, &context).run(
            |chunk| {
                let mut size = 0;
                let add = |payload: &[u8]| {
                    size += payload.len();
                    Ok(())
                };
                chunk.for_each(add).map(|()| (chunk.len() as u64, size))
            },
            |(count, size)| {
                (records, bytes) = (records + count, bytes + size);
                Ok(())
            },
        )?;
        Ok((records, bytes))
    };
    bench.time("raw100-read", work(RAW_RECORDS, "records", &file)?, read, |totals| {
        assert_eq!(totals, (RAW_RECORDS, RAW_RECORDS as usize * RAW_SIZE));
        Ok(())
    })
}

/// It escapes, as dmlc does, and frames records on one core while it writes on the other.
fn write_raw(bench: &Bench) -> Result<()> {
    if !bench.wants("raw100-write") {
        return Ok(());
    }
    let (file, output) = (bench.file("raw100.rec"), bench.file("feedline.out"));
    let payloads = Reader::open(&file)?.collect::<Result<Vec<_>>>()?;
    let (context, framing) = (bench.context(), Framing::new().escape(true));
    let encode = |payloads: &[Vec<u8>]| {
        let mut rows = EncodedRows::new();
        for payload in payloads {
            rows.push(|out| framing.encode(out, |out| out.extend_from_slice(payload)))?;
        }
        Ok(rows)
    };
    let write = || {
        let mut writer = ShardWriter::single(Output::create(&output, &context)?, &context);
        let jobs = payloads.chunks(CHUNK_BYTES / RAW_SIZE).map(Ok);
        Pipeline::new(jobs, &context).run(encode, |rows| writer.write(&rows))?;
        writer.finish()
    };
    let work = work(RAW_RECORDS, "records", &file)?;
    bench.time("raw100-write", work, write, |()| check_and_remove(&output, &file))
}
