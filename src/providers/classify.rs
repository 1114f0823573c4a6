//! Reads from a failed transaction what tells it from other failures, and what to say about it.

use std::ops::Range;

use alloy_primitives::{B256, LogData, Selector, b256};

use super::{Cause, Context, FailureSignature};
use crate::chain::{Emitted, Outcome, Status};
use crate::harness::{Build, error_message, panic_code, string_argument};
use crate::sequence::message_text;

/// The topics of DSTest's `log(string)` and `log_named_string(string,string)`.
const LOG: B256 = b256!("0x41304facd9323d75b11bcdd609cb38effffdb05710f7caf0e9b16c6d9d709f50");
const LOG_NAMED: B256 = b256!("0x280f4446b28a1372417dda658d30b95b2992b12ac9c7f378535f29a97acf3583");

/// The signature of a call that failed with `outcome`, and emitted these `logs` of the last transaction.
pub(super) fn signature(
    context: &Context,
    outcome: &Outcome,
    logs: Range<usize>,
) -> FailureSignature {
    let (cause, site) = match (&outcome.assertion, outcome.status) {
        (Some(assertion), _) => (Cause::Assertion, assertion.site),
        // Where the gas ends is chance.
        (None, Status::OutOfGas) => return Cause::OutOfGas.into(),
        (None, Status::Revert) => {
            let selector = outcome.output.first_chunk().map(Selector::from);
            let cause = panic_code(&outcome.output).map_or(Cause::Revert(selector), Cause::Panic);
            (cause, outcome.site)
        }
        (None, _) => (Cause::Halt, outcome.site),
    };
    let message = logged_message(context, outcome, logs)
        .or(outcome.assertion.as_ref().map(|assertion| assertion.message.as_bytes()))
        .or(error_message(&outcome.output));
    let message = context.harness.build.message_key(message.unwrap_or_default());
    FailureSignature { site, message, ..cause.into() }
}

/// Why such a call failed.
pub(super) fn reason(context: &Context, outcome: &Outcome, logs: Range<usize>) -> String {
    match logged_message(context, outcome, logs) {
        Some(message) => message_text(&String::from_utf8_lossy(message)),
        None => context.harness.build.outcome_text(outcome),
    }
}

/// The message of an assertion that has it only in an event.
fn logged_message<'a>(
    context: &'a Context,
    outcome: &Outcome,
    logs: Range<usize>,
) -> Option<&'a [u8]> {
    let logs = &context.chain.logs()[logs];
    let message = match &outcome.assertion {
        Some(assertion) if assertion.message.is_empty() => logs.iter().find_map(dstest_message),
        None if outcome.status == Status::Invalid || panic_code(&outcome.output) == Some(1) => {
            // Chimera and crytic's helpers log the reason just before `assert(false)`.
            let log = &logs.last()?.log.data;
            let name = &context.harness.build.event_declarations(log).first()?.name;
            let is_reason = name == "Log" || name.starts_with("Assert");
            text_of(&context.harness.build, log).filter(|_| is_reason)
        }
        _ => None,
    };
    message.filter(|message| !message.is_empty())
}

fn dstest_message(emitted: &Emitted) -> Option<&[u8]> {
    let log = &emitted.log.data;
    let first = string_argument(&log.data, 0)?;
    match *log.topics().first()? {
        LOG => first.strip_prefix(b"Error: "),
        LOG_NAMED if first == b"Error" => string_argument(&log.data, 1),
        _ => None,
    }
}

/// An event's first string argument.
fn text_of<'a>(build: &Build, log: &'a LogData) -> Option<&'a [u8]> {
    let inputs = &build.event_declarations(log).first()?.inputs;
    let index =
        inputs.iter().filter(|input| !input.indexed).position(|input| input.ty == "string")?;
    string_argument(&log.data, index)
}

/// The signature of the failure that an `AssertionFailed` event stands for; `None` for other events.
pub(super) fn event_signature(build: &Build, emitted: &Emitted) -> Option<FailureSignature> {
    let log = &emitted.log.data;
    build.event_declarations(log).first().filter(|event| event.name == "AssertionFailed")?;
    let message = build.message_key(text_of(build, log).unwrap_or_default());
    Some(FailureSignature { site: emitted.site, message, ..Cause::Event.into() })
}
