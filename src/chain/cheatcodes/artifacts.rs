//! The cheatcodes that look up the project's contracts, by name or by code.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, B256, Bytes, Selector, U256};
use anyhow::anyhow;
use revm::context_interface::CreateScheme;
use revm::interpreter::CreateInputs;
use serde::Deserialize;
use serde_json::Value;

use super::files::read_text;
use super::{
    CheatContext, CheatResult, CheatcodeRevert, CheatcodeTable, Pure, Stateful, overloads,
};
use crate::chain::state::{CodeSource, Libraries};
use crate::compile::{CodeKind, Project};

#[derive(Clone, Debug, Default)]
pub(crate) struct Artifacts {
    pub source: Option<Arc<dyn CodeSource>>,
    pub libraries: Libraries,
}

const NO_MATCH: &str = "no matching artifact found";

impl CheatContext<'_> {
    /// The compiled project, which is empty if the chain has none.
    pub(super) fn project(&self) -> &Project {
        static EMPTY: LazyLock<Project> = LazyLock::new(Project::default);
        self.cheats.artifacts.source.as_ref().and_then(|it| it.project()).unwrap_or(&EMPTY)
    }
}

/// Only a name that turns out to be a file makes the transaction volatile, in [`look_up`].
pub(super) fn declare(table: &mut CheatcodeTable) {
    for (name, kind) in [("getCode", CodeKind::Init), ("getDeployedCode", CodeKind::Runtime)] {
        table.add(Stateful, name, move |cx, (name,): (String,)| code(cx, &name, kind));
    }
    table.add(Stateful, "getSelectors", |cx, (name,): (String,)| {
        let compiled = |cx: &CheatContext<'_>, name: &str| {
            Ok(selectors(&cx.project().artifacts[cx.project().find_build(name)?].abi))
        };
        look_up(cx, &name, compiled, |file| Ok(selectors(&JsonAbi::deserialize(&file["abi"])?)))
    });
    table.add(Pure, "getArtifactPathByCode", |cx, (code,): (Bytes,)| {
        artifact_path(cx, cx.project().identify_init(&code))
    });
    table.add(Pure, "getArtifactPathByDeployedCode", |cx, (code,): (Bytes,)| {
        artifact_path(cx, cx.project().identify(&code))
    });
    overloads!(table, Stateful, "deployCode", |cx| {
        (name: String) => deploy(cx, &name, &[], U256::ZERO, None),
        (name: String, value: U256) => deploy(cx, &name, &[], value, None),
        (name: String, salt: B256) => deploy(cx, &name, &[], U256::ZERO, Some(salt)),
        (name: String, value: U256, salt: B256) => deploy(cx, &name, &[], value, Some(salt)),
        (name: String, data: Bytes) => deploy(cx, &name, &data, U256::ZERO, None),
        (name: String, data: Bytes, value: U256) => deploy(cx, &name, &data, value, None),
        (name: String, data: Bytes, salt: B256) => deploy(cx, &name, &data, U256::ZERO, Some(salt)),
        (name: String, data: Bytes, value: U256, salt: B256) =>
            deploy(cx, &name, &data, value, Some(salt)),
    });
}

/// Takes something from the contract `name`, which may also be the path of an artifact's JSON.
fn look_up<T>(
    cx: &mut CheatContext<'_>,
    name: &str,
    compiled: impl Fn(&CheatContext<'_>, &str) -> anyhow::Result<T>,
    in_file: impl FnOnce(Value) -> CheatResult<T>,
) -> CheatResult<T> {
    if let Some(stem) = name.strip_suffix(".json") {
        // forge's `out/File.sol/Name.json` may be stale or absent, since we build elsewhere.
        let mut parts = stem.rsplit('/');
        let ours = parts.next().zip(parts.next().filter(|file| file.contains('.')));
        let ours =
            ours.and_then(|(contract, file)| compiled(cx, &format!("{file}:{contract}")).ok());
        return ours.map(Ok).unwrap_or_else(|| {
            cx.tx.volatile = true;
            in_file(serde_json::from_str(&read_text(cx, name)?)?)
        });
    }
    let importer = cx.config().suite_file.as_deref().unwrap_or_default();
    let remapped = cx.project().remap(importer, name).and_then(|name| compiled(cx, &name).ok());
    remapped.map_or_else(|| compiled(cx, name), Ok).map_err(|error| {
        if cx.cheats.per_tx.expectations.as_ref().is_some_and(|it| it.revert.is_some()) {
            return NO_MATCH.into();
        }
        // A revert that the test does not expect would silently hide the code that follows.
        cx.tx.fail(error.context(format!("a cheatcode asked for the contract {name:?}")));
        CheatcodeRevert(Bytes::new())
    })
}

fn code(cx: &mut CheatContext<'_>, name: &str, kind: CodeKind) -> CheatResult<Bytes> {
    let compiled = |cx: &CheatContext<'_>, name: &str| match &cx.cheats.artifacts {
        Artifacts { source: Some(source), libraries, .. } => source.code(name, kind, libraries),
        _ => Err(anyhow!("this chain has no compiled project")),
    };
    look_up(cx, name, compiled, |file| {
        // The first key is that of forge and Hardhat, and the second that of Huff. solc and Waffle
        // have the first under `evm`.
        let keys = match kind {
            CodeKind::Init => ["bytecode", "bin"],
            CodeKind::Runtime => ["deployedBytecode", "runtime"],
        };
        let mut places = keys.iter().flat_map(|key| [&file[key], &file["evm"][key]]);
        let text = places.find_map(|code| code.as_str().or(code["object"].as_str()));
        Ok(text
            .and_then(|it| it.parse().ok())
            .ok_or_else(|| format!("{name} has no linked code"))?)
    })
}

fn selectors(abi: &JsonAbi) -> Vec<Selector> {
    abi.functions().map(|function| function.selector()).collect()
}

/// Where `forge build` writes an artifact.
fn artifact_path(cx: &CheatContext<'_>, artifact: Option<usize>) -> CheatResult<String> {
    let artifact = &cx.project().artifacts[artifact.ok_or(NO_MATCH)?];
    let source = Path::new(&cx.project().sources[artifact.source].path);
    let settings = cx.config();
    let folder = settings.root.join(&settings.out).join(source.file_name().unwrap_or_default());
    Ok(folder.join(format!("{}.json", artifact.name)).display().to_string())
}

fn deploy(
    cx: &mut CheatContext<'_>,
    name: &str,
    arguments: &[u8],
    value: U256,
    salt: Option<B256>,
) -> CheatResult<Address> {
    let init = [&code(cx, name, CodeKind::Init)?[..], arguments].concat().into();
    let scheme =
        salt.map_or(CreateScheme::Create, |salt| CreateScheme::Create2 { salt: salt.into() });
    let inputs = CreateInputs::new(cx.call.caller, scheme, value, init, cx.call.gas, 0);
    cx.call.deployment = Some(Box::new(inputs));
    // The executor replaces this address with the new contract's.
    Ok(Address::ZERO)
}
