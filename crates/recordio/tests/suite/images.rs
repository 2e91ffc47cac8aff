use feedline_columns::{Column, Inference, Layout, Source};
use feedline_recordio::*;

use crate::common::*;

#[test]
fn images_unpack_as_in_mxnet_and_pack_to_the_same_bytes() {
    let (all, expected) =
        (payloads(&bytes("mx_images.rec")), lines(vector("mx_images.images.jsonl")));
    assert_eq!(all.len(), expected.len());
    for (payload, expected) in all.iter().zip(expected) {
        let (image, mut packed) = (ImageRecord::decode(payload).unwrap(), Vec::new());
        assert_json(&image.to_json(), &expected);
        image.encode(&mut packed);
        assert_eq!(&packed, payload);
        assert!(ImageRecord::sniff(payload) && !Record::sniff(payload));
    }
}

#[test]
fn a_header_needs_its_bytes() {
    for payload in [&[0; 23][..], &[0xFF; 28]] {
        assert_eq!(ImageRecord::check(payload).unwrap_err().kind(), ErrorKind::Malformed);
    }
}

#[test]
fn the_source_keeps_ids_labels_and_bodies() {
    let context = Context::new();
    let source = ImageSource::open(input("mx_images.rec"), &RecordReadOptions::new(), &context);
    let batch = source.unwrap().read_all(&context).unwrap();
    let [ids, labels, bodies, second_ids] = batch.columns() else { panic!("{batch:?}") };
    for (row, payload) in payloads(&bytes("mx_images.rec")).iter().enumerate() {
        let ImageRecord { label, id, id2, body } = ImageRecord::decode(payload).unwrap();
        let label = match label {
            ImageLabel::Scalar(label) => vec![label],
            ImageLabel::Array(labels) => labels,
        };
        assert_eq!(labels.as_slice::<f32>().unwrap()[labels.row_range(row)], label);
        assert_eq!(bodies.values().as_strings().unwrap().get(row), body);
        assert_eq!([ids, second_ids].map(|ids| ids.as_slice::<u64>().unwrap()[row]), [id, id2]);
    }
}

#[test]
fn a_late_array_or_second_id_changes_the_schema() {
    let usual = ImageRecord { label: ImageLabel::Scalar(1.0), id: 7, id2: 0, body: b"x" };
    for (late, column, layout) in [
        (ImageRecord { label: ImageLabel::Array(vec![2.0]), ..usual }, "label", Layout::Ragged(1)),
        (ImageRecord { id2: 5, ..usual.clone() }, "id2", Layout::SCALAR),
    ] {
        let mut all = vec![Vec::new(); 1501];
        all[..1500].iter_mut().for_each(|payload| usual.encode(payload));
        late.encode(&mut all[1500]);
        let read = |inference| {
            let (options, context) =
                (RecordReadOptions::new().inference(inference), Context::new());
            ImageSource::open(in_memory(framed(&all, Framing::new())), &options, &context)?
                .read_all(&context)
        };
        let error = read(Inference::Sample).unwrap_err();
        assert_eq!((error.kind(), error.position().record), (ErrorKind::SchemaChanged, Some(1500)));
        assert_eq!(
            read(Inference::All).unwrap().column(column).map(Column::layout).unwrap(),
            &layout
        );
    }
}
