//! Finds the variables in a storage slot, from solc's layout and the inputs of the hashes that led
//! to the slot.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, I256, U256, keccak256};

use super::values::ValuePrinter;
use crate::chain::Preimages;
use crate::compile::{StorageEncoding, StorageLayout, StorageType};

/// The most mappings and arrays, one inside another, that are followed.
const MAX_HOPS: usize = 8;
/// A slot is taken to belong to a hash or an array if it is less than this far behind its start.
const MAX_DISTANCE: u64 = 1 << 32;

/// A value that lies in one slot.
pub(super) struct Field<'a> {
    /// Such as `positions[alice].debt`.
    pub path: String,
    /// `None` for the length of an array.
    kind: Option<&'a StorageType>,
    /// The bytes between the low end of the slot and the value.
    offset: usize,
}

/// One hash on the way from a variable to a slot.
pub(super) struct Hop<'a> {
    /// The key of a mapping's entry; empty for the items of an array.
    pub key: &'a [u8],
    hash: U256,
    /// The slot at or behind `hash` that the way goes on from.
    slot: U256,
}

/// The way to a slot: the slot of a variable, and the hashes after it in order.
pub(super) struct SlotPath<'a> {
    pub root: U256,
    pub hops: Vec<Hop<'a>>,
}

fn distance(from: U256, to: U256) -> Option<u64> {
    u64::try_from(to.checked_sub(from)?).ok().filter(|it| *it < MAX_DISTANCE)
}

impl<'a> SlotPath<'a> {
    pub fn new(slot: U256, tables: [&'a Preimages; 2]) -> Self {
        let mut path = Self { root: slot, hops: Vec::new() };
        while path.hops.len() < MAX_HOPS
            && let Some((hash, input)) = tables.iter().find_map(|it| it.find(path.root))
            && distance(hash, path.root).is_some()
            && let Some((key, parent)) = input.split_last_chunk::<32>()
        {
            path.hops.insert(0, Hop { key, hash, slot: path.root });
            path.root = U256::from_be_bytes(*parent);
        }
        path
    }

    /// The values that `layout` puts in the slot.
    pub fn fields<'b>(&self, layout: &'b StorageLayout, printer: ValuePrinter) -> Vec<Field<'b>> {
        let mut search = Search { layout, printer, found: Vec::new() };
        for it in &layout.storage {
            let at = Position { path: it.label.clone(), slot: it.slot, offset: it.offset };
            search.visit(Some(&it.type_id), at, self.root, &self.hops);
        }
        search.found
    }
}

/// Where a variable, a member or an item begins.
struct Position {
    path: String,
    slot: U256,
    offset: usize,
}

struct Search<'a, 'b> {
    layout: &'a StorageLayout,
    printer: ValuePrinter<'b>,
    found: Vec<Field<'a>>,
}

