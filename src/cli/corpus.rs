//! `medusa corpus`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::to_string_pretty;
use tracing::warn;

use super::Exit;
use super::logging::Log;
use crate::config::{DisplayFlags, Overrides, ProjectFlags};
use crate::corpus::{CorpusLoader, HarnessCorpus, Inventory};
use crate::report::{CorpusDiff, CorpusStats, Removal};

#[derive(Subcommand)]
pub(super) enum CorpusCommand {
    /// Count sequences, their lengths and the calls to each function.
    Stats(CorpusFlags),
    /// List the lines and branches that one corpus reaches and another does not.
    Diff {
        /// A corpus directory
        left: PathBuf,
        /// Another [default: the project's]
        right: Option<PathBuf>,
        #[command(flatten)]
        flags: CorpusFlags,
    },
    /// List the sequences that add no coverage, and remove them with --apply.
    Prune(RemovalArgs),
    /// List the files that no longer fit the contracts, and remove them with --apply.
    Clean(RemovalArgs),
}

#[derive(Args)]
pub(super) struct CorpusFlags {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    display: DisplayFlags,
}

#[derive(Args)]
pub(super) struct RemovalArgs {
    /// Remove the files
    #[arg(long)]
    apply: bool,
    /// Only list them, which is the default
    #[arg(long, conflicts_with = "apply")]
    dry_run: bool,
    #[command(flatten)]
    flags: CorpusFlags,
}

pub(super) fn run(command: CorpusCommand, log: &Log) -> Result<Exit> {
    match command {
        CorpusCommand::Stats(flags) => {
            let (mut loader, directory) = flags.open(None, log)?;
            let stats = CorpusStats::new(&loader.inventory(&directory)?)?;
            flags.print(&stats, CorpusStats::text, log)
        }
        CorpusCommand::Diff { left, right, flags } => {
            let (mut loader, right) = flags.open(right, log)?;
            let directories = [left, right];
            let [left, right] = directories.each_ref().map(|directory| {
                let inventory = loader.inventory(directory)?;
                for (cause, count) in inventory.unusable.iter().counts_by(|it| &it.cause) {
                    warn!("skipped {count} file(s) in {}: {cause}", directory.display());
                }
                anyhow::Ok(inventory)
            });
            flags.print(&CorpusDiff::new(&directories, &left?, &right?)?, CorpusDiff::text, log)
        }
        CorpusCommand::Prune(removal) => removal.run(log, |inventory| {
            let analyses: Result<Vec<_>> =
                inventory.corpora.par_iter().map(HarnessCorpus::analyze).collect();
            let redundant = analyses?.into_iter().flat_map(|analysis| analysis.redundant);
            Ok(redundant.map(|path| (path, "adds no coverage".to_owned())).collect())
        }),
        CorpusCommand::Clean(removal) => removal.run(log, |inventory| {
            let stale = inventory.unusable.iter().filter(|it| it.is_stale);
            Ok(stale.map(|it| (it.path.clone(), it.cause.clone())).collect())
        }),
    }
}

impl CorpusFlags {
    /// The compiled project, and `directory` or else the project's corpus directory.
    fn open(&self, directory: Option<PathBuf>, log: &Log) -> Result<(CorpusLoader, PathBuf)> {
        let overrides = Overrides { display: self.display.clone(), ..self.project.clone().into() };
        let settings = log.load_settings(&overrides)?;
        let directory = directory.or(settings.campaign.corpus_dir.clone());
        let directory =
            directory.context("the project has no corpus directory; add --corpus-dir")?;
        Ok((CorpusLoader::new(&settings)?, directory))
    }

    fn print<T: Serialize>(&self, report: &T, text: fn(&T) -> String, log: &Log) -> Result<Exit> {
        let output = if self.json { to_string_pretty(report)? + "\n" } else { text(report) };
        log.print(&output);
        Ok(Exit::Passed)
    }
}

impl RemovalArgs {
    /// Lists the files that `choose` returns with their causes, and removes them with `--apply`.
    fn run(
        &self,
        log: &Log,
        choose: impl FnOnce(&Inventory) -> Result<Vec<(PathBuf, String)>>,
    ) -> Result<Exit> {
        let (mut loader, directory) = self.flags.open(None, log)?;
        let inventory = loader.inventory(&directory)?;
        let (mut files, mut exit) = (choose(&inventory)?, Exit::Passed);
        if self.apply {
            files.retain(|(path, _)| {
                let removed = std::fs::remove_file(path);
                let removed = removed.with_context(|| format!("cannot remove {}", path.display()));
                removed.map_err(|error| exit = Exit::of_error(&error)).is_ok()
            });
        }
        self.flags.print(&Removal::new(&inventory, files, self.apply), Removal::text, log)?;
        Ok(exit)
    }
}
