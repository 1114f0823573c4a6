//! Finds a solc that fits: a named one, an installed one, the official build, or npm's.

mod download;
mod installed;
mod npm;

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use semver::Version;
use tracing::info;

use super::cache::{self, Entry};
use super::pragma::Requirement;
use super::tool;

/// A compiler that answers `--version` and `--standard-json`.
pub(super) struct Solc {
    pub version: Version,
    pub path: PathBuf,
}

/// An executable solc of this version, which is fetched if none is installed.
pub fn solc_executable(version: &Version) -> Result<PathBuf> {
    Ok(Solc::find(None, &Requirement::exactly(version, "requested"))?.path)
}

impl Solc {
    /// The compiler that the user `named`, or else one that meets `requirement`.
    pub(super) fn find(named: Option<&Path>, requirement: &Requirement) -> Result<Self> {
        if let Some(named) = named {
            let path = which::which(named).with_context(|| {
                format!(
                    "the compiler {} is no executable file; check MEDUSA_SOLC and the config",
                    named.display()
                )
            })?;
            return Self::at(path);
        }
        let store = cache::cache_dir()?.join("solc");
        if let Some(solc) = installed::find(&store, requirement)? {
            return Ok(solc);
        }
        let _lock = cache::lock(&store)?;
        // The process that held the lock may have fetched what we need.
        if let Some(solc) = installed::find(&store, requirement)? {
            return Ok(solc);
        }
        download::install(&download::mirror(), &store, requirement).or_else(|error| {
            info!("No native solc ({error:#}); installing npm's build");
            npm::install(&store, requirement).with_context(|| {
                format!(
                    "found no solc for {requirement}; install one on PATH, name one in MEDUSA_SOLC, \
                     or install Node so that npm's build can be fetched"
                )
            })
        })
    }

    /// The compiler at `path`, which is asked for its version only once.
    fn at(path: PathBuf) -> Result<Self> {
        let entry = Entry::new(&("version", identity(&path)?))?;
        let version = match entry.load() {
            Some(version) => version,
            None => ask_version(&path).inspect(|version| entry.store(version))?,
        };
        Ok(Self { version, path })
    }

    /// A hash that changes when the compiler does.
    pub(super) fn identity(&self) -> Result<String> {
        identity(&self.path)
    }
}

impl fmt::Display for Solc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "solc {} ({})", self.version, self.path.display())
    }
}

fn identity(path: &Path) -> Result<String> {
    let file =
        dunce::canonicalize(path).with_context(|| format!("cannot open {}", path.display()))?;
    let metadata = file.metadata()?;
    let age = metadata.modified()?.duration_since(std::time::UNIX_EPOCH).ok();
    cache::key(&(file.to_string_lossy(), metadata.len(), age, installed::solc_select_choice()))
}

fn ask_version(path: &Path) -> Result<Version> {
    let printed = tool::run(Command::new(path).arg("--version"), b"")?;
    let printed = String::from_utf8_lossy(&printed);
    let version = printed.split_once("Version: ").and_then(|(_, rest)| {
        rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.parse().ok()
    });
    version.with_context(|| {
        format!("{} is not solc: --version gave `{}`", path.display(), printed.trim())
    })
}
