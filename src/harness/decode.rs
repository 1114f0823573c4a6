//! Turns revert data and events into text that is safe to print.

use alloy_dyn_abi::{DynSolValue, EventExt, JsonAbiExt};
use alloy_json_abi::{Error, Event};
use alloy_primitives::map::{B256Map, SelectorMap};
use alloy_primitives::{LogData, Selector, U256, hex};
use itertools::Itertools;

use super::Build;
use crate::chain::{ASSUME_REVERT, Encoded, Outcome, Status};
use crate::compile::Artifact;
use crate::sequence::{message_text, value_text};

/// The selector of `Error(string)`.
const ERROR: [u8; 4] = hex!("08c379a0");
/// The selector of `Panic(uint256)`.
const PANIC: [u8; 4] = hex!("4e487b71");
/// The selector of `CheatcodeError(string)`.
const CHEATCODE_ERROR: [u8; 4] = hex!("eeaa9e6f");

/// The errors and events that any artifact declares.
#[derive(Debug, Default)]
pub(super) struct Signatures {
    errors: SelectorMap<Error>,
    /// Events with the same signature may index different parameters.
    events: B256Map<Vec<Event>>,
}

impl Signatures {
    pub fn new(artifacts: &[Artifact]) -> Self {
        let mut all = Self::default();
        for abi in artifacts.iter().map(|artifact| &artifact.abi) {
            for error in abi.errors() {
                all.errors.entry(error.selector()).or_insert_with(|| error.clone());
            }
            for event in abi.events().filter(|event| !event.anonymous) {
                let known = all.events.entry(event.selector()).or_default();
                if !known.contains(event) {
                    known.push(event.clone());
                }
            }
        }
        all
    }
}

/// The code of a `Panic(uint256)`.
pub fn panic_code(revert_data: &[u8]) -> Option<u8> {
    let word = revert_data.strip_prefix(&PANIC).filter(|word| word.len() == 32)?;
    U256::from_be_slice(word).try_into().ok()
}

/// The text of an `Error(string)` or a `CheatcodeError(string)`.
pub fn error_message(revert_data: &[u8]) -> Option<&[u8]> {
    let (selector, arguments) = revert_data.split_first_chunk()?;
    string_argument(arguments, 0).filter(|_| [ERROR, CHEATCODE_ERROR].contains(selector))
}

/// The string that is argument number `index` of ABI-encoded `data`, without copying it.
pub fn string_argument(data: &[u8], index: usize) -> Option<&[u8]> {
    Encoded(data).bytes(index)
}

fn panic_text(code: u8) -> &'static str {
    match code {
        0x00 => "compiler-inserted panic",
        0x01 => "assertion failed",
        0x11 => "arithmetic overflow or underflow",
        0x12 => "division or modulo by zero",
        0x21 => "enum value out of range",
        0x22 => "badly encoded storage array",
        0x31 => "pop on an empty array",
        0x32 => "array index out of bounds",
        0x41 => "too much memory allocated",
        0x51 => "call to an uninitialized function",
        _ => "unknown code",
    }
}

fn call_text(name: &str, arguments: &[DynSolValue]) -> String {
    format!("{name}({})", arguments.iter().map(value_text).join(", "))
}

impl Build {
    /// Revert data as text: a message, a panic, a custom error with its arguments, or hex.
    pub fn revert_text(&self, data: &[u8]) -> String {
        if let Some(message) = error_message(data) {
            return message_text(&String::from_utf8_lossy(message));
        }
        if let Some(code) = panic_code(data) {
            return format!("panic: {} ({code:#04x})", panic_text(code));
        }
        if data == ASSUME_REVERT {
            return "vm.assume(false)".to_owned();
        }
        message_text(&self.custom_error(data).unwrap_or_else(|| hex::encode_prefixed(data)))
    }

    fn custom_error(&self, data: &[u8]) -> Option<String> {
        let (selector, arguments) = data.split_first_chunk()?;
        let error = self.signatures().errors.get(&Selector::from(selector))?;
        Some(call_text(&error.name, &error.abi_decode_input(arguments).ok()?))
    }

