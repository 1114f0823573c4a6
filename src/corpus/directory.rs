//! Lists, loads and saves the sequence files of a corpus directory.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use alloy_primitives::{hex, keccak256};
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use super::file::{MAX_FILE_BYTES, SequenceFile, SkipReason};
use crate::fs::{Mode, staged};
use crate::harness::Plan;
use crate::sequence::{Resolver, SavedSequence, Step};

/// How much of the content's hash names a file.
const NAME_BYTES: usize = 12;

/// The folder of the sequences that the user writes.
const SEEDS: &str = "seeds";

/// Whether a file's name, in lower case, is that of a sequence.
type NameFilter = fn(&str) -> bool;

/// The folders in loading order. The first of each kind is ours, and the rest are the user's,
/// Medusa's and Echidna's.
const FOLDERS: [(SequenceKind, &str, NameFilter); 11] = [
    (SequenceKind::Failure, SequenceKind::Failure.folder(), is_json),
    (SequenceKind::Failure, "test_results", is_json),
    (SequenceKind::Failure, "reproducers", is_echidnas),
    (SequenceKind::Failure, "reproducers-unshrunk", is_echidnas),
    (SequenceKind::Failure, "reproducers-optimizations", is_echidnas),
    (SequenceKind::Sequence, SequenceKind::Sequence.folder(), is_json),
    (SequenceKind::Sequence, SEEDS, is_json),
    (SequenceKind::Sequence, "call_sequences", is_json),
    (SequenceKind::Sequence, "call_sequences/immutable", is_json),
    (SequenceKind::Sequence, "call_sequences/mutable", is_json),
    (SequenceKind::Sequence, "coverage", is_echidnas),
];

/// Why a sequence was kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SequenceKind {
    /// The sequence made a test fail, or reached an optimum.
    Failure,
    /// The sequence added coverage.
    Sequence,
}

/// A corpus directory, which any number of processes may use at once.
#[derive(Clone, Debug)]
pub struct CorpusDirectory {
    directory: PathBuf,
    /// The files that the first load found. Clones of this directory share the listing.
    listing: Arc<OnceLock<DirectoryListing>>,
}

/// The sequence files in loading order, and the folders that cannot be listed.
type DirectoryListing = (Vec<ListedFile>, Vec<SkippedFile>);

/// A sequence from the directory.
#[derive(Clone, Debug)]
pub struct StoredSequence {
    pub path: PathBuf,
    pub kind: SequenceKind,
    /// Whether the file is in `seeds/` or in another tool's folder, which must never be changed.
    pub imported: bool,
    /// Whether the file was written by hand.
    pub is_written: bool,
    /// The test that the sequence was saved for, if the file names one.
    pub test: Option<String>,
    /// See [`SavedSequence::full_run`].
    pub full_run: Option<String>,
    /// Whether a called function has gained parameters since, for which zeros are passed.
    pub carried_over: bool,
    /// The steps, resolved against the current contracts.
    pub steps: Vec<Step>,
}

/// What a directory holds.
#[derive(Debug)]
pub struct LoadedCorpus {
    /// Failures first. Within a kind, our own files come first, then by folder and file name.
    pub entries: Vec<StoredSequence>,
    /// The files that gave no sequence, and the folders that could not be listed.
    pub skipped: Vec<SkippedFile>,
}

/// A file that gave no sequence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkippedFile {
    /// The file, or the folder that could not be listed.
    pub path: PathBuf,
    /// The kind of sequence that the folder holds.
    pub kind: SequenceKind,
    /// The test that the file names, if the file could be parsed.
    pub test: Option<String>,
    pub cause: SkipReason,
}

impl SkippedFile {
    /// Whether the file was written by hand, or is in the folder for such files.
    pub fn is_written(&self) -> bool {
        matches!(self.cause, SkipReason::Written { .. }) || is_among_seeds(&self.path)
    }
}

fn is_among_seeds(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with(SEEDS))
}

impl SequenceKind {
    const fn folder(self) -> &'static str {
        match self {
            Self::Failure => "failures",
            Self::Sequence => "sequences",
        }
    }
}

