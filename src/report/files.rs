//! Writes the reports to disk.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::{Itertools, chain};
use tempfile::NamedTempFile;
use tracing::{info, warn};

use super::{ARROW, Report, coverage, foundry, github, html, json, junit, lcov, reverts};
use crate::chain::Interrupted;
use crate::config::{CoverageFormat, OutputSettings, ReportFlags, Settings};
use crate::fs::{Mode, write_atomically};

const LCOV: &str = "lcov.info";
const HTML: &str = "coverage_report.html";
const REVERTS: &str = "revert_report.json";

/// A path as messages show it: relative to the working folder if it is inside.
pub(super) fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}

/// Refuses report paths that cannot be written, so that no campaign runs in vain. Creates no file.
pub fn check_paths(settings: &Settings) -> Result<()> {
    let output = &settings.output;
    let wanted = [
        (LCOV, output.coverage_formats.contains(&CoverageFormat::Lcov)),
        (HTML, output.coverage_formats.contains(&CoverageFormat::Html)),
        (REVERTS, output.revert_report),
    ];
    let names = wanted.into_iter().filter(|(_, wanted)| *wanted).map(|(name, _)| name);
    let coverage =
        output.coverage_dir.iter().cartesian_product(names).map(|(dir, name)| dir.join(name));
    let files = chain!(&output.json_report, &output.junit_report).cloned().chain(coverage);
    check_files(&files.collect_vec())?;
    output.reproducer_dir.iter().try_for_each(|dir| check_folder(dir).with_context(|| advice(dir)))
}

pub(super) fn check_files(files: &[PathBuf]) -> Result<()> {
    if let Some(twice) = files.iter().duplicates().next() {
        anyhow::bail!("two reports would go to {}; give each its own path", twice.display());
    }
    files.iter().try_for_each(|file| check_file(file).with_context(|| advice(file)))
}

fn advice(path: &Path) -> String {
    format!("cannot write reports to {}; choose another path", path.display())
}

/// Removes an earlier run's JSON and JUnit reports, which would pass for this run's if it ended
/// before writing its own. A link's target is emptied instead, so that the link stays valid.
/// A report may replace none of the run's `inputs`.
pub fn remove_previous(flags: &ReportFlags, inputs: &[PathBuf]) -> Result<()> {
    let paths = chain!(&flags.json_report, &flags.junit_report);
    let inputs = inputs.iter().flat_map(dunce::canonicalize).collect_vec();
    for report in paths.clone() {
        ensure!(
            !dunce::canonicalize(report).is_ok_and(|path| inputs.contains(&path)),
            "a report would replace {}, which this run reads; choose another path",
            report.display()
        );
    }
    for path in paths.filter(|path| path.is_file() && !is_stream(path)) {
        let removed = if path.is_symlink() { fs::write(path, "") } else { fs::remove_file(path) };
        if let Err(error) = removed {
            warn!("cannot remove the previous report {}: {error}", shown(path));
        }
    }
    Ok(())
}

/// Turns coverage reports off if their folder cannot be written, as in a read-only corpus.
pub fn drop_unwritable_coverage(output: &mut OutputSettings) {
    let is_wanted = output.revert_report || !output.coverage_formats.is_empty();
    if let Some(folder) = output.coverage_dir.as_ref().filter(|_| is_wanted)
        && let Err(error) = check_folder(folder)
    {
        let folder = shown(folder);
        warn!("there will be no coverage reports in {folder}: {error:#}; see --coverage-dir");
        output.coverage_dir = None;
    }
}

fn check_file(file: &Path) -> Result<()> {
    ensure!(!file.is_dir(), "it is a folder");
    if is_stream(file) { Ok(()) } else { check_folder(file.parent().unwrap_or(file)) }
}

fn check_folder(folder: &Path) -> Result<()> {
    let existing = folder.ancestors().find(|path| path.exists()).unwrap_or(folder);
    ensure!(existing.is_dir(), "{} is not a folder", existing.display());
    NamedTempFile::new_in(existing)?;
    Ok(())
}

