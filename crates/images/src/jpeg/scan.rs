//! A scan's header, and the order of its blocks.

use std::ops::RangeInclusive;

use feedline_io::{Result, vectorised};

use super::bits::{Bits, ScanData};
use super::damaged;
use super::frame::Frame;
use super::huffman::Table;
use super::plane::Plane;
use super::segments::Segments;

pub(super) struct Scan {
    pub(super) members: Vec<Member>,
    /// The coefficients that it has, in zigzag order.
    pub(super) band: RangeInclusive<usize>,
    /// The lowest bit that earlier scans gave, or 0 if this is the first.
    pub(super) known_bit: u8,
    pub(super) lowest_bit: u8,
    /// For DC and for AC. Members that name the same table share it, to spare the cache.
    pub(super) tables: [Vec<Box<Table>>; 2],
    units_across: usize,
    units_down: usize,
    /// The rows of units down to the last that a plane wants.
    wanted_down: usize,
    restart_interval: usize,
}

/// A component in a scan.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) plane: usize,
    /// Its places in the scan's `tables`.
    pub(super) tables: [usize; 2],
    blocks: (usize, usize),
}

/// What lasts from one block to the next, until a restart.
pub(super) struct Interval<'a> {
    pub(super) bits: Bits<'a>,
    /// For each plane.
    means: [i16; 4],
    /// How many of the next blocks have no new coefficients.
    pub(super) ended_blocks: u32,
}

impl Interval<'_> {
    /// Reads a block's first coefficient, which is stored as its difference from the last block's.
    #[inline(always)]
    pub(super) fn read_mean(&mut self, member: &Member, tables: &[Box<Table>]) -> Result<i16> {
        let difference = tables[member.tables[0]].read_difference(&mut self.bits)?;
        let mean = &mut self.means[member.plane];
        *mean = mean.wrapping_add(difference);
        Ok(*mean)
    }
}

impl Scan {
    /// Also gives the planes their quantisers, which later segments may define anew.
    pub(super) fn parse(
        header: &[u8],
        frame: &Frame,
        segments: &Segments<'_>,
        planes: &mut [Plane],
    ) -> Result<Self> {
        let malformed = || damaged("a scan's header is malformed");
        let &[count @ 1..=4, ref listed @ .., first, last, bits] = header else {
            return Err(malformed());
        };
        // Some encoders leave these three zero where they mean nothing.
        let (first, last, bits) =
            if frame.is_progressive { (first, last, bits) } else { (0, 63, 0) };
        let (known_bit, lowest_bit) = (bits >> 4, bits & 15);
        let is_band = if first == 0 { last == 0 } else { first <= last && last < 64 && count == 1 };
        let is_step = lowest_bit < 14 && (known_bit == 0 || known_bit == lowest_bit + 1);
        if listed.len() != 2 * usize::from(count) || frame.is_progressive && !(is_band && is_step) {
            return Err(malformed());
        }

        let (mut members, mut tables) = (Vec::<Member>::new(), [Vec::new(), Vec::new()]);
        let is_used = [first == 0 && known_bit == 0, last > 0];
        let mut built = [[None; 16]; 2];
        for &[id, numbers] in listed.as_chunks().0 {
            // Some encoders give all components the same id.
            let is_free = |&at: &usize| members.iter().all(|member| member.plane != at);
            let mut free = (0..planes.len()).filter(is_free);
            let plane = free.find(|&at| frame.components[at].id == id).ok_or_else(malformed)?;
            let component = &frame.components[plane];
            let quantisers = segments.quantisers[component.table];
            planes[plane].adopt(quantisers.ok_or_else(|| damaged("its quantisers are missing"))?);
            let blocks = if count == 1 { (1, 1) } else { component.blocks };
            let mut member = Member { plane, tables: [0; 2], blocks };
            for (class, number) in [(0, numbers >> 4), (1, numbers & 15)] {
                let place = &mut built[class][usize::from(number)];
                if is_used[class] && place.is_none() {
                    *place = Some(tables[class].len());
                    tables[class].push(match segments.huffman[class].get(usize::from(number)) {
                        Some(Some(defined)) => Table::new(defined)?,
                        _ => Table::standard(class == 1, number)?,
                    });
                }
                member.tables[class] = place.unwrap_or(0);
            }
            members.push(member);
        }

        let (component, (across, down)) = (&frame.components[members[0].plane], members[0].blocks);
        let units_down = component.height.div_ceil(8 * down);
        let wanted = members.iter().map(|it| planes[it.plane].rows.end.div_ceil(it.blocks.1));
        Ok(Self {
            band: first.into()..=last.into(),
            known_bit,
            lowest_bit,
            tables,
            units_across: component.width.div_ceil(8 * across),
            units_down,
            wanted_down: wanted.max().unwrap_or(0),
            restart_interval: segments.restart_interval,
            members,
        })
    }

    /// Calls `visit` with the column and row of each block, down to the last that is wanted.
    #[inline(always)]
    pub(super) fn each_block<'a>(
        &self,
        data: &'a ScanData,
        visit: impl FnMut(&mut Interval<'a>, &Member, usize, usize) -> Result<()>,
    ) -> Result<()> {
        vectorised(
            #[inline(always)]
            || self.walk(data, visit),
        )
    }

    #[inline(always)]
    fn walk<'a>(
        &self,
        data: &'a ScanData,
        mut visit: impl FnMut(&mut Interval<'a>, &Member, usize, usize) -> Result<()>,
    ) -> Result<()> {
        let start = |number| {
            data.interval(number).map(|bits| Interval { bits, means: [0; 4], ended_blocks: 0 })
        };
        let length = if self.restart_interval == 0 { usize::MAX } else { self.restart_interval };
        let (mut interval, mut number, mut left) = (start(0)?, 0, length);
        for unit_row in 0..self.wanted_down {
            for unit_column in 0..self.units_across {
                if left == 0 {
                    interval.bits.finish()?;
                    (number, left) = (number + 1, length);
                    interval = start(number)?;
                }
                left -= 1;
                for member in &self.members {
                    let (across, down) = member.blocks;
                    for row in unit_row * down..(unit_row + 1) * down {
                        for column in unit_column * across..(unit_column + 1) * across {
                            visit(&mut interval, member, column, row)?;
                        }
                    }
                }
            }
            interval.bits.check()?;
        }
        if self.wanted_down == self.units_down { interval.bits.finish() } else { Ok(()) }
    }
}
