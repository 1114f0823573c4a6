//! Compiles a Vyper file through `vyper`, which follows the file's imports itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::regex;
use semver::Version;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tracing::info;

use super::assemble::{Assembler, RawCode};
use super::imports::unit_name;
use super::options::CompilerArgs;
use super::outline::read_source;
use super::{Project, cache, tool};
use crate::config::Settings;

/// The first version with modules, a source map of the constructor, and decimals behind a flag.
pub(super) const MODULES: Version = Version::new(0, 4, 0);

/// An installed Vyper compiler.
pub(super) struct Vyper {
    path: PathBuf,
    version: Version,
}

#[derive(Deserialize)]
struct SourceMap {
    pc_pos_map_compressed: String,
}

#[derive(Deserialize)]
struct AnnotatedAst {
    /// Every module and interface that is imported, directly or not. Vyper 0.4.0 lists none.
    #[serde(default)]
    imports: Vec<Module>,
}

#[derive(Deserialize)]
struct Module {
    /// Negative for Vyper's built-in interfaces.
    source_id: isize,
    resolved_path: PathBuf,
}

impl Vyper {
    /// The compiler at `named`, which is relative to `folder`, or else `vyper` on PATH.
    pub(super) fn find(named: Option<&Path>, folder: &Path) -> Result<Self> {
        let name = named.unwrap_or(Path::new("vyper"));
        let path =
            which::which_in(name, std::env::var_os("PATH"), folder).ok().with_context(|| {
                format!(
                    "Vyper sources need {}, which was not found; install it with `pip install vyper`",
                    name.display()
                )
            })?;
        let printed = tool::run(Command::new(&path).current_dir(folder).arg("--version"), b"")?;
        let version = regex!(r"\d+\.\d+\.\d+")
            .find(&String::from_utf8_lossy(&printed))
            .and_then(|found| found.as_str().parse().ok())
            .with_context(|| format!("{} --version printed no version", path.display()))?;
        Ok(Self { path, version })
    }

    /// A hash that changes with the compiler, also behind a version manager's shim.
    pub(super) fn identity(&self) -> Result<String> {
        cache::key(&(cache::file_stamp(&self.path)?, &self.version))
    }
}

pub(super) fn compile(
    settings: &Settings,
    options: &CompilerArgs,
    target: &Path,
) -> Result<Project> {
    let root = super::source_root(settings, target)?;
    let vyper = Vyper::find(options.vyper.as_deref(), &root)?;
    info!("Compiling with vyper {}", vyper.version);
    let path = unit_name(&root, target);
    let text = read_source(target)?;

    let has_modules = vyper.version >= MODULES;
    let mut formats = vec!["abi", "bytecode", "bytecode_runtime", "source_map"];
    let mut command = Command::new(&vyper.path);
    if has_modules {
        formats.extend(["source_map_runtime", "annotated_ast"]);
        command.arg("--enable-decimals");
    }
    // Python would otherwise read sources in the locale's encoding.
    command.current_dir(&root).env("PYTHONUTF8", "1");
    let printed = tool::run(command.args(["-f", &formats.join(","), "--", &path]), b"")?;
    let printed = String::from_utf8_lossy(&printed);
    let lines: Vec<_> = printed.lines().collect();
    ensure!(lines.len() == formats.len(), "vyper did not print one line for each output format");
    let output: BTreeMap<_, _> = formats.into_iter().zip(lines).collect();

    let mut assembler = Assembler::default();
    assembler.add_source(&path, text, None)?;
    let mut ids = BTreeMap::from([(0, path.clone())]);
    let source_map = |format| json(&output, format).map(|it: SourceMap| it.pc_pos_map_compressed);
    let maps = if has_modules {
        for module in json::<AnnotatedAst>(&output, "annotated_ast")?.imports {
            let file = root.join(module.resolved_path);
            // A module in a zip archive has no file to show.
            let Ok(id) = usize::try_from(module.source_id) else { continue };
            let Ok(text) = read_source(&file) else { continue };
            let name = unit_name(&root, &file);
            assembler.add_source(&name, text, None)?;
            ids.insert(id, name);
        }
        [Some(source_map("source_map")?), Some(source_map("source_map_runtime")?)]
    } else {
        [None, Some(source_map("source_map")?)]
    };
    let [init_map, runtime_map] = maps;
    let code = [("bytecode", init_map), ("bytecode_runtime", runtime_map)].map(|(format, map)| {
        RawCode { object: output[format].to_owned(), source_map: map, ..RawCode::default() }
    });
    let build = assembler.add_build(ids);
    let name = target.file_stem().unwrap_or_default().to_string_lossy();
    let compiler = format!("vyper {}", vyper.version);
    assembler.add_contract(&path, &name, build, &compiler, json(&output, "abi")?, code)?;
    Ok(assembler.finish().with_report_paths(&root, settings))
}

fn json<T: DeserializeOwned>(output: &BTreeMap<&str, &str>, format: &str) -> Result<T> {
    serde_json::from_str(output[format]).with_context(|| format!("cannot read vyper's {format}"))
}
