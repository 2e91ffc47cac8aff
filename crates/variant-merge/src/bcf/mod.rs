//! BCF 2.2, the binary form of VCF. Its records are read and written as lines of text.

mod decode;
mod encode;

pub(crate) use decode::{BcfChunk, BcfReader, record_place, record_size};
pub(crate) use encode::BcfEncoder;
use foldhash::HashMap;

use crate::vcf::Declaration;
use crate::{Result, malformed, quoted};

pub(crate) const MAGIC: &[u8; 5] = b"BCF\x02\x02";
/// The eight integers below this one are marks.
pub(crate) const LEAST_INTEGER: i32 = i32::MIN + 8;

/// The types of values.
const NOTHING: u8 = 0;
const INT8: u8 = 1;
const INT16: u8 = 2;
const INT32: u8 = 3;
const FLOAT: u8 = 5;
const CHARACTER: u8 = 7;

/// The marks for a missing value, and for the end of a list that is shorter than its room. In a
/// narrower integer they are its two least values.
const MISSING_INTEGER: i32 = i32::MIN;
const END_OF_INTEGERS: i32 = i32::MIN + 1;
const MISSING_FLOAT: u32 = 0x7f80_0001;
const END_OF_FLOATS: u32 = 0x7f80_0002;

/// An index has a place for each number up to the greatest.
const MOST_NAMES: u32 = 1 << 24;

/// Names and the numbers that stand for them.
#[derive(Debug, Default)]
pub(crate) struct Numbering {
    names: HashMap<u32, Box<str>>,
    numbers: HashMap<Box<[u8]>, u32>,
    /// One more than the greatest number.
    pub(crate) end: u32,
}

impl Numbering {
    fn add(&mut self, name: &str, stated: Option<&str>) -> Result<u32> {
        if let Some(number) = self.number(name.as_bytes()) {
            return Ok(number);
        }
        let number = stated.map_or(Some(self.end), |text| text.parse().ok());
        let number =
            number.filter(|number| *number < MOST_NAMES && !self.names.contains_key(number));
        let number =
            number.ok_or_else(|| malformed(format!("{} has no IDX of its own", quoted(name))))?;
        self.names.insert(number, name.into());
        self.numbers.insert(name.as_bytes().into(), number);
        self.end = self.end.max(number + 1);
        Ok(number)
    }

    #[inline]
    pub(crate) fn number(&self, name: &[u8]) -> Option<u32> {
        self.numbers.get(name).copied()
    }

    #[inline]
    pub(crate) fn name(&self, number: i32) -> Result<&str> {
        let name = self.names.get(&(number as u32)).map(|name| &**name);
        name.ok_or_else(|| {
            malformed(format!("the header declares nothing with the number {number}"))
        })
    }
}

/// What the numbers in a file's records stand for.
#[derive(Debug, Default)]
pub(crate) struct Dictionary {
    pub(crate) contigs: Numbering,
    /// Filters and the fields of both kinds.
    strings: Numbering,
    /// From VCF 4.4 on, the first allele of a genotype is phased or not as the others are.
    phases_first_allele: bool,
}

impl Dictionary {
    /// Numbers what a header declares, and gives its text again: with each number as the attribute
    /// IDX for a BCF, or else without.
    fn of_header(text: &str, for_bcf: bool) -> Result<(Self, String)> {
        let version = text.lines().next().unwrap_or_default();
        let mut this =
            Self { phases_first_allele: version >= "##fileformat=VCFv4.4", ..Self::default() };
        this.strings.add("PASS", None)?;
        let mut rewritten = String::new();
        for line in text.lines() {
            let numbered = Declaration::parse(line).and_then(|declared| match declared.key {
                "contig" => Some((declared, &mut this.contigs)),
                "FILTER" | "INFO" | "FORMAT" => Some((declared, &mut this.strings)),
                _ => None,
            });
            match numbered {
                Some((declared, numbering)) => {
                    let stated = declared.attribute("IDX").filter(|_| !for_bcf);
                    let number = numbering.add(declared.id, stated)?.to_string();
                    rewritten += &declared.with_attributes(&[("IDX", for_bcf.then_some(&*number))]);
                }
                None => rewritten += line,
            }
            rewritten.push('\n');
        }
        Ok((this, rewritten))
    }
}
