//! What the mapping between VCF and the message leaves out, counted and then reported once.

use super::Section;
use crate::{Context, quoted};

/// Fields that are counted by name. Any others of a kind are counted together.
const MOST_NAMED: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Loss {
    UndeclaredInfo,
    UndeclaredFormat,
    Shadowed,
    Changed,
}

/// Whether a field is one that DeepVariant passes between its own programs, and no header declares.
pub(super) fn is_never_written(field: &[u8]) -> bool {
    matches!(field, b"ALT_PS" | b"PS_CONTIG" | b"FIRST_VARIANT_IN_BLOCK")
}

#[derive(Debug, Default)]
pub(super) struct Losses(Vec<(Loss, Vec<u8>, u64)>);

impl Losses {
    #[cold]
    pub(super) fn add(&mut self, loss: Loss, field: &[u8]) {
        self.add_many(loss, field, 1);
    }

    fn add_many(&mut self, loss: Loss, field: &[u8], count: u64) {
        match self.0.iter().position(|known| (known.0, &*known.1) == (loss, field)) {
            Some(place) => self.0[place].2 += count,
            None if self.0.len() < MOST_NAMED || field.is_empty() => {
                self.0.push((loss, field.into(), count));
            }
            None => self.add_many(loss, b"", count),
        }
    }

    pub(super) fn count(&self) -> u64 {
        self.0.iter().map(|(_, _, count)| count).sum()
    }

    /// A field that was dropped only because the header does not declare it.
    pub(super) fn first_undeclared(&self) -> Option<(Section, &[u8])> {
        self.0.iter().filter(|(_, field, _)| !is_never_written(field)).find_map(
            |(loss, field, _)| match loss {
                Loss::UndeclaredInfo => Some((Section::Info, &field[..])),
                Loss::UndeclaredFormat => Some((Section::Format, &field[..])),
                _ => None,
            },
        )
    }

    pub(super) fn append(&mut self, other: Self) {
        other.0.into_iter().for_each(|(loss, field, count)| self.add_many(loss, &field, count));
    }

    pub(super) fn report(&mut self, file: &str, context: &Context) {
        self.0.sort();
        for (loss, field, count) in self.0.drain(..) {
            let field = if field.is_empty() { "of another name".into() } else { quoted(field) };
            let times = if count == 1 { "once".into() } else { format!("{count} times") };
            let undeclared = "the header does not declare it; give one that does with `header=`";
            let (column, change, reason) = match loss {
                Loss::UndeclaredInfo => ("INFO ", "dropped", undeclared),
                Loss::UndeclaredFormat => ("FORMAT ", "dropped", undeclared),
                Loss::Shadowed => ("", "ignored", "it is written from the record, not its map"),
                Loss::Changed => ("", "changed", "a Variant record cannot keep it as it is"),
            };
            context.note(format!("{file}: {column}field {field} was {change} {times}: {reason}"));
        }
    }
}
