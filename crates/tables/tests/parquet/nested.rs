//! Random tables of any types, nested to any depth, with nulls everywhere.

use feedline_columns::arrow_60::{from_record_batch, to_record_batch};
use feedline_columns::{DataType, Logical};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::{WriterProperties, WriterVersion};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const LEAVES: [&str; 16] = [
    "bool",
    "int8",
    "uint16",
    "uint32",
    "int64",
    "float16",
    "float64",
    "text",
    "bytes",
    "json",
    "date",
    "time[ms]",
    "timestamp[ns, Asia/Tokyo]",
    "duration[us]",
    "decimal(9, 2)",
    "decimal(50, 3)",
];

/// Makes columns from a seed.
struct Maker(u64);

impl Maker {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn leaf(&mut self, rows: usize) -> Column {
        let data_type: DataType = LEAVES[self.below(LEAVES.len())].parse().unwrap();
        let bound = if data_type == DataType::Bool { 2 } else { [1, 3, 100][self.below(3)] };
        let numbers = Vec::from_iter((0..rows).map(|_| self.below(bound) as i64));
        let words =
            text(numbers.iter().map(|&count| format!("\"{}\"", "é".repeat(count as usize))));
        match data_type {
            DataType::Json => Column::scalars(Logical::new(data_type, words).unwrap()),
            DataType::Text | DataType::Bytes => Column::scalars(words).cast(data_type).unwrap(),
            _ => Column::scalars(numbers).cast(data_type).unwrap(),
        }
    }

    fn offsets(&mut self, rows: usize) -> Vec<i64> {
        let most = [1, 3, 12][self.below(3)];
        let mut offsets = vec![0];
        (0..rows).for_each(|row| offsets.push(offsets[row] + self.below(most) as i64));
        offsets
    }

    fn column(&mut self, rows: usize, depth: usize) -> Column {
        let column = match self.below(if depth == 0 { 1 } else { 5 }) {
            0 => self.leaf(rows),
            1 => {
                let count = 1 + self.below(3);
                let fields = (0..count).map(|at| (format!("f{at}"), self.column(rows, depth - 1)));
                Column::structs(Batch::from_columns(fields).unwrap())
            }
            2 => {
                let offsets = self.offsets(rows);
                let count = offsets[rows] as usize;
                let keys = Column::scalars(text((0..count).map(|key| key.to_string())));
                Column::maps(keys, self.column(count, depth - 1), offsets).unwrap()
            }
            3 => {
                let items = self.leaf(rows * 2).values().clone();
                let nulls = self.nulls(rows * 2);
                Column::dense(items, rows, &[2]).unwrap().with_item_validity(0, nulls)
            }
            _ => {
                let offsets = self.offsets(rows);
                self.column(offsets[rows] as usize, depth - 1).nest(offsets).unwrap()
            }
        };
        column.with_validity(self.nulls(rows))
    }

    fn nulls(&mut self, rows: usize) -> Validity {
        let share = [0, 0, 1, 5, 9][self.below(5)];
        (0..rows).map(|_| self.below(10) >= share).collect()
    }
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Arrow's comparison passes over what lies under nulls.
    #[test]
    fn arrow_rs_reads_what_we_write_and_we_read_what_it_writes(seed: u64, rows in 1..70usize) {
        let (mut maker, context) = (Maker(seed), Context::new());
        let batch = Batch::from_columns(["a", "b"].map(|name| (name, maker.column(rows, 3)))).unwrap();
        let arrow = |batch: &Batch| to_record_batch(batch, &context).unwrap();
        let expected = arrow(&batch);
        prop_assert_eq!(&arrow(&from_record_batch(&expected, &context).unwrap()), &expected);

        let ours = written(&batch, &ParquetWriteOptions::new(), 1);
        prop_assert_eq!(&arrow(&read(in_memory(&ours)).unwrap()), &expected);
        let reader = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(ours)).unwrap();
        prop_assert_eq!(&reader.build().unwrap().next().unwrap().unwrap(), &expected);

        let version = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0][maker.below(2)];
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_dictionary_enabled(maker.below(2) == 0)
            .set_write_batch_size(7)
            .set_data_page_row_count_limit(7)
            .set_max_row_group_row_count(Some(40));
        let mut writer = ArrowWriter::try_new(Vec::new(), expected.schema(), Some(properties.build())).unwrap();
        writer.write(&expected).unwrap();
        prop_assert_eq!(&arrow(&read(in_memory(&writer.into_inner().unwrap())).unwrap()), &expected);
    }
}

#[test]
fn lists_go_on_across_pages_and_slices() {
    let (mut maker, context) = (Maker(7), Context::new());
    let offsets = Vec::from_iter((0..=30_000).map(|row: i64| row * 20 + row % 7 * 2));
    let count = offsets[30_000] as usize;
    let numbers = Column::scalars(Vec::from_iter(0..count as i64));
    let lists = numbers.with_validity(Validity::from_nulls(count, (0..count).step_by(999)));
    let batch = Batch::from_columns([
        ("lists", lists.nest(offsets).unwrap()),
        ("flat", maker.column(30_000, 0)),
    ]);
    let batch = batch.unwrap();
    let input = in_memory(&written(&batch, &ParquetWriteOptions::new(), 2));
    let source = ParquetSource::open(input, &ParquetReadOptions::new(), &context).unwrap();
    assert!(source.row_groups() == 1 && source.batches(&context).unwrap().count() > 3);
    let found = source.read_all(&context.clone().with_threads(4)).unwrap();
    assert!(
        to_record_batch(&found, &context).unwrap() == to_record_batch(&batch, &context).unwrap()
    );
}

#[test]
fn structs_of_several_files_are_joined_by_their_fields() {
    let file = |fields: Vec<(&str, Column)>| {
        let lists = Column::structs(Batch::from_columns(fields).unwrap()).nest(vec![0, 1]);
        let batch = Batch::from_columns([("turns", lists.unwrap())]).unwrap();
        in_memory(&written(&batch, &ParquetWriteOptions::new(), 1))
    };
    let first = file(vec![("n", Column::scalars(vec![1i32]))]);
    let second =
        file(vec![("role", Column::scalars(vec!["user"])), ("n", Column::scalars(vec![2i64]))]);
    let inputs = InputSet::from_iter([first, second]);
    assert_eq!(
        read(inputs.clone()).unwrap().schema()[0].describe(),
        "list of {n: int64, role: text}"
    );
    let roles = read_with(inputs, &ParquetReadOptions::new().columns(["turns.role"])).unwrap();
    let expected = with_null(Column::scalars(vec!["", "user"]), 0).nest(vec![0, 1, 2]);
    assert_eq!(roles.columns(), [expected.unwrap()]);
}
