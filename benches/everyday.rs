//! Whole runs of Foundry projects at their own settings, under medusa and forge.
//! docs/performance.md has the method.

pub mod support;

use anyhow::{Context, Result};
use clap::Parser;

use support::comparison::PeerComparison;
use support::project::{BenchProject, Selection};
use support::table::{Table, figure};
use support::{Tools, forge, medusa};

/// Runs each project's fuzz tests and invariants under both tools, after a run that compiles.
#[derive(Parser)]
struct EverydayFlags {
    #[command(flatten)]
    projects: Selection,
    #[command(flatten)]
    tools: Tools,
    /// The seed of every run
    #[arg(long, default_value_t = 1)]
    seed: u32,
}

fn main() -> Result<()> {
    let Some(flags) = support::flags::<EverydayFlags>() else { return Ok(()) };
    let mut projects = flags.projects.load()?;
    projects.retain(|project| project.forge.is_some());
    let mut comparison = PeerComparison::new("forge");
    let mut times = Table::new(
        "Project | Tests | medusa, CPU-s | forge, CPU-s | One worker, s | Two workers, s | Ratio of calls/s",
    );
    let outcome = support::measure_each(
        &projects,
        |project| project.name.clone(),
        |project| flags.measure(project, &mut comparison, &mut times),
    );
    print!("{}{times}", comparison.finish());
    outcome
}

impl EverydayFlags {
    fn measure(
        &self,
        project: &BenchProject,
        comparison: &mut PeerComparison,
        times: &mut Table,
    ) -> Result<()> {
        let program = self.tools.forge.as_ref().context("name a forge with --forge")?;
        let suite = project.forge.as_ref().context("the project has no Foundry tests")?;
        let filters = suite.fuzzed_filters();
        let run = |more: &str| {
            let own = format!("fuzz --config=foundry.toml --seed={} {more}", self.seed);
            let args = own.split(' ').chain(filters.iter().map(String::as_str));
            medusa::run(&self.tools, &suite.root, args)
        };
        run("--test-limit=1000")?;
        let (one, two) = (run("--workers=1")?, run("--workers=2")?);
        let theirs = forge::whole_run(&self.tools, program, &suite.root, &filters, self.seed)?;

        let failed = Some(one.failed().count()).filter(|&count| count > 0);
        let note = failed.map(|count| format!(", failed tests: {count}")).unwrap_or_default();
        comparison.add(&project.name, &one.work(), &theirs, [note, String::new()]);
        let rate = |run: &medusa::MedusaRun| run.report.stats.calls as f64 / run.cost.wall;
        let seconds = [one.cost.cpu, theirs.cost.cpu, one.cost.wall, two.cost.wall];
        let figures = seconds.into_iter().chain([rate(&two) / rate(&one)]).map(figure);
        times.row(
            [project.name.clone(), one.report.tests.len().to_string()].into_iter().chain(figures),
        );
        Ok(())
    }
}
