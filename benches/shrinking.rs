//! What each stage of shrinking makes of recorded failures. docs/performance.md has the method.

pub mod support;

use std::fs;
use std::path::{Path, PathBuf};

use ::medusa::internal::sequence::SavedSequence;
use alloy_primitives::{I256, U256, hex};
use anyhow::{Context, Result};
use clap::Parser;
use serde_json::Value;

use support::table::{Table, count_spread, figure, spread};
use support::{Tools, medusa};

const STAGES: [&str; 3] = ["random", "deterministic", "automaton"];

/// Shrinks recorded failures with the first stage alone, then with each further one.
#[derive(Parser)]
struct ShrinkingFlags {
    /// Saved sequences, each beside its project's config [default: those in testdata/shrinking]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    tools: Tools,
    /// How many seeds to run, counting from 1
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
}

/// One result of shrinking.
struct Shrunk {
    calls: usize,
    argument_bits: usize,
    cpu: f64,
}

fn main() -> Result<()> {
    let Some(mut flags) = support::flags::<ShrinkingFlags>() else { return Ok(()) };
    if flags.files.is_empty() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/shrinking");
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            flags.files.push(entry?.into_path());
        }
        flags.files.retain(|file| file.extension().is_some_and(|it| it == "json"));
    }
    let mut table = Table::new("Failure | Last stage | Calls | Argument bits | CPU-ms");
    let outcome = support::measure_each(
        &flags.files,
        |file| name(file),
        |file| flags.measure(file, &mut table),
    );
    print!("{table}");
    outcome
}

fn name(file: &Path) -> String {
    file.file_stem().unwrap_or_default().display().to_string()
}

impl ShrinkingFlags {
    fn measure(&self, file: &Path, table: &mut Table) -> Result<()> {
        let file = std::path::absolute(file)?;
        let mut row = |stage: &str, flag: &str| {
            let runs = (1..=self.seeds).map(|seed| self.shrink(&file, flag, seed));
            let runs = runs.collect::<Result<Vec<_>>>()?;
            table.row([
                name(&file),
                stage.to_owned(),
                count_spread(runs.iter().map(|it| it.calls)),
                count_spread(runs.iter().map(|it| it.argument_bits)),
                spread(runs.iter().map(|it| it.cpu * 1e3), figure),
            ]);
            anyhow::Ok(())
        };
        // The first run compiles.
        self.shrink(&file, "--shrink-limit=0", 1)?;
        row("none", "--shrink-limit=0")?;
        STAGES.iter().try_for_each(|stage| row(stage, &format!("--last-stage={stage}")))
    }

    fn shrink(&self, file: &Path, flag: &str, seed: u64) -> Result<Shrunk> {
        let text = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let saved: SavedSequence = serde_json::from_slice(&text)?;
        // A copy, so that the recording stays as long as it is.
        let scratch = tempfile::tempdir()?;
        let copy = scratch.path().join("failure.json");
        fs::write(&copy, text)?;

        let root = file.parent().context("the file has no folder")?;
        let seed = format!("--seed={seed}");
        let args = ["shrink".as_ref(), copy.as_os_str(), flag.as_ref(), seed.as_ref()];
        let run = medusa::run(&self.tools, root, args)?;
        let test = run.failed().find(|it| saved.test.as_ref().is_none_or(|name| *name == it.name));
        let steps = &test.context("the recording no longer fails")?.sequence;
        let calls: Vec<_> = steps.iter().filter_map(|step| step.get("args")).collect();
        let argument_bits = calls.iter().map(|args| bits(args)).sum();
        Ok(Shrunk { calls: calls.len(), argument_bits, cpu: run.cost.cpu })
    }
}

/// The significant bits of an argument in the JSON report, and one for each item of a list.
fn bits(argument: &Value) -> usize {
    match argument {
        Value::Array(items) => items.iter().map(|item| 1 + bits(item)).sum(),
        Value::String(text) => (text.parse::<U256>().ok())
            .or_else(|| text.parse::<I256>().ok().map(I256::unsigned_abs))
            .map_or_else(
                || 8 * hex::decode(text).map_or(text.len(), |it| it.len()),
                |it| it.bit_len(),
            ),
        other => usize::from(other.as_bool() == Some(true)),
    }
}
