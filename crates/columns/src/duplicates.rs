//! Cells that a sparse format stores twice.

/// What a cell that is stored more than once means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Duplicates {
    /// The last non-zero wins, as in SystemML.
    Last,
    /// The values are added in the order stored, as in SciPy.
    Sum,
    /// It is an error.
    Error,
}

feedline_io::named!(Duplicates, "rule for duplicates", Last => "last", Sum => "sum", Error => "error");

impl Duplicates {
    /// The advice that goes with the error.
    #[doc(hidden)]
    pub const HINT: &str =
        "add the values with `duplicates=sum`, or keep the last with `duplicates=last`";

    /// The value of a cell that is stored again, unless that is an error.
    #[doc(hidden)]
    pub fn merge(self, earlier: f64, later: f64) -> Option<f64> {
        match self {
            Self::Last => Some(if later == 0.0 { earlier } else { later }),
            Self::Sum => Some(earlier + later),
            Self::Error => None,
        }
    }
}
