//! AWS's shared files, `~/.aws/config` and `~/.aws/credentials`.

use std::collections::HashMap;
use std::path::PathBuf;

use super::settings::variable;
use crate::{Error, Result};

pub(super) type Profile = HashMap<String, String>;

/// The profiles by name. A setting within another, as under `s3 =`, is named `s3.name`.
pub(super) fn read_profiles() -> Result<HashMap<String, Profile>> {
    let mut profiles = HashMap::<String, Profile>::new();
    for (name, usual) in
        [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
    {
        let path = variable(&[name]).unwrap_or_else(|| format!("~/.aws/{usual}"));
        let path = match (path.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => PathBuf::from(&path),
        };
        if !path.is_file() {
            continue;
        }
        let bytes =
            std::fs::read(&path).map_err(|error| Error::from(error).in_file(path.display()))?;
        for (section, name, value) in entries(&String::from_utf8_lossy(&bytes)) {
            let profile = match section.split_once(char::is_whitespace) {
                Some(("profile", profile)) => profile.trim().trim_matches('"'),
                _ => section,
            };
            profiles.entry(profile.into()).or_default().insert(name, value.into());
        }
    }
    Ok(profiles)
}

/// The section, the name and the value of each setting.
fn entries(text: &str) -> Vec<(&str, String, &str)> {
    let (mut entries, mut section, mut parent) = (Vec::new(), "", None);
    for line in text.trim_start_matches('\u{feff}').lines() {
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (section, parent) = (name.trim(), None);
        } else if let Some((name, value)) =
            line.split_once('=').filter(|_| !line.starts_with(['#', ';']))
        {
            let (name, value) = (name.trim().to_ascii_lowercase(), value.trim());
            parent = parent.filter(|(_, outer)| indent > *outer);
            match &parent {
                Some((parent, _)) => entries.push((section, format!("{parent}.{name}"), value)),
                None if value.is_empty() => parent = Some((name, indent)),
                None => entries.push((section, name, value)),
            }
        }
    }
    entries
}
