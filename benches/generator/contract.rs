//! Writes a drawn guard as a contract, and its witness as a saved sequence.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, hex, keccak256};
use itertools::Itertools;
use serde_json::{Value, json};

use super::draft::{Draft, Function, Statement};

/// Three usual ways to write `mulDiv`. Each reverts if the product overflows.
const MUL_DIVS: [&str; 3] = [
    "return x * y / d;",
    "uint256 low; uint256 high;
        assembly { low := mul(x, y) let m := mulmod(x, y, not(0)) high := sub(sub(m, low), lt(m, low)) }
        require(high == 0);
        return low / d;",
    "assembly {
            z := mul(x, y)
            if or(iszero(d), and(gt(x, 0), iszero(eq(div(z, x), y)))) { revert(0, 0) }
            z := div(z, d)
        }",
];

/// A contract whose function `check` fails an assertion once the guard is passed.
pub struct Guard {
    pub family: &'static str,
    pub kind: &'static str,
    pub name: String,
    pub source: String,
    /// The calls that pass the guard, as a sequence file.
    pub witness: Value,
}

impl Guard {
    pub(super) fn new(family: &'static str, kind: &'static str, mut draft: Draft) -> Self {
        let name = format!("Guard_{}", kind.replace('-', "_"));
        draft.code("assert(false);".into());
        draft.next_function();
        let functions = std::mem::take(&mut draft.earlier);
        let (mut members, mut steps) = (draft.state.clone(), Vec::new());
        for (function, count) in functions.iter().zip(1..) {
            let label =
                if count == functions.len() { "check".into() } else { format!("set{count}") };
            members.push(definition(&mut draft, &label, function));
            steps.push(step(&name, &label, function));
        }
        let mut members = members.join("\n");
        for (name, helper) in helpers(&mut draft) {
            if members.contains(&format!("{name}(")) {
                members += &format!("\nfunction {name}{helper}");
            }
        }
        let source = format!("contract {name} {{\n{}\n}}\n", indented(&members));
        // A replay moves the calls to wherever the contract of this name is deployed.
        let deployed = json!([{ "address": PLACEHOLDER, "contract": name }]);
        let witness = json!({ "version": 1, "deployed": deployed, "steps": steps });
        Self { family, kind, name, source, witness }
    }
}

const PLACEHOLDER: Address = Address::repeat_byte(0xaa);

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}")).join("\n")
}

/// Writes each condition in one of the ways that contracts do.
fn definition(draft: &mut Draft, name: &str, function: &Function) -> String {
    let mut rest = String::new();
    let mut statements = function.body.iter().rev().peekable();
    while let Some(statement) = statements.next() {
        let mut condition = match statement {
            Statement::Code(code) => {
                rest = format!("{code}\n{rest}");
                continue;
            }
            Statement::Condition(condition) => condition.clone(),
        };
        if let Some(Statement::Condition(before)) = statements.peek()
            && draft.chance(0.4)
        {
            condition = format!("{before} && {condition}");
            statements.next();
        }
        rest = match draft.between(0..=4) {
            0 => format!("require({condition});\n{rest}"),
            1 => format!("require({condition}, \"refused\");\n{rest}"),
            2 => format!("if (!({condition})) revert Refused();\n{rest}"),
            3 => format!("if (!({condition})) return;\n{rest}"),
            _ => format!("if ({condition}) {{\n{}\n}}", indented(&rest)),
        };
    }
    if draft.arithmetic.unchecked {
        rest = format!("unchecked {{\n{}\n}}", indented(&rest));
    }
    let parameters = function.parameters.iter().map(|(declaration, _)| declaration).join(", ");
    let payable = if function.wei.is_zero() { "" } else { " payable" };
    format!("function {name}({parameters}) external{payable} {{\n{}\n}}", indented(&rest))
}

/// The functions that expressions may call, each before those that it calls itself.
fn helpers(draft: &mut Draft) -> [(&'static str, String); 7] {
    let (ty, mul_div) = (draft.arithmetic.ty, draft.pick(&MUL_DIVS));
    let helper = |parameters: &str, body: &str| {
        let body = body.replace("\n    ", "\n");
        format!("({parameters}) private pure returns ({ty} z) {{\n    {body}\n}}")
    };
    let (pair, triple) = (format!("{ty} x, {ty} y"), "uint256 x, uint256 y, uint256 d");
    let load = |location: &str, word: &str| {
        helper(
            &format!("bytes {location} data, uint256 at"),
            &format!("assembly {{ z := {word} }}"),
        )
    };
    [
        ("min", helper(&pair, "return x < y ? x : y;")),
        ("max", helper(&pair, "return x > y ? x : y;")),
        ("abs", helper(&format!("{ty} x"), "return x < 0 ? -x : x;")),
        ("mulDivUp", helper(triple, "return mulDiv(x, y, d) + (mulmod(x, y, d) > 0 ? 1 : 0);")),
        ("mulDiv", helper(triple, mul_div)),
        ("loadMemory", load("memory", "mload(add(add(data, 32), at))")),
        ("loadCalldata", load("calldata", "calldataload(add(data.offset, at))")),
    ]
}

fn step(contract: &str, name: &str, function: &Function) -> Value {
    let arguments = Vec::from_iter(function.parameters.iter().map(|(_, value)| value.clone()));
    let types = arguments.iter().filter_map(DynSolValue::sol_type_name).join(",");
    let signature = format!("{name}({types})");
    let encoded = DynSolValue::Tuple(arguments).abi_encode_params();
    let call = json!({
        "contract": contract,
        "function": signature,
        "target": PLACEHOLDER,
        "sender": Address::left_padding_from(&[1, 0, 0]),
        "calldata": hex::encode_prefixed([&keccak256(&signature)[..4], &encoded].concat()),
        "value": function.wei.to_string(),
    });
    json!({ "timeDelay": function.delay, "blockDelay": function.delay.min(1), "call": call })
}