    /// How a frame ended, such as `reverted: too low` or `out of gas`.
    pub fn ending_text(&self, status: Status, output: &[u8]) -> String {
        match status {
            Status::Success => "returned".to_owned(),
            Status::Revert if output.is_empty() => "reverted without a reason".to_owned(),
            Status::Revert if panic_code(output).is_some() => self.revert_text(output),
            Status::Revert => format!("reverted: {}", self.revert_text(output)),
            Status::Invalid => "invalid opcode (0xfe)".to_owned(),
            Status::UnknownOpcode => "unknown opcode".to_owned(),
            Status::OutOfGas => "out of gas".to_owned(),
            Status::Halt(rule) => rule.to_owned(),
        }
    }

    /// Why a transaction failed: the message of its failed assertion, or else how it ended.
    pub fn outcome_text(&self, outcome: &Outcome) -> String {
        match &outcome.assertion {
            Some(assertion) if assertion.message.is_empty() => "assertion failed".to_owned(),
            Some(assertion) => message_text(&assertion.message),
            None => self.ending_text(outcome.status, &outcome.output),
        }
    }

    /// The event declarations whose signature matches the log's first topic.
    pub fn event_declarations(&self, log: &LogData) -> &[Event] {
        let known = log.topics().first().and_then(|topic| self.signatures().events.get(topic));
        known.map_or(&[], Vec::as_slice)
    }

    /// The name and arguments of a log that matches a declaration. An indexed string, array or
    /// struct appears as its hash.
    pub fn decode_event(&self, log: &LogData) -> Option<(&str, Vec<DynSolValue>)> {
        self.event_declarations(log).iter().find_map(|event| {
            let decoded = event.decode_log(log).ok()?;
            let (mut indexed, mut body) = (decoded.indexed.into_iter(), decoded.body.into_iter());
            let arguments = (event.inputs.iter())
                .map(|input| if input.indexed { indexed.next() } else { body.next() });
            Some((event.name.as_str(), arguments.collect::<Option<_>>()?))
        })
    }

    /// An event as `Name(arguments)`, or as hex.
    pub fn event_text(&self, log: &LogData) -> String {
        message_text(&match self.decode_event(log) {
            Some((name, arguments)) => call_text(name, &arguments),
            None => format!("log(topics [{}], data {})", log.topics().iter().join(", "), log.data),
        })
    }
}

#[cfg(test)]
mod tests {
    use alloy_json_abi::JsonAbi;
    use alloy_primitives::{B256, keccak256};
    use alloy_sol_types::{Panic, Revert, SolError, SolValue};
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::compile::Project;

    const NOTED: &str = "Noted(string,uint256)";
    const LOW: &str = "Low(uint256,string[])";

    fn build() -> Build {
        let items = [&format!("error {LOW}"), "event Noted(string text, uint256 indexed page)"];
        let abi = JsonAbi::parse(items).unwrap();
        let mut project = Project::default();
        project.artifacts.push(Artifact { abi, ..Artifact::default() });
        Build::new(project)
    }

    #[test]
    fn decodes_each_form_of_revert_data() {
        let low = [&keccak256(LOW)[..4], &(7u64, vec!["a"]).abi_encode_params()].concat();
        for (data, text) in [
            (Revert::from("too\x1b low").abi_encode(), "reverted: too\\u{1b} low"),
            (Panic::from(0x12).abi_encode(), "panic: division or modulo by zero (0x12)"),
            ([&CHEATCODE_ERROR[..], &"no".abi_encode()].concat(), "reverted: no"),
            (low, "reverted: Low(7, [\"a\"])"),
            (ERROR.to_vec(), "reverted: 0x08c379a0"),
            (Vec::new(), "reverted without a reason"),
        ] {
            assert_eq!(build().ending_text(Status::Revert, &data), text);
        }
    }

    #[test]
    fn events_keep_their_declared_order() {
        let topics = vec![keccak256(NOTED), B256::with_last_byte(3)];
        let log = LogData::new_unchecked(topics, "hi".abi_encode().into());
        assert_eq!(build().event_text(&log), "Noted(\"hi\", 3)");
    }

    proptest! {
        #[test]
        fn malformed_data_gives_printable_text(words in vec(prop_oneof![0..130u64, Just(u64::MAX)], 0..6)) {
            let data = words.iter().flat_map(SolValue::abi_encode).collect_vec();
            for selector in [&ERROR[..], &PANIC, &keccak256(LOW)[..4]] {
                let text = build().revert_text(&[selector, &data].concat());
                prop_assert!(!text.contains(char::is_control));
            }
            let log = LogData::new_unchecked(vec![keccak256(NOTED)], data.into());
            prop_assert!(build().event_text(&log).starts_with("log(topics [0x"));
        }
    }
}
