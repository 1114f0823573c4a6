//! Chooses the files to compile: the harness and its imports, where the harness is known.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use regex::Regex;
use walkdir::WalkDir;

use super::Project;
use super::declarations::contracts_in;
use super::imports::unit_name;
use super::outline::without_comments;
use super::reproducers::is_reproducer;
use crate::config::{Predeploy, Settings};

/// Matches a call such as `vm.getCode("Name")`, which uses an artifact without importing it. Group
/// 1 is set if the match is a declaration instead; group 2 is the name, if that is a literal.
static ARTIFACT_USE: LazyLock<Regex> = LazyLock::new(|| {
    let names = concat!(
        r"\.get(?:Code|DeployedCode|Selectors)|deployCode(?:To)?|(?:target|exclude)Artifact",
        "|targetArtifactSelector|targetInterface"
    );
    Regex::new(&format!(r#"(function +)?(?:{names})\([[:space:]]*(?:["']([^"']*)["'])?"#))
        .expect("a valid pattern")
});

/// Whether `path` names a Solidity or Vyper file.
pub(crate) fn is_source(path: &Path) -> bool {
    is_solidity(path) || is_vyper(path)
}

pub(super) fn is_solidity(path: &Path) -> bool {
    has_extension(path, "sol")
}

pub(super) fn is_vyper(path: &Path) -> bool {
    has_extension(path, "vy")
}

pub(super) fn is_yul(path: &Path) -> bool {
    has_extension(path, "yul")
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension))
}

/// The `wanted` files below `folders`, relative to `root`. `node_modules`, generated reproducers,
/// and paths for which `foreign` is true are left out.
pub(super) fn source_files(
    root: &Path,
    folders: impl IntoIterator<Item = PathBuf>,
    wanted: impl Fn(&Path) -> bool,
    foreign: impl Fn(&Path) -> bool,
) -> Vec<String> {
    let entries = folders.into_iter().flat_map(|folder| {
        WalkDir::new(folder).follow_links(true).into_iter().filter_entry(|entry| {
            entry.depth() == 0 || entry.file_name() != "node_modules" && !foreign(entry.path())
        })
    });
    let paths = entries.flatten().map(|entry| entry.into_path());
    let files = paths.filter(|path| wanted(path) && path.is_file() && !is_reproducer(path));
    files.map(|file| unit_name(root, &file)).sorted().dedup().collect()
}

/// Builds as few of a project's sorted `files` as the run needs, through `build`.
pub(super) fn build_needed(
    settings: &Settings,
    root: &Path,
    target: &Path,
    files: &[String],
    build: impl Fn(&[String]) -> Result<Project>,
) -> Result<Project> {
    let mut roots = if target.is_file() {
        vec![unit_name(root, target)]
    } else {
        harness_files(settings, root, target, files)?
    };
    let project = build(&roots)?;

    let known = roots.len();
    if names_unbuilt_artifact(&project) {
        roots.extend_from_slice(files);
    } else {
        let missing = missing_contracts(settings, &project);
        if !missing.is_empty() {
            roots.extend(declaring(root, files, |name| missing.iter().any(|m| bare(m) == name)));
        }
    }
    let roots = roots.into_iter().sorted().dedup().collect_vec();
    let project = if roots.len() == known { project } else { build(&roots)? };
    if settings.rules().has_suites {
        // `--contract` only filters suites, so a misspelt name would otherwise go unreported.
        for name in missing_contracts(settings, &project) {
            project.find(name).context("--contract")?;
        }
    }
    Ok(project.with_report_paths(root, settings))
}

fn harness_files(
    settings: &Settings,
    root: &Path,
    folder: &Path,
    files: &[String],
) -> Result<Vec<String>> {
    let mut files = files.to_vec();
    if folder != root && !root.starts_with(folder) {
        files.retain(|file| root.join(file).starts_with(folder));
    }
    ensure!(
        !files.is_empty(),
        "there are no Solidity files in {}; name a source file or a project's folder as the target",
        folder.display()
    );

    let targets = &settings.deploy.targets;
    if !targets.is_empty() {
        let declared = targets.iter().map(|target| {
            let wanted = bare(target.name.as_ref()?);
            Some(declaring(root, &files, |name| name == wanted)).filter(|found| !found.is_empty())
        });
        let declared: Option<Vec<_>> = declared.collect();
        return Ok(declared.map_or(files, |it| it.into_iter().kmerge().dedup().collect()));
    }
    if !settings.rules().has_suites {
        return Ok(files);
    }

    let filter = &settings.tests.filter;
    files.retain(|file| filter.admits_path(root, file));
    ensure!(!files.is_empty(), "no source file passes --match-path and --no-match-path");
    if filter.contract.is_some() || filter.not_contract.is_some() {
        files = declaring(root, &files, |name| filter.admits_contract(name));
        ensure!(!files.is_empty(), "no contract passes --match-contract and --no-match-contract");
    }
    Ok(files)
}

/// The contracts that the settings deploy by name, and that `project` lacks.
fn missing_contracts<'a>(settings: &'a Settings, project: &Project) -> Vec<&'a String> {
    let deploy = &settings.deploy;
    let predeploys = deploy.predeploys.iter().filter_map(Predeploy::contract);
    let targets = deploy.targets.iter().filter_map(|target| target.name.as_ref());
    let named = targets.chain(predeploys).chain(deploy.genesis_contracts.iter().map(|it| &it.1));
    named.filter(|name| project.matching(name).is_empty()).collect()
}

fn bare(name: &str) -> &str {
    name.rsplit_once(':').map_or(name, |(_, bare)| bare)
}

/// The files that declare a wanted contract. An unreadable file is included, so that compiling it
/// reports the error.
fn declaring(root: &Path, files: &[String], wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let declares = |names: Vec<String>| names.iter().any(|it| wanted(it));
    let found = files.iter().filter(|file| contracts_in(&root.join(file)).map_or(true, declares));
    found.cloned().collect()
}

/// Whether a source may ask a cheatcode for an artifact that is not in `project`.
fn names_unbuilt_artifact(project: &Project) -> bool {
    // forge-std only passes on the names that its callers give.
    let sources = project.sources.iter().filter(|source| !source.path.contains("forge-std"));
    sources.filter(|source| ARTIFACT_USE.is_match(&source.text)).any(|source| {
        let code = without_comments(&source.text);
        let mut calls = ARTIFACT_USE.captures_iter(&code).filter(|call| call.get(1).is_none());
        calls.any(|call| call.get(2).is_none_or(|name| project.matching(name.as_str()).is_empty()))
    })
}
