//! Installs npm's JavaScript build of solc, behind a launcher that acts like the native one.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use semver::Version;

use super::Solc;
use crate::compile::pragma::Requirement;
use crate::compile::{cache, tool};
use crate::fs::Mode;

const LAUNCHER: &str = include_str!("launcher.cjs");
/// Windows has no `#!` lines.
const WINDOWS_LAUNCHER: &str = "@node \"%~dp0launcher.cjs\" %*\r\n";

/// The file whose presence in a version's folder means that the package is installed.
pub(super) fn manifest(folder: &Path) -> PathBuf {
    folder.join("node_modules/solc/package.json")
}

/// Installs the best release that meets `requirement`. The caller must hold the lock on `store`.
pub(super) fn install(store: &Path, requirement: &Requirement) -> Result<Solc> {
    let program = which::which("npm").context("npm is not on PATH")?;
    let staging = tempfile::tempdir_in(store)?;
    std::fs::write(staging.path().join("package.json"), "{}")?;
    let npm = |args: &[&str]| {
        let mut command = Command::new(&program);
        // By default npm retries for over a minute when there is no network.
        command.args(args).args(["--fetch-retries=1", "--fetch-retry-mintimeout=1000"]);
        tool::run(command.current_dir(&staging), b"")
    };

    let versions: Vec<Version> =
        serde_json::from_slice(&npm(&["view", "solc", "versions", "--json"])?)?;
    let releases = versions.into_iter().filter(|version| version.pre.is_empty());
    let (version, ()) = requirement
        .pick(releases.map(|version| (version, ())))
        .context("no release on npm fits")?;
    npm(&["install", "--ignore-scripts", "--no-audit", "--no-fund", &format!("solc@{version}")])?;

    let folder = store.join(version.to_string());
    let modules = folder.join("node_modules");
    std::fs::create_dir_all(&folder)?;
    if modules.exists() {
        std::fs::remove_dir_all(&modules)?;
    }
    std::fs::rename(staging.path().join("node_modules"), modules)?;
    launcher(store, version)
}

/// Puts the current launcher beside an installed package.
pub(super) fn launcher(store: &Path, version: Version) -> Result<Solc> {
    let place = |name: &str, text: &str| {
        let path = store.join(version.to_string()).join(name);
        if !std::fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            cache::write(&path, text.as_bytes(), Mode::Executable)?;
        }
        anyhow::Ok(path)
    };
    let script = place("launcher.cjs", &LAUNCHER.replace('\r', ""))?;
    let path = if cfg!(windows) { place("launcher.cmd", WINDOWS_LAUNCHER)? } else { script };
    Ok(Solc::installed(version, path))
}
