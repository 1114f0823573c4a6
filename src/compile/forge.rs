//! Compiles a Foundry project through `forge build`, into medusa's cache folder.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result};
use clap::ValueEnum;
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tracing::info;

use super::cache::{self, CacheEntry};
use super::imports::{ImportGraph, ImportResolver};
use super::options::CompilerArgs;
use super::outline::read_source;
use super::pragma::Requirement;
use super::selection::{is_solidity, is_source, is_vyper, is_yul};
use super::solc::SolcProject;
use super::toolchain::{Solc, svm_compilers};
use super::vyper::{self, Vyper};
use super::{Project, Source, forge_output, out_folder, reproducers, selection, solc, tool};
use crate::config::{EvmVersion, Settings, forge};

/// Overrides the project settings that would clean the user's folders, fail a build for warnings,
/// or only cost time.
const OVERRIDES: [(&str, &str); 5] = [
    ("FOUNDRY_FORCE", "false"),
    ("FOUNDRY_DENY", "never"),
    ("FOUNDRY_DENY_WARNINGS", "false"),
    ("FOUNDRY_SIZES", "false"),
    ("FOUNDRY_LINT_LINT_ON_BUILD", "false"),
];

/// Further overrides for the build that medusa reads, which must be incremental and must not
/// rewrite the sources.
const OWN_BUILD_OVERRIDES: [(&str, &str); 3] = [
    ("FOUNDRY_DYNAMIC_TEST_LINKING", "false"),
    ("FOUNDRY_CACHE", "true"),
    ("FOUNDRY_BUILD_INFO", "false"),
];

/// The keys of `forge config` that compilation needs.
#[derive(Deserialize)]
struct ForgeConfig {
    src: PathBuf,
    test: PathBuf,
    script: PathBuf,
    out: PathBuf,
    libs: Vec<PathBuf>,
    remappings: Vec<String>,
    include_paths: Vec<PathBuf>,
    /// A version or a path.
    solc: Option<String>,
    optimizer: Option<bool>,
    optimizer_runs: Option<u64>,
    #[serde(default)]
    via_ir: bool,
    evm_version: Option<String>,
    #[serde(default)]
    vyper: VyperConfig,
}

#[derive(Default, Deserialize)]
struct VyperConfig {
    path: Option<PathBuf>,
}

/// A build as it is cached.
#[derive(Deserialize, Serialize)]
struct CachedBuild {
    project: Project,
    supplied_solc: Option<SuppliedSolc>,
}

/// Set if forge had no suitable compiler and medusa supplied one: the sources' version ranges, and
/// that compiler's [`Solc::identity`].
type SuppliedSolc = (Vec<String>, String);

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

pub(super) fn compile(
    settings: &Settings,
    options: &CompilerArgs,
    root: &Path,
    target: &Path,
) -> Result<Project> {
    let (config_file, json, config) = read_config(settings, root)?;
    let files = config.own_files(root, target);
    if is_vyper(target) && !files.iter().any(|file| root.join(file) == target) {
        // forge looks for Vyper only if the project's own folders have Vyper sources.
        return vyper::compile(settings, options, target);
    }

    let solc = pinned_solc(settings, root, &config)?;
    let config_key = cache::key(&(json, tools_key(solc.as_ref())?))?;
    match &solc {
        Some(solc) => info!("Using forge with {solc}"),
        None => info!("Using forge"),
    }
    let builder = ForgeBuilder { root, config_file, config, config_key, solc, files };
    let project =
        selection::build_needed(settings, root, target, &builder.files, |it| builder.build(it))?;
    if out_folder::is_read(&project, &builder.config.out) {
        builder.update_out_folder().map_err(explain)?;
    }
    Ok(Project { remappings: builder.config.remappings, ..project })
}

