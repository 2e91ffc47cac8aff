//! Files that describe a data file and hold no data, by the suffixes that the formats declare.

/// Declares the suffixes of a format's companion files, such as its index, for the whole program.
/// Folders and globs then leave those files out.
///
/// ```
/// feedline_io::companions!(".offsets", ".stats.json");
/// ```
#[macro_export]
macro_rules! companions {
    ($($suffix:literal),+) => {
        $crate::__submit! { $crate::Companions(&[$($suffix),+]) }
    };
}

#[doc(hidden)]
#[derive(Debug)]
pub struct Companions(pub &'static [&'static str]);

inventory::collect!(Companions);

pub(crate) fn is_companion(name: &str) -> bool {
    let mut suffixes = inventory::iter::<Companions>().flat_map(|declared| declared.0);
    suffixes.any(|suffix| name.ends_with(suffix))
}
