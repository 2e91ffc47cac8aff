//! Every name that the product has, each as `PLACE: NAME`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::workspace;

type Names = BTreeSet<String>;

/// The kinds of item that have a page of rustdoc's, and the kinds that have an anchor on one.
const ITEMS: [&str; 7] = ["constant", "enum", "fn", "macro", "struct", "trait", "type"];
const MEMBERS: [&str; 5] = ["associatedconstant", "method", "structfield", "tymethod", "variant"];

pub(super) fn names(shell: &Shell) -> Result<Names> {
    let python = cmd!(shell, "python3 xtask/src/api/python.py crates/python/python").read()?;
    let mut names = Names::from_iter(python.lines().map(String::from));

    let target = workspace::target_dir(shell)?;
    cmd!(shell, "cargo build --quiet --locked --bin feedline").run()?;
    add_command(shell, &target.join("debug/feedline"), &[], &mut names)?;

    shell.remove_path(target.join("doc"))?; // rustdoc leaves the pages of items that are gone.
    cmd!(shell, "cargo doc --quiet --locked --no-deps --all-features --lib").run()?;
    let metadata = workspace::metadata(shell)?;
    let packages = metadata["packages"].as_array().context("no packages")?;
    for package in packages.iter().filter(|package| package["publish"].is_null()) {
        let name = package["name"].as_str().context("no name")?.replace('-', "_");
        let features = package["features"].as_object().context("no features")?;
        names.extend(features.keys().map(|feature| format!("{name} feature: {feature}")));
        add_module(shell, &target.join("doc").join(&name), &name, &mut names)?;
    }
    Ok(names)
}

fn add_module(shell: &Shell, folder: &Path, module: &str, names: &mut Names) -> Result<()> {
    for path in shell.read_dir(folder)? {
        let stem = workspace::stem(&path);
        // The folder of a private module has no index.
        if path.join("index.html").exists() {
            add_module(shell, &path, &format!("{module}::{stem}"), names)?;
        } else if let Some((_, item)) = stem.split_once('.').filter(|it| ITEMS.contains(&it.0)) {
            let page = shell.read_file(&path)?;
            names.insert(format!("{module}: {item}"));
            names.extend(members(&page).map(|member| format!("{module}: {item}::{member}")));
        }
    }
    Ok(())
}

/// A type's own members, which come before those that traits give it.
fn members(page: &str) -> impl Iterator<Item = &str> {
    let ends = ["id=\"trait-implementations", "id=\"synthetic-impl", "id=\"implementors"];
    let end = ends.iter().filter_map(|mark| page.find(mark)).min().unwrap_or(page.len());
    page[..end].split(" id=\"").filter_map(|rest| {
        let (kind, name) = rest.split(['"', '-']).next()?.split_once('.')?;
        MEMBERS.contains(&kind).then_some(name)
    })
}

/// The command, and the flags and subcommands in its help.
fn add_command(shell: &Shell, program: &Path, words: &[&str], names: &mut Names) -> Result<()> {
    let help = cmd!(shell, "{program} {words...} --help").quiet().read()?;
    let (command, mut section) = (words.join(" "), "");
    for line in help.lines() {
        let indent = line.len() - line.trim_start().len();
        match line.split([' ', ',']).find(|word| !word.is_empty() && word.len() != 2) {
            Some(_) if indent == 0 => section = line,
            Some(word) if indent == 2 && section == "Commands:" && word != "help" => {
                add_command(shell, program, &[words, &[word]].concat(), names)?;
            }
            // Only a description is indented further.
            Some(flag)
                if indent <= 6 && flag.starts_with("--") && !section.starts_with("Example") =>
            {
                names.insert(format!("feedline command: {}", format!("{command} {flag}").trim()));
            }
            _ => {}
        }
    }
    names.extend((!command.is_empty()).then(|| format!("feedline command: {command}")));
    Ok(())
}
