//! Generates the files that `medusa init` writes.
//!
//! [`propose`] turns the settings of an existing config, or the defaults, into a config, its schema,
//! and a starter harness if one is wanted. The project may be compiled and deployed to find its
//! harnesses, but the caller writes the files.

mod deployment;
mod handlers;
mod scaffold;
mod set_up;
mod standards;
mod types;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::{Value, json};
use tracing::{info, warn};
use walkdir::WalkDir;

pub use self::scaffold::Scaffold;
use crate::compile::is_source;
use crate::config::{self, POINTER_KEY, Settings, Target, forge};
use crate::harness::{self, Build, Candidates, DEPENDENCY_FOLDERS, Extensions};

const SCHEMA_FILE: &str = "medusa.schema.json";
const EXAMPLE: &str = include_str!("solidity/Example.sol");

/// A file to be written, at an absolute path.
pub struct NewFile {
    pub path: PathBuf,
    pub text: String,
}

/// The files that `medusa init` would write.
#[derive(Default)]
pub struct Proposal {
    /// The content of the config.
    pub config: String,
    /// The JSON Schema, if the config refers to one.
    pub schema: Option<NewFile>,
    /// The files of a new harness. The first is named after its contract.
    pub harness: Vec<NewFile>,
}

/// Generates a config for the absolute path `out`, from the `settings` of the config to convert or
/// from the defaults. With `scaffold`, the config tests a new harness.
pub fn propose(mut settings: Settings, out: &Path, scaffold: Option<Scaffold>) -> Result<Proposal> {
    let folder = out.parent().context("--out must name a file")?;
    let is_new = settings.config_file.is_none();
    let is_foundry = forge::project_root(&settings.compile.target).is_some();
    let mut proposal = Proposal::default();
    if let Some(scaffold @ Scaffold { contract, from }) = scaffold {
        settings.deploy.targets = [contract].into_iter().chain(from).map(Target::named).collect();
        let build = Build::compile(&settings)?;
        proposal.harness = scaffold::files(&settings, &build, scaffold)?.into();
        // The old config's function lists, prefixes and delays describe the old harness.
        let Settings { calls, tests, .. } = &mut settings;
        let defaults = Settings::defaults(folder);
        (calls.allow, calls.deny, calls.weights) = Default::default();
        calls.max_time_delay = defaults.calls.max_time_delay;
        calls.max_block_delay = defaults.calls.max_block_delay;
        tests.property_prefixes = defaults.tests.property_prefixes;
        (tests.properties, tests.assertions, calls.attacker) = (true, true, true);
        if scaffold::hides_assertions(&build, contract)? {
            info!(
                "Before solc 0.8 a failed assert shows only in a direct call, so testAllContracts is on"
            );
            (tests.all_contracts, calls.deployed_contracts) = (true, true);
        }
    } else if settings.deploy.targets.iter().all(|target| target.name.is_none()) {
        let may_hide_suites = is_new && is_foundry;
        match has_sources(&settings.compile.target).then(|| Build::compile(&settings)) {
            Some(Ok(build)) => {
                let candidates = Candidates::new(&settings, &build);
                if may_hide_suites && !candidates.suites.is_empty() {
                    return pointer(&build, &candidates, out);
                }
                if !choose_targets(&mut settings, &build, &candidates) && is_new {
                    proposal.harness = vec![example(&settings, is_foundry)];
                }
            }
            // Without a build it is unknown whether a new config would hide forge's suites.
            Some(Err(error)) if may_hide_suites => return Err(error),
            Some(Err(error)) => warn!("cannot look for harnesses: {error:#}"),
            None if is_new => proposal.harness = vec![example(&settings, is_foundry)],
            None => {}
        }
    }
    if let Some(file) = proposal.harness.first() {
        let name = file.path.file_stem().unwrap_or_default().to_string_lossy();
        settings.deploy.targets = vec![Target::named(name)];
        let target = &mut settings.compile.target;
        // forge builds only the folders that its config lists, which need not include `test`.
        if is_foundry || !target.is_dir() || !file.path.starts_with(&target) {
            target.clone_from(&file.path);
        }
    }
    if is_new {
        settings.campaign.corpus_dir.get_or_insert_with(|| folder.join("corpus"));
    }
    if is_new && is_foundry {
        info!("With this config, any Foundry suites run with `medusa fuzz --config foundry.toml`");
    }
    let yaml = config::render_yaml(&settings, folder)?;
    for loss in yaml.lines().filter_map(|line| line.strip_prefix("# Not carried over: ")) {
        warn!("not carried over: {loss}");
    }
    proposal.config = match is_json(out) {
        true => {
            let keys: Value = yaml_serde::from_str(&format!("$schema: ./{SCHEMA_FILE}\n{yaml}"))?;
            format!("{keys:#}\n")
        }
        false => format!("# yaml-language-server: $schema={SCHEMA_FILE}\n{yaml}"),
    };
    let text = format!("{:#}\n", config::json_schema());
    proposal.schema = Some(NewFile { path: folder.join(SCHEMA_FILE), text });
    Ok(proposal)
}

