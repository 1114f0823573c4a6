//! The declarations of one run of solc, and the places that refer to its constants.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::span;
use crate::compile::ast::{children, kind, list, text};
use crate::mutation::mutant::Span;

#[derive(Default)]
pub(super) struct Index<'a> {
    /// By id: the modifiers, constants and immutables, each with its file.
    pub declarations: HashMap<i64, (usize, &'a Value)>,
    /// The names of functions and of enums' members.
    pub names: HashSet<&'a str>,
    /// By a constant's id: each use's file and span, and whether it is in Yul.
    pub uses: HashMap<i64, Vec<(usize, Span, bool)>>,
    /// The constants that some type or other constant depends on.
    fixed: HashSet<i64>,
    /// The trees are all that is built.
    is_complete: bool,
}

/// The id of the declaration that an expression names.
pub(super) fn referenced(node: &Value) -> Option<i64> {
    node["referencedDeclaration"].as_i64()
}

impl<'a> Index<'a> {
    pub fn new(units: &'a [(usize, Value)], is_complete: bool) -> Self {
        let mut index = Self { is_complete, ..Self::default() };
        for (file, unit) in units {
            let members =
                list(&unit["nodes"]).iter().flat_map(|it| list(&it["nodes"]).iter().chain([it]));
            members.for_each(|it| index.declare(*file, it));
        }
        units.iter().for_each(|(file, unit)| index.find_uses(*file, unit, false));
        index
    }

    fn declare(&mut self, file: usize, node: &'a Value) {
        match kind(node) {
            "FunctionDefinition" => drop(self.names.insert(text(&node["name"]))),
            "EnumDefinition" => {
                self.names.extend(list(&node["members"]).iter().map(|it| text(&it["name"])))
            }
            "ModifierDefinition" | "VariableDeclaration" => {
                self.declarations.extend(node["id"].as_i64().map(|id| (id, (file, node))));
            }
            _ => {}
        }
    }

    fn find_uses(&mut self, file: usize, node: &Value, mut is_constant: bool) {
        match kind(node) {
            "ImportDirective" => return,
            "ArrayTypeName" | "StorageLayoutSpecifier" => is_constant = true,
            "VariableDeclaration" => is_constant |= node["constant"] == true,
            "InlineAssembly" => {
                for reference in list(&node["externalReferences"]) {
                    // Before solc 0.6, each reference is wrapped in an object with the name as its key.
                    let reference = if reference["src"].is_null() {
                        children(reference).next().unwrap_or(reference)
                    } else {
                        reference
                    };
                    self.add_use(
                        reference["declaration"].as_i64(),
                        (file, span(reference), true),
                        false,
                    );
                }
            }
            // `vault.FEE` names the getter.
            "Identifier" | "MemberAccess" if !super::type_of(node).starts_with("function") => {
                self.add_use(referenced(node), (file, span(node), false), is_constant);
            }
            _ => {}
        }
        children(node).for_each(|it| self.find_uses(file, it, is_constant));
    }

    fn add_use(&mut self, id: Option<i64>, place: (usize, Span, bool), is_constant: bool) {
        let Some(id) =
            id.filter(|id| self.declarations.get(id).is_some_and(|it| it.1["constant"] == true))
        else {
            return;
        };
        self.fixed.extend(is_constant.then_some(id));
        self.uses.entry(id).or_default().push(place);
    }

    /// Whether a switch can stand at every use of a constant.
    pub fn can_switch(&self, constant: i64) -> bool {
        self.is_complete && !self.fixed.contains(&constant)
    }

    /// The definition that an invocation of a modifier runs in every contract, with its file.
    pub fn only_modifier(&self, id: i64) -> Option<(usize, &'a Value)> {
        let (file, modifier) = *self.declarations.get(&id).filter(|_| self.is_complete)?;
        let may_override = |other: &Value| {
            kind(other) == "ModifierDefinition" && other["name"] == modifier["name"] && other["id"] != id
                // Before solc 0.6, an override is not marked.
                && (other["virtual"].is_null() || other["overrides"].is_object())
        };
        let is_final = modifier["virtual"] == false
            || !self.declarations.values().any(|it| may_override(it.1));
        (is_final && modifier["body"].is_object()).then_some((file, modifier))
    }

    pub fn is_immutable(&self, expression: &Value) -> bool {
        let declaration = referenced(expression).and_then(|id| self.declarations.get(&id));
        declaration.is_some_and(|it| it.1["mutability"] == "immutable")
    }
}
