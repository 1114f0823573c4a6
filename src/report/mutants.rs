//! The results of mutation testing, as text and as JSON.

use std::path::Path;

use anyhow::Result;
use itertools::{Itertools, chain};
use serde_json::{Value, json};

use super::files::{check_files, save};
use super::html;
use super::lines::{Lines, Tone};
use crate::config::OutputSettings;
use crate::mutation::{Fate, Mutant, MutationResults};
use crate::sequence::escape_controls;

const VERSION: u32 = 1;
const HTML: &str = "mutation_report.html";
pub(super) const STATUSES: [&str; 4] = ["killed", "survived", "unreached", "invalid"];
/// The most characters of a line that are shown on either side of a change.
const CONTEXT: usize = 30;

pub struct MutationReport<'a> {
    pub(super) results: &'a MutationResults,
    pub(super) mutants: Vec<ShownMutant<'a>>,
}

pub(super) struct ShownMutant<'a> {
    pub mutant: &'a Mutant,
    pub fate: &'a Fate,
    pub path: &'a str,
    pub line: usize,
    /// The mutant's line before the change, and after it.
    around: [&'a str; 2],
    original: &'a str,
    replacement: String,
}

impl ShownMutant<'_> {
    pub fn status(&self) -> &'static str {
        STATUSES[match self.fate {
            Fate::Killed(_) => 0,
            Fate::Survived => 1,
            Fate::Unreached => 2,
            Fate::Invalid(_) => 3,
        }]
    }

    /// The code before the change, what is removed, what is added, and the code after, each on one line.
    pub fn diff(&self) -> [String; 4] {
        let [before, after] = [self.around[0].trim_start(), self.around[1].trim_end()];
        let before = match before.char_indices().nth_back(CONTEXT) {
            Some((at, _)) if at > 0 => format!("…{}", &before[at..]),
            _ => before.to_owned(),
        };
        let after = after
            .char_indices()
            .nth(CONTEXT)
            .map_or(after.to_owned(), |(at, _)| format!("{}…", &after[..at]));
        let joined = |code: &str| code.lines().map(str::trim).join(" ");
        [before, joined(self.original), joined(&self.replacement), after]
    }
}

impl<'a> MutationReport<'a> {
    pub fn new(results: &'a MutationResults) -> Self {
        let (mut mutants, mut known) = (Vec::new(), (usize::MAX, 0, 1));
        for (mutant, fate) in &results.mutants {
            let (file, span) = (&results.files[mutant.file], &mutant.span);
            // The mutants are in order, so each line is counted once.
            let (_, offset, line) = if known.0 == mutant.file { known } else { (0, 0, 1) };
            known = (
                mutant.file,
                span.start,
                line + file.text[offset..span.start].matches('\n').count(),
            );
            let (before, after) =
                (file.text[..span.start].rsplit('\n').next(), file.text[span.end..].lines().next());
            mutants.push(ShownMutant {
                mutant,
                fate,
                path: &file.report_path,
                line: known.2,
                around: [before, after].map(Option::unwrap_or_default),
                original: &file.text[span.clone()],
                replacement: mutant.replacement(&file.text),
            });
        }
        Self { results, mutants }
    }

    pub(super) fn with_status(&self, status: &str) -> impl Iterator<Item = &ShownMutant<'a>> {
        self.mutants.iter().filter(move |it| it.status() == status)
    }

    /// The score in percent, rounded down so that it never seems to meet a limit that it misses.
    pub fn percent(&self) -> String {
        format!("{:.1}%", (1000.0 * self.results.score() + 1e-9).floor() / 10.0)
    }

    pub(super) fn summary(&self) -> String {
        let counts = STATUSES.map(|it| format!("{} {it}", self.with_status(it).count()));
        format!("Mutation score: {} ({})", self.percent(), counts.join(", "))
    }

    /// The survivors, the unreached lines and the score, with colours.
    pub fn text(&self) -> String {
        let (mut survivors, mut unreached, mut lines) =
            (Lines::default(), Lines::default(), Lines::default());
        for it in self.with_status("survived") {
            let [before, removed, added, after] = it.diff().map(|it| escape_controls(&it));
            let (bad, good) = (Tone::Bad.style(), Tone::Good.style());
            let added =
                if added.is_empty() { added } else { format!("{good}{{+{added}+}}{good:#}") };
            let place = format!("{}:{}", escape_controls(it.path), it.line);
            survivors.push_escaped(
                Tone::Plain,
                format!("  {place}: {before}{bad}[-{removed}-]{bad:#}{added}{after}"),
            );
        }
        for (path, mutants) in &self.with_status("unreached").chunk_by(|it| it.path) {
            let numbers = mutants.map(|it| it.line).collect_vec();
            let runs = numbers
                .chunk_by(|a, b| b - a <= 1)
                .map(|run| [run[0], run[run.len() - 1]].iter().dedup().join("-"));
            unreached.push(
                Tone::Plain,
                format!("  {path}: {} at line(s) {}", numbers.len(), runs.format(", ")),
            );
        }
        lines.append_section("Survived, so no test notices these bugs:", &survivors);
        lines.append_section("Unreached, as no call runs this code:", &unreached);
        lines.push(Tone::Heading, self.summary());
        lines.styled()
    }

    fn json(&self) -> String {
        let mutants = self.mutants.iter().map(|it| {
            let mut entry = json!({
                "file": it.path,
                "line": it.line,
                "column": it.around[0].chars().count() + 1,
                "operator": it.mutant.operator.to_string(),
                "original": it.original,
                "replacement": it.replacement,
                "status": it.status(),
            });
            match it.fate {
                Fate::Killed(killer) => entry["killedBy"] = json!(killer.name),
                Fate::Invalid(reason) => entry["reason"] = json!(reason),
                Fate::Survived | Fate::Unreached => {}
            }
            entry
        });
        let report = json!({
            "version": VERSION,
            "seed": self.results.seed,
            "score": self.results.score(),
            "failingTests": self.results.failing_tests,
            "mutants": Value::from_iter(mutants),
        });
        format!("{report:#}\n")
    }

    /// Refuses paths that [`Self::write_all`] could not write to.
    pub fn check_paths(output: &OutputSettings) -> Result<()> {
        let page = output.coverage_dir.as_ref().map(|it| it.join(HTML));
        check_files(&chain!(output.json_report.clone(), page).collect_vec())
    }

    /// Writes the JSON report and the page. Returns the errors.
    pub fn write_all(&self, output: &OutputSettings) -> Vec<anyhow::Error> {
        let page = |folder: &Path| save("HTML", &folder.join(HTML), html::render_mutants(self));
        let json = output.json_report.iter().map(|path| save("JSON", path, Ok(self.json())));
        json.chain(output.coverage_dir.as_deref().map(page)).filter_map(Result::err).collect()
    }
}
