#![no_main]

use feedline::columns::{Batch, Column, Values};
use feedline::images::{Crop, ImageDecoder, ImageOptions, shrink};
use feedline::io::Limit;
use feedline_fuzz::{seeds, target};

fn seeds() -> seeds::Seeds {
    ["images", "containers"]
        .into_iter()
        .flat_map(|it| seeds::vectors(it, &[".jpg", ".png", ".webp"]))
        .collect()
}

target!(seeds(), |case| {
    let context = case.context.clone().with_limit(Limit::Pixels, 1 << 14);
    if case.one_in(4) {
        return shrink(case.data, 1 + case.below(40), 90, &context).map(drop);
    }
    let options = ImageOptions::new().size(1 + case.below(9), 1 + case.below(9)).flip(true);
    let crop = case.pick(&[None, Some(Crop::Center), Some(Crop::Random)]);
    let options = crop.into_iter().fold(options.channels(case.pick(&[3, 1])), ImageOptions::crop);
    let files = Column::scalars(Values::Bytes([case.data].into_iter().collect()));
    let batch = Batch::from_columns([("image", files)])?;
    let decoder = ImageDecoder::new(batch.schema(), "image", &options, &context)?;
    decoder.decode(&batch, &[case.below(1000) as u64], &context).map(drop)
});
