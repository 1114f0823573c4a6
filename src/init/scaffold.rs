//! A starter harness for one contract.

use std::collections::BTreeSet;
use std::path::Path;

use alloy_primitives::U256;
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use regex::Regex;
use semver::Version;

use super::NewFile;
use super::handlers::{FORWARD, HandlerWriter};
use crate::compile::{Project, Source, without_comments};
use crate::config::{Settings, forge, relative};
use crate::harness::Build;
use crate::report::string_literal;
use crate::sequence::Function;

/// The first solc with `call{value: …}`.
const OLDEST: Version = Version::new(0, 6, 2);

/// A harness with a handler for each function of `contract`.
pub(super) fn harness(settings: &Settings, build: &Build, contract: &str) -> Result<NewFile> {
    let project = &build.project;
    let index = project.find(contract).context("--scaffold")?;
    let artifact = &project.artifacts[index];
    let (contract, home) = (&artifact.name, &project.sources[artifact.source]);
    ensure!(
        build.is_deployable(index),
        "{contract} is a library, an interface or abstract; name a contract that can be deployed"
    );
    let version = Version::parse(&artifact.compiler).ok().filter(|it| *it >= OLDEST);
    let Version { major, minor, patch, .. } = version.with_context(|| {
        format!("--scaffold needs solc {OLDEST} or later, and {contract} has {}", artifact.compiler)
    })?;

    let all = build.catalog.of_artifact(index).map(|(_, it)| it).collect_vec();
    let namesakes = all.iter().counts_by(|it| &it.name);
    let functions = all.iter().filter(|it| !is_getter(project, it)).collect_vec();
    ensure!(!functions.is_empty(), "{contract} has no function to call; name another contract");
    let mut writer = HandlerWriter::default();
    let handlers = functions.iter().map(|it| writer.handler(it, namesakes[&it.name] > 1)).join("");
    let (locals, arguments) =
        writer.constructor(artifact.abi.constructor().map_or(&[], |it| &it.inputs));

    let target = &settings.compile.target;
    let root = target.ancestors().find(|root| root.join(&home.path).is_file());
    let root =
        root.with_context(|| format!("cannot find {} from {}", home.path, target.display()))?;
    let folder = match forge::project_root(target) {
        Some(root) => root.join("test"),
        None => root.join(Path::new(&home.path).parent().unwrap_or(root)),
    };
    writer.symbols.insert(contract.clone());
    let name = format!("{contract}Harness");
    let owner = match U256::from_be_slice(&settings.tests.sender[..]) {
        short if short.bit_len() <= 128 => format!("{short:#x}"),
        _ => settings.tests.sender.to_string(),
    };
    let text = format!(
        include_str!("Harness.sol.txt"),
        version = Version::new(major, minor, patch),
        coder = if (major, minor) < (0, 8) { "pragma experimental ABIEncoderV2;\n" } else { "" },
        visibility = if (major, minor) < (0, 7) { " public" } else { "" },
        imports = imports(project, home, &writer.symbols, root, &folder)?,
        forward = if writer.forwards { FORWARD } else { "" },
        name = name,
        contract = contract,
        owner = owner,
        locals = locals,
        arguments = arguments,
        handlers = handlers,
    );
    Ok(NewFile { path: folder.join(format!("{name}.sol")), text })
}

/// Whether a failed `assert` in `contract` would look like a plain revert to a handler. Before solc
/// 0.8, `assert` executes `INVALID` (EIP-141), which returns no data for the handler to pass on.
pub(super) fn hides_assertions(build: &Build, contract: &str) -> Result<bool> {
    let compiler = &build.project.artifacts[build.project.find(contract)?].compiler;
    Ok(Version::parse(compiler)? < Version::new(0, 8, 0))
}

/// Whether a function is the getter of a public variable, which has no body in any source.
fn is_getter(project: &Project, function: &Function) -> bool {
    let mut bodies = project.sources.iter().flat_map(|source| &source.functions);
    function.is_view() && !bodies.any(|it| it.name.rsplit('.').next() == Some(&function.name))
}

/// The imports of `symbols`. If several files declare a symbol, the nearest to `home` is taken.
fn imports(
    project: &Project,
    home: &Source,
    symbols: &BTreeSet<String>,
    root: &Path,
    folder: &Path,
) -> Result<String> {
    let nearness = |source: &&Source| {
        let parts = source.path.split('/').zip(home.path.split('/'));
        let shared_parts = parts.take_while(|(a, b)| a == b).count();
        let file = source.path.rsplit('/').next().unwrap_or_default();
        (source.path == home.path, home.text.contains(file), shared_parts)
    };
    let mut files = Vec::new();
    for symbol in symbols {
        let keyword = "contract|interface|library|struct|enum|type";
        let declaration = Regex::new(&format!(r"\b({keyword})\s+{}[\s{{]", regex::escape(symbol)))?;
        let sources = project.sources.iter().filter(|it| declaration.is_match(&it.text));
        let source = sources.filter(|it| is_top_level(&it.text, &declaration)).max_by_key(nearness);
        files.push((&source.unwrap_or(home).path, symbol));
    }
    let lines = files.into_iter().into_group_map().into_iter().sorted().map(|(file, symbols)| {
        // A package is imported by the project's name for it; another path would give distinct
        // types.
        let path = match file.strip_prefix("node_modules/") {
            Some(package) => package.to_owned(),
            None if !root.join(file).is_file() => file.clone(),
            None => match relative(&root.join(file), folder) {
                above if above.starts_with("../") => above,
                below => format!("./{below}"),
            },
        };
        format!("import {{{}}} from {};\n", symbols.iter().join(", "), string_literal(&path))
    });
    Ok(lines.collect())
}

fn is_top_level(text: &str, declaration: &Regex) -> bool {
    let code = without_comments(text);
    declaration.find_iter(&code).any(|found| {
        let before = &code[..found.start()];
        before.matches('{').count() == before.matches('}').count()
    })
}
