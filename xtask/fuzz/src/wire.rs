//! The wire readers, against prost.

use std::fmt::Debug;

use feedline::io::Result;
use prost::Message;

use crate::{assert_same, tolerate};

/// What prost reads, we must read, and as the same message as prost's own encoding of it. What we
/// write must read back the same.
///
/// We may read more than prost does: as in protobuf's C++, a field of the wrong wire type is unknown.
pub fn compare<Oracle: Message + Default, T: Debug + PartialEq>(
    payload: &[u8],
    decode: fn(&[u8]) -> Result<T>,
    encode: fn(&T, &mut Vec<u8>),
) -> Option<T> {
    let encoded = |message: &T| {
        let mut bytes = Vec::new();
        encode(message, &mut bytes);
        bytes
    };
    let ours = decode(payload);
    if let Ok(theirs) = Oracle::decode(payload) {
        // Passing through prost drops the unknown fields that a message of ours may keep.
        let known = Oracle::decode(&*encoded(ours.as_ref().unwrap())).unwrap();
        let [ours, theirs] = [known, theirs].map(|it| decode(&it.encode_to_vec()).unwrap());
        assert_same(&ours, &theirs);
    }
    let ours = tolerate(ours)?;
    assert_same(&decode(&encoded(&ours)).unwrap(), &ours);
    Some(ours)
}
