//! The options that any job has.

use std::path::PathBuf;

use crate::Limit;

crate::options! {
    /// The settings of a [`Context`](crate::Context), for a caller that has them by name.
    pub struct ContextOptions {
        /// The threads to use. By default there is one for each core.
        threads: Option<usize> => usual("N"),
        /// Waits for outputs to reach the disk, as is the default.
        sync: bool = true => usual("").when_off("Does not wait for outputs to reach the disk."),
        /// What a sort, a shuffle or a dataset may hold before it spills to disk.
        memory: u64 = 1 << 30 => usual("SIZE").of_kind(Kind::Size),
        /// Where to spill. By default it is the system's temporary folder.
        temp_dir: Option<PathBuf> => rare("FOLDER"),
        /// The encoding of text inputs that have no byte-order mark, such as windows-1252 or
        /// shift_jis. By default it is UTF-8.
        encoding: Option<String> => usual("NAME"),
        /// The most bytes in one record.
        max_record_size: u64 = 1 << 30 => rare("SIZE").of_kind(Kind::Size),
        /// The most bytes in one line or row of text.
        max_line_length: u64 = 1 << 28 => rare("SIZE").of_kind(Kind::Size),
        /// The most levels of nesting in JSON or a Parquet schema.
        max_nesting: u64 = 100 => rare("N").of_kind(Kind::Size),
        /// The most columns in a table, or in a sparse row that is made dense.
        max_columns: u64 = 1 << 24 => rare("N").of_kind(Kind::Size),
        /// The most cells that sparse data may fill when it is made dense.
        max_cells: u64 = 1 << 34 => rare("N").of_kind(Kind::Size),
        /// The most bytes that one compressed block may inflate to.
        max_block_size: u64 = 1 << 30 => rare("SIZE").of_kind(Kind::Size),
        /// The most pixels in one picture.
        max_pixels: u64 = 1 << 27 => rare("N").of_kind(Kind::Size),
    }
}

macro_rules! limits {
    ($($limit:ident $option:ident $what:literal,)*) => {
        impl ContextOptions {
            #[inline]
            pub(crate) fn limit(&self, limit: Limit) -> u64 {
                match limit {
                    $(Limit::$limit => self.$option,)*
                }
            }

            pub(crate) fn limit_mut(&mut self, limit: Limit) -> &mut u64 {
                match limit {
                    $(Limit::$limit => &mut self.$option,)*
                }
            }
        }

        impl Limit {
            /// What it counts, and the option that raises it.
            pub(crate) fn unit_and_option(self) -> (&'static str, &'static str) {
                match self {
                    $(Self::$limit => ($what, stringify!($option)),)*
                }
            }
        }
    };
}

limits! {
    RecordSize max_record_size "bytes in one record",
    LineLength max_line_length "bytes in one line",
    Nesting max_nesting "levels of nesting",
    Columns max_columns "columns",
    Cells max_cells "dense cells",
    BlockSize max_block_size "bytes in one block",
    Pixels max_pixels "pixels in one picture",
}