impl CorpusDirectory {
    /// Uses `directory`, which is created by the first save.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into(), listing: Arc::default() }
    }

    /// The file that [`Self::save`] would write.
    pub fn path_of(&self, kind: SequenceKind, sequence: &SavedSequence) -> Result<PathBuf> {
        Ok(self.file_of(kind, sequence)?.0)
    }

    fn file_of(&self, kind: SequenceKind, sequence: &SavedSequence) -> Result<(PathBuf, Vec<u8>)> {
        let mut content = match kind {
            SequenceKind::Failure => serde_json::to_vec_pretty(sequence)?,
            SequenceKind::Sequence => serde_json::to_vec(sequence)?,
        };
        content.push(b'\n');
        ensure!(content.len() as u64 <= MAX_FILE_BYTES, "the sequence is {}", SkipReason::TooLarge);
        let name = hex::encode(&keccak256(&content)[..NAME_BYTES]) + ".json";
        Ok((self.directory.join(kind.folder()).join(name), content))
    }

    /// Writes a sequence under the hash of its content, all at once or not at all.
    pub fn save(&self, kind: SequenceKind, sequence: &SavedSequence) -> Result<PathBuf> {
        let (path, content) = self.file_of(kind, sequence)?;
        // Comparing content repairs a damaged file, and tolerates a concurrent writer of the file.
        let is_saved = || fs::read(&path).is_ok_and(|old| old == content);
        if !is_saved() {
            write_atomically(&path, &content, kind)
                .or_else(|error| if is_saved() { Ok(()) } else { Err(error) })
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(path)
    }

    /// Reads every sequence, and changes nothing on disk. With a `harness`, files that name another
    /// harness are ignored, and do not count as skipped.
    ///
    /// The listing and each file's harness are cached, so that a project with many campaigns does
    /// not read every file for each campaign.
    pub fn load(&self, resolver: &Resolver, harness: Option<&str>) -> LoadedCorpus {
        let (files, unlisted) = self.listing.get_or_init(|| self.files());
        let read = |listed: &ListedFile| {
            let file = SequenceFile::read(&listed.path).map_err(|it| listed.skipped(None, it))?;
            listed.harness.get_or_init(|| file.harness().map(str::to_owned));
            if listed.is_foreign_to(harness) {
                return Ok(None);
            }
            listed.resolve(&file, resolver).map(Some).map_err(|it| listed.skipped(file.test(), it))
        };
        let files = files.iter().filter(|it| !it.is_foreign_to(harness)).collect_vec();
        let results = files.par_iter().filter_map(|listed| read(listed).transpose());
        let (entries, skipped) = results.collect::<Vec<_>>().into_iter().partition_result();
        LoadedCorpus { entries, skipped: [unlisted.clone(), skipped].concat() }
    }

    /// The saved failures whose harness none of `plans` accepts, with their content.
    pub fn unclaimed_failures(&self, plans: &[Plan]) -> Vec<(PathBuf, SavedSequence)> {
        let (files, _) = self.listing.get_or_init(|| self.files());
        let failures = files.iter().filter(|it| it.kind == SequenceKind::Failure && !it.imported);
        Vec::from_iter(failures.filter_map(|listed| {
            let file = SequenceFile::read(&listed.path).ok()?;
            let name = file.harness()?;
            let is_claimed = plans.iter().any(|plan| plan.accepts_saved(Some(name)));
            Some((listed.path.clone(), file.saved().filter(|_| !is_claimed)?.clone()))
        }))
    }

    pub(super) fn files(&self) -> DirectoryListing {
        let (mut files, mut unlisted) = (Vec::new(), Vec::new());
        for (kind, name, filter) in FOLDERS {
            let (folder, imported) = (self.directory.join(name), name != kind.folder());
            let listed = |path| ListedFile { path, kind, imported, harness: OnceLock::new() };
            match list(&folder, filter).map_err(|it| SkipReason::Unreadable(it.to_string())) {
                Ok(paths) => files.extend(paths.into_iter().map(listed)),
                Err(cause) => unlisted.push(listed(folder).skipped(None, cause)),
            }
        }
        (files, unlisted)
    }
}

#[derive(Debug)]
pub(super) struct ListedFile {
    pub path: PathBuf,
    kind: SequenceKind,
    pub imported: bool,
    /// The harness that the file names, set when the file is first read.
    harness: OnceLock<Option<String>>,
}

impl ListedFile {
    /// Whether the file is known to belong to another harness. A failure or a seed belongs to every campaign
    /// of its suite, since the suite's tests may have been regrouped since it was saved.
    fn is_foreign_to(&self, harness: Option<&str>) -> bool {
        let named = self.harness.get().and_then(Option::as_deref);
        named.zip(harness).is_some_and(|(named, harness)| match self.kind {
            SequenceKind::Sequence if !(self.imported && is_among_seeds(&self.path)) => {
                named != harness
            }
            _ => !Plan::is_same_campaign(named, harness),
        })
    }

    /// The entry for this file, given its content.
    pub fn resolve(
        &self,
        file: &SequenceFile,
        resolver: &Resolver,
    ) -> Result<StoredSequence, SkipReason> {
        let steps = file.resolve(resolver)?;
        let saved = file.saved().into_iter().flat_map(SavedSequence::functions).flatten();
        let today = steps.iter().filter_map(Step::call).map(|it| &resolver.catalog()[it.function]);
        Ok(StoredSequence {
            path: self.path.clone(),
            kind: self.kind,
            imported: self.imported,
            is_written: file.is_written(),
            test: file.test().map(str::to_owned),
            full_run: file.saved().and_then(|saved| saved.full_run.clone()),
            carried_over: saved.zip(today).any(|((_, old), new)| old != new.signature),
            steps,
        })
    }

    fn skipped(&self, test: Option<&str>, cause: SkipReason) -> SkippedFile {
        let test = test.map(str::to_owned);
        SkippedFile { path: self.path.clone(), kind: self.kind, test, cause }
    }
}

fn is_json(name: &str) -> bool {
    name.ends_with(".json")
}

/// Echidna loads files of any name. Its folders may also hold hidden files, and the coverage
/// reports and Foundry tests of any of the three tools.
fn is_echidnas(name: &str) -> bool {
    let starts = [".", "covered.", "revert_report."];
    let ends = [".html", ".info", ".lcov", ".sol"];
    !starts.iter().any(|it| name.starts_with(it)) && !ends.iter().any(|it| name.ends_with(it))
}

/// The regular files of a folder whose names pass `filter`, sorted.
fn list(folder: &Path, filter: NameFilter) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        filter(&path.file_name().unwrap_or_default().to_string_lossy().to_lowercase())
            && path.is_file()
    });
    paths.sort_unstable();
    Ok(paths)
}

fn write_atomically(path: &Path, content: &[u8], kind: SequenceKind) -> io::Result<()> {
    let file = staged(path, content, Mode::Shared)?;
    if kind == SequenceKind::Failure {
        file.as_file().sync_all()?;
    }
    file.persist(path)?;
    Ok(())
}
