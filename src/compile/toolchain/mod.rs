//! Finds a solc that fits: a named one, an installed one, the official build, or npm's.

mod download;
mod installed;
mod npm;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use semver::Version;
use tracing::info;

pub(super) use self::installed::svm_compilers;
use super::pragma::Requirement;
use super::{cache, tool};

/// A compiler that answers `--version` and `--standard-json`.
#[derive(Clone, derive_more::Display)]
#[display("solc {version} ({})", path.display())]
pub(super) struct Solc {
    pub version: Version,
    pub path: PathBuf,
    /// The output of `--version`, which includes the commit. Empty if the version came from a path.
    banner: String,
}

/// An executable solc of this version, which is fetched if none is installed.
pub fn solc_executable(version: &Version) -> Result<PathBuf> {
    Ok(Solc::find(None, &Requirement::exactly(version, "requested"), Path::new("."))?.path)
}

impl Solc {
    /// The compiler that the user `named`, or else one that meets `requirement`. `folder` is where
    /// the compiler will run, since a version manager may choose a version by the working folder.
    pub(super) fn find(
        named: Option<&Path>,
        requirement: &Requirement,
        folder: &Path,
    ) -> Result<Self> {
        let store = cache::cache_dir()?.join("solc");
        if let Some(named) = named {
            let path = which::which(named).with_context(|| {
                format!(
                    "the compiler {} is no executable file; check MEDUSA_SOLC and the config",
                    named.display()
                )
            })?;
            return Self::at(path, &store, folder);
        }
        if let Some(solc) = installed::find(&store, requirement, folder)? {
            return Ok(solc);
        }
        let _lock = cache::lock(&store)?;
        // The previous holder of the lock may have installed a suitable compiler.
        if let Some(solc) = installed::find(&store, requirement, folder)? {
            return Ok(solc);
        }
        let mirror = std::env::var("MEDUSA_SOLC_MIRROR").unwrap_or(download::OFFICIAL.into());
        download::install(&mirror, &store, requirement).or_else(|error| {
            info!("No native solc ({error:#}); installing npm's build");
            npm::install(&store, requirement).with_context(|| {
                format!(
                    "found no solc for {requirement}; install one on PATH, name one in MEDUSA_SOLC, \
                     or install Node so that npm's build can be fetched"
                )
            })
        })
    }

    /// A compiler whose version is known from the folder that it was installed into.
    fn installed(version: Version, path: PathBuf) -> Self {
        Self { version, path, banner: String::new() }
    }

    /// The compiler at `path`. A compiler outside medusa's `store` is asked for its version on
    /// every run, because a version manager's shim stays the same file when it is switched to
    /// another compiler. A native solc answers within milliseconds.
    fn at(path: PathBuf, store: &Path, folder: &Path) -> Result<Self> {
        let home = path.parent().filter(|home| home.parent() == Some(store));
        if let Some(version) = home.and_then(|home| home.file_name()?.to_str()?.parse().ok()) {
            return Ok(Self::installed(version, path));
        }
        Self::ask(path, folder)
    }

    /// Runs `path --version` in `folder`.
    fn ask(path: PathBuf, folder: &Path) -> Result<Self> {
        let printed = tool::run(Command::new(&path).arg("--version").current_dir(folder), b"")?;
        let banner = String::from_utf8_lossy(&printed).trim().to_owned();
        let version = banner.split_once("Version: ").and_then(|(_, rest)| {
            rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.parse().ok()
        });
        let version = version.with_context(|| {
            format!("{} is not solc: --version gave `{banner}`", path.display())
        })?;
        Ok(Self { version, path, banner })
    }

    /// A hash that changes when the compiler does.
    pub(super) fn identity(&self) -> Result<String> {
        cache::key(&(cache::file_stamp(&self.path)?, &self.banner))
    }
}
