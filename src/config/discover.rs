//! Finds the config file when `--config` is not given.

use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

use super::{ProjectFlags, TestMode, forge, pointer};

const NAMES: [&str; 5] =
    ["medusa.yaml", "medusa.yml", "medusa.json", "echidna.yaml", "echidna.yml"];
/// Folders that hold no harness of the project's own.
const NOT_SOURCES: [&str; 5] = ["lib", "node_modules", "dependencies", "out", "cache"];

/// The project folder for a `target` that has no config.
pub(super) fn project_folder(target: &Path, cwd: &Path) -> PathBuf {
    match target.parent() {
        _ if target.is_dir() => target,
        Some(parent) if !target.starts_with(cwd) => parent,
        _ => cwd,
    }
    .to_owned()
}

/// The config for `target`: the one in its folder, or the nearest on the way up to `cwd`.
///
/// A Foundry project may hold Medusa or Echidna harnesses beside forge's suites. In that case the
/// flags and the named source decide, in [`means_forge`].
pub(super) fn config_file(target: &Path, cwd: &Path, flags: &ProjectFlags) -> Option<PathBuf> {
    let start = if target.is_dir() { target } else { target.parent()? };
    let forge_root = forge::project_root(start);
    let nearest = (start.ancestors())
        .take_while(|dir| *dir == start || dir.starts_with(cwd))
        .take_while(|dir| forge_root.as_ref().is_none_or(|root| dir.starts_with(root)))
        .flat_map(|dir| NAMES.map(|name| dir.join(name)))
        .find(|file| file.is_file());
    let pointer = nearest.clone().filter(|file| forge_root.is_some() && pointer::is_pointer(file));
    let nearest = nearest.filter(|_| pointer.is_none());
    match forge_root {
        Some(root) if means_forge(&root, target, flags, nearest.as_deref()) => {
            Some(pointer.unwrap_or_else(|| root.join(forge::CONFIG_FILE)))
        }
        _ => nearest,
    }
}

/// The Medusa or Echidna config in `folder` that `medusa init` converts into the file `out`.
pub(super) fn config_to_convert(folder: &Path, out: &Path) -> Option<PathBuf> {
    let mut files = NAMES.into_iter().map(|name| folder.join(name));
    files.find(|file| file != out && file.is_file() && !pointer::is_pointer(file))
}

/// Whether the command means forge's suites, rather than the `other` config or Medusa's defaults.
fn means_forge(root: &Path, target: &Path, flags: &ProjectFlags, other: Option<&Path>) -> bool {
    if flags.filter.any() {
        return true;
    }
    if let Some(mode) = flags.test_mode {
        return mode == TestMode::Foundry && other.is_none();
    }
    let file = match flags.contracts.first() {
        _ if !target.is_dir() => Some(target.to_owned()),
        Some(contract) => file_of(contract, root),
        None => None,
    };
    let Some(file) = file else { return other.is_none() };
    let text = source(&file);
    let has = |pattern| Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&text));
    let sets_up = has(r"function\s+setUp\s*\(");
    if let Some(other) = other {
        let name = file.file_prefix().unwrap_or_default().to_string_lossy();
        return sets_up && !source(other).contains(&*name);
    }
    let for_others = has(r"function\s+(echidna|property|fuzz|optimize)_");
    let for_forge = file.to_string_lossy().ends_with(".t.sol")
        || has(r"function\s+(invariant|statefulFuzz)|forge-std/(src/)?(Test|StdInvariant)\.sol");
    sets_up || for_forge && !for_others
}

fn source(file: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned()
}

/// The source file that declares `contract`, which is `Name` or `path:Name`.
fn file_of(contract: &str, root: &Path) -> Option<PathBuf> {
    if let Some((path, _)) = contract.rsplit_once(':') {
        return Some(root.join(path));
    }
    let declaration =
        Regex::new(&format!(r"(?mR)^\W*contract\s+{}\b", regex::escape(contract))).ok()?;
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() != 1 || !(name.starts_with('.') || NOT_SOURCES.contains(&&*name))
    });
    (entries.filter_map(Result::ok).map(walkdir::DirEntry::into_path))
        .filter(|path| path.extension().is_some_and(|extension| extension == "sol"))
        .find(|path| declaration.is_match(&source(path)))
}
