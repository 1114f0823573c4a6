//! Collects a file's literals and folded constant expressions from solc's syntax tree.

use std::collections::HashMap;

use alloy_primitives::{Bytes, U256};
use serde_json::Value;

use super::Source;
use super::ast::{callee, children, kind, list, text};

/// Fills in the numbers and strings of `source`.
pub(super) fn collect(unit: &Value, source: &mut Source) {
    let mut collector = Collector { source, constants: HashMap::new() };
    // Constants are evaluated first, since a function may use one that is declared below it.
    let members =
        list(&unit["nodes"]).iter().flat_map(|node| list(&node["nodes"]).iter().chain([node]));
    for constant in members.filter(|node| node["constant"] == true) {
        let value = collector.visit(&constant["value"]);
        collector.constants.extend(constant["id"].as_u64().zip(value));
    }
    collector.visit(unit);
}

struct Collector<'a> {
    source: &'a mut Source,
    /// The file's own constants, by node id.
    constants: HashMap<u64, U256>,
}

impl Collector<'_> {
    /// Collects from `node` and its descendants. Returns the node's value if it is a constant
    /// number.
    fn visit(&mut self, node: &Value) -> Option<U256> {
        let folded = match kind(node) {
            "Literal" | "YulLiteral" => self.literal(node),
            "Identifier" => self.constant(node),
            "MemberAccess" => {
                self.visit(&node["expression"]);
                self.constant(node).or_else(|| type_bound(node))
            }
            "BinaryOperation" => {
                let left = self.visit(&node["leftExpression"]);
                let right = self.visit(&node["rightExpression"]);
                left.zip(right).and_then(|(a, b)| apply(text(&node["operator"]), a, b))
            }
            "UnaryOperation" => {
                let operand = self.visit(&node["subExpression"]);
                operand.filter(|_| node["operator"] == "-").map(U256::wrapping_neg)
            }
            "TupleExpression" => self.visit_all(list(&node["components"])),
            "FunctionCall" => self.call(node),
            _ => {
                children(node).for_each(|child| _ = self.visit(child));
                return None;
            }
        };
        let value = rational(node).or(folded);
        self.source.numbers.extend(value);
        value
    }

    /// Visits `nodes`. If there is exactly one, returns its value.
    fn visit_all(&mut self, nodes: &[Value]) -> Option<U256> {
        let last = nodes.iter().fold(None, |_, node| self.visit(node));
        last.filter(|_| nodes.len() == 1)
    }

    fn call(&mut self, node: &Value) -> Option<U256> {
        self.visit(&node["expression"]);
        let arguments = list(&node["arguments"]);
        let is_message = |last: &Value| last["kind"] == "string" || last["kind"] == "unicodeString";
        let arguments = match (callee(node), arguments.split_last()) {
            ("require" | "revert", Some((last, others))) if is_message(last) => others,
            _ => arguments,
        };
        self.visit_all(arguments).filter(|_| node["kind"] == "typeConversion")
    }

    fn constant(&self, node: &Value) -> Option<U256> {
        self.constants.get(&node["referencedDeclaration"].as_u64()?).copied()
    }

    fn literal(&mut self, node: &Value) -> Option<U256> {
        match text(&node["kind"]) {
            "number" if node["subdenomination"].is_null() => text(&node["value"]).parse().ok(),
            "string" | "hexString" | "unicodeString" => {
                self.source.strings.extend(text(&node["hexValue"]).parse::<Bytes>().ok());
                None
            }
            _ => None,
        }
    }
}

fn type_of(node: &Value) -> &str {
    text(&node["typeDescriptions"]["typeIdentifier"])
}

/// The value of a constant expression. solc folds units and arithmetic on literals, and puts the
/// result in the name of the expression's type.
fn rational(node: &Value) -> Option<U256> {
    let number = type_of(node).strip_prefix("t_rational_")?.strip_suffix("_by_1")?;
    match number.strip_prefix("minus_").or(number.strip_prefix('-')) {
        Some(magnitude) => magnitude.parse().ok().map(U256::wrapping_neg),
        None => number.parse().ok(),
    }
}

/// The value of `type(T).min` or `type(T).max` for an integer type.
fn type_bound(node: &Value) -> Option<U256> {
    let integer = type_of(&node["expression"]).strip_prefix("t_magic_meta_type_t_")?;
    let (sign, bits) = integer.split_once("int")?;
    let unsigned_max = U256::MAX >> 256usize.checked_sub(bits.parse().ok()?)?;
    match (sign, text(&node["memberName"])) {
        ("u", "max") => Some(unsigned_max),
        ("", "max") => Some(unsigned_max >> 1usize),
        ("", "min") => Some(!(unsigned_max >> 1usize)),
        _ => None,
    }
}

fn apply(operator: &str, a: U256, b: U256) -> Option<U256> {
    match operator {
        "+" => Some(a.wrapping_add(b)),
        "-" => Some(a.wrapping_sub(b)),
        "*" => Some(a.wrapping_mul(b)),
        "**" => Some(a.wrapping_pow(b)),
        "&" => Some(a & b),
        "|" => Some(a | b),
        "^" => Some(a ^ b),
        "<<" => Some(a.wrapping_shl(b.saturating_to())),
        ">>" => Some(a.wrapping_shr(b.saturating_to())),
        "/" => a.checked_div(b),
        "%" => a.checked_rem(b),
        _ => None,
    }
}
