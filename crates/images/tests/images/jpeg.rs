//! Each form of JPEG, against Pillow's pixels.

use feedline_images::{Context, Crop, ErrorKind, Limit, Pixels};

use crate::{bytes, file, small};

/// Each file's name and bytes, and a PNG of its pixels.
fn forms() -> Vec<(String, Vec<u8>, Vec<u8>)> {
    let names = std::fs::read_dir("tests/vectors/jpeg").unwrap().map(|it| it.unwrap().file_name());
    let stems = names.filter_map(|name| Some(name.to_str()?.strip_suffix(".jpg")?.to_owned()));
    let with_files = |stem: String| {
        let [jpeg, png] = ["jpg", "png"].map(|suffix| file(&format!("jpeg/{stem}.{suffix}")));
        (stem, jpeg, png)
    };
    let forms = Vec::from_iter(stems.map(with_files));
    assert_eq!(forms.len(), 19);
    forms
}

fn decode(file: &[u8]) -> feedline_images::Result<Pixels> {
    Pixels::decode(file, &Context::new().with_limit(Limit::Pixels, 1 << 12))
}

#[test]
fn every_form_gives_pillows_pixels_whole_and_in_any_crop() {
    let options = small().crop(Crop::Random).scale([0.02, 0.5]);
    for (name, jpeg, png) in forms() {
        assert_eq!(decode(&jpeg).unwrap().into_rgb(), decode(&png).unwrap(), "{name}");
        for seed in 0..6 {
            assert_eq!(bytes(&jpeg, &options, seed), bytes(&png, &options, seed), "{name}");
        }
    }
}

#[test]
fn an_end_marker_hides_no_cut() {
    for (name, jpeg, _) in forms() {
        let end = jpeg.len() - 2;
        let scans = (0..end).filter(|&at| jpeg[at..].starts_with(&[0xff, 0xda]));
        for cut in scans.chain(end - 12..end) {
            let closed = [&jpeg[..cut], &jpeg[end..]].concat();
            assert!(decode(&closed).is_err(), "{name} cut at {cut}");
        }
    }
}

#[test]
fn a_flip_is_damage_or_another_picture_and_no_panic() {
    for (number, (name, jpeg, _)) in forms().into_iter().enumerate() {
        for at in (number..jpeg.len()).step_by(19) {
            let mut flipped = jpeg.clone();
            flipped[at] ^= 1 << (at % 8);
            let kind = decode(&flipped).err().map(|error| error.kind());
            let expected = [ErrorKind::Malformed, ErrorKind::Unsupported, ErrorKind::Limit];
            assert!(kind.is_none_or(|kind| expected.contains(&kind)), "{name} at {at}");
        }
    }
}

#[test]
fn data_after_the_last_block_is_damage_unless_it_is_padding() {
    let jpeg = file("jpeg/sampled_2x2.jpg");
    let with = |more: &[u8]| decode(&[&jpeg[..jpeg.len() - 2], more, &[0xff, 0xd9]].concat());
    assert_eq!(with(&[0; 500]).unwrap(), decode(&jpeg).unwrap());
    assert_eq!(with(b"stray").unwrap(), decode(&jpeg).unwrap());
    assert!(with(&[7; 40]).unwrap_err().to_string().contains("after its last block"));
}

#[test]
fn rare_codings_are_refused_by_name() {
    let jpeg = file("jpeg/sampled_2x2.jpg");
    let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    for (at, byte, name) in [(1, 0xc9, "arithmetic"), (1, 0xc3, "lossless"), (4, 12, "12 bits")] {
        let mut other = jpeg.clone();
        other[frame + at] = byte;
        let error = decode(&other).unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.message().contains(name));
    }
}
