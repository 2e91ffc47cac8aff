#![no_main]

use feedline::convert::{Content, FormatName, ReadOptions};
use feedline::recordio::proto;
use feedline::recordio::{Framing, ImageRecord, Record};
use feedline_fuzz::wire;
use feedline_fuzz::{framing, seeds, table, target};

target!(seeds::payloads::<Framing>(seeds::vectors("recordio", &[".pbr", "images.rec"])), |case| {
    let payloads = case.parts();
    for payload in &payloads {
        let record = wire::compare::<proto::Record, _>(payload, Record::decode, Record::encode);
        assert_eq!(Record::check(payload).is_ok(), record.is_some());
        assert_eq!(ImageRecord::check(payload).is_ok(), ImageRecord::decode(payload).is_ok());
    }
    let content = if case.one_in(8) { Content::Image } else { Content::Record };
    let input = case.input(&framing::framed::<Framing>(&payloads));
    table::read(case, input, ReadOptions::new().format(FormatName::RECORDIO).content(content))
});