/// Whether `path` is a pipe or a device, which must be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    own_stream(path).is_some() || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
}

/// The process's stdout or stderr, if `path` names one. If the shell has redirected the stream to a
/// file, opening `path` again would truncate that file.
fn own_stream(path: &Path) -> Option<Box<dyn Write>> {
    match path.to_str()? {
        "/dev/stdout" | "/dev/fd/1" => Some(Box::new(io::stdout())),
        "/dev/stderr" | "/dev/fd/2" => Some(Box::new(io::stderr())),
        _ => None,
    }
}

fn replace(path: &Path, content: &str) -> Result<()> {
    if let Some(mut stream) = own_stream(path) {
        return Ok(stream.write_all(content.as_bytes()).and_then(|()| stream.flush())?);
    }
    if is_stream(path) {
        return Ok(fs::write(path, content)?);
    }
    // Replace a symbolic link's target, and not the link.
    let target = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    Ok(write_atomically(&target, content.as_bytes(), Mode::Shared)?)
}

pub(super) fn save(what: &str, path: &Path, content: Result<String>) -> Result<()> {
    let written = content.and_then(|content| replace(path, &content));
    written.with_context(|| format!("cannot write the {what} report to {}", path.display()))?;
    info!("{ARROW}{} report(s) saved to: {}", what.to_lowercase(), shown(path));
    Ok(())
}

impl Report<'_> {
    /// Writes every report that `output` asks for, and the step summary under GitHub Actions.
    /// Returns the errors; one report's failure does not stop the others.
    #[must_use]
    pub fn write_all(&self, output: &OutputSettings) -> Vec<anyhow::Error> {
        let summary = github::runner_path("GITHUB_STEP_SUMMARY");
        let outcomes = chain!(
            output.json_report.iter().map(|path| save("JSON", path, json::render(self))),
            output.junit_report.iter().map(|path| save("JUnit", path, junit::render(self))),
            summary.into_iter().map(|path| self.append_summary(path)),
            output.reproducer_dir.iter().flat_map(|folder| foundry::write(self, folder)),
            output.coverage_dir.iter().flat_map(|folder| self.write_coverage(output, folder)),
        );
        outcomes.filter_map(Result::err).collect()
    }

    fn append_summary(&self, path: PathBuf) -> Result<()> {
        let file = OpenOptions::new().append(true).create(true).open(&path);
        file.and_then(|mut file| file.write_all(self.step_summary().as_bytes()))
            .with_context(|| format!("cannot write the step summary to {}", path.display()))
    }

    /// Writes the revert and coverage reports. A run that deployed nothing keeps the previous
    /// files.
    fn write_coverage(&self, output: &OutputSettings, folder: &Path) -> Vec<Result<()>> {
        let Some(cx) = &self.corpus_replays else { return Vec::new() };
        let mut outcomes = Vec::new();
        if output.revert_report {
            let path = folder.join(REVERTS);
            let content = reverts::render(&self.functions, &fs::read(&path).unwrap_or_default());
            outcomes.push(save("revert", &path, content));
        }
        if output.coverage_formats.is_empty() {
            return outcomes;
        }
        match coverage::measure(cx, &self.results.suites, self.diagnosis.blocks.as_ref(), output) {
            Ok(files) => outcomes.extend(output.coverage_formats.iter().map(|format| {
                let (what, name, content) = match format {
                    CoverageFormat::Lcov => ("LCOV", LCOV, lcov::render(&files)),
                    CoverageFormat::Html => ("HTML", HTML, html::render(self, &files)),
                };
                save(what, &folder.join(name), content)
            })),
            Err(error) if error.is::<Interrupted>() => warn!(
                "the coverage reports were not written, as replaying the corpus was cut short; a \
                 run on the same corpus with `--test-limit 1 --timeout 0` writes them"
            ),
            Err(error) => outcomes.push(Err(error.context("cannot measure the coverage"))),
        }
        outcomes
    }
}
