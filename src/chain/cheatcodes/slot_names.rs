//! Finds variables in solc's storage layout: the slots of one for `getStorageSlots`, and the one in
//! a slot for state diffs. Names and values are written as forge writes them.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, U256, hex, keccak256};
use serde_json::{Map, Value, json};

use super::steps::MappingPath;
use super::{CheatContext, CheatResult, CheatcodeTable, Stateful, require};
use crate::chain::state::CellKind;
use crate::compile::{StorageEncoding, StorageLayout, StorageType, StorageVariable};

/// The most slots that `getStorageSlots` lists.
const MAX_SLOTS: usize = 1 << 20;
/// The most slots of a long `bytes` or `string` that a state diff decodes, as in forge.
const MAX_DECODED_SLOTS: usize = 256;

/// Each written slot of an account, with its value before and after.
pub(super) type SlotChanges = BTreeMap<B256, [B256; 2]>;

#[derive(Default)]
pub(super) struct NamedSlot {
    pub label: String,
    /// The variable's type, and the type of what the slot holds. They differ for a mapping.
    variable_type: String,
    pub value_type: String,
    offset: usize,
    slot: U256,
    /// The fields of a struct that fits the slot, or the data slots of a long `bytes` or `string`.
    members: Vec<NamedSlot>,
    pub decoded: Option<[String; 2]>,
    keys: Vec<String>,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "getStorageSlots", |cx, (target, name): (Address, String)| {
        slots_of(cx, target, &name)
    });
}

fn slots_of(cx: &mut CheatContext<'_>, target: Address, name: &str) -> CheatResult<Vec<U256>> {
    let layout = cx.contract_at(target).and_then(|(_, layout)| layout).ok_or_else(|| {
        format!(
            "Storage layout not available for contract at {target}. \
             Set `extra_output = [\"storageLayout\"]` in foundry.toml"
        )
    })?;
    let variable = layout.storage.iter().find(|it| it.label.eq_ignore_ascii_case(name));
    let (first, kind) = variable
        .and_then(|it| Some((it.slot, layout.type_of(&it.type_id)?)))
        .ok_or_else(|| format!("variable '{name}' not found in storage layout"))?;
    let (start, count) = match kind.encoding {
        StorageEncoding::Inplace => (first + U256::ONE, kind.slots().saturating_sub(U256::ONE)),
        StorageEncoding::Bytes => {
            let account = cx.store.account(target);
            let cell = cx.store.slot(account, CellKind::Storage, &first);
            (data_slot(first), words(long_length(cx.store.read(cell).into()).unwrap_or_default()))
        }
        _ => Err("cannot get storage slots for variables with mapping or dynamic array types")?,
    };
    require(count < U256::from(MAX_SLOTS), "the variable has too many slots to list")?;
    let rest = (0..count.to::<usize>()).map(|index| start + U256::from(index));
    Ok(std::iter::once(first).chain(rest).collect())
}

impl CheatContext<'_> {
    /// The `path:Name` and the layout of the compiled contract at `address`.
    pub(super) fn contract_at(
        &mut self,
        address: Address,
    ) -> Option<(String, Option<Arc<StorageLayout>>)> {
        let account = self.store.account(address);
        let code = self.codes.code_of(self.store, account);
        let code = self.codes[code].bytecode.original_byte_slice();
        self.cheats.artifacts.source.as_ref().filter(|_| !code.is_empty())?.contract_like(code)
    }
}

fn words(bytes: U256) -> U256 {
    bytes.div_ceil(U256::from(32))
}

/// The length of a `bytes` or `string` whose data is outside its own slot, which holds `word`.
fn long_length(word: B256) -> Option<U256> {
    let word = U256::from_be_bytes(word.0);
    word.bit(0).then(|| word >> 1)
}

/// Where the data of a long `bytes` or `string` begins.
pub(super) fn data_slot(slot: U256) -> U256 {
    keccak256(B256::from(slot)).into()
}

