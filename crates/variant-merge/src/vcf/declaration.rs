//! The `##KEY=<ID=...>` lines of a header.

/// The two columns that hold fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Section {
    Info,
    Format,
}

impl Section {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Info => "INFO",
            Self::Format => "FORMAT",
        }
    }

    pub(super) fn of_key(key: &str) -> Option<Self> {
        [Self::Info, Self::Format].into_iter().find(|section| section.name() == key)
    }

    /// Whether the message holds this field outside its maps.
    pub(super) fn reserves(self, name: &[u8]) -> bool {
        matches!((self, name), (Self::Info, b"END") | (Self::Format, b"GT" | b"GL" | b"PL"))
    }
}

/// A field's `Type`. Each can hold the values of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Flag,
    Integer,
    Float,
    Text,
}

/// A field's `Number`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    Fixed(u32),
    PerAlternate,
    PerAllele,
    PerGenotype,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FieldType {
    pub(crate) kind: Kind,
    pub(crate) count: Count,
}

impl FieldType {
    /// A type for the values of both.
    pub(super) fn common(self, other: Self) -> Self {
        let has_one_flag = (self.kind == Kind::Flag) != (other.kind == Kind::Flag);
        Self {
            kind: if has_one_flag { Kind::Text } else { self.kind.max(other.kind) },
            count: if self.count == other.count { self.count } else { Count::Any },
        }
    }

    /// The values of `Number` and `Type`.
    pub(super) fn attributes(self) -> [String; 2] {
        let number = match self.count {
            Count::Fixed(count) => &count.to_string(),
            Count::PerAlternate => "A",
            Count::PerAllele => "R",
            Count::PerGenotype => "G",
            Count::Any => ".",
        };
        let kind = match self.kind {
            Kind::Flag => "Flag",
            Kind::Integer => "Integer",
            Kind::Float => "Float",
            Kind::Text => "String",
        };
        [number.into(), kind.into()]
    }
}

/// A line that declares something by an ID.
#[derive(Clone, Copy)]
pub(crate) struct Declaration<'a> {
    pub(crate) line: &'a str,
    pub(crate) key: &'a str,
    pub(crate) id: &'a str,
    /// What stands between `<` and `>`.
    body: &'a str,
}

impl<'a> Declaration<'a> {
    /// As in htslib, any other line is a comment.
    pub(crate) fn parse(line: &'a str) -> Option<Self> {
        let (key, body) = line.strip_prefix("##")?.split_once('=')?;
        let body = body.trim().strip_prefix('<')?.strip_suffix('>')?;
        let unnamed = Self { line, key, id: "", body };
        Some(Self { id: unnamed.attribute("ID")?, ..unnamed })
    }

    /// The `key=value` pairs. Commas within quotes do not separate them.
    fn pairs(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let (mut in_quotes, mut escaped) = (false, false);
        self.body.split(move |character| {
            in_quotes ^= character == '"' && !escaped;
            escaped = character == '\\' && !escaped;
            character == ',' && !in_quotes
        })
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<&'a str> {
        let mut pairs = self.pairs().filter_map(|pair| pair.split_once('='));
        let (_, value) = pairs.find(|(key, _)| key.trim() == name)?;
        Some(value.trim().trim_matches('"')).filter(|value| !value.is_empty())
    }

    /// The line with other values for some attributes. One with no value is removed.
    pub(crate) fn with_attributes(&self, changes: &[(&str, Option<&str>)]) -> String {
        let mut pairs = Vec::from_iter(self.pairs().map(String::from));
        for (name, value) in changes {
            let is_named = |pair: &String| pair.split('=').next().map(str::trim) == Some(name);
            let place = pairs.iter().position(is_named);
            let replaced = place.map_or(pairs.len()..pairs.len(), |place| place..place + 1);
            pairs.splice(replaced, value.map(|value| format!("{name}={value}")));
        }
        format!("##{}=<{}>", self.key, pairs.join(","))
    }

    /// As in htslib, a field of no known `Type` is a String.
    pub(super) fn field_type(&self) -> FieldType {
        let kind = match self.attribute("Type") {
            Some("Integer") => Kind::Integer,
            Some("Float") => Kind::Float,
            Some("Flag") if self.key == "INFO" => Kind::Flag,
            _ => Kind::Text,
        };
        let count = match self.attribute("Number").unwrap_or_default() {
            "A" => Count::PerAlternate,
            "R" => Count::PerAllele,
            "G" => Count::PerGenotype,
            number => number.parse().map_or(Count::Any, Count::Fixed),
        };
        FieldType { kind, count }
    }
}
