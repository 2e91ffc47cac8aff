//! Scans that give each block whole.

use feedline_io::Result;

use super::bits::{Bits, ScanData};
use super::huffman::{END, Pairs, bad_code, signed};
use super::plane::{Plane, ZIGZAG};
use super::scan::Scan;

/// As [`ZIGZAG`], with a spare place for the codes that lead past a block.
const PLACES: [u8; 512] = {
    let mut places = [64; 512];
    places.split_at_mut(64).0.copy_from_slice(&ZIGZAG);
    places
};

pub(super) fn decode(scan: &Scan, data: &ScanData, planes: &mut [Plane]) -> Result<()> {
    let [dc_tables, ac_tables] = &scan.tables;
    let ac_tables = Vec::from_iter(ac_tables.iter().map(|table| table.pairs()));
    // Any byte is a place in these, so that none is checked. Values get their signs all at once.
    let (mut stored, mut masks) = ([0; 256], [0; 256]);
    scan.each_block(
        data,
        #[inline(always)]
        |interval, member, column, row| {
            let mean = interval.read_mean(member, dc_tables)?;
            let (bits, table) = (&mut interval.bits, &ac_tables[member.tables[1]]);
            let plane = &mut planes[member.plane];
            if !plane.wants(column, row) {
                return check_end(read(bits, table, |_, _, _| ()));
            }
            masks[..64].fill(0);
            let reached = read(bits, table, |position, bits, mask| {
                let place = usize::from(PLACES[position]);
                (stored[place], masks[place]) = (bits as u16, mask);
            });
            let mut block = [0; 64];
            for (at, value) in block.iter_mut().enumerate() {
                *value = signed(stored[at], masks[at]);
            }
            block[0] = mean;
            plane.put(&block, column, row);
            check_end(reached)
        },
    )
}

#[inline(always)]
fn check_end(reached: usize) -> Result<()> {
    if reached == 63 || reached >= END.into() { Ok(()) } else { Err(bad_code()) }
}

/// Gives `keep` each value's position, bits and mask. The result is where the last code led.
#[inline(always)]
fn read(bits: &mut Bits<'_>, table: &Pairs<'_>, mut keep: impl FnMut(usize, u32, u16)) -> usize {
    let mut position = 0;
    loop {
        bits.refill();
        for _ in 0..2 {
            let [first, second] = table.peek(bits);
            let between = position + usize::from(first.step);
            keep(between, bits.ending_at(first.bits.into()), first.mask);
            if between >= 63 {
                bits.advance(first.bits.into());
                return between;
            }
            position = between + usize::from(second.step);
            keep(position, bits.advance(second.bits.into()), second.mask);
            if position >= 63 {
                return position;
            }
        }
    }
}
