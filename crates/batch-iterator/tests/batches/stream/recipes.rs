use std::collections::HashSet;

use feedline_batch_iterator::{
    EncodeOptions, EncodedSource, Encoder, FitOptions, PackMethod, PackOptions,
};
use feedline_columns::{DataType, Error, ErrorKind};

use super::*;
use crate::{assert_fails, csv, damaged};

fn first(stream: &Stream, options: StreamBatchOptions) -> Result<Batch> {
    stream.batches(&options, &context())?.next().unwrap()
}

fn documents(lengths: &[i64]) -> Stream {
    let ends =
        lengths.iter().scan(0, |end, length| Some(*end + length).inspect(|next| *end = *next));
    let offsets = Vec::from_iter([0].into_iter().chain(ends));
    let tokens = Column::ragged(Vec::from_iter(1..=lengths.iter().sum::<i64>()), offsets);
    stream_of(Arc::new(Batch::from_columns([("tokens", tokens.unwrap())]).unwrap()))
}

#[test]
fn rows_that_are_not_shuffled_come_in_their_order() {
    let stream = stream_of(Parts::new(table(0..90), &[(40, true), (0, true), (50, false)], false));
    assert!(
        all(&stream, StreamBatchOptions::new(7).epochs(2), "id")
            .into_iter()
            .eq((0..90).chain(0..90))
    );
    assert_eq!(stream.to_source(&context()).unwrap().read_all(&context()).unwrap(), table(0..90));
}

#[test]
fn joining_cuts_documents_and_numbers_their_segments() {
    let options = PackOptions::new(4).eos(-1).pad(-9).segments(true);
    let batch =
        first(&documents(&[2, 0, 5]).pack("tokens", &options).unwrap(), StreamBatchOptions::new(9));
    let batch = batch.unwrap();
    let small = |name| batch.column(name).unwrap().as_slice::<i32>().unwrap().to_vec();
    assert_eq!(numbers(&batch, "tokens"), [1, 2, -1, -1, 3, 4, 5, 6, 7, -1, -9, -9]);
    assert_eq!(small("segment_ids"), [1, 1, 1, 2, 1, 1, 1, 1, 1, 1, 0, 0]);
    assert_eq!(small("positions"), [0, 1, 2, 0, 0, 1, 2, 3, 0, 1, 0, 0]);
}

#[test]
fn best_fit_cuts_only_what_is_longer_than_a_row() {
    let options = PackOptions::new(4).method(PackMethod::BestFit);
    let tokens = all(
        &documents(&[1, 6, 3, 2]).pack("tokens", &options).unwrap(),
        StreamBatchOptions::new(9),
        "tokens",
    );
    let rows = HashSet::<&[i64]>::from_iter(tokens.chunks(4));
    assert_eq!(rows, HashSet::from([&[2, 3, 4, 5][..], &[8, 9, 10, 1], &[6, 7, 11, 12]]));
}

#[test]
fn batches_of_like_length_stay_under_their_tokens_on_every_rank() {
    let stream = shuffled(&stream_of(Arc::new(table(0..400))), 1, 2);
    let (mut ids, mut cells, mut steps) = (Vec::new(), 0, HashSet::new());
    for rank in 0..3 {
        let options = StreamBatchOptions::new(20).max_tokens(64).pad(-1.0).rank(rank, 3);
        let batches =
            stream.batches(&options, &context()).unwrap().collect::<Result<Vec<_>>>().unwrap();
        steps.insert(batches.len());
        for batch in batches {
            let (tokens, lengths) = (numbers(&batch, "tokens"), numbers(&batch, "tokens_lengths"));
            assert!(tokens.len() <= 64 && batch.rows() <= 20);
            assert!(numbers(&batch, "id").into_iter().map(length_of).eq(lengths.iter().copied()));
            assert_eq!(
                tokens.iter().filter(|&&token| token >= 0).count() as i64,
                lengths.iter().sum::<i64>()
            );
            cells += tokens.len() as i64;
            ids.extend(numbers(&batch, "id"));
        }
    }
    assert!(steps.len() == 1 && sorted(ids).into_iter().eq(0..400));
    assert!(cells < (0..400).map(length_of).sum::<i64>() * 11 / 10);
    assert_fails(
        first(&stream, StreamBatchOptions::new(4).max_tokens(20)),
        ErrorKind::Limit,
        "record",
    );
}

#[test]
fn a_split_keeps_equal_values_together_and_no_row_moves_with_the_options() {
    let users = Column::scalars(Vec::from_iter((0..3000i64).map(|row| row % 500)));
    let rows =
        Batch::from_columns([("id", Column::scalars(Vec::from_iter(0..3000i64))), ("user", users)]);
    let stream = stream_of(Arc::new(rows.unwrap()));
    let ids = |stream: &Stream| sorted(all(stream, StreamBatchOptions::new(500), "id"));
    for by in [&[][..], &["user"]] {
        let (training, validation) = stream.split(0.2, by, 1).unwrap();
        let held = ids(&validation);
        assert!((480..720).contains(&held.len()));
        assert_eq!(ids(&shuffled(&validation, 2, 4)), held);
        assert!(sorted([ids(&training), held.clone()].concat()).into_iter().eq(0..3000));
        assert_ne!(ids(&stream.split(0.2, by, 2).unwrap().1), held);
        assert!((360..600).contains(&ids(&training.split(0.2, by, 1).unwrap().1).len()));
        assert_eq!(held.iter().all(|id| held.contains(&(id % 500))), !by.is_empty());
    }
}

