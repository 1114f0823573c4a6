//! Steps as Solidity-like text that is safe to print on a terminal.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::hex;
use itertools::Itertools;

use super::{Arguments, Call, Catalog, Step, children};
use crate::secrets;

/// The most bytes that are shown of a revert reason, an assertion's message or an event.
const MAX_MESSAGE: usize = 2000;

/// A step on one line, such as `Vault.deposit(7) from 0x…, value 1, after 60 seconds and 1 block`.
pub fn step_text(catalog: &Catalog, step: &Step) -> String {
    let delay = step.delay();
    let count = |number, unit| format!("{number} {unit}{}", if number == 1 { "" } else { "s" });
    let wait = format!("{} and {}", count(delay.seconds, "second"), count(delay.blocks, "block"));
    let Step::Call(call) = step else { return format!("wait {wait}") };
    [
        Some(format!("{} from {}", call_text(catalog, call), call.sender)),
        (!call.value.is_zero()).then(|| format!("value {}", call.value)),
        (call.gas_price != 0).then(|| format!("gas price {}", call.gas_price)),
        (!delay.is_zero()).then(|| format!("after {wait}")),
    ]
    .into_iter()
    .flatten()
    .join(", ")
}

/// The contract, function and arguments, such as `Vault.deposit(7, true)`.
pub fn call_text(catalog: &Catalog, call: &Call) -> String {
    let function = &catalog[call.function];
    format!("{}.{}({})", function.contract, function.name, arguments_text(catalog, call))
}

/// The arguments of `call`, separated by commas.
pub fn arguments_text(catalog: &Catalog, call: &Call) -> String {
    match call.arguments(catalog) {
        Arguments::Values(values) => list(&values),
        Arguments::Raw(bytes) => format!("raw {}", secrets::redact(&hex::encode_prefixed(bytes))),
    }
}

/// A value, with strings quoted and escaped, and secrets hidden.
pub fn value_text(value: &DynSolValue) -> String {
    let text = match value {
        DynSolValue::Bool(flag) => flag.to_string(),
        DynSolValue::Int(number, _) => number.to_string(),
        DynSolValue::Uint(number, _) => number.to_string(),
        DynSolValue::FixedBytes(word, size) => hex::encode_prefixed(&word[..*size]),
        DynSolValue::Address(address) => address.to_string(),
        DynSolValue::Function(pointer) => pointer.to_string(),
        DynSolValue::Bytes(bytes) => format!("hex\"{}\"", hex::encode(bytes)),
        DynSolValue::String(text) => return format!("{:?}", secrets::redact_value(text)),
        DynSolValue::Tuple(items) | DynSolValue::CustomStruct { tuple: items, .. } => {
            return format!("({})", list(items));
        }
        _ => return format!("[{}]", list(children(value))),
    };
    secrets::redact(&text).into_owned()
}

/// Makes untrusted text safe to print: control and invisible characters are escaped, and secrets
/// are redacted. Every reason, log message and line of a report passes through here.
pub fn escape_controls(text: &str) -> String {
    let text = secrets::redact(text);
    let mut escaped = String::with_capacity(text.len());
    const KEPT: [char; 3] = ['"', '\'', '\\'];
    // `str::escape_debug` keeps a combining accent on its letter, while `char::escape_debug` does
    // not.
    for piece in text.split_inclusive(KEPT) {
        let plain = piece.trim_end_matches(KEPT);
        escaped.extend(plain.escape_debug());
        escaped.push_str(&piece[plain.len()..]);
    }
    // CI runners obey their old form of command, such as `##[error]`, anywhere in a line.
    escaped.replace("##[", r"##\[")
}

/// A message from a contract, made [safe to print](escape_controls) and cut to `MAX_MESSAGE` bytes.
pub fn message_text(message: &str) -> String {
    let mut text = escape_controls(message);
    let kept = text.floor_char_boundary(MAX_MESSAGE);
    if let left_out @ 1.. = text.len() - kept {
        text.replace_range(kept.., &format!("… ({left_out} more bytes)"));
    }
    text
}

fn list(values: &[DynSolValue]) -> String {
    values.iter().map(value_text).join(", ")
}
