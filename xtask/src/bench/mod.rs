//! Times each peer and feedline in turn, on the same files.
//!
//! An area is a folder of `benches/`; `docs/contributing.md` says what it holds.

mod chart;
mod table;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::workspace;
use table::{Goal, Outcome, Timing};

/// The area that has no peers, and prints its own tables.
const SCALE: &str = "scale";
const PAGE: &str = "docs/performance.md";
const CHART: &str = "docs/performance.svg";

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// Only these folders of benches/
    areas: Vec<String>,
    /// Time both sides so many times in turn, and keep each one's best: for a shared machine
    #[arg(long, default_value = "1")]
    rounds: NonZeroU32,
    /// Put the results into docs/performance.md and redraw its chart
    #[arg(long)]
    publish: bool,
}

impl Bench {
    pub(crate) fn run(&self, shell: &Shell) -> Result<()> {
        let mut folders = shell.read_dir("benches")?;
        folders.retain(|folder| folder.join("workloads.tsv").exists());
        let known = folders.iter().map(|path| workspace::stem(path)).chain([SCALE.into()]);
        let mut areas = workspace::choose(known.collect(), &self.areas)?;
        if areas.extract_if(.., |area| area == SCALE).count() > 0 {
            scale(shell, self.publish)?;
        }
        if areas.is_empty() { Ok(()) } else { self.beside_peers(shell, &areas) }
    }

    fn beside_peers(&self, shell: &Shell, areas: &[String]) -> Result<()> {
        let programs = prepare(shell, areas)?;
        let (mut limits, mut outcomes, mut rows) = (HashMap::new(), Vec::new(), Vec::new());
        for _ in 0..self.rounds.get() {
            raise_limits(shell, &programs, &mut limits)?;
            for area in areas {
                for outcome in measure(shell, area, &programs)? {
                    outcome.add_to(&mut outcomes);
                }
                rows = outcomes.iter().map(|outcome| outcome.row(&limits)).collect();
                if self.publish {
                    let page = table::replace_rows(&shell.read_file(PAGE)?, &rows)?;
                    shell.write_file(CHART, chart::draw(&table::ratios(&page)))?;
                    shell.write_file(PAGE, page)?;
                }
            }
        }
        println!("{}\n{}", table::HEADER, rows.join("\n"));
        Ok(())
    }
}

fn scale(shell: &Shell, publish: bool) -> Result<()> {
    const START: &str = "| Command | Time |";
    cmd!(shell, "cargo build --release --package feedline-cli").run()?;
    let (command, work) =
        (workspace::target_dir(shell)?.join("release/feedline"), tempfile::tempdir()?);
    let tables = cmd!(shell, "python3 benches/scale/run.py {command}").arg(work.path()).read()?;
    println!("{tables}");
    if publish {
        let page = shell.read_file(PAGE)?;
        let (before, _) = page.split_once(START).context("the page has no table of scale")?;
        shell.write_file(PAGE, format!("{before}{tables}\n"))?;
    }
    Ok(())
}

/// Installs the peers, builds feedline's programs, and gives the folder of those.
fn prepare(shell: &Shell, areas: &[String]) -> Result<PathBuf> {
    workspace::set_peers_dir(shell)?;
    cmd!(shell, "cargo build --release --package feedline-benches --all-features").run()?;
    if areas.iter().any(|area| area == "variants") {
        cmd!(shell, "cargo build --release --package feedline-cli").run()?;
    }
    for area in areas {
        if cmd!(shell, "bash benches/{area}/setup.sh").run().is_err() {
            eprintln!("{area}: not every peer could be installed");
        }
    }
    Ok(workspace::target_dir(shell)?.join("release"))
}

/// Keeps the most bytes a second seen, by the names that `workloads.tsv` uses.
fn raise_limits(shell: &Shell, programs: &Path, limits: &mut HashMap<String, f64>) -> Result<()> {
    for line in cmd!(shell, "{programs}/limits").read()?.lines() {
        let (name, rate) = line.split_once('\t').context("a limit has a name and a rate")?;
        let rate: f64 = rate.parse()?;
        println!("this machine's limit, {name}: {:.2} GB/s", rate / 1e9);
        let limit = limits.entry(name.to_owned()).or_default();
        *limit = limit.max(rate);
    }
    Ok(())
}

fn measure(shell: &Shell, area: &str, programs: &Path) -> Result<Vec<Outcome>> {
    let work = tempfile::tempdir()?;
    let folder = work.path();
    eprintln!("{area}: timing the peers");
    let peers = cmd!(shell, "bash benches/{area}/peers.sh {folder}").read()?;
    eprintln!("{peers}");
    // Writing back what the peers left in the page cache would share feedline's time.
    cmd!(shell, "sync").quiet().run()?;

    let goals = shell.read_file(format!("benches/{area}/workloads.tsv"))?;
    let script = format!("benches/{area}/workloads.sh");
    let outcome = |line: &str| {
        let goal = Goal::parse(line).with_context(|| format!("{area}: bad workload {line:?}"))?;
        let workload = &goal.workload;
        // A process for each workload, so that its peak memory is its own.
        let ours = if shell.path_exists(&script) {
            cmd!(shell, "bash {script} {folder} {workload}").read()?
        } else {
            cmd!(shell, "{programs}/{area}-workloads {folder} {workload}").read()?
        };
        eprintln!("{ours}");
        // A peer that is timed in turn with feedline comes first, in the form of `peers.sh`.
        let (in_turn, ours) = ours.rsplit_once('\n').unwrap_or(("", &ours));
        let ours = Timing::parse(ours).with_context(|| format!("{area}: bad result {ours:?}"))?;
        Ok(Outcome::new(area, goal, ours, &format!("{peers}\n{in_turn}")))
    };
    goals.lines().skip(1).map(outcome).collect()
}
