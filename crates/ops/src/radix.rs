//! Stable sorts in memory by whole-number keys.

use std::ops::Range;

/// Sorts by a key that lies in `keys`. Items with equal keys keep their order.
pub fn sort_by_key<T: Copy + Default>(
    items: &mut Vec<T>,
    spare: &mut Vec<T>,
    keys: Range<u64>,
    key: impl Fn(&T) -> u64,
) {
    let bits = bits_below(keys.end - keys.start);
    if items.len() <= FEW {
        items.sort_by_key(key);
    } else if bits > 0 && !items.is_sorted_by_key(&key) {
        sort_by_bits(items, spare, bits, |item| key(item) - keys.start);
    }
}

/// Up to so many items, clearing a radix sort's counts costs more than comparing.
pub const FEW: usize = 64;

/// The bits that the numbers below `count` need.
pub fn bits_below(count: u64) -> u32 {
    u64::BITS - count.saturating_sub(1).leading_zeros()
}

/// A stable sort by keys of so many bits, in as few passes as keep the counts in cache, and not
/// many more than the items.
pub fn sort_by_bits<T: Copy + Default>(
    items: &mut Vec<T>,
    spare: &mut Vec<T>,
    bits: u32,
    key: impl Fn(&T) -> u64,
) {
    const MOST_BITS: u32 = 12;
    let most_bits = (bits_below(items.len() as u64) + 1).min(MOST_BITS);
    let digit_bits = bits.div_ceil(bits.div_ceil(most_bits).max(1)).max(1);
    let mut places = vec![0; 1 << digit_bits];
    let (places, mask) = (places.as_mut_slice(), (1 << digit_bits) - 1);
    spare.resize(items.len(), T::default());
    for shift in (0..bits).step_by(digit_bits as usize) {
        let digit = |item: &T| (key(item) >> shift) as usize & mask;
        places.fill(0);
        items.iter().for_each(|item| places[digit(item)] += 1);
        let mut next = 0;
        for place in places.iter_mut() {
            next += std::mem::replace(place, next);
        }
        let sorted = spare.as_mut_slice();
        for item in items.iter() {
            let place = &mut places[digit(item)];
            sorted[*place] = *item;
            *place += 1;
        }
        std::mem::swap(items, spare);
    }
}
