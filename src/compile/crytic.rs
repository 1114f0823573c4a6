//! Compiles projects other than plain sources and Foundry, such as Hardhat's, through
//! crytic-compile.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use alloy_primitives::{hex, keccak256};
use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tracing::info;

use super::assemble::{Assembler, Offsets, RawCode};
use super::imports::unit_name;
use super::{Project, tool};
use crate::bytecode::{instructions, op};
use crate::config::Settings;

/// crytic-compile's `standard` export.
#[derive(Deserialize)]
struct Export {
    compilation_units: BTreeMap<String, Compilation>,
}

#[derive(Deserialize)]
struct Compilation {
    compiler: CompilerInfo,
    /// Keyed by [`FileName::relative`].
    source_units: BTreeMap<String, ExportedUnit>,
    filenames: Vec<FileName>,
}

#[derive(Deserialize)]
struct CompilerInfo {
    compiler: String,
    version: String,
}

#[derive(Deserialize)]
struct FileName {
    absolute: PathBuf,
    relative: String,
    /// The path that was given to the compiler, without the prefixes that Hardhat 3 adds.
    used: String,
}

#[derive(Deserialize)]
struct ExportedUnit {
    ast: Box<RawValue>,
    /// Absent for a file that has only imports, errors, constants or free functions.
    #[serde(default)]
    contracts: BTreeMap<String, ExportedContract>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ExportedContract {
    abi: Vec<Value>,
    bin: String,
    bin_runtime: String,
    srcmap: String,
    srcmap_runtime: String,
}

/// The root of a file's syntax tree.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TreeRoot {
    /// solc's name for the file, from which it derives the placeholders of libraries.
    absolute_path: Option<String>,
    src: Option<String>,
    id: Option<usize>,
    children: Vec<TreeChild>,
}

#[derive(Deserialize)]
struct TreeChild {
    src: String,
}

/// Maps each placeholder that solc could write for a library to the library's path and name.
type Placeholders = BTreeMap<String, (String, String)>;

pub(super) fn compile(settings: &Settings, target: &Path) -> Result<Project> {
    let program = which::which("crytic-compile").ok().with_context(|| {
        format!(
            "{} needs crytic-compile, which is not on PATH; install it with `pip install crytic-compile`",
            target.display()
        )
    })?;
    let root = dunce::canonicalize(&settings.root)?;
    let export_dir = tempfile::tempdir()?;
    let mut command = Command::new(program);
    command.current_dir(&root).arg(target).args(forwarded(&settings.compile.crytic_args));
    command.args(["--export-format", "standard", "--export-dir"]).arg(export_dir.path());
    // An empty list also overrides the one in crytic-compile's config file.
    command.arg("--compile-libraries=");
    if !settings.compile.solc_args.is_empty() {
        command.arg(format!("--solc-args={}", settings.compile.solc_args.join(" ")));
    }
    if let Some(solc) = &settings.compile.solc_path {
        command.arg("--solc").arg(solc);
    }
    command.envs(settings.compile.solc_version.iter().map(|v| ("SOLC_VERSION", v.to_string())));
    info!("Compiling with crytic-compile");
    tool::run(&mut command, b"")?;

    let mut assembler = Assembler::default();
    let exported = fs::read_dir(&export_dir)?.next().context("crytic-compile exported nothing")?;
    let export: Export = serde_json::from_slice(&fs::read(exported?.path())?).context(
        "cannot read crytic-compile's output; try `pip install --upgrade crytic-compile`",
    )?;
    for compilation in export.compilation_units.into_values() {
        add(&mut assembler, &root, compilation)?;
    }
    Ok(assembler.finish().with_report_paths(&root, settings))
}

/// The user's arguments for crytic-compile, without the flags that link libraries. medusa links
/// libraries itself, when it deploys them.
fn forwarded(args: &[String]) -> impl Iterator<Item = &String> {
    const LINK: &str = "--compile-libraries";
    let mut previous = "";
    args.iter().filter(move |&arg| {
        let is_value = std::mem::replace(&mut previous, arg) == LINK;
        !is_value && !arg.starts_with(LINK) && arg != "--compile-autolink"
    })
}

