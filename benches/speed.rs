//! Calls and gas per CPU-second under medusa and its peers. docs/performance.md has the method.

pub mod support;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use support::comparison::PeerComparison;
use support::forge::Forge;
use support::medusa::Limit;
use support::project::{BenchProject, BenchTarget, Selection};
use support::table::{Table, figure};
use support::{Tools, medusa, medusa_go, recon};

/// Runs projects under medusa and each given peer in turn.
#[derive(Parser)]
struct SpeedFlags {
    #[command(flatten)]
    projects: Selection,
    #[command(flatten)]
    tools: Tools,
    /// Compare with this recon-fuzzer
    #[arg(long, value_name = "PATH", value_parser = support::program)]
    recon: Option<PathBuf>,
    /// Compare with this build of Trail of Bits' Medusa
    #[arg(long, value_name = "PATH", value_parser = support::program)]
    medusa_go: Option<PathBuf>,
    /// How long each campaign fuzzes
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..))]
    seconds: u64,
    /// The seed of every campaign
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// What to measure
    #[arg(long, value_delimiter = ',', default_value = "peers,workers,start")]
    parts: Vec<SpeedPart>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum SpeedPart {
    /// One worker against each peer
    Peers,
    /// Two workers against one
    Workers,
    /// A start with the build cached
    Start,
}

struct SpeedResults {
    forge: PeerComparison,
    recon: PeerComparison,
    medusa_go: PeerComparison,
    workers: Table,
    start: Table,
}

fn main() -> Result<()> {
    let Some(flags) = support::flags::<SpeedFlags>() else { return Ok(()) };
    let projects = flags.projects.load()?;
    let mut results = SpeedResults {
        forge: PeerComparison::new("forge"),
        recon: PeerComparison::new("recon-fuzzer"),
        medusa_go: PeerComparison::new("Medusa (Go)"),
        workers: Table::new(
            "Project | One worker, calls/s | Two workers, calls/s | Ratio | Peak MB, one | Peak MB, two",
        ),
        start: Table::new("Project | Warm start, s | CPU-s | `forge config` alone, s"),
    };
    let outcome = support::measure_each(
        &projects,
        |project| project.name.clone(),
        |project| flags.measure(project, &mut results),
    );
    for comparison in [results.forge, results.recon, results.medusa_go] {
        print!("{}", comparison.finish());
    }
    print!("{}{}", results.workers, results.start);
    outcome
}

impl SpeedFlags {
    fn measure(&self, project: &BenchProject, results: &mut SpeedResults) -> Result<()> {
        if self.parts.contains(&SpeedPart::Peers) {
            self.against_forge(project, &mut results.forge)?;
            self.against_recon(project, &mut results.recon)?;
            self.against_medusa_go(project, &mut results.medusa_go)?;
        }
        let Some(target) = &project.medusa else { return Ok(()) };
        if self.parts.contains(&SpeedPart::Workers) {
            results.workers.row(self.two_workers(&project.name, target)?);
        }
        if self.parts.contains(&SpeedPart::Start) {
            results.start.row(self.warm_start(&project.name, target)?);
        }
        Ok(())
    }

    fn against_forge(&self, project: &BenchProject, comparison: &mut PeerComparison) -> Result<()> {
        let (Some(program), Some(suite)) = (&self.tools.forge, &project.forge) else {
            return Ok(());
        };
        let forge = Forge::new(&self.tools, program, suite)?;
        ensure!(
            forge.tests.len() == 1,
            "{} Foundry tests match, but forge checks one in a campaign; narrow `test`",
            forge.tests.len()
        );
        let ours = self.fuzz(&suite.target(), 1)?;
        let (theirs, restarts) = forge.work(&forge.tests[0], self.seconds, self.seed.into())?;
        // A failure makes the checks unequal, so the table must show it.
        let note =
            |what, count| if count > 0 { format!(", {what}: {count}") } else { String::new() };
        let notes =
            [note("failed tests", ours.failed().count() as u64), note("restarts", restarts)];
        comparison.add(&project.name, &ours.work(), &theirs, notes);
        Ok(())
    }

    fn against_recon(&self, project: &BenchProject, comparison: &mut PeerComparison) -> Result<()> {
        let (Some(program), Some(harness)) = (&self.recon, &project.recon) else { return Ok(()) };
        let run = |seconds| recon::work(&self.tools, program, harness, seconds, self.seed.into());
        // The first run compiles.
        run(1)?;
        let ours = self.fuzz(&harness.target(), 1)?.work();
        comparison.add(&project.name, &ours, &run(self.seconds)?, Default::default());
        Ok(())
    }

    fn against_medusa_go(
        &self,
        project: &BenchProject,
        comparison: &mut PeerComparison,
    ) -> Result<()> {
        let (Some(program), Some(config)) = (&self.medusa_go, &project.medusa_go) else {
            return Ok(());
        };
        let ours = self.fuzz_within(&config.target(), Limit::CpuSeconds(self.seconds), 1)?.work();
        let theirs = medusa_go::fuzz(&self.tools, program, config, self.seconds)?.work()?;
        comparison.add(&project.name, &ours, &theirs, Default::default());
        Ok(())
    }

    fn two_workers(&self, name: &str, target: &BenchTarget) -> Result<Vec<String>> {
        let runs = [self.fuzz(target, 1)?, self.fuzz(target, 2)?];
        let [one, two] =
            runs.each_ref().map(|it| it.report.stats.calls as f64 / it.report.stats.seconds);
        let peaks = runs.map(|run| run.cost.peak_megabytes);
        let figures = [one, two, two / one].into_iter().chain(peaks).map(figure);
        Ok([name.to_owned()].into_iter().chain(figures).collect())
    }

    fn warm_start(&self, name: &str, target: &BenchTarget) -> Result<Vec<String>> {
        medusa::start(&self.tools, target)?;
        let cost = medusa::start(&self.tools, target)?;
        let mut row = vec![name.to_owned(), figure(cost.wall), figure(cost.cpu)];
        if let Some(program) = &self.tools.forge {
            row.push(figure(Forge::config_cost(&self.tools, program, &target.root)?.wall));
        }
        Ok(row)
    }

    fn fuzz(&self, target: &BenchTarget, workers: u64) -> Result<medusa::MedusaRun> {
        self.fuzz_within(target, Limit::Seconds(self.seconds), workers)
    }

    /// A timed campaign, after a start that compiles.
    fn fuzz_within(
        &self,
        target: &BenchTarget,
        limit: Limit,
        workers: u64,
    ) -> Result<medusa::MedusaRun> {
        medusa::start(&self.tools, target)?;
        medusa::fuzz(&self.tools, target, limit, self.seed.into(), workers, None)
    }
}
