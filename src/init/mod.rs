//! Looks at a project and drafts the files that it needs to be fuzzed.

mod handlers;
mod scaffold;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::{Value, json};
use tracing::{info, warn};
use walkdir::WalkDir;

use crate::config::{self, Dialect, POINTER_KEY, Settings, Target, forge};
use crate::harness::{self, Build, DEPENDENCY_FOLDERS, Extensions, Survey};

const SCHEMA_FILE: &str = "medusa.schema.json";
const EXAMPLE: &str = include_str!("Example.sol");

/// A file to be written.
pub struct Draft {
    /// Its absolute path.
    pub path: PathBuf,
    /// Its content.
    pub text: String,
}

/// What a project is given.
#[derive(Default)]
pub struct Proposal {
    /// The config.
    pub config: String,
    /// The JSON Schema that the config names, if it does.
    pub schema: Option<Draft>,
    /// A new harness, with its contract's name.
    pub harness: Option<(Draft, String)>,
}

/// Drafts a config for the absolute path `out`. `settings` are those of the config to convert, or
/// the defaults. With `scaffold`, a new harness for the contract of that name is what it tests.
pub fn propose(mut settings: Settings, out: &Path, scaffold: Option<&str>) -> Result<Proposal> {
    let folder = out.parent().context("--out must name a file")?;
    let is_new = settings.config_file.is_none();
    let is_foundry = forge::project_root(&settings.compile.target).is_some();
    let mut proposal = Proposal::default();
    if let Some(contract) = scaffold {
        settings.deploy.targets = vec![named(contract)];
        let build = compile(&settings)?;
        proposal.harness = Some(scaffold::harness(&settings, &build, contract)?);
        // What a converted config says about functions is about another harness.
        let Settings { calls, tests, .. } = &mut settings;
        (calls.allow, calls.deny, calls.weights) = Default::default();
        tests.property_prefixes = Settings::defaults(folder).tests.property_prefixes;
        (tests.properties, tests.assertions) = (true, true);
        if scaffold::hides_assertions(&build, contract)? {
            info!(
                "Before solc 0.8 a failed assert shows only in a direct call, so testAllContracts is on"
            );
            (tests.all_contracts, calls.deployed_contracts) = (true, true);
        }
    } else if settings.deploy.targets.iter().all(|target| target.name.is_none()) {
        let may_point = is_new && is_foundry;
        match has_sources(&settings.compile.target).then(|| compile(&settings)) {
            Some(Ok(build)) => {
                let survey = Survey::new(&settings, &build);
                if may_point && !survey.suites.is_empty() {
                    return pointer(&build, &survey, out);
                }
                if !choose_targets(&mut settings, &build, &survey) && is_new {
                    proposal.harness = Some(example(&settings, is_foundry));
                }
            }
            // Without a build there is no telling whether a config would hide forge's suites.
            Some(Err(error)) if may_point => return Err(error),
            Some(Err(error)) => warn!("cannot look for harnesses: {error:#}"),
            None if is_new => proposal.harness = Some(example(&settings, is_foundry)),
            None => {}
        }
    }
    if let Some((draft, name)) = &proposal.harness {
        settings.deploy.targets = vec![named(name)];
        let target = &mut settings.compile.target;
        // forge builds only the folders that its config lists, and `test` may be none of them.
        if is_foundry || !target.is_dir() || !draft.path.starts_with(&target) {
            target.clone_from(&draft.path);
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
        true => to_json(&format!("$schema: ./{SCHEMA_FILE}\n{yaml}"))?,
        false => format!("# yaml-language-server: $schema={SCHEMA_FILE}\n{yaml}"),
    };
    let text = serde_json::to_string_pretty(&config::json_schema())? + "\n";
    proposal.schema = Some(Draft { path: folder.join(SCHEMA_FILE), text });
    Ok(proposal)
}

/// Compiles and deploys what `settings` test.
pub fn try_out(settings: &Settings) -> Result<()> {
    deploy(settings, &compile(settings)?)
}

fn compile(settings: &Settings) -> Result<Arc<Build>> {
    Ok(Arc::new(Build::new(crate::compile::compile(settings)?)))
}

fn deploy(settings: &Settings, build: &Arc<Build>) -> Result<()> {
    let plans = harness::plan(settings, build)?;
    plans.iter().try_for_each(|plan| {
        plan.deploy(&Default::default(), None, &Extensions::default()).map(drop)
    })
}

fn named(contract: &str) -> Target {
    Target { name: Some(contract.to_owned()), ..Target::default() }
}

fn is_json(out: &Path) -> bool {
    out.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"))
}

fn to_json(yaml: &str) -> Result<String> {
    Ok(serde_json::to_string_pretty(&yaml_serde::from_str::<Value>(yaml)?)? + "\n")
}

fn has_sources(target: &Path) -> bool {
    let entries = WalkDir::new(target).follow_links(true).into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() != 1 || !(name.starts_with('.') || DEPENDENCY_FOLDERS.contains(&&*name))
    });
    let is_source = |path: &Path| {
        path.extension()
            .is_some_and(|it| ["sol", "vy"].iter().any(|ext| it.eq_ignore_ascii_case(ext)))
    };
    // Compiling says what is wrong with any other target.
    !target.is_dir() || entries.flatten().any(|entry| is_source(entry.path()))
}

