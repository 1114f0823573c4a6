//! Compiles a file or a plain folder through solc's standard JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use semver::Version;
use serde_json::{Value, json};
use tracing::{info, warn};

use super::assemble::Assembler;
use super::cache::CacheEntry;
use super::imports::{ImportGraph, ImportResolver};
use super::options::CompilerArgs;
use super::outline::read_source;
use super::pragma::Requirement;
use super::solc_output::{CompileError, Output};
use super::toolchain::Solc;
use super::{Project, selection, tool};
use crate::config::{EvmVersion, Settings};

/// Each EVM version, and the first solc to compile for it by default.
const DEFAULT_EVM_VERSIONS: [(EvmVersion, Version); 13] = [
    (EvmVersion::Homestead, Version::new(0, 4, 21)),
    (EvmVersion::TangerineWhistle, Version::new(0, 4, 21)),
    (EvmVersion::SpuriousDragon, Version::new(0, 4, 21)),
    (EvmVersion::Byzantium, Version::new(0, 4, 21)),
    (EvmVersion::Petersburg, Version::new(0, 5, 5)),
    (EvmVersion::Istanbul, Version::new(0, 5, 14)),
    (EvmVersion::Berlin, Version::new(0, 8, 5)),
    (EvmVersion::London, Version::new(0, 8, 7)),
    (EvmVersion::Paris, Version::new(0, 8, 18)),
    (EvmVersion::Shanghai, Version::new(0, 8, 20)),
    (EvmVersion::Cancun, Version::new(0, 8, 25)),
    (EvmVersion::Prague, Version::new(0, 8, 30)),
    (EvmVersion::Osaka, Version::new(0, 8, 31)),
];

/// The EVM versions that solc knew before they became its default.
const EARLY_EVM_VERSIONS: [(EvmVersion, Version); 3] = [
    (EvmVersion::Cancun, Version::new(0, 8, 24)),
    (EvmVersion::Prague, Version::new(0, 8, 27)),
    (EvmVersion::Osaka, Version::new(0, 8, 29)),
];

/// A project's sources, and how solc is to compile them.
pub(super) struct SolcProject {
    pub root: PathBuf,
    /// The project's own Solidity files.
    pub files: Vec<String>,
    pub remappings: Vec<String>,
    pub include_paths: Vec<PathBuf>,
    /// Entries of the standard JSON's `settings`.
    pub solc_settings: Value,
    /// The compiler to use whatever the pragmas say.
    pub solc: Option<PathBuf>,
    /// The EVM version to compile for if the compiler knows it, in place of the compiler's default.
    pub evm_version: Option<EvmVersion>,
}

/// One run of solc.
#[derive(Clone)]
pub(super) struct Job {
    pub solc: Solc,
    pub input: Value,
}

pub(super) fn compile(
    settings: &Settings,
    options: &CompilerArgs,
    target: &Path,
) -> Result<Project> {
    if !options.ignored.is_empty() {
        warn!("these solc arguments have no effect: {}", options.ignored.join(" "));
    }
    let project = SolcProject::plain(settings, options, target)?;
    selection::build_needed(settings, &project.root, target, &project.files, |roots| {
        let jobs = project.jobs(settings, roots)?;
        jobs.iter().for_each(|job| info!("Using {}", job.solc));
        build(&project.root, &jobs)?.map_err(|errors| failure(&errors))
    })
}

impl SolcProject {
    /// The project of a file, or of a folder without a Foundry config.
    pub fn plain(settings: &Settings, options: &CompilerArgs, target: &Path) -> Result<Self> {
        let root = super::source_root(settings, target)?;
        let listed = root.join("remappings.txt");
        let listed = if listed.is_file() { read_source(&listed)? } else { String::new() };
        let listed =
            listed.lines().map(str::trim).filter(|line| !line.starts_with('#') && !line.is_empty());
        let is_foreign = |path: &Path| {
            let name = path.file_name().unwrap_or_default();
            name.as_encoded_bytes().starts_with(b".") || path == target.join("lib")
        };
        let folder = target.is_dir().then(|| target.into());
        Ok(Self {
            files: selection::source_files(&root, folder, selection::is_solidity, is_foreign),
            remappings: listed.map(String::from).chain(options.remappings.clone()).collect(),
            include_paths: options.include_paths.clone(),
            solc_settings: options.solc_settings.clone(),
            solc: settings.compile.solc_path.clone(),
            evm_version: None,
            root,
        })
    }

    /// The runs that compile `roots` and their imports.
    pub fn jobs(&self, settings: &Settings, roots: &[String]) -> Result<Vec<Job>> {
        let resolver = ImportResolver::new(&self.root, &self.remappings, &self.include_paths)?;
        let graph = ImportGraph::load(&resolver, roots)?;
        let job = |names: BTreeSet<&str>| {
            let requirement = match &settings.compile.solc_version {
                Some(version) => Requirement::exactly(version, "the config"),
                None => graph.requirement(names.iter().copied()),
            };
            let solc = Solc::find(self.solc.as_deref(), &requirement, &self.root)?;
            Ok(Job { input: self.standard_json(settings, &solc, &graph, &names), solc })
        };
        compatible_groups(&graph, roots)?.into_iter().map(job).collect()
    }

