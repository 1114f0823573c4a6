//! solc's `storageLayout` output, which says where each state variable lies.

use std::collections::BTreeMap;

use alloy_primitives::U256;
use serde::{Deserialize, Serialize};

/// The state variables of one contract.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StorageLayout {
    /// The variables, in the order of their slots.
    #[serde(default)]
    pub storage: Vec<StorageVariable>,
    /// By id. solc writes `null` for a contract without variables.
    types: Option<BTreeMap<String, StorageType>>,
}

/// A state variable, or a member of a struct.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StorageVariable {
    /// The variable's name.
    pub label: String,
    /// The first slot. A member's counts from the start of its struct.
    pub slot: U256,
    /// The bytes between the low end of the slot and the variable.
    pub offset: usize,
    /// A key for [`StorageLayout::type_of`].
    #[serde(rename = "type")]
    pub type_id: String,
}

/// How values of a type are stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StorageType {
    /// The type as Solidity writes it.
    pub label: String,
    /// Where the data is.
    pub encoding: StorageEncoding,
    /// The bytes that a value takes in place.
    #[serde(rename = "numberOfBytes")]
    pub size: U256,
    /// The id of a mapping's key type.
    pub key: Option<String>,
    /// The id of a mapping's value type.
    pub value: Option<String>,
    /// The id of an array's item type.
    pub base: Option<String>,
    /// A struct's members.
    #[serde(default)]
    pub members: Vec<StorageVariable>,
}

/// Where the data of a variable is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StorageEncoding {
    /// In the variable's own slots.
    Inplace,
    /// At the hash of each key and the variable's slot.
    Mapping,
    /// From the hash of the variable's slot on.
    DynamicArray,
    /// In the variable's slot if it is short, and otherwise as for a dynamic array.
    Bytes,
}

impl StorageLayout {
    /// The names of the variables, and of the members of their structs.
    pub(crate) fn labels(&self) -> impl Iterator<Item = &str> {
        let members = self.types.iter().flat_map(BTreeMap::values).flat_map(|it| &it.members);
        self.storage.iter().chain(members).map(|it| &*it.label)
    }

    /// The type with this id.
    pub fn type_of(&self, id: &str) -> Option<&StorageType> {
        self.types.as_ref()?.get(id)
    }
}

impl StorageType {
    /// Whether the type is `address` or that of a contract.
    pub fn is_address(&self) -> bool {
        self.base.is_none()
            && (self.label.starts_with("address") || self.label.starts_with("contract "))
    }

    /// The number of slots that a value takes in place.
    pub fn slots(&self) -> U256 {
        self.size.div_ceil(U256::from(32))
    }
}
