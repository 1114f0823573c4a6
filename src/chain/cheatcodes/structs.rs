//! Types written as in EIP-712, such as `Mail(Person to,string text)Person(address wallet)`, and
//! the hashes of that standard.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::path::Path;

use alloy_dyn_abi::{DynSolType, PropertyDef, Resolver, TypeDef, TypedData};
use alloy_primitives::{B256, Bytes};
use itertools::Itertools;
use regex::regex;
use serde_json::Value;

use super::document::{digits, strict_json};
use super::files::read_text;
use super::{
    CheatContext, CheatResult, CheatcodeTable, Pure, Stateful, Volatile, overloads, require,
};
use crate::compile::Project;

/// The most parts in a type, which stops a recursive or exponentially growing definition.
const MAX_PARTS: usize = 1000;
/// Decoding and hashing recurse once for each level of a type.
const MAX_DEPTH: usize = 64;
/// The most values in a type. alloy makes room for all of them before it reads any data.
const MAX_VALUES: usize = 1 << 16;

/// By name, each struct's fields as type and name.
struct Definitions<'a>(BTreeMap<&'a str, Vec<(&'a str, &'a str)>>);

impl<'a> Definitions<'a> {
    /// Also returns the struct that no other one uses.
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let (mut structs, mut names) = (BTreeMap::new(), Vec::new());
        for definition in text.trim().strip_suffix(')')?.split(')') {
            let (name, fields) = definition.split_once('(')?;
            let fields =
                fields.split_terminator(',').map(|it| it.split_whitespace().collect_tuple());
            structs.insert(name.trim(), fields.collect::<Option<Vec<(_, _)>>>()?);
            names.push(name.trim());
        }
        let used: BTreeSet<_> = structs.values().flatten().map(|(kind, _)| stem(kind)).collect();
        let primary = names.into_iter().find(|name| !used.contains(name))?;
        Some((Self(structs), primary))
    }

    /// The type of this name, if it fits in `parts` and `levels`. alloy's resolver has no limits.
    fn kind(&self, name: &str, parts: &mut usize, levels: usize) -> Option<DynSolType> {
        *parts = parts.checked_sub(1)?;
        let levels = levels.checked_sub(1)?;
        if let Some((item, length)) = name.strip_suffix(']').and_then(|it| it.rsplit_once('[')) {
            let item = Box::new(self.kind(item, parts, levels)?);
            return Some(match length {
                "" => DynSolType::Array(item),
                _ => {
                    DynSolType::FixedArray(item, length.parse::<NonZeroU32>().ok()?.get() as usize)
                }
            });
        }
        let Some(fields) = self.0.get(name) else {
            // A plain tuple goes to alloy's parser whole, with all the types inside it.
            let is_shallow = name.matches(['(', '[']).count() <= levels;
            return is_shallow.then(|| name.parse().ok())?;
        };
        // Solidity has no empty struct, and an array of them takes memory without taking data.
        fields.first()?;
        let prop_names = fields.iter().map(|&(_, name)| name.into()).collect();
        let tuple =
            fields.iter().map(|(kind, _)| self.kind(kind, parts, levels)).collect::<Option<_>>()?;
        Some(DynSolType::CustomStruct { name: name.into(), prop_names, tuple })
    }
}

fn stem(name: &str) -> &str {
    name.split('[').next().unwrap_or(name)
}

/// Reads struct definitions, or a plain Solidity type.
fn parse_type(text: &str) -> CheatResult<DynSolType> {
    let plain = || (Definitions(BTreeMap::new()), text);
    let (definitions, primary) = Definitions::parse(text).unwrap_or_else(plain);
    let kind = definitions.kind(primary, &mut { MAX_PARTS }, MAX_DEPTH);
    let kind = kind.filter(|kind| values_in(kind) <= MAX_VALUES);
    kind.ok_or_else(|| {
        format!("`{text:.200}` does not describe a type, or is too large or deep").into()
    })
}

/// The values in a type, containers included, with one item for each dynamic array.
fn values_in(kind: &DynSolType) -> usize {
    let inside = match kind {
        DynSolType::Array(item) => values_in(item),
        DynSolType::FixedArray(item, length) => values_in(item).saturating_mul(*length),
        DynSolType::Tuple(tuple) | DynSolType::CustomStruct { tuple, .. } => {
            tuple.iter().map(values_in).fold(0, usize::saturating_add)
        }
        _ => 0,
    };
    inside.saturating_add(1)
}

/// Like [`parse_type`], but a struct that the project declares has its fields in that order.
pub(super) fn declared_type(project: &Project, text: &str) -> CheatResult<DynSolType> {
    fn reorder(project: &Project, kind: &mut DynSolType) {
        match kind {
            DynSolType::Array(item) | DynSolType::FixedArray(item, _) => reorder(project, item),
            DynSolType::CustomStruct { name, prop_names, tuple } => {
                tuple.iter_mut().for_each(|field| reorder(project, field));
                let mut named = project.structs().filter(|it| it.is_called(name));
                if let Some(declared) = named.find(|it| it.has_fields(prop_names.iter())) {
                    let place = |name: &str| declared.fields.iter().position(|it| it.0 == name);
                    let fields = prop_names.drain(..).zip(tuple.drain(..));
                    (*prop_names, *tuple) = fields.sorted_by_key(|(name, _)| place(name)).unzip();
                }
            }
            _ => {}
        }
    }
    let mut kind = parse_type(text)?;
    reorder(project, &mut kind);
    Ok(kind)
}

