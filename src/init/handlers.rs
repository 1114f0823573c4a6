//! Generates the handlers of a harness from the ABI of the contract under test.

use std::collections::BTreeSet;

use alloy_json_abi::Param;
use itertools::Itertools;
use regex::regex;

use crate::sequence::{Entry, Function};

/// The names that a handler's body uses, which a parameter must not shadow.
const TAKEN: [&str; 6] = ["target", "vm", "OWNER", "forward", "msg", "abi"];

/// A helper for the calls that cannot be written as `target.f(…)`.
pub(super) const FORWARD: &str = "
    /// Calls the target as the sender, and passes on its revert.
    function forward(bytes memory data, uint256 value) private {
        vm.prank(msg.sender);
        (bool succeeded, bytes memory output) = address(target).call{value: value}(data);
        if (!succeeded) {
            assembly {
                revert(add(output, 32), mload(output))
            }
        }
    }
";

/// Generates Solidity declarations, and records the imports and helpers that they need.
#[derive(Default)]
pub(super) struct HandlerWriter {
    /// The top-level names of the types that were used.
    pub symbols: BTreeSet<String>,
    /// Some handler calls `forward`.
    pub forwards: bool,
}

impl HandlerWriter {
    /// A parameter's type as the source spells it, with a location if it needs one.
    fn type_of(&mut self, param: &Param) -> String {
        let declared = param.internal_type.as_ref().map_or(param.ty.clone(), ToString::to_string);
        let mut name = regex!("^(struct|enum|contract) ").replace(&declared, "").into_owned();
        let root = |name: &str| name.split(['.', '[', ' ']).next().unwrap_or_default().to_owned();
        if is_pointer(param) {
            // A function pointer is ABI-encoded like a `bytes24`.
            name = param.ty.replacen("function", "bytes24", 1);
        } else if root(&name) != root(&param.ty) {
            self.symbols.insert(root(&name));
        }
        let is_reference =
            param.ty.ends_with(']') || ["tuple", "bytes", "string"].contains(&&*param.ty);
        if is_reference { name + " memory" } else { name }
    }

    /// The declarations of a constructor's arguments, and the list of their names.
    pub fn constructor(&mut self, params: &[Param]) -> (String, String) {
        let names = names(params);
        let locals = params.iter().zip(&names).map(|(param, name)| {
            let declared = self.type_of(param);
            let value = match &*declared {
                "address" => " = OWNER".to_owned(),
                "address payable" => " = payable(OWNER)".to_owned(),
                "string memory" => format!(" = \"{name}\""),
                _ if declared == param.ty && declared.contains("int") => " = 1".to_owned(),
                _ => String::new(),
            };
            format!("        {declared} {name}{value};\n")
        });
        let locals = locals.collect::<String>();
        let advice =
            if params.is_empty() { "" } else { "        // Placeholders: set real values.\n" };
        (advice.to_owned() + &locals, names.join(", "))
    }

    /// A handler that passes its arguments to `function`. An overloaded function is called by its
    /// signature, since Solidity cannot always resolve overloads.
    pub fn handler(&mut self, function: &Function, is_overloaded: bool) -> String {
        let Function { name, signature, params, entry, .. } = function;
        let names = names(params);
        let types = params.iter().map(|param| self.type_of(param));
        let mut declared = types.zip(&names).map(|(ty, name)| format!("{ty} {name}")).join(", ");
        let data = match entry {
            Entry::Receive => Some("\"\"".to_owned()),
            Entry::Fallback => {
                declared = "bytes memory data".to_owned();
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
        self.forwards |= data.is_some();
        let body = match data {
            Some(data) => format!("forward({data}, {value});"),
            None if function.is_view() => {
                mutability = " view";
                call
            }
            None => format!("vm.prank(msg.sender);\n        {call}"),
        };
        // Before solc 0.6.9, an `external` function takes no `memory` parameter.
        format!(
            "\n    function call_{name}({declared}) public{mutability} {{\n        {body}\n    }}\n"
        )
    }
}

fn is_pointer(param: &Param) -> bool {
    param.ty.starts_with("function")
}

/// Distinct names for `params`, none of which is in `TAKEN`.
fn names(params: &[Param]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for (index, param) in params.iter().enumerate() {
        let mut name =
            if param.name.is_empty() { format!("arg{index}") } else { param.name.clone() };
        while TAKEN.contains(&&*name) || names.contains(&name) {
            name.push('_');
        }
        names.push(name);
    }
    names
}
