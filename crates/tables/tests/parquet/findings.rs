//! Files that once took far more memory than they should.

use super::*;

#[test]
fn long_strings_behind_a_dictionary_come_in_small_batches() {
    let strings = Column::scalars(text(std::iter::repeat_n([b'x'; 4096], 2048)));
    let options = ParquetWriteOptions::new().row_group_size(usize::MAX);
    let mut file = written(&Batch::from_columns([("s", strings)]).unwrap(), &options, 1);
    // Older writers do not state the size of the strings, 2^23: give that field an unknown number.
    let at = file.windows(5).rposition(|field| field == [0x16, 0x80, 0x80, 0x80, 0x08]).unwrap();
    file[at] = 0x46;

    let context = Context::new();
    let source =
        ParquetSource::open(in_memory(&file), &ParquetReadOptions::new(), &context).unwrap();
    let batches = Vec::from_iter(source.batches(&context).unwrap().map(Result::unwrap));
    assert_eq!((source.row_groups(), batches.iter().map(Batch::rows).sum()), (1, 2048usize));
    assert!(batches.iter().all(|batch| batch.size() < 2 << 20));
}
