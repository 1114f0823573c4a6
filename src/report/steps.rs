//! The steps of a sequence as lines: for people to read, and as Medusa prints them for scripts.

use alloy_dyn_abi::DynSolValue;
use alloy_json_abi::Param;
use itertools::Itertools;

use super::lines::{Lines, Tone};
use super::names::short_address;
use super::numbers::{count_text, duration_text, number_text};
use super::values::ValuePrinter;
use crate::chain::Chain;
use crate::harness::{Harness, Proxy};
use crate::sequence::{
    Arguments, Call, Delay, Step, arguments_text, callback_lines, step_text, value_text,
};

/// The steps without the fields that have their defaults. The step at the index `damage` is marked.
pub(super) fn readable_lines(
    harness: &Harness,
    printer: ValuePrinter,
    steps: &[Step],
    damage: Option<usize>,
) -> Lines {
    let mut lines = Lines::default();
    if steps.is_empty() {
        lines.push(Tone::Faint, "(no calls: the state after deployment)");
    }
    let senders = steps.iter().filter_map(Step::call).map(|it| it.sender).unique().collect_vec();
    let names_senders = senders[..] != harness.senders[..1] || harness.attacker.is_some();
    let inner = |call: &Call| {
        let is_usual = harness.attacker.is_some_and(|it| it.address == call.sender);
        call_text(harness, printer, call, !is_usual)
    };
    for (index, step) in steps.iter().enumerate() {
        let text = match step {
            Step::NoCall(delay) => format!("wait {}", delay_text(*delay)),
            Step::Call(call) if call.delay.is_zero() => {
                call_text(harness, printer, call, names_senders)
            }
            Step::Call(call) => {
                format!(
                    "{}, after {}",
                    call_text(harness, printer, call, names_senders),
                    delay_text(call.delay)
                )
            }
        };
        match damage == Some(index) {
            true => lines.push(Tone::Warning, format!("{}) {text}  <- does the damage", index + 1)),
            false => lines.push(Tone::Plain, format!("{}) {text}", index + 1)),
        }
        for line in callback_lines(&harness.build.catalog, step, index + 1, &inner) {
            lines.push(Tone::Plain, line);
        }
    }
    lines
}

fn delay_text(Delay { seconds, blocks }: Delay) -> String {
    let parts = [(seconds, duration_text(seconds)), (blocks, count_text(blocks, "block"))];
    parts.into_iter().filter(|it| it.0 > 0).map(|it| it.1).join(" and ")
}

fn call_text(harness: &Harness, printer: ValuePrinter, call: &Call, names_sender: bool) -> String {
    let (catalog, names) = (&harness.build.catalog, printer.names);
    let function = &catalog[call.function];
    let mut text =
        format!("{}.{}", names.get(call.target).unwrap_or(&function.contract), function.name);
    text.extend((!call.value.is_zero()).then(|| format!("{{value: {}}}", number_text(call.value))));
    let arguments = match call.arguments(catalog) {
        Arguments::Values(values) => printer.arguments(&values, &function.params),
        Arguments::Raw(_) => arguments_text(catalog, call),
    };
    text += &format!("({arguments})");
    text.extend(names_sender.then(|| format!(" from {}", names.text(call.sender))));
    let is_priced = ![0, harness.settings.calls.gas_price].contains(&call.gas_price);
    text.extend(is_priced.then(|| format!(", gas price {}", call.gas_price)));
    text
}

/// A step as Medusa prints it, given the chain after it.
pub(super) fn medusa_line(
    harness: &Harness,
    chain: &Chain,
    step: &Step,
    proxy: Option<&Proxy>,
) -> String {
    let (catalog, block, time) = (&harness.build.catalog, chain.block_number(), chain.timestamp());
    let Step::Call(call) = step else {
        return format!("{} (block={block}, time={time})", step_text(catalog, step));
    };
    let arguments = match call.arguments(catalog) {
        Arguments::Values(values) => {
            let params = values.iter().zip(&catalog[call.function].params);
            params.map(|(value, param)| argument_text(value, param)).join(", ")
        }
        Arguments::Raw(_) => arguments_text(catalog, call),
    };
    let through = proxy.map_or(String::new(), |proxy| {
        let name =
            proxy.artifact.map_or("the proxy", |it| &harness.build.project.artifacts[it].name);
        format!(" through {name} at {}", proxy.address)
    });
    format!(
        "{}({arguments}) (block={block}, time={time}, gas={}, gasprice={}, value={}, sender={}){through}",
        catalog[call.function].full_name(),
        harness.settings.calls.gas_limit,
        call.gas_price,
        call.value,
        short_address(call.sender),
    )
}

/// A value with its structs in Medusa's braces, since scripts end the arguments at a parenthesis.
fn argument_text(value: &DynSolValue, param: &Param) -> String {
    match value {
        DynSolValue::Tuple(fields) => {
            let field =
                |(value, it): (_, &Param)| format!("{}: {}", it.name, argument_text(value, it));
            format!("{{{}}}", fields.iter().zip(&param.components).map(field).join(", "))
        }
        DynSolValue::Array(items) | DynSolValue::FixedArray(items) => {
            format!("[{}]", items.iter().map(|item| argument_text(item, param)).join(", "))
        }
        _ => value_text(value),
    }
}
