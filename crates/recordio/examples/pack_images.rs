//! Packs image files into a `.rec` and its `.idx`, as mxnet's `im2rec` does.
//!
//! `cargo run --example pack_images -- train.rec 0=cat.jpg 1=dog.jpg 0,1=both.jpg`

use std::error::Error;

use feedline_recordio::{ImageLabel, ImageRecord, IndexedWriter};

const USAGE: &str = "usage: pack_images OUTPUT.rec LABEL[,LABEL]...=IMAGE...";

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let mut writer = IndexedWriter::create(arguments.next().ok_or(USAGE)?)?;
    let mut payload = Vec::new();
    for (id, argument) in (0..).zip(arguments) {
        let (labels, path) = argument.split_once('=').ok_or(USAGE)?;
        let labels = labels.split(',').map(str::parse).collect::<Result<Vec<f32>, _>>()?;
        let label = match labels[..] {
            [label] => ImageLabel::Scalar(label),
            _ => ImageLabel::Array(labels),
        };
        payload.clear();
        ImageRecord { label, id, id2: 0, body: &std::fs::read(path)? }.encode(&mut payload);
        writer.write_keyed(id, &payload)?;
    }
    Ok(writer.finish()?)
}
