//! Options, each declared once beside the code that obeys it.
//!
//! [`options!`](crate::options!) makes a struct with its setters and its [`Declaration`]s. The
//! command's flags, Python's keywords and Spark's options are made from those, and all come back as
//! [`Settings`]: names with values as text.
//!
//! ```
//! use feedline_core::options::{Options, Settings};
//!
//! feedline_core::options! {
//!     /// How to read a table of fixed widths.
//!     pub struct FixedReadOptions {
//!         /// The characters in a cell.
//!         cell_width: usize = 8 => usual("N"),
//!         /// Spaces around text are padding.
//!         trim: bool => rare(""),
//!     }
//! }
//!
//! let by_name = FixedReadOptions::parse(Settings::from_iter([("cell_width", "12")]))?;
//! assert_eq!(by_name.settings(), FixedReadOptions::new().cell_width(12).settings());
//! # Ok::<(), feedline_core::Error>(())
//! ```
//!
//! A message names an option as `` `cell_width=` ``, or with a value as `` `trim=true` ``.
//! [`Spelling`] turns that into what the caller would type.

mod declaration;
mod macros;
mod settings;
mod spelling;
mod value;

pub use declaration::{Declaration, Kind, rare, usual};
pub use settings::Settings;
pub use spelling::Spelling;
pub use value::{Value, only_text};

use crate::{Error, ErrorKind, Result};

/// A set of options that can be listed, and set by name. A tuple of sets is one too: an option that
/// several of them declare goes to the first.
pub trait Options: Default {
    /// The options, in the order in which help lists them.
    fn declarations() -> Vec<Declaration>;

    /// Sets the options that `settings` names, and removes them from it.
    fn take(&mut self, settings: &mut Settings) -> Result<()>;

    /// The options that differ from their defaults. Equal settings give equal results, so they can
    /// be part of a cache's key.
    fn settings(&self) -> Settings;

    /// The defaults, changed by `settings`. A name that is not declared is an error.
    fn parse(mut settings: Settings) -> Result<Self> {
        let mut options = Self::default();
        options.take(&mut settings)?;
        let Some(name) = settings.names().next() else { return Ok(options) };
        Err(Error::new(ErrorKind::Usage, format!("there is no option {name:?} here"))
            .suggest(name, Self::declarations().iter().map(|known| known.name)))
    }
}

macro_rules! tuple_of_options {
    ($($set:ident $index:tt),+) => {
        impl<$($set: Options),+> Options for ($($set,)+) {
            fn declarations() -> Vec<Declaration> {
                Declaration::distinct([$($set::declarations()),+].concat())
            }

            fn take(&mut self, settings: &mut Settings) -> Result<()> {
                $(self.$index.take(settings)?;)+
                Ok(())
            }

            fn settings(&self) -> Settings {
                Settings::new()$(.with(self.$index.settings()))+
            }
        }
    };
}

tuple_of_options!(A 0, B 1);
tuple_of_options!(A 0, B 1, C 2);
tuple_of_options!(A 0, B 1, C 2, D 3);
