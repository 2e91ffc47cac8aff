//! What footers say of chunks: their places, as other writers misstate them, and their statistics.

use std::sync::{Arc, Mutex};

use feedline_columns::{Bounds, DataType, Pruner};
use feedline_io::Split;
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnChunkMetaDataBuilder, ParquetMetaDataReader, ParquetMetaDataWriter,
};

use super::*;

fn with_chunks(
    name: &str,
    change: impl Fn(&ColumnChunkMetaData) -> ColumnChunkMetaDataBuilder,
) -> Input {
    let mut file = std::fs::read(vector_path(name)).unwrap();
    let footer =
        ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(file.clone())).unwrap();
    let groups = footer.row_groups().iter().map(|group| {
        let chunks = group.columns().iter().map(|chunk| change(chunk).build().unwrap());
        group.clone().into_builder().set_column_metadata(chunks.collect()).build().unwrap()
    });
    let changed = footer.clone().into_builder().set_row_groups(groups.collect()).build();
    let length = u32::from_le_bytes(file[file.len() - 8..][..4].try_into().unwrap());
    file.truncate(file.len() - 8 - length as usize);
    ParquetMetaDataWriter::new(&mut file, &changed).finish().unwrap();
    in_memory(&file)
}

#[test]
fn a_dictionary_offset_of_zero_is_none() {
    // The first has no dictionaries. Those of the second are then found at the data's offset.
    for name in ["pyarrow_delta", "pyarrow_snappy"] {
        let input = with_chunks(name, |chunk| {
            let start = chunk.byte_range().0 as i64;
            chunk
                .clone()
                .into_builder()
                .set_dictionary_page_offset(Some(0))
                .set_data_page_offset(start)
        });
        assert_same(&read(input).unwrap(), &small());
    }
}

#[test]
fn the_size_of_a_chunk_may_be_off() {
    for error in [-15, 15, 10_000] {
        let input = with_chunks("pyarrow_snappy", |chunk| {
            chunk.clone().into_builder().set_total_compressed_size(chunk.compressed_size() + error)
        });
        assert_same(&read(input).unwrap(), &small());
    }
}

/// Wants only the second row group, and keeps what it was told of the first.
struct Second(&'static [&'static str], Mutex<Vec<Bounds>>);

impl Pruner for Second {
    fn may_match(&self, bounds: &dyn Fn(&str) -> Bounds) -> bool {
        let mut told = self.1.lock().unwrap();
        told.extend(self.0.iter().map(|name| bounds(name)));
        told.len() == 2 * self.0.len()
    }
}

#[test]
fn statistics_bound_the_values_and_let_row_groups_be_skipped() {
    let long = "é".repeat(20) + &"a".repeat(60);
    let money =
        Column::scalars(vec!["-1.5", "2", "3", "4"]).cast(DataType::Decimal(30, 1)).unwrap();
    let inner = Batch::from_columns([("money", money.clone())]).unwrap();
    let batch = Batch::from_columns([
        ("big", Column::scalars(vec![u32::MAX, 1, 5, 6])),
        ("float", Column::scalars(vec![f64::NAN, -2.0, 0.0, 0.0])),
        ("text", with_null(Column::scalars(vec![&*long, "", "c", "d"]), 1)),
        ("order", Column::structs(inner)),
        ("list", Column::ragged(vec![1i8; 4], vec![0, 1, 2, 3, 4]).unwrap()),
    ])
    .unwrap();
    let (input, context) =
        (written(&batch, &ParquetWriteOptions::new().row_group_rows(2), 1), Context::new());
    let source =
        ParquetSource::open(in_memory(&input), &ParquetReadOptions::new(), &context).unwrap();
    let pruner =
        Arc::new(Second(&["big", "float", "text", "order.money", "list"], Mutex::default()));
    let scan = source.scan_pruned(&Split::ALL, &(pruner.clone() as _), &context).unwrap();
    assert_eq!(Vec::from_iter(scan.batches(&context).map(Result::unwrap)), [batch.slice(2..4)]);

    let told = pruner.1.lock().unwrap();
    let above = format!("{}b", &long[..63]);
    let expected = [
        Some(Column::scalars(vec![1, u32::MAX])),
        Some(Column::scalars(vec![-2.0, -2.0])),
        Some(Column::scalars(vec![&long[..64], &above])),
        Some(money.slice(0..2)),
        None,
    ];
    assert_eq!(Vec::from_iter(told[..5].iter().map(|bounds| bounds.extremes.clone())), expected);
    assert_eq!(
        Vec::from_iter(told[..5].iter().map(|bounds| bounds.has_no_nulls)),
        [true, true, false, true, false]
    );
}
