//! The changes to an expression of inline assembly.

use serde_json::Value;

use super::operators::Changes;
use super::span;
use crate::compile::ast::{kind, list, text};
use crate::mutation::mutant::{Operator, pieces};

/// The opcode that takes the place of a binary one.
fn other(opcode: &str) -> Option<(Operator, &'static str)> {
    let arithmetic = |other| Some((Operator::Arithmetic, other));
    match opcode {
        "add" => arithmetic("sub"),
        "sub" => arithmetic("add"),
        "mul" | "mod" => arithmetic("div"),
        "div" | "sdiv" | "exp" => arithmetic("mul"),
        "smod" => arithmetic("sdiv"),
        "shl" => arithmetic("shr"),
        "shr" | "sar" => arithmetic("shl"),
        "and" | "xor" => Some((Operator::Boolean, "or")),
        "or" => Some((Operator::Boolean, "and")),
        "lt" => Some((Operator::Comparison, "gt")),
        "gt" => Some((Operator::Comparison, "lt")),
        "slt" => Some((Operator::Comparison, "sgt")),
        "sgt" => Some((Operator::Comparison, "slt")),
        _ => None,
    }
}

pub(super) fn called(node: &Value) -> &str {
    text(&node["functionName"]["name"])
}

impl Changes<'_> {
    /// Adds the changes to `node` and to all that it holds.
    pub fn yul_expression(&mut self, node: &Value) {
        if kind(node) != "YulFunctionCall" {
            return;
        }
        let (name, arguments, whole) = (called(node), list(&node["arguments"]), span(node));
        let rest = &(span(&node["functionName"]).end..whole.end);
        if let Some((operator, other)) = other(name) {
            self.add(operator, node, pieces![other, rest]);
        }
        match (name, arguments) {
            ("iszero", [operand]) => self.add(Operator::Boolean, node, pieces![&span(operand)]),
            ("eq", _) => self.add(Operator::Comparison, node, pieces!["iszero(", &whole, ")"]),
            ("lt" | "gt" | "slt" | "sgt", _) => {
                let (_, opposite) = other(name).unwrap_or((Operator::Comparison, name));
                self.add(Operator::Comparison, node, pieces!["iszero(", opposite, rest, ")"]);
            }
            ("sub" | "div" | "sdiv" | "mod", [a, b]) if self.text_of(a) != self.text_of(b) => {
                self.add(
                    Operator::SwapArguments,
                    node,
                    pieces![name, "(", &span(b), ", ", &span(a), ")"],
                );
            }
            _ => {}
        }
        arguments.iter().for_each(|it| self.yul_expression(it));
    }
}
