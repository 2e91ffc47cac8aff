//! Times each peer and feedline in turn, on the same files.
//!
//! An area is a folder of `benches/`; `docs/contributing.md` says what it holds.

mod chart;
mod table;
mod tries;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::workspace;
use table::Goal;
use tries::{Race, Try};

/// The area that has no peers, and prints its own tables.
const SCALE: &str = "scale";
const PAGE: &str = "docs/performance.md";
const CHART: &str = "docs/performance.svg";

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// Only these folders of benches/
    areas: Vec<String>,
    /// Only the workloads whose names have this text
    #[arg(long, default_value = "", conflicts_with = "publish", hide_default_value = true)]
    only: String,
    /// How often each side is timed
    #[arg(long, default_value = "5")]
    tries: NonZeroUsize,
    /// Use the peers, the wheel and the programs that the last run left
    #[arg(long)]
    no_setup: bool,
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
        workspace::set_peers_dir(shell)?;
        shell.set_var("PROGRAMS", workspace::target_dir(shell)?.join("release"));
        shell.set_var("PYTHONPATH", shell.current_dir().join("benches"));
        shell.set_var("TF_CPP_MIN_LOG_LEVEL", "3");
        shell.set_var("DO_NOT_TRACK", "1");
        if !self.no_setup {
            set_up(shell, &areas)?;
        }
        if areas.extract_if(.., |area| area == SCALE).count() > 0 {
            scale(shell, self.publish)?;
        }
        if areas.is_empty() { Ok(()) } else { self.beside_peers(shell, &areas) }
    }

    fn beside_peers(&self, shell: &Shell, areas: &[String]) -> Result<()> {
        let limits = limits(shell)?;
        let (mut rows, mut failed) = (Vec::new(), Vec::new());
        for area in areas {
            for row in self.measure(shell, area, &limits).unwrap_or_else(|error| vec![Err(error)]) {
                match row {
                    Ok(row) => rows.push(row),
                    Err(error) => failed.push(format!("{area}: {error:#}")),
                }
            }
            if self.publish {
                let page = table::replace_rows(&shell.read_file(PAGE)?, &rows)?;
                shell.write_file(CHART, chart::draw(&table::ratios(&page)))?;
                shell.write_file(PAGE, page)?;
            }
        }
        println!("{}\n{}", table::HEADER, rows.join("\n"));
        ensure!(failed.is_empty(), "{}", failed.join("\n"));
        Ok(())
    }

    /// A row for each workload. One that fails does not stop the others.
    fn measure(
        &self,
        shell: &Shell,
        area: &str,
        limits: &HashMap<String, f64>,
    ) -> Result<Vec<Result<String>>> {
        let folder = shell.current_dir().join("benches").join(area);
        let (goals, script) = (folder.join("workloads.tsv"), folder.join("workloads.py"));
        let python = Path::new(&shell.var("PEERS")?).join("python/bin/python");
        let work = tempfile::tempdir()?;
        let _in_work = shell.push_dir(work.path());
        cmd!(shell, "{python} {script} make").run()?;

        let mut rows = Vec::new();
        for line in shell.read_file(goals)?.lines().skip(1) {
            let goal = Goal::parse(line).with_context(|| format!("bad workload {line:?}"))?;
            let workload = &goal.workload;
            if !workload.contains(&self.only) {
                continue;
            }
            // Otherwise the first side's first try would fill the page cache for all.
            cmd!(shell, "find . -type f -exec cat '{}' +").quiet().ignore_stdout().run()?;
            let sides = cmd!(shell, "{python} {script} sides {workload}").read()?;
            let race = Race::run(&Vec::from_iter(sides.lines()), self.tries.get(), |side| {
                // Writing back what is left in the page cache would share this side's time.
                cmd!(shell, "sync").quiet().run()?;
                let printed = cmd!(shell, "{python} {script} try {workload} {side}").read()?;
                let one: Try = serde_json::from_str(printed.lines().last().unwrap_or_default())?;
                eprintln!("{area} {workload}, {side}: {:.4} s", one.seconds);
                Ok(one)
            });
            rows.push(race.map(|race| table::row(area, &goal, &race, limits)));
        }
        Ok(rows)
    }
}

fn scale(shell: &Shell, publish: bool) -> Result<()> {
    const START: &str = "| Command | Time |";
    let (command, work) = (program(shell, "feedline")?, tempfile::tempdir()?);
    let tables = cmd!(shell, "python3 benches/scale/run.py {command}").arg(work.path()).read()?;
    println!("{tables}");
    if publish {
        let page = shell.read_file(PAGE)?;
        let (before, _) = page.split_once(START).context("the page has no table of scale")?;
        shell.write_file(PAGE, format!("{before}{tables}\n"))?;
    }
    Ok(())
}

/// Builds feedline's programs and its wheel, and installs the peers.
fn set_up(shell: &Shell, areas: &[String]) -> Result<()> {
    cmd!(shell, "cargo build --release --package feedline-cli --package feedline-benches").run()?;
    cmd!(shell, "bash benches/setup.sh").run()?;
    areas.iter().try_for_each(|area| workspace::install_peers(shell, area))
}

fn program(shell: &Shell, name: &str) -> Result<PathBuf> {
    Ok(Path::new(&shell.var("PROGRAMS")?).join(name))
}

/// The machine's bytes a second, by the names that `workloads.tsv` uses.
fn limits(shell: &Shell) -> Result<HashMap<String, f64>> {
    let limit = |line: &str| {
        let (name, rate) = line.split_once('\t').context("a limit has a name and a rate")?;
        let rate: f64 = rate.parse()?;
        println!("this machine's limit, {name}: {:.2} GB/s", rate / 1e9);
        Ok((name.to_owned(), rate))
    };
    shell.cmd(program(shell, "limits")?).read()?.lines().map(limit).collect()
}
