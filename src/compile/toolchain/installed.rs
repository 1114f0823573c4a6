//! The compilers that are already on this machine.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use semver::Version;

use super::{Solc, download, npm};
use crate::compile::pragma::Requirement;

/// The first suitable compiler from PATH, svm, solc-select and medusa's `store`, in that order.
/// `folder` is where the compiler will run.
pub(super) fn find(store: &Path, requirement: &Requirement, folder: &Path) -> Result<Option<Solc>> {
    if let Some(solc) = on_path(store, folder).filter(|solc| requirement.allows(&solc.version)) {
        return Ok(Some(solc));
    }
    let solc_select = solc_select_homes().map(|home| home.join("artifacts"));
    let native = (svm_homes().chain(solc_select))
        .find_map(|home| requirement.pick(list(&home, svm_file)))
        .or_else(|| requirement.pick(list(store, |folder, _| download::executable(folder))));
    if let Some((version, path)) = native {
        return Ok(Some(Solc::installed(version, path)));
    }
    let package = requirement.pick(list(store, |folder, _| npm::manifest(folder)));
    package.map(|(version, _)| npm::launcher(store, version)).transpose()
}

/// The compilers that forge chooses among when the project pins none.
pub fn svm_compilers() -> Vec<PathBuf> {
    svm_homes().flat_map(|home| list(&home, svm_file)).map(|(_, path)| path).sorted().collect()
}

/// The compilers in `home`, which has a folder for each version. `file` gives a compiler's path
/// from its folder.
fn list(home: &Path, file: fn(&Path, &Version) -> PathBuf) -> Vec<(Version, PathBuf)> {
    let entries = std::fs::read_dir(home).into_iter().flatten().flatten();
    Vec::from_iter(entries.filter_map(|entry| {
        let version = entry.file_name().to_str()?.trim_start_matches("solc-").parse().ok()?;
        let path = file(&entry.path(), &version);
        path.is_file().then_some((version, path))
    }))
}

fn svm_homes() -> impl Iterator<Item = PathBuf> {
    let old = dirs::home_dir().map(|home| home.join(".svm"));
    old.into_iter().chain(dirs::data_dir().map(|data| data.join("svm")))
}

/// The executable in a version's folder, as svm and solc-select name it.
fn svm_file(folder: &Path, version: &Version) -> PathBuf {
    folder.join(format!("solc-{version}"))
}

/// The `solc` on PATH. solc-select's shim, which crytic-compile installs, is resolved without
/// running it: even `--version` may start a download, which hangs where there is no network.
fn on_path(store: &Path, folder: &Path) -> Option<Solc> {
    let path = which::which("solc").ok()?;
    if !path.with_file_name(format!("solc-select{EXE_SUFFIX}")).is_file() {
        return Solc::at(path, store, folder).ok();
    }
    let global = |home: PathBuf| std::fs::read_to_string(home.join("global-version")).ok();
    let chosen =
        std::env::var("SOLC_VERSION").ok().or_else(|| solc_select_homes().find_map(global));
    let version: Version = chosen?.trim().parse().ok()?;
    let file = format!("artifacts/solc-{version}/solc-{version}");
    let path = solc_select_homes().map(|home| home.join(&file)).find(|path| path.is_file())?;
    Some(Solc::installed(version, path))
}

fn solc_select_homes() -> impl Iterator<Item = PathBuf> {
    let homes = [std::env::var_os("VIRTUAL_ENV").map(PathBuf::from), dirs::home_dir()];
    homes.into_iter().flatten().map(|home| home.join(".solc-select"))
}
