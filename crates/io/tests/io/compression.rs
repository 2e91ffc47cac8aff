use std::io::{Read, Write};

use feedline_io::{Compression, Decompressor, Error, ErrorKind, Output};

use crate::{Shared, Trickle, context};

const KINDS: &[Compression] = &[
    Compression::Gzip,
    Compression::Zlib,
    #[cfg(feature = "zstd")]
    Compression::Zstd,
    #[cfg(feature = "bzip2")]
    Compression::Bzip2,
    #[cfg(feature = "xz")]
    Compression::Xz,
];

fn sample(length: usize) -> Vec<u8> {
    (0..length as u64).map(|at| (at * at / 977) as u8).collect()
}

fn compress(bytes: &[u8], kind: Compression, threads: usize) -> Vec<u8> {
    let sink = Shared::default();
    let output = Output::from_writer("memory", sink.clone(), &context(threads));
    let mut output = output.compressed(kind, Some(1)).unwrap();
    bytes.chunks(70_001).for_each(|part| output.write_all(part).unwrap());
    output.finish().unwrap();
    sink.0.lock().unwrap().clone()
}

fn inflate(stored: impl Read, kind: Compression) -> Result<Vec<u8>, Error> {
    let (mut stream, mut bytes) = (Decompressor::new(stored), Vec::new());
    stream.assume(kind);
    stream.read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[test]
fn parallel_deflate_is_one_member_with_the_same_bytes_on_any_threads() {
    // Around the sizes of a piece and of a round of pieces.
    for length in [0, 1, 128 << 10, (128 << 10) + 1, 8 << 20, (8 << 20) + 40_000] {
        let bytes = sample(length);
        let (gzip, zlib) =
            (compress(&bytes, Compression::Gzip, 1), compress(&bytes, Compression::Zlib, 2));
        assert!(gzip == compress(&bytes, Compression::Gzip, 5), "{length}");
        let (mut from_gzip, mut from_zlib) = (Vec::new(), Vec::new());
        flate2::read::GzDecoder::new(&gzip[..]).read_to_end(&mut from_gzip).unwrap();
        flate2::read::ZlibDecoder::new(&zlib[..]).read_to_end(&mut from_zlib).unwrap();
        assert!(from_gzip == bytes && from_zlib == bytes, "{length}");
    }
}

#[test]
fn the_size_of_a_round_follows_the_threads_and_the_budget_and_changes_no_byte() {
    let bytes = sample(9 << 20);
    let expected = compress(&bytes, Compression::Gzip, 1);
    for context in [context(40), context(3).with_memory(1 << 20)] {
        let sink = Shared::default();
        let output = Output::from_writer("memory", sink.clone(), &context);
        let mut output = output.compressed(Compression::Gzip, Some(1)).unwrap();
        output.write_all(&bytes).unwrap();
        // All of it fits one round of 40 threads, and the small budget allows few pieces.
        assert_eq!(sink.0.lock().unwrap().is_empty(), context.threads() == 40);
        output.finish().unwrap();
        assert!(*sink.0.lock().unwrap() == expected);
    }
}

#[test]
fn compression_is_found_from_a_trickle_of_content() {
    let bytes = sample(3000);
    for &kind in KINDS {
        let stored = compress(&bytes, kind, 1);
        let (mut stream, mut read) = (Decompressor::new(Trickle(&stored[..], false)), Vec::new());
        assert_eq!(stream.compression().unwrap(), kind);
        stream.read_to_end(&mut read).unwrap();
        assert_eq!(read, bytes);
    }
}

#[test]
fn text_that_starts_like_zlib_is_plain() {
    for text in ["HK,price\n1,2\n", "x^2,y\n", "80,81\n", "hb"] {
        assert_eq!(Compression::detect(text.as_bytes()), Compression::None, "{text}");
    }
    for text in ["X\tnaïve\n1\t2\n".as_bytes(), "HK,香港\n".as_bytes(), b"HK,caf\xe9\n1,2\n"] {
        for text in [text, &text.repeat(99)] {
            assert_eq!(Compression::detect(text), Compression::None, "{}", text.escape_ascii());
        }
    }
}

#[test]
fn short_zlib_streams_are_not_taken_for_text() {
    for (number, level) in (0..3000u32).zip((0..10).cycle()) {
        let mut encoder =
            flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::new(level));
        write!(encoder, "a,b\n{number},{}\n", number * 7919).unwrap();
        assert_eq!(Compression::detect(&encoder.finish().unwrap()), Compression::Zlib, "{number}");
    }
}

#[test]
fn zeros_may_end_gzip_but_not_lie_between_members() {
    let member = compress(b"ab", Compression::Gzip, 1);
    let padded = [&member[..], &[0; 70_000]].concat();
    assert_eq!(inflate(&padded[..], Compression::Gzip).unwrap(), b"ab");
    let error = inflate(&[padded, member].concat()[..], Compression::Gzip).unwrap_err();
    assert!(error.message().contains("stray bytes"), "{error}");
}

#[test]
fn every_member_is_read() {
    for &kind in KINDS.iter().filter(|&&kind| kind != Compression::Zlib) {
        let parts = [&b"ab"[..], b"", b"cd"].map(|part| compress(part, kind, 1));
        assert_eq!(inflate(&parts.concat()[..], kind).unwrap(), b"abcd", "{kind}");
    }
}

#[test]
fn every_cut_flip_and_tail_is_an_error_or_harmless() {
    let bytes = sample(600);
    for &kind in KINDS {
        let stored = compress(&bytes, kind, 1);
        for end in 1..stored.len() {
            let error = inflate(&stored[..end], kind).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Truncated, "{kind} cut at {end}");
        }
        for at in 0..stored.len() {
            let mut flipped = stored.clone();
            flipped[at] ^= 0x10;
            assert!(inflate(&flipped[..], kind).map_or(true, |read| read == bytes), "{kind} {at}");
        }
        for tail in [&b"\0\0\0\x01"[..], b"junk", b"\x1f"] {
            assert!(inflate(&[&stored, tail].concat()[..], kind).is_err(), "{kind} {tail:?}");
        }
    }
}

#[cfg(feature = "zstd")]
#[test]
fn zstd_may_start_with_a_skippable_frame_and_a_long_window_is_no_damage() {
    let frame = compress(b"abc", Compression::Zstd, 1);
    let (stored, mut read) = ([b"\x50\x2a\x4d\x18\x01\0\0\0x", &frame[..]].concat(), Vec::new());
    Decompressor::new(&stored[..]).read_to_end(&mut read).unwrap();
    assert_eq!(read, b"abc");

    // A window of 1 GiB, and one block of one byte.
    let long = b"\x28\xb5\x2f\xfd\x00\xa0\x09\0\0x";
    assert_eq!(inflate(&long[..], Compression::Zstd).unwrap_err().kind(), ErrorKind::Unsupported);
}