/// A value of a type that fits a word; `None` for other types.
fn show_word(kind: &DynSolType, word: B256) -> Option<String> {
    Some(match kind.abi_decode(&word[..]).ok()? {
        DynSolValue::Bool(value) => value.to_string(),
        DynSolValue::Uint(value, _) => value.to_string(),
        DynSolValue::Int(value, _) => value.to_string(),
        DynSolValue::Address(value) => value.to_string(),
        DynSolValue::FixedBytes(value, size) => hex::encode_prefixed(&value[..size]),
        _ => return None,
    })
}

/// A field that lies `offset` bytes from the low end of `word`.
fn show_field(kind: &DynSolType, word: B256, offset: usize, size: usize) -> Option<String> {
    let field = word.get(32_usize.checked_sub(offset + size)?..32 - offset)?;
    let mut aligned = B256::left_padding_from(field);
    match kind {
        DynSolType::FixedBytes(_) => aligned = B256::right_padding_from(field),
        DynSolType::Int(_) if *field.first()? >= 0x80 => aligned[..32 - size].fill(0xff),
        _ => {}
    }
    show_word(kind, aligned)
}

fn both(show: impl FnMut(usize) -> Option<String>) -> Option<[String; 2]> {
    let [old, new] = [0, 1].map(show);
    Some([old?, new?])
}

pub(super) fn change_json([previous, new]: [impl serde::Serialize; 2]) -> Value {
    json!({"previousValue": previous, "newValue": new})
}

/// The variable in a written slot. Like forge, this knows only types that the ABI has too.
pub(super) fn name_slot(
    layout: &StorageLayout,
    slot: B256,
    path: Option<&MappingPath>,
    changes: &SlotChanges,
) -> Option<NamedSlot> {
    let search = Search { layout, slot: slot.into(), path, changes };
    layout.storage.iter().find_map(|it| search.variable(it, it.label.clone(), U256::ZERO))
}

struct Search<'a> {
    layout: &'a StorageLayout,
    slot: U256,
    path: Option<&'a MappingPath>,
    changes: &'a SlotChanges,
}

