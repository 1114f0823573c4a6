//! Annotations and the step summary of GitHub Actions.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{FindingReport, Report};
use crate::sequence::escape_controls;
use crate::stages::Stats;

/// GitHub drops a summary over 1 MiB, so sections that would begin past this size are only counted.
const MAX_SUMMARY: usize = 512 << 10;
const MAX_LINE: usize = 2000;

/// The path in one of the runner's variables; `None` outside GitHub Actions.
pub(super) fn runner_path(variable: &str) -> Option<PathBuf> {
    std::env::var_os("GITHUB_ACTIONS").filter(|value| value == "true")?;
    std::env::var_os(variable).map(PathBuf::from)
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&escape_controls(text)).replace(':', "%3A").replace(',', "%2C")
}

/// An indented Markdown code block, which, unlike a fenced one, no line of `text` can end.
fn code_block(text: &str) -> String {
    text.lines()
        .map(|line| format!("    {}\n", &line[..line.floor_char_boundary(MAX_LINE)]))
        .join("")
}

impl Report<'_> {
    /// The workflow commands that mark each failing line, for printing. Empty outside GitHub
    /// Actions.
    pub fn annotations(&self) -> String {
        runner_path("GITHUB_WORKSPACE").map(|root| self.annotations_in(&root)).unwrap_or_default()
    }

    fn annotations_in(&self, workspace: &Path) -> String {
        let mut out = String::new();
        for test in &self.tests {
            let title = property(&test.title());
            if let Some(error) = &test.result.error {
                let _ = writeln!(out, "::error title={title}::{}", data(&escape_controls(error)));
                continue;
            }
            for FindingReport { found, replay, .. } in &test.failures {
                let place = replay.place.as_ref().map_or(String::new(), |place| {
                    let path = test.harness.build.project.report_root.join(&place.path);
                    let path = path.strip_prefix(workspace).unwrap_or(&path).iter();
                    let path = path.map(|part| part.to_string_lossy()).join("/");
                    format!("file={},line={},", property(&path), place.line)
                });
                let message = escape_controls(&found.reason) + "\n" + &replay.steps().plain();
                let level = if found.known { "warning" } else { "error" };
                let _ = writeln!(out, "::{level} {place}title={title}::{}", data(&message));
            }
        }
        out
    }

    /// Markdown, in which users' text appears only inside code blocks.
    pub(super) fn step_summary(&self) -> String {
        let (Stats { calls, seconds, branches, .. }, seed) =
            (self.results.stats(), self.results.seed);
        let totals = format!("{calls} calls in {seconds:.1} s, {branches} branches, seed {seed}");
        let mut out = format!("## medusa: {}\n\n{totals}.\n\n", self.summary());
        let errors = self.results.errors.iter().map(|error| format!("{error:#}"));
        let errors = errors.map(|text| ("Error", text.lines().map(escape_controls).join("\n")));
        let failed = self.tests.iter().filter(|test| test.is_failed_or_in_error());
        let failures = failed.map(|test| {
            let mut text = escape_controls(&test.title()) + "\n";
            text.extend(test.result.error.iter().map(|error| escape_controls(error) + "\n"));
            for FindingReport { found, replay, .. } in &test.failures {
                let (reason, place) =
                    (escape_controls(&found.reason), replay.place_lines().plain());
                let _ = write!(text, "\nReason: {reason}\n{place}{}", replay.steps().plain());
            }
            (if test.is_known() { "Known" } else { "Failed" }, text)
        });
        let unstarted = self.results.unstarted.iter();
        let unstarted =
            unstarted.map(|it| escape_controls(&format!("{}: {}", it.name, it.reason))).join("\n");
        let warnings = self.warnings().map(|it| &it.message).join("\n");
        let reverting =
            self.never_succeeded().map(|it| escape_controls(&self.function_name(it))).join("\n");
        let fixed = self
            .fixed()
            .map(|(harness, it)| escape_controls(&self.fixed_text(harness, it)))
            .join("\n");
        let lists = [
            ("Fixed", fixed),
            ("Not run", unstarted),
            ("Warnings", warnings),
            ("Never succeeded", reverting),
        ];
        let lists = lists.into_iter().filter(|(_, text)| !text.is_empty());
        let mut sections = errors.chain(failures).chain(lists);
        while out.len() < MAX_SUMMARY
            && let Some((heading, text)) = sections.next()
        {
            let _ = write!(out, "### {heading}\n\n{}\n", code_block(&text));
        }
        match sections.count() {
            0 => out,
            more => format!("{out}The log has {more} more.\n"),
        }
    }
}
