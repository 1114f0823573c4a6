//! Generates the statements by which a harness deploys its target.

use alloy_json_abi::{JsonAbi, Param};
use itertools::Itertools;
use regex::regex;

use super::scaffold::is_token_type;
use super::types::{Symbols, names};
use crate::compile::Artifact;
use crate::harness::Build;

/// The statements that deploy `artifact` as `deployer`, behind a proxy if it is upgradeable.
pub(super) fn statements(
    build: &Build,
    artifact: &Artifact,
    deployer: &str,
    symbols: &mut Symbols,
) -> Vec<String> {
    let constructor = artifact.abi.constructor().map_or(&[][..], |it| &it.inputs);
    let initializer = initializer(&artifact.abi);
    let params = constructor.iter().chain(initializer.into_iter().flatten()).collect_vec();
    let names = names(params.iter().copied());
    let mut lines = vec![format!("address payable deployer = payable({deployer});")];
    if !params.is_empty() {
        lines.push("// Placeholders: set real values.".to_owned());
    }
    for (param, name) in params.iter().zip(&names) {
        let ty = symbols.type_of(param);
        let value = placeholder(build, param, &ty, name).map(|it| format!(" = {it}"));
        lines.push(format!("{ty} {name}{};", value.unwrap_or_default()));
    }
    let (of_constructor, of_initializer) = names.split_at(constructor.len());
    let (contract, prank) = (&artifact.name, "vm.prank(deployer);".to_owned());
    lines.extend([
        prank.clone(),
        format!("target = new {contract}({});", of_constructor.join(", ")),
    ]);
    if initializer.is_some() {
        lines.extend([
            format!("target = {contract}(newProxy(address(target)));"),
            prank,
            format!("target.initialize({});", of_initializer.join(", ")),
        ]);
    }
    let takes_token = artifact.abi.functions().flat_map(|it| &it.inputs).any(|param| {
        let contract = param.internal_type.as_ref().and_then(|it| it.as_contract());
        contract.is_some_and(|it| is_token_type(build, it))
    });
    if takes_token && !lines.iter().any(|it| it.contains("newToken(")) {
        lines.push("newToken(\"token\");".to_owned());
    }
    lines
}

/// The parameters of `initialize`, if the contract is meant to run behind a proxy.
pub(super) fn initializer(abi: &JsonAbi) -> Option<&[Param]> {
    let is_upgradeable =
        abi.event("Initialized").is_some() || abi.function("proxiableUUID").is_some();
    let overloads = abi.function("initialize").filter(|_| is_upgradeable)?;
    overloads.first().map(|it| &it.inputs[..])
}

/// A value for `param`, whose type is spelt `ty`, that most constructors accept. `None` leaves it zero.
fn placeholder(build: &Build, param: &Param, ty: &str, name: &str) -> Option<String> {
    let token = format!("newToken(\"{}\")", name.trim_matches('_'));
    let sounds_like_token =
        regex!("(?i)asset|token|underlying|currency|collateral|usd[ct]|weth").is_match(name);
    Some(match (&*param.ty, ty) {
        (_, "address" | "address payable") if sounds_like_token => token,
        (_, "address" | "address payable") => "deployer".to_owned(),
        ("address", _) if is_token_type(build, ty) => format!("{ty}({token})"),
        ("address", _) => {
            let index = build.project.find(ty).ok().filter(|&it| build.is_deployable(it))?;
            let constructor = build.project.artifacts[index].abi.constructor();
            constructor.is_none_or(|it| it.inputs.is_empty()).then(|| format!("new {ty}()"))?
        }
        ("string", _) => format!("\"{name}\""),
        (abi, _) if abi != ty || !abi.contains("int") => return None,
        _ if regex!("(?i)decimals$|decimals_").is_match(name) => "18".to_owned(),
        ("uint256", _) if regex!("(?i)supply|cap|amount|balance").is_match(name) => {
            "1e27".to_owned()
        }
        _ => "1".to_owned(),
    })
}
