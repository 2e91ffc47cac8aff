//! Pictures that Pillow wrote, against what Pillow and torchvision make of them.

mod jpeg;

use feedline_images::columns::{Batch, Column, Validity, Values};
use feedline_images::{
    ChannelOrder, ContactSheet, Context, Crop, ErrorKind, ImageDecoder, ImageFormat, ImageHeader,
    ImageOptions, Limit, Pixels, Result, shrink,
};

const NAMES: [&str; 10] = [
    "colour.jpg",
    "progressive.jpg",
    "grey.jpg",
    "cmyk.jpg",
    "alpha.png",
    "grey_alpha.png",
    "palette.png",
    "bits.png",
    "lossy.webp",
    "alpha.webp",
];

fn file(name: &str) -> Vec<u8> {
    std::fs::read(format!("tests/vectors/{name}")).unwrap()
}

fn batch(files: &[&[u8]]) -> Batch {
    let keys = Vec::from_iter((0..files.len()).map(|row| format!("k{row}")));
    let files = Column::scalars(Values::Bytes(files.iter().collect()));
    Batch::from_columns([("image", files), ("__key__", Column::scalars(keys))]).unwrap()
}

fn decoded(batch: &Batch, options: &ImageOptions, seeds: &[u64]) -> Result<Column> {
    let decoder = ImageDecoder::new(batch.schema(), "image", options, &Context::new())?;
    Ok(decoder.decode(batch, seeds, &Context::new())?.columns()[0].clone())
}

fn bytes(file: &[u8], options: &ImageOptions, seed: u64) -> Vec<u8> {
    decoded(&batch(&[file]), options, &[seed]).unwrap().as_slice().unwrap().to_vec()
}

fn small() -> ImageOptions {
    ImageOptions::new().size(20, 24)
}

#[test]
fn resizing_and_center_crops_are_within_one_of_pillow() {
    for name in NAMES {
        let expected = Pixels::decode(&file(&format!("{name}.resized.png")), &Context::new());
        let centered = small().crop(Crop::Center);
        let all = [small(), centered.clone(), centered.resize(31)];
        for (options, expected) in
            all.iter().zip(expected.unwrap().into_values().chunks(20 * 24 * 3))
        {
            let found = bytes(&file(name), options, 0);
            let errors =
                Vec::from_iter(found.iter().zip(expected).map(|(a, b)| a.abs_diff(*b) as usize));
            assert!(errors.iter().sum::<usize>() * 2 < errors.len(), "{name} {options:?}");
            assert!(errors.iter().all(|&error| error <= 2), "{name} {options:?}");
        }
    }
}

/// Each pixel tells its own place.
fn map_of_places() -> Vec<u8> {
    let places = (0..200).flat_map(|y| (0..250).flat_map(move |x| [x, y, 0])).collect();
    Pixels::new(250, 200, 3, places).unwrap().encode(ImageFormat::Png, 0).unwrap()
}

#[test]
fn a_random_crop_follows_from_the_seed_and_keeps_to_its_ranges() {
    let (map, options) =
        (map_of_places(), ImageOptions::new().size(200, 250).crop(Crop::Random).flip(true));
    let corners = |seed| {
        let pixels = bytes(&map, &options, seed);
        [pixels[0], pixels[1], pixels[pixels.len() - 3], pixels[pixels.len() - 2]]
    };
    let all = Vec::from_iter((0..12).map(corners));
    for [left, top, right, bottom] in &all {
        let (width, height) =
            (f64::from(left.abs_diff(*right)) + 1.0, f64::from(bottom - top) + 1.0);
        assert!(width * height >= 0.078 * 50_000.0 && (0.74..1.35).contains(&(width / height)));
    }
    assert!((3..10).contains(&all.iter().filter(|it| it[0] > it[2]).count()));
    // A resumed run must see the same pixels in every release.
    assert_eq!(all[..2], [[146, 23, 12, 199], [234, 13, 11, 183]]);
}

#[test]
fn layouts_channels_and_normalising_rearrange_the_same_values() {
    let (jpeg, (mean, std)) = (file("colour.jpg"), ([0.5, 0.4, 0.3], [0.2, 0.25, 0.3]));
    let last = bytes(&jpeg, &small(), 0);
    let first =
        Vec::from_iter((0..3).flat_map(|channel| last[channel..].iter().step_by(3).copied()));
    assert_eq!(bytes(&jpeg, &small().layout(ChannelOrder::First), 0), first);
    let normalised = small().mean(mean.into()).std(std.into());
    for (layout, bytes) in [(ChannelOrder::Last, &last), (ChannelOrder::First, &first)] {
        let floats = decoded(&batch(&[&jpeg]), &normalised.clone().layout(layout), &[0]).unwrap();
        for (at, (&float, &byte)) in floats.as_slice::<f32>().unwrap().iter().zip(bytes).enumerate()
        {
            let channel = if layout == ChannelOrder::Last { at % 3 } else { at / (20 * 24) };
            assert_eq!(float, (f32::from(byte) / 255.0 - mean[channel]) / std[channel]);
        }
    }
    let grey = Pixels::new(24, 20, 3, last).unwrap().into_grey().into_values();
    let found = bytes(&jpeg, &small().channels(1), 0);
    assert!(found.len() == grey.len() && found.iter().zip(grey).all(|(a, b)| a.abs_diff(b) <= 1));
}

