//! Times feedline's side of the workloads that `cargo xtask bench` compares with the peers.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use feedline_io::{Context, Result};

/// Runs are repeated at least so often and so long, and the best counts, as for the peers.
const LEAST_RUNS: usize = 3;
const LEAST_TIME: Duration = Duration::from_millis(500);

/// How much one run of a workload does.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// The number of `unit`s.
    pub count: u64,
    /// What the rate counts, such as `rows`.
    pub unit: &'static str,
    /// The bytes that go through the machine's limit that `workloads.tsv` names.
    pub bytes: u64,
}

/// The command line of a workloads program: `FOLDER [WORKLOAD]...`.
#[derive(Debug)]
pub struct Bench {
    folder: PathBuf,
    chosen: Vec<String>,
}

impl Bench {
    /// Reads the command line.
    pub fn from_args() -> Self {
        let mut arguments = std::env::args().skip(1);
        let folder = arguments.next().expect("usage: FOLDER [WORKLOAD]...").into();
        Self { folder, chosen: arguments.collect() }
    }

    /// A file in the folder where the area's `peers.sh` left its inputs.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// All cores and no fsync, as the peers have it.
    pub fn context(&self) -> Context {
        Context::new().with_sync(false)
    }

    /// Whether a workload is to be run. Ask before loading its input, which counts as its memory.
    pub fn wants(&self, workload: &str) -> bool {
        self.chosen.is_empty() || self.chosen.iter().any(|chosen| chosen == workload)
    }

    /// Times `run`, hands each result to `check` outside the clock, and prints the line
    /// `workload, "feedline", seconds, count, unit, bytes, peak memory`.
    ///
    /// `check` panics on a wrong result, and removes any output so that no run pays for that.
    pub fn time<T>(
        &self,
        workload: &str,
        work: Work,
        mut run: impl FnMut() -> Result<T>,
        mut check: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        if !self.wants(workload) {
            return Ok(());
        }
        let (mut times, mut peak) = (Vec::new(), None);
        while times.len() < LEAST_RUNS || times.iter().sum::<Duration>() < LEAST_TIME {
            let start = Instant::now();
            let result = run()?;
            times.push(start.elapsed());
            // Only the first run is free of what a check has allocated.
            peak.get_or_insert_with(peak_memory);
            check(result)?;
        }
        let seconds = times.into_iter().min().unwrap_or_default().as_secs_f64();
        let (Work { count, unit, bytes }, peak) = (work, peak.unwrap_or(0));
        println!("{workload}\tfeedline\t{seconds:.6}\t{count}\t{unit}\t{bytes}\t{peak}");
        Ok(())
    }
}

/// The most resident bytes of this process so far, or 0 where the system does not say.
fn peak_memory() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok()).unwrap_or(0) << 10
}
