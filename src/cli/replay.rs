//! `medusa replay`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use itertools::Itertools;

use super::Exit;
use super::fuzz::{replay_limits, report_results};
use super::logging::Log;
use crate::campaign::{Playback, Replayed, Replayer, Stopper};
use crate::config::{DisplayFlags, Overrides, ProjectFlags, ReportFlags, Settings};
use crate::harness::TestId;
use crate::report;
use crate::sequence::escape_controls;

#[derive(Args)]
pub(super) struct ReplayArgs {
    /// Saved sequences, in our format, Medusa's or Echidna's
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    flags: ReplayFlags,
}

/// The flags of the commands that take saved sequences.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub(super) struct ReplayFlags {
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    reports: ReportFlags,
    #[command(flatten)]
    display: DisplayFlags,
}

impl From<ReplayFlags> for Overrides {
    fn from(ReplayFlags { project, reports, display }: ReplayFlags) -> Self {
        Self { project, reports, display, ..Self::default() }
    }
}

pub(super) fn run(ReplayArgs { files, flags }: ReplayArgs, log: &Log) -> Result<Exit> {
    let (replayer, settings) = prepare(&flags.into(), &files, log)?;
    let stopper = replayer.stopper();
    Ok(report_replays(&replayer.replay(&files)?, &settings, &stopper, log))
}

/// A replayer that stops on Ctrl-C. Its reports overwrite neither `files` nor a campaign's
/// coverage.
pub(super) fn prepare(
    overrides: &Overrides,
    files: &[PathBuf],
    log: &Log,
) -> Result<(Replayer, Settings)> {
    let (settings, reports) = (log.load_settings(overrides), &overrides.reports);
    report::remove_previous(reports, files)?;
    let mut settings = settings?;
    settings.output.coverage_dir.take_if(|_| reports.coverage_dir.is_none());
    report::check_paths(&settings)?;
    let replayer = Replayer::new(settings.clone());
    let stopper = replayer.stopper();
    ctrlc::set_handler(move || stopper.stop())?;
    Ok((replayer, settings))
}

/// Prints the results, and then a line for each file.
pub(super) fn report_replays(
    replayed: &Replayed,
    settings: &Settings,
    stopper: &Stopper,
    log: &Log,
) -> Exit {
    // Print traces for the files that fail no test. The results include the other files' traces.
    for it in replayed.playbacks.iter().filter(|it| it.failures.is_empty()) {
        log.print_for(|audience| {
            let limits = replay_limits(stopper, false);
            let trace = report::sequence_trace(&it.harness, &it.steps, it.test, limits, audience);
            format!("{}\n{trace}\n", escape_controls(&it.path.display().to_string()))
        });
    }
    let exit = report_results(&replayed.results, settings, replay_limits(stopper, false), log);
    for playback in &replayed.playbacks {
        let line = format!("{} {}", playback.path.display(), outcome_text(playback));
        log.print(&(escape_controls(&line) + "\n"));
    }
    exit
}

fn outcome_text(Playback { harness, test, failures, values, .. }: &Playback) -> String {
    let name = |test: TestId| &harness.tests[test.0].name;
    let failed = |needs_out_of_gas: bool| {
        let alike = failures.iter().filter(move |it| it.needs_out_of_gas == needs_out_of_gas);
        alike.map(|it| it.failure.test).unique()
    };
    let is_shown = |test| {
        failures.iter().any(|it| it.failure.test == test) || values.iter().any(|it| it.0 == test)
    };
    let fixed = test.filter(|&it| !is_shown(it));
    let mut parts = Vec::from_iter(fixed.map(|it| format!("no longer fails {}", name(it))));
    let still = |it| if Some(it) == *test { "still " } else { "" };
    parts.extend(failed(false).map(|it| format!("{}fails {}", still(it), name(it))));
    parts.extend(failed(true).map(|it| format!("fails {} only for lack of gas", name(it))));
    if parts.is_empty() {
        parts.push("no longer fails any test".to_owned());
    }
    parts.extend(values.iter().map(|&(test, value, _)| format!("takes {} to {value}", name(test))));
    parts.join("; ")
}
