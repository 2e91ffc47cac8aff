//! Leaving parts of a source unread, by what is known of their values.

use crate::Column;

/// What is known of one column in a part of a source, such as a row group, without reading it.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    /// Two rows of the column's type in the schema: no value is below the first or above the second,
    /// but for NaN. They need not be values of the part.
    pub extremes: Option<Column>,
    /// Whether it is certain that no row is null.
    pub has_no_nulls: bool,
    /// Whether it is certain that each row is null.
    pub has_only_nulls: bool,
}

/// A condition on rows, as [`Source::scan_pruned`](crate::Source::scan_pruned) sees it.
pub trait Pruner: Send + Sync {
    /// Whether a part may hold a row that is wanted. `bounds` is asked for some columns of the
    /// schema, or for a struct's field by its dotted name, and gives the default if it knows nothing.
    fn may_match(&self, bounds: &dyn Fn(&str) -> Bounds) -> bool;
}
