//! Tells whether a project declares a contract that a run has not compiled.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use itertools::Itertools;
use walkdir::WalkDir;

use super::Project;
use super::outline::{SourceOutline, read_source};
use super::selection::{is_solidity, is_source};
use crate::config::Settings;

/// The contracts that a project's source files declare. The files are read on first use.
pub struct Declarations {
    folders: [PathBuf; 2],
    /// By name: how many files declare such a contract.
    counts: OnceLock<HashMap<String, usize>>,
}

impl Declarations {
    /// Covers the project's folder and the folder of the compilation target.
    pub fn new(settings: &Settings) -> Self {
        let target = &settings.compile.target;
        let folder = target.parent().filter(|_| target.is_file()).unwrap_or(target);
        Self { folders: [settings.root.clone(), folder.to_owned()], counts: OnceLock::new() }
    }

    /// Whether more files declare a contract called `name` than `project` has compiled.
    pub fn has_uncompiled(&self, name: &str, project: &Project) -> bool {
        let counts = self.counts.get_or_init(|| {
            let entries = self.folders.iter().flat_map(|it| WalkDir::new(it).follow_links(true));
            let sources = entries.flatten().filter(|it| is_source(it.path()));
            let files = sources.flat_map(|it| dunce::canonicalize(it.path())).unique();
            files.flat_map(|file| contracts_in(&file).unwrap_or_default()).counts()
        });
        let compiled = project.artifacts.iter().filter(|artifact| artifact.name == name);
        counts.get(name).is_some_and(|&count| count > compiled.unique_by(|it| it.source).count())
    }
}

/// The contracts that a source file declares. A Vyper or Yul file is one contract, named after the
/// file.
pub(super) fn contracts_in(file: &Path) -> Result<Vec<String>> {
    if !is_solidity(file) {
        return Ok(Vec::from_iter(file.file_stem().map(|it| it.to_string_lossy().into_owned())));
    }
    read_source(file).map(|text| SourceOutline::of(&text).contracts)
}
