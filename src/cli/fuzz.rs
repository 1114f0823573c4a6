//! `medusa fuzz`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::Exit;
use super::logging::Log;
use super::progress::ProgressDisplay;
use crate::campaign::{Event, Fuzzer, Results, Stopper};
use crate::cancel::CancellationToken;
use crate::config::{Overrides, Settings};
use crate::mutators::Technique;
use crate::report::{self, ReplayLimits, Report, SLOW_CALL};

/// How long replays go on after a request to stop them: enough for most failures' traces.
const STOP_GRACE: Duration = Duration::from_millis(500);
/// The least time that measuring coverage may take after the timeout.
const MIN_COVERAGE_TIME: Duration = Duration::from_secs(5);

#[derive(Args)]
pub(super) struct FuzzArgs {
    #[command(flatten)]
    overrides: Overrides,
    /// Leave a search technique out, to measure what it is worth.
    #[arg(long, hide = true, value_name = "TECHNIQUE", value_delimiter = ',')]
    without: Vec<Technique>,
}

pub(super) fn run(arguments: FuzzArgs, log: &Log) -> Result<Exit> {
    let settings = log.load_settings(&arguments.overrides);
    report::remove_previous(
        &arguments.overrides.reports,
        arguments.overrides.campaign.baseline.as_slice(),
    )?;
    let mut settings = settings?;
    if arguments.overrides.reports.coverage_dir.is_none() {
        report::drop_unwritable_coverage(&mut settings.output);
    }
    report::check_paths(&settings)?;
    log.print_seed(&settings, &arguments.overrides);
    let mut display = ProgressDisplay::new(&settings);
    let fuzzer = arguments.without.into_iter().fold(Fuzzer::new(settings.clone()), Fuzzer::without);
    let fuzzer = fuzzer.on_event(move |event| {
        display.show(event);
        Ok(())
    });
    let stopper = fuzzer.stopper();
    // Handle signals only once compiling is over. Until then a signal may end the process at once.
    let fuzzer = fuzzer.on_event(|event| {
        if let Event::Starting { .. } = event {
            let stopper = stopper.clone();
            ctrlc::set_handler(move || stopper.stop())?;
        }
        Ok(())
    });
    let results = fuzzer.run()?;
    let timeout = settings.campaign.timeout;
    let fuzzed = Duration::from_secs_f64(results.stats().seconds);
    let coverage = timeout.map(|timeout| coverage_limit(timeout, fuzzed));
    let limits = ReplayLimits { coverage, ..replay_limits(&stopper, timeout.is_some()) };
    Ok(report_results(&results, &settings, limits, log))
}

/// How long measuring coverage may take: what fuzzing left of the timeout, and a fifth more. Where
/// each Foundry suite has the timeout to itself, `fuzzed` is the longer of the two.
fn coverage_limit(timeout: Duration, fuzzed: Duration) -> Duration {
    timeout.saturating_sub(fuzzed) + (timeout.max(fuzzed) / 5).max(MIN_COVERAGE_TIME)
}

/// The limits on a report's replays. A further Ctrl-C always cancels the replays. A slow call
/// cancels them only if the run has a timeout or was stopped.
pub(super) fn replay_limits(stopper: &Stopper, has_timeout: bool) -> ReplayLimits {
    let token = CancellationToken::default().following(stopper.next_request(), STOP_GRACE);
    let per_call = (has_timeout || stopper.is_stopped()).then_some(SLOW_CALL);
    ReplayLimits { token, per_call, coverage: None }
}

/// Prints the results and writes the reports. An error here never lowers a failure's exit status.
pub(super) fn report_results(
    results: &Results,
    settings: &Settings,
    limits: ReplayLimits,
    log: &Log,
) -> Exit {
    let report = Report::with_limits(results, limits);
    if !results.suites.is_empty() || !results.unstarted.is_empty() {
        log.print_for(|audience| report.annotations() + &report.text_for(audience));
    }
    let unwritten = report.write_all(&settings.output);
    let mut exit = Exit::of_results(results);
    let warnings = report.warnings().count();
    if settings.output.strict && warnings > 0 {
        tracing::error!("--strict allows no warning, and the run has {warnings}");
        exit = exit.max(Exit::Incomplete);
    }
    for error in results.errors.iter().chain(&unwritten) {
        exit = exit.max(Exit::of_error(error));
        if let Some(trace) = report::deployment_trace(error) {
            super::progress::print(&trace);
        }
    }
    exit
}
