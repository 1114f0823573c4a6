//! `getCode`, `getDeployedCode` and `deployCode`, which take the project's contracts by name.

use std::sync::Arc;

use alloy_primitives::{Address, B256, Bytes, U256};
use anyhow::anyhow;
use revm::context_interface::CreateScheme;
use revm::interpreter::CreateInputs;

use super::files::{Access, permitted};
use super::{CheatContext, CheatResult, CheatcodeRevert, CheatcodeTable, Stateful, overloads};
use crate::chain::state::{CodeSource, Libraries};
use crate::compile::CodeKind;

#[derive(Clone, Debug, Default)]
pub(crate) struct Artifacts {
    pub source: Option<Arc<dyn CodeSource>>,
    pub libraries: Libraries,
}

/// Only a name that turns out to be a file makes the transaction volatile, in [`code_in_file`].
pub(super) fn declare(table: &mut CheatcodeTable) {
    for (name, kind) in [("getCode", CodeKind::Init), ("getDeployedCode", CodeKind::Runtime)] {
        table.add(Stateful, name, move |cx, (name,): (String,)| code(cx, &name, kind));
    }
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

fn code(cx: &mut CheatContext<'_>, name: &str, kind: CodeKind) -> CheatResult<Bytes> {
    let Artifacts { source, libraries } = &cx.cheats.artifacts;
    let compiled = |name: &str| match source {
        Some(source) => source.code(name, kind, libraries),
        None => Err(anyhow!("this chain has no compiled project")),
    };
    if let Some(stem) = name.strip_suffix(".json") {
        // forge's `out/File.sol/Name.json` may be stale or absent, since we build elsewhere.
        let mut parts = stem.rsplit('/');
        let ours = parts.next().zip(parts.next().filter(|file| file.contains('.')));
        let ours = ours.and_then(|(contract, file)| compiled(&format!("{file}:{contract}")).ok());
        return ours.map_or_else(|| code_in_file(cx, name, kind), Ok);
    }
    // An unknown contract ends the run, since a revert would silently hide the code that follows.
    compiled(name).map_err(|error| {
        cx.tx.fail(error.context(format!("a cheatcode asked for the code of {name:?}")));
        CheatcodeRevert(Bytes::new())
    })
}

/// Reads an artifact of forge, Hardhat or Huff.
fn code_in_file(cx: &mut CheatContext<'_>, path: &str, kind: CodeKind) -> CheatResult<Bytes> {
    cx.tx.volatile = true;
    let file = std::fs::read(permitted(cx, path, Access::Read)?)?;
    let artifact: serde_json::Value = serde_json::from_slice(&file)?;
    let keys = match kind {
        CodeKind::Init => ["bytecode", "bin"],
        CodeKind::Runtime => ["deployedBytecode", "runtime"],
    };
    let text =
        keys.iter().find_map(|key| artifact[key].as_str().or(artifact[key]["object"].as_str()));
    Ok(text.and_then(|it| it.parse().ok()).ok_or_else(|| format!("{path} has no linked code"))?)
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
