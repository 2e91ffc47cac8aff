//! The one table of the row operations that reading options ask for. They follow `where`.

use std::sync::Arc;

use feedline_columns::Source;
use feedline_io::Result;
use feedline_ops as ops;

use crate::{DataFiles, ReadOptions};

/// What an operation does to rows. It tells which shortcuts a command may still take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// It leaves rows out by their number alone, so they can be counted with no decoding.
    PicksByNumber,
    /// It chooses columns, and the format is told which.
    ChoosesColumns,
    /// It leaves columns out or renames them, which a format may do to rows as they are stored.
    ArrangesColumns,
    /// It checks or changes the values in files, so rows must be decoded.
    NeedsValues,
}

type Rows = Arc<dyn Source>;

struct Operation {
    options: &'static [&'static str],
    is_asked: fn(&ReadOptions) -> bool,
    effect: Effect,
    /// Rows in memory have no files.
    apply: fn(Rows, &ReadOptions, Option<&DataFiles>) -> Result<Rows>,
}

/// In the order in which they are applied.
const OPERATIONS: &[Operation] = &[
    Operation {
        options: &["sample", "seed"],
        is_asked: |given| given.sample.is_some(),
        effect: Effect::PicksByNumber,
        apply: |rows, given, _| ops::sample(rows, given.sample.unwrap_or(1.0), given.seed),
    },
    Operation {
        options: &["skip"],
        is_asked: |given| given.skip > 0,
        effect: Effect::PicksByNumber,
        apply: |rows, given, _| Ok(ops::skip(rows, given.skip)),
    },
    Operation {
        options: &["columns"],
        is_asked: |given| given.columns.is_some(),
        effect: Effect::ChoosesColumns,
        apply: select,
    },
    Operation {
        options: &["exclude"],
        is_asked: |given| !given.exclude.is_empty(),
        effect: Effect::ArrangesColumns,
        apply: |rows, given, _| ops::exclude(rows, &given.exclude),
    },
    Operation {
        options: &["shrink", "quality", "check_images", "image_columns"],
        is_asked: |given| {
            given.shrink.is_some()
                || given.quality.is_some()
                || given.check_images
                || !given.image_columns.is_empty()
        },
        effect: Effect::NeedsValues,
        apply: |rows, _, files| files.into_iter().try_fold(rows, |rows, it| it.with_pictures(rows)),
    },
    Operation {
        options: &["rename"],
        is_asked: |given| !given.rename.is_empty(),
        effect: Effect::ArrangesColumns,
        apply: |rows, given, _| ops::rename(rows, &given.rename),
    },
];

/// A format may have given just these columns already.
fn select(rows: Rows, given: &ReadOptions, _: Option<&DataFiles>) -> Result<Rows> {
    let names = given.columns.as_deref().unwrap_or_default();
    let is_done = names.iter().eq(rows.schema().iter().map(|field| &field.name));
    if is_done { Ok(rows) } else { ops::select(rows, names) }
}

impl Effect {
    pub(crate) const ALL: [Self; 4] =
        [Self::PicksByNumber, Self::ChoosesColumns, Self::ArrangesColumns, Self::NeedsValues];

    /// The options of the operations that have it.
    pub(crate) fn options(self) -> impl Iterator<Item = &'static str> {
        OPERATIONS.iter().filter(move |it| it.effect == self).flat_map(|it| it.options).copied()
    }
}

impl ReadOptions {
    pub(crate) fn asks_for(&self, effect: Effect) -> bool {
        OPERATIONS.iter().any(|it| it.effect == effect && (it.is_asked)(self))
    }

    /// Applies the operations that are asked for, and that have one of these effects.
    pub(crate) fn operate(
        &self,
        rows: Rows,
        effects: &[Effect],
        files: Option<&DataFiles>,
    ) -> Result<Rows> {
        let is_asked = |it: &&Operation| effects.contains(&it.effect) && (it.is_asked)(self);
        OPERATIONS.iter().filter(is_asked).try_fold(rows, |rows, it| (it.apply)(rows, self, files))
    }
}
