//! `medusa mutate`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::Exit;
use super::logging::Log;
use super::progress::Counter;
use crate::config::{DisplayFlags, Overrides, ProjectFlags, parse_seed, parse_u64};
use crate::mutation;
use crate::report::{self, MutationReport};

#[derive(Args)]
pub(super) struct MutateArgs {
    /// The files or folders to mutate [default: all but tests, mocks and dependencies]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Exit with status 7 if the tests kill less than this share of the mutants
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    min_score: Option<f64>,
    /// Search this many times as long, with and without each mutant
    #[arg(long, value_name = "FACTOR", default_value = "1", value_parser = parse_factor)]
    effort: f64,
    /// Threads [default: one per core]
    #[arg(long, value_name = "N", value_parser = parse_u64)]
    workers: Option<u64>,
    /// The same seed and corpus give the same verdicts [default: random]
    #[arg(long, value_name = "N", value_parser = parse_seed, allow_negative_numbers = true)]
    seed: Option<u64>,
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    json_report: Option<PathBuf>,
    /// Where mutation_report.html goes [default: coverage/ in the corpus folder]
    #[arg(long, value_name = "DIR")]
    coverage_dir: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    display: DisplayFlags,
}

fn parse_percent(text: &str) -> Result<f64> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent.filter(|it| (0.0..=100.0).contains(it)).context("write a number from 0 to 100")
}

fn parse_factor(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|it| (0.001..=1e6).contains(it))
        .context("write a number from 0.001 to 1000000")
}

pub(super) fn run(arguments: MutateArgs, log: &Log) -> Result<Exit> {
    let MutateArgs { paths, min_score, effort, project, display, .. } = arguments;
    let mut overrides = Overrides { project, display, ..Overrides::default() };
    (overrides.campaign.workers, overrides.campaign.seed) = (arguments.workers, arguments.seed);
    overrides.reports.json_report = arguments.json_report;
    overrides.reports.coverage_dir = arguments.coverage_dir;
    let settings = log.load_settings(&overrides);
    report::remove_previous(&overrides.reports, &paths)?;
    let mut settings = settings?;
    if overrides.reports.coverage_dir.is_none() {
        let beside_corpus = settings.campaign.corpus_dir.as_ref().map(|it| it.join("coverage"));
        settings.output.coverage_dir = settings.output.coverage_dir.or(beside_corpus);
        report::drop_unwritable_coverage(&mut settings.output);
    }
    MutationReport::check_paths(&settings.output)?;
    log.print_seed(&settings, &overrides);

    let counter = Counter::new(&settings, "mutants judged");
    let results = mutation::run(&settings, &paths, effort, &|done, all| counter.show(done, all))?;
    drop(counter);
    let report = MutationReport::new(&results);
    log.print(&report.text());
    let mut exit = report.write_all(&settings.output).iter().map(Exit::of_error).max();
    if let Some(least) = min_score.filter(|&it| 100.0 * results.score() + 1e-9 < it) {
        tracing::error!("the score of {} is below --min-score {least}", report.percent());
        exit = Some(Exit::Failed);
    }
    Ok(exit.unwrap_or(Exit::Passed))
}
