//! Writes a placeholder where a function may take a signature.
//!
//! A placeholder consists of the bytes 27 and 28 in a random order. Wherever a contract cuts it up,
//! each byte is a valid `v`, and each 32 bytes are a low `s` (EIP-2) that occurs nowhere else in the
//! calldata. So the call gets past the checks before `ecrecover`, and can then be signed.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, U256};
use itertools::Itertools;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::fields::{by_field, fields};
use super::{Generator, Random, Values, percent};
use crate::sequence::{Arguments, Call, Function};

const SIGNATURE_BYTES: usize = 65;
const V: u8 = 27;

/// A way in which a function's [fields](super::fields) may hold signatures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// `r` and `s` are two fields in either order, or items of one. A compact signature has no `v`.
    Words { halves: [usize; 2], v: Option<usize> },
    /// They are in a field of type `bytes`.
    Bytes { field: usize, layout: Layout },
}

/// How `bytes` hold signatures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// They are one signature of this length, and nothing else.
    Whole(usize),
    /// They are two or three signatures in a row.
    Several,
    /// They keep their length, or take one that the code mentions.
    AnyLength,
    /// A signature comes before, or after, what they hold.
    Prefix,
    Suffix,
    /// They are the ABI encoding of some words, and then of `v, r, s`, of `r, s, v` or of `bytes`.
    Encoded,
}

/// The packings that a function's types allow, each with its likelihood.
pub fn packings(function: &Function) -> Vec<(Packing, u32)> {
    let fields = fields(&function.inputs);
    let is_hash = |at: usize| *fields[at].kind == DynSolType::FixedBytes(32);
    let is_wide = |at: &usize| is_hash(*at) || *fields[*at].kind == DynSolType::Uint(256);
    let wide = (0..fields.len()).filter(is_wide).collect_vec();
    let alone =
        wide.iter().filter(|&&at| fields[at].is_repeated && is_hash(at)).map(|&at| [at, at]);
    let mut all = Vec::new();
    for halves @ [first, second] in wide.windows(2).map(|it| [it[0], it[1]]).chain(alone) {
        let weight = if is_hash(first) && is_hash(second) { 16 } else { 1 };
        let distance = |at: &usize| at.abs_diff(first).min(at.abs_diff(second));
        let others = (0..fields.len()).filter(|at| !halves.contains(at));
        let is_byte = |at: &usize| {
            matches!(fields[*at].kind, DynSolType::Uint(8) | DynSolType::FixedBytes(1))
        };
        let bytes = others.clone().filter(is_byte).min_set_by_key(distance);
        all.extend(bytes.iter().map(|&v| (Packing::Words { halves, v: Some(v) }, 4 * weight)));
        if weight > 1 {
            let numbers = others.filter(|at| {
                distance(at) == 1 && matches!(fields[*at].kind, DynSolType::Uint(9..))
            });
            all.extend(
                numbers.map(Some).chain([None]).map(|v| (Packing::Words { halves, v }, weight)),
            );
        }
    }
    for field in fields.iter().positions(|it| *it.kind == DynSolType::Bytes) {
        use Layout::*;
        let layouts = [
            (Whole(SIGNATURE_BYTES), 16),
            (Whole(64), 4),
            (Several, 4),
            (AnyLength, 6),
            (Prefix, 3),
            (Suffix, 4),
            (Encoded, 8),
        ];
        all.extend(layouts.map(|(layout, weight)| (Packing::Bytes { field, layout }, weight)));
    }
    all
}

fn placeholder(rng: &mut Random, length: usize) -> Vec<u8> {
    (0..length).map(|_| V + u8::from(rng.random::<bool>())).collect()
}

impl Layout {
    fn fill(self, values: &mut Values, signer: Address, bytes: &mut Vec<u8>) {
        let length = match self {
            Self::Whole(length) => length,
            Self::Several => SIGNATURE_BYTES * values.rng.random_range(2..=3),
            Self::AnyLength if bytes.len() >= 64 && values.rng.random() => bytes.len(),
            Self::AnyLength => {
                let mut mentioned = (0..16).filter_map(|_| values.constant(9)).map(|it| it.to());
                mentioned.find(|&it: &usize| it >= 64).unwrap_or(20 + SIGNATURE_BYTES)
            }
            Self::Prefix | Self::Suffix | Self::Encoded => SIGNATURE_BYTES,
        };
        let (rng, word) = (&mut values.rng, |number: usize| U256::from(number).to_be_bytes_vec());
        let mut signature = placeholder(rng, length);
        if self == Self::Whole(SIGNATURE_BYTES) && percent(rng, 15) {
            signature[64] -= V;
        }
        *bytes = match self {
            Self::Prefix => [&signature[..], bytes].concat(),
            Self::Suffix => [&bytes[..], &signature].concat(),
            Self::Encoded => {
                // An address is a valid value of most types that fill a word.
                let (count, halves, v) =
                    (rng.random_range(0..=4), &signature[..64], word(V.into()));
                let forms: [&[&[u8]]; 3] = [
                    &[&v, halves],
                    &[halves, &v],
                    &[&word(32 * count + 32), &word(SIGNATURE_BYTES), &signature, &[0; 31]],
                ];
                let form = forms.choose(rng).copied().unwrap_or_default();
                [signer.into_word().repeat(count), form.concat()].concat()
            }
            _ => signature,
        };
    }
}

impl Generator {
    /// Overwrites the signatures that `call` has if `packing` is right.
    pub fn write_placeholders(&mut self, call: &mut Call, packing: Packing) {
        let (catalog, values) = (&self.harness.build.catalog, &mut self.values);
        let (function, Arguments::Values(mut arguments)) =
            (&catalog[call.function], call.arguments(catalog))
        else {
            return;
        };
        let mut slots = by_field(&function.inputs, &mut arguments);
        match packing {
            Packing::Words { halves, v } => {
                for field in halves {
                    for value in &mut slots[field] {
                        set_word(value, B256::from_slice(&placeholder(&mut values.rng, 32)));
                    }
                }
                // Some contracts take the bare parity, and add 27 to it.
                let least = if percent(&mut values.rng, 20) { 0 } else { V };
                for value in v.map_or(&mut [][..], |field| &mut slots[field]) {
                    let v = least + u8::from(values.rng.random::<bool>());
                    let is_number = value.as_uint().is_some();
                    set_word(
                        value,
                        if is_number {
                            B256::with_last_byte(v)
                        } else {
                            B256::right_padding_from(&[v])
                        },
                    );
                }
            }
            Packing::Bytes { field, layout } => {
                let signer = self.harness.signers.choose(&mut values.rng).map(|it| it.address);
                for value in &mut slots[field] {
                    if let DynSolValue::Bytes(bytes) = value {
                        layout.fill(values, signer.unwrap_or_default(), bytes);
                    }
                }
            }
        }
        call.data = function.calldata(Arguments::Values(arguments));
    }
}

fn set_word(value: &mut DynSolValue, word: B256) {
    match value {
        DynSolValue::FixedBytes(bytes, _) => *bytes = word,
        DynSolValue::Uint(number, _) => *number = word.into(),
        _ => {}
    }
}
