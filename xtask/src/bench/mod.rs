//! Times each peer and feedline in turn, on the same files.
//!
//! An area is a folder of `benches/`; `docs/contributing.md` says what it holds.

mod chart;
mod table;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::workspace;
use table::{Goal, Outcome, Timing};

/// The area that has no peers, and prints its own tables.
const SCALE: &str = "scale";
const PAGE: &str = "docs/performance.md";
const CHART: &str = "docs/performance.svg";

pub(crate) fn run(shell: &Shell, chosen: &[String], publish: bool) -> Result<()> {
    let mut folders = shell.read_dir("benches")?;
    folders.retain(|folder| folder.join("workloads.tsv").exists());
    let known = folders.iter().map(|path| workspace::stem(path)).chain([SCALE.into()]);
    let mut areas = workspace::choose(known.collect(), chosen)?;
    if areas.extract_if(.., |area| area == SCALE).count() > 0 {
        scale(shell, publish)?;
    }
    if areas.is_empty() { Ok(()) } else { beside_peers(shell, &areas, publish) }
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

fn beside_peers(shell: &Shell, areas: &[String], publish: bool) -> Result<()> {
    workspace::set_peers_dir(shell)?;
    cmd!(shell, "cargo build --release --package feedline-benches --all-features").run()?;
    for area in areas {
        if cmd!(shell, "bash benches/{area}/setup.sh").run().is_err() {
            eprintln!("{area}: not every peer could be installed");
        }
    }

    let programs = workspace::target_dir(shell)?.join("release");
    let limits = machine_limits(shell, &programs)?;
    let mut rows = Vec::new();
    for area in areas {
        rows.extend(measure(shell, area, &programs)?.iter().map(|outcome| outcome.row(&limits)));
        if publish {
            let page = table::replace_rows(&shell.read_file(PAGE)?, &rows)?;
            shell.write_file(CHART, chart::draw(&table::ratios(&page)))?;
            shell.write_file(PAGE, page)?;
        }
    }
    println!("{}\n{}", table::HEADER, rows.join("\n"));
    Ok(())
}

/// Bytes a second, by the names that `workloads.tsv` uses.
fn machine_limits(shell: &Shell, programs: &Path) -> Result<HashMap<String, f64>> {
    let mut limits = HashMap::new();
    for line in cmd!(shell, "{programs}/limits").read()?.lines() {
        let (name, rate) = line.split_once('\t').context("a limit has a name and a rate")?;
        let rate: f64 = rate.parse()?;
        println!("this machine's limit, {name}: {:.2} GB/s", rate / 1e9);
        limits.insert(name.to_owned(), rate);
    }
    Ok(limits)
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
        let ours = match shell.path_exists(&script) {
            true => cmd!(shell, "bash {script} {folder} {workload}").read()?,
            false => cmd!(shell, "{programs}/{area}-workloads {folder} {workload}").read()?,
        };
        eprintln!("{ours}");
        // A peer that is timed in turn with feedline comes first, in the form of `peers.sh`.
        let (in_turn, ours) = ours.rsplit_once('\n').unwrap_or(("", &ours));
        let ours = Timing::parse(ours).with_context(|| format!("{area}: bad result {ours:?}"))?;
        Ok(Outcome::new(area, goal, ours, &format!("{peers}\n{in_turn}")))
    };
    goals.lines().skip(1).map(outcome).collect()
}
