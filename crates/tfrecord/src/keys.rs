//! The rules by which a column's name and a message's keys differ. Reading and writing share them.

/// The keys of a sparse column's row-major indices, its values and its shape.
pub(crate) fn of_sparse(column: &str) -> [String; 3] {
    ["indices", "values", "shape"].map(|part| format!("{column}/{part}"))
}

/// The sparse column whose indices this key would hold.
pub(crate) fn sparse_column(key: &str) -> Option<&str> {
    key.strip_suffix("/indices")
}

/// Whether this key would hold the indices or the shape of a sparse column.
pub(crate) fn is_sparse_part(key: &str) -> bool {
    sparse_column(key).is_some() || key.ends_with("/shape")
}

const LIST: &str = "/list";

/// The column of a feature list: its key, or `KEY/list` if the context has that name too.
pub(crate) fn list_column(key: &str, is_taken: impl Fn(&str) -> bool) -> String {
    if is_taken(key) { format!("{key}{LIST}") } else { key.into() }
}

/// The inverse of [`list_column`].
pub(crate) fn of_list(column: &str, is_in_context: impl Fn(&str) -> bool) -> &str {
    column.strip_suffix(LIST).filter(|key| is_in_context(key)).unwrap_or(column)
}
