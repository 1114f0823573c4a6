//! Runs a project under Trail of Bits' Medusa, and reads its log.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use regex::Regex;
use serde_json::Value;

use super::metered::{self, Budget, MeteredLine};
use super::process::Cost;
use super::project::BenchConfig;
use super::{Find, Throughput, Tools};

/// The log of a campaign, from the end of compiling.
pub struct MedusaGoRun {
    lines: Vec<MeteredLine>,
    pub cost: Cost,
}

/// Fuzzes on one worker from an empty corpus, with no Slither, no shrinking and no stop at a failure.
///
/// Medusa compiles at every start, so its CPU seconds count from the line that ends compiling. It
/// is killed when they are up, and so spends none on reports.
pub fn fuzz(
    tools: &Tools,
    program: &Path,
    project: &BenchConfig,
    cpu_seconds: u64,
) -> Result<MedusaGoRun> {
    let original = project.root.join(&project.config);
    let read = || anyhow::Ok(yaml_serde::from_slice::<Value>(&fs::read(&original)?)?);
    let mut config = read().with_context(|| format!("cannot use {}", original.display()))?;
    // No flag sets this limit. The copy lies beside the original, since paths start there.
    config["fuzzing"]["shrinkLimit"] = 0.into();
    let copy = tempfile::NamedTempFile::new_in(original.parent().unwrap_or(&project.root))?;
    serde_json::to_writer(&copy, &config)?;

    let scratch = tempfile::tempdir()?;
    let mut command = tools.command(program, &project.root, scratch.path())?;
    command
        .args(["fuzz", "--workers=1", "--timeout=0", "--test-limit=0", "--fail-fast=false"])
        .args(["--use-slither=false", "--no-color", "--log-level=info", "--config"])
        .arg(copy.path())
        .arg("--corpus-dir")
        .arg(scratch.path().join("corpus"))
        // Go's collector would otherwise fill idle cores, and that time would count against Medusa.
        .env("GOMAXPROCS", "1");
    let budget = Budget { cpu_seconds, after: Some("Finished compiling targets"), signal: "KILL" };
    let run = metered::run(command, &budget)?;
    let cost = run.cost_of_budget("Medusa")?;
    Ok(MedusaGoRun { lines: run.lines, cost })
}

impl MedusaGoRun {
    /// The work up to the last status line, since Medusa counts its calls nowhere else.
    pub fn work(&self) -> Result<Throughput> {
        let status = Regex::new(r"fuzz: elapsed:.* calls: +(\d+) .* gas/s: +(\d+)")?;
        let (mut calls, mut gas, mut last) = (0, 0.0, None::<&MeteredLine>);
        for line in &self.lines {
            let Some(fields) = status.captures(&line.text) else { continue };
            // The rate is that since the previous status line.
            let period = last.replace(line).map_or(0.0, |it| (line.at - it.at).as_secs_f64());
            gas += fields[2].parse::<f64>()? * period;
            calls = fields[1].parse()?;
        }
        let last = last.filter(|_| calls > 0).context("Medusa showed no call; raise --seconds")?;
        let cost = Cost { cpu: last.cpu, ..self.cost };
        Ok(Throughput { calls, reverts: None, gas_per_call: Some(gas / calls as f64), cost })
    }

    /// The failed tests. Medusa reports one failure of each, and names no reason or location.
    pub fn finds(&self) -> Vec<Find> {
        let finds = self.lines.iter().enumerate().filter_map(|(index, line)| {
            let (kind, test) = line.text.split_once("[FAILED] ")?.1.split_once(" Test: ")?;
            let only_reverts = kind == "Property" && ends_in_plain_revert(&self.lines[index + 1..]);
            Some(Find { only_reverts, ..Find::of_test(test, line.cpu) })
        });
        finds.collect()
    }
}

/// Whether the first trace of a property among `lines` ends in a revert that is no assertion.
fn ends_in_plain_revert(lines: &[MeteredLine]) -> bool {
    let texts = lines.iter().map(|line| line.text.as_str());
    let trace = texts.skip_while(|text| !text.contains("[Property Test Execution Trace]"));
    let frames = trace.skip_while(|text| !text.contains("=> "));
    let last = frames.take_while(|text| text.contains("=> ")).last();
    last.is_some_and(|text| !text.contains("[return") && !text.contains("assertion failed"))
}
