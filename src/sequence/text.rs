//! Steps as Solidity-like text that is safe to print on a terminal.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Selector, hex};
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

/// What the attacker does during the step of this `number`, as indented lines such as
/// `1.1) Pool.join{value: 1}()`. `text_of` gives the text of an inner call.
pub fn callback_lines(
    catalog: &Catalog,
    step: &Step,
    number: usize,
    text_of: &dyn Fn(&Call) -> String,
) -> Vec<String> {
    let call = step.call().map(Call::without_implied_callbacks);
    call.map_or_else(Vec::new, |call| nested_lines(catalog, &call, &number.to_string(), text_of))
}

fn nested_lines(
    catalog: &Catalog,
    call: &Call,
    number: &str,
    text_of: &dyn Fn(&Call) -> String,
) -> Vec<String> {
    let (mut lines, mut places) = (Vec::new(), 1..);
    for callback in &call.callbacks {
        lines.push(format!("on {}:", callback_name(catalog, callback.selector)));
        for (inner, place) in callback.calls.iter().zip(&mut places) {
            let number = format!("{number}.{place}");
            lines.push(format!("  {number}) {}", text_of(inner)));
            let nested = nested_lines(catalog, inner, &number, text_of);
            lines.extend(nested.into_iter().map(|line| format!("  {line}")));
        }
        if callback.calls.is_empty() || !callback.ends_as_usual() {
            let verb = if callback.reverts { "revert" } else { "return" };
            let output = hex::encode_prefixed(&callback.output);
            let output = Some(secrets::redact(&output)).filter(|_| !callback.output.is_empty());
            lines.push(format!(
                "  {verb}{}",
                output.map_or_else(String::new, |it| format!(" {it}"))
            ));
        }
    }
    lines.into_iter().map(|line| format!("   {line}")).collect()
}

/// The signature that the attacker is called with, or the selector if no contract declares it.
pub fn callback_name(catalog: &Catalog, selector: Option<Selector>) -> String {
    let Some(selector) = selector else { return "receive()".to_owned() };
    catalog.with_selector(selector).map_or_else(|| selector.to_string(), |it| it.signature.clone())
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