fn add(assembler: &mut Assembler, root: &Path, mut compilation: Compilation) -> Result<()> {
    let is_solc = compilation.compiler.compiler.starts_with("solc");
    let CompilerInfo { compiler, version } = compilation.compiler;
    let compiler = if is_solc { version } else { format!("{compiler} {version}") };

    let (mut ids, mut placeholders, mut contracts) =
        (BTreeMap::new(), Placeholders::new(), Vec::new());
    for file in &compilation.filenames {
        let Some(unit) = compilation.source_units.remove(&file.relative) else { continue };
        let path = unit_name(root, &file.absolute);
        let text =
            fs::read_to_string(&file.absolute).with_context(|| format!("cannot read {path}"))?;
        // The compiler read the file unchanged, so converting line ends must not move any byte.
        let text = text.replace("\r\n", " \n").replace('\r', "\n");
        assembler.add_source(&path, text, is_solc.then_some(&unit.ast))?;
        let tree: TreeRoot = serde_json::from_str(unit.ast.get()).unwrap_or_default();
        ids.extend(tree.source_id().map(|id| (id, path.clone())));
        let compiled_as = tree.absolute_path.as_ref().unwrap_or(&file.used);
        for (name, contract) in unit.contracts {
            let qualified = format!("{compiled_as}:{name}");
            let hashed = format!("__${}$__", &hex::encode(keccak256(&qualified))[..34]);
            for placeholder in
                [hashed, format!("__{qualified:_<36.36}__"), format!("__{name:_<36.36}__")]
            {
                placeholders.insert(placeholder, (path.clone(), name.clone()));
            }
            contracts.push((path.clone(), name, contract));
        }
    }

    let build = assembler.add_build(ids);
    for (path, name, contract) in contracts {
        let init = linkable(contract.bin, contract.srcmap, &placeholders)?;
        let mut runtime = linkable(contract.bin_runtime, contract.srcmap_runtime, &placeholders)?;
        if is_solc {
            let places = immutables(&runtime.decode()?.bytes);
            runtime.immutable_references.insert(String::new(), places);
        }
        assembler.add_contract(&path, &name, build, &compiler, contract.abi, [init, runtime])?;
    }
    Ok(())
}

impl TreeRoot {
    /// The id by which source maps refer to the file. solc has the id in the root's `src`, Vyper in
    /// an object around the tree, and solc's legacy tree only in the `src` of the root's children.
    fn source_id(&self) -> Option<usize> {
        let src = self.src.as_ref().or(self.children.first().map(|child| &child.src));
        src.map_or(self.id, |src| src.rsplit(':').next()?.parse().ok())
    }
}

/// Adds link references to bytecode. The export has none, so they are derived from the
/// placeholders.
fn linkable(object: String, source_map: String, known: &Placeholders) -> Result<RawCode> {
    let code = RawCode { object, source_map: Some(source_map), ..RawCode::default() };
    let mut references = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (start, placeholder) in code.placeholders() {
        let (path, name) = known.get(placeholder).cloned().with_context(|| {
            format!("crytic-compile exported no library for the placeholder {placeholder}")
        })?;
        let libraries = references.entry(path).or_default();
        libraries.entry(name).or_default().push(Offsets { start, length: 20 });
    }
    Ok(RawCode { link_references: references, ..code })
}

/// Finds the places of immutables, which the export does not list. solc emits a `PUSH32` of zero
/// only for an immutable.
fn immutables(code: &[u8]) -> Vec<Offsets> {
    instructions(code)
        .filter(|it| it.opcode == op::PUSH32 && it.immediate == [0; 32])
        .map(|it| Offsets { start: it.pc + 1, length: 32 })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Hardhat 3 compiles `contracts/A.sol` as `project/contracts/A.sol`, and a package's file as
    /// `npm/NAME@VERSION/...`. crytic-compile exports both under their names in Hardhat 2.
    #[test]
    fn libraries_are_found_by_the_name_that_solc_was_given() {
        let root = tempfile::tempdir().unwrap();
        for compiled_as in ["project/contracts/L.sol", "npm/math@1.0.0/contracts/L.sol"] {
            let absolute = root.path().join("L.sol");
            fs::write(&absolute, "").unwrap();
            let hash = hex::encode(keccak256(format!("{compiled_as}:L")));
            let contract = |code: &str| json!({"abi": [], "bin": "", "bin-runtime": code, "srcmap": "", "srcmap-runtime": ""});
            let export = json!({
                "compiler": {"compiler": "solc", "version": "0.8.28"},
                "filenames": [{"absolute": absolute, "relative": "L.sol", "used": "contracts/L.sol"}],
                "source_units": {"L.sol": {
                    "ast": {"absolutePath": compiled_as, "nodeType": "SourceUnit", "src": "0:0:0"},
                    "contracts": {"H": contract(&format!("73__${}$__", &hash[..34])), "L": contract("")},
                }},
            });
            let mut assembler = Assembler::default();
            let compilation = serde_json::from_str(&export.to_string()).unwrap();
            add(&mut assembler, root.path(), compilation).unwrap();
            let link = &assembler.finish().artifacts[0].runtime.links[0];
            assert_eq!((&*link.path, &*link.name, link.offset), ("L.sol", "L", 1));
        }
    }
}
