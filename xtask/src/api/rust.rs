//! Each published crate's items, from rustdoc's JSON, and its features.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::{Lines, Record};
use crate::workspace;

/// Implemented by the compiler, and either unstable or of no use to a caller here.
const UNPROMISED_TRAITS: [&str; 6] =
    ["Freeze", "RefUnwindSafe", "StructuralPartialEq", "Unpin", "UnsafeUnpin", "UnwindSafe"];

pub(super) fn record(shell: &Shell) -> Result<Record> {
    cmd!(shell, "cargo doc --quiet --locked --no-deps --all-features --lib")
        .env("RUSTDOC", shell.current_dir().join("xtask/src/api/rustdoc.sh"))
        .env("RUSTDOCFLAGS", "-Z unstable-options --output-format json --cap-lints allow")
        .run()?;
    let docs = workspace::target_dir(shell)?.join("doc");

    let metadata = workspace::metadata(shell)?;
    let packages = metadata["packages"].as_array().context("no packages")?;
    let mut record = Record::new();
    for package in packages.iter().filter(|package| package["publish"].is_null()) {
        let name = package["name"].as_str().context("no name")?;
        let mut lines = items(&docs.join(name.replace('-', "_") + ".json"))?;
        lines.extend(features(package)?);
        record.insert(format!("{name}.txt"), lines);
    }
    Ok(record)
}

fn items(json: &Path) -> Result<Lines> {
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build();
    let api = api.context("this Rust's rustdoc may need another version of public-api")?;
    let promised = |line: &String| {
        !UNPROMISED_TRAITS.iter().any(|name| line.contains(&format!("::{name} for ")))
    };
    // A type that becomes `Send` or `Sync` loses its negative line, and breaks nobody.
    let positive = |line: &String| !line.contains(" !core::marker::");
    let lines = api.items().map(ToString::to_string).filter(promised).filter(positive);
    let own = workspace::stem(json);
    Ok(lines.map(|line| without_foreign_modules(&line, &own)).collect())
}

/// rustdoc names another crate's item by the private module that defines it, which may change.
fn without_foreign_modules(line: &str, own: &str) -> String {
    let shorten = |path: &str| {
        let (root, mut rest) = path.split_once("::").filter(|(root, _)| *root != own)?;
        while let Some((_, inner)) = rest.split_once("::").filter(|_| starts_lower(rest)) {
            rest = inner;
        }
        let root = if matches!(root, "alloc" | "core") { "std" } else { root };
        Some(format!("{root}::{rest}"))
    };
    let ends_path = |c: char| !(c.is_alphanumeric() || c == '_' || c == ':');
    let words = line.split_inclusive(ends_path);
    words.map(|word| shorten(word).unwrap_or_else(|| word.into())).collect()
}

fn starts_lower(name: &str) -> bool {
    name.starts_with(char::is_lowercase)
}

/// Each feature, and each of the crate's own features that it turns on.
fn features(package: &Value) -> Result<Lines> {
    let features = package["features"].as_object().context("no features")?;
    let mut lines = Lines::new();
    for (name, enabled) in features {
        lines.insert(format!("feature {name}"));
        let enabled = enabled.as_array().into_iter().flatten().filter_map(Value::as_str);
        let own = enabled.filter(|other| features.contains_key(*other));
        lines.extend(own.map(|other| format!("feature {name} enables {other}")));
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_modules_are_named() {
        let line = "pub fn a::m::T::f(&b::x::y::U) -> core::option::Option<Self::Item>";
        let expected = "pub fn a::m::T::f(&b::U) -> std::Option<Self::Item>";
        assert_eq!(without_foreign_modules(line, "a"), expected);
    }
}
