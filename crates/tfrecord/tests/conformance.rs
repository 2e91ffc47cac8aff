//! DeepVariant's files, from the folder that `FEEDLINE_PUBLIC_DATA` names.

use std::path::PathBuf;

use feedline_columns::{DataType, Sink, Source};
use feedline_io::{InputSet, Output, ShardWriter};
use feedline_tfrecord::{
    Context, ErrorKind, Example, ExampleReadOptions, ExampleSink, ExampleSource,
    ExampleWriteOptions, MessageKind, Reader, Result,
};

fn public(name: &str) -> InputSet {
    let folder = PathBuf::from(std::env::var_os("FEEDLINE_PUBLIC_DATA").expect("it is not set"));
    InputSet::resolve(folder.join(name)).unwrap()
}

fn payloads(inputs: &InputSet) -> Vec<Vec<Vec<u8>>> {
    let read = |input| Reader::from_input(input, &Context::new())?.collect::<Result<_>>();
    inputs.iter().map(|input| read(input).unwrap()).collect()
}

#[test]
#[ignore = "needs FEEDLINE_PUBLIC_DATA"]
fn training_examples_become_columns_and_the_same_examples_again() -> Result<()> {
    let inputs = public("deepvariant/golden.training_examples.tfrecord.gz-*");
    let shards = payloads(&inputs);
    assert_eq!(Vec::from_iter(shards.iter().map(Vec::len)), [14, 22, 13]);

    let context = Context::new();
    let source = ExampleSource::open(inputs, &ExampleReadOptions::new(), &context)?;
    let batch = source.read_all(&context)?;
    let images = batch.column("image/encoded")?.values().as_strings().unwrap();
    assert_eq!(Vec::from_iter(images.iter().map(<[u8]>::len)), [100 * 221 * 7; 49]);
    assert_eq!(
        batch.column("image/shape")?.values().as_slice(),
        Some(&[100i64, 221, 7].repeat(49)[..])
    );
    assert_eq!(batch.column("variant/encoded")?.data_type(), DataType::Bytes);

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("copy");
    let writer = ShardWriter::single(Output::create(&path, &context)?, &context);
    let mut sink = ExampleSink::new(writer, batch.schema(), &ExampleWriteOptions::new(), &context)?;
    sink.write(&batch)?;
    sink.finish()?;
    let copies = Reader::open(path)?.collect::<Result<Vec<_>>>()?;
    assert_eq!(copies.len(), 49);
    for (copy, original) in copies.iter().zip(shards.iter().flatten()) {
        assert_eq!(MessageKind::guess(original), Some(MessageKind::Example));
        assert!(Example::decode(copy)? == Example::decode(original)?);
    }
    Ok(())
}

#[test]
#[ignore = "needs FEEDLINE_PUBLIC_DATA"]
fn variants_are_not_examples() {
    for name in ["deepvariant/golden.postprocess_gvcf_input.tfrecord.gz", "nucleus/*.tfrecord"] {
        let inputs = public(name);
        let variants = payloads(&inputs).concat();
        assert!(!variants.is_empty());
        assert!(variants.iter().all(|variant| MessageKind::guess(variant).is_none()));
        let opened = ExampleSource::open(inputs, &ExampleReadOptions::new(), &Context::new());
        assert_eq!(opened.unwrap_err().kind(), ErrorKind::Malformed);
    }
}