impl Search<'_> {
    /// Looks in a variable, or in a member of the struct that begins at `base`.
    fn variable(&self, variable: &StorageVariable, label: String, base: U256) -> Option<NamedSlot> {
        let (kind, start) = (self.layout.type_of(&variable.type_id)?, base + variable.slot);
        let mut named = NamedSlot::new(label, &kind.label, variable.offset, self.slot);
        if kind.encoding == StorageEncoding::Mapping {
            return self.entry(named, kind, start);
        }
        if kind.encoding == StorageEncoding::Bytes && start != self.slot {
            return self.long_data(named, start);
        }
        let index = self.slot.checked_sub(start).filter(|&index| index < kind.slots())?;
        if !kind.members.is_empty() {
            return self.member(named, kind, start);
        }
        let (mut element, mut lengths) = (DynSolType::parse(&kind.label).ok()?, Vec::new());
        while let DynSolType::FixedArray(inner, length) = element {
            lengths.push(U256::from(length));
            element = *inner;
        }
        let mut rest = index;
        for dimension in 1..=lengths.len() {
            let (position, within) = rest.div_rem(lengths[dimension..].iter().product());
            named.label += &format!("[{position}]");
            rest = within;
        }
        Some(self.decode(named, &element))
    }

    fn member(&self, mut named: NamedSlot, kind: &StorageType, start: U256) -> Option<NamedSlot> {
        if kind.slots() > U256::ONE {
            let mut members = kind.members.iter();
            let label = |member: &StorageVariable| format!("{}.{}", named.label, member.label);
            return members.find_map(|member| self.variable(member, label(member), start));
        }
        let fields = kind.members.iter().filter_map(|member| {
            let kind = self.layout.type_of(&member.type_id)?;
            let (parsed, size) = (DynSolType::parse(&kind.label).ok()?, kind.size.saturating_to());
            let decoded = both(|side| show_field(&parsed, self.word(side)?, member.offset, size));
            let field = NamedSlot::new(member.label.clone(), &kind.label, member.offset, self.slot);
            Some(NamedSlot { decoded, ..field })
        });
        named.members = fields.collect();
        Some(named)
    }

    fn entry<'a>(
        &'a self,
        mut named: NamedSlot,
        mut kind: &'a StorageType,
        start: U256,
    ) -> Option<NamedSlot> {
        for &key in &self.path.filter(|path| path.root == B256::from(start))?.keys {
            let key_type = kind.key.as_ref().and_then(|id| self.layout.type_of(id));
            let shown = key_type.and_then(|it| show_word(&DynSolType::parse(&it.label).ok()?, key));
            named.keys.push(shown.unwrap_or_else(|| key.to_string()));
            kind = kind.value.as_ref().and_then(|id| self.layout.type_of(id)).unwrap_or(kind);
        }
        named.label.extend(named.keys.iter().map(|key| format!("[{key}]")));
        named.value_type.clone_from(&kind.label);
        Some(match DynSolType::parse(&kind.label) {
            Ok(parsed) => self.decode(named, &parsed),
            Err(_) => named,
        })
    }

    /// Looks among the data slots of a `bytes` or `string` whose own slot, `start`, was written too.
    fn long_data(&self, mut named: NamedSlot, start: U256) -> Option<NamedSlot> {
        let count = words(long_length(self.changes.get(&B256::from(start))?[1])?);
        let index = self.slot.checked_sub(data_slot(start)).filter(|&index| index < count)?;
        named.label += &format!("[{index}]");
        named.value_type = "bytes32".into();
        Some(self.decode(named, &DynSolType::FixedBytes(32)))
    }

    /// The slot's value before (side 0) or after (side 1).
    fn word(&self, side: usize) -> Option<B256> {
        Some(self.changes.get(&B256::from(self.slot))?[side])
    }

    fn decode(&self, mut named: NamedSlot, kind: &DynSolType) -> NamedSlot {
        if !matches!(kind, DynSolType::Bytes | DynSolType::String) {
            named.decoded = both(|side| show_word(kind, self.word(side)?));
            return named;
        }
        named.decoded = both(|side| {
            let word = self.word(side)?;
            let mut data = word.get(..usize::from(word[31] / 2)).unwrap_or_default().to_vec();
            if let Some(length) = long_length(word) {
                let count = words(length).saturating_to::<usize>().min(MAX_DECODED_SLOTS);
                let members = (0..count).map(|index| {
                    let slot = data_slot(self.slot) + U256::from(index);
                    NamedSlot::new(
                        format!("{}[{index}]", named.label),
                        &named.variable_type,
                        0,
                        slot,
                    )
                });
                named.members = members.collect();
                let written =
                    named.members.iter().filter_map(|it| self.changes.get(&B256::from(it.slot)));
                data = written.flat_map(|pair| pair[side].0).take(length.saturating_to()).collect();
            }
            Some(match kind {
                DynSolType::String => String::from_utf8(data).unwrap_or_default(),
                _ => hex::encode_prefixed(data),
            })
        });
        named
    }
}

impl NamedSlot {
    fn new(label: String, kind: &str, offset: usize, slot: U256) -> Self {
        let (variable_type, value_type) = (kind.into(), kind.into());
        Self { label, variable_type, value_type, offset, slot, ..Self::default() }
    }

    pub fn json(&self) -> Map<String, Value> {
        let members = Vec::from_iter(self.members.iter().map(Self::json));
        let fields = [
            ("label", Some(json!(self.label))),
            ("type", Some(json!(self.variable_type))),
            ("offset", Some(json!(self.offset))),
            ("slot", Some(json!(self.slot.to_string()))),
            ("members", (!members.is_empty()).then(|| json!(members))),
            ("decoded", self.decoded.clone().map(change_json)),
            ("key", (self.keys.len() == 1).then(|| json!(self.keys[0]))),
            ("keys", (self.keys.len() > 1).then(|| json!(self.keys))),
        ];
        fields.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
    }
}
