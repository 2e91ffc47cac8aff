//! The one version, in the root manifest, the lock file and the changelog. The wheel takes Cargo's.

use anyhow::{Context, Result, ensure};
use semver::{Version, VersionReq};
use xshell::{Shell, cmd};

use crate::workspace;

const UNRELEASED: &str = "## Unreleased\n";

/// Fails unless `next` may follow the last release.
pub(super) fn ensure_next(shell: &Shell, next: &Version) -> Result<()> {
    let tags = cmd!(shell, "git tag --list v*").read()?;
    let Some(last) = tags.lines().filter_map(|tag| Version::parse(&tag[1..]).ok()).max() else {
        return Ok(());
    };
    ensure!(*next > last, "{last} is released already: choose a later version");
    if promises_compatibility(&last, next) {
        let breaks = crate::api::breaks_since(shell, &format!("v{last}"))?;
        ensure!(breaks.is_empty(), "{next} must keep what {last} has:\n{}", breaks.join("\n"));
    }
    Ok(())
}

fn promises_compatibility(last: &Version, next: &Version) -> bool {
    let stable = Version::new(next.major, next.minor, next.patch);
    last.pre.is_empty() && VersionReq::parse(&last.to_string()).is_ok_and(|by| by.matches(&stable))
}

pub(super) fn set(shell: &Shell, version: &Version) -> Result<()> {
    let today = cmd!(shell, "date -u +%F").read()?;
    let changelog = date_changelog(&shell.read_file("CHANGELOG.md")?, version, &today)?;
    shell.write_file("CHANGELOG.md", changelog)?;
    shell.write_file("Cargo.toml", set_in_manifest(&shell.read_file("Cargo.toml")?, version))?;
    cmd!(shell, "cargo update --quiet --workspace").run()?;
    for package in workspace::metadata(shell)?["packages"].as_array().context("no packages")? {
        let name = &package["name"];
        ensure!(package["version"] == version.to_string(), "{name} has a version of its own");
    }
    Ok(())
}

/// Sets the workspace's version, and the one that the crates ask of each other. That one is exact,
/// since they use each other's hidden items.
fn set_in_manifest(manifest: &str, version: &Version) -> String {
    let set = |line: &str| {
        let (before, rest) = line.split_once("version = \"")?;
        let (_, after) = rest.split_once('"')?;
        let is_sibling = line.contains("path = \"crates/");
        let pin = if is_sibling { "=" } else { "" };
        (before.is_empty() || is_sibling)
            .then(|| format!("{before}version = \"{pin}{version}\"{after}"))
    };
    manifest.split_inclusive('\n').map(|line| set(line).unwrap_or_else(|| line.into())).collect()
}

fn date_changelog(changelog: &str, version: &Version, date: &str) -> Result<String> {
    let (before, after) =
        changelog.split_once(UNRELEASED).context("CHANGELOG.md has no \"## Unreleased\"")?;
    let notes = after.trim_start();
    ensure!(!notes.is_empty() && !notes.starts_with("## "), "CHANGELOG.md has nothing unreleased");
    Ok(format!("{before}{UNRELEASED}\n## {version} ({date})\n{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_versions_change() {
        let manifest = |ours: &str| {
            format!(
                "version = \"{ours}\"\nrust-version = \"1.91\"\n\
                 a = {{ path = \"crates/a\", version = \"={ours}\", default-features = false }}\n\
                 b = {{ version = \"0.1.0\" }}\n"
            )
        };
        assert_eq!(set_in_manifest(&manifest("0.1.0"), &Version::new(0, 2, 0)), manifest("0.2.0"));
    }

    #[test]
    fn notes_are_released_once() {
        let date = |text| date_changelog(text, &Version::new(0, 2, 0), "2030-01-02");
        let dated = date("# Log\n\n## Unreleased\n\nA fix.\n").unwrap();
        assert_eq!(dated, "# Log\n\n## Unreleased\n\n## 0.2.0 (2030-01-02)\n\nA fix.\n");
        assert!(date(&dated).is_err());
        assert!(date("# Log\n").is_err());
    }

    #[test]
    fn compatibility_is_cargos() {
        for (last, next, promised) in [
            ("0.1.0", "0.1.1", true),
            ("0.1.0", "0.2.0", false),
            ("1.0.0", "1.1.0-rc.1", true),
            ("1.0.0", "2.0.0", false),
            ("1.0.0-rc.1", "1.0.0", false),
        ] {
            let found = promises_compatibility(&last.parse().unwrap(), &next.parse().unwrap());
            assert_eq!(found, promised, "{last} to {next}");
        }
    }
}
