//! Scans that each give some bits of some coefficients.

use feedline_io::Result;

use super::bits::{Bits, ScanData};
use super::damaged;
use super::frame::Frame;
use super::huffman::{END, INVALID, Table, bad_code};
use super::plane::Plane;
use super::scan::{Interval, Member, Scan};
use super::transform::Block;

/// For each coefficient of each component, the lowest bit that has come. A cut file that some
/// program has closed with an end marker would otherwise give a coarse picture.
pub(super) struct Progress(Vec<[Option<u8>; 64]>);

impl Progress {
    pub(super) fn new(frame: &Frame) -> Self {
        Self(vec![[None; 64]; frame.components.len()])
    }

    pub(super) fn add(&mut self, scan: &Scan) -> Result<()> {
        let expected = (scan.known_bit > 0).then_some(scan.known_bit);
        for member in &scan.members {
            let band = &mut self.0[member.plane][scan.band.clone()];
            if band.iter().any(|known| *known != expected) {
                return Err(damaged("a scan is missing or comes twice"));
            }
            band.fill(Some(scan.lowest_bit));
        }
        Ok(())
    }

    pub(super) fn is_complete(&self) -> bool {
        self.0.as_flattened().iter().all(|known| *known == Some(0))
    }
}

pub(super) fn decode(scan: &Scan, data: &ScanData, planes: &mut [Plane]) -> Result<()> {
    scan.members.iter().try_for_each(|member| planes[member.plane].hold_coefficients())?;
    let mut beyond = [0; 64];
    scan.each_block(
        data,
        #[inline(always)]
        |interval, member, column, row| {
            let block = planes[member.plane].coefficients(column, row).unwrap_or(&mut beyond);
            add_to_block(scan, member, interval, block)
        },
    )
}

#[inline(always)]
fn add_to_block(
    scan: &Scan,
    member: &Member,
    at: &mut Interval<'_>,
    block: &mut Block,
) -> Result<()> {
    let [dc_tables, ac_tables] = &scan.tables;
    match (*scan.band.start() == 0, scan.known_bit == 0) {
        (true, true) => block[0] = at.read_mean(member, dc_tables)? << scan.lowest_bit,
        (true, false) => block[0] |= (at.bits.take(1) as i16) << scan.lowest_bit,
        (false, true) => start_band(scan, &ac_tables[0], at, block)?,
        (false, false) => refine_band(scan, &ac_tables[0], at, block)?,
    }
    Ok(())
}

/// The number of blocks that an ending code ends, this one included.
fn ended_blocks(step: u8, bits: &mut Bits<'_>) -> u32 {
    let count = u32::from(step - END);
    (1 << count) + bits.take(count)
}

#[inline(always)]
fn start_band(scan: &Scan, table: &Table, at: &mut Interval<'_>, block: &mut Block) -> Result<()> {
    let (mut position, last) = (*scan.band.start() - 1, *scan.band.end());
    while at.ended_blocks == 0 && position < last {
        at.bits.refill();
        let (code, value) = table.read(&mut at.bits);
        position += usize::from(code.step);
        if code.step >= END {
            at.ended_blocks = ended_blocks(code.step, &mut at.bits);
        } else if position <= last {
            block[position] = value << scan.lowest_bit;
        } else {
            return Err(bad_code());
        }
    }
    at.ended_blocks = at.ended_blocks.saturating_sub(1);
    Ok(())
}

/// Coefficients that are not zero each get a bit as they are passed, and codes count only the zeros.
#[inline(always)]
fn refine_band(scan: &Scan, table: &Table, at: &mut Interval<'_>, block: &mut Block) -> Result<()> {
    let band = u64::MAX << scan.band.start() & u64::MAX >> (63 - scan.band.end());
    let is_known = |(at, value): (usize, &i16)| u64::from(*value != 0) << at;
    // A bit for each position that is still ahead.
    let mut known = band & block.iter().enumerate().map(is_known).fold(0, |all, bit| all | bit);
    let mut zeros = band & !known;
    while known | zeros != 0 {
        let (mut target, mut value) = (0, 0);
        if at.ended_blocks == 0 {
            at.bits.refill();
            let code;
            (code, value) = table.read(&mut at.bits);
            if code.step >= END {
                at.ended_blocks = ended_blocks(code.step, &mut at.bits);
            } else {
                (1..code.step).for_each(|_| zeros &= zeros.wrapping_sub(1));
                if code.step == INVALID || code.mask > 1 || zeros == 0 {
                    return Err(bad_code());
                }
                target = zeros & zeros.wrapping_neg();
            }
        }
        let mut passed = known & target.wrapping_sub(1);
        (known, zeros) = (known ^ passed, if target == 0 { 0 } else { zeros ^ target });
        while passed != 0 {
            let coefficient = &mut block[passed.trailing_zeros() as usize];
            let more = (at.bits.take(1) as i16 * coefficient.signum()) << scan.lowest_bit;
            *coefficient = coefficient.wrapping_add(more);
            passed &= passed - 1;
        }
        if let Some(coefficient) = block.get_mut(target.trailing_zeros() as usize) {
            *coefficient = value << scan.lowest_bit;
        }
    }
    at.ended_blocks = at.ended_blocks.saturating_sub(1);
    Ok(())
}