impl<'a> Search<'a, '_> {
    fn type_of(&self, id: Option<&String>) -> Option<&'a StorageType> {
        self.layout.type_of(id?)
    }

    /// Looks for `slot` in the value at `at`, and from there follows `hops`.
    fn visit(&mut self, type_id: Option<&String>, at: Position, slot: U256, hops: &[Hop]) {
        let Some(kind) = self.type_of(type_id) else { return };
        match (kind.encoding, hops.split_first().filter(|_| at.slot == slot)) {
            (StorageEncoding::Mapping, Some((hop, rest))) => {
                let path = format!("{}[{}]", at.path, self.key_text(kind, hop.key));
                self.visit(
                    kind.value.as_ref(),
                    Position { path, slot: hop.hash, offset: 0 },
                    hop.slot,
                    rest,
                );
            }
            (StorageEncoding::DynamicArray, Some((hop, rest))) => {
                self.visit_items(kind, Position { slot: hop.hash, ..at }, hop.slot, rest);
            }
            (StorageEncoding::DynamicArray, None) if at.slot == slot => {
                self.found.push(Field { path: at.path + ".length", kind: None, offset: 0 });
            }
            // The optimizer computes the hash of a constant slot ahead.
            (StorageEncoding::DynamicArray, None) => {
                let first = keccak256(B256::from(at.slot)).into();
                self.visit_items(kind, Position { slot: first, ..at }, slot, hops);
            }
            (StorageEncoding::Inplace, _) if !kind.members.is_empty() => {
                for it in &kind.members {
                    let path = format!("{}.{}", at.path, it.label);
                    let member =
                        Position { path, slot: at.slot.wrapping_add(it.slot), offset: it.offset };
                    self.visit(Some(&it.type_id), member, slot, hops);
                }
            }
            (StorageEncoding::Inplace, _)
                if kind.base.is_some() && slot.wrapping_sub(at.slot) < kind.slots() =>
            {
                self.visit_items(kind, at, slot, hops);
            }
            (StorageEncoding::Inplace | StorageEncoding::Bytes, None) if at.slot == slot => {
                self.found.push(Field { path: at.path, kind: Some(kind), offset: at.offset });
            }
            _ => {}
        }
    }

    fn visit_items(&mut self, array: &StorageType, first: Position, slot: U256, hops: &[Hop]) {
        let Some((item, behind)) =
            self.type_of(array.base.as_ref()).zip(distance(first.slot, slot))
        else {
            return;
        };
        let (size, slots) =
            (item.size.saturating_to::<u64>().max(1), item.slots().saturating_to::<u64>().max(1));
        let (per_slot, start) = ((32 / size).max(1), behind - behind % slots);
        for within in 0..per_slot {
            let path = format!("{}[{}]", first.path, start / slots * per_slot + within);
            let at = Position {
                path,
                slot: first.slot + U256::from(start),
                offset: (within * size) as usize,
            };
            self.visit(array.base.as_ref(), at, slot, hops);
        }
    }

    fn key_text(&self, mapping: &StorageType, key: &[u8]) -> String {
        let kind = self.type_of(mapping.key.as_ref());
        self.printer.value(&match kind.map(abi_type) {
            Some(DynSolType::String) => String::from_utf8_lossy(key).into_owned().into(),
            Some(kind)
                if !kind.is_dynamic()
                    && let Ok(value) = kind.abi_decode(key) =>
            {
                value
            }
            _ => key.to_vec().into(),
        })
    }
}

/// Enums and user-defined value types count as numbers.
fn abi_type(kind: &StorageType) -> DynSolType {
    match kind.is_address() {
        true => DynSolType::Address,
        false => DynSolType::parse(&kind.label).unwrap_or(DynSolType::Uint(256)),
    }
}

impl Field<'_> {
    /// The field's value, given the `word` in its slot.
    pub fn value(&self, word: U256) -> DynSolValue {
        let size = self.kind.map_or(32, |it| it.size.saturating_to::<usize>()).clamp(1, 32);
        let unused = 256 - 8 * size;
        let high = word >> (8 * self.offset) << unused;
        let low = high >> unused;
        match self.kind.map(abi_type) {
            Some(DynSolType::Address) => Address::from_word(low.into()).into(),
            Some(DynSolType::Bool) => (!low.is_zero()).into(),
            Some(DynSolType::Int(bits)) => DynSolValue::Int(I256::from_raw(high).asr(unused), bits),
            Some(DynSolType::FixedBytes(size)) => DynSolValue::FixedBytes(high.into(), size),
            // A short string lies in its slot, before twice its length.
            Some(DynSolType::String) if !word.bit(0) => {
                let bytes = word.to_be_bytes::<32>();
                String::from_utf8_lossy(&bytes[..usize::from(bytes[31] / 2).min(31)])
                    .into_owned()
                    .into()
            }
            Some(DynSolType::String | DynSolType::Bytes) => {
                DynSolValue::FixedBytes(word.into(), 32)
            }
            _ => low.into(),
        }
    }
}
