//! The digits of decimals.

use std::cmp::Ordering;
use std::iter::repeat_n;

use crate::DataType;

/// The bytes of a decimal that is too long for an `i64`.
pub(crate) fn width(precision: u8) -> usize {
    if precision <= 38 { 16 } else { 32 }
}

/// A decimal without its point: an integer of up to 256 bits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Digits {
    is_negative: bool,
    /// The size, with its lowest word first.
    words: [u64; 4],
}

impl From<i64> for Digits {
    fn from(value: i64) -> Self {
        Self { is_negative: value < 0, words: [value.unsigned_abs(), 0, 0, 0] }
    }
}

fn negated(words: [u64; 4]) -> [u64; 4] {
    let mut carry = true;
    words.map(|word| {
        let sum;
        (sum, carry) = (!word).overflowing_add(carry.into());
        sum
    })
}

impl Digits {
    /// From up to 32 bytes, little-endian in two's complement. None is 0.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        let bytes = &bytes[..bytes.len().min(32)];
        let is_negative = bytes.last().is_some_and(|&byte| byte >= 0x80);
        let mut all = [if is_negative { u8::MAX } else { 0 }; 32];
        all[..bytes.len()].copy_from_slice(bytes);
        let words = std::array::from_fn(|at| u64::from_le_bytes(all.as_chunks().0[at]));
        Self { is_negative, words: if is_negative { negated(words) } else { words } }
    }

    pub(crate) fn to_bytes(self) -> [u8; 32] {
        let words = if self.is_negative { negated(self.words) } else { self.words };
        std::array::from_fn(|at| words[at / 8].to_le_bytes()[at % 8])
    }

    pub(crate) fn to_i64(self) -> Option<i64> {
        let [size, 0, 0, 0] = self.words else { return None };
        if self.is_negative { 0i64.checked_sub_unsigned(size) } else { size.try_into().ok() }
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let by_size = self.words.iter().rev().cmp(other.words.iter().rev());
        let by_sign = other.is_negative.cmp(&self.is_negative);
        by_sign.then(if self.is_negative { by_size.reverse() } else { by_size })
    }

    fn push_digit(&mut self, digit: u8) {
        let mut carry = u128::from(digit);
        for word in &mut self.words {
            carry += u128::from(*word) * 10;
            (*word, carry) = (carry as u64, carry >> 64);
        }
    }

    fn pop_digit(&mut self) -> u8 {
        if let [word, 0, 0, 0] = &mut self.words {
            return (std::mem::replace(word, *word / 10) % 10) as u8;
        }
        let mut rest = 0;
        for word in self.words.iter_mut().rev() {
            let value = rest << 64 | u128::from(*word);
            (*word, rest) = ((value / 10) as u64, value % 10);
        }
        rest as u8
    }

    /// Appends the number, with exactly `scale` digits after the point.
    pub(super) fn print(mut self, scale: i8, out: &mut Vec<u8>) {
        out.extend(self.is_negative.then_some(b'-'));
        let start = out.len();
        if scale < 0 && self.words != [0; 4] {
            out.extend(repeat_n(b'0', scale.unsigned_abs().into()));
        }
        for _ in 0..scale {
            out.push(b'0' + self.pop_digit());
        }
        out.extend((scale > 0).then_some(b'.'));
        out.push(b'0' + self.pop_digit());
        while self.words != [0; 4] {
            out.push(b'0' + self.pop_digit());
        }
        out[start..].reverse();
    }

    /// The digits of the number in `text`, if a decimal of this precision and scale holds it.
    pub(super) fn parse(text: &[u8], precision: u8, scale: i8) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        let is_negative = text.starts_with('-');
        let text = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let all = whole.bytes().chain(fraction.bytes());
        let written = whole.len() + fraction.len();
        if written == 0 || !all.clone().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let shift = i64::from(exponent.parse::<i32>().ok()?) + i64::from(scale);
        let leading = all.clone().take_while(|&byte| byte == b'0').count();
        if leading == written {
            return Some(0.into());
        }
        let count = usize::try_from(whole.len() as i64 - leading as i64 + shift).ok()?;
        let significant = all.skip(leading);
        if count > precision.min(DataType::MOST_DIGITS).into()
            || significant.clone().skip(count).any(|byte| byte != b'0')
        {
            return None;
        }
        let mut digits = Self { is_negative, words: [0; 4] };
        let padded = significant.chain(std::iter::repeat(b'0'));
        padded.take(count).for_each(|byte| digits.push_digit(byte - b'0'));
        Some(digits)
    }
}
