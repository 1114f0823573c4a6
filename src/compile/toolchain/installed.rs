//! The compilers that are already on this machine.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use anyhow::Result;
use semver::Version;

use super::{Solc, download, npm};
use crate::compile::pragma::Requirement;

/// The first fit from PATH, svm, solc-select and our own `store`.
pub(super) fn find(store: &Path, requirement: &Requirement) -> Result<Option<Solc>> {
    if let Some(solc) = on_path().filter(|solc| requirement.allows(&solc.version)) {
        return Ok(Some(solc));
    }
    let best = |folder: PathBuf, executable: &dyn Fn(&Path, &Version) -> PathBuf| {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let compilers = entries.filter_map(|entry| {
            let version = entry.file_name().to_str()?.trim_start_matches("solc-").parse().ok()?;
            let path = executable(&entry.path(), &version);
            path.is_file().then_some((version, path))
        });
        requirement.pick(compilers).map(|(version, path)| Solc { version, path })
    };
    let svm = [
        dirs::home_dir().map(|home| home.join(".svm")),
        dirs::data_dir().map(|data| data.join("svm")),
    ];
    let solc_select = solc_select_homes().map(|home| home.join("artifacts"));
    let native = (svm.into_iter().flatten().chain(solc_select))
        .find_map(|folder| best(folder, &|folder, version| folder.join(format!("solc-{version}"))))
        .or_else(|| best(store.into(), &|folder, _| download::executable(folder)));
    if native.is_some() {
        return Ok(native);
    }
    let Some(solc) = best(store.into(), &|folder, _| npm::manifest(folder)) else {
        return Ok(None);
    };
    npm::launcher(store, solc.version).map(Some)
}

/// The `solc` on PATH. solc-select's stand-in, which comes with crytic-compile, is never run: even
/// for `--version` it may try a download, and it waits long where there is no network.
fn on_path() -> Option<Solc> {
    let path = which::which("solc").ok()?;
    if !path.with_file_name(format!("solc-select{EXE_SUFFIX}")).is_file() {
        return Solc::at(path).ok();
    }
    let version: Version = solc_select_choice()?.trim().parse().ok()?;
    let file = format!("artifacts/solc-{version}/solc-{version}");
    let path = solc_select_homes().map(|home| home.join(&file)).find(|path| path.is_file())?;
    Some(Solc { version, path })
}

fn solc_select_homes() -> impl Iterator<Item = PathBuf> {
    let homes = [std::env::var_os("VIRTUAL_ENV").map(PathBuf::from), dirs::home_dir()];
    homes.into_iter().flatten().map(|home| home.join(".solc-select"))
}

/// The version that solc-select's `solc` runs.
pub(super) fn solc_select_choice() -> Option<String> {
    let global = |home: PathBuf| std::fs::read_to_string(home.join("global-version")).ok();
    std::env::var("SOLC_VERSION").ok().or_else(|| solc_select_homes().find_map(global))
}
