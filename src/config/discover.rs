//! Finds the config that a command means, when it names none.

use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

use super::{ProjectFlags, TestMode, forge};

const NAMES: [&str; 5] =
    ["medusa.yaml", "medusa.yml", "medusa.json", "echidna.yaml", "echidna.yml"];
/// Folders that hold no harness of the project's own.
const NOT_SOURCES: [&str; 5] = ["lib", "node_modules", "dependencies", "out", "cache"];

/// The folder of the project that `target` belongs to, where no config says.
pub(super) fn project_folder(target: &Path, cwd: &Path) -> PathBuf {
    match target.parent() {
        _ if target.is_dir() => target,
        Some(parent) if !target.starts_with(cwd) => parent,
        _ => cwd,
    }
    .to_owned()
}

/// The config for `target`: in its folder, or the nearest one on the way up to `cwd`.
pub(super) fn config_file(target: &Path, cwd: &Path, flags: &ProjectFlags) -> Option<PathBuf> {
    let start = if target.is_dir() { target } else { target.parent()? };
    for folder in start.ancestors().take_while(|dir| *dir == start || dir.starts_with(cwd)) {
        if let Some(file) = NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file()) {
            return Some(file);
        }
        if folder.join(forge::CONFIG_FILE).is_file() {
            break;
        }
    }
    let root = forge::project_root(start)?;
    means_forge_tests(&root, target, flags).then(|| root.join(forge::CONFIG_FILE))
}

/// A Foundry project may also hold harnesses written for Medusa or Echidna, which forge cannot run.
fn means_forge_tests(root: &Path, target: &Path, flags: &ProjectFlags) -> bool {
    if let Some(mode) = flags.test_mode {
        return mode == TestMode::Foundry;
    }
    if flags.filter.any() {
        return true;
    }
    let file = match flags.contracts.first() {
        _ if !target.is_dir() => Some(target.to_owned()),
        Some(contract) => file_of(contract, root),
        None => None,
    };
    file.is_none_or(|file| is_forge_suite(&file))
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
        Regex::new(&format!(r"(?m)^\W*contract\s+{}\b", regex::escape(contract))).ok()?;
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() != 1 || !(name.starts_with('.') || NOT_SOURCES.contains(&&*name))
    });
    (entries.filter_map(Result::ok).map(walkdir::DirEntry::into_path))
        .filter(|path| path.extension().is_some_and(|extension| extension == "sol"))
        .find(|path| declaration.is_match(&source(path)))
}

fn is_forge_suite(file: &Path) -> bool {
    let text = source(file);
    let has = |pattern| Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&text));
    let for_others = has(r"function\s+(echidna|property|fuzz|optimize)_");
    let for_forge = file.to_string_lossy().ends_with(".t.sol")
        || has(r"function\s+(invariant|statefulFuzz)|forge-std/(src/)?(Test|StdInvariant)\.sol");
    has(r"function\s+setUp\s*\(") || for_forge && !for_others
}
