//! The values of a call that may go into a hash, and the means to replace them.

use std::collections::VecDeque;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{B256, I256, U256};
use itertools::Itertools;
use rand::RngExt;
use rand::seq::IteratorRandom;

use super::reading::decode;
use crate::mutators::{Generator, Random};
use crate::sequence::{Arguments, Call, Catalog, children, children_mut};

/// The most parts of one call. The outermost are kept.
const MAX_PARTS: usize = 64;
/// The most bytes that [`CallParts::substitute`] lengthens a value to.
const MAX_LENGTH: usize = 1024;

#[derive(Clone, Debug)]
enum Place {
    /// The child to take at each level of the arguments.
    Argument(Vec<usize>),
    /// The word at an offset within `bytes`, which the contract may decode.
    Within(Vec<usize>, usize),
    Sender,
    Value,
}

/// A word, `bytes`, string, array or dynamic struct of a call.
#[derive(Debug)]
pub(super) struct Part {
    place: Place,
    pub ty: DynSolType,
    pub value: DynSolValue,
    /// The ABI encoding, without the offset that precedes a dynamic value.
    pub encoding: Vec<u8>,
}

/// The parts of one call: arguments before their members, and those in order.
#[derive(Debug)]
pub struct CallParts {
    pub(super) all: Vec<Part>,
    /// The index of the first of each set of parts with one type and value.
    pub(super) distinct: Vec<usize>,
}

/// New values for parts, by their index in [`CallParts`], ascending.
pub type Replacements = Vec<(usize, DynSolValue)>;

impl Part {
    fn new(place: Place, ty: DynSolType, value: DynSolValue) -> Self {
        let encoding = value.abi_encode().split_off(32 * usize::from(value.is_dynamic()));
        Self { place, ty, value, encoding }
    }

    /// The value of a word, or the length of `bytes` or a string.
    fn word_or_length(&self) -> Option<U256> {
        let length = self.value.as_packed_seq().map(|bytes| U256::from(bytes.len()));
        self.value.as_word().map(Into::into).or(length)
    }
}

impl CallParts {
    pub fn of(catalog: &Catalog, call: &Call) -> Self {
        let mut parts = Vec::new();
        let arguments = match call.arguments(catalog) {
            Arguments::Values(values) => values,
            Arguments::Raw(_) => Vec::new(),
        };
        let typed = catalog[call.function].inputs.iter().zip(&arguments).enumerate();
        let mut pending = VecDeque::from_iter(typed.map(|(at, (ty, it))| (vec![at], ty, it)));
        let mut within = Vec::new();
        while let Some((path, ty, value)) = pending.pop_front().filter(|_| parts.len() < MAX_PARTS)
        {
            for (at, item) in children(value).iter().enumerate().take(MAX_PARTS) {
                pending.push_back(([&path[..], &[at]].concat(), member_type(ty, at), item));
            }
            // Encoded words end where the bytes do, also after a selector.
            let bytes = value.as_bytes().filter(|it| matches!(it.len() % 32, 0 | 4));
            let bytes = bytes.unwrap_or_default();
            for offset in (bytes.len() % 32..bytes.len()).step_by(32).take(MAX_PARTS) {
                within.push((Place::Within(path.clone(), offset), &bytes[offset..][..32]));
            }
            if value.is_word() || value.is_dynamic() {
                parts.push(Part::new(Place::Argument(path), ty.clone(), value.clone()));
            }
        }
        for (place, word) in within.into_iter().take(MAX_PARTS - parts.len()) {
            let word = DynSolValue::FixedBytes(B256::from_slice(word), 32);
            parts.push(Part::new(place, DynSolType::FixedBytes(32), word));
        }
        parts.push(Part::new(Place::Sender, DynSolType::Address, call.sender.into()));
        if catalog[call.function].is_payable() {
            parts.push(Part::new(Place::Value, DynSolType::Uint(256), call.value.into()));
        }
        let distinct =
            (0..parts.len()).unique_by(|&at| (&parts[at].ty, &parts[at].encoding)).collect();
        Self { all: parts, distinct }
    }

    /// `call` with the `replacements`. The call must have the function and the array lengths of
    /// the one that these parts are of.
    pub fn replace(&self, catalog: &Catalog, call: &Call, replacements: &Replacements) -> Call {
        let mut call = call.clone();
        for (index, new) in replacements {
            let word = new.as_word().unwrap_or_default();
            match &self.all[*index].place {
                Place::Argument(path) => edit(catalog, &mut call, path, |it| it.clone_from(new)),
                Place::Within(path, offset) => edit(catalog, &mut call, path, |it| {
                    if let DynSolValue::Bytes(bytes) = it
                        && let Some(old) = bytes.get_mut(*offset..offset + 32)
                    {
                        old.copy_from_slice(&word[..]);
                    }
                }),
                Place::Sender => call.sender = new.as_address().unwrap_or(call.sender),
                Place::Value => call.value = word.into(),
            }
        }
        call
    }

