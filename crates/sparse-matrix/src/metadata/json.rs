//! The text of a `.mtd` file.

use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use super::{DeclaredFormat, Metadata};
use crate::{Result, malformed, unsupported};

impl Metadata {
    /// Parses the text of a `.mtd` file.
    ///
    /// People write these by hand, so comments, trailing commas, single quotes, bare words, quoted
    /// numbers and any letter case in keys are accepted. Unknown keys are ignored.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::from_json_of(text, &["matrix"])
    }

    /// `kinds` are the data types that are not refused.
    pub(super) fn from_json_of(text: &str, kinds: &[&str]) -> Result<Self> {
        let fields = JsonMembers::parse(text)?;
        let kind = fields.text("data_type").unwrap_or("matrix".into()).trim().to_lowercase();
        if !kinds.contains(&&*kind) {
            return Err(unsupported(format!("the data_type is {kind:?}, not a matrix")));
        }
        let schema = fields.text("schema").unwrap_or_default();
        let types = schema.split(',').map(|name| name.trim().to_uppercase());
        let format = fields.text("format").map(|name| {
            name.trim().parse().map_err(|_| {
                unsupported(format!("the format is {name:?}, not binary, text, csv, libsvm or mm"))
            })
        });
        let sides = (fields.block_side("rows_in_block")?, fields.block_side("cols_in_block")?);
        let na_strings = match fields.0.get("nastrings") {
            Some(Value::Array(spellings)) => spellings.iter().map(text_of).collect(),
            spelling => spelling.map(text_of).into_iter().collect(),
        };
        Ok(Self {
            frame_schema: (kind == "frame")
                .then(|| types.filter(|name| !name.is_empty()).collect()),
            format: format.transpose()?,
            rows: fields.count("rows")?,
            columns: fields.count("cols")?,
            block_size: sides.0.or(sides.1).zip(sides.1.or(sides.0)),
            nnz: fields.count("nnz")?,
            header: fields.parsed("header", "true or false")?,
            separator: fields.text("sep"),
            index_separator: fields.text("indsep"),
            fill: fields.parsed("fill", "true or false")?,
            fill_value: fields.parsed("default", "a number")?,
            na_strings,
            description: fields.0.get("description").and_then(Value::as_str).map(Into::into),
            author: fields.text("author"),
            created: fields.text("created"),
        })
    }

    /// The text of the `.mtd` file, with SystemDS's keys, order and layout.
    pub fn to_json(&self) -> String {
        let known = |count: Option<u64>| Some(count.map_or(Value::from(-1), Value::from));
        let is_csv = self.format == Some(DeclaredFormat::Csv);
        let fields = [
            ("data_type", Some("matrix".into())),
            ("value_type", Some("double".into())),
            ("rows", known(self.rows)),
            ("cols", known(self.columns)),
            ("rows_in_block", self.block_size.map(|size| size.0.into())),
            ("cols_in_block", self.block_size.map(|size| size.1.into())),
            ("nnz", known(self.nnz)),
            ("format", self.format.map(|format| format.to_string().into())),
            ("description", self.description.as_deref().map(Value::from)),
            ("author", Some(self.author.as_deref().unwrap_or("feedline").into())),
            ("header", self.header.or(is_csv.then_some(false)).map(Value::from)),
            ("sep", self.separator.as_deref().or(is_csv.then_some(",")).map(Value::from)),
            ("indSep", self.index_separator.as_deref().map(Value::from)),
            ("fill", self.fill.map(Value::from)),
            ("default", self.fill_value.map(Value::from)),
            ("naStrings", (!self.na_strings.is_empty()).then(|| self.na_strings.clone().into())),
            ("created", Some(self.created.clone().unwrap_or_else(now).into())),
        ];
        let line = |(key, value): (&str, Option<Value>)| Some(format!("    \"{key}\": {}", value?));
        format!("{{\n{}\n}}", fields.into_iter().filter_map(line).collect::<Vec<_>>().join(",\n"))
    }
}

/// The members that are not null, by their keys in lower case.
struct JsonMembers(HashMap<String, Value>);

