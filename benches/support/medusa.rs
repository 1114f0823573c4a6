//! Runs medusa and reads its JSON report.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::metered::{self, Budget};
use super::process::{self, Cost};
use super::project::BenchTarget;
use super::{Find, Throughput, Tools};

/// A finished run.
pub struct MedusaRun {
    pub report: JsonReport,
    pub cost: Cost,
}

#[derive(Deserialize)]
pub struct JsonReport {
    pub stats: JsonStats,
    pub tests: Vec<JsonTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JsonStats {
    pub calls: u64,
    pub reverts: u64,
    pub gas_executed: u64,
    pub seconds: f64,
    pub branches: u64,
}

/// A test with its first failure. A further failure has the same shape, without name, kind and
/// status.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JsonTest {
    pub name: String,
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub location: String,
    pub found_at_seconds: f64,
    pub sequence: Vec<Value>,
    pub other_failures: Vec<JsonTest>,
}

/// How long a campaign lasts.
#[derive(Clone, Copy)]
pub enum Limit {
    Seconds(u64),
    CpuSeconds(u64),
}

/// Fuzzes from an empty corpus, with no shrinking and no stop at a failure.
pub fn fuzz(
    tools: &Tools,
    target: &BenchTarget,
    limit: Limit,
    seed: u64,
    workers: u64,
    without: Option<&str>,
) -> Result<MedusaRun> {
    let (seconds, cpu_seconds) = match limit {
        Limit::Seconds(seconds) => (seconds, None),
        Limit::CpuSeconds(seconds) => (0, Some(seconds)),
    };
    let mut flags = vec![
        "--test-limit=0".to_owned(),
        format!("--timeout={seconds}"),
        format!("--seed={seed}"),
        format!("--workers={workers}"),
    ];
    flags.extend(without.map(|technique| format!("--without={technique}")));
    campaign(tools, target, &flags, cpu_seconds)
}

/// Starts, makes one call and ends. The first such run also fills the build cache.
pub fn start(tools: &Tools, target: &BenchTarget) -> Result<Cost> {
    Ok(campaign(tools, target, &["--test-limit=1".into(), "--workers=1".into()], None)?.cost)
}

fn campaign(
    tools: &Tools,
    target: &BenchTarget,
    flags: &[String],
    cpu_seconds: Option<u64>,
) -> Result<MedusaRun> {
    let always = ["--shrink-limit=0", "--fail-fast=false"];
    let chosen = target.args.iter().chain(flags).map(String::as_str);
    let args = ["fuzz"].into_iter().chain(always).chain(chosen);
    let run = run_within(tools, &target.root, args, cpu_seconds)?;
    ensure!(run.report.stats.calls > 0, "medusa made no call in {}", target.root.display());
    Ok(run)
}

/// Runs any command that writes a JSON report, with a corpus of its own.
pub fn run(
    tools: &Tools,
    root: &Path,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<MedusaRun> {
    run_within(tools, root, args, None)
}

/// Like [`run`], but presses Ctrl-C after `cpu_seconds`.
fn run_within(
    tools: &Tools,
    root: &Path,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    cpu_seconds: Option<u64>,
) -> Result<MedusaRun> {
    let scratch = tempfile::tempdir()?;
    let file = scratch.path().join("report.json");
    let mut command = tools.command(&tools.medusa, root, scratch.path())?;
    command.args(args).arg("--json-report").arg(&file);
    command.arg("--corpus-dir").arg(scratch.path().join("corpus"));
    let ended = match cpu_seconds {
        Some(cpu_seconds) => {
            metered::run(command, &Budget { cpu_seconds, after: None, signal: "INT" })?.ended
        }
        None => process::run(&mut command)?,
    };
    let finished = matches!(ended.status.code(), Some(0 | 7));
    ensure!(finished, "medusa ended with {}:\n{}", ended.status, ended.tail());
    let report = serde_json::from_slice(&std::fs::read(file)?).context("bad JSON report")?;
    Ok(MedusaRun { report, cost: ended.cost })
}

impl MedusaRun {
    pub fn work(&self) -> Throughput {
        let JsonStats { calls, reverts, gas_executed, .. } = self.report.stats;
        let gas_per_call = Some(gas_executed as f64 / calls as f64);
        Throughput { calls, reverts: Some(reverts), gas_per_call, cost: self.cost }
    }

    /// The CPU seconds used by `seconds` into the fuzzing. All other work counts as coming before.
    pub fn cpu_at(&self, seconds: f64) -> f64 {
        self.cost.cpu_at(self.cost.wall - self.report.stats.seconds + seconds)
    }

    pub fn failed(&self) -> impl Iterator<Item = &JsonTest> {
        self.report.tests.iter().filter(|test| test.status == "failed")
    }

    pub fn finds(&self) -> Vec<Find> {
        let finds = self.failed().flat_map(|test| {
            [test].into_iter().chain(&test.other_failures).map(|failure| Find {
                test: test.name.clone(),
                reason: failure.reason.clone(),
                location: failure.location.clone(),
                seconds: self.cpu_at(failure.found_at_seconds),
                only_reverts: test.kind == "property" && is_plain_revert(&failure.reason),
            })
        });
        finds.collect()
    }
}

fn is_plain_revert(reason: &str) -> bool {
    let is_revert = ["reverted", "panic: ", "out of gas"].iter().any(|it| reason.starts_with(it));
    is_revert && !reason.ends_with("(0x01)")
}