    /// Gives the value `new` to one of the parts that are the word `old`, or the length `new` to
    /// one of the `bytes` and strings of that length.
    pub fn substitute(&self, old: U256, new: U256, rng: &mut Random) -> Option<Replacements> {
        let holders = self.all.iter().enumerate().filter(|it| it.1.word_or_length() == Some(old));
        let (index, part) = holders.choose(rng)?;
        let Some(bytes) = part.value.as_packed_seq() else {
            return Some(vec![(index, decode(&part.ty, &new.to_be_bytes::<32>())?)]);
        };
        let mut bytes = bytes.to_vec();
        bytes.resize(new.try_into().ok().filter(|&length| length <= MAX_LENGTH)?, b'a');
        Some(vec![(index, bytes.into())])
    }

    /// Adds `new - old` to the unsigned argument that is closest to `old`, a word that the call may
    /// have stored as the sum of that argument and something else.
    pub fn shift(&self, old: U256, new: U256) -> Option<Replacements> {
        let numbers =
            self.all.iter().zip(0..).filter_map(|(part, at)| Some((at, part.value.as_uint()?.0)));
        let (index, number) = numbers.min_by_key(|(_, number)| number.abs_diff(old))?;
        let shifted = number.wrapping_add(new).wrapping_sub(old);
        Some(vec![(index, decode(&self.all[index].ty, &shifted.to_be_bytes::<32>())?)])
    }

    /// Replacements that make one argument zero or empty.
    pub fn clear_one(&self, rng: &mut Random) -> Option<Replacements> {
        let arguments = self.all.iter().filter(|part| matches!(part.place, Place::Argument(_)));
        let old = arguments.filter_map(Part::word_or_length).filter(|it| !it.is_zero());
        self.substitute(old.choose(rng)?, U256::ZERO, rng)
    }

    /// Replacements after which no argument is zero, tiny, empty or equal to another part, so that
    /// each can be recognised in a preimage. RedQueen calls this colorization. Other arguments stay,
    /// since they may be what got the call past its guards.
    pub fn colorize(&self, rng: &mut Random) -> Replacements {
        let counts = self.all.iter().map(|part| &part.encoding).counts();
        let recolor = |(index, part): (usize, &Part)| {
            let is_plain = match part.value.as_word() {
                Some(word) => U256::from_be_bytes(word.0).bit_len() <= 8,
                None => part.value.as_packed_seq()?.len() < 3,
            };
            if !matches!(part.place, Place::Argument(_)) || !is_plain && counts[&part.encoding] == 1
            {
                return None;
            }
            Some((index, distinctive(&part.value, rng)?))
        };
        self.all.iter().enumerate().filter_map(recolor).collect()
    }
}

impl Generator {
    /// [`CallParts::replace`], unless the result has a sender, value or address that no generated
    /// call could have.
    pub fn with_parts(&self, call: &Call, parts: &CallParts, new: &Replacements) -> Option<Call> {
        let changed = parts.replace(&self.harness.build.catalog, call, new);
        let is_allowed = (changed.sender == call.sender || self.may_send(changed.sender))
            && changed.value <= self.harness.settings.calls.max_value.max(call.value)
            && new.iter().all(|(_, value)| self.has_usable_addresses(value));
        is_allowed.then_some(changed)
    }

    fn has_usable_addresses(&self, value: &DynSolValue) -> bool {
        value.as_address().is_none_or(|address| self.values.constants.is_usable(address))
            && children(value).iter().all(|item| self.has_usable_addresses(item))
    }
}

fn member_type(ty: &DynSolType, index: usize) -> &DynSolType {
    match ty {
        DynSolType::Array(item) | DynSolType::FixedArray(item, _) => item,
        _ => ty.as_tuple().map_or(ty, |members| &members[index]),
    }
}

/// Changes the argument at `path`, if the call has one.
fn edit(catalog: &Catalog, call: &mut Call, path: &[usize], change: impl FnOnce(&mut DynSolValue)) {
    let Arguments::Values(values) = call.arguments(catalog) else { return };
    let mut root = DynSolValue::Tuple(values);
    if let Some(node) = path.iter().try_fold(&mut root, |node, &at| children_mut(node).get_mut(at))
    {
        change(node);
        call.data = catalog[call.function].calldata(Arguments::Raw(root.abi_encode_params()));
    }
}

/// A value of `old`'s type that is unlikely to occur in a preimage by chance.
fn distinctive(old: &DynSolValue, rng: &mut Random) -> Option<DynSolValue> {
    // Small numbers pass more guards than random words do.
    let number = U256::from(rng.random_range(0x101..0x8000u32));
    Some(match *old {
        DynSolValue::Bool(_) => true.into(),
        // An 8-bit number may be an enum, of which 1 is the likeliest valid value after 0.
        DynSolValue::Uint(old, 8) => DynSolValue::Uint(old.max(U256::ONE), 8),
        DynSolValue::Int(_, 8) => DynSolValue::Int(I256::from_raw(number >> 8), 8),
        DynSolValue::Uint(_, bits) => DynSolValue::Uint(number, bits),
        DynSolValue::Int(_, bits) => DynSolValue::Int(I256::from_raw(number), bits),
        DynSolValue::Address(_) => DynSolValue::Address(rng.random::<[u8; 20]>().into()),
        DynSolValue::FixedBytes(_, size) => {
            let word = B256::right_padding_from(&rng.random::<[u8; 32]>()[..size]);
            DynSolValue::FixedBytes(word, size)
        }
        DynSolValue::Bytes(_) | DynSolValue::String(_) => {
            DynSolValue::Bytes((0..6).map(|_| rng.random_range(b'a'..=b'z')).collect())
        }
        _ => return None,
    })
}
