#![no_main]

use feedline::tfrecord::Framing;
use feedline::variant_merge::proto;
use feedline::variant_merge::{Variant, VariantView};
use feedline_fuzz::wire::compare;
use feedline_fuzz::{framing, seeds, target, variants};

target!(
    seeds::payloads::<Framing>(seeds::vectors("variant-merge", &[".tfrecord", "02.gz"])),
    |case| {
        let payloads = case.parts();
        for payload in &payloads {
            let variant = compare::<proto::Variant, _>(payload, Variant::decode, Variant::encode);
            if let (Ok(view), Some(variant)) = (VariantView::new(payload), variant) {
                let key = (&*variant.reference_name, variant.start, variant.end);
                assert_eq!((view.reference_name(), view.start(), view.end()), key);
            }
        }
        variants::consume(case, case.input(&framing::framed::<Framing>(&payloads)))
    }
);
