//! Files that once took far more memory than they should.

use feedline_io::{ErrorKind, Limit};

use super::*;

fn batches_of(input: Input, column: &str) -> impl Iterator<Item = Batch> {
    let (options, context) = (ParquetReadOptions::new().columns([column]), Context::new());
    let source = ParquetSource::open(input, &options, &context).unwrap();
    source.batches(&context).unwrap().map(Result::unwrap)
}

#[test]
fn the_size_that_a_footer_gives_strings_is_not_believed() {
    let mut file = std::fs::read(vector_path("pyarrow_repeated")).unwrap();
    // The footer's 3,000,000,000 bytes of strings become 1.
    let stated = [0x16, 0x80, 0xf8, 0x82, 0xad, 0x16];
    let at = file.windows(6).rposition(|field| field == stated).unwrap();
    file[at + 1..at + 6].copy_from_slice(&[0x82, 0x80, 0x80, 0x80, 0x00]);
    let first = batches_of(in_memory(&file), "s").next().unwrap();
    assert!(first.size() <= 4 << 20);
    assert_eq!(first.columns()[0].slice(0..1), Column::scalars(text([[b'x'; 100_000]])));
}

#[test]
fn heavy_rows_among_many_light_ones_come_in_small_batches() {
    let flat = ["dictionary", "plain", "prefixed", "lengths"];
    let lists = ["dictionary_lists", "plain_lists", "prefixed_lists", "numbers"];
    for name in ["pyarrow_uneven_1", "pyarrow_uneven_2"] {
        for column in flat.into_iter().chain(lists) {
            let batches = batches_of(vector(name), column).map(|b| (b.rows(), b.size()));
            let (rows, sizes): (Vec<_>, Vec<_>) = batches.unzip();
            assert_eq!(rows.iter().sum::<usize>(), 200_000);
            assert!(sizes.iter().sum::<usize>() > 48_000_000 && rows[0] >= 32, "{name} {column}");
            assert!(sizes.iter().all(|&size| size <= 17 << 20), "{name} {column}");
        }
    }
}

#[test]
fn one_huge_row_among_empty_ones_is_refused() {
    let error = read(vector("pyarrow_heavy_row")).unwrap_err();
    assert_eq!(error.message(), "3000240000 bytes in one record, but the limit is 1073741824");
}

#[test]
fn the_pages_that_are_held_at_once_count_as_one_block() {
    let context = Context::new().with_limit(Limit::BlockSize, 2 << 20);
    let first_task = |columns: &[&str]| {
        let options = ParquetReadOptions::new().columns(columns.iter().copied());
        let source = ParquetSource::open(vector("pyarrow_uneven_1"), &options, &context).unwrap();
        source.scan(&feedline_io::Split::ALL, &context).unwrap().next().unwrap().map(drop)
    };
    assert!(first_task(&["plain"]).is_ok() && first_task(&["lengths"]).is_ok());
    assert_eq!(first_task(&["plain", "lengths"]).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn null_lists_are_not_padded_to_a_huge_fixed_size() {
    let column =
        |name| read_with(vector("pyarrow_padded"), &ParquetReadOptions::new().columns([name]));
    assert_eq!(column("outer").unwrap_err().kind(), ErrorKind::Limit);
    let inner = column("inner").unwrap();
    assert_eq!((inner.columns()[0].item_count(0), inner.columns()[0].values().len()), (100, 0));
}
