use feedline_batch_iterator::{PackMethod, PackOptions};
use feedline_columns::ErrorKind;

use super::*;
use crate::assert_fails;

/// The ids of source `n` are from `1000 * n + 1` on.
fn mixed(weights: &[f64], rows: i64, lanes: u64) -> Stream {
    let source =
        |n: i64| shuffled(&stream_of(Arc::new(table(1000 * n + 1..1000 * n + 1 + rows))), 3, lanes);
    let streams = Vec::from_iter((0..weights.len() as i64).map(source));
    let named = streams.iter().zip(weights).zip(["web", "code", "books"]);
    Stream::mix(named.map(|((stream, &weight), name)| (name, stream, weight)), 9).unwrap()
}

#[test]
fn every_batch_is_in_proportion_and_says_whose_each_row_is() {
    for lanes in [1, 16] {
        let options = StreamBatchOptions::new(16).steps(50);
        let (mut counts, weights) = ([0.0; 3], [0.5, 0.3, 0.2]);
        for batch in mixed(&weights, 300, lanes).batches(&options, &context()).unwrap() {
            let (ids, sources) =
                batch.map(|it| (numbers(&it, "id"), numbers(&it, "source"))).unwrap();
            assert!(ids.iter().zip(&sources).all(|(id, source)| id / 1000 == *source));
            for (source, weight) in weights.into_iter().enumerate() {
                let count = sources.iter().filter(|&&it| it == source as i64).count() as f64;
                assert!((count - 16.0 * weight).abs() < 2.5, "{sources:?}");
                counts[source] += count;
            }
        }
        assert!(
            counts.iter().zip(weights).all(|(count, weight)| (count - 800.0 * weight).abs() < 4.0)
        );
    }
}

#[test]
fn a_stream_that_runs_out_starts_its_next_epoch() {
    let ids = all(&mixed(&[1.0, 3.0], 10, 1), StreamBatchOptions::new(8).steps(10), "id");
    let code = Vec::from_iter(ids.into_iter().filter(|id| *id > 1000));
    assert_eq!(code.len(), 60);
    assert!(code.chunks(10).all(|epoch| sorted(epoch.to_vec()).into_iter().eq(1001..1011)));
}

#[test]
fn each_stream_goes_on_where_it_was_under_new_weights_and_with_another_beside_it() {
    for method in [PackMethod::Join, PackMethod::BestFit] {
        let pack = |weights| {
            mixed(weights, 900, 4).pack("tokens", &PackOptions::new(8).method(method)).unwrap()
        };
        let options = StreamBatchOptions::new(1);
        let run = |last_states: fn(Vec<StreamState>) -> Vec<StreamState>| {
            let (mut states, mut steps) = (None::<Vec<_>>, Vec::new());
            for (weights, ranks) in [(&[3.0, 1.0][..], 4), (&[1.0, 3.0], 2), (&[1.0, 1.0, 2.0], 4)]
            {
                let world = World::new(&pack(weights), 8, &options, ranks);
                let mut world = states.iter().fold(world, |world, states| world.restored(states));
                steps.extend(world.steps(7, "tokens"));
                states = Some(last_states(world.states()));
            }
            steps
        };
        assert_eq!(run(|all| all), run(|mut all| all.split_off(all.len() - 1)));
    }

    let options = StreamBatchOptions::new(1);
    let mut first = World::new(&mixed(&[3.0, 1.0], 900, 1), 8, &options, 2);
    let mut ids = first.steps(10, "id").concat();
    let second = World::new(&mixed(&[1.0, 1.0, 2.0], 900, 1), 8, &options, 1);
    ids.extend(second.restored(&first.states()).steps(10, "id").concat());
    for (source, count) in [(0, 80), (1, 40), (2, 40)] {
        let mut weights = [0.0; 3];
        weights[source] = 1.0;
        let alone = all(&mixed(&weights, 900, 1), StreamBatchOptions::new(count).steps(1), "id");
        assert_eq!(
            sorted(ids.iter().copied().filter(|id| id / 1000 == source as i64)),
            sorted(alone)
        );
    }
}

#[test]
fn a_document_that_is_half_packed_goes_on_whatever_the_new_weights() {
    // Each is longer than a stretch of packed rows.
    let document = |first: i64| {
        let tokens = Column::ragged(Vec::from_iter(first..first + 100_000), vec![0, 100_000]);
        stream_of(Arc::new(Batch::from_columns([("tokens", tokens.unwrap())]).unwrap()))
    };
    let (a, b) = (document(0), document(1_000_000));
    let batches = |weight: f64| {
        let mix = Stream::mix([("a", &a, weight), ("b", &b, 1.0 - weight)], 0).unwrap();
        let packed = mix.pack("tokens", &PackOptions::new(40_000)).unwrap();
        packed.batches(&StreamBatchOptions::new(2), &context()).unwrap()
    };
    let (mut first, mut second) = (batches(1.0), batches(0.0));
    first.next();
    second.restore(&[first.state().unwrap()]).unwrap();
    let tokens = numbers(&second.next().unwrap().unwrap(), "tokens");
    assert!(tokens.into_iter().eq((80_000..100_000).chain(1_000_000..1_060_000)));
}

#[test]
fn packed_streams_can_be_mixed() {
    let packed =
        |first| stream_of(Arc::new(table(first..first + 50))).pack("tokens", &PackOptions::new(4));
    let (a, b) = (packed(1).unwrap(), packed(1001).unwrap());
    let mix = Stream::mix([("a", &a, 1.0), ("b", &b, 1.0)], 0).unwrap();
    let batch =
        mix.batches(&StreamBatchOptions::new(6), &context()).unwrap().next().unwrap().unwrap();
    let by_tokens = Vec::from_iter(numbers(&batch, "tokens").chunks(4).map(|row| row[0] / 100_000));
    assert_eq!(numbers(&batch, "source"), by_tokens);
    assert_eq!(by_tokens.iter().sum::<i64>(), 3);
}

#[test]
fn a_bad_mix_is_refused() {
    let one = stream_of(Arc::new(table(0..5)));
    let mix = |other: &Stream, weight| Stream::mix([("a", &one, 1.0), ("b", other, weight)], 0);
    assert_fails(mix(&one, -0.5), ErrorKind::Usage, "from 0 up, found -0.5");
    assert_fails(mix(&one, f64::NAN), ErrorKind::Usage, "found NaN");
    assert_fails(Stream::mix([("a", &one, 0.0)], 0), ErrorKind::Usage, "above 0");
    let narrow = one.cast(&[("id", feedline_columns::DataType::I32)]).unwrap();
    assert_fails(mix(&narrow, 1.0), ErrorKind::Schema, r#"int64 in "a", but int32 in "b""#);
    assert_fails(
        mix(&one.rename(&[("id", "source")]).unwrap(), 1.0),
        ErrorKind::Schema,
        "rename it",
    );

    // What a function gives is known only once it has run.
    let late = mix(&narrow.map(|batch, _| Ok(batch)).unwrap(), 1.0).unwrap();
    let first = late.batches(&StreamBatchOptions::new(4), &context()).unwrap().next().unwrap();
    assert_fails(first, ErrorKind::Schema, "int64 in other rows, but int32 in these");
    assert_fails(
        late.batches(&StreamBatchOptions::new(4).epochs(1), &context()),
        ErrorKind::Usage,
        "no epochs",
    );
}
