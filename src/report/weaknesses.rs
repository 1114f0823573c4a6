//! The part of the summary that says what was not tested, and which guards were in the way.

use itertools::Itertools;

use super::Report;
use super::lines::{Lines, Tone};
use crate::harness::WarningKind;

/// The most entries of one list. The JSON and HTML reports have them all.
const MAX_FUNCTIONS: usize = 20;
const MAX_WARNINGS_OF_A_KIND: usize = 5;
const MAX_BLOCKERS: usize = 5;

fn push_rest(lines: &mut Lines, all: usize, shown: usize) {
    if all > shown {
        lines.push(Tone::Plain, format!("  and {} more, which the reports list", all - shown));
    }
}

impl Report<'_> {
    pub(super) fn weaknesses(&self) -> Lines {
        let mut lines = Lines::default();
        for section in [self.never_succeeded_lines(), self.warning_lines(), self.blocker_lines()] {
            if section.len() > 0 {
                lines.append(&section);
                lines.push(Tone::Plain, "");
            }
        }
        lines
    }

    fn never_succeeded_lines(&self) -> Lines {
        let (mut lines, functions) = (Lines::default(), self.never_succeeded().collect_vec());
        if !functions.is_empty() {
            lines.push(Tone::Warning, format!("{} function(s) never succeeded:", functions.len()));
        }
        for it in functions.iter().take(MAX_FUNCTIONS) {
            let (name, calls) = (self.function_name(it), it.stats.calls);
            lines.push(Tone::Plain, format!("  {name}, {calls} call(s)"));
            let furthest = self.diagnosis.stop_of(it).map(|it| (it.count, &it.text, &it.place));
            let commonest = it.reasons.first().map(|it| (it.count, &it.text, &it.place));
            let Some((count, text, place)) = furthest.or(commonest) else { continue };
            lines.push(Tone::Faint, format!("    {}% {text}", (100 * count).div_ceil(calls)));
            if let Some(place) = place {
                lines.push(Tone::Faint, format!("    at {place}: {}", place.text));
            }
        }
        push_rest(&mut lines, functions.len(), MAX_FUNCTIONS);
        lines
    }

    /// The diagnosis's warnings. The others were printed when they came up.
    fn warning_lines(&self) -> Lines {
        let listed = self.never_succeeded().map(|it| Some(it.function.full_name())).collect_vec();
        let warnings = self.diagnosis.warnings.iter();
        let warnings = warnings
            .filter(|it| it.kind != WarningKind::IdleFunction || !listed.contains(&it.function));
        let mut lines = Lines::default();
        for (kind, group) in &warnings.chunk_by(|it| it.kind) {
            let group = group.collect_vec();
            lines.push(Tone::Warning, format!("{} warning(s) of {kind}:", group.len()));
            let shown = &group[..group.len().min(MAX_WARNINGS_OF_A_KIND)];
            // A message is a finding and then its fix, which neighbours often share.
            let parts =
                shown.iter().map(|it| it.message.rsplit_once(". ").unwrap_or((&it.message, "")));
            for (fix, findings) in &parts.chunk_by(|it| it.1) {
                findings.for_each(|(finding, _)| {
                    lines.push_escaped(Tone::Plain, format!("  {finding}"))
                });
                if !fix.is_empty() {
                    lines.push_escaped(Tone::Faint, format!("    {fix}"));
                }
            }
            push_rest(&mut lines, group.len(), shown.len());
        }
        lines
    }

    fn blocker_lines(&self) -> Lines {
        let (mut lines, blockers) = (Lines::default(), &self.diagnosis.blockers);
        if !blockers.is_empty() {
            let count = blockers.len();
            lines.push(Tone::Warning, format!("{count} guard(s) never passed, by what they hide:"));
        }
        for (rank, it) in (1..).zip(blockers).take(MAX_BLOCKERS) {
            lines.push(Tone::Plain, format!("  {rank}) {}, in {}", it.place, it.function));
            lines.push(Tone::Plain, format!("     {}", it.place.text));
            it.facts().for_each(|fact| lines.push_escaped(Tone::Faint, format!("     {fact}")));
        }
        push_rest(&mut lines, blockers.len(), MAX_BLOCKERS);
        lines
    }
}
