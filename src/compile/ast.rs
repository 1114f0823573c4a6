//! Reads a file's functions, statements, branches, structs and contracts from solc's syntax tree.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::outline::doc_comments;
use super::{InlineConfig, Source, SourceFunction, SourceStruct, legacy_ast, literals};

/// Long `else if` chains and sums nest deeper than a default stack allows.
const STACK_SIZE: usize = 256 << 20;

/// A file's contracts by name.
pub(super) type ContractInfos = BTreeMap<String, ContractInfo>;

/// What the syntax tree says about a contract.
#[derive(Clone, Default)]
pub(super) struct ContractInfo {
    pub is_library: bool,
    pub inline_config: Vec<InlineConfig>,
}

/// Runs `work` on a stack on which any syntax tree can be parsed, walked and dropped.
pub(crate) fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(STACK_SIZE, work)
}

pub(crate) fn parse(ast: &RawValue) -> Result<Value> {
    let mut parser = serde_json::Deserializer::from_str(ast.get());
    parser.disable_recursion_limit();
    Ok(Value::deserialize(&mut parser)?)
}

/// Fills in `source` from its syntax tree.
pub(super) fn read(ast: &RawValue, source: &mut Source) -> Result<ContractInfos> {
    with_deep_stack(|| {
        let unit = parse(ast)?;
        let is_legacy = unit["name"] == "SourceUnit";
        let unit = if is_legacy { legacy_ast::upgrade(&unit) } else { unit };
        literals::collect(&unit, source);
        visit(&unit, None, source);
        source.functions.sort_by_key(|function| function.span.start);
        for spans in [&mut source.statements, &mut source.branches] {
            spans.sort_by_key(|span| (span.start, span.end));
            spans.dedup();
        }
        let code = &source.text;
        let contracts = members(&unit, "ContractDefinition", 0, code)
            .map(|(node, above)| (text(&node["name"]).to_owned(), declaration(node, above, code)));
        Ok(contracts.collect())
    })
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn kind(node: &Value) -> &str {
    text(&node["nodeType"])
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The elements of a list, or the fields of a node.
pub(crate) fn children(value: &Value) -> impl Iterator<Item = &Value> {
    list(value).iter().chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
}

/// The name of the plain function that `node` calls.
pub(crate) fn callee(node: &Value) -> &str {
    text(&node["expression"]["name"])
}

pub(crate) fn span(node: &Value) -> Option<Range<usize>> {
    let mut fields = text(&node["src"]).split(':').map(str::parse::<usize>);
    let (start, length) = (fields.next()?.ok()?, fields.next()?.ok()?);
    Some(start..start + length)
}

fn visit<'a>(node: &'a Value, mut contract: Option<&'a str>, source: &mut Source) {
    match kind(node) {
        "ContractDefinition" => contract = node["name"].as_str(),
        "StructDefinition" => source.structs.push(SourceStruct::read(node, contract)),
        "FunctionDefinition" | "ModifierDefinition" if node["body"].is_object() => {
            let name = function_name(node);
            let name = contract.map_or(name.to_owned(), |contract| format!("{contract}.{name}"));
            source.functions.extend(span(node).map(|span| SourceFunction { name, span }));
        }
        "IfStatement" | "ForStatement" | "WhileStatement" | "DoWhileStatement" | "YulIf"
        | "YulForLoop" => {
            source.statements.extend(span(&node["condition"]));
            source.branches.extend(span(node));
        }
        "Conditional" => source.branches.extend(span(node)),
        "FunctionCall" if matches!(callee(node), "require" | "assert") => {
            source.branches.extend(span(node));
        }
        "TryStatement" => source.statements.extend(span(&node["externalCall"])),
        "YulSwitch" => source.statements.extend(span(&node["expression"])),
        // Before solc 0.6 an assembly block has no tree of its own.
        "InlineAssembly" if node["AST"].is_null() => source.statements.extend(span(node)),
        "ExpressionStatement"
        | "VariableDeclarationStatement"
        | "Return"
        | "EmitStatement"
        | "RevertStatement"
        | "Break"
        | "Continue"
        | "Throw"
        | "YulAssignment"
        | "YulVariableDeclaration"
        | "YulExpressionStatement"
        | "YulBreak"
        | "YulContinue"
        | "YulLeave" => source.statements.extend(span(node)),
        _ => {}
    }
    children(node).for_each(|child| visit(child, contract, source));
}

pub(crate) fn function_name(node: &Value) -> &str {
    match (text(&node["name"]), node["kind"].as_str()) {
        ("", Some(kind)) => kind,
        ("", None) if node["isConstructor"] == true => "constructor",
        ("", None) => "fallback",
        (name, _) => name,
    }
}

/// The members of `parent` whose node type is `wanted`, each with the source text that separates
/// the member from the previous one.
fn members<'a>(
    parent: &'a Value,
    wanted: &'a str,
    start: usize,
    code: &'a str,
) -> impl Iterator<Item = (&'a Value, &'a str)> {
    let all = list(&parent["nodes"]).iter().scan(start, move |end, node| {
        let own = span(node).unwrap_or(*end..*end);
        let above = std::mem::replace(end, own.end)..own.start;
        Some((node, code.get(above).unwrap_or_default()))
    });
    all.filter(move |(node, _)| kind(node) == wanted)
}

fn declaration(contract: &Value, above: &str, code: &str) -> ContractInfo {
    let start = span(contract).unwrap_or_default().start;
    let above_functions = members(contract, "FunctionDefinition", start, code)
        .flat_map(|(node, above)| inline_config(above, Some(function_name(node))));
    ContractInfo {
        is_library: contract["contractKind"] == "library",
        inline_config: inline_config(above, None).chain(above_functions).collect(),
    }
}

/// The `forge-config:` lines in the source text `above` a definition. The text is read because
/// forge heeds every doc comment there, while the syntax tree holds only the last.
fn inline_config(above: &str, function: Option<&str>) -> impl Iterator<Item = InlineConfig> {
    doc_comments(above).flat_map(str::lines).filter_map(move |line| {
        let (_, line) = line.split_once("forge-config:")?;
        Some(InlineConfig { function: function.map(String::from), line: line.trim().to_owned() })
    })
}
