//! The changes to a Solidity expression.

use itertools::Itertools;
use regex::regex;
use serde_json::Value;

use super::index::Index;
use super::{Change, is_integer, span, type_of};
use crate::compile::ast::{callee, children, kind, list, text};
use crate::mutation::mutant::{Operator, Piece, pieces};

/// The parts of names that tell two directions of rounding apart.
const DIRECTIONS: [(&str, &str); 5] =
    [("Up", "Down"), ("Ceil", "Floor"), ("UP", "DOWN"), ("ceil", "floor"), ("Expand", "Trunc")];

/// The operators that take the place of a binary one.
fn others(operator: &str) -> (Operator, &'static [&'static str]) {
    let arithmetic = |others: &'static [_]| (Operator::Arithmetic, others);
    let comparison = |others: &'static [_]| (Operator::Comparison, others);
    match operator {
        "+" => arithmetic(&["-"]),
        "-" => arithmetic(&["+"]),
        "*" => arithmetic(&["/", "+"]),
        "/" | "**" => arithmetic(&["*"]),
        "%" => arithmetic(&["/"]),
        "<<" => arithmetic(&[">>"]),
        ">>" => arithmetic(&["<<"]),
        "&" | "^" => arithmetic(&["|"]),
        "|" => arithmetic(&["&"]),
        "<" => comparison(&["<=", ">"]),
        "<=" => comparison(&["<", ">="]),
        ">" => comparison(&[">=", "<"]),
        ">=" => comparison(&[">", "<="]),
        "==" => comparison(&["!="]),
        "!=" => comparison(&["=="]),
        "&&" => (Operator::Boolean, &["||"]),
        "||" => (Operator::Boolean, &["&&"]),
        _ => arithmetic(&[]),
    }
}

pub(super) struct Changes<'a> {
    pub index: &'a Index<'a>,
    pub code: &'a str,
    pub found: Vec<Change>,
}

