//! Calls as typed Solidity expressions, in a test that inherits the harness.
//!
//! A test that does not compile would break the user's build, so each function here gives `None`
//! where it is in doubt.

use std::collections::BTreeMap;

use alloy_dyn_abi::DynSolValue;
use alloy_json_abi::{InternalType, Param};
use alloy_primitives::Address;
use itertools::Itertools;
use regex::Regex;

use super::literals::{self, bytes, string};
use crate::compile::Source;
use crate::locate::SourceMaps;
use crate::locate::source_maps::mentions;
use crate::report::names::AddressVariable;
use crate::report::numbers::number_text;
use crate::report::values::signed_text;
use crate::sequence::{Arguments, Call, Entry, Function};

/// More values in one call, or more arrays in one test, could run solc out of stack.
const MAX_VALUES: usize = 12;
const MAX_ARRAYS: usize = 4;
const MAX_ITEMS: usize = 8;

pub(super) struct TypedCalls<'a> {
    source_maps: &'a SourceMaps,
    /// The address of the test itself.
    this: Address,
    variables: BTreeMap<Address, AddressVariable>,
    /// The file from which each name is imported.
    pub imports: BTreeMap<String, &'a str>,
    /// The statements that must precede the last expression.
    pub declarations: Vec<String>,
    arrays: usize,
}

/// What the arguments of one call have in common.
struct Callee<'a> {
    /// The file that declares the function.
    source: Option<&'a Source>,
    /// A bare literal would fit several overloads.
    is_overloaded: bool,
}

fn count_values(value: &DynSolValue) -> usize {
    value.as_tuple().map_or(1, |fields| fields.iter().map(count_values).sum::<usize>() + 1)
}

impl<'a> TypedCalls<'a> {
    pub fn new(
        source_maps: &'a SourceMaps,
        this: Address,
        mut variables: BTreeMap<Address, AddressVariable>,
    ) -> Self {
        let sources = &source_maps.project().sources;
        let is_private = |name: &str| {
            let declaration = Regex::new(&format!(r"\bprivate\s+{}\s*[=;]", regex::escape(name)));
            declaration.map_or(true, |it| sources.iter().any(|source| it.is_match(&source.text)))
        };
        variables.retain(|_, it| !is_private(&it.name));
        Self {
            source_maps,
            this,
            variables,
            imports: BTreeMap::new(),
            declarations: Vec::new(),
            arrays: 0,
        }
    }

    pub fn address(&self, address: Address) -> String {
        match self.variables.get(&address) {
            _ if address == self.this => "address(this)".to_owned(),
            Some(AddressVariable { name, contract: None, .. }) => name.clone(),
            Some(AddressVariable { name, .. }) => format!("address({name})"),
            None => literals::address(address),
        }
    }

    /// Imports `name` from `source`, unless another file's is imported already.
    pub fn import(&mut self, name: &str, source: &'a Source) -> Option<()> {
        (*self.imports.entry(name.to_owned()).or_insert(&source.path) == source.path).then_some(())
    }

    /// Makes a type such as `IHub.Config` known. Of several with one name, it takes the one that the
    /// function's own file sees.
    fn import_type(&mut self, name: &str, callee: &Callee<'a>) -> Option<()> {
        let root = name.split('.').next()?;
        let keyword = r"(?m)^(abstract\s+)?(contract|interface|library|struct|enum|type)\s+";
        let declaration = Regex::new(&format!(r"{keyword}{}\b", regex::escape(root))).ok()?;
        let declaring =
            self.source_maps.project().sources.iter().filter(|it| declaration.is_match(&it.text));
        let seeing = || {
            callee
                .source
                .filter(|it| mentions(&it.text, root) && !it.text.contains(&format!("{root} as ")))
        };
        self.import(root, declaring.exactly_one().ok().or_else(seeing)?)
    }

    /// `address` as a value of the contract type `name`.
    fn contract(&self, name: &str, address: Address) -> String {
        if let Some(it) =
            self.variables.get(&address).filter(|it| it.contract.as_deref() == Some(name))
        {
            return it.name.clone();
        }
        let mut namesakes =
            self.source_maps.project().artifacts.iter().filter(|it| it.name == name).peekable();
        let may_take_ether = namesakes.peek().is_none()
            || namesakes.any(|it| it.abi.receive.is_some() || it.abi.fallback.is_some());
        let address = self.address(address);
        if may_take_ether {
            format!("{name}(payable({address}))")
        } else {
            format!("{name}({address})")
        }
    }

    /// The function of the contract at `target`, without arguments.
    pub fn member(&mut self, target: Address, function: &Function) -> Option<String> {
        let project = self.source_maps.project();
        let artifact = &project.artifacts[function.artifact];
        let is_solidity = artifact.compiler.starts_with("0.8.") && !artifact.is_library;
        matches!(function.entry, Entry::Selector(_) if is_solidity).then_some(())?;
        if target == self.this {
            return Some(format!("this.{}", function.name));
        }
        let contract = self.contract(&artifact.name, target);
        if contract.contains('(') {
            self.import(&artifact.name, &project.sources[artifact.source])?;
        }
        Some(format!("{contract}.{}", function.name))
    }

