//! The commands, flags, choices and defaults that `feedline --help` shows.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::Lines;
use crate::workspace;

/// clap indents a flag by at most this much, and its description by more.
const FLAG_INDENT: usize = 6;

pub(super) fn record(shell: &Shell) -> Result<Lines> {
    cmd!(shell, "cargo build --quiet --locked --bin feedline").run()?;
    describe(shell, &workspace::target_dir(shell)?.join("debug/feedline"), &[])
}

fn describe(shell: &Shell, program: &Path, words: &[&str]) -> Result<Lines> {
    let text = cmd!(shell, "{program} {words...} --help").env("COLUMNS", "100").read()?;
    let help = Help::parse(&text);
    let name = [&["feedline"], words].concat().join(" ");
    ensure!(help.facts.contains("--help"), "cannot read the help of `{name}`:\n{text}");
    let mut lines: Lines = help.facts.iter().map(|fact| format!("{name}: {fact}")).collect();
    for command in help.commands {
        lines.extend(describe(shell, program, &[words, &[command]].concat())?);
    }
    Ok(lines)
}

#[derive(Default)]
struct Help<'a> {
    commands: Vec<&'a str>,
    facts: Lines,
}

impl<'a> Help<'a> {
    fn parse(text: &'a str) -> Self {
        let (mut help, mut section) = (Self::default(), "");
        let mut lines = text.lines().filter(|line| !line.trim().is_empty()).peekable();
        while let Some(line) = lines.next() {
            if let Some(usage) = line.strip_prefix("Usage: ") {
                help.facts.insert(format!("usage {usage}"));
            } else if indent(line) == 0 {
                section = line;
            } else {
                let (head, first) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
                let mut description = vec![first.trim()];
                while let Some(more) = lines.next_if(|line| indent(line) > FLAG_INDENT) {
                    description.push(more.trim());
                }
                if section == "Commands:" && head != "help" {
                    help.commands.push(head);
                } else if head.starts_with(['-', '<', '[']) {
                    help.add_argument(head, &description);
                }
            }
        }
        help
    }

    /// A short form and each choice have lines of their own, so that a new one is an addition.
    fn add_argument(&mut self, head: &str, description: &[&str]) {
        let (short, long) = head.split_once(", ").map_or((None, head), |(s, l)| (Some(s), l));
        let name = long.split(' ').next().unwrap_or(long);
        self.facts.insert(long.into());
        self.facts.extend(short.map(|short| format!("{name} is also {short}")));

        let prose = description.join(" ");
        let bracketed = |label: &str| Some(prose.split_once(label)?.1.split_once(']')?.0);
        // A default of several words is an explanation, which may be reworded.
        let default = bracketed("[default: ").filter(|value| !value.contains(' '));
        self.facts.extend(default.map(|value| format!("{name} defaults to {value}")));

        let inline = bracketed("[possible values: ").into_iter().flat_map(|all| all.split(", "));
        let listed = description.iter().skip_while(|line| **line != "Possible values:");
        let listed = listed.filter_map(|line| line.strip_prefix("- ")?.split(':').next());
        self.facts.extend(inline.chain(listed).map(|value| format!("{name} takes {value}")));
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_layouts_of_help_are_read() {
        let help = Help::parse(
            "About

Usage: x [OPTIONS] <COMMAND>

Commands:
  run   Runs, and is described
        at length
  help  Prints help

Options:
  -t, --to <FORMAT>  Which [default: from the name] [possible values: a,
                     b]
      --how <HOW>
          Unlike
          --other

          Possible values:
          - fast: Quickly

          [default: fast]

Examples:
  x run --to a",
        );
        assert_eq!(help.commands, ["run"]);
        let expected = [
            "--how <HOW>",
            "--how defaults to fast",
            "--how takes fast",
            "--to <FORMAT>",
            "--to is also -t",
            "--to takes a",
            "--to takes b",
            "usage x [OPTIONS] <COMMAND>",
        ];
        assert_eq!(Vec::from_iter(help.facts), expected);
    }
}
