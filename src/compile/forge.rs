//! Compiles a Foundry project through `forge build`, into medusa's cache folder.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tracing::info;

use super::cache::{self, CacheEntry};
use super::imports::{ImportGraph, ImportResolver};
use super::outline::read_source;
use super::pragma::Requirement;
use super::toolchain::{Solc, svm_compilers};
use super::{Project, Source, forge_output, reproducers, selection, solc, tool};
use crate::config::{Settings, forge};

/// Overrides the project settings that would rewrite the sources, clean the user's folders, fail a
/// build for warnings, or only cost time.
const OVERRIDES: [(&str, &str); 8] = [
    ("FOUNDRY_DYNAMIC_TEST_LINKING", "false"),
    ("FOUNDRY_FORCE", "false"),
    ("FOUNDRY_CACHE", "true"),
    ("FOUNDRY_DENY", "never"),
    ("FOUNDRY_DENY_WARNINGS", "false"),
    ("FOUNDRY_SIZES", "false"),
    ("FOUNDRY_BUILD_INFO", "false"),
    ("FOUNDRY_LINT_LINT_ON_BUILD", "false"),
];

/// The keys of `forge config` that compilation needs.
#[derive(Deserialize)]
struct ForgeConfig {
    src: PathBuf,
    test: PathBuf,
    script: PathBuf,
    libs: Vec<PathBuf>,
    remappings: Vec<String>,
    include_paths: Vec<PathBuf>,
    /// A version or a path.
    solc: Option<String>,
}

/// A build as it is cached.
#[derive(Deserialize, Serialize)]
struct CachedBuild {
    project: Project,
    /// Set if forge had no suitable compiler and medusa supplied one: the sources' version ranges,
    /// and that compiler's [`Solc::identity`].
    supplied_solc: Option<(Vec<String>, String)>,
}

struct ForgeBuilder<'a> {
    root: &'a Path,
    config_file: PathBuf,
    config: ForgeConfig,
    /// A hash of every setting and tool that can change the artifacts.
    config_key: String,
    /// The one compiler to use, unless forge is to choose by the pragmas.
    solc: Option<Solc>,
    /// All the project's own sources.
    files: Vec<String>,
}

/// The folder of the Foundry project that holds `target`.
pub(super) fn project_root(settings: &Settings, target: &Path) -> Option<PathBuf> {
    let own = target.ancestors().find(|folder| own_config(settings, folder).is_some());
    own.map(Path::to_owned).or_else(|| forge::project_root(target))
}

/// The Foundry config that `settings` came from, if that file is in `folder`. `--config` allows
/// names other than `foundry.toml`.
fn own_config(settings: &Settings, folder: &Path) -> Option<PathBuf> {
    let file =
        settings.config_file.as_ref().filter(|_| settings.rules().shares_config_with_forge)?;
    (dunce::canonicalize(file.parent()?).ok()? == folder).then(|| file.clone())
}

pub(super) fn compile(settings: &Settings, root: &Path, target: &Path) -> Result<Project> {
    let config_file = own_config(settings, root).unwrap_or_else(|| root.join(forge::CONFIG_FILE));
    let mut json = forge::config(forge::command(root, &config_file)?)?;
    let config =
        ForgeConfig::deserialize(&json).context("cannot read `forge config`; update Foundry")?;
    if let Value::Object(keys) = &mut json {
        keys.retain(|key, _| key != "fuzz" && key != "invariant");
    }
    let solc = pinned_solc(settings, root, &config)?;
    let config_key = cache::key(&(json, tools_key(solc.as_ref())?))?;

    let own = [&config.src, &config.test, &config.script].map(|folder| root.join(folder));
    let own = own.into_iter().chain((target != root && target.is_dir()).then(|| target.into()));
    let libs: Vec<_> = config.libs.iter().map(|folder| root.join(folder)).collect();
    let is_library = |path: &Path| libs.iter().any(|folder| folder == path);
    let files = selection::solidity_files(root, own, is_library);

    match &solc {
        Some(solc) => info!("Using forge with {solc}"),
        None => info!("Using forge"),
    }
    let builder = ForgeBuilder { root, config_file, config, config_key, solc, files };
    selection::build_needed(settings, root, target, &builder.files, |roots| builder.build(roots))
}

fn pinned_solc(settings: &Settings, root: &Path, config: &ForgeConfig) -> Result<Option<Solc>> {
    let mut named = settings.compile.solc_path.clone();
    let mut requirement = Requirement::default();
    match (&config.solc, &settings.compile.solc_version) {
        (Some(solc), _) => match solc.parse::<Version>() {
            Ok(version) => requirement = Requirement::exactly(&version, forge::CONFIG_FILE),
            Err(_) if root.join(solc).is_file() => named = named.or(Some(root.join(solc))),
            Err(_) => named = named.or(Some(solc.into())),
        },
        (None, Some(version)) => requirement = Requirement::exactly(version, "the config"),
        (None, None) if named.is_none() => return Ok(None),
        (None, None) => {}
    }
    Solc::find(named.as_deref(), &requirement, root).map(Some)
}

/// A hash of forge and `solc`. If `solc` is `None`, all compilers that forge may choose are hashed.
fn tools_key(solc: Option<&Solc>) -> Result<String> {
    let compilers = match solc {
        Some(solc) => vec![solc.identity()?],
        None => svm_compilers().iter().map(|it| cache::file_stamp(it)).collect::<Result<_>>()?,
    };
    cache::key(&(cache::file_stamp(&which::which("forge")?)?, compilers))
}