impl JsonMembers {
    fn parse(text: &str) -> Result<Self> {
        let members: HashMap<String, Value> = serde_json::from_str(text)
            .or_else(|_| serde_json::from_str(&strict_json(text)))
            .map_err(|error| {
                let cause = error.to_string();
                let cause = cause.split(" at line ").next().unwrap_or_default();
                malformed(format!("expected one JSON object: {cause}")).at_line(error.line() as u64)
            })?;
        let mut fields = HashMap::new();
        for (key, value) in members.into_iter().filter(|(_, value)| !value.is_null()) {
            let key = key.trim().to_lowercase();
            if fields.insert(key.clone(), value).is_some() {
                return Err(malformed(format!("{key:?} is given twice")));
            }
        }
        Ok(Self(fields))
    }

    fn text(&self, key: &str) -> Option<String> {
        self.0.get(key).map(text_of)
    }

    fn parsed<T: std::str::FromStr>(&self, key: &str, expected: &str) -> Result<Option<T>> {
        let parse = |text: String| {
            let wrong = |_| malformed(format!("expected {expected} for {key:?}, found {text:?}"));
            text.trim().to_lowercase().parse().map_err(wrong)
        };
        self.text(key).map(parse).transpose()
    }

    fn count(&self, key: &str) -> Result<Option<u64>> {
        let Some(text) = self.text(key) else { return Ok(None) };
        match crate::text::whole_number(text.trim()) {
            Some(count) => Ok(count.try_into().ok()),
            None => Err(malformed(format!("expected a whole number for {key:?}, found {text:?}"))),
        }
    }

    fn block_side(&self, key: &str) -> Result<Option<u32>> {
        let side = self.count(key)?.filter(|&side| side > 0);
        let too_large = |_| malformed(format!("{key:?} is above {}", i32::MAX));
        side.map(|side| i32::try_from(side).map(|side| side as u32).map_err(too_large)).transpose()
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Rewrites JSON as people type it into strict JSON with the same line numbers.
fn strict_json(mut text: &str) -> String {
    const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
    let is_blank = |letter: char| letter.is_whitespace() || "\u{1a}\0".contains(letter);
    let mut strict = String::new();
    while let Some(first) = text.chars().next() {
        let mut length = first.len_utf8();
        if let Some(&(_, closing)) = QUOTES.iter().find(|(opening, _)| *opening == first) {
            length += copy_string(&text[length..], closing, &mut strict);
        } else if text.starts_with("//") || first == '#' {
            length = text.find('\n').unwrap_or(text.len());
        } else if text.starts_with("/*") {
            length = text.find("*/").map_or(text.len(), |end| end + 2);
            strict.extend(text[..length].matches('\n'));
        } else if is_blank(first) {
            strict.push(if first == '\n' { '\n' } else { ' ' });
        } else if "{}[]:,".contains(first) {
            let end = strict.trim_end().len();
            if "}]".contains(first) && strict[..end].ends_with(',') {
                strict.remove(end - 1);
            }
            strict.push(first);
        } else {
            length = text.find(|c| is_blank(c) || "{}[]:,".contains(c)).unwrap_or(text.len());
            let word = &text[..length];
            let value = if word == "null" { Value::Null } else { word.into() };
            strict.push_str(&value.to_string());
        }
        text = &text[length..];
    }
    strict
}

/// Copies a string up to its closing quote into double quotes, and says how much of `text` it took.
fn copy_string(text: &str, closing: char, strict: &mut String) -> usize {
    strict.push('"');
    let mut is_escaped = false;
    for (at, letter) in text.char_indices() {
        match letter {
            _ if is_escaped => strict.push(letter),
            _ if letter == closing => {
                strict.push('"');
                return at + letter.len_utf8();
            }
            '"' => strict.push_str("\\\""),
            '\t' => strict.push_str("\\t"),
            _ => strict.push(letter),
        }
        is_escaped = !is_escaped && letter == '\\';
    }
    text.len()
}

/// The time as `2001-09-09 01:46:40 UTC`.
fn now() -> String {
    let fixed = std::env::var("SOURCE_DATE_EPOCH").ok().and_then(|epoch| epoch.trim().parse().ok());
    let present = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let seconds = fixed.unwrap_or_else(|| present() as i64);
    chrono::DateTime::from_timestamp(seconds, 0).unwrap_or_default().to_string()
}
