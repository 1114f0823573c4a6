//! Compiles a project, by running solc, vyper, forge or crytic-compile.
//!
//! [`compile()`] turns [`Settings`] into a [`Project`]: the artifacts, and the sources with their
//! literals and spans. Whichever tool ran, libraries are unlinked and artifacts are sorted by path
//! and name. A cached build is used only if the sources, settings and compiler are unchanged.

mod artifact;
mod assemble;
pub(crate) mod ast;
mod cache;
mod crytic;
mod declarations;
mod find;
mod forge;
mod forge_output;
mod identify;
mod imports;
mod legacy_ast;
mod literals;
mod options;
mod out_folder;
mod outline;
mod pragma;
mod rebuild;
mod report_paths;
mod reproducers;
mod selection;
mod solc;
mod solc_output;
mod source_map;
mod storage_layout;
mod structs;
mod tool;
mod toolchain;
mod vyper;
mod vyper_map;
mod vyper_outline;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use artifact::*;
pub use cache::cache_dir;
pub use declarations::Declarations;
pub(crate) use find::narrow;
pub(crate) use outline::without_comments;
pub(crate) use rebuild::{Analysis, Rebuilder, SyntaxTree};
pub(crate) use reproducers::reproducer_name;
pub(crate) use selection::is_source;
pub(crate) use solc::failure;
pub(crate) use solc_output::CompileError;
pub use source_map::{CodeKind, Jump, SourceLocation};
pub use storage_layout::{StorageEncoding, StorageLayout, StorageType, StorageVariable};
pub use structs::SourceStruct;
pub use toolchain::solc_executable;

use crate::config::Settings;
use options::CompilerArgs;

/// Config files of the frameworks that are built through crytic-compile.
const OTHER_FRAMEWORKS: [&str; 12] = [
    "hardhat.config.js",
    "hardhat.config.cjs",
    "hardhat.config.mjs",
    "hardhat.config.ts",
    "truffle.js",
    "truffle-config.js",
    "brownie-config.yaml",
    "brownie-config.yml",
    "buidler.config.js",
    "embark.json",
    "etherlime.js",
    "waffle.json",
];

/// The tool that builds a target.
enum Route {
    Solc,
    /// With the Foundry project's folder.
    Forge(PathBuf),
    Vyper,
    CryticCompile,
}

/// Compiles the target of `settings`, or loads the result of an earlier run on the same input.
pub fn compile(settings: &Settings) -> Result<Project> {
    let (route, target, options) = route(settings)?;
    match route {
        Route::Solc => solc::compile(settings, &options, &target),
        Route::Forge(root) => forge::compile(settings, &options, &root, &target),
        Route::Vyper => vyper::compile(settings, &options, &target),
        Route::CryticCompile => crytic::compile(settings, &target),
    }
}

/// How to compile, the canonical target, and the compiler's arguments.
fn route(settings: &Settings) -> Result<(Route, PathBuf, CompilerArgs)> {
    let target = dunce::canonicalize(&settings.compile.target).with_context(|| {
        format!("cannot open the compilation target {}", settings.compile.target.display())
    })?;
    let options = CompilerArgs::parse(&settings.compile.crytic_args, &settings.compile.solc_args)?;
    let framework =
        if settings.compile.solc_only { Some("solc") } else { options.framework.as_deref() };
    let is_other = needs_crytic_compile(&target);
    let route = match (framework, forge::project_root(settings, &target)) {
        (Some("solc"), _) => Route::Solc,
        (None | Some("foundry"), Some(root)) if !is_other || root == target => Route::Forge(root),
        (None | Some("vyper"), _) if selection::is_vyper(&target) => Route::Vyper,
        (None, _) if !is_other => Route::Solc,
        _ => Route::CryticCompile,
    };
    Ok((route, target, options))
}

fn needs_crytic_compile(target: &Path) -> bool {
    if target.is_dir() {
        OTHER_FRAMEWORKS.iter().any(|marker| target.join(marker).is_file())
    } else {
        !is_source(target)
    }
}

/// The folder from which a plain target's sources are named: the project's, if that holds `target`.
fn source_root(settings: &Settings, target: &Path) -> Result<PathBuf> {
    let root = dunce::canonicalize(&settings.root)
        .with_context(|| format!("cannot open {}", settings.root.display()))?;
    let folder = if target.is_dir() { target } else { target.parent().unwrap_or(target) };
    Ok(if target.starts_with(&root) { root } else { folder.to_owned() })
}
