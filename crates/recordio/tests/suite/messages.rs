use feedline_recordio::*;
use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use prost::Message;

use crate::common::*;

#[test]
fn vectors_decode_as_in_the_sdk_and_encode_to_the_same_bytes() {
    for stem in stems(".pbr").into_iter().chain((0..3).map(|n| format!("spark_parts/part-0000{n}")))
    {
        let (file, expected) =
            (bytes(&format!("{stem}.pbr")), lines(vector(&format!("{stem}.jsonl"))));
        let all = records(&file);
        assert_eq!(all.len(), expected.len(), "{stem}");
        for (record, expected) in all.iter().zip(&expected) {
            assert_json(&record.to_json(), expected);
        }
        payloads(&file).iter().for_each(|payload| Record::check(payload).unwrap());
        let again: Vec<_> = all.iter().map(encoded).collect();
        let again = framed(&again, Framing::new().escape(stem.starts_with("mx_")));
        assert_eq!(again == file, stem != "wire_variants", "{stem}");
    }
}

#[test]
fn broken_protobuf_is_malformed() {
    let in_tensor = |lists: &[u8]| {
        let size = lists.len() as u8;
        [&[0x0A, size + 6, 0x0A, 0, 0x12, size + 2, 0x12, size], lists].concat()
    };
    Record::check(&in_tensor(&[0x0A, 4, 0, 0, 0, 0])).unwrap();
    for payload in [
        in_tensor(&[0x0A, 3, 0, 0, 0]),
        in_tensor(&[0x0A, 5, 0, 0, 0, 0]),
        in_tensor(&[0x12, 1, 0x80]),
        in_tensor(&[&[0x12, 12, 1][..], &[0x80; 10], &[1]].concat()),
        vec![0x02, 0],
        vec![0x1A, 1, 0xFF],
        vec![0x0A, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x40],
        vec![0x33; 100_000],
    ] {
        assert_eq!(Record::check(&payload).unwrap_err().kind(), ErrorKind::Malformed);
    }
}

fn any_size() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64).prop_map(|(bits, shift)| bits >> shift)
}

fn any_value() -> impl Strategy<Value = Value> {
    fn tensor<T: std::fmt::Debug>(
        value: impl Strategy<Value = T>,
    ) -> impl Strategy<Value = Tensor<T>> {
        (vec(value, 0..40), vec(any_size(), 0..40), vec(any_size(), 0..3))
            .prop_map(|(values, keys, shape)| Tensor { values, keys, shape })
    }
    let bytes = (vec(vec(any::<u8>(), 0..9), 0..3), option::of(".{0,3}"));
    prop_oneof![
        Just(Value::Unset),
        tensor(any::<f32>()).prop_map(Value::from),
        tensor(any::<f64>()).prop_map(Value::from),
        tensor(any_size().prop_map(|bits| bits as i32)).prop_map(Value::from),
        bytes.prop_map(|(value, content_type)| Bytes { value, content_type }.into()),
    ]
}

fn any_record() -> impl Strategy<Value = Record> {
    let map = || btree_map(".{0,2}", any_value(), 0..3).prop_map(Vec::from_iter);
    let text = || option::of(".{0,3}");
    (map(), map(), text(), text(), text()).prop_map(
        |(features, label, uid, metadata, configuration)| Record {
            features,
            label,
            uid,
            metadata,
            configuration,
        },
    )
}

#[test]
fn a_callers_own_message_is_written_and_read_and_another_is_located() {
    #[derive(Clone, PartialEq, Message)]
    struct Click {
        #[prost(fixed32, tag = "1")]
        user: u32,
    }

    let clicks = [7, 0, 9].map(|user| Click { user });
    let mut writer = Writer::new(Vec::new());
    clicks.iter().for_each(|click| writer.write_message(click).unwrap());
    writer.write_message(&proto::Record::from(Record::new(Value::Unset))).unwrap();
    let file = writer.into_inner().unwrap();

    let mut read = Reader::new(&file[..]).with_name("clicks").messages::<Click>();
    assert_eq!(Vec::from_iter(read.by_ref().take(3).map(Result::unwrap)), clicks);
    let error = read.next().unwrap().unwrap_err();
    assert!(error.to_string().starts_with("clicks: record 3, offset 40"), "{error}");
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_bytes_are_prosts(record in any_record()) {
        prop_assert_eq!(&Record::from(proto::Record::from(record.clone())), &record);
        let expected = proto::Record::from(record.clone()).encode_to_vec();
        prop_assert_eq!(&encoded(&record), &expected);
        prop_assert_eq!(Record::decode(&expected).unwrap(), record);
    }

    #[test]
    fn long_lists_of_mostly_short_varints_are_prosts(
        mut keys in vec((0..1u64 << 28, 0..28).prop_map(|(bits, shift)| bits >> shift), 1..200),
        long in option::of((any::<prop::sample::Index>(), any_size())),
    ) {
        long.into_iter().for_each(|(at, key)| *at.get_mut(&mut keys) = key);
        let record = Record::new(Tensor::sparse(keys.iter().map(|&key| key as i32).collect(), keys, 1));
        let expected = proto::Record::from(record.clone()).encode_to_vec();
        prop_assert_eq!(&encoded(&record), &expected);
        prop_assert_eq!(Record::decode(&expected).unwrap(), record);
    }

    #[test]
    fn check_and_decode_agree_on_damage_and_take_what_prost_takes(
        record in any_record(), edits in vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let mut payload = encoded(&record);
        prop_assume!(!payload.is_empty());
        edits.iter().for_each(|(at, byte)| *at.get_mut(&mut payload) = *byte);
        let is_sound = Record::decode(&payload).is_ok();
        prop_assert_eq!(Record::check(&payload).is_ok(), is_sound);
        prop_assert!(is_sound || proto::Record::decode(&payload[..]).is_err());
    }
}
