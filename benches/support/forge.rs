//! Runs Foundry tests under forge.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::metered::{self, Budget};
use super::process::{self, Cost, Finished};
use super::project::BenchSuite;
use super::{Find, Throughput, Tools};

/// forge prints its first gas count after five seconds.
const GAS_SAMPLE_SECONDS: std::ops::RangeInclusive<u64> = 6..=20;

/// forge, ready to run a suite's tests.
pub struct Forge<'a> {
    tools: &'a Tools,
    program: &'a Path,
    root: &'a Path,
    /// Whether the project asks for coverage guidance, by naming a corpus.
    guided: bool,
    /// Each test of the suite, alone.
    pub tests: Vec<BenchSuite>,
}

/// The progress line that forge prints while it gathers coverage.
#[derive(Deserialize)]
struct Pulse {
    total_txs: u64,
    total_gas: u64,
}

impl<'a> Forge<'a> {
    /// Lists the suite's tests and compiles them.
    pub fn new(tools: &'a Tools, program: &'a Path, suite: &'a BenchSuite) -> Result<Self> {
        let mut forge = Self { tools, program, root: &suite.root, guided: false, tests: vec![] };
        let config: Value = forge.ask(&["config".to_owned()])?;
        forge.guided = !config["invariant"]["corpus_dir"].is_null();

        let list = [vec!["test".to_owned(), "--list".to_owned()], suite.filters()].concat();
        let files: BTreeMap<String, BTreeMap<String, Vec<String>>> = forge.ask(&list)?;
        for (file, contracts) in files {
            for (contract, tests) in contracts {
                forge.tests.extend(tests.iter().map(|test| BenchSuite {
                    root: suite.root.clone(),
                    path: Some(globset::escape(&file)),
                    contract: Some(format!("^{}$", regex::escape(&contract))),
                    test: Some(format!(r"^{}\b", regex::escape(test))),
                    except: None,
                }));
            }
        }
        ensure!(!forge.tests.is_empty(), "no Foundry test matches {}", suite.filters().join(" "));
        for test in forge.tests.iter().unique_by(|test| &test.path) {
            forge.fuzz(test, 1, 0, |_| ())?;
        }
        Ok(forge)
    }

    /// The cost of `forge config`, which medusa runs at each start in a Foundry project.
    pub fn config_cost(tools: &Tools, program: &Path, root: &Path) -> Result<Cost> {
        let scratch = tempfile::tempdir()?;
        let mut command = tools.command(program, root, scratch.path())?;
        Ok(process::run(command.args(["config", "--json"]))?.cost)
    }

    /// Fuzzes `test` for `seconds` in all, starting again whenever a failure stops forge.
    /// Also returns the number of such restarts.
    pub fn work(&self, test: &BenchSuite, seconds: u64, seed: u64) -> Result<(Throughput, u64)> {
        // Unlike forge's summary, its table of handlers counts a sequence that the timeout cut.
        let row = Regex::new(r"(?m)^\|[^|]+\|[^|]+\| (\d+) +\| (\d+) +\| \d+ +\|")?;
        let (mut calls, mut reverts, mut cost, mut restarts) = (0, 0, Cost::default(), 0);
        loop {
            let ended = self.fuzz(test, seconds - cost.wall as u64, seed + restarts, |_| ())?;
            for counts in row.captures_iter(&ended.output) {
                calls += counts[1].parse::<u64>()?;
                reverts += counts[2].parse::<u64>()?;
            }
            ensure!(calls > 0, "forge made no call:\n{}", ended.tail());
            cost = cost.then(ended.cost);
            if ended.status.success() || cost.wall >= seconds as f64 {
                let gas_per_call = self.gas_per_call(test, seconds, seed)?;
                return Ok((
                    Throughput { calls, reverts: Some(reverts), gas_per_call, cost },
                    restarts,
                ));
            }
            restarts += 1;
        }
    }

    /// forge counts gas only while it gathers coverage, which slows it, so this run is not timed.
    fn gas_per_call(&self, test: &BenchSuite, seconds: u64, seed: u64) -> Result<Option<f64>> {
        let seconds = seconds.clamp(*GAS_SAMPLE_SECONDS.start(), *GAS_SAMPLE_SECONDS.end());
        let ended = self.fuzz(test, seconds, seed, |command| {
            command.env("FOUNDRY_INVARIANT_SHOW_EDGE_COVERAGE", "true");
        })?;
        let last = ended.output.lines().rev().find_map(|it| serde_json::from_str::<Pulse>(it).ok());
        Ok(last.map(|pulse| pulse.total_gas as f64 / pulse.total_txs as f64))
    }

