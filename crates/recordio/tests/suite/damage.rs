use feedline_columns::Source;
use feedline_io::Limit;
use feedline_io::records::PayloadCheck;
use feedline_recordio::*;

use crate::common::*;

fn has_position(error: &Error) -> bool {
    let position = error.position();
    position.file.is_some() && position.record.is_some() && position.offset.is_some()
}

/// The payloads before the first fault, and that fault.
fn read_until_fault(data: &Input, check: PayloadCheck) -> (Vec<Vec<u8>>, Result<u64>) {
    let context = Context::new();
    let sound = Reader::from_input(data, &context).unwrap().map_while(Result::ok);
    let sound = sound.take_while(|payload| check(payload).is_ok()).collect();
    (sound, RecordSet::new(data.clone()).verify(check, &context))
}

#[test]
fn damaged_vectors_give_their_sound_records_and_then_the_place() {
    for case in lines(vector("damaged/expected.jsonl")) {
        let name = case["file"].as_str().unwrap();
        let (data, good) = (input(&format!("damaged/{name}")), case["good_records"].as_u64());
        let holds_records = name.ends_with(".pbr");
        let (sound, verdict) =
            read_until_fault(&data, if holds_records { Record::check } else { |_| Ok(()) });
        let source = payloads(&bytes(case["source"].as_str().unwrap()));
        assert_eq!(sound, source[..good.unwrap() as usize], "{name}");

        let context = Context::new();
        let as_batches = holds_records.then(|| {
            RecordSource::open(data, &RecordReadOptions::new(), &context)?.count_rows(&context)
        });
        for error in [verdict].into_iter().chain(as_batches).map(Result::unwrap_err) {
            let place = (error.position().record, error.position().offset);
            assert_eq!(place, (good, case["bad_record_offset"].as_u64()), "{error}");
            assert!(error.position().file.as_ref().unwrap().ends_with(name));
        }
    }
}

#[test]
fn every_cut_is_an_error_unless_it_falls_between_records() {
    for name in ["mx_magic.rec", "sdk_sparse_awkward.pbr"] {
        let (file, index) = (bytes(name), Index::build(&input(name), &Context::new()).unwrap());
        for cut in 0..file.len() {
            let (sound, verdict) = read_until_fault(&in_memory(&file[..cut]), |_| Ok(()));
            let whole = index.iter().skip(1).filter(|(_, end)| *end <= cut as u64).count();
            assert_eq!(sound, payloads(&file)[..whole]);
            match verdict {
                Ok(_) => assert_eq!(index.get(whole).unwrap().1, cut as u64),
                Err(error) => assert!(error.kind() == ErrorKind::Truncated && has_position(&error)),
            }
        }
    }
}

fn flips(file: &[u8]) -> impl Iterator<Item = (usize, Vec<u8>)> {
    let flip = |at: usize, bits: u8| [&file[..at], &[file[at] ^ bits], &file[at + 1..]].concat();
    (0..file.len()).flat_map(move |at| [0x01, 0x20, 0x80].map(|bits| (at, flip(at, bits))))
}

/// There is no checksum, so a flip in a value goes unseen. One in a magic word never does.
#[test]
fn every_flip_is_an_error_with_a_position_or_a_whole_batch() {
    let context = Context::new().with_threads(1);
    for name in [
        "sdk_sparse_awkward.pbr",
        "scala_builder.pbr",
        "spark_dense_matrix.pbr",
        "wire_variants.pbr",
        "mx_images.rec",
    ] {
        let (file, index) = (bytes(name), Index::build(&input(name), &context).unwrap());
        let count = |file: &[u8], salvage| {
            let (data, options) = (in_memory(file), RecordReadOptions::new().salvage(salvage));
            let images = RecordReadOptions::new().salvage(salvage);
            if name.ends_with(".pbr") {
                RecordSource::open(data, &options, &context)?.count_rows(&context)
            } else {
                ImageSource::open(data, &images, &context)?.count_rows(&context)
            }
        };
        for (at, flipped) in flips(&file) {
            let is_in_magic =
                index.iter().any(|(_, start)| (start..start + 4).contains(&(at as u64)));
            for salvage in [false, true] {
                match count(&flipped, salvage) {
                    Ok(rows) => assert!(!is_in_magic || salvage && rows + 1 == index.len() as u64),
                    Err(error) => {
                        assert!(has_position(&error), "{name}, byte {at}: {error}");
                        assert_ne!(error.kind(), ErrorKind::Internal, "{name}, byte {at}: {error}");
                    }
                }
            }
        }
    }
}

#[test]
fn salvage_keeps_the_sound_records_and_reports_the_rest() {
    for (name, source, lost, offset) in [
        ("bad_magic.pbr", "sdk_sparse_i32.pbr", 2, 208),
        ("huge_length.pbr", "sdk_sparse_i32.pbr", 1, 92),
        ("bad_protobuf.pbr", "sdk_sparse_awkward.pbr", 1, 48),
    ] {
        let (options, context) = (RecordReadOptions::new().salvage(true), Context::new());
        let salvaged = RecordSource::open(input(&format!("damaged/{name}")), &options, &context);
        let mut kept = records(&bytes(source));
        let size = file_of(&[kept.remove(lost)]).len();
        assert_eq!(salvaged.unwrap().read_all(&context).unwrap(), read(&file_of(&kept)).unwrap());
        let notes = context.take_notes();
        let dropped = format!("dropped {size} bytes at offset {offset}");
        assert!(notes.len() == 1 && notes[0].contains(&dropped), "{notes:?}");
    }
}

#[test]
fn limits_are_honoured() {
    for (limit, name) in
        [(Limit::RecordSize, "sdk_dense_f32.pbr"), (Limit::Columns, "scala_builder.pbr")]
    {
        let context = Context::new().with_limit(limit, 2);
        let source = RecordSource::open(input(name), &RecordReadOptions::new(), &context);
        let error = source.and_then(|source| source.count_rows(&context)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    }
}

#[test]
fn nulls_of_a_wide_column_come_in_small_batches() {
    let mut all = vec![Record::default(); 200];
    all[0] = Record::new(Tensor::dense(vec![0f32; 50_000]));
    let context = Context::new();
    let source = RecordSource::open(in_memory(file_of(&all)), &RecordReadOptions::new(), &context);
    let sizes = source.unwrap().batches(&context).unwrap().map(|batch| batch.unwrap().size());
    assert!(sizes.max().unwrap() <= 4 << 20);
}
