//! The frame header: a picture's size, and how each component is sampled.

use feedline_io::{Error, ErrorKind, Result};

use super::damaged;

#[derive(Clone)]
pub(super) struct Frame {
    pub(super) width: usize,
    pub(super) height: usize,
    pub(super) is_progressive: bool,
    pub(super) components: Vec<Component>,
}

#[derive(Clone, Copy)]
pub(super) struct Component {
    pub(super) id: u8,
    /// The number of its table of quantisers.
    pub(super) table: usize,
    /// Its blocks across and down in each unit of a scan that has several components.
    pub(super) blocks: (usize, usize),
    /// The pixels across and down that share a sample.
    pub(super) stretch: (usize, usize),
    /// In samples.
    pub(super) width: usize,
    pub(super) height: usize,
}

impl Frame {
    pub(super) fn parse(marker: u8, segment: &[u8]) -> Result<Self> {
        let malformed = || damaged("its frame header is malformed");
        let (&[bits, h1, h0, w1, w0, count], listed) =
            segment.split_first_chunk().ok_or_else(malformed)?;
        let [width, height] = [[w1, w0], [h1, h0]].map(|it| usize::from(u16::from_be_bytes(it)));
        let (listed, []) = listed.as_chunks::<3>() else { return Err(malformed()) };
        let sampling = |it: &[u8; 3]| (usize::from(it[1] >> 4), usize::from(it[1] & 15));
        let is_sound = |it: &[u8; 3]| matches!(sampling(it), (1..=4, 1..=4)) && it[2] < 4;
        if listed.len() != usize::from(count) || !listed.iter().all(is_sound) {
            return Err(malformed());
        }
        let most = listed.iter().map(sampling).fold((1, 1), |a, b| (a.0.max(b.0), a.1.max(b.1)));
        let is_whole = |(across, down): (usize, usize)| most.0 % across + most.1 % down == 0;
        match marker {
            0xc9.. => return Err(unsupported("arithmetic coding")),
            0xc3.. => return Err(unsupported("lossless or hierarchical coding")),
            _ if bits != 8 => return Err(unsupported(&format!("{bits} bits to a sample"))),
            _ if !matches!(count, 1 | 3 | 4) => {
                return Err(unsupported(&format!("{count} components")));
            }
            _ if !listed.iter().map(sampling).all(is_whole) => {
                return Err(unsupported("fractional sampling"));
            }
            _ => {}
        }
        let component = |it: &[u8; 3]| {
            let blocks = sampling(it);
            let stretch = (most.0 / blocks.0, most.1 / blocks.1);
            let (width, height) = (width.div_ceil(stretch.0), height.div_ceil(stretch.1));
            Component { id: it[0], table: it[2].into(), blocks, stretch, width, height }
        };
        let components = listed.iter().map(component).collect();
        Ok(Self { width, height, is_progressive: marker == 0xc2, components })
    }
}

fn unsupported(feature: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("a JPEG picture with {feature} cannot be decoded"))
}