    pub fn call(&mut self, call: &Call) -> Option<String> {
        let (source_maps, catalog) = (self.source_maps, &self.source_maps.build.catalog);
        let function = &catalog[call.function];
        let Arguments::Values(values) = call.arguments(catalog) else { return None };
        let is_plain = function.calldata(Arguments::Values(values.clone())) == call.data;
        (is_plain && values.iter().map(count_values).sum::<usize>() <= MAX_VALUES).then_some(())?;
        let declared = source_maps.declaration(function.artifact, &function.name);
        let callee = Callee {
            source: declared.and_then(|at| {
                source_maps.project().sources.iter().find(|it| it.report_path == at.path)
            }),
            is_overloaded: catalog
                .of_artifact(function.artifact)
                .filter(|it| it.1.name == function.name)
                .count()
                > 1,
        };
        let mut text = self.member(call.target, function)?;
        text.extend(
            (!call.value.is_zero()).then(|| format!("{{value: {}}}", number_text(call.value))),
        );
        let arguments = values
            .iter()
            .zip(&function.params)
            .map(|(value, param)| self.value(value, param, &type_name(param), &callee));
        Some(format!("{text}({})", arguments.collect::<Option<Vec<_>>>()?.join(", ")))
    }

    /// `value` as an expression of the type `name`, which is that of `param` or of one of its items.
    fn value(
        &mut self,
        value: &DynSolValue,
        param: &Param,
        name: &str,
        callee: &Callee<'a>,
    ) -> Option<String> {
        let (base, abi_base) = (name.split('[').next()?, param.ty.split('[').next()?);
        let is_declared = base != abi_base && base != "address payable";
        let held = value.as_address().and_then(|it| self.variables.get(&it)?.contract.as_deref());
        if is_declared && held != Some(base) {
            self.import_type(base, callee)?;
        }
        let plain = match value {
            DynSolValue::Array(items) | DynSolValue::FixedArray(items) => {
                return self.array(items, param, name, callee);
            }
            DynSolValue::Tuple(fields) => {
                let fields = fields.iter().zip(&param.components).map(|(value, it)| {
                    Some(format!("{}: {}", it.name, self.value(value, it, &type_name(it), callee)?))
                });
                return Some(format!(
                    "{name}({{{}}})",
                    fields.collect::<Option<Vec<_>>>()?.join(", ")
                ));
            }
            DynSolValue::Address(address) => match &param.internal_type {
                Some(InternalType::Contract(_)) => return Some(self.contract(name, *address)),
                _ if base == "address payable" => {
                    return Some(format!("payable({})", self.address(*address)));
                }
                _ => self.address(*address),
            },
            DynSolValue::Bool(flag) => flag.to_string(),
            DynSolValue::Uint(number, _) => number_text(*number),
            DynSolValue::Int(number, bits) => signed_text(*number, *bits),
            DynSolValue::FixedBytes(word, _) if word.is_zero() => format!("{abi_base}(0)"),
            DynSolValue::FixedBytes(word, size) => bytes(&word[..*size]),
            DynSolValue::Bytes(data) => bytes(data),
            DynSolValue::String(text) => string(text),
            _ => return None,
        };
        Some(match &param.internal_type {
            Some(InternalType::Enum { .. }) => format!("{name}({plain})"),
            _ if is_declared => format!("{name}.wrap({plain})"),
            _ if callee.is_overloaded && !matches!(abi_base, "bool" | "address") => {
                format!("{name}({plain})")
            }
            _ => plain,
        })
    }

    /// Solidity has no literal for a dynamic array, so one with items becomes a local variable.
    fn array(
        &mut self,
        items: &[DynSolValue],
        param: &Param,
        name: &str,
        callee: &Callee<'a>,
    ) -> Option<String> {
        let (item_name, is_dynamic) = (name.rsplit_once('[')?.0, name.ends_with("[]"));
        let new = format!("new {name}({})", items.len());
        if items.is_empty() {
            return Some(new);
        }
        self.arrays += 1;
        (self.arrays <= MAX_ARRAYS && items.len() <= MAX_ITEMS).then_some(())?;
        let variable = format!("items{}", self.arrays);
        let value = if is_dynamic { format!(" = {new}") } else { String::new() };
        self.declarations.push(format!("{name} memory {variable}{value};"));
        for (index, item) in items.iter().enumerate() {
            if item.as_word().is_none_or(|word| !word.is_zero()) {
                let item = self.value(item, param, item_name, callee)?;
                self.declarations.push(format!("{variable}[{index}] = {item};"));
            }
        }
        Some(variable)
    }
}

/// The type of a parameter as the source names it, such as `IHub.Config[]`.
fn type_name(param: &Param) -> String {
    let Some(declared) = param.internal_type.as_ref().map(ToString::to_string) else {
        return param.ty.clone();
    };
    let bare = ["struct ", "enum ", "contract "].iter().find_map(|it| declared.strip_prefix(it));
    bare.unwrap_or(&declared).to_owned()
}
