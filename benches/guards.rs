//! The share of generated guards that a campaign passes. docs/performance.md has the method.

pub mod generator;
pub mod support;

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use itertools::Itertools;

use generator::Batch;
use support::table::{Table, spread};

/// Draws guards that have a witness, and fuzzes each of them on one worker.
#[derive(Parser)]
struct GuardsFlags {
    /// The seeds, without the last. Each gives one guard of every kind
    #[arg(long, value_name = "A..B", default_value = "0..3", value_parser = range)]
    seeds: Range<u64>,
    /// The medusa to measure
    #[arg(long, value_name = "PATH", value_parser = support::program)]
    #[arg(default_value = env!("CARGO_BIN_EXE_medusa"))]
    medusa: PathBuf,
    /// Turn off all of these techniques
    #[arg(long, value_name = "TECHNIQUES", value_delimiter = ',')]
    without: Vec<String>,
    /// The most calls for each guard
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(1..))]
    calls: u64,
    /// Fuzz only the guards of these families or kinds
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Vec<String>,
    /// Write the source and the witness of each unsolved guard to this folder
    #[arg(long, value_name = "DIR")]
    unsolved: Option<PathBuf>,
}

/// One guard's campaign.
struct Attempt {
    seed: u64,
    family: &'static str,
    kind: &'static str,
    compiler: &'static str,
    /// The calls until the guard was passed.
    calls: Option<u64>,
}

fn range(text: &str) -> Result<Range<u64>> {
    let (start, end) = text.split_once("..").context("write a range such as 0..3")?;
    let range = start.parse()?..end.parse()?;
    ensure!(!range.is_empty(), "the range has no seed");
    Ok(range)
}

fn main() -> Result<()> {
    let Some(flags) = support::flags::<GuardsFlags>() else { return Ok(()) };
    let mut all = Vec::new();
    let outcome = support::measure_each(
        &Vec::from_iter(flags.seeds.clone()),
        |seed| format!("seed {seed}"),
        |seed| flags.measure(*seed).map(|attempts| all.extend(attempts)),
    );
    print!("{}", shares(&all, "Kind", |it| format!("{}: {}", it.family, it.kind), true));
    print!("{}", shares(&all, "Compiler", |it| it.compiler.into(), false));
    print!("{}", shares(&all, "Family", |it| it.family.into(), false));
    print!("{}", shares(&all, "Guards", |_| "all".into(), false));
    outcome
}

impl GuardsFlags {
    fn measure(&self, seed: u64) -> Result<Vec<Attempt>> {
        let batch = Batch::new(seed, &self.medusa)?;
        let is_named =
            |guard: &generator::Guard, name: &str| [guard.family, guard.kind].contains(&name);
        for name in &self.only {
            ensure!(
                batch.guards.iter().any(|it| is_named(it, name)),
                "no family or kind is {name}"
            );
        }
        batch.verify()?;
        let flags = Vec::from_iter(self.without.iter().map(|it| format!("--without={it}")));
        let mut attempts = Vec::new();
        for guard in &batch.guards {
            if !self.only.is_empty() && !self.only.iter().any(|name| is_named(guard, name)) {
                continue;
            }
            let calls = batch.solve(guard, self.calls, &flags)?;
            if let (None, Some(folder)) = (calls, &self.unsolved) {
                let file = folder.join(format!("{}-{seed}", guard.kind));
                fs::create_dir_all(folder)?;
                fs::write(file.with_extension("sol"), batch.source(std::slice::from_ref(guard)))?;
                fs::write(file.with_extension("json"), format!("{:#}", guard.witness))?;
            }
            let (family, kind, compiler) = (guard.family, guard.kind, batch.compiler);
            attempts.push(Attempt { seed, family, kind, compiler, calls });
        }
        Ok(attempts)
    }
}

/// A row for each value of `group`.
fn shares(all: &[Attempt], title: &str, group: fn(&Attempt) -> String, list_seeds: bool) -> Table {
    let last = if list_seeds { " | Unsolved seeds" } else { "" };
    let mut table = Table::new(&format!("{title} | Solved | Share | Calls, if solved{last}"));
    for name in all.iter().map(group).unique() {
        let own = Vec::from_iter(all.iter().filter(|it| group(it) == name));
        let calls = Vec::from_iter(own.iter().filter_map(|it| it.calls).map(|it| it as f64));
        let unsolved = own.iter().filter(|it| it.calls.is_none()).map(|it| it.seed).join(" ");
        let cells = [
            name,
            format!("{} of {}", calls.len(), own.len()),
            format!("{:.0}%", 100.0 * calls.len() as f64 / own.len() as f64),
            spread(calls, |calls| format!("{calls:.0}")),
        ];
        table.row(cells.into_iter().chain(list_seeds.then_some(unsolved)));
    }
    table
}
