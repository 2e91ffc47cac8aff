use feedline_io::wire::{self, Field};
use proptest::prelude::*;

use crate::seeded;

fn of_any_length() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64).prop_map(|(value, shift)| value >> shift)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn varints_are_those_of_prost(values in prop::collection::vec(of_any_length(), 0..40)) {
        let (mut ours, mut theirs, mut read) = (Vec::new(), Vec::new(), Vec::new());
        for &value in &values {
            wire::put_varint(&mut ours, value);
            prost::encoding::encode_varint(value, &mut theirs);
            prop_assert_eq!(wire::varint_size(value), prost::encoding::encoded_len_varint(value));
        }
        prop_assert_eq!(&ours, &theirs);
        wire::read_packed_varints(&theirs, &mut read, |value| value).unwrap();
        prop_assert_eq!(read, values);
    }

    #[test]
    fn a_message_of_unknown_size_gets_its_length(number in 1..300u32, length in 0..20_000usize) {
        let content: Vec<u8> = (0..length).map(|at| at as u8).collect();
        let (mut ours, mut theirs) = (vec![7], vec![7]);
        wire::put_message(&mut ours, number, |out| out.extend_from_slice(&content));
        prost::encoding::bytes::encode(number, &content, &mut theirs);
        prop_assert_eq!(&ours, &theirs);
        let field = wire::next_field(&mut &ours[1..]).unwrap();
        prop_assert_eq!(field, Some((number, Field::Bytes(&content))));
    }
}

#[test]
fn illegal_fields_are_errors() {
    let nested = [0x0b; 100_000];
    let eleven_bytes = [&[0x08][..], &[0x80; 10], &[0]].concat();
    let cases: [&[u8]; 8] =
        [&[0, 0], &[0x08], &[0x0a, 2, 0], &[0x0d, 0], &[0x0c], &[0x0f], &nested, &eleven_bytes];
    for mut message in cases {
        assert!(wire::next_field(&mut message).is_err());
    }
}
