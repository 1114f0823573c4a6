//! The results as terminal text. Scripts match Medusa's output, so its lines are kept word for
//! word.

use std::sync::Arc;

use itertools::Itertools;

use super::files::shown;
use super::limits::{ReplayLimits, SLOW_CALL};
use super::lines::{Lines, Tone};
use super::replay::{ReplayContext, TracedReplay};
use super::{Report, TestReport};
use crate::config::Settings;
use crate::harness::{Harness, Test, TestId, TestKind};
use crate::triage::{Reproducer, Verdict};

/// How Medusa starts each entry of its log. Scripts split the log at it.
pub const ARROW: &str = "⇾ ";
/// The most functions that the summary names as never having succeeded.
const MAX_NEVER_SUCCEEDED: usize = 20;

pub(super) fn kind_name(kind: TestKind) -> &'static str {
    match kind {
        TestKind::Property => "Property",
        TestKind::Assertion => "Assertion",
        TestKind::Optimization => "Optimization",
        TestKind::Profit => "Profit",
    }
}

pub(super) fn status_name(status: Verdict) -> &'static str {
    match status {
        Verdict::Passed => "passed",
        Verdict::Failed => "failed",
        Verdict::Error => "error",
        Verdict::NotRun => "not-run",
    }
}

/// A status's sort key, label and tone.
pub(super) fn badge(status: Verdict) -> (u8, &'static str, Tone) {
    match status {
        Verdict::NotRun => (0, "NOT STARTED", Tone::Faint),
        Verdict::Passed => (1, "PASSED", Tone::Good),
        Verdict::Error => (2, "ERROR", Tone::Warning),
        Verdict::Failed => (3, "FAILED", Tone::Bad),
    }
}

fn heading(name: &str, kind: TestKind, status: Verdict) -> Lines {
    let (mut lines, (_, label, tone)) = (Lines::default(), badge(status));
    lines.push(tone, format!("{ARROW}[{label}] {} Test: {name}", kind_name(kind)));
    lines
}

/// A styled line such as `[PASSED] Property Test: C.p()`.
pub fn test_heading(test: &Test, status: Verdict) -> String {
    heading(&test.name, test.kind, status).styled()
}

/// A failure as it is shown while the campaign goes on, styled. Without its traces it is short
/// enough for a terminal, but scripts look for its end in them.
pub fn found_text(
    harness: &Arc<Harness>,
    test: TestId,
    found: &Reproducer,
    with_traces: bool,
) -> String {
    let limits = ReplayLimits { per_call: Some(SLOW_CALL), ..Default::default() };
    let cx = ReplayContext::new(&harness.build, limits);
    let found = &cx.shown(harness, test, found);
    let mut replay = cx.trace(harness, &found.sequence, Some(test), Some(found.signature.cause));
    if !with_traces {
        replay.traces = Lines::default();
    }
    let Test { name, kind, .. } = &harness.tests[test.0];
    let mut lines = heading(name, *kind, Verdict::Failed);
    lines.append(&failure_lines(name, *kind, &harness.settings, found, &replay));
    lines.styled()
}

fn subject(name: &str) -> String {
    format!("Test for method \"{name}\"")
}

fn failure_lines(
    name: &str,
    kind: TestKind,
    settings: &Settings,
    found: &Reproducer,
    replay: &TracedReplay,
) -> Lines {
    let outcome = match kind {
        TestKind::Assertion => "resulted in an assertion failure",
        _ => "failed",
    };
    let mut lines = Lines::default();
    lines.push(
        Tone::Plain,
        format!("{} {outcome} after the following call sequence:", subject(name)),
    );
    lines.append(&replay.sequence);
    lines.append(&replay.traces);
    lines.push(Tone::Bad, format!("Reason: {}", found.reason));
    lines.append(&replay.place_lines());
    lines.append(&replay_command(settings, found));
    lines
}

pub(super) fn replay_command(settings: &Settings, found: &Reproducer) -> Lines {
    let mut lines = Lines::default();
    if let Some(file) = &found.file {
        let mut words = vec!["medusa".to_owned(), "replay".to_owned(), shown(file)];
        words.extend_from_slice(&settings.output.project_flags);
        if let Ok(command) = shlex::try_join(words.iter().map(String::as_str)) {
            lines.push(Tone::Note, format!("Replay: {command}"));
        }
    }
    lines
}

