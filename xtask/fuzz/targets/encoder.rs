#![no_main]

use feedline::batch_iterator::{
    BatchOptions, DatasetOptions, EncodeOptions, EncodedSource, Encoder, FitOptions, Form, Missing,
};
use feedline_fuzz::{context, encoding, seeds, target, tolerate};

fn seeds() -> seeds::Seeds {
    let fit = |missing| {
        let options = FitOptions::new().label("amount").missing(missing).drop_first_level(true);
        let encoder = Encoder::fit(&*encoding::table(), &options, &context()).unwrap();
        encoding::unsealed(encoder.to_json().as_bytes())
    };
    [encoding::saved("saved/encoder-v1.json"), [Missing::MeanMode, Missing::Skip].map(fit).into()]
        .concat()
}

target!(seeds(), |case| {
    let (encoder, context) = (Encoder::from_json(case.data)?, &case.context);
    assert_eq!(
        Encoder::from_json(encoder.to_json()).unwrap().feature_names().len(),
        encoder.width()
    );
    tolerate(encoder.decode_labels(&[0.0, 2.0]));
    let form = EncodeOptions::new().form(case.pick(&[Form::Dense, Form::Sparse, Form::Indexes]));
    if case.one_in(2) {
        let source = EncodedSource::new(encoding::table(), &encoder, &form, context)?;
        return feedline::columns::Source::count_rows(&source, context).map(drop);
    }
    let dataset =
        encoding::dataset(&DatasetOptions::new().encoder(&encoder).encoding(form), context)?;
    encoding::drain(dataset.batches(&BatchOptions::new(16), context)?)
});
