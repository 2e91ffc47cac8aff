//! Scans that give each block whole.

use std::hint::select_unpredictable;

use feedline_io::Result;

use super::bits::{Bits, ScanData};
use super::huffman::{END, Pair, Pairs, bad_code, signed};
use super::plane::Plane;
use super::scan::Scan;

pub(super) fn decode(scan: &Scan, data: &ScanData, planes: &mut [Plane]) -> Result<()> {
    let [dc_tables, ac_tables] = &scan.tables;
    let ac_tables = Vec::from_iter(ac_tables.iter().map(|table| table.pairs()));
    // Any step leads to a place in these, so that none is checked. Values get their signs all at once.
    let mut found = [[0; 512]; 2];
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
            let [stored, masks] = &mut found;
            masks[..64].fill(0);
            let reached = read(bits, table, |position, bits, mask| {
                (stored[position], masks[position]) = (bits as u16, mask);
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
            let Pair { first, both } = table.peek(bits);
            let [between, next] = [first.step, both.step].map(|step| position + usize::from(step));
            if next < 63 {
                keep(between, bits.ending_at(first.bits.into()), first.mask);
                keep(next, bits.advance(both.bits.into()), both.mask);
                position = next;
            } else if both.bits > 0 {
                keep(between, bits.ending_at(first.bits.into()), first.mask);
                keep(next, bits.ending_at(both.bits.into()), both.mask);
                let last = select_unpredictable(between < 63, both, first);
                bits.advance(last.bits.into());
                return position + usize::from(last.step);
            } else {
                let code = table.table.long_code(bits.peek(16));
                position += usize::from(code.step);
                keep(position, bits.advance(code.bits.into()), code.mask);
                if position >= 63 {
                    return position;
                }
            }
        }
    }
}