impl Changes<'_> {
    pub fn add(&mut self, operator: Operator, node: &Value, replacement: Vec<Piece>) {
        self.found.push(Change { operator, span: span(node), replacement });
    }

    pub fn text_of(&self, node: &Value) -> &str {
        &self.code[span(node)]
    }

    /// Forces a condition to each of `values`.
    pub fn force(&mut self, condition: &Value, values: &[&str]) {
        if !kind(condition).ends_with("Literal") {
            values
                .iter()
                .for_each(|&it| self.add(Operator::ForceCondition, condition, pieces![it]));
        }
    }

    /// Adds the changes to `node` and to all that it holds.
    pub fn expression(&mut self, node: &Value) {
        match kind(node) {
            // solc folds these, and most changes to their parts would not compile.
            _ if type_of(node).starts_with("int_const") => return self.number(node),
            "NewExpression" | "ElementaryTypeNameExpression" => return,
            "IndexAccess" if type_of(node).starts_with("type(") => return,
            "Literal" if node["kind"] == "bool" => {
                let other = if node["value"] == "true" { "false" } else { "true" };
                self.add(Operator::Boolean, node, pieces![other]);
            }
            "BinaryOperation" => self.binary(node),
            "Assignment" => self.assignment(node),
            "UnaryOperation" => self.unary(node),
            "Conditional" => self.force(&node["condition"], &["true", "false"]),
            "Identifier" => self.rounding(node, text(&node["name"])),
            "MemberAccess" => self.rounding(node, text(&node["memberName"])),
            "FunctionCall" => match callee(node) {
                // Nothing but the condition decides, and an assertion is a test.
                "require" => return self.expression(&node["arguments"][0]),
                "revert" | "assert" => return,
                _ if node["kind"] == "typeConversion" && !is_integer(type_of(node)) => {
                    let arguments = list(&node["arguments"]).iter();
                    return arguments
                        .filter(|it| kind(it) != "Literal")
                        .for_each(|it| self.expression(it));
                }
                _ => self.swap_arguments(node),
            },
            _ => {}
        }
        children(node).for_each(|it| self.expression(it));
    }

    fn number(&mut self, node: &Value) {
        let (own, written) = (span(node), self.text_of(node));
        let replacement = match written {
            // Long hexadecimal numbers are masks, selectors and slots.
            _ if written.starts_with("0x") && written.len() > 6 => return,
            "1" => pieces!["0"],
            _ => match written.parse::<u128>() {
                Ok(number) if number < u128::MAX => pieces![(number + 1).to_string()],
                _ if kind(node) == "Literal" => pieces!["(", &own, " + 1)"],
                _ => pieces!["((", &own, ") + 1)"],
            },
        };
        self.add(Operator::Constant, node, replacement);
    }

    fn binary(&mut self, node: &Value) {
        let operands = [&node["leftExpression"], &node["rightExpression"]];
        let ([left, right], sign) = (operands.map(span), text(&node["operator"]));
        let (operator, signs) = others(sign);
        // A type's own operators are functions, which the other signs may lack.
        let signs = signs.iter().filter(|_| node["function"].is_null());
        signs.for_each(|it| self.add(operator, node, pieces![&left, format!(" {it} "), &right]));
        if !is_integer(type_of(node)) {
            return;
        }
        if matches!(sign, "-" | "/" | "%")
            && operands.iter().all(|it| kind(it) != "BinaryOperation")
        {
            self.add(Operator::SwapArguments, node, pieces![&right, format!(" {sign} "), &left]);
        }
        let is_plain =
            matches!(kind(operands[1]), "Identifier" | "Literal" | "MemberAccess" | "IndexAccess");
        if sign == "/" && is_plain && type_of(node).starts_with('u') {
            self.add(
                Operator::Rounding,
                node,
                pieces!["(", &left, " + ", &right, " - 1) / ", &right],
            );
        }
    }

    fn assignment(&mut self, node: &Value) {
        let [left, right] = [&node["leftHandSide"], &node["rightHandSide"]].map(span);
        let sign = text(&node["operator"]).trim_end_matches('=');
        let plain = matches!(sign, "+" | "-").then_some(&"");
        for other in others(sign).1.iter().take(1).chain(plain) {
            self.add(Operator::Arithmetic, node, pieces![&left, format!(" {other}= "), &right]);
        }
    }

    fn unary(&mut self, node: &Value) {
        let operand = &span(&node["subExpression"]);
        let step = |sign| {
            if node["prefix"] == true { pieces![sign, operand] } else { pieces![operand, sign] }
        };
        match text(&node["operator"]) {
            "!" => self.add(Operator::Boolean, node, pieces![operand]),
            "-" | "~" => self.add(Operator::Arithmetic, node, pieces![operand]),
            "++" => self.add(Operator::Arithmetic, node, step("--")),
            "--" => self.add(Operator::Arithmetic, node, step("++")),
            _ => {}
        }
    }

    /// Names the function or the enum's member that rounds the other way, if the project has one.
    fn rounding(&mut self, node: &Value, name: &str) {
        if !regex!("^(function|enum) ").is_match(type_of(node)) {
            return;
        }
        let pairs = DIRECTIONS.into_iter().flat_map(|(up, down)| [(up, down), (down, up)]);
        let mut renamed = pairs.map(|(from, to)| name.replace(from, to));
        if let Some(other) = renamed.find(|it| it != name && self.index.names.contains(&**it)) {
            let end = span(node).end;
            let (span, replacement) = (end - name.len()..end, pieces![other]);
            self.found.push(Change { operator: Operator::Rounding, span, replacement });
        }
    }

    fn swap_arguments(&mut self, call: &Value) {
        let function = &call["expression"];
        let name = function["memberName"].as_str().unwrap_or(callee(call));
        // A library function that is called on a value has that value as its first argument.
        let is_bound = regex!(r"attached_to|bound_to")
            .is_match(text(&function["typeDescriptions"]["typeIdentifier"]));
        let is_commutative =
            regex!(r"(?i)^_?(min|max|add|mul|wmul|wadmul|raymul|average|fullmul)").is_match(name);
        let pairs = list(&call["arguments"])
            .iter()
            .tuple_windows()
            .skip(usize::from(is_commutative && !is_bound));
        for (first, second) in pairs {
            if type_of(first) == type_of(second)
                && self.text_of(first) != self.text_of(second)
                && list(&call["names"]).is_empty()
            {
                let ([a, b], whole) = ([first, second].map(span), span(call));
                let replacement = pieces![
                    &(whole.start..a.start),
                    &b,
                    &(a.end..b.start),
                    &a,
                    &(b.end..whole.end)
                ];
                self.add(Operator::SwapArguments, call, replacement);
            }
        }
    }
}
