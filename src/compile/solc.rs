//! Compiles a file or a plain folder through solc's standard JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use semver::Version;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tracing::{info, warn};

use super::StorageLayout;
use super::assemble::{Assembler, RawCode};
use super::cache::CacheEntry;
use super::imports::{ImportGraph, ImportResolver};
use super::options::CompilerArgs;
use super::outline::read_source;
use super::pragma::Requirement;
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

#[derive(Deserialize)]
struct Output<'a> {
    #[serde(default)]
    errors: Vec<Diagnostic>,
    #[serde(default, borrow)]
    sources: BTreeMap<String, SourceOutput<'a>>,
    #[serde(default)]
    contracts: BTreeMap<String, BTreeMap<String, ContractOutput>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Diagnostic {
    severity: String,
    message: String,
    formatted_message: Option<String>,
}

#[derive(Deserialize)]
struct SourceOutput<'a> {
    id: usize,
    #[serde(borrow)]
    ast: Option<&'a RawValue>,
    /// Before 0.4.12, solc gives only this tree.
    #[serde(borrow, rename = "legacyAST")]
    legacy_ast: Option<&'a RawValue>,
}

/// The fields are optional because solc omits them when code generation fails.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContractOutput {
    storage_layout: Option<Arc<StorageLayout>>,
    abi: Vec<Value>,
    evm: EvmOutput,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct EvmOutput {
    bytecode: Option<RawCode>,
    deployed_bytecode: Option<RawCode>,
}

pub(super) fn compile(
    settings: &Settings,
    options: &CompilerArgs,
    target: &Path,
) -> Result<Project> {
    if !options.ignored.is_empty() {
        warn!("these solc arguments have no effect: {}", options.ignored.join(" "));
    }
    let root = &super::source_root(settings, target)?;

    let listed = root.join("remappings.txt");
    let listed = if listed.is_file() { read_source(&listed)? } else { String::new() };
    let listed =
        listed.lines().map(str::trim).filter(|line| !line.starts_with('#') && !line.is_empty());
    let remappings = listed.map(String::from).chain(options.remappings.clone()).collect_vec();
    let resolver = ImportResolver::new(root, &remappings, &options.include_paths)?;

    let is_foreign = |path: &Path| {
        let name = path.file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(b".") || path == target.join("lib")
    };
    let folder = target.is_dir().then(|| target.into());
    let files = selection::source_files(root, folder, selection::is_solidity, is_foreign);
    selection::build_needed(settings, root, target, &files, |roots| {
        build(settings, options, root, &ImportGraph::load(&resolver, roots)?, roots)
    })
}

fn build(
    settings: &Settings,
    options: &CompilerArgs,
    folder: &Path,
    graph: &ImportGraph,
    roots: &[String],
) -> Result<Project> {
    let mut jobs = Vec::new();
    for names in compatible_groups(graph, roots)? {
        let requirement = match &settings.compile.solc_version {
            Some(version) => Requirement::exactly(version, "the config"),
            None => graph.requirement(names.iter().copied()),
        };
        let solc = Solc::find(settings.compile.solc_path.as_deref(), &requirement, folder)?;
        info!("Using {solc}");
        let input = standard_json(settings, options, &solc, graph, &names);
        jobs.push((solc, input));
    }
    let identities: Vec<_> = jobs.iter().map(|(solc, _)| solc.identity()).try_collect()?;
    let entry = CacheEntry::new(&(identities, jobs.iter().map(|(_, input)| input).collect_vec()))?;
    if let Some(project) = entry.load() {
        return Ok(project);
    }

    let mut assembler = Assembler::default();
    for (solc, input) in &jobs {
        run(solc, folder, input, graph, &mut assembler)?;
    }
    let project = assembler.finish();
    entry.store(&project);
    Ok(project)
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

fn standard_json(
    settings: &Settings,
    options: &CompilerArgs,
    solc: &Solc,
    graph: &ImportGraph,
    names: &BTreeSet<&str>,
) -> Value {
    let mut solc_settings = options.solc_settings.clone();
    // The compiler's default, unless the chain could not run that code.
    let evm_version = DEFAULT_EVM_VERSIONS
        .into_iter()
        .rfind(|(evm, since)| *evm <= settings.chain.evm_version && *since <= solc.version);
    if let (None, Some((evm, _))) = (solc_settings.get("evmVersion"), evm_version) {
        solc_settings["evmVersion"] = json!(evm.name());
    }
    let fields = ["object", "sourceMap", "linkReferences"];
    let outputs = itertools::iproduct!(["bytecode", "deployedBytecode"], fields)
        .map(|(code, field)| format!("evm.{code}.{field}"))
        .chain(
            ["abi", "storageLayout", "evm.deployedBytecode.immutableReferences"].map(Into::into),
        );
    solc_settings["outputSelection"] = json!({"*": {"": ["ast"], "*": outputs.collect_vec()}});
    solc_settings["remappings"] = json!(graph.remappings(names));
    let sources: BTreeMap<_, _> =
        names.iter().map(|name| (name, json!({"content": graph.units[*name].text}))).collect();
    json!({"language": "Solidity", "sources": sources, "settings": solc_settings})
}

fn run(
    solc: &Solc,
    folder: &Path,
    input: &Value,
    graph: &ImportGraph,
    assembler: &mut Assembler,
) -> Result<()> {
    let mut command = Command::new(&solc.path);
    command.current_dir(folder);
    let printed = tool::run(command.arg("--standard-json"), input.to_string().as_bytes())?;
    let output: Output = serde_json::from_slice(&printed)
        .with_context(|| format!("{solc} did not answer in standard JSON"))?;
    let errors = output.errors.iter().filter(|error| error.severity == "error");
    let errors =
        errors.map(|e| e.formatted_message.as_ref().unwrap_or(&e.message).trim()).join("\n\n");
    ensure!(
        !is_stack_too_deep(&errors),
        "compilation failed:\n{errors}\n\nTo compile through the IR, pass \
         --solc-args \"--via-ir --optimize\", or set that as solc's arguments in the config."
    );
    ensure!(errors.is_empty(), "compilation failed:\n{errors}");

    let ids = output.sources.iter().map(|(path, source)| (source.id, path.clone()));
    let build = assembler.add_build(ids.collect());
    for (path, source) in &output.sources {
        let unit =
            graph.units.get(path).with_context(|| format!("{solc} made up the source {path}"))?;
        assembler.add_source(path, unit.text.clone(), source.ast.or(source.legacy_ast))?;
    }
    for (path, contracts) in output.contracts {
        for (name, ContractOutput { abi, evm, storage_layout }) in contracts {
            let code = [evm.bytecode, evm.deployed_bytecode].map(Option::unwrap_or_default);
            let compiler = solc.version.to_string();
            let artifact = assembler.add_contract(&path, &name, build, &compiler, abi, code)?;
            artifact.storage_layout = storage_layout;
        }
    }
    Ok(())
}

pub(super) fn is_stack_too_deep(errors: &str) -> bool {
    errors.contains("Stack too deep") || errors.contains("too deep in")
}