#[test]
fn every_cut_is_an_error_and_no_flip_panics() {
    let context = Context::new().with_limit(Limit::Pixels, 1 << 12);
    let pixels =
        Pixels::new(9, 17, 3, (0..9 * 17 * 3).map(|at| (at * 7 % 50) as u8).collect()).unwrap();
    for format in [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::WebP] {
        let sound = pixels.encode(format, 50).unwrap();
        let expected = Pixels::decode(&sound, &context).unwrap();
        for at in 0..sound.len() {
            assert!(
                Pixels::decode(&sound[..at], &context).is_err(),
                "{format} cut at {at} of {}",
                sound.len()
            );
            let mut flipped = sound.clone();
            flipped[at] ^= 1 << (at % 8);
            // Only PNG has checksums.
            let found = Pixels::decode(&flipped, &context);
            assert!(format != ImageFormat::Png || found.is_err() || found.unwrap() == expected);
        }
    }
    for (name, whole) in NAMES.map(|name| (name, file(name))) {
        for cut in [whole.len() / 2, whole.len() * 9 / 10, whole.len() - 2] {
            let options = small().crop(Crop::Random).scale([0.01, 0.02]);
            assert!(
                (0..3).all(|seed| decoded(&batch(&[&whole[..cut]]), &options, &[seed]).is_err()),
                "{name} {cut}"
            );
        }
        let patched = [&whole[..whole.len() * 9 / 10], &[0xff, 0xd9]].concat();
        assert!(Pixels::decode(&patched, &Context::new()).is_err(), "{name}");
    }
}

#[test]
fn a_bad_picture_is_named_and_a_null_stays_one() {
    let jpeg = file("colour.jpg");
    let rows = batch(&[&jpeg, b"GIF89a", &jpeg]);
    let error = decoded(&rows, &small(), &[0; 3]).unwrap_err().to_string();
    assert_eq!(
        error,
        "record 1, column \"image\": key \"k1\": expected a JPEG, PNG or WebP picture, found a GIF"
    );
    let mut columns = rows.columns().to_vec();
    columns[0] = columns[0].clone().with_validity(Validity::from_nulls(3, [1, 2]));
    let rows = rows.with_columns(rows.schema().clone(), columns).unwrap();
    let masked = decoded(&rows, &small(), &[0; 3]).unwrap();
    assert_eq!(Vec::from_iter(masked.validity().unwrap().nulls()), [1, 2]);
    assert!(
        masked.values().as_slice::<u8>().unwrap()[20 * 24 * 3..].iter().all(|&value| value == 0)
    );
}

#[test]
fn stray_bytes_between_headers_and_after_the_end_change_nothing() {
    let jpeg = file("colour.jpg");
    let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    let untidy = [&jpeg[..frame], b"stray bytes", &jpeg[frame..], b"\0\0trailer"].concat();
    assert_eq!(bytes(&untidy, &small(), 0), bytes(&jpeg, &small(), 0));
}

#[test]
fn a_huge_picture_is_refused_by_its_header() {
    let mut jpeg = file("grey.jpg");
    let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..frame + 9].fill(0xf0);
    let error = Pixels::decode(&jpeg, &Context::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert!(error.to_string().contains("`max_pixels=`"));
}

#[test]
fn shrinking_keeps_the_format_the_alpha_and_the_orientation() {
    for name in NAMES {
        let (large, context) = (file(name), Context::new());
        let small = shrink(&large, 30, 95, &context).unwrap().unwrap();
        let (mut expected, found) =
            (ImageHeader::read(&large).unwrap(), ImageHeader::read(&small).unwrap());
        (expected.width, expected.height) = (30, 40);
        assert_eq!(found, expected, "{name}");
        assert_eq!(found.orientation, if name == "colour.jpg" { 6 } else { 1 });
        assert_eq!(shrink(&large, 75, 95, &context).unwrap(), None);
    }
}

#[test]
fn a_contact_sheet_has_eight_pictures_to_a_row() {
    let mut sheet = ContactSheet::default();
    NAMES.iter().for_each(|name| sheet.push(&file(name), &Context::new()).unwrap());
    assert_eq!(sheet.finish().shape(), [2 * 132 + 4, 8 * 132 + 4, 3]);
}

#[test]
fn options_without_effect_are_refused() {
    for options in [
        ImageOptions::new(),
        small().resize(30),
        small().scale([0.5, 1.0]),
        small().mean(vec![127.5]),
        small().channels(2),
    ] {
        assert_eq!(decoded(&batch(&[]), &options, &[]).unwrap_err().kind(), ErrorKind::Usage);
    }
}