impl ForgeBuilder<'_> {
    fn build(&self, roots: &[String]) -> Result<Project> {
        // The same settings, tools and texts give the same artifacts, so forge need not even start.
        let entry = CacheEntry::new(&(self.root.to_string_lossy(), &self.config_key, roots))?;
        if let Some(build) = entry.load::<CachedBuild>().filter(|build| self.is_current(build)) {
            return Ok(build.project);
        }
        info!("Compiling");
        loop {
            let start = SystemTime::now();
            let build = self.build_with_any_solc(roots).map_err(explain)?;
            // Build again if a source was saved during the build: its text would not match its
            // artifacts.
            if !self.was_edited(&build.project, start..SystemTime::now()) {
                entry.store(&build);
                return Ok(build.project);
            }
        }
    }

    fn was_edited(&self, project: &Project, period: Range<SystemTime>) -> bool {
        let mut files =
            project.sources.iter().flat_map(|source| self.root.join(&source.path).metadata());
        files.any(|file| file.modified().is_ok_and(|time| period.contains(&time)))
    }

    fn is_current(&self, CachedBuild { project, supplied_solc }: &CachedBuild) -> bool {
        let is_unchanged = |source: &Source| {
            read_source(&self.root.join(&source.path)).is_ok_and(|text| text == source.text)
        };
        let is_still_chosen = |(pragmas, identity): &(Vec<String>, String)| {
            let requirement = Requirement::new(pragmas.iter().map(|it| (&**it, "the sources")));
            let solc = Solc::find(None, &requirement, self.root);
            solc.and_then(|solc| solc.identity()).is_ok_and(|today| today == *identity)
        };
        project.sources.iter().all(is_unchanged) && supplied_solc.iter().all(is_still_chosen)
    }

    /// Builds with the pinned compiler or one that forge has, or else with one from [`Solc::find`].
    fn build_with_any_solc(&self, roots: &[String]) -> Result<CachedBuild> {
        let by_forge = |project| CachedBuild { project, supplied_solc: None };
        let error = match self.run_forge(roots, self.solc.as_ref(), &["--offline"]) {
            Err(error) if self.solc.is_none() && lacks_compiler(&error) => error,
            result => return result.map(by_forge),
        };
        let resolver =
            ImportResolver::new(self.root, &self.config.remappings, &self.config.include_paths)?;
        let graph = ImportGraph::load(&resolver, roots).with_context(|| error.to_string())?;
        let requirement = graph.requirement(graph.units.keys().map(String::as_str));
        if !requirement.is_satisfiable() {
            // Only forge can use several versions in one build, and it has to fetch them itself.
            return self.run_forge(roots, None, &[]).map(by_forge);
        }
        let solc = Solc::find(None, &requirement, self.root)?;
        info!("forge has no compiler that fits; using {solc}");
        let project = self.run_forge(roots, Some(&solc), &["--offline"])?;
        Ok(CachedBuild { project, supplied_solc: Some((requirement.ranges(), solc.identity()?)) })
    }

    fn run_forge(&self, roots: &[String], solc: Option<&Solc>, flags: &[&str]) -> Result<Project> {
        // forge keeps the artifacts of other compilers and profiles, and tells compilers apart by
        // their version number alone, so each compiler and profile gets its own folder.
        let variant = (tools_key(solc)?, std::env::var("FOUNDRY_PROFILE").ok());
        let folders = cache::cache_dir()?.join("forge");
        cache::remove_old(&folders);
        let folder = folders.join(cache::key(&(self.root.to_string_lossy(), variant))?);
        let _lock = cache::lock(&folder)?;

        let mut command = forge::command(self.root, &self.config_file)?;
        command.envs(OVERRIDES).args(["build", "--ast", "--root"]).arg(self.root);
        command.arg("--out").arg(folder.join(forge_output::OUT));
        command.arg("--cache-path").arg(folder.join(forge_output::CACHE));
        command.env("FOUNDRY_BUILD_INFO_PATH", folder.join(forge_output::BUILD_INFO));
        // A whole project's paths could overflow the command line, so forge is left to find them.
        let is_own = |file: &String| {
            let folders = [&self.config.src, &self.config.test, &self.config.script];
            folders.iter().any(|folder| Path::new(file).starts_with(folder))
        };
        let is_found_by_forge = |file| is_own(file) && !reproducers::has_generated_name(file);
        if roots == self.files && roots.iter().all(is_found_by_forge) {
            command.args(["--skip", reproducers::GLOB]);
        } else {
            command.args(roots.iter().map(|file| self.root.join(file)));
        }
        if let Some(solc) = solc {
            command.arg("--use").arg(&solc.path);
        }
        tool::run(command.args(flags), b"")?;
        forge_output::read(self.root, &folder, roots)
    }
}

fn lacks_compiler(error: &anyhow::Error) -> bool {
    let printed = error.to_string();
    !printed.contains("Compiler run failed") && printed.to_lowercase().contains("version")
}

/// Adds the fix to the errors that have a known one.
fn explain(error: anyhow::Error) -> anyhow::Error {
    let printed = format!("{error:#}");
    let fix = if solc::is_stack_too_deep(&printed) {
        "To compile through the IR, set `via_ir = true` and `optimizer = true` in foundry.toml."
    } else if printed.contains('\u{feff}') {
        "forge does not accept a byte order mark; save that file as plain UTF-8."
    } else {
        return error;
    };
    anyhow::anyhow!("{printed}\n\n{fix}")
}
