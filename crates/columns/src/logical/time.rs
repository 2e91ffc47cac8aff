//! Dates and times in the Gregorian calendar, and as ISO 8601 text.
//!
//! Every count of 64 bits has a date here. Date libraries stop near the year 260,000, and files
//! hold larger ones where a database wrote its infinity.

use super::decimal::Digits;
use crate::{TimeUnit, Zone};

const SECONDS_IN_DAY: i64 = 86_400;
/// The calendar repeats after 400 years, which have this many days.
const DAYS_IN_ERA: i64 = 146_097;
/// From 1 March of the year 0, where an era starts, to 1970.
const DAYS_BEFORE_1970: i64 = 719_468;

/// What a calendar and a clock show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Civil {
    pub year: i64,
    /// From 1.
    pub month: u8,
    /// From 1.
    pub day: u8,
    /// Monday is 1 and Sunday 7, as in ISO 8601.
    pub weekday: u8,
    /// From 1.
    pub day_of_year: u16,
    pub hour: u8,
    pub minute: u8,
    pub second: u8,
    pub nanosecond: u32,
}

impl Civil {
    /// Years are counted from March, so that a leap day is the last of its year.
    pub(super) fn of_day(days: i64) -> Self {
        let shifted = days.rem_euclid(DAYS_IN_ERA) + DAYS_BEFORE_1970;
        let (era, of_era) =
            (days.div_euclid(DAYS_IN_ERA) + shifted / DAYS_IN_ERA, shifted % DAYS_IN_ERA);
        let years = (of_era - of_era / 1460 + of_era / 36_524 - of_era / 146_096) / 365;
        let from_march = of_era - (365 * years + years / 4 - years / 100);
        let months = (5 * from_march + 2) / 153;
        let is_next_year = months >= 10;
        let year = era * 400 + years + i64::from(is_next_year);
        let day_of_year = if is_next_year {
            from_march - 305
        } else {
            from_march + 60 + i64::from(is_leap(year))
        };
        Self {
            year,
            month: ((months + 2) % 12 + 1) as u8,
            day: (from_march - (153 * months + 2) / 5 + 1) as u8,
            weekday: ((days.rem_euclid(7) + 3) % 7 + 1) as u8,
            day_of_year: day_of_year as u16,
            hour: 0,
            minute: 0,
            second: 0,
            nanosecond: 0,
        }
    }

    pub(super) fn of(ticks: i64, unit: TimeUnit) -> Self {
        let (seconds, nanosecond) = split_seconds(ticks, unit);
        let of_day = seconds.rem_euclid(SECONDS_IN_DAY);
        let [hour, minute, second] =
            [of_day / 3600, of_day / 60 % 60, of_day % 60].map(|n| n as u8);
        Self {
            hour,
            minute,
            second,
            nanosecond,
            ..Self::of_day(seconds.div_euclid(SECONDS_IN_DAY))
        }
    }
}

fn is_leap(year: i64) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

fn split_seconds(ticks: i64, unit: TimeUnit) -> (i64, u32) {
    let per_second = unit.per_second();
    let nanoseconds = ticks.rem_euclid(per_second) * (1_000_000_000 / per_second);
    (ticks.div_euclid(per_second), nanoseconds as u32)
}

fn put_padded(out: &mut Vec<u8>, before: &[u8], mut value: u64, width: usize) {
    out.extend_from_slice(before);
    let start = out.len();
    while value > 0 || out.len() - start < width {
        out.push(b'0' + (value % 10) as u8);
        value /= 10;
    }
    out[start..].reverse();
}

pub(super) fn print_date(days: i64, out: &mut Vec<u8>) {
    let Civil { year, month, day, .. } = Civil::of_day(days);
    let sign: &[u8] = match year {
        ..0 => b"-",
        0..10_000 => b"",
        _ => b"+",
    };
    put_padded(out, sign, year.unsigned_abs(), 4);
    put_padded(out, b"-", month.into(), 2);
    put_padded(out, b"-", day.into(), 2);
}

/// The fraction has 0, 3, 6 or 9 digits, the fewest that hold it.
fn print_clock(seconds: u64, nanoseconds: u64, out: &mut Vec<u8>) {
    put_padded(out, b"", seconds / 3600, 2);
    put_padded(out, b":", seconds / 60 % 60, 2);
    put_padded(out, b":", seconds % 60, 2);
    match nanoseconds {
        0 => {}
        n if n.is_multiple_of(1_000_000) => put_padded(out, b".", n / 1_000_000, 3),
        n if n.is_multiple_of(1000) => put_padded(out, b".", n / 1000, 6),
        n => put_padded(out, b".", n, 9),
    }
}

pub(super) fn print_time(ticks: i64, unit: TimeUnit, out: &mut Vec<u8>) {
    out.extend((ticks < 0).then_some(b'-'));
    let (size, per_second) = (ticks.unsigned_abs(), unit.per_second() as u64);
    print_clock(size / per_second, size % per_second * (1_000_000_000 / per_second), out);
}

