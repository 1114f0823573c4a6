//! Steps as the JSON report shows them.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::hex;
use serde_json::{Value, json};

use super::{Arguments, Catalog, Step, children};
use crate::secrets;

/// One entry of a report's `sequence`. Raw calldata is a single hex argument, and a gas price
/// appears only when it is not zero.
pub fn step_json(catalog: &Catalog, step: &Step) -> Value {
    let mut entry = json!({});
    if let Step::Call(call) = step {
        let function = &catalog[call.function];
        let arguments = match call.arguments(catalog) {
            Arguments::Values(values) => values.iter().map(value_json).collect(),
            Arguments::Raw(bytes) => json!([value_json(&DynSolValue::Bytes(bytes))]),
        };
        entry = json!({
            "contract": function.contract,
            "target": call.target,
            "function": function.signature,
            "args": arguments,
            "sender": call.sender,
            "value": call.value.to_string(),
        });
        if call.gas_price != 0 {
            entry["gasPrice"] = call.gas_price.to_string().into();
        }
    }
    entry["timeDelay"] = step.delay().seconds.into();
    entry["blockDelay"] = step.delay().blocks.into();
    entry
}

/// Integers become decimal strings, bytes and addresses hex, and arrays and tuples lists.
/// Secrets are hidden.
pub fn value_json(value: &DynSolValue) -> Value {
    let text = match value {
        DynSolValue::Bool(flag) => return (*flag).into(),
        DynSolValue::Int(number, _) => number.to_string(),
        DynSolValue::Uint(number, _) => number.to_string(),
        DynSolValue::FixedBytes(word, size) => hex::encode_prefixed(&word[..*size]),
        DynSolValue::Address(address) => hex::encode_prefixed(address),
        DynSolValue::Function(pointer) => hex::encode_prefixed(pointer),
        DynSolValue::Bytes(bytes) => hex::encode_prefixed(bytes),
        DynSolValue::String(text) => text.clone(),
        _ => return children(value).iter().map(value_json).collect(),
    };
    secrets::redact_value(&text).into()
}