/// The primary struct's type and name, and a resolver that hashes its values.
fn parse_struct(text: &str) -> CheatResult<(DynSolType, &str, Resolver)> {
    let kind = parse_type(text)?;
    let (definitions, primary) = Definitions::parse(text).ok_or("the type must be a struct")?;
    let mut resolver = Resolver::default();
    for (name, fields) in definitions.0 {
        let fields = fields.into_iter().map(|(kind, name)| PropertyDef::new(kind, name));
        resolver.ingest(TypeDef::new(name, fields.try_collect()?)?);
    }
    Ok((kind, primary, resolver))
}

/// Only a type that is given by name makes the transaction volatile, in [`definition`].
pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "eip712HashType", |cx, (text,): (String,)| {
        hash_type(&definition(cx, text)?)
    });
    table.add(Stateful, "eip712HashStruct", |cx, (text, data): (String, Bytes)| {
        hash_struct(&definition(cx, text)?, &data)
    });
    overloads!(table, Volatile, "eip712HashType", |cx| {
        (file: String, name: String) => hash_type(&binding(cx, file.as_ref(), &name)?),
    });
    overloads!(table, Volatile, "eip712HashStruct", |cx| {
        (file: String, name: String, data: Bytes) =>
            hash_struct(&binding(cx, file.as_ref(), &name)?, &data),
    });
    table.add(Pure, "eip712HashTypedData", |_, (json,): (String,)| hash_typed_data(&json));
}

fn hash_type(definition: &str) -> CheatResult<B256> {
    let (_, name, resolver) = parse_struct(definition)?;
    Ok(resolver.type_hash(name)?)
}

fn hash_struct(definition: &str, data: &[u8]) -> CheatResult<B256> {
    let (kind, _, resolver) = parse_struct(definition)?;
    Ok(resolver.eip712_data_word(&kind.abi_decode(data)?)?)
}

/// The definition for a text that is either a definition or the name of a type.
fn definition(cx: &mut CheatContext<'_>, text: String) -> CheatResult<String> {
    if text.contains('(') {
        return Ok(text);
    }
    cx.tx.volatile = true;
    binding(cx, &cx.config().json_bindings, &text)
}

/// The definition of the type `name` in a file that `forge bind-json` wrote.
fn binding(cx: &CheatContext<'_>, file: &Path, name: &str) -> CheatResult<String> {
    let source = read_text(cx, file)?;
    let schemas = regex!(r#"string constant schema_([\w$]+)\s*=\s*"([^"]*)";"#);
    let found = schemas.captures_iter(&source).find(|schema| schema[1] == *name);
    let missing = || format!("'{name}' not found in '{}'; run `forge bind-json`", file.display());
    Ok(found.ok_or_else(missing)?[2].to_owned())
}

/// The digest that a wallet signs for the JSON of `eth_signTypedData_v4`.
fn hash_typed_data(json: &str) -> CheatResult<B256> {
    /// alloy takes a large number only as a string.
    fn quote_numbers(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(quote_numbers),
            Value::Object(fields) => fields.values_mut().for_each(quote_numbers),
            _ => *value = digits(value).map(Value::from).unwrap_or_else(|| value.take()),
        }
    }
    let mut document = match strict_json(json)? {
        // ethers.js sends the JSON as a string.
        Value::String(inner) => strict_json(&inner)?,
        document => document,
    };
    quote_numbers(&mut document);

    // alloy would follow the types to any depth.
    let types = document["types"].as_object().ok_or("the typed data has no `types`")?;
    let structs = types.iter().map(|(name, fields)| {
        let fields = fields.as_array()?.iter();
        let fields = fields.map(|it| it["type"].as_str().zip(it["name"].as_str()));
        Some((name.as_str(), fields.collect::<Option<_>>()?))
    });
    let structs = structs.collect::<Option<_>>().ok_or("each field needs a `name` and a `type`")?;
    let primary = document["primaryType"].as_str().ok_or("the typed data has no `primaryType`")?;
    if primary != "EIP712Domain" {
        let kind = Definitions(structs).kind(primary, &mut { MAX_PARTS }, MAX_DEPTH);
        let fits = kind.is_some_and(|kind| values_in(&kind) <= MAX_VALUES);
        require(fits, "`types` does not describe the `primaryType`, or is too large or deep")?;
    }
    Ok(serde_json::from_value::<TypedData>(document)?.eip712_signing_hash()?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SORTED: [&str; 3] = ["Top(B[2] b,A[] a)", "A(bytes text,B b)", "B(uint8 n)"];
    const DEFINITIONS: &str =
        r"([AB]\(((A|B|uint8|bytes|é)(\[[0-3x]?\]){0,2} ?[ab],?){0,3}\)|[()\[\], ]){0,3}";

    #[test]
    fn a_type_is_refused_before_room_is_made_for_it() {
        assert!(parse_type("uint8[256][200]").is_ok());
        for text in ["uint8[4000000000][]", "(()[4000000000],bool)", "A(B[300] b)B(bool[300] c)"] {
            assert!(parse_type(text).is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn the_order_of_definitions_does_not_matter(parts in Just(SORTED.to_vec()).prop_shuffle()) {
            let text = parts.join(" ");
            let (_, name, resolver) = parse_struct(&text).ok().unwrap();
            prop_assert_eq!(resolver.encode_type(name).unwrap(), SORTED.concat());
        }

        #[test]
        fn malformed_and_recursive_types_never_panic(text in DEFINITIONS) {
            if let Ok((kind, _, resolver)) = parse_struct(&text) {
                _ = kind.abi_decode(&[0; 512]).and_then(|value| resolver.eip712_data_word(&value));
            }
        }
    }
}
