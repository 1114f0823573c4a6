//! Loads settings: finds the config, detects its dialect, reads it, applies the flags, validates.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::echidna::EchidnaFile;
use super::keys::{ConfigFile, near_miss, paths_to, properties};
use super::medusa::file::MedusaFile;
use super::values::resolve;
use super::*;

/// The settings that `flags` and the project's config give. Every error is a [`ConfigError`].
pub fn load(flags: &Overrides) -> Result<Settings> {
    let cwd =
        std::env::current_dir().context("cannot read the current folder").map_err(unreadable)?;
    load_in(&cwd, flags)
}

/// As `load`, with the absolute folder `cwd` in place of the current one.
pub fn load_in(cwd: &Path, flags: &Overrides) -> Result<Settings> {
    let find = |target: &Path| discover::config_file(target, cwd, &flags.project);
    build(cwd, flags, find).map_err(ConfigError::classify)
}

/// As [`load_in`], for `medusa init`, which will write a config to `out`. Neither `out` nor
/// `foundry.toml` is read, unless `--config` names it.
pub fn load_to_convert(cwd: &Path, flags: &Overrides, out: &Path) -> Result<Settings> {
    build(cwd, flags, |_| discover::config_to_convert(cwd, out)).map_err(ConfigError::classify)
}

impl Settings {
    /// The settings of a config file in any dialect.
    pub fn from_file(path: impl Into<PathBuf>) -> Result<Self> {
        load(&ProjectFlags { config: Some(path.into()), ..ProjectFlags::default() }.into())
    }

    /// The settings that `medusa fuzz TARGET` would use for a source file or a project folder.
    pub fn from_target(target: impl Into<PathBuf>) -> Result<Self> {
        load(&Overrides { target: Some(target.into()), ..Overrides::default() })
    }
}

impl From<ProjectFlags> for Overrides {
    fn from(project: ProjectFlags) -> Self {
        Self { project, ..Self::default() }
    }
}

/// A config file, read in its own dialect.
enum ParsedConfig {
    Medusa(Box<MedusaFile>),
    Echidna(Box<EchidnaFile>),
    /// The file's path and text. forge parses the file.
    Foundry(PathBuf, String),
}

impl ParsedConfig {
    /// Reads `file`, and adds the keys that have no effect to `ignored`.
    fn read(file: &Path, flags: &ProjectFlags, ignored: &mut Vec<String>) -> Result<Self> {
        let text = document::read(file).map_err(unreadable)?;
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if name.ends_with(".toml") || text.parse::<toml::Table>().is_ok_and(|keys| !keys.is_empty())
        {
            return Ok(Self::Foundry(file.to_owned(), text));
        }
        let named_yaml = name.ends_with(".yaml") || name.ends_with(".yml");
        let keys = document::parse(&text, named_yaml).map_err(unreadable)?;
        pointer::refuse_among(&keys)?;
        Ok(if is_echidna(&keys, &name, flags)? {
            Self::Echidna(EchidnaFile::from_keys(keys, ignored)?.into())
        } else {
            Self::Medusa(MedusaFile::from_keys(keys, ignored)?.into())
        })
    }
}

/// Whether a config is Echidna's. Its keys decide; if it has none, its name and then the flags.
fn is_echidna(keys: &Map<String, Value>, name: &str, flags: &ProjectFlags) -> Result<bool> {
    let (medusa, echidna) = (MedusaFile::schema(), EchidnaFile::schema());
    let is_in = |schema, key: &str| near_miss(key, properties(schema).map(|it| it.0)).is_some();
    if keys.keys().any(|key| is_in(&medusa, key)) {
        return Ok(false);
    }
    // In a file named for Medusa, a key that both tools have is taken as a misplaced Medusa key.
    let is_misplaced =
        |key: &str| name.contains("medusa") && paths_to(&medusa, key).next().is_some();
    if keys.keys().any(|key| is_in(&echidna, key) && !is_misplaced(key)) {
        return Ok(true);
    }
    if name.contains("medusa") || name.contains("echidna") {
        return Ok(name.contains("echidna"));
    }
    ensure!(
        keys.keys().all(|key| key.starts_with(['_', '$'])),
        unreadable("it holds none of Medusa's or Echidna's keys; `medusa init` writes a config")
    );
    Ok(flags.test_mode.is_some() || !flags.contracts.is_empty())
}