/// The shortest name that tells a contract from the others.
fn name_of(build: &Build, artifact: usize) -> String {
    let name = &build.project.artifacts[artifact].name;
    let is_clear = build.project.find(name).is_ok_and(|found| found == artifact);
    if is_clear { name.clone() } else { build.project.qualified_name(artifact) }
}

/// A config of its own would hide `foundry.toml`, and Medusa's keys cannot describe its suites.
fn pointer(build: &Build, survey: &Survey, out: &Path) -> Result<Proposal> {
    ensure!(
        forge::project_root(out).is_some(),
        "the project's suites run from its foundry.toml; choose a path inside the project"
    );
    let names = |contracts: &[usize]| contracts.iter().map(|&it| name_of(build, it)).join(", ");
    info!("Found Foundry suites: {}", names(&survey.suites));
    if !survey.harnesses.is_empty() {
        let harnesses = names(&survey.harnesses);
        info!("Also found {harnesses}, which `medusa fuzz --contract NAME` runs");
    }
    let config = match is_json(out) {
        true => format!("{:#}\n", json!({ POINTER_KEY: true })),
        false => format!(
            "# This project's tests are Foundry suites. medusa runs them as forge does, with the settings\n\
             # under [invariant] and [fuzz] in foundry.toml, so this file takes no other key.\n\
             # For a harness in Medusa's or Echidna's style: medusa init --force --contract NAME\n\
             {POINTER_KEY}: true\n"
        ),
    };
    Ok(Proposal { config, ..Proposal::default() })
}

/// Tests the harnesses, or without any, the contracts that deploy. Returns whether there are some.
fn choose_targets(settings: &mut Settings, build: &Arc<Build>, survey: &Survey) -> bool {
    // Echidna's one contract may have an address and a balance.
    let unnamed = settings.deploy.targets.first().cloned().unwrap_or_default();
    let target = |&it: &usize| Target { name: Some(name_of(build, it)), ..unnamed.clone() };
    let deploys = |target: &Target| {
        let mut alone = settings.clone();
        alone.deploy.targets = vec![target.clone()];
        deploy(&alone, build).is_ok()
    };
    let mut targets = match survey.harnesses.is_empty() {
        false => survey.harnesses.iter().map(target).collect_vec(),
        true => survey.plain.iter().map(target).filter(deploys).collect_vec(),
    };
    let names = targets.iter().flat_map(|target| &target.name).join(", ");
    if !survey.harnesses.is_empty() {
        info!("Found harnesses: {names}");
    } else {
        info!("Found no property; `medusa init --force --scaffold CONTRACT` starts a harness");
    }
    if settings.dialect == Dialect::Echidna && targets.len() > 1 {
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

fn example(settings: &Settings, is_foundry: bool) -> (Draft, String) {
    let target = &settings.compile.target;
    let folder = if target.is_dir() { target } else { &settings.root };
    let usual = folder.join(if is_foundry { "test" } else { "contracts" });
    let folder = if is_foundry || usual.is_dir() { &usual } else { folder };
    let name = "MedusaExample";
    (Draft { path: folder.join(format!("{name}.sol")), text: EXAMPLE.to_owned() }, name.to_owned())
}
