//! The results as terminal text. Scripts match Medusa's output, so its lines are kept word for
//! word.

use std::sync::Arc;

use itertools::Itertools;

use super::files::shown;
use super::limits::{ReplayLimits, SLOW_CALL};
use super::lines::{Lines, Tone};
use super::numbers::margin_text;
use super::replay::ReplayContext;
use super::{FindingReport, Report, TestReport, in_suite};
use crate::config::Settings;
use crate::harness::{Harness, Test, TestId, TestKind};
use crate::triage::{FixedFailure, Reproducer, Verdict};

/// How Medusa starts each entry of its log. Scripts split the log at it.
pub const ARROW: &str = "⇾ ";

/// Who reads a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Someone at a terminal or a page, who is spared Medusa's long lines for steps.
    People,
    /// Perhaps a script that was written for Medusa. It gets the steps in both forms.
    Scripts,
}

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
    audience: Audience,
) -> String {
    let limits = ReplayLimits { per_call: Some(SLOW_CALL), ..Default::default() };
    let cx = ReplayContext::new(&harness.build, limits);
    let mut finding = FindingReport::new(&cx, harness, test, found);
    if audience == Audience::People {
        (finding.replay.traces, finding.replay.changes) = Default::default();
    }
    let Test { name, kind, .. } = &harness.tests[test.0];
    let mut lines = heading(name, *kind, Verdict::Failed);
    lines.append(&finding.lines(name, *kind, &harness.settings, audience));
    lines.styled()
}

fn subject(name: &str) -> String {
    format!("Test for method \"{name}\"")
}

impl FindingReport {
    fn lines(&self, name: &str, kind: TestKind, settings: &Settings, audience: Audience) -> Lines {
        let outcome = match kind {
            TestKind::Assertion => "resulted in an assertion failure",
            _ => "failed",
        };
        let (Self { found, replay, worst }, mut lines) = (self, Lines::default());
        lines.push(
            Tone::Plain,
            format!("{} {outcome} after the following call sequence:", subject(name)),
        );
        lines.append(&replay.lines(audience));
        lines.push(Tone::Bad, format!("Reason: {}", found.reason));
        lines.append(&replay.place_lines());
        self.margins().inspect(|it| lines.push(Tone::Bad, format!("Margin: {it}")));
        worst.iter().for_each(|it| lines.append_section("[Worst Case]", &it.sequence));
        if found.known {
            lines.push(Tone::Warning, "Known: the baseline has this failure");
        }
        lines.append(&replay_command(settings, found));
        lines
    }

    /// Such as `1 wei short`, or `smallest: 1 wei short; worst found: 1000e18 short`.
    pub(super) fn margins(&self) -> Option<String> {
        let least = margin_text(self.found.margin.as_ref()?);
        Some(match &self.found.worst {
            Some(worst) => {
                format!("smallest: {least}; worst found: {}", margin_text(&worst.margin))
            }
            None => least,
        })
    }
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
    pub(super) fn details(&self, audience: Audience) -> Lines {
        let (mut lines, name) = (Lines::default(), &self.result.name);
        let subject = subject(name);
        if let Some(error) = &self.result.error {
            lines.push(Tone::Warning, format!("{subject} could not be judged: {error}"));
        }
        let largest_gain = self.largest_gain();
        let settings = &self.harness.settings;
        if let Some((value, best)) = self.best.as_ref().filter(|_| largest_gain.is_none()) {
            lines.push(Tone::Plain, format!("{subject} resulted in the maximum value: {value}"));
            lines.append(&best.replay.lines(audience));
            lines.append(&replay_command(settings, &best.found));
        }
        for (index, finding) in self.failures.iter().enumerate() {
            if index > 0 {
                let way = if finding.found.way > 0 { ", through other functions" } else { "" };
                lines.push(Tone::Plain, "");
                lines.push(
                    Tone::Bad,
                    format!("Failure {} of {}{way}:", index + 1, self.failures.len()),
                );
            }
            lines.append(&finding.lines(name, self.result.kind, settings, audience));
        }
        if let Some((gain, (_, best))) = largest_gain.zip(self.best.as_ref()) {
            lines.push(Tone::Plain, "");
            lines.push(
                Tone::Bad,
                format!("Largest profit: {gain} after the following call sequence:"),
            );
            lines.append(&best.replay.steps());
            lines.append(&replay_command(settings, &best.found));
        }
        lines
    }
}

impl Report<'_> {
    /// The results and the summary, styled with ANSI codes. Failures come last, to stay on screen.
    pub fn text(&self) -> String {
        self.text_for(Audience::Scripts)
    }

    pub(crate) fn text_for(&self, audience: Audience) -> String {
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
            lines.append(&heading(&test.title(), test.result.kind, test.result.status));
            let details = test.details(audience);
            lines.append(&details);
            if details.iter().next().is_some() {
                lines.push(Tone::Plain, "");
            }
        }
        lines.append(&self.weaknesses());
        self.push_failures(&mut lines);
        self.push_fixed(&mut lines);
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
        let known = match self.tests.iter().filter(|it| it.is_known()).count() {
            0 => String::new(),
            count => format!(", {count} of them only as the baseline did"),
        };
        format!("{passed} test(s) passed, {failed} test(s) failed{known}{others}")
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
        for (test, finding @ FindingReport { found, replay, .. }) in failures {
            match found.known {
                true => lines
                    .push(Tone::Warning, format!("  {}: {} (known)", test.title(), found.reason)),
                false => lines.push(Tone::Bad, format!("  {}: {}", test.title(), found.reason)),
            }
            let place =
                replay.place.as_ref().map(|place| format!("at {place}, ")).unwrap_or_default();
            let damage = replay.damage.and_then(|it| found.sequence[it].call());
            let by =
                damage.map(|it| format!(", by {}", test.harness.build.catalog[it.function].name));
            lines.push(
                Tone::Faint,
                format!(
                    "    {place}after {} step(s){}",
                    found.sequence.len(),
                    by.unwrap_or_default()
                ),
            );
            finding.margins().inspect(|it| lines.push(Tone::Faint, format!("    {it}")));
        }
        lines.push(Tone::Plain, "");
    }

    fn push_fixed(&self, lines: &mut Lines) {
        let mut fixed = Lines::default();
        self.fixed().for_each(|(harness, it)| {
            fixed.push(Tone::Good, format!("  {}", self.fixed_text(harness, it)))
        });
        lines.append_section("Fixed since the baseline:", &fixed);
    }

    pub(super) fn fixed_text(&self, harness: &Harness, fixed: &FixedFailure) -> String {
        let name = in_suite(&fixed.test, (self.results.suites.len() > 1).then_some(&harness.name));
        let place = fixed.location.as_ref().map(|it| format!(", at {it}")).unwrap_or_default();
        let doubt = if fixed.replayed {
            ""
        } else {
            " (not found again; its sequence could not be replayed)"
        };
        format!("{name}: {}{place}{doubt}", fixed.reason)
    }
}