fn build(
    cwd: &Path,
    flags: &Overrides,
    find: impl FnOnce(&Path) -> Option<PathBuf>,
) -> Result<Settings> {
    let typed_target = flags.target.as_ref().or(flags.project.compilation_target.as_ref());
    let target = typed_target.map_or(cwd.to_owned(), |target| resolve(cwd, target));
    let file = flags.project.config.as_ref().map(|it| resolve(cwd, it)).or_else(|| find(&target));
    let flags = &mut flags.clone();
    let file = file.map(|file| pointer::follow(file, flags)).transpose()?;
    let project = &flags.project;
    let in_file = |error: anyhow::Error| match &file {
        Some(file) => error.context(format!("cannot use {}", shown(file, cwd))),
        None => error,
    };

    let mut ignored: Vec<_> = flags.ignored.given().collect();
    let source = match &file {
        Some(file) => ParsedConfig::read(file, project, &mut ignored).map_err(in_file)?,
        None if project.test_mode.is_some() => ParsedConfig::Echidna(Box::default()),
        None => ParsedConfig::Medusa(Box::default()),
    };
    let folder = file.as_deref().and_then(Path::parent);
    let found = folder.filter(|_| project.config.is_none());
    let root = found.map_or_else(|| discover::project_folder(&target, cwd), Path::to_owned);
    // Medusa's paths are relative to its config, and Echidna's to the folder that Echidna would run
    // in.
    let base = if let ParsedConfig::Echidna(_) = source { found } else { folder }.unwrap_or(cwd);
    let mut settings = match &source {
        ParsedConfig::Medusa(keys) => medusa::settings(keys, folder.unwrap_or(&root), project),
        ParsedConfig::Echidna(keys) => echidna::settings(keys, &root, base, project, &mut ignored),
        ParsedConfig::Foundry(file, text) => foundry::settings(file, text, flags, &mut ignored),
    }
    .map_err(in_file)?;
    settings.config_file.clone_from(&file);
    match &file {
        Some(file) => tracing::info!("Using {} ({:?} config)", shown(file, cwd), settings.dialect),
        None => tracing::info!("Using no config file ({:?} defaults)", settings.dialect),
    }
    warn_ignored(&ignored);

    // Medusa changes to the folder of `--config`, so its flags' paths are relative to that folder.
    let moved = settings.dialect == Dialect::Medusa && project.config.is_some();
    let flag_base = if moved { base } else { cwd };
    match (&flags.target, &project.compilation_target) {
        // TARGET is the folder that holds the config, so the config's own target applies.
        _ if found == Some(&target) && project.compilation_target.is_none() => {}
        (Some(_), _) => settings.compile.target = target,
        (None, Some(target)) => settings.compile.target = resolve(flag_base, target),
        (None, None) => {}
    }
    if let Some(dir) = &project.corpus_dir {
        settings.campaign.corpus_dir = Some(resolve(flag_base, dir));
    }
    flags.apply(cwd, &mut settings)?;
    crytic::apply(base, &mut settings)?;
    complete(cwd, &mut settings);
    validate::check(&settings)?;
    Ok(settings)
}

/// Fills in what follows from the other settings.
fn complete(cwd: &Path, settings: &mut Settings) {
    if settings.dialect == Dialect::Echidna {
        echidna::avoid_precompile_clash(settings);
    }
    let Settings { dialect, root, compile, calls, tests, campaign, output, .. } = settings;
    if let Some(solc) = std::env::var("MEDUSA_SOLC").ok().as_deref().and_then(values::non_empty) {
        compile.solc_path = Some(values::program(cwd, solc));
    }
    // Users write `f(uint256, address)`, but a canonical signature has no spaces.
    let compact = |signature: &String| signature.split_whitespace().collect::<String>();
    calls.allow = calls.allow.iter().map(compact).collect();
    calls.deny = calls.deny.iter().map(compact).collect();
    calls.weights = calls.weights.iter().map(|(name, weight)| (compact(name), *weight)).collect();

    let TestSettings { properties, assertions, optimizations, overflow, destruction, .. } = *tests;
    if !(properties || assertions || optimizations || overflow || destruction) {
        (campaign.stop_on_no_tests, campaign.stop_when_all_failed) = (false, false);
    }
    let without_corpus = (*dialect == Dialect::Medusa).then(|| root.join("crytic-export"));
    // forge writes no coverage either, and replaying the corpus would slow a short run down.
    let parent = campaign.corpus_dir.clone().filter(|_| *dialect != Dialect::Foundry);
    let parent = parent.or(without_corpus);
    output.coverage_dir = output.coverage_dir.take().or(parent.map(|dir| dir.join("coverage")));
}

fn shown<'a>(file: &'a Path, cwd: &Path) -> impl std::fmt::Display + 'a {
    file.strip_prefix(cwd).unwrap_or(file).display()
}

/// Warns about the keys and flags that have no effect, in one message.
pub(super) fn warn_ignored(names: &[String]) {
    if !names.is_empty() {
        tracing::warn!("these settings have no effect: {}", names.iter().unique().join(", "));
    }
}