    /// Gives each test an equal share of `cpu_seconds`, and times its failures from its own start.
    pub fn finds(&self, cpu_seconds: u64, seed: u64) -> Result<(Vec<Find>, Cost)> {
        let (mut finds, mut cost) = (Vec::new(), Cost::default());
        let cpu_seconds = cpu_seconds.div_ceil(self.tests.len() as u64);
        for test in &self.tests {
            let (scratch, notes) = (tempfile::tempdir()?, tempfile::NamedTempFile::new()?);
            let mut command = self.command(test, u32::MAX.into(), seed, scratch.path())?;
            command.env("BENCH_FINDINGS", notes.path());
            let run = metered::run(command, &Budget { cpu_seconds, after: None, signal: "KILL" })?;
            if run.ended.status.code().is_some() {
                ensure_ran(&run.ended)?;
            }
            let find = |test: &str, reason: &str, time| Find {
                reason: reason.to_owned(),
                ..Find::of_test(test, run.cpu_at(time))
            };
            for line in std::fs::read_to_string(&notes)?.lines() {
                let fields = line.splitn(3, '\t').collect_tuple();
                let (time, test, reason) =
                    fields.with_context(|| format!("bad finding: {line}"))?;
                finds.push(find(test, reason, UNIX_EPOCH + Duration::from_millis(time.parse()?)));
            }
            if let Some(reason) = run.ended.output.lines().find(|line| line.starts_with("[FAIL")) {
                finds.push(find(&test.filters().join(" "), reason, SystemTime::now()));
            }
            cost = cost.then(run.ended.cost);
        }
        Ok((finds, cost))
    }

    fn fuzz(
        &self,
        test: &BenchSuite,
        seconds: u64,
        seed: u64,
        adjust: impl FnOnce(&mut Command),
    ) -> Result<Finished> {
        let scratch = tempfile::tempdir()?;
        let mut command = self.command(test, seconds, seed, scratch.path())?;
        adjust(&mut command);
        let ended = process::run(&mut command)?;
        ensure_ran(&ended)?;
        Ok(ended)
    }

    /// One campaign on one thread, from an empty corpus and with no shrinking.
    fn command(
        &self,
        test: &BenchSuite,
        seconds: u64,
        seed: u64,
        scratch: &Path,
    ) -> Result<Command> {
        let mut command = self.tools.command(self.program, self.root, scratch)?;
        command
            .args(["test", "--threads=1", &format!("--fuzz-seed={seed}")])
            .args(test.filters())
            .env("FOUNDRY_TEST_FAILURES_FILE", scratch.join("test-failures"))
            .env("FOUNDRY_INVARIANT_TIMEOUT", seconds.to_string())
            .env("FOUNDRY_FUZZ_TIMEOUT", seconds.to_string())
            .env("FOUNDRY_FUZZ_RUNS", u32::MAX.to_string())
            .env("FOUNDRY_INVARIANT_SHRINK_RUN_LIMIT", "0")
            .env("FOUNDRY_INVARIANT_SHOW_METRICS", "true")
            .env("FOUNDRY_SHOW_PROGRESS", "false");
        if self.guided {
            command.env("FOUNDRY_INVARIANT_CORPUS_DIR", scratch.join("corpus"));
        }
        Ok(command)
    }

    fn ask<T: DeserializeOwned>(&self, args: &[String]) -> Result<T> {
        let scratch = tempfile::tempdir()?;
        let mut command = self.tools.command(self.program, self.root, scratch.path())?;
        let output = command.args(args).arg("--json").output()?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        serde_json::from_slice(&output.stdout)
            .with_context(|| format!("`forge {}` printed no JSON:\n{stderr}", args.join(" ")))
    }
}

/// Runs the matching tests at the project's own settings, on one thread, after a run that compiles.
pub fn whole_run(
    tools: &Tools,
    program: &Path,
    root: &Path,
    filters: &[String],
    seed: u32,
) -> Result<Throughput> {
    let run = |variables: &[(&str, &str)]| {
        let scratch = tempfile::tempdir()?;
        let mut command = tools.command(program, root, scratch.path())?;
        command.args(["test", "--threads=1", &format!("--fuzz-seed={seed}")]).args(filters);
        command.env("FOUNDRY_TEST_FAILURES_FILE", scratch.path().join("test-failures"));
        let ended = process::run(command.envs(variables.iter().copied()))?;
        ensure_ran(&ended).map(|()| ended)
    };
    // Under a filter, forge would ask solc for the ABI of the other files at each start.
    let scratch = tempfile::tempdir()?;
    process::run(tools.command(program, root, scratch.path())?.arg("build"))?;
    run(&[("FOUNDRY_FUZZ_RUNS", "1"), ("FOUNDRY_INVARIANT_RUNS", "1")])?;
    let ended = run(&[])?;
    // forge lists the failed tests a second time.
    let results = ended.output.split("Failing tests:").next().unwrap_or_default();
    let counts = Regex::new(r"\(runs: (\d+), (?:μ: (\d+)|calls: (\d+))")?;
    let (mut calls, mut gas) = (0, Some(0));
    for found in counts.captures_iter(results) {
        let [runs, mean_gas, of_invariant] =
            [1, 2, 3].map(|group| found.get(group).and_then(|it| it.as_str().parse::<u64>().ok()));
        calls += of_invariant.or(runs).unwrap_or(0);
        // forge gives no gas for an invariant's calls.
        gas = gas.zip(runs.zip(mean_gas)).map(|(sum, (runs, mean))| sum + runs * mean);
    }
    ensure!(calls > 0, "forge made no call:\n{}", ended.tail());
    let gas_per_call = gas.map(|gas| gas as f64 / calls as f64);
    Ok(Throughput { calls, reverts: None, gas_per_call, cost: ended.cost })
}

fn ensure_ran(ended: &Finished) -> Result<()> {
    let ran = ended.output.contains("Suite result:") && !ended.output.contains("] setUp()");
    ensure!(ran, "forge did not run the test:\n{}", ended.tail());
    Ok(())
}
