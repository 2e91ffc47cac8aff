//! How each kind of caller writes an option.

/// How a caller writes options. Libraries write `` `max_cells=` `` or `` `header=false` ``.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Spelling {
    /// `--max-cells`, `--no-header`
    Flag,
    /// `max_cells=`, `header=False`
    Python,
    /// `option("maxCells", ...)`, `option("header", "false")`
    Spark,
}

impl Spelling {
    /// The name of an option, without a flag's hyphens in front.
    pub fn name(self, name: &str) -> String {
        match self {
            Self::Flag => name.replace('_', "-"),
            Self::Python if matches!(name, "as" | "from") => format!("{name}_"),
            Self::Python => name.into(),
            Self::Spark => {
                let mut words = name.split('_');
                let first = words.next().unwrap_or_default().to_owned();
                words.fold(first, |name, word| {
                    let (initial, rest) = word.split_at_checked(1).unwrap_or(("", word));
                    name + &initial.to_uppercase() + rest
                })
            }
        }
    }

    /// A message with each option that it names in this spelling. What stands in double quotes is
    /// the user's own text, and stays as it is.
    pub fn apply(self, message: &str) -> String {
        let (mut spelt, mut rest) = (String::new(), message);
        while let Some(start) = rest.find(['`', '"']) {
            spelt.push_str(&rest[..start]);
            rest = &rest[start..];
            let length = if let Some((name, value)) = leading_option(rest) {
                spelt.push_str(&self.option(name, value));
                name.len() + value.len() + "`=`".len()
            } else {
                let length = leading_quotation(rest).unwrap_or(1);
                spelt.push_str(&rest[..length]);
                length
            };
            rest = &rest[length..];
        }
        spelt + rest
    }

    fn option(self, name: &str, value: &str) -> String {
        let name = self.name(name);
        match (self, value) {
            (Self::Flag, "" | "true") => format!("--{name}"),
            (Self::Flag, "false") => format!("--no-{name}"),
            (Self::Flag, _) => format!("--{name} {value}"),
            (Self::Python, "true") => format!("{name}=True"),
            (Self::Python, "false") => format!("{name}=False"),
            (Self::Python, _) if value.bytes().all(|byte| byte.is_ascii_digit()) => {
                format!("{name}={value}")
            }
            (Self::Python, _) => match value.split_once('=') {
                Some((key, value)) => format!("{name}={{{key:?}: {value:?}}}"),
                None => format!("{name}={value:?}"),
            },
            (Self::Spark, "") => format!("option({name:?}, ...)"),
            (Self::Spark, _) => format!("option({name:?}, {value:?})"),
        }
    }
}

/// The name and the value, if `text` starts with `` `name=value` ``.
fn leading_option(text: &str) -> Option<(&str, &str)> {
    let (name, value) = text.strip_prefix('`')?.split_once('`')?.0.split_once('=')?;
    let is_name = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    (is_name && !name.is_empty()).then_some((name, value))
}

/// The length of the text in double quotes that `text` starts with, as `{:?}` writes one.
fn leading_quotation(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    let end = text.strip_prefix('"')?.find(|character| {
        let ends = character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        ends
    })?;
    Some(end + 2)
}
