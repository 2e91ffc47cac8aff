//! Cut, flipped and hostile files.

use feedline_io::{Error, ErrorKind, Limit};

use super::*;

fn bytes_of(name: &str) -> Vec<u8> {
    std::fs::read(vector_path(name)).unwrap()
}

fn footer_start(file: &[u8]) -> usize {
    let tail = file.len() - 8;
    tail - u32::from_le_bytes(file[tail..tail + 4].try_into().unwrap()) as usize
}

fn flipped(file: &[u8], at: usize, mask: u8) -> Input {
    let mut file = file.to_vec();
    file[at] ^= mask;
    in_memory(&file)
}

#[track_caller]
fn assert_placed(error: &Error) {
    let place = error.position();
    let is_placed = place.offset.is_some() || place.record.is_some() || place.column.is_some();
    assert!(place.file.is_some() && is_placed, "{error:?}");
    assert!(
        !matches!(error.kind(), ErrorKind::Internal | ErrorKind::Usage | ErrorKind::Io),
        "{error:?}"
    );
}

#[test]
fn every_cut_is_an_error() {
    let file = bytes_of("pyarrow_snappy");
    for length in 0..file.len() {
        let error = read(in_memory(&file[..length])).unwrap_err();
        assert_eq!(
            (error.kind(), error.position().offset),
            (ErrorKind::Truncated, Some(length as u64))
        );
    }
}

fn flip_each(file: &[u8], bytes: impl Iterator<Item = usize>) {
    for (at, mask) in bytes.zip([0x01, 0xff, 0x04, 0x80, 0x10].into_iter().cycle()) {
        if let Err(error) = read(flipped(file, at, mask)) {
            assert_placed(&error);
            assert!(!error.message().contains("cannot be decoded"), "a panic at {at}: {error}");
        }
    }
}

#[test]
fn no_flip_panics() {
    for file in ["pyarrow_none", "pyarrow_delta", "pyarrow_zstd"].map(bytes_of) {
        flip_each(&file, 0..file.len());
    }
    let nested = bytes_of("pyarrow_types");
    flip_each(&nested, (0..footer_start(&nested)).step_by(7));
}

#[test]
fn checksums_let_no_flip_in_a_page_through() {
    let ours = written(&small(), &ParquetWriteOptions::new().row_group_rows(4), 1);
    for file in [bytes_of("pyarrow_snappy"), ours] {
        let mut checksum_errors = 0;
        for at in 0..footer_start(&file) {
            match read(flipped(&file, at, 0x10)) {
                Ok(batch) => assert_same(&batch, &small()),
                Err(error) => {
                    assert_placed(&error);
                    checksum_errors += usize::from(error.kind() == ErrorKind::Checksum);
                }
            }
        }
        assert!(checksum_errors > footer_start(&file) / 3);
    }
}

#[test]
fn salvage_keeps_the_other_row_groups_and_files() {
    let batch = numbered(30);
    let file = written(&batch, &ParquetWriteOptions::new().row_group_rows(10), 1);
    let damaged = flipped(&file, footer_start(&file) / 2, 1);
    let error = read(damaged.clone()).unwrap_err();
    let place = error.position();
    assert_eq!((error.kind(), place.record), (ErrorKind::Checksum, Some(10)));
    assert_eq!(place.column.as_deref(), Some("features.list.element"));

    let (context, inputs) =
        (Context::new(), InputSet::from_iter([in_memory(&file[..99]), damaged]));
    let source =
        ParquetSource::open(inputs, &ParquetReadOptions::new().salvage(true), &context).unwrap();
    assert!(
        source.read_all(&context).unwrap() == batch.take(&Vec::from_iter((0..10).chain(20..30)))
    );
    let notes = context.take_notes();
    assert!(notes.len() == 2 && notes[0].starts_with("dropped a whole file: memory"), "{notes:?}");
    assert!(notes[1].starts_with("dropped records 10 to 19: memory"), "{notes:?}");
}

#[test]
fn a_deep_schema_is_refused_before_it_fills_the_stack() {
    // Version 1, then a list of 2^17 groups, each named "a" and with one child.
    let mut footer = vec![0x15, 0x02, 0x19, 0xfc, 0x80, 0x80, 0x08];
    footer.extend([0x35, 0x00, 0x18, 0x01, b'a', 0x15, 0x02, 0x00].repeat(1 << 17));
    footer.push(0);
    let file = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    let error = read(in_memory(&file)).unwrap_err();
    assert_eq!(error.hint(), Some("if that is right, raise `max_nesting=`"));
}

#[test]
fn a_huge_count_of_delta_strings_is_refused() {
    let mut file = bytes_of("pyarrow_delta");
    // Blocks of 128 values in 4 miniblocks, and the 5 names that are not null.
    let header = [0x80, 0x01, 0x04, 0x05];
    let runs = Vec::from_iter((0..file.len()).filter(|&at| file[at..].starts_with(&header)));
    assert_eq!(runs.len(), 2);
    for at in runs.into_iter().rev() {
        file[at + 3..at + 10].copy_from_slice(&[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f]);
        let error = read(in_memory(&file)).unwrap_err();
        assert!(error.message().contains("strings are damaged"), "{error}");
    }
}

#[test]
fn limits_and_cancellation_stop_a_read() {
    let input = in_memory(&written(&numbered(100), &ParquetWriteOptions::new(), 1));
    let source = ParquetSource::open(input, &ParquetReadOptions::new(), &Context::new()).unwrap();
    for (limit, most) in [(Limit::BlockSize, 10_000), (Limit::RecordSize, 100)] {
        let error = source.read_all(&Context::new().with_limit(limit, most)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert_placed(&error);
    }
    let context = Context::new();
    let task = source.scan(&feedline_io::Split::ALL, &context).unwrap().next().unwrap().unwrap();
    context.cancel();
    assert_eq!(task.run().unwrap_err().kind(), ErrorKind::Cancelled);
}
