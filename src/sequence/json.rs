//! Steps as the JSON report shows them.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::hex;
use serde_json::{Value, json};

use super::text::callback_name;
use super::{Arguments, Call, Callback, Catalog, Delay, Step, children};
use crate::secrets;

/// One entry of a report's `sequence`. Raw calldata is a single hex argument, and a gas price
/// appears only when it is not zero.
pub fn step_json(catalog: &Catalog, step: &Step) -> Value {
    match step {
        Step::Call(call) => call_json(catalog, &call.without_implied_callbacks()),
        Step::NoCall(delay) => with_delay(json!({}), *delay),
    }
}

fn call_json(catalog: &Catalog, call: &Call) -> Value {
    let function = &catalog[call.function];
    let arguments = match call.arguments(catalog) {
        Arguments::Values(values) => values.iter().map(value_json).collect(),
        Arguments::Raw(bytes) => json!([value_json(&DynSolValue::Bytes(bytes))]),
    };
    let mut entry = json!({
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
    entry = with_delay(entry, call.delay);
    if !call.callbacks.is_empty() {
        entry["inner"] = call.inner_calls().map(|it| call_json(catalog, it)).collect();
        entry["callbacks"] = call.callbacks.iter().map(|it| callback_json(catalog, it)).collect();
    }
    entry
}

/// `calls` tells how many of the step's `inner` belong to the callback.
fn callback_json(catalog: &Catalog, callback: &Callback) -> Value {
    json!({
        "function": callback_name(catalog, callback.selector),
        "calls": callback.calls.len(),
        "output": value_json(&DynSolValue::Bytes(callback.output.clone())),
        "reverts": callback.reverts,
    })
}

fn with_delay(mut entry: Value, delay: Delay) -> Value {
    entry["timeDelay"] = delay.seconds.into();
    entry["blockDelay"] = delay.blocks.into();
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
