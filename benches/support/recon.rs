//! Runs an Echidna harness under recon-fuzzer.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, bail};
use regex::bytes::Regex;

use super::metered::{self, Budget};
use super::process::{self, Cost};
use super::project::BenchHarness;
use super::{Find, Throughput, Tools};

/// The least time between two of recon's status lines.
const STATUS_SECONDS: u64 = 3;

/// Fuzzes on one worker from an empty corpus, with the least shrinking that recon allows.
fn command(
    tools: &Tools,
    program: &Path,
    harness: &BenchHarness,
    seed: u64,
    scratch: &Path,
) -> Result<Command> {
    let mut command = tools.command(program, &harness.root, scratch)?;
    command
        .arg("fuzz")
        .args(harness.target().args)
        .args(["--workers=1", "--shrink-limit=1", &format!("--seed={seed}")])
        .arg(format!("--test-limit={}", u32::MAX))
        .arg("--corpus-dir")
        .arg(scratch.join("corpus"));
    Ok(command)
}

/// The tests that fail within `cpu_seconds`, counted from the end of the deployment.
pub fn finds(
    tools: &Tools,
    program: &Path,
    harness: &BenchHarness,
    cpu_seconds: u64,
    seed: u64,
) -> Result<(Vec<Find>, Cost)> {
    let scratch = tempfile::tempdir()?;
    let budget = Budget { cpu_seconds, after: Some("Starting fuzzing campaign"), signal: "KILL" };
    let run = metered::run(command(tools, program, harness, seed, scratch.path())?, &budget)?;
    let finds = run.lines.iter().filter_map(|line| {
        let (test, _) = line.text.split_once(" Test ")?.1.split_once(" falsified!")?;
        Some(Find::of_test(test, line.cpu))
    });
    Ok((finds.collect(), run.cost_of_budget("recon")?))
}

/// recon ignores its timeout, so it is killed at its first status line after `seconds`.
pub fn work(
    tools: &Tools,
    program: &Path,
    harness: &BenchHarness,
    seconds: u64,
    seed: u64,
) -> Result<Throughput> {
    let scratch = tempfile::tempdir()?;
    let mut command = command(tools, program, harness, seed, scratch.path())?;
    command.stdout(Stdio::piped());
    let (mut child, started) = process::start(&mut command)?;
    let mut stdout = child.stdout.take().expect("stdout is piped");
    let counts = follow(&mut stdout, seconds);
    child.kill()?;
    let (_, cost) = process::wait(child, started)?;
    let (calls, gas) = counts?;
    Ok(Throughput { calls, reverts: None, gas_per_call: Some(gas as f64 / calls as f64), cost })
}

/// Reads status lines until they cover `seconds`, and returns the calls and gas so far.
fn follow(stdout: impl Read, seconds: u64) -> Result<(u64, u64)> {
    let status = Regex::new(r"\[status\].* fuzzing: (\d+)/.* gas/s: (\d+)")?;
    let (mut gas, mut elapsed, mut previous, mut last) = (0, 0, None::<Instant>, Vec::new());
    for line in BufReader::new(stdout).split(b'\n') {
        last = line?;
        let Some(fields) = status.captures(&last) else { continue };
        let number = |index: usize| anyhow::Ok(str::from_utf8(&fields[index])?.parse::<u64>()?);
        // recon divides the gas since its previous line by the whole seconds since then.
        let waited = previous.replace(Instant::now()).map_or(0, |it| it.elapsed().as_secs());
        let interval = waited.max(STATUS_SECONDS);
        gas += number(2)? * interval;
        elapsed += interval;
        if elapsed >= seconds {
            return Ok((number(1)?, gas));
        }
    }
    bail!("recon ended after {elapsed} s of fuzzing: {}", String::from_utf8_lossy(&last))
}