/// Deploys what `settings` test, to see whether that works.
pub fn deploy(settings: &Settings, build: &Arc<Build>) -> Result<()> {
    let plans = harness::plan(settings, build)?;
    plans.iter().try_for_each(|plan| {
        plan.deploy(&Default::default(), None, &Extensions::default()).map(drop)
    })
}

fn is_json(out: &Path) -> bool {
    out.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"))
}

fn has_sources(target: &Path) -> bool {
    let entries = WalkDir::new(target).follow_links(true).into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() != 1 || !(name.starts_with('.') || DEPENDENCY_FOLDERS.contains(&&*name))
    });
    // A target that is not a folder is left for compilation to check.
    !target.is_dir() || entries.flatten().any(|entry| is_source(entry.path()))
}

/// A contract's bare name, or `path:Name` if the bare name would select another contract.
fn name_of(build: &Build, artifact: usize) -> String {
    let name = &build.project.artifacts[artifact].name;
    let is_clear = build.project.find(name).is_ok_and(|found| found == artifact);
    if is_clear { name.clone() } else { build.project.qualified_name(artifact) }
}

/// A config that points to `foundry.toml`. An ordinary config would take precedence over
/// `foundry.toml`, and Medusa's keys cannot describe Foundry suites.
fn pointer(build: &Build, candidates: &Candidates, out: &Path) -> Result<Proposal> {
    ensure!(
        forge::project_root(out).is_some(),
        "the project's suites run from its foundry.toml; choose a path inside the project"
    );
    let names = |contracts: &[usize]| contracts.iter().map(|&it| name_of(build, it)).join(", ");
    info!("Found Foundry suites: {}", names(&candidates.suites));
    if !candidates.harnesses.is_empty() {
        let harnesses = names(&candidates.harnesses);
        info!("Also found {harnesses}, which `medusa fuzz --contract NAME` runs");
    }
    let config = match is_json(out) {
        true => format!("{:#}\n", json!({ POINTER_KEY: true })),
        false => format!(
            "# This project's tests are Foundry suites. medusa runs them as forge does, with the settings\n\
             # under [invariant] and [fuzz] in foundry.toml. Keys that have a flag can be added here, as in\n\
             #   fuzzing: {{attacker: true, plateau: 60}}\n\
             # For a harness in Medusa's or Echidna's style: medusa init --force --contract NAME\n\
             {POINTER_KEY}: true\n"
        ),
    };
    Ok(Proposal { config, ..Proposal::default() })
}

/// Sets the targets to the harnesses or, if there are none, to the contracts that deploy without
/// error. Returns whether any target was found.
fn choose_targets(settings: &mut Settings, build: &Arc<Build>, candidates: &Candidates) -> bool {
    // Keep the address and balance that an Echidna config gives its unnamed contract.
    let unnamed = settings.deploy.targets.first().cloned().unwrap_or_default();
    let target = |&it: &usize| Target { name: Some(name_of(build, it)), ..unnamed.clone() };
    let deploys = |target: &Target| {
        let mut alone = settings.clone();
        alone.deploy.targets = vec![target.clone()];
        deploy(&alone, build).is_ok()
    };
    let mut targets = match candidates.harnesses.is_empty() {
        false => candidates.harnesses.iter().map(target).collect_vec(),
        true => candidates.plain.iter().map(target).filter(deploys).collect_vec(),
    };
    let names = targets.iter().flat_map(|target| &target.name).join(", ");
    if !candidates.harnesses.is_empty() {
        info!("Found harnesses: {names}");
    } else {
        info!("Found no property; `medusa init --force --scaffold CONTRACT` starts a harness");
    }
    if settings.rules().picks_first_contract && targets.len() > 1 {
        warn!(
            "Echidna tests one contract, so the first of {names} is taken; --contract picks another"
        );
        targets.truncate(1);
    }
    let found = !targets.is_empty();
    if found {
        settings.deploy.targets = targets;
    }
    found
}

fn example(settings: &Settings, is_foundry: bool) -> NewFile {
    let target = &settings.compile.target;
    let folder = if target.is_dir() { target } else { &settings.root };
    let usual = folder.join(if is_foundry { "test" } else { "contracts" });
    let folder = if is_foundry || usual.is_dir() { &usual } else { folder };
    NewFile { path: folder.join("MedusaExample.sol"), text: EXAMPLE.to_owned() }
}
