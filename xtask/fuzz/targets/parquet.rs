#![no_main]

use feedline::columns::Split;
use feedline::convert::{DataFiles, FormatName, ReadOptions};
use feedline_fuzz::{context, seeds, table, target};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};

/// The first rows with no compression and no checksum, so that a change reaches the decoders.
fn bare(file: &[u8], version: WriterVersion) -> Option<Vec<u8>> {
    let mut reader =
        ParquetRecordBatchReader::try_new(bytes::Bytes::from(file.to_vec()), 5).ok()?;
    let properties = (WriterProperties::builder().set_writer_version(version))
        .set_dictionary_enabled(version == WriterVersion::PARQUET_1_0)
        .set_statistics_enabled(EnabledStatistics::None);
    let rows = reader.next()?.ok()?;
    let mut writer =
        ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties.build())).ok()?;
    writer.write(&rows).ok()?;
    writer.into_inner().ok()
}

/// Some vectors are bombs, which `bare` would decode with no limit.
fn is_within_limits(file: &[u8]) -> bool {
    let (options, context) = (ReadOptions::new().format(FormatName::PARQUET), context());
    let files = DataFiles::from_inputs(feedline_fuzz::file(file), &options, &context);
    files.and_then(|files| table::rows(&*files.source()?, &[Split::ALL], &context)).is_ok()
}

fn seeds() -> seeds::Seeds {
    let files =
        [seeds::vectors("tables", &[".parquet"]), seeds::written(FormatName::PARQUET)].concat();
    let versions = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0];
    let harmless = files.iter().filter(|file| is_within_limits(file));
    let bare = harmless.flat_map(|file| versions.map(|version| bare(file, version)));
    [bare.flatten().collect(), files].concat()
}

target!(seeds(), |case| {
    table::abort_only_at_our_panics();
    table::read_parts(case, ReadOptions::new().format(FormatName::PARQUET))
});