/// The project's config file, and what forge makes of it but for the settings of fuzzing.
fn read_config(settings: &Settings, root: &Path) -> Result<(PathBuf, Value, ForgeConfig)> {
    let file = own_config(settings, root).unwrap_or_else(|| root.join(forge::CONFIG_FILE));
    let mut json = forge::config(forge::command(root, &file)?)?;
    let config =
        ForgeConfig::deserialize(&json).context("cannot read `forge config`; update Foundry")?;
    if let Value::Object(keys) = &mut json {
        keys.retain(|key, _| key != "fuzz" && key != "invariant");
    }
    Ok((file, json, config))
}

impl ForgeConfig {
    fn own_files(&self, root: &Path, target: &Path) -> Vec<String> {
        let own = [&self.src, &self.test, &self.script].map(|folder| root.join(folder));
        let own = own.into_iter().chain((target != root && target.is_dir()).then(|| target.into()));
        let libs: Vec<_> = self.libs.iter().map(|folder| root.join(folder)).collect();
        let is_library = |path: &Path| libs.iter().any(|folder| folder == path);
        selection::source_files(root, own, |it| is_source(it) || is_yul(it), is_library)
    }
}

/// The project's Solidity, for solc to compile with forge's settings and without forge.
pub(super) fn solc_project(settings: &Settings, root: &Path, target: &Path) -> Result<SolcProject> {
    let (_, _, config) = read_config(settings, root)?;
    let mut files = config.own_files(root, target);
    files.retain(|file| is_solidity(Path::new(file)));
    let runs = config.optimizer_runs.unwrap_or(200);
    let mut solc_settings =
        json!({"optimizer": {"enabled": config.optimizer == Some(true), "runs": runs}});
    if config.via_ir {
        solc_settings["viaIR"] = json!(true);
    }
    let evm_version =
        config.evm_version.as_ref().and_then(|it| EvmVersion::from_str(it, true).ok());
    Ok(SolcProject {
        root: root.to_owned(),
        files,
        solc: pinned_solc(settings, root, &config)?.map(|it| it.path),
        remappings: config.remappings,
        include_paths: config.include_paths,
        solc_settings,
        evm_version: evm_version.or(Some(settings.chain.evm_version)),
    })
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
        let vyper = self.vyper_identity(roots)?;
        let entry =
            CacheEntry::new(&(self.root.to_string_lossy(), &self.config_key, &vyper, roots))?;
        if let Some(build) = entry.load::<CachedBuild>().filter(|build| self.is_current(build)) {
            return Ok(build.project);
        }
        info!("Compiling");
        loop {
            let start = SystemTime::now();
            let (project, supplied_solc) = self
                .with_any_solc(roots, |solc, flags| self.run_forge(roots, solc, &vyper, flags))
                .map_err(explain)?;
            let build = CachedBuild { project, supplied_solc };
            // Build again if a source was saved during the build: its text would not match its
            // artifacts.
            if !self.was_edited(&build.project, start..SystemTime::now()) {
                entry.store(&build);
                return Ok(build.project);
            }
        }
    }

    /// The [`Vyper::identity`] of the compiler that forge will use, if `roots` need one.
    fn vyper_identity(&self, roots: &[String]) -> Result<Option<String>> {
        let is_needed = roots.iter().any(|file| is_vyper(Path::new(file)));
        let identity = || Vyper::find(self.config.vyper.path.as_deref(), self.root)?.identity();
        is_needed.then(identity).transpose()
    }

    /// Builds what `forge test` builds, where it does, for tests that read artifacts from disk.
    fn update_out_folder(&self) -> Result<()> {
        info!("Building into {}, which the tests read", self.config.out.display());
        let folders = [&self.config.src, &self.config.test];
        let is_inside = |file: &&String| folders.iter().any(|it| Path::new(file).starts_with(it));
        let roots: Vec<_> = self.files.iter().filter(is_inside).cloned().collect();
        let _lock = cache::lock(&self.cache_folder("out")?)?;
        self.with_any_solc(&roots, |solc, flags| {
            let mut command = self.build_command(solc, flags)?;
            command.args(folders.iter().map(|it| self.root.join(it)).filter(|it| it.is_dir()));
            tool::run(command.args(["--skip", reproducers::GLOB]), b"")
        })?;
        Ok(())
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
        let is_still_chosen = |(pragmas, identity): &SuppliedSolc| {
            let requirement = Requirement::new(pragmas.iter().map(|it| (&**it, "the sources")));
            let solc = Solc::find(None, &requirement, self.root);
            solc.and_then(|solc| solc.identity()).is_ok_and(|today| today == *identity)
        };
        project.sources.iter().all(is_unchanged) && supplied_solc.iter().all(is_still_chosen)
    }

    /// Calls `build` with the pinned compiler or none, so that forge takes one that it has, or else
    /// with one from [`Solc::find`]. `build` is also given flags for forge.
    fn with_any_solc<T>(
        &self,
        roots: &[String],
        build: impl Fn(Option<&Solc>, &[&str]) -> Result<T>,
    ) -> Result<(T, Option<SuppliedSolc>)> {
        let by_forge = |built| (built, None);
        let error = match build(self.solc.as_ref(), &["--offline"]) {
            Err(error) if self.solc.is_none() && lacks_compiler(&error) => error,
            result => return result.map(by_forge),
        };
        let resolver =
            ImportResolver::new(self.root, &self.config.remappings, &self.config.include_paths)?;
        let for_solc: Vec<_> =
            roots.iter().filter(|it| !is_vyper(Path::new(it))).cloned().collect();
        let graph = ImportGraph::load(&resolver, &for_solc).with_context(|| error.to_string())?;
        let requirement = graph.requirement(graph.units.keys().map(String::as_str));
        if !requirement.is_satisfiable() {
            // Only forge can use several versions in one build, and it has to fetch them itself.
            return build(None, &[]).map(by_forge);
        }
        let solc = Solc::find(None, &requirement, self.root)?;
        info!("forge has no compiler that fits; using {solc}");
        Ok((build(Some(&solc), &["--offline"])?, Some((requirement.ranges(), solc.identity()?))))
    }

    fn build_command(&self, solc: Option<&Solc>, flags: &[&str]) -> Result<Command> {
        let mut command = forge::command(self.root, &self.config_file)?;
        command.envs(OVERRIDES).args(["build", "--root"]).arg(self.root).args(flags);
        if let Some(solc) = solc {
            command.arg("--use").arg(&solc.path);
        }
        Ok(command)
    }

    /// This project's folder in medusa's cache for the builds that `variant` stands for.
    fn cache_folder(&self, variant: impl Serialize) -> Result<PathBuf> {
        let folders = cache::cache_dir()?.join("forge");
        cache::remove_old(&folders);
        Ok(folders.join(cache::key(&(self.root.to_string_lossy(), variant))?))
    }

    fn run_forge(
        &self,
        roots: &[String],
        solc: Option<&Solc>,
        vyper: &Option<String>,
        flags: &[&str],
    ) -> Result<Project> {
        // forge keeps the artifacts of other compilers and profiles, and tells compilers apart by
        // their version number alone, so each compiler and profile gets its own folder.
        let profile = std::env::var("FOUNDRY_PROFILE").ok();
        let folder = self.cache_folder((tools_key(solc)?, vyper, profile))?;
        let _lock = cache::lock(&folder)?;

        let mut command = self.build_command(solc, flags)?;
        command.envs(OWN_BUILD_OVERRIDES).args(["--extra-output", "storageLayout", "--ast"]);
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
        tool::run(&mut command, b"")?;
        forge_output::read(self.root, &folder, roots)
    }
}

fn lacks_compiler(error: &anyhow::Error) -> bool {
    let printed = error.to_string();
    let is_about_solc =
        !printed.contains("Compiler run failed") && !printed.contains("Vyper sources");
    is_about_solc && printed.to_lowercase().contains("version")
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