    fn standard_json(
        &self,
        settings: &Settings,
        solc: &Solc,
        graph: &ImportGraph,
        names: &BTreeSet<&str>,
    ) -> Value {
        let mut solc_settings = self.solc_settings.clone();
        // The compiler's default, unless the chain could not run that code.
        let newest = self.evm_version.unwrap_or(settings.chain.evm_version);
        let known = EARLY_EVM_VERSIONS.into_iter().filter(|_| self.evm_version.is_some());
        let usable = known.chain(DEFAULT_EVM_VERSIONS).filter(|(_, since)| *since <= solc.version);
        let evm_version = usable.map(|(evm, _)| evm).filter(|evm| *evm <= newest).max();
        if let (None, Some(evm)) = (solc_settings.get("evmVersion"), evm_version) {
            solc_settings["evmVersion"] = json!(evm.name());
        }
        let fields = ["object", "sourceMap", "linkReferences"];
        let outputs = itertools::iproduct!(["bytecode", "deployedBytecode"], fields)
            .map(|(code, field)| format!("evm.{code}.{field}"))
            .chain(
                ["abi", "storageLayout", "evm.deployedBytecode.immutableReferences"]
                    .map(Into::into),
            );
        solc_settings["outputSelection"] = json!({"*": {"": ["ast"], "*": outputs.collect_vec()}});
        solc_settings["remappings"] = json!(graph.remappings(names));
        let sources: BTreeMap<_, _> =
            names.iter().map(|name| (name, json!({"content": graph.units[*name].text}))).collect();
        json!({"language": "Solidity", "sources": sources, "settings": solc_settings})
    }
}

impl Job {
    /// What solc prints.
    pub fn run(&self, folder: &Path) -> Result<Vec<u8>> {
        let mut command = Command::new(&self.solc.path);
        command.current_dir(folder).arg("--standard-json");
        tool::run(&mut command, self.input.to_string().as_bytes())
    }

    /// The text of one of the sources.
    pub fn text(&self, path: &str) -> Result<&str> {
        let text = self.input["sources"][path]["content"].as_str();
        text.with_context(|| format!("{} made up the source {path}", self.solc))
    }
}

/// Runs `jobs` in `folder`, or loads the result of an earlier run on the same input.
pub(super) fn build(folder: &Path, jobs: &[Job]) -> Result<Result<Project, Vec<CompileError>>> {
    let identities: Vec<_> = jobs.iter().map(|job| job.solc.identity()).try_collect()?;
    let entry = CacheEntry::new(&(identities, jobs.iter().map(|job| &job.input).collect_vec()))?;
    if let Some(project) = entry.load() {
        return Ok(Ok(project));
    }
    let mut assembler = Assembler::default();
    for job in jobs {
        let printed = job.run(folder)?;
        let output = Output::parse(&printed, job)?;
        let errors = output.errors();
        if !errors.is_empty() {
            return Ok(Err(errors));
        }
        output.add_to(&mut assembler, job)?;
    }
    let project = assembler.finish();
    entry.store(&project);
    Ok(Ok(project))
}

/// The error for a project that does not compile.
pub(crate) fn failure(errors: &[CompileError]) -> anyhow::Error {
    let errors = errors.iter().map(|it| &it.formatted).join("\n\n");
    let advice = match is_stack_too_deep(&errors) {
        true => {
            "\n\nTo compile through the IR, pass --solc-args \"--via-ir --optimize\", or set that \
             as solc's arguments in the config."
        }
        false => "",
    };
    anyhow::anyhow!("compilation failed:\n{errors}{advice}")
}

/// Splits the sources into sets that one compiler version can build.
fn compatible_groups<'a>(
    graph: &'a ImportGraph,
    roots: &'a [String],
) -> Result<Vec<BTreeSet<&'a str>>> {
    let all: BTreeSet<_> = graph.units.keys().map(String::as_str).collect();
    if graph.requirement(all.iter().copied()).is_satisfiable() {
        return Ok(vec![all]);
    }
    let mut groups: Vec<BTreeSet<&str>> = Vec::new();
    for root in roots {
        let names = graph.closure(root);
        let requirement = graph.requirement(names.iter().copied());
        ensure!(
            requirement.is_satisfiable(),
            "no solc version meets the pragmas of {root} and its imports: {requirement}"
        );
        let fits = |group: &BTreeSet<&str>| {
            graph.requirement(group.iter().chain(&names).copied()).is_satisfiable()
        };
        match groups.iter().position(fits) {
            Some(index) => groups[index].extend(names),
            None => groups.push(names),
        }
    }
    Ok(groups)
}

pub(super) fn is_stack_too_deep(errors: &str) -> bool {
    errors.contains("Stack too deep") || errors.contains("too deep in")
}
