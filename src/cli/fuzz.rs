//! `medusa fuzz`.

use anyhow::Result;
use clap::Args;
use tracing::info;

use super::Exit;
use super::logging::Log;
use super::progress::Display;
use crate::campaign::{Fuzzer, Results};
use crate::config::{Overrides, Settings};
use crate::generate::Technique;
use crate::report::{self, Report};

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    overrides: Overrides,
    /// Leave a search technique out, to measure what it is worth.
    #[arg(long, hide = true, value_name = "TECHNIQUE", value_delimiter = ',')]
    without: Vec<Technique>,
}

pub(super) fn run(arguments: Arguments, log: &Log) -> Result<Exit> {
    let settings = log.load_settings(&arguments.overrides)?;
    report::check_paths(&settings)?;
    info!("Seed: {}", settings.campaign.seed);
    let mut display = Display::new(&settings);
    let fuzzer = arguments.without.into_iter().fold(Fuzzer::new(settings.clone()), Fuzzer::without);
    let fuzzer = fuzzer.on_event(move |event| {
        display.show(event);
        Ok(())
    });
    let stopper = fuzzer.stopper();
    ctrlc::set_handler(move || stopper.stop())?;
    Ok(present(&fuzzer.run()?, &settings, log))
}

/// Prints the results and writes the reports. Nothing that goes wrong here hides a failure.
pub(super) fn present(results: &Results, settings: &Settings, log: &Log) -> Exit {
    let report = Report::new(results);
    if !results.suites.is_empty() {
        log.print(&(report.annotations() + &report.text()));
    }
    let unwritten = report.write_all(&settings.output);
    let mut exit = Exit::of_results(results);
    for error in results.errors.iter().chain(&unwritten) {
        exit = exit.max(Exit::of_error(error));
        if let Some(trace) = report::deployment_trace(error) {
            super::progress::print(&trace);
        }
    }
    exit
}