pub(super) fn print_timestamp(ticks: i64, unit: TimeUnit, out: &mut Vec<u8>) {
    let (seconds, nanoseconds) = split_seconds(ticks, unit);
    print_date(seconds.div_euclid(SECONDS_IN_DAY), out);
    out.push(b'T');
    print_clock(seconds.rem_euclid(SECONDS_IN_DAY) as u64, nanoseconds.into(), out);
}

/// Seconds, with a point and no needless zero, as a float is printed.
pub(super) fn print_duration(ticks: i64, unit: TimeUnit, out: &mut Vec<u8>) {
    Digits::from(ticks).print(unit.digits() as i8, out);
    if unit == TimeUnit::Second {
        out.extend_from_slice(b".0");
    }
    while out.ends_with(b"0") && !out.ends_with(b".0") {
        out.pop();
    }
}

/// Text that is being read from its start.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn skip(&mut self, any_of: &[u8]) -> Option<u8> {
        let first = *self.0.first().filter(|first| any_of.contains(first))?;
        self.0 = &self.0[1..];
        Some(first)
    }

    /// A number of `least` to `most` digits, and how many it has.
    fn number(&mut self, least: usize, most: usize) -> Option<(i64, u32)> {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.0.split_off(..count).filter(|_| count >= least)?;
        Some((digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')), count as u32))
    }

    fn two_digits(&mut self, below: i64) -> Option<i64> {
        Some(self.number(2, 2)?.0).filter(|&number| number < below)
    }

    /// Days since 1970.
    fn date(&mut self) -> Option<i128> {
        let sign = self.skip(b"+-");
        let size = self.number(4, if sign.is_some() { 17 } else { 4 })?.0;
        let year = if sign == Some(b'-') { -size } else { size };
        let month = self.skip(b"-").and_then(|_| self.two_digits(13)).filter(|&month| month > 0)?;
        let last_day = match month {
            2 => 28 + i64::from(is_leap(year)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        let day = self.skip(b"-").and_then(|_| self.two_digits(last_day + 1)).filter(|&n| n > 0)?;
        let march_year = year - i64::from(month <= 2);
        let (era, years) = (march_year.div_euclid(400), march_year.rem_euclid(400));
        let from_march = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
        let of_era = 365 * years + years / 4 - years / 100 + from_march;
        Some(i128::from(era) * i128::from(DAYS_IN_ERA) + i128::from(of_era - DAYS_BEFORE_1970))
    }

    /// Units since midnight, if no digit is lost.
    fn clock(&mut self, unit: TimeUnit) -> Option<i64> {
        let hours = self.two_digits(25)?;
        let mut seconds = hours * 3600 + self.skip(b":").and_then(|_| self.two_digits(60))? * 60;
        let mut nanoseconds = 0;
        if self.skip(b":").is_some() {
            seconds += self.two_digits(60)?;
            if self.skip(b".").is_some() {
                let (fraction, digits) = self.number(1, 9)?;
                nanoseconds = fraction * 10i64.pow(9 - digits);
            }
        }
        let (all, tick) =
            (seconds * 1_000_000_000 + nanoseconds, 1_000_000_000 / unit.per_second());
        (all % tick == 0 && all <= SECONDS_IN_DAY * 1_000_000_000).then_some(all / tick)
    }

    /// Seconds ahead of UTC: `Z`, `UTC`, `+02`, `+0200` or `+02:00`, which ends the text.
    fn offset(mut self) -> Option<i64> {
        self.skip(b" ");
        if matches!(self.0, b"Z" | b"z" | b"UTC") {
            return Some(0);
        }
        let sign = if self.skip(b"+-")? == b'-' { -1 } else { 1 };
        let mut minutes = self.two_digits(24)? * 60;
        if self.skip(b":").is_some() || !self.0.is_empty() {
            minutes += self.two_digits(60)?;
        }
        self.0.is_empty().then_some(sign * minutes * 60)
    }
}

pub(super) fn parse_date(text: &[u8]) -> Option<i64> {
    let mut cursor = Cursor(text);
    cursor.date().filter(|_| cursor.0.is_empty())?.try_into().ok()
}

pub(super) fn parse_time(text: &[u8], unit: TimeUnit) -> Option<i64> {
    let mut cursor = Cursor(text);
    cursor.clock(unit).filter(|_| cursor.0.is_empty())
}

/// Text with an offset is an instant, and so needs a zone. Text without one is read in the zone, if
/// that is a fixed offset.
pub(super) fn parse_timestamp(text: &[u8], unit: TimeUnit, zone: Option<Zone>) -> Option<i64> {
    let mut cursor = Cursor(text);
    let days = cursor.date()?;
    let ticks = if cursor.skip(b"Tt ").is_some() { cursor.clock(unit)? } else { 0 };
    let offset = match (cursor.0, zone) {
        ([], None) => 0,
        ([], Some(zone)) => Cursor(zone.as_str().trim_start_matches("Etc/").as_bytes()).offset()?,
        (_, Some(_)) => cursor.offset()?,
        (_, None) => return None,
    };
    let seconds = days * i128::from(SECONDS_IN_DAY) - i128::from(offset);
    (seconds * i128::from(unit.per_second()) + i128::from(ticks)).try_into().ok()
}
