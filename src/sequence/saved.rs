//! The JSON form in which sequences are stored and exchanged.

use alloy_primitives::{Address, Bytes, U256};
use serde::{Deserialize, Serialize, Serializer};

use super::sealed::Blank;

/// The version of the saved form that this program writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// A sequence that names contracts and signatures, so that it outlives a recompile.
///
/// A `Resolver` converts it from and to steps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedSequence {
    /// The format's version.
    pub version: u32,
    /// The harness that it ran against, in a project that has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harness: Option<String>,
    /// The test that it made fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// For a failure of `afterInvariant`: a hash of the depth and the handlers that the run had.
    #[serde(default, rename = "fullRun", skip_serializing_if = "Option::is_none")]
    pub full_run: Option<String>,
    #[serde(default)]
    pub(super) deployed: Vec<SavedContract>,
    pub(super) steps: Vec<SavedStep>,
}

/// A contract deployed at set-up whose address the sequence mentions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SavedContract {
    pub address: Address,
    pub contract: String,
    /// How many contracts of that name were deployed before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instance: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct SavedStep {
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_delay: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub block_delay: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<SavedCall>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct SavedCall {
    pub contract: String,
    /// How many compiled contracts of that name come before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namesake: usize,
    pub function: String,
    pub target: Address,
    pub sender: Address,
    pub calldata: Bytes,
    /// The words of the calldata that were zeroed because they hold secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<Blank>,
    #[serde(default, skip_serializing_if = "U256::is_zero", serialize_with = "decimal")]
    pub value: U256,
    #[serde(default, skip_serializing_if = "is_default")]
    pub gas_price: u64,
}

impl SavedSequence {
    /// Each step's contract and signature; `None` for a wait.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Option<(&str, &str)>> {
        let calls = self.steps.iter().map(|step| step.call.as_ref());
        calls.map(|call| call.map(|call| (call.contract.as_str(), call.function.as_str())))
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn decimal<S: Serializer>(value: &U256, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}
