//! The JSON form in which sequences are stored and exchanged.

use alloy_primitives::{Address, Bytes, Selector, U256};
use serde::{Deserialize, Serialize, Serializer};

use super::redaction::RedactedWord;

/// The newest version of the saved form, which adds callbacks.
pub const FORMAT_VERSION: u32 = 2;
/// The version of a sequence without callbacks, which older releases can read too.
pub(super) const FLAT_VERSION: u32 = 1;

/// A sequence that names contracts and signatures, so that it stays valid after a recompile.
///
/// A `Resolver` converts between this form and steps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedSequence {
    /// The format's version.
    pub version: u32,
    /// The harness that the sequence ran against, in a project that has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harness: Option<String>,
    /// The test that the sequence made fail.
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
    /// How many contracts of the same name were deployed before this one.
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
    /// How many artifacts of the same name precede the called contract's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namesake: usize,
    pub function: String,
    pub target: Address,
    pub sender: Address,
    pub calldata: Bytes,
    /// The words of the calldata that were zeroed because they hold secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<RedactedWord>,
    #[serde(default, skip_serializing_if = "U256::is_zero", serialize_with = "decimal")]
    pub value: U256,
    #[serde(default, skip_serializing_if = "is_default")]
    pub gas_price: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub callbacks: Vec<SavedCallback>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SavedCallback {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<SavedCall>,
    /// `None` for the usual output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Bytes>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reverts: bool,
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
