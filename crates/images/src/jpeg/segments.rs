//! The marked segments between scans, and what they have defined so far.

use feedline_io::Result;

use super::damaged;
use super::frame::Frame;

const HUFFMAN_TABLES: u8 = 0xc4;
const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;
const QUANTISERS: u8 = 0xdb;
const RESTART_INTERVAL: u8 = 0xdd;
const JFIF: u8 = 0xe0;
const EXIF: u8 = 0xe1;
const PROFILE: u8 = 0xe2;
const ADOBE: u8 = 0xee;

#[derive(Default)]
pub(super) struct Segments<'a> {
    pub(super) rest: &'a [u8],
    pub(super) frame: Option<Frame>,
    /// For DC and for AC, each table's counts of codes by length and then its symbols.
    pub(super) huffman: [[Option<&'a [u8]>; 4]; 2],
    pub(super) quantisers: [Option<[u16; 64]>; 4],
    pub(super) restart_interval: usize,
    pub(super) is_jfif: bool,
    pub(super) adobe_transform: Option<u8>,
    pub(super) exif: Option<&'a [u8]>,
    pub(super) profile_parts: Vec<(u8, &'a [u8])>,
}

impl<'a> Segments<'a> {
    pub(super) fn new(file: &'a [u8]) -> Self {
        Self { rest: file, ..Self::default() }
    }

    /// Reads up to the next scan's data, and gives that scan's header.
    pub(super) fn next_scan(&mut self) -> Result<&'a [u8]> {
        let malformed = || damaged("one of its tables is malformed");
        loop {
            let (marker, segment) =
                self.next().ok_or_else(|| damaged("it ends before its last scan"))?;
            match marker {
                START_OF_SCAN => return Ok(segment),
                HUFFMAN_TABLES => self.define_huffman(segment).ok_or_else(malformed)?,
                QUANTISERS => self.define_quantisers(segment).ok_or_else(malformed)?,
                RESTART_INTERVAL => {
                    let interval = segment.try_into().map_err(|_| malformed())?;
                    self.restart_interval = u16::from_be_bytes(interval).into();
                }
                0xc0..=0xcb | 0xcd..=0xcf if self.frame.is_some() => {
                    return Err(damaged("it has two frame headers"));
                }
                0xc0..=0xcb | 0xcd..=0xcf => self.frame = Some(Frame::parse(marker, segment)?),
                JFIF => self.is_jfif |= segment.starts_with(b"JFIF\0"),
                EXIF => self.exif = self.exif.or(segment.strip_prefix(b"Exif\0\0")),
                PROFILE => {
                    if let Some([number, _, bytes @ ..]) = segment.strip_prefix(b"ICC_PROFILE\0") {
                        self.profile_parts.push((*number, bytes));
                    }
                }
                ADOBE if segment.starts_with(b"Adobe") => {
                    self.adobe_transform = segment.get(11).copied();
                }
                _ => {}
            }
        }
    }

    /// Cameras leave stray bytes between segments, which harm no pixel.
    fn next(&mut self) -> Option<(u8, &'a [u8])> {
        let has_segment = |it: &[u8]| it[0] == 0xff && !matches!(it[1], 0 | 1 | 0xd0..=0xd8 | 0xff);
        let from_marker = &self.rest[self.rest.windows(2).position(has_segment)?..];
        let (&[_, marker, high, low], after) = from_marker.split_first_chunk()?;
        let length = usize::from(u16::from_be_bytes([high, low])).saturating_sub(2);
        let segment;
        (segment, self.rest) = after.split_at_checked(length)?;
        (marker != END_OF_IMAGE).then_some((marker, segment))
    }

    fn define_huffman(&mut self, mut segment: &'a [u8]) -> Option<()> {
        while let Some((&name, after)) = segment.split_first() {
            let symbols: usize = after.get(..16)?.iter().map(|&count| usize::from(count)).sum();
            let table;
            (table, segment) = after.split_at_checked(16 + symbols)?;
            let class = self.huffman.get_mut(usize::from(name >> 4))?;
            *class.get_mut(usize::from(name & 15))? = Some(table);
        }
        Some(())
    }

    fn define_quantisers(&mut self, mut segment: &[u8]) -> Option<()> {
        while let Some((&name, after)) = segment.split_first() {
            let (size, stored) = (if name >> 4 == 0 { 1 } else { 2 }, after);
            segment = after.get(64 * size..)?;
            let table = self.quantisers.get_mut(usize::from(name & 15))?.insert([0; 64]);
            for (quantiser, bytes) in table.iter_mut().zip(stored.chunks_exact(size)) {
                *quantiser = bytes.iter().fold(0, |number, &it| number << 8 | u16::from(it));
            }
        }
        Some(())
    }
}