#[test]
fn an_encoder_is_fitted_on_a_stream_and_applied_to_one() {
    let rows = csv("city,age,label\noslo,3,1\nlima,4,0\noslo,8,\nrome,1,1\n");
    let (stream, context) = (stream_of(Arc::clone(&rows)), context());
    let fit = FitOptions::new().label("label");
    let encoder = Encoder::fit(&*stream.to_source(&context).unwrap(), &fit, &context).unwrap();
    assert_eq!(encoder.to_json(), Encoder::fit(&*rows, &fit, &context).unwrap().to_json());

    let options = EncodeOptions::new().missing_label("skip".parse().unwrap());
    let expected =
        EncodedSource::new(rows, &encoder, &options, &context).unwrap().read_all(&context);
    let encoded = stream.encode(&encoder, &options).unwrap();
    assert_eq!(first(&encoded, StreamBatchOptions::new(9)).unwrap(), expected.unwrap());
}

#[test]
fn what_cannot_give_a_batch_is_an_error_and_no_hang() {
    let rows = Parts::new(table(0..300), &[(300, true)], true);
    let nothing = feedline_ops::filter(Arc::clone(&rows), &"id < 0".parse().unwrap()).unwrap();
    for options in [StreamBatchOptions::new(4), StreamBatchOptions::new(4).steps(9)] {
        for ranks in [1, 2] {
            let nothing = shuffled(&stream_of(Arc::clone(&nothing)), 0, 4);
            assert_fails(
                first(&nothing, options.clone().rank(0, ranks)),
                ErrorKind::Usage,
                "has no rows",
            );
        }
    }
    let empty = documents(&[0, 0]).pack("tokens", &PackOptions::new(4)).unwrap();
    assert_fails(first(&empty, StreamBatchOptions::new(1).steps(1)), ErrorKind::Usage, "no tokens");

    let stream = stream_of(rows);
    let failing = stream.map(|_, _| Err(Error::new(ErrorKind::Value, "refused"))).unwrap();
    assert_fails(first(&failing, StreamBatchOptions::new(4)), ErrorKind::Value, "refused");
    let narrow = stream.cast(&[("id", DataType::I8)]).unwrap();
    assert_fails(first(&narrow, StreamBatchOptions::new(300)), ErrorKind::Value, "record 128");
    assert_fails(stream.pack("id", &PackOptions::new(4)), ErrorKind::Schema, "lists of numbers");
    assert_fails(stream.split(1.0, &[], 0), ErrorKind::Usage, "between 0 and 1");
}

/// Neither the file nor the numbers may ever change.
#[test]
fn the_first_state_resumes_at_the_same_rows() {
    let part = |ids| stream_of(Arc::new(table(ids))).split(0.1, &["id"], 1).unwrap().0;
    let (web, code) = (shuffled(&part(0..3000), 1, 2), shuffled(&part(5000..5040), 2, 2));
    let mix = Stream::mix([("web", &web, 0.7), ("code", &code, 0.3)], 3).unwrap();
    let packed = mix.pack("tokens", &PackOptions::new(3).eos(-1)).unwrap();
    let (options, path) =
        (StreamBatchOptions::new(2), crate::vectors("saved/stream-state-v1.json"));
    let mut batches = packed.batches(&options, &context()).unwrap();
    batches.restore(&[StreamState::load(path, &context()).unwrap()]).unwrap();
    assert_eq!(
        numbers(&batches.next().unwrap().unwrap(), "tokens"),
        [501_000, 501_001, 501_002, 110_015, 110_016, 110_017]
    );
}

#[test]
fn a_state_is_refused_for_other_data_or_another_recipe() {
    let stream = stream_of(Arc::new(table(0..50)));
    let options = StreamBatchOptions::new(4);
    let mut batches = shuffled(&stream, 1, 2).batches(&options, &context()).unwrap();
    let before = batches.state().unwrap();
    batches.next();
    let state = batches.state().unwrap();
    let restore = |stream: &Stream, options: &StreamBatchOptions| {
        stream.batches(options, &context())?.restore(std::slice::from_ref(&state))
    };
    let other = shuffled(&stream_of(Arc::new(table(23..73))), 1, 2);
    assert_fails(restore(&other, &options), ErrorKind::Usage, "the data has changed");
    assert_fails(restore(&shuffled(&stream, 2, 2), &options), ErrorKind::Usage, "seed=1");
    assert_fails(
        restore(&shuffled(&stream, 1, 2), &options.steps(9)),
        ErrorKind::Usage,
        "under `epochs=`",
    );
    assert_fails(batches.restore(&[before, state.clone()]), ErrorKind::Usage, "different steps");

    let newer = state.to_json().replace(r#""version": 1"#, r#""version": 2"#);
    assert_fails(StreamState::from_json(newer), ErrorKind::Unsupported, "upgrade");
    for bytes in damaged(state.to_json().as_bytes()).step_by(5) {
        assert!(StreamState::from_json(bytes).ok().is_none_or(|read| read == state));
    }
}
