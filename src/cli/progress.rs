//! Shows a campaign on stderr: live on a terminal, as Medusa's periodic lines elsewhere.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use itertools::Itertools;
use parking_lot::Mutex;

use crate::campaign::{Event, Progress};
use crate::config::{OutputSettings, Settings};
use crate::harness::Harness;
use crate::report::{self, ARROW, Audience};
use crate::sequence::escape_controls;
use crate::triage::{TestState, Verdict};

const LINE_PERIOD: Duration = Duration::from_secs(3);
/// The live rate is taken over at least this long.
const RATE_PERIOD: Duration = Duration::from_secs(1);
const BAR_LENGTH: u64 = 1000;

/// The bar that is on the screen.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Prints to stderr, with the bar out of the way.
pub(super) fn print(text: &str) {
    // A closed pipe must not end the campaign.
    let print = || drop(anstream::stderr().write_all(text.as_bytes()));
    let bar = BAR.lock().clone();
    match bar {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

fn clear_bar() {
    if let Some(bar) = BAR.lock().take() {
        bar.finish_and_clear();
    }
}

/// Turns a run's events into what the user sees. Dropping it clears the bar.
pub(super) struct ProgressDisplay {
    mode: DisplayMode,
    /// The earlier progress event that rates are measured from.
    earlier: Progress,
    /// The calls per second over the last full period.
    rate: Option<u64>,
    failures: u64,
    has_started: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum DisplayMode {
    Quiet,
    Plain,
    Live,
}

impl DisplayMode {
    fn of(settings: &Settings) -> Self {
        let OutputSettings { quiet, log_level, .. } = settings.output;
        let can_draw = std::io::stderr().is_terminal() && !ProgressDrawTarget::stderr().is_hidden();
        match can_draw {
            _ if quiet || log_level < tracing::Level::INFO => Self::Quiet,
            true => Self::Live,
            false => Self::Plain,
        }
    }
}

/// Shows how much of a known amount of work is done. Dropping it clears the bar.
pub(super) struct Counter {
    mode: DisplayMode,
    unit: &'static str,
    last_line: Mutex<Instant>,
}

impl Counter {
    pub fn new(settings: &Settings, unit: &'static str) -> Self {
        Self { mode: DisplayMode::of(settings), unit, last_line: Mutex::new(Instant::now()) }
    }

    pub fn show(&self, done: usize, all: usize) {
        let mut last_line = self.last_line.lock();
        if self.mode == DisplayMode::Live {
            let template = format!("{{pos}} of {{len}} {} {{wide_bar}} {{eta}}", self.unit);
            let style = || ProgressStyle::with_template(&template).expect("a valid template");
            let new = || ProgressBar::new(all as u64).with_style(style());
            BAR.lock().get_or_insert_with(new).set_position(done as u64);
        } else if last_line.elapsed() >= LINE_PERIOD || done == all {
            *last_line = Instant::now();
            tracing::info!("{ARROW}{done} of {all} {}", self.unit);
        }
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        clear_bar();
    }
}

impl ProgressDisplay {
    pub fn new(settings: &Settings) -> Self {
        let mode = DisplayMode::of(settings);
        Self { mode, earlier: Progress::default(), rate: None, failures: 0, has_started: false }
    }

    pub fn show(&mut self, event: Event<'_>) {
        match event {
            _ if self.mode == DisplayMode::Quiet => {}
            Event::SuiteStarted(harness) => self.start(harness),
            Event::Progress(progress) if self.mode == DisplayMode::Live => self.draw(progress),
            Event::Progress(progress) if progress.elapsed >= self.earlier.elapsed + LINE_PERIOD => {
                tracing::info!("{}", self.status_line(progress));
                self.earlier = progress.clone();
            }
            Event::TestChanged {
                harness,
                test,
                state: TestState::Solved { .. },
                reproducer: Some(found),
            } => {
                self.failures += 1;
                // If the run stops here, the results follow at once.
                if !harness.settings.campaign.stop_on_failure {
                    let audience = if self.mode == DisplayMode::Plain {
                        Audience::Scripts
                    } else {
                        Audience::People
                    };
                    print(&(report::found_text(harness, test, found, audience) + "\n"));
                }
            }
            Event::SuiteStopped(suite) => {
                clear_bar();
                let limit = suite.harness.settings.campaign.test_limit;
                if limit > 0 && suite.stats.calls >= limit {
                    tracing::info!("{ARROW}Transaction test limit reached, halting now...");
                }
            }
            _ => {}
        }
    }

    fn start(&mut self, harness: &Harness) {
        (self.earlier, self.rate, self.failures) = (Progress::default(), None, 0);
        if self.mode == DisplayMode::Plain {
            // Scripts date a failure by the status line before it, and drop one that has none.
            if !std::mem::replace(&mut self.has_started, true) {
                tracing::info!("{}", self.status_line(&self.earlier));
            }
            let tests = harness.tests.iter().filter(|test| !test.latent);
            return print(&tests.map(|test| report::test_heading(test, Verdict::NotRun)).join(""));
        }
        let campaign = &harness.settings.campaign;
        let is_bounded = campaign.test_limit > 0 || campaign.timeout.is_some();
        let goal = if is_bounded { "{wide_bar} {percent:>3}%" } else { "until Ctrl-C" };
        let style =
            ProgressStyle::with_template(&format!("{{spinner}} {{prefix}} {goal}\n{{msg}}"));
        let bar = ProgressBar::new(BAR_LENGTH).with_style(style.expect("a valid template"));
        *BAR.lock() = Some(bar);
    }

    fn per_second(&self, now: &Progress, count: impl Fn(&Progress) -> u64) -> u64 {
        let seconds = now.elapsed.saturating_sub(self.earlier.elapsed).as_secs_f64();
        (count(now).saturating_sub(count(&self.earlier)) as f64 / seconds.max(1e-3)) as u64
    }

    fn status_line(&self, now: &Progress) -> String {
        format!(
            "{ARROW}fuzz: elapsed: {}, calls: {} ({}/sec), seq/s: {}, branches: {}, corpus: {}, failures: {}/{}, gas/s: {}",
            duration_text(now.elapsed),
            now.stats.calls,
            self.per_second(now, |it| it.stats.calls),
            self.per_second(now, |it| it.sequences),
            now.stats.branches,
            now.stats.corpus,
            self.failures,
            now.sequences,
            self.per_second(now, |it| it.stats.gas_executed),
        )
    }

    fn draw(&mut self, now: &Progress) {
        let recent = self.per_second(now, |it| it.stats.calls);
        if now.elapsed >= self.earlier.elapsed + RATE_PERIOD {
            (self.earlier, self.rate) = (now.clone(), Some(recent));
        }
        let Some(bar) = BAR.lock().clone() else { return };
        let name: String = escape_controls(&now.suite).chars().take(40).collect();
        bar.set_prefix(format!("{name} {}", duration_text(now.elapsed)));
        bar.set_position((fraction_done(now) * BAR_LENGTH as f64) as u64);
        bar.set_message(format!(
            "  calls     {} ({}/s), {}% reverted\n  branches  {} (last new {} ago), corpus {}\n  tests     {}",
            HumanCount(now.stats.calls),
            HumanCount(self.rate.unwrap_or(recent)),
            100 * now.stats.reverts / now.stats.calls.max(1),
            HumanCount(now.stats.branches),
            duration_text(now.since_new_branch),
            HumanCount(now.stats.corpus),
            states(&now.states),
        ));
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        clear_bar();
    }
}

/// The fraction used of the call limit or of the timeout, whichever is greater.
fn fraction_done(now: &Progress) -> f64 {
    let calls = (now.test_limit > 0).then(|| now.stats.calls as f64 / now.test_limit as f64);
    let time = now.timeout.map(|timeout| now.elapsed.div_duration_f64(timeout));
    calls.into_iter().chain(time).fold(0.0, f64::max).min(1.0)
}

fn duration_text(time: Duration) -> String {
    let seconds = time.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds:02}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes:02}m{seconds:02}s"),
    }
}