impl TestReport<'_> {
    /// The lines below the test's heading.
    pub(super) fn details(&self) -> Lines {
        let (mut lines, name) = (Lines::default(), &self.result.name);
        let subject = subject(name);
        if let Some(error) = &self.result.error {
            lines.push(Tone::Warning, format!("{subject} could not be judged: {error}"));
        }
        let largest_gain = self.largest_gain();
        if let Some((value, _, replay)) = self.best.as_ref().filter(|_| largest_gain.is_none()) {
            lines.push(Tone::Plain, format!("{subject} resulted in the maximum value: {value}"));
            lines.append(&replay.sequence);
            lines.append(&replay.traces);
        }
        for (index, (found, replay)) in self.failures.iter().enumerate() {
            if index > 0 {
                lines.push(Tone::Plain, "");
                lines.push(Tone::Bad, format!("Failure {} of {}:", index + 1, self.failures.len()));
            }
            lines.append(&failure_lines(
                name,
                self.result.kind,
                &self.harness.settings,
                found,
                replay,
            ));
        }
        if let Some((gain, (.., replay))) = largest_gain.zip(self.best.as_ref()) {
            lines.push(Tone::Plain, "");
            lines.push(
                Tone::Bad,
                format!("Largest profit: {gain} after the following call sequence:"),
            );
            lines.append(&replay.sequence);
        }
        lines
    }
}

impl Report<'_> {
    /// The results and the summary, styled with ANSI codes. Failures come last, to stay on screen.
    pub fn text(&self) -> String {
        let mut lines = Lines::default();
        lines.push(Tone::Heading, format!("{ARROW}Fuzzer stopped, test results follow below ..."));
        let order = |it: &&TestReport<'_>| {
            (badge(it.result.status).0, kind_name(it.result.kind), it.result.name.clone())
        };
        for test in &self.results.unstarted {
            lines.append(&heading(&test.name, test.kind, test.status));
            lines.push(Tone::Faint, format!("  {}", test.reason));
        }
        for test in self.tests.iter().sorted_by_cached_key(order) {
            lines.append(&heading(&test.result.name, test.result.kind, test.result.status));
            let details = test.details();
            lines.append(&details);
            if details.iter().next().is_some() {
                lines.push(Tone::Plain, "");
            }
        }
        self.push_never_succeeded(&mut lines);
        self.push_failures(&mut lines);
        let tone = if self.results.failed() { Tone::Bad } else { Tone::Heading };
        lines.push(tone, format!("{ARROW}Test summary: {}", self.summary()));
        lines.styled()
    }

    pub(super) fn count(&self, status: Verdict) -> usize {
        let unstarted = self.results.unstarted.iter().map(|test| test.status);
        let started = self.tests.iter().map(|test| test.result.status);
        started.chain(unstarted).filter(|it| *it == status).count()
    }

    pub(super) fn summary(&self) -> String {
        let (passed, failed) = (self.count(Verdict::Passed), self.count(Verdict::Failed));
        let others = [(Verdict::Error, "in error"), (Verdict::NotRun, "not run")];
        let others = others.map(|(status, words)| (self.count(status), words)).into_iter();
        let others = others.filter(|(count, _)| *count > 0);
        let others = others.map(|(count, words)| format!(", {count} test(s) {words}")).join("");
        format!("{passed} test(s) passed, {failed} test(s) failed{others}")
    }

    fn push_never_succeeded(&self, lines: &mut Lines) {
        let reverting = self.functions.iter().filter(|it| it.never_succeeded()).collect_vec();
        if reverting.is_empty() {
            return;
        }
        lines.push(Tone::Warning, format!("{} function(s) never succeeded:", reverting.len()));
        for it in reverting.iter().take(MAX_NEVER_SUCCEEDED) {
            let (name, calls) = (it.function.full_name(), it.stats.calls);
            lines.push(Tone::Plain, format!("  {name}, {calls} call(s)"));
            let Some(reason) = it.reasons.first() else { continue };
            let share = 100 * reason.count / calls;
            lines.push(Tone::Faint, format!("    {share}% {}", reason.text));
            if let Some(place) = &reason.place {
                lines.push(Tone::Faint, format!("    at {place}: {}", place.text));
            }
        }
        if let more @ 1.. = reverting.len().saturating_sub(MAX_NEVER_SUCCEEDED) {
            lines.push(Tone::Plain, format!("  and {more} more, which the reports list"));
        }
        lines.push(Tone::Plain, "");
    }

    /// If there are several failures, lists them again in short, since long traces separate them.
    fn push_failures(&self, lines: &mut Lines) {
        let failed = self.tests.iter().filter(|test| test.result.status == Verdict::Failed);
        let failures =
            failed.flat_map(|test| test.failures.iter().map(move |it| (test, it))).collect_vec();
        if failures.len() < 2 {
            return;
        }
        lines.push(Tone::Heading, "Failures:");
        for (test, (found, replay)) in failures {
            lines.push(Tone::Bad, format!("  {}: {}", test.result.name, found.reason));
            let place =
                replay.place.as_ref().map(|place| format!("at {place}, ")).unwrap_or_default();
            lines.push(Tone::Faint, format!("    {place}after {} step(s)", found.sequence.len()));
        }
        lines.push(Tone::Plain, "");
    }
}
