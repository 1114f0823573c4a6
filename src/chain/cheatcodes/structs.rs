//! Types written as in EIP-712, such as `Mail(Person to,string text)Person(address wallet)`, and
//! the hashes of that standard.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{B256, Bytes, keccak256};
use itertools::Itertools;

use super::{CheatContext, CheatResult, CheatcodeTable, Pure, require};

/// The most parts in a type, which stops a recursive or exponentially growing definition.
const MAX_PARTS: usize = 1000;
/// Decoding and hashing recurse once for each level of a type.
const MAX_DEPTH: usize = 64;

pub(super) enum Eip712Type {
    Scalar(DynSolType),
    /// The items, and their number if it is fixed.
    Array(Box<Eip712Type>, Option<usize>),
    /// The name, and each field with its name.
    Struct(String, Vec<(String, Eip712Type)>),
}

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

    /// The type of this name, if it fits in `parts` and `levels`.
    fn kind(&self, name: &str, parts: &mut usize, levels: usize) -> Option<Eip712Type> {
        *parts = parts.checked_sub(1)?;
        let levels = levels.checked_sub(1)?;
        if let Some((item, length)) = name.strip_suffix(']').and_then(|it| it.rsplit_once('[')) {
            let length = match length {
                "" => None,
                digits => Some(digits.parse::<NonZeroU32>().ok()?.get() as usize),
            };
            return Some(Eip712Type::Array(Box::new(self.kind(item, parts, levels)?), length));
        }
        let Some(fields) = self.0.get(name) else {
            // A plain tuple goes to alloy's parser whole, with all the types inside it.
            let is_shallow = name.matches(['(', '[']).count() <= levels;
            return is_shallow.then(|| name.parse().ok().map(Eip712Type::Scalar))?;
        };
        // Solidity has no empty struct, and an array of them takes memory without taking data.
        fields.first()?;
        let fields =
            fields.iter().map(|&(kind, name)| Some((name.into(), self.kind(kind, parts, levels)?)));
        Some(Eip712Type::Struct(name.into(), fields.collect::<Option<_>>()?))
    }
}

fn stem(name: &str) -> &str {
    name.split('[').next().unwrap_or(name)
}

impl Eip712Type {
    /// Reads struct definitions, or a plain Solidity type.
    pub fn parse(text: &str) -> CheatResult<Self> {
        let plain = || (Definitions(BTreeMap::new()), text);
        let (definitions, primary) = Definitions::parse(text).unwrap_or_else(plain);
        let kind = definitions.kind(primary, &mut { MAX_PARTS }, MAX_DEPTH);
        Ok(kind.ok_or_else(|| {
            format!("`{text:.200}` does not describe a type, or nests too deeply")
        })?)
    }

    fn abi(&self) -> DynSolType {
        match self {
            Self::Scalar(kind) => kind.clone(),
            Self::Array(item, None) => DynSolType::Array(Box::new(item.abi())),
            Self::Array(item, Some(length)) => {
                DynSolType::FixedArray(Box::new(item.abi()), *length)
            }
            Self::Struct(_, fields) => {
                DynSolType::Tuple(fields.iter().map(|it| it.1.abi()).collect())
            }
        }
    }

    /// The type's name in a field. Adds the definition of each struct in the type to `structs`.
    fn define(&self, structs: &mut BTreeMap<String, String>) -> String {
        match self {
            Self::Scalar(kind) => kind.to_string(),
            Self::Array(item, length) => {
                format!("{}[{}]", item.define(structs), length.iter().join(""))
            }
            Self::Struct(name, fields) => {
                let mut fields =
                    fields.iter().map(|(it, kind)| format!("{} {it}", kind.define(structs)));
                let definition = format!("{name}({})", fields.join(","));
                structs.insert(name.clone(), definition);
                name.clone()
            }
        }
    }

    /// EIP-712's `typeHash`: the primary struct, then the others sorted by name.
    fn type_hash(&self) -> B256 {
        let mut structs = BTreeMap::new();
        let name = self.define(&mut structs);
        keccak256(structs.remove(&name).into_iter().chain(structs.into_values()).join(""))
    }

    /// EIP-712's `hashStruct`, or the encoding of a member. `value` must be of this type.
    fn hash(&self, value: &DynSolValue) -> B256 {
        let parts = value.as_fixed_seq().or(value.as_array()).unwrap_or_default();
        let words: Vec<B256> = match self {
            Self::Scalar(_) => {
                return value.as_word().unwrap_or_else(|| keccak256(value.abi_encode_packed()));
            }
            Self::Array(item, _) => parts.iter().map(|part| item.hash(part)).collect(),
            Self::Struct(_, fields) => {
                let fields = fields.iter().zip(parts).map(|((_, kind), part)| kind.hash(part));
                [self.type_hash()].into_iter().chain(fields).collect()
            }
        };
        keccak256(words.concat())
    }
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Pure, "eip712HashType", |cx, (text,): (String,)| Ok(defined(cx, &text)?.type_hash()));
    table.add(Pure, "eip712HashStruct", |cx, (text, data): (String, Bytes)| {
        let kind = defined(cx, &text)?;
        Ok(kind.hash(&kind.abi().abi_decode(&data)?))
    });
}

fn defined(cx: &mut CheatContext<'_>, text: &str) -> CheatResult<Eip712Type> {
    if !text.contains('(') {
        return Err(cx.unsupported("an EIP-712 type that is given by name, not by definition,"));
    }
    let kind = Eip712Type::parse(text)?;
    require(matches!(kind, Eip712Type::Struct(..)), "the type must be a struct").map(|()| kind)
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
            let hash = Eip712Type::parse(&parts.join(" ")).ok().map(|kind| kind.type_hash());
            prop_assert_eq!(hash, Some(keccak256(SORTED.concat())));
        }

        #[test]
        fn malformed_and_recursive_types_never_panic(text in DEFINITIONS) {
            if let Ok(kind) = Eip712Type::parse(&text) {
                kind.type_hash();
                kind.abi().abi_decode(&[0; 512]).iter().for_each(|value| _ = kind.hash(value));
            }
        }
    }
}
