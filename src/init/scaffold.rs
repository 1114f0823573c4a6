//! A starter harness for one contract.

use std::collections::BTreeSet;
use std::path::Path;

use alloy_primitives::{Address, U256};
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use semver::Version;

use super::handlers::{deserves_handler, handler};
use super::set_up::{SetUp, set_up};
use super::standards::{ERC20, standards_of};
use super::types::Symbols;
use super::{NewFile, deployment};
use crate::config::{Settings, forge};
use crate::harness::Build;

/// The first solc with `call{value: …}`.
const OLDEST: Version = Version::new(0, 6, 2);

/// What to write a harness for.
#[derive(Clone, Copy)]
pub struct Scaffold<'a> {
    /// The contract under test.
    pub contract: &'a str,
    /// The test contract whose set-up deploys it. Without one, the harness deploys it.
    pub from: Option<&'a str>,
}

/// A harness with a handler for each function of the contract, and the file that it builds on.
pub(super) fn files(
    settings: &Settings,
    build: &Build,
    scaffold: Scaffold,
) -> Result<[NewFile; 2]> {
    let project = &build.project;
    let index = project.find(scaffold.contract).context("--scaffold")?;
    let from = scaffold.from.map(|name| project.find(name).context("--from")).transpose()?;
    let artifact = &project.artifacts[index];
    let (contract, home) = (&artifact.name, &project.sources[artifact.source]);
    ensure!(
        build.is_deployable(index) || from.is_some() && !artifact.is_library,
        "{contract} is a library, an interface or abstract; name a contract that can be deployed"
    );
    let compiler = &project.artifacts[from.unwrap_or(index)].compiler;
    let version = Version::parse(compiler).ok().filter(|it| *it >= OLDEST);
    let Version { major, minor, patch, .. } = version.with_context(|| {
        format!("--scaffold needs solc {OLDEST} or later, and {contract} has {compiler}")
    })?;
    let name = format!("{contract}Harness");
    let mut symbols = Symbols::default();
    symbols.add(contract);

    let all = build.catalog.of_artifact(index).map(|(_, it)| it).collect_vec();
    let namesakes = all.iter().counts_by(|it| &it.name);
    let is_initialized = deployment::initializer(&artifact.abi).is_some();
    let handlers = all
        .iter()
        .filter(|it| deserves_handler(project, it) && !(is_initialized && it.name == "initialize"))
        .map(|it| handler(it, namesakes[&it.name] > 1, &mut symbols))
        .join("");
    ensure!(!handlers.is_empty(), "{contract} has no function to call; name another contract");

    let deployer = settings.tests.sender;
    let set_up = match from {
        Some(from) => {
            symbols.add(&project.artifacts[from].name);
            set_up(build, from, index, &name)?
        }
        None => SetUp {
            contract: String::new(),
            statements: deployment::statements(build, artifact, &literal(deployer), &mut symbols),
        },
    };
    let senders = Settings::defaults(&settings.root).calls.senders;
    let actors = [deployer].into_iter().chain(senders).unique();
    let actors = actors.map(|it| format!("addActor({});", literal(it))).collect_vec();

    let target = &settings.compile.target;
    let root = target.ancestors().find(|root| root.join(&home.path).is_file());
    let root =
        root.with_context(|| format!("cannot find {} from {}", home.path, target.display()))?;
    let folder = match forge::project_root(target) {
        Some(root) => root.join("test"),
        None => root.join(Path::new(&home.path).parent().unwrap_or(root)),
    };
    let header = format!(
        "// SPDX-License-Identifier: UNLICENSED\npragma solidity ^{major}.{minor}.{patch};\n{}",
        if (major, minor) < (0, 8) { "pragma experimental ABIEncoderV2;\n" } else { "" }
    );
    let standards = standards_of(&signatures(build, index));
    let parents = ["Base"].into_iter().chain(standards.iter().map(|it| it.name));
    let parents = parents.map(|it| format!("{name}{it}")).join(", ");
    let imports = symbols.imports(project, home, root, &folder)?;
    let harness = format!(
        include_str!("solidity/Harness.sol.txt"),
        header = header,
        imports = format!("{imports}import \"./{name}Base.sol\";\n"),
        set_up = set_up.contract,
        name = name,
        parents = parents,
        contract = contract,
        visibility = if (major, minor) < (0, 7) { " public" } else { "" },
        deployment = indented(&set_up.statements),
        actors = indented(&actors),
        handlers = handlers,
    );
    // Each harness has contracts of its own names, so that a project can have several.
    let base =
        [include_str!("solidity/Base.sol")].into_iter().chain(standards.iter().map(|it| it.source));
    let base = format!("{header}\n{}", base.map(|it| it.replace("Harness", &name)).join("\n"));
    Ok([
        NewFile { path: folder.join(format!("{name}.sol")), text: harness },
        NewFile { path: folder.join(format!("{name}Base.sol")), text: base },
    ])
}

/// Whether a failed `assert` in `contract` would look like a plain revert to a handler. Before solc
/// 0.8, `assert` executes `INVALID` (EIP-141), which returns no data for the handler to pass on.
pub(super) fn hides_assertions(build: &Build, contract: &str) -> Result<bool> {
    let compiler = &build.project.artifacts[build.project.find(contract)?].compiler;
    Ok(Version::parse(compiler)? < Version::new(0, 8, 0))
}

/// The signatures of an artifact's functions.
pub(super) fn signatures(build: &Build, artifact: usize) -> BTreeSet<&str> {
    build.catalog.of_artifact(artifact).map(|(_, it)| &*it.signature).collect()
}

/// Whether the contract or interface called `name` is an ERC-20 token.
pub(super) fn is_token_type(build: &Build, name: &str) -> bool {
    build.project.artifacts.iter().filter(|it| it.name == name).any(|artifact| {
        let has = |wanted: &&str| artifact.abi.functions().any(|it| it.signature() == *wanted);
        // A project's own interface often lists only the functions that the project calls.
        ERC20.iter().filter(|it| has(it)).count() >= 2 && artifact.abi.function("ownerOf").is_none()
    })
}

fn literal(address: Address) -> String {
    match U256::from_be_slice(&address[..]) {
        short if short.bit_len() <= 128 => format!("address({short:#x})"),
        _ => address.to_string(),
    }
}

fn indented(statements: &[String]) -> String {
    statements.iter().map(|it| format!("        {it}\n")).join("")
}
