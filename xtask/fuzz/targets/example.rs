#![no_main]

use feedline::convert::{Content, FormatName, ReadOptions};
use feedline::tfrecord::FeatureKind::{Bytes, Float, Int64};
use feedline::tfrecord::proto;
use feedline::tfrecord::{
    Example, FeatureSpec, Framing, ParseSpec, Parser, Partition, SequenceExample,
};
use feedline_fuzz::wire::compare;
use feedline_fuzz::{Case, framing, seeds, table, target};

/// A spec for the keys of a message.
fn spec(case: &Case, message: &SequenceExample) -> ParseSpec {
    let keys = Vec::from_iter(message.context().keys());
    let choose = |kind: Option<_>| {
        let kind = kind.unwrap_or_else(|| case.pick(&[Int64, Float, Bytes]));
        let other = || if keys.is_empty() { "k".into() } else { case.pick(&keys).clone() };
        match case.below(7) {
            0 => FeatureSpec::ragged(kind),
            1 => FeatureSpec::fixed(kind, &[1 + case.below(2)]),
            2 => FeatureSpec::fixed_sequence(kind, &[2]).allow_missing(true),
            3 => FeatureSpec::sparse(kind, other(), [(other(), 100)]),
            4 => FeatureSpec::var_len(kind),
            _ => FeatureSpec::ragged(kind).partition(case.pick(&[
                Partition::RowSplits as fn(String) -> Partition,
                Partition::RowLengths,
                Partition::RowStarts,
                Partition::RowLimits,
                Partition::ValueRowIds,
            ])(other())),
        }
    };
    let features = message.context().iter().take(2);
    let spec =
        features.fold(ParseSpec::new(), |spec, (key, it)| spec.feature(key, choose(it.kind())));
    message.feature_lists().iter().take(1).fold(spec, |spec, (key, steps)| {
        spec.feature_list(key, choose(steps.first().and_then(|step| step.kind())))
    })
}

fn seeds() -> seeds::Seeds {
    let files = [seeds::vectors("tfrecord", &[".tfrecord"]), seeds::written(FormatName::TFRECORD)];
    seeds::payloads::<Framing>(files.concat())
}

target!(seeds(), |case| {
    let payloads = case.parts();
    for payload in &payloads {
        let plain = compare::<proto::Example, _>(payload, Example::decode, Example::encode);
        assert_eq!(Example::check(payload).is_ok(), plain.is_some());
        let (decode, encode) = (SequenceExample::decode, SequenceExample::encode);
        let sequence = compare::<proto::SequenceExample, _>(payload, decode, encode);
        assert_eq!(SequenceExample::check(payload).is_ok(), sequence.is_some());
    }
    if case.one_in(3) {
        let parser =
            Parser::new(&spec(case, &SequenceExample::decode(payloads[0])?), &case.context)?;
        return parser.tensors(&parser.parse(&payloads)?).map(drop);
    }
    let content = case.pick(&[Content::Example, Content::SequenceExample]);
    let input = case.input(&framing::framed::<Framing>(&payloads));
    table::read(case, input, ReadOptions::new().format(FormatName::TFRECORD).content(content))
});
