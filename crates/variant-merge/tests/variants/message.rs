//! The wire readers and the writer, against prost.

use feedline_io::wire::put_message;
use feedline_variant_merge::proto::{self, value::Kind};
use feedline_variant_merge::{
    Contigs, ErrorKind, MergeOptions, Value, Variant, VariantView, merge, sniff, sniff_vcf,
};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use prost::Message;

use crate::support::*;

fn value() -> impl Strategy<Value = proto::Value> {
    let scalar = prop_oneof![
        Just(Kind::NullValue(0)),
        any::<i32>().prop_map(Kind::IntValue),
        (-1e9..1e9).prop_map(Kind::NumberValue),
        any::<bool>().prop_map(Kind::BoolValue),
        "[a-zé]{0,150}".prop_map(Kind::StringValue),
    ];
    let leaf = proptest::option::of(scalar).prop_map(|kind| proto::Value { kind });
    leaf.prop_recursive(2, 6, 3, |inner| {
        let list = vec(inner.clone(), 0..3)
            .prop_map(|values| Kind::ListValue(proto::ListValue { values }));
        let map = btree_map("[a-c]", inner, 0..3)
            .prop_map(|fields| Kind::StructValue(proto::Struct { fields }));
        prop_oneof![list, map].prop_map(|kind| proto::Value { kind: Some(kind) })
    })
}

fn info() -> impl Strategy<Value = std::collections::BTreeMap<String, proto::ListValue>> {
    btree_map("[A-C]{0,2}", vec(value(), 0..3).prop_map(|values| proto::ListValue { values }), 0..3)
}

prop_compose! {
    fn any_call()(
        info in info(),
        [phaseset, call_set_id, call_set_name] in ["[a-z]{0,3}"; 3],
        genotype in vec(-1..300, 0..4),
        genotype_likelihood in vec(-99.0..0.0, 0..20),
        is_phased: bool,
    ) -> proto::VariantCall {
        proto::VariantCall {
            info, phaseset, genotype_likelihood, genotype, call_set_id, call_set_name, is_phased,
        }
    }
}

prop_compose! {
    fn any_variant()(
        [id, reference_bases, variant_set_id] in ["[a-z]{0,3}"; 3],
        [names, alternate_bases, filter, alternate_bases_rejected] in [(); 4].map(|()| vec("[a-z]{0,3}", 0..3)),
        [created, start, end] in [(); 3].map(|()| prop_oneof![Just(0), any::<i64>()]),
        reference_name in "[a-z]{1,3}",
        quality in prop_oneof![Just(0.0), -1.0..99.0],
        info in info(),
        calls in vec(any_call(), 0..3),
    ) -> proto::Variant {
        proto::Variant {
            id, names, reference_bases, alternate_bases, quality, filter, info, calls, created, end,
            reference_name, variant_set_id, start, alternate_bases_rejected,
        }
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    /// Two messages end to end are one message, in which later fields win and lists are joined.
    #[test]
    fn records_agree_with_prost(parts in vec(any_variant(), 1..3)) {
        let payload: Vec<u8> = parts.iter().flat_map(Message::encode_to_vec).collect();
        let (ours, theirs) = (Variant::decode(&payload).unwrap(), proto::Variant::decode(&*payload).unwrap());
        prop_assert_eq!(&proto::Variant::try_from(ours.clone())?, &theirs);
        prop_assert_eq!(&Variant::try_from(theirs.clone())?, &ours);
        let view = VariantView::new(&payload).unwrap();
        let key = (&*theirs.reference_name, theirs.start, theirs.end);
        prop_assert_eq!((view.reference_name(), view.start(), view.end()), key);
        prop_assert_eq!(json(&ours)["calls"].as_array().map_or(0, Vec::len), theirs.calls.len());
        prop_assert!(Variant::sniff(&payload));
    }
}

#[test]
fn unusual_encodings_are_read_and_unknown_fields_kept() {
    let mut payload = b"\x32\x01A\x68\x01\x72\x01a".to_vec();
    put_message(&mut payload, 11, |call| {
        call.extend(b"\x38\x00\x3a\x01\x01\x4a\x01S"); // Alleles, unpacked and packed.
        call.extend(b"\x31\0\0\0\0\0\0\xf0\xbf\x31\0\0\0\0\0\0\0\0"); // Likelihoods, unpacked.
        call.extend(b"\x12\x0a\x0a\x02GQ\x12\x04\x0a\x02\x38\x01"); // GQ, and again, key last.
        call.extend(b"\x12\x0a\x12\x04\x0a\x02\x38\x07\x0a\x02GQ");
        call.extend(b"\x12\x0a\x0a\x02DP\x12\x04\x0a\x02\x38\x01\x12\x04\x0a\x02DP"); // Emptied.
        call.extend(b"\xf8\x01\x05");
    });
    payload.extend(b"\xfa\x01\x03new");
    let variant = Variant::decode(&payload).unwrap();
    assert_eq!(variant.calls[0].info["GQ"], [Value::Int(7)]);
    assert_eq!(proto::Variant::try_from(variant.clone()).unwrap_err().kind(), ErrorKind::Value);
    let again = encoded(&variant);
    assert!(again.ends_with(b"\xf8\x01\x05\x68\x01\x72\x01a\xfa\x01\x03new"));

    let (folder, mut shard) =
        (tempfile::tempdir().unwrap(), feedline_tfrecord::Writer::new(Vec::new()));
    [payload, again].iter().for_each(|payload| shard.write(payload).unwrap());
    let (path, options) =
        (folder.path().join("o.vcf"), MergeOptions::new().contigs(Contigs::new(["a"]).unwrap()));
    merge(memory("s", shard.into_inner().unwrap()), &path, &options, &context()).unwrap();
    assert_eq!(record_lines(&text(path)), ["a\t1\t.\tA\t.\t0\t.\t.\tGT:GQ:PL\t0/1:7:10,0"; 2]);
}

#[test]
fn deep_nesting_is_refused() {
    let mut variant = block("a", 0, 1);
    let deep = (0..150).fold(Value::Null, |inner, _| Value::List(vec![inner]));
    variant.info.insert("X".into(), vec![deep]);
    assert_eq!(Variant::decode(&encoded(&variant)).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn only_good_evidence_makes_a_variant() {
    let example = b"\x0a\x0c\x0a\x0a\x0a\x01a\x12\x05\x1a\x03\x0a\x01\x07";
    let named_example = [&example[..], b"\x72\x01a"].concat();
    let others: [&[u8]; 7] = [
        b"",
        example,
        &named_example,
        b"\x12\x00",
        b"\x72\x01\xff",
        b"\x72\x01a\x6a\x00",
        b"\x72\x01a\x5a\x01\x00",
    ];
    assert!(!others.into_iter().any(Variant::sniff));

    let (records, vcf) = (
        inflated(vector("gvcf/splits/calls.tfrecord")),
        inflated(vector("gvcf/splits/header.vcf")),
    );
    assert!(sniff(&records) && !sniff(&records[..20]) && !sniff(&vcf) && !sniff(b""));
    assert!(sniff_vcf(&vcf) && !sniff_vcf(&records) && !sniff_vcf(b"#CHROM"));
}
