//! Types written as in EIP-712, such as `Mail(Person to,string text)Person(address wallet)`, and
//! the hashes of that standard.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use alloy_dyn_abi::{DynSolType, PropertyDef, Resolver, TypeDef};
use alloy_primitives::Bytes;
use itertools::Itertools;

use super::{CheatContext, CheatResult, CheatcodeTable, Pure};

/// The most parts in a type, which stops a recursive or exponentially growing definition.
const MAX_PARTS: usize = 1000;
/// Decoding and hashing recurse once for each level of a type.
const MAX_DEPTH: usize = 64;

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
pub(super) fn parse_type(text: &str) -> CheatResult<DynSolType> {
    let plain = || (Definitions(BTreeMap::new()), text);
    let (definitions, primary) = Definitions::parse(text).unwrap_or_else(plain);
    let kind = definitions.kind(primary, &mut { MAX_PARTS }, MAX_DEPTH);
    kind.ok_or_else(|| {
        format!("`{text:.200}` does not describe a type, or nests too deeply").into()
    })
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

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Pure, "eip712HashType", |cx, (text,): (String,)| {
        let (_, name, resolver) = parse_struct(definition(cx, &text)?)?;
        Ok(resolver.type_hash(name)?)
    });
    table.add(Pure, "eip712HashStruct", |cx, (text, data): (String, Bytes)| {
        let (kind, _, resolver) = parse_struct(definition(cx, &text)?)?;
        Ok(resolver.eip712_data_word(&kind.abi_decode(&data)?)?)
    });
}

fn definition<'a>(cx: &mut CheatContext<'_>, text: &'a str) -> CheatResult<&'a str> {
    let by_name = "an EIP-712 type that is given by name, not by definition,";
    if text.contains('(') { Ok(text) } else { Err(cx.unsupported(by_name)) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SORTED: [&str; 3] = ["Top(B[2] b,A[] a)", "A(bytes text,B b)", "B(uint8 n)"];
    const DEFINITIONS: &str =
        r"([AB]\(((A|B|uint8|bytes|é)(\[[0-3x]?\]){0,2} ?[ab],?){0,3}\)|[()\[\], ]){0,3}";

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
