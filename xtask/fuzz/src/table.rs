//! Reads any format as a table, and uses its rows as one of the commands does.

use std::io;

use feedline::columns::{Batch, BatchBuilder, Inference, Source, Split};
use feedline::convert::{DataFiles, FormatName, InspectOptions, ReadOptions, Target, WriteOptions};
use feedline::io::{Context, Input, InputSet, Result};
use feedline::sparse_matrix::{
    Aggregate, Cumulative, Duplicates, MatrixReadOptions, MatrixSource, Storage,
};

use crate::{Case, assert_same, scratch};

/// Larger tables are seldom worth their time.
const MOST_ROWS: usize = 2000;

/// Reads each part of the case as a file of one table.
pub fn read_parts(case: &Case, options: ReadOptions) -> Result<()> {
    let inputs: InputSet = case.parts().iter().take(3).map(|part| case.input(part)).collect();
    read(case, inputs, options)
}

pub fn read(case: &Case, inputs: impl Into<InputSet>, options: ReadOptions) -> Result<()> {
    let (salvage, context) = (case.one_in(4), &case.context);
    let options = options.salvage(salvage).random_access(case.one_in(4));
    let options = options.inference(case.pick(&[Inference::Sample, Inference::All]));
    let files = DataFiles::from_inputs(inputs, &options, context)?;
    let source = files.source()?;
    let all = rows(&*source, &[Split::ALL], context)?;
    if files.inputs().size().is_none() {
        return Ok(());
    }
    let Some(all) = all else { return if case.one_in(4) { command(case, &files) } else { Ok(()) } };
    match case.below(8) {
        0 if !salvage => assert_eq!(files.count_rows().unwrap(), all.rows() as u64),
        1 if !salvage => {
            let splits = source.splits(3, context)?;
            let joined = rows(&*source, &splits, context).unwrap().unwrap();
            assert_same(&joined.columns(), &all.columns());
        }
        2 if all.rows() > 0 => {
            let (last, middle) = (all.rows() - 1, all.rows() / 2);
            if let Some(taken) = source.take_rows(&[last as u64, 0, middle as u64]) {
                assert_same(&taken?.columns(), &all.take(&[last, 0, middle]).columns());
            }
        }
        3 if !all.schema().is_empty() => {
            let name = &all.schema()[case.below(all.schema().len())].name;
            let one =
                DataFiles::from_inputs(files.inputs().clone(), &options.columns([name]), context)?;
            rows(&*one.source()?, &[Split::ALL], context)?;
        }
        _ => command(case, &files)?,
    }
    Ok(())
}

fn command(case: &Case, files: &DataFiles) -> Result<()> {
    let writing = WriteOptions::new().format(case.pick(FormatName::ALL)).lossy(case.one_in(2));
    // Some formats leave a folder there.
    let _ = std::fs::remove_dir_all(scratch("output"));
    let target = |writing| Target::new(scratch("output"), &writing, &case.context);
    match case.below(10) {
        1 | 2 => drop(files.inspect(&InspectOptions::new().exact(case.one_in(2)))?.to_string()),
        3 => files.cat(None, io::sink())?,
        4 => drop(files.source()?.read_all(&case.context)?),
        5 => drop(files.convert(target(writing.shuffle(true).seed(1))?)?),
        6 => {
            let aggregate = Cumulative::new(case.pick(&[Aggregate::Sum, Aggregate::Min]));
            files.cumulative(&aggregate.along_rows(case.one_in(2)), target(writing)?)?;
        }
        _ => drop(files.convert(target(writing)?)?),
    }
    Ok(())
}

/// The rows of these splits, unless there are too many.
pub fn rows(source: &dyn Source, splits: &[Split], context: &Context) -> Result<Option<Batch>> {
    let mut builder = BatchBuilder::new(source.schema());
    for split in splits {
        for batch in source.scan(split, context)?.batches(context) {
            let batch = batch?;
            if builder.rows().saturating_add(batch.rows()) > MOST_ROWS || batch.size() > 1 << 16 {
                return Ok(None);
            }
            builder.push(&batch).unwrap();
        }
    }
    Ok(Some(builder.finish().unwrap()))
}

/// Reads the first part as a matrix, beside the second as its `.mtd` and the third as its `.crc`.
pub fn read_matrix(case: &Case, formats: &[FormatName]) -> Result<()> {
    let [data, mtd, crc] = case.first_parts();
    let input = if mtd.is_empty() && crc.is_empty() {
        case.input(data)
    } else {
        crate::put("matrix.mtd", mtd);
        crate::put(".matrix.crc", crc);
        Input::from_path(crate::put("matrix", data))?
    };
    let mut matrix = MatrixReadOptions::new();
    if case.one_in(3) {
        matrix = matrix.storage(case.pick(&[Storage::Dense, Storage::Sparse]));
        matrix =
            matrix.duplicates(case.pick(&[Duplicates::Sum, Duplicates::Last, Duplicates::Error]));
    }
    if case.one_in(4) {
        matrix = matrix.row_range(1..5).column_range(case.below(3) as u64..6);
    }
    // The layout and the ranges have no names, so only the source itself takes them.
    if input.size().is_some() && case.one_in(3) {
        let source = MatrixSource::open(input, &matrix, &case.context)?;
        return rows(&source, &[Split::ALL], &case.context).map(drop);
    }
    let mut options = ReadOptions::new().with(&matrix)?;
    if !formats.is_empty() {
        options = options.format(case.pick(formats));
    }
    read(case, input, options)
}

/// Some readers turn the panics of their dependencies into errors. One that escapes still crashes.
pub fn abort_only_at_our_panics() {
    static HOOK: std::sync::Once = std::sync::Once::new();
    HOOK.call_once(|| {
        let abort = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let file = panic.location().map_or("", |location| location.file());
            if !["registry", "rustc", "library"].iter().any(|folder| file.contains(folder)) {
                abort(panic);
            }
        }));
    });
}
