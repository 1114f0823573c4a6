//! Converts the legacy syntax tree, the only one before solc 0.4.12, into the compact form of later
//! versions. Only the fields that `ast` and `literals` read are converted.
//!
//! A legacy node has a `name` for its kind, `attributes`, and `children` whose roles follow from
//! their order.

use serde_json::{Value, json};

use super::ast::{kind, list, text};

pub(super) fn upgrade(legacy: &Value) -> Value {
    let attributes = &legacy["attributes"];
    let mut node = json!({"nodeType": legacy["name"], "src": legacy["src"]});
    for key in ["name", "operator"] {
        node[key] = attributes[key].clone();
    }
    let type_name = text(&attributes["type"]);
    if let Some(number) = type_name.strip_prefix("int_const ") {
        node["typeDescriptions"]["typeIdentifier"] = format!("t_rational_{number}_by_1").into();
    }

    let mut children: Vec<_> = list(&legacy["children"]).iter().map(upgrade).collect();
    let mut take = |is_wanted: fn(&Value) -> bool| {
        children.iter().position(is_wanted).map_or(Value::Null, |index| children.remove(index))
    };
    let mut other_children = "nodes";
    match text(&legacy["name"]) {
        "ContractDefinition" if attributes["isLibrary"] == true => {
            node["contractKind"] = "library".into();
        }
        "FunctionDefinition" | "ModifierDefinition" => {
            node["body"] = take(|child| kind(child) == "Block");
        }
        "IfStatement" | "ForStatement" | "WhileStatement" | "DoWhileStatement" => {
            node["condition"] = take(|child| !is_statement(child));
        }
        "BinaryOperation" => {
            node["leftExpression"] = take(|_| true);
            node["rightExpression"] = take(|_| true);
        }
        "UnaryOperation" => node["subExpression"] = take(|_| true),
        "MemberAccess" => node["expression"] = take(|_| true),
        "FunctionCall" => {
            node["expression"] = take(|_| true);
            other_children = "arguments";
        }
        "TupleExpression" => other_children = "components",
        "Identifier" => node["name"] = attributes["value"].clone(),
        "Literal" if type_name.starts_with("literal_string") => {
            node["kind"] = "string".into();
            node["hexValue"] = attributes["hexvalue"].clone();
        }
        "Literal" if type_name == "address" => {
            node["kind"] = "number".into();
            node["value"] = attributes["value"].clone();
        }
        _ => {}
    }
    node[other_children] = children.into();
    node
}

fn is_statement(node: &Value) -> bool {
    let others = ["Block", "Break", "Continue", "Return", "Throw", "InlineAssembly"];
    kind(node).ends_with("Statement") || others.contains(&kind(node))
}