fn states(states: &[TestState]) -> String {
    let (mut holding, mut failed, mut shrinking, mut tries, mut errors) = (0, 0, 0, 0, 0);
    for state in states {
        match state {
            TestState::Open | TestState::Passed => holding += 1,
            TestState::Large(attempts) => (shrinking, tries) = (shrinking + 1, tries + attempts),
            TestState::Solved { .. } => failed += 1,
            TestState::Failed(_) => errors += 1,
        }
    }
    let mut text = format!("{holding} holding, {failed} failed");
    if shrinking > 0 {
        text += &format!(", {shrinking} shrinking ({} tries)", HumanCount(tries));
    }
    if errors > 0 {
        text += &format!(", {errors} in error");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stages::Stats;

    fn progress(seconds: u64, calls: u64) -> Progress {
        let stats =
            Stats { calls, gas_executed: 10 * calls, branches: 7, corpus: 2, ..Stats::default() };
        Progress {
            elapsed: Duration::from_secs(seconds),
            stats,
            sequences: calls / 100,
            ..Progress::default()
        }
    }

    #[test]
    fn the_status_line_is_medusas_with_the_rates_of_its_period() {
        let display = ProgressDisplay {
            mode: DisplayMode::Plain,
            earlier: progress(60, 1000),
            rate: None,
            failures: 1,
            has_started: true,
        };
        assert_eq!(
            display.status_line(&progress(63, 4000)),
            "⇾ fuzz: elapsed: 1m03s, calls: 4000 (1000/sec), seq/s: 10, branches: 7, corpus: 2, failures: 1/40, gas/s: 10000"
        );
    }

    #[test]
    fn the_bar_follows_the_nearer_limit() {
        let timeout = Some(Duration::from_secs(100));
        for (calls, expected) in [(250, 0.5), (750, 0.75)] {
            let now = Progress { test_limit: 1000, timeout, ..progress(50, calls) };
            assert_eq!(fraction_done(&now), expected);
        }
        assert_eq!(fraction_done(&progress(50, 750)), 0.0);
    }
}
