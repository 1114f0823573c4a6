//! Generates the handlers of a harness from the ABI of the contract under test.

use itertools::Itertools;
use regex::regex;

use super::types::{Symbols, is_pointer, names};
use crate::compile::{Project, without_comments};
use crate::locate::source_maps::bare_name;
use crate::sequence::{Entry, Function};

/// Functions that would replace the code under test, or end every later call of the owner's.
const DESTRUCTIVE: [&str; 3] = ["upgradeTo", "upgradeToAndCall", "renounceOwnership"];

/// Whether calling `function` can test something. A view can only fail an `assert` of its own.
pub(super) fn deserves_handler(project: &Project, function: &Function) -> bool {
    if !function.is_view() {
        return !DESTRUCTIVE.contains(&&*function.name);
    }
    project.sources.iter().any(|source| {
        let namesakes = source.functions.iter();
        namesakes.filter(|it| bare_name(it) == function.name).any(|it| {
            regex!(r"\bassert\s*\(").is_match(&without_comments(&source.text[it.span.clone()]))
        })
    })
}

/// A handler that passes its arguments to `function`, as one of the actors. An overloaded function
/// is called by its signature, since Solidity cannot always resolve overloads.
pub(super) fn handler(function: &Function, is_overloaded: bool, symbols: &mut Symbols) -> String {
    let Function { name, signature, params, entry, .. } = function;
    let names = names(params);
    let types = params.iter().map(|param| symbols.type_of(param));
    let mut declared = types.zip(&names).map(|(ty, name)| format!(", {ty} {name}")).join("");
    let data = match entry {
        Entry::Receive => Some("\"\"".to_owned()),
        Entry::Fallback => {
            declared = ", bytes memory data".to_owned();
            Some("data".to_owned())
        }
        Entry::Selector(_) if is_overloaded || params.iter().any(is_pointer) => {
            let arguments = names.iter().map(|name| format!(", {name}")).join("");
            Some(format!("abi.encodeWithSignature(\"{signature}\"{arguments})"))
        }
        Entry::Selector(_) => None,
    };
    let (mut mutability, value, options) = match function.is_payable() {
        true => (" payable", "msg.value", "{value: msg.value}"),
        false => ("", "0", ""),
    };
    let call = format!("target.{name}{options}({});", names.join(", "));
    let (declared, body) = match data {
        None if function.is_view() => {
            mutability = " view";
            (declared.trim_start_matches(", ").to_owned(), call)
        }
        None => {
            (format!("uint8 actor{declared}"), format!("vm.prank(actorAt(actor));\n        {call}"))
        }
        Some(data) => {
            (format!("uint8 actor{declared}"), format!("forward(actorAt(actor), {data}, {value});"))
        }
    };
    // Before solc 0.6.9, an `external` function takes no `memory` parameter.
    format!(
        "\n    function call_{name}({declared}) public{mutability} {{\n        {body}\n    }}\n"
    )
}
