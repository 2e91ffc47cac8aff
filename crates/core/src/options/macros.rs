//! The macro that declares a set of options.

/// Declares a struct of options, with `new`, a setter for each documented field, and
/// [`Options`](crate::options::Options). See [the module](mod@crate::options) for an example.
///
/// | A field | Is |
/// |---|---|
/// | `name: Type,` | For Rust callers alone |
/// | `name: Type => declaration,` | Also set by name. [`usual`](crate::options::usual) and [`rare`](crate::options::rare) are in scope, and the documentation is its help |
/// | `name: Type = default`, then either | The same, with another default than the type's |
/// | `..name: Set,` after all others | Another set, whose options count as this one's |
///
/// `struct Name(field: Type) { .. }` makes that field an argument of `new`.
/// The setter of an `Option` takes the value itself, and that of `Vec<(String, T)>` adds one pair.
#[macro_export]
macro_rules! options {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident $(($required:ident: $type:ty))? { $($fields:tt)* }) => {
        $crate::options_struct! { $(#[$attribute])* $visibility struct $name { $($fields)* } }

        impl $name {
            /// The defaults.
            $visibility fn new($($required: $type)?) -> Self {
                Self { $($required,)? ..Self::default() }
            }

            $crate::options_setters! { $visibility, $($fields)* }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! options_struct {
    (
        $(#[$attribute:meta])* $visibility:vis struct $name:ident {
            $(
                $(#[doc = $doc:literal])* $(#[cfg($condition:meta)])?
                $field:ident: $type:ty $(= $default:expr)? $(=> $declaration:expr)?,
            )*
            $(..$nested:ident: $set:ty,)*
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        #[must_use]
        $visibility struct $name {
            $($(#[cfg($condition)])? pub(crate) $field: $type,)*
            $(pub(crate) $nested: $set,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    $($(#[cfg($condition)])? $field: $crate::options_default!($($default)?),)*
                    $($nested: Default::default(),)*
                }
            }
        }

        // A set may declare nothing by name, and then leaves the arguments unused.
        #[allow(unused)]
        impl $crate::options::Options for $name {
            fn declarations() -> Vec<$crate::options::Declaration> {
                let mut all = Vec::new();
                $($crate::options_declared! {
                    $name.$field: $type, [$($doc)*], $($declaration)?, |it| all.extend([it])
                })*
                $(all.extend(<$set as $crate::options::Options>::declarations());)*
                $crate::options::Declaration::distinct(all)
            }

            fn take(&mut self, settings: &mut $crate::options::Settings) -> $crate::Result<()> {
                $($crate::options_declared! {
                    $name.$field: $type, [], $($declaration)?, |it| it.take(settings, &mut self.$field)?
                })*
                $($crate::options::Options::take(&mut self.$nested, settings)?;)*
                Ok(())
            }

            fn settings(&self) -> $crate::options::Settings {
                let mut settings = $crate::options::Settings::new()
                    $(.with($crate::options::Options::settings(&self.$nested)))*;
                $($crate::options_declared! {
                    $name.$field: $type, [], $($declaration)?,
                    |it| it.give($crate::options::Value::to_texts(&self.$field), &mut settings)
                })*
                settings
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! options_default {
    () => {
        Default::default()
    };
    ($default:expr) => {
        $default
    };
}

/// Runs `action` on a field's declaration, if it has one.
#[doc(hidden)]
#[macro_export]
macro_rules! options_declared {
    ($name:ident.$field:ident: $type:ty, $docs:tt, , |$it:ident| $action:expr) => {};
    ($name:ident.$field:ident: $type:ty, [$($doc:literal)*], $declaration:expr, |$it:ident| $action:expr) => {{
        use $crate::options::{Kind, Value, rare, usual};
        let default = || Value::to_texts(&$name::default().$field);
        let $it = $declaration.of_field::<$type>(stringify!($field), concat!($($doc, "\n"),*), default);
        $action;
    }};
}

/// Goes through the fields one by one, since a setter depends on how its type is written.
#[doc(hidden)]
#[macro_export]
macro_rules! options_setters {
    ($visibility:vis, $(.. $($nested:tt)*)?) => {};
    ($visibility:vis, $(#[doc = $doc:literal])* $(#[cfg($condition:meta)])? $field:ident: $($rest:tt)*) => {
        $(#[cfg($condition)])?
        $crate::options_setter! { [$(#[doc = $doc])*] $visibility $field: $($rest)* }
        $crate::options_setters! { @after $visibility, $($rest)* }
    };
    (@after $visibility:vis, $type:ty $(= $default:expr)? $(=> $declaration:expr)?, $($rest:tt)*) => {
        $crate::options_setters! { $visibility, $($rest)* }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! options_setter {
    ([] $($undocumented:tt)*) => {};
    ([$($doc:tt)*] $visibility:vis $field:ident($($parameters:tt)*) $value:expr) => {
        $($doc)*
        $visibility fn $field(mut self, $($parameters)*) -> Self {
            self.$field = $value.into();
            self
        }
    };
    ([$($doc:tt)*] $visibility:vis $field:ident: Vec<(String, $type:ty)> $($rest:tt)*) => {
        $($doc)*
        $visibility fn $field(mut self, name: impl Into<String>, value: $type) -> Self {
            self.$field.push((name.into(), value));
            self
        }
    };
    ($docs:tt $visibility:vis $field:ident: Vec<String> $($rest:tt)*) => {
        $crate::options_setter! { $docs $visibility $field: Option<Vec<String>> }
    };
    ($docs:tt $visibility:vis $field:ident: Option<Vec<String>> $($rest:tt)*) => {
        $crate::options_setter! {
            $docs $visibility $field(items: impl IntoIterator<Item = impl Into<String>>)
            Vec::<String>::from_iter(items.into_iter().map(Into::into))
        }
    };
    ($docs:tt $visibility:vis $field:ident: Option<String> $($rest:tt)*) => {
        $crate::options_setter! { $docs $visibility $field(text: impl Into<String>) text.into() }
    };
    ($docs:tt $visibility:vis $field:ident: Option<PathBuf> $($rest:tt)*) => {
        $crate::options_setter! { $docs $visibility $field(path: impl Into<PathBuf>) path.into() }
    };
    ($docs:tt $visibility:vis $field:ident: Option<($rows:ty, $columns:ty)> $($rest:tt)*) => {
        $crate::options_setter! { $docs $visibility $field(rows: $rows, columns: $columns) (rows, columns) }
    };
    ($docs:tt $visibility:vis $field:ident: Option<$type:ty> $($rest:tt)*) => {
        $crate::options_setter! { $docs $visibility $field($field: $type) $field }
    };
    ($docs:tt $visibility:vis $field:ident: $type:ty $(= $default:expr)? $(=> $declaration:expr)?, $($rest:tt)*) => {
        $crate::options_setter! { $docs $visibility $field($field: $type) $field }
    };
}
