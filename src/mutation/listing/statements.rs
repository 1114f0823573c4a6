//! Walks a file's declarations and statements, and gives each group of changes a host.

use itertools::Itertools;
use regex::regex;
use serde_json::Value;

use super::index::{Index, referenced};
use super::operators::Changes;
use super::{Change, is_integer, span, type_of, yul};
use crate::compile::ast::{callee, children, kind, list, text};
use crate::mutation::mutant::{ConstantUses, Host, Mutant, Operator, Site, Span, pieces};

/// The changes to a constant's value: a Solidity operator, its Yul name, and its right operand.
const CONSTANT_CHANGES: [(&str, &str, u8); 2] = [("+", "add", 1), ("*", "mul", 2)];

pub(super) struct Walker<'a> {
    pub index: &'a Index<'a>,
    pub file: usize,
    pub code: &'a str,
    pub is_built: bool,
    pub function: Option<Span>,
    pub mutants: &'a mut Vec<Mutant>,
    pub sites: &'a mut Vec<Site>,
}

impl<'a> Walker<'a> {
    /// Adds a site with the changes that `find` adds, if there are any.
    fn site(&mut self, host: Host, find: impl FnOnce(&mut Changes<'a>)) {
        let mut changes = Changes { index: self.index, code: self.code, found: Vec::new() };
        find(&mut changes);
        let (file, first) = (self.file, self.mutants.len());
        let mutants = changes.found.into_iter().map(|Change { operator, span, replacement }| {
            Mutant { file, operator, span, replacement }
        });
        self.mutants.extend(mutants.unique_by(|it| (it.span.clone(), it.replacement(self.code))));
        if self.mutants.len() > first {
            let host = if self.is_built { host } else { Host::Unbuilt };
            let (function, mutants) =
                (self.function.clone(), (first..self.mutants.len()).collect());
            self.sites.push(Site { file, function, host, mutants });
        }
    }

    /// Walks a member of a contract or of a file.
    pub fn member(&mut self, node: &Value) {
        self.function = None;
        match kind(node) {
            "FunctionDefinition" | "ModifierDefinition" => {
                self.function = Some(span(node));
                list(&node["modifiers"]).iter().for_each(|it| self.modifier(it));
                self.statement(&node["body"]);
            }
            "VariableDeclaration" if node["constant"] == true => self.constant(node),
            "VariableDeclaration" => self.value(&node["value"], Some(node)),
            _ => {}
        }
    }

    fn modifier(&mut self, invocation: &Value) {
        let name = &invocation["modifierName"];
        // The arguments of a base contract's constructor are written like a modifier.
        let Some(id) = referenced(name).filter(|it| self.index.declarations.contains_key(it))
        else {
            return;
        };
        let definition =
            self.index.only_modifier(id).filter(|_| !self.code[span(name)].contains('.'));
        let host = definition.map_or(Host::None, |(file, it)| {
            let body = span(&it["body"]);
            // A modifier without parameters may have no parentheses.
            let parameters = Some(span(&it["parameters"]))
                .filter(|_| !list(&it["parameters"]["parameters"]).is_empty());
            Host::Modifier {
                name: span(name),
                file,
                parameters: parameters.unwrap_or(body.start..body.start),
                body,
            }
        });
        self.site(host, |it| it.add(Operator::DeleteModifier, invocation, Vec::new()));
    }

    fn constant(&mut self, node: &Value) {
        let (value, Some(id)) = (&node["value"], node["id"].as_i64()) else { return };
        let (own, written) = (span(value), &self.code[span(value)]);
        let is_mask_or_slot = regex!(r"0x[[:xdigit:]_]{8}|keccak256|\.max\b|~").is_match(written);
        if !is_integer(type_of(node)) || is_mask_or_slot {
            return;
        }
        let changes = CONSTANT_CHANGES[..if matches!(written, "0" | "1") { 1 } else { 2 }].to_vec();
        let specifier = node["overrides"].is_object().then(|| span(&node["overrides"]));
        let uses = ConstantUses {
            name: text(&node["name"]).to_owned(),
            type_name: type_of(node).to_owned(),
            changes: changes.clone(),
            uses: self.index.uses.get(&id).cloned().unwrap_or_default(),
            getter: (node["visibility"] == "public").then(|| (span(node), own.clone(), specifier)),
        };
        let host = if self.index.can_switch(id) { Host::Constant(uses) } else { Host::None };
        let [open, close] = if matches!(kind(value), "BinaryOperation" | "Conditional") {
            ["(", ")"]
        } else {
            [""; 2]
        };
        self.site(host, |it| {
            for (sign, _, operand) in changes {
                it.add(
                    Operator::Constant,
                    value,
                    pieces![open, &own, close, format!(" {sign} {operand}")],
                );
            }
        });
    }

    /// An expression that may have the type of a `variable`.
    fn value(&mut self, value: &Value, variable: Option<&Value>) {
        let type_name =
            variable.map(type_of).filter(|it| is_integer(it) && !is_integer(type_of(value)));
        self.site(Host::Expression(span(value), type_name.map(str::to_owned)), |it| {
            it.expression(value)
        });
    }

    fn condition(&mut self, node: &Value, forced: &[&str]) {
        let condition = &node["condition"];
        if condition.is_object() {
            self.site(Host::Expression(span(condition), None), |it| {
                it.force(condition, forced);
                it.expression(condition);
            });
        }
    }

    /// A simple statement, which is deleted by `deletion` if that is given.
    fn simple(&mut self, node: &Value, deletion: Option<Operator>) {
        let mut whole = span(node);
        let semicolon = regex!(r"^(?:\s|//.*|/\*(?s:.*?)\*/)*;").find(&self.code[whole.end..]);
        whole.end +=
            semicolon.filter(|_| !self.code[whole.clone()].ends_with(';')).map_or(0, |it| it.end());
        self.site(Host::Statement(whole.clone()), |it| {
            it.found.extend(deletion.map(|operator| Change {
                operator,
                span: whole,
                replacement: Vec::new(),
            }));
            it.expression(&node["expression"]);
        });
    }

    fn expression_statement(&mut self, node: &Value) {
        let expression = &node["expression"];
        let target = &expression["leftHandSide"];
        let deletion = match callee(expression) {
            "assert" => return,
            // Before solc 0.8.21, an immutable is not assigned under a condition.
            _ if self.index.is_immutable(target) => {
                return self.value(&expression["rightHandSide"], Some(target));
            }
            // Before solc 0.4.21, an event is called like a function.
            _ if text(&expression["expression"]["typeDescriptions"]["typeIdentifier"])
                .starts_with("t_function_event") =>
            {
                return;
            }
            "require" | "revert" => Some(Operator::DeleteRequire),
            // solc refuses a pointer that may be unassigned.
            _ if kind(target) == "Identifier"
                && regex!("(storage pointer|calldata)$").is_match(type_of(target)) =>
            {
                None
            }
            _ if matches!(kind(expression), "Assignment" | "FunctionCall" | "UnaryOperation") => {
                Some(Operator::DeleteStatement)
            }
            _ => None,
        };
        self.simple(node, deletion);
    }

    fn statement(&mut self, node: &Value) {
        match kind(node) {
            "EmitStatement" => {}
            "ExpressionStatement" => self.expression_statement(node),
            "Return" => self.simple(node, None),
            "RevertStatement" => self.simple(node, Some(Operator::DeleteRequire)),
            "Break" | "Continue" => self.simple(node, Some(Operator::DeleteStatement)),
            "VariableDeclarationStatement" => {
                self.value(
                    &node["initialValue"],
                    list(&node["declarations"]).iter().exactly_one().ok(),
                );
            }
            "IfStatement" => {
                // Deleting the `revert` is the same as forcing its condition to false.
                let only_reverts = node["falseBody"].is_null()
                    && regex!(r"^[{\s]*revert\b").is_match(&self.code[span(&node["trueBody"])]);
                self.condition(node, if only_reverts { &["true"] } else { &["true", "false"] });
                [&node["trueBody"], &node["falseBody"]]
                    .into_iter()
                    .for_each(|it| self.statement(it));
            }
            "ForStatement" | "WhileStatement" | "DoWhileStatement" => {
                // A loop's header has no room for a block.
                let [start, step] = [&node["initializationExpression"], &node["loopExpression"]];
                if kind(start) == "VariableDeclarationStatement" {
                    self.statement(start);
                }
                self.condition(node, &["false"]);
                self.value(&step["expression"], None);
                self.statement(&node["body"]);
            }
            "TryStatement" => self.statement(&node["clauses"]),
            "InlineAssembly" => self.yul_statement(&node["AST"]),
            _ => children(node).for_each(|it| self.statement(it)),
        }
    }

    fn yul_statement(&mut self, node: &Value) {
        let (whole, value) = (span(node), &node["value"]);
        match kind(node) {
            "YulAssignment" => self.site(Host::YulStatement(whole), |it| {
                it.add(Operator::DeleteStatement, node, Vec::new());
                it.yul_expression(value);
            }),
            "YulExpressionStatement" => {
                let deletion = match yul::called(&node["expression"]) {
                    name if name.starts_with("log") => return,
                    "revert" | "invalid" => Operator::DeleteRequire,
                    _ => Operator::DeleteStatement,
                };
                self.site(Host::YulStatement(whole), |it| {
                    it.add(deletion, node, Vec::new());
                    if deletion == Operator::DeleteStatement {
                        it.yul_expression(&node["expression"]);
                    }
                });
            }
            "YulVariableDeclaration" => {
                let names = list(&node["variables"]).iter().map(span).reduce(|a, b| a.start..b.end);
                let host = Host::YulDeclaration {
                    span: whole,
                    names: names.unwrap_or_default(),
                    value: span(value),
                };
                self.site(host, |it| it.yul_expression(value));
            }
            "YulIf" => {
                let condition = span(&node["condition"]);
                let host = Host::YulCondition { span: whole.start..condition.end, condition };
                self.site(host, |it| {
                    it.force(&node["condition"], &["1", "0"]);
                    it.yul_expression(&node["condition"]);
                });
                // What comes before a `revert` only writes its data.
                let body = list(&node["body"]["statements"]);
                if body.last().is_none_or(|it| yul::called(&it["expression"]) != "revert") {
                    self.yul_statement(&node["body"]);
                }
            }
            _ => children(node).for_each(|it| self.yul_statement(it)),
        }
    }
}
