//! A call trace as text, with Medusa's tags.

use std::collections::BTreeMap;

use alloy_dyn_abi::{DynSolType, DynSolValue, JsonAbiExt};
use alloy_primitives::{Address, Bytes, LogData, U256};
use itertools::{Itertools, chain};

use super::lines::{Lines, Tone};
use crate::chain::{
    CHEATCODE_ADDRESS, CONSOLE_ADDRESS, CallKind, CallTrace, Chain, Status, TracedCall,
    TracedEvent, console_line, describe_cheatcode, event_line,
};
use crate::config::Settings;
use crate::harness::{error_message, panic_code};
use crate::locate::source_maps::{SourceMaps, program};
use crate::secrets;
use crate::sequence::{Entry, Function, children, value_text};

/// A longer trace is printed without its middle.
const MAX_LINES: usize = 1000;
/// A longer argument list or message is cut at this many bytes.
const MAX_TEXT: usize = 600;
/// Deeper calls are indented as at this depth.
const MAX_INDENT: usize = 24;

struct TracePrinter<'a> {
    source_maps: &'a SourceMaps,
    labels: BTreeMap<Address, String>,
}

/// An address without its leading zeros if it is a small number, as senders often are.
pub(super) fn short_address(address: Address) -> String {
    match u64::try_from(U256::from_be_slice(&address[..])) {
        Ok(number) => format!("{number:#x}"),
        Err(_) => address.to_string(),
    }
}

/// Cuts `text` to [`MAX_TEXT`]. Secrets are redacted first, since a cut secret may not be
/// recognised.
fn clip(text: String) -> String {
    let mut text = secrets::redact(&text).into_owned();
    if text.len() > MAX_TEXT {
        text.truncate(text.floor_char_boundary(MAX_TEXT));
        text.push('…');
    }
    text
}

fn hex(bytes: &[u8]) -> String {
    clip(Bytes::copy_from_slice(&bytes[..bytes.len().min(MAX_TEXT)]).to_string())
}

fn decode(types: &[DynSolType], data: &[u8]) -> Option<Vec<DynSolValue>> {
    let values = DynSolType::Tuple(types.to_vec()).abi_decode_sequence(data).ok()?;
    Some(children(&values).to_vec())
}

/// The call tree, then what it logged. At verbosity 0 the tree has only the outermost call.
pub(super) fn trace_lines(
    source_maps: &SourceMaps,
    chain: &Chain,
    settings: &Settings,
    trace: &CallTrace,
) -> Lines {
    let (mut rows, mut logs, mut open) = (Vec::new(), Vec::new(), Vec::<&TracedCall>::new());
    for entry in trace.entries.iter().map(Some).chain([None]) {
        while open.len() > entry.map_or(0, |entry| entry.depth) {
            let depth = open.len();
            let call = open.pop().filter(|call| !is_silent(call));
            rows.extend(call.map(|call| (depth, TraceRow::End(call))));
        }
        let Some(entry) = entry else { break };
        match &entry.event {
            TracedEvent::Call(call) if call.address == CONSOLE_ADDRESS => {
                logs.extend(console_line(&call.input));
            }
            TracedEvent::Call(call) => {
                open.push(call);
                rows.push((entry.depth, TraceRow::Call(call)));
            }
            TracedEvent::Log(log) => {
                logs.extend(event_line(log));
                rows.push((entry.depth, TraceRow::Event(log)));
            }
        }
    }
    if settings.output.trace_verbosity == 0 {
        // A call's events and its end are one level deeper than the call.
        rows.retain(|row| matches!(row, (0, _) | (1, TraceRow::End(_) | TraceRow::Event(_))));
    }
    let (printer, mut lines) =
        (TracePrinter { source_maps, labels: chain.labels() }, Lines::default());
    shorten(&mut lines, &rows, |(depth, row)| printer.row(*depth, row));
    if let omitted @ 1.. = trace.omitted {
        lines.push(Tone::Faint, format!("({omitted} calls and events were not recorded)"));
    }
    if !logs.is_empty() {
        lines.push(Tone::Heading, "[Logs]");
        shorten(&mut lines, &logs, |log| (Tone::Plain, format!(" > {}", clip(log.clone()))));
    }
    lines
}

impl TracePrinter<'_> {
    fn row(&self, depth: usize, row: &TraceRow<'_>) -> (Tone, String) {
        let (tone, text) = match row {
            TraceRow::Call(call) => self.opening(call, depth),
            TraceRow::End(call) => self.ending(call),
            TraceRow::Event(log) => (Tone::Note, format!("[event] {}", self.event(log))),
        };
        (tone, format!("{} => {text}", "  ".repeat(depth.min(MAX_INDENT))))
    }

    fn address(&self, address: Address) -> String {
        let short = short_address(address);
        self.labels.get(&address).map(|label| format!("{label} [{short}]")).unwrap_or(short)
    }

    fn list(&self, values: &[DynSolValue]) -> String {
        let text = |value: &DynSolValue| match value {
            DynSolValue::Address(address) => self.address(*address),
            DynSolValue::Tuple(items) | DynSolValue::CustomStruct { tuple: items, .. } => {
                format!("({})", self.list(items))
            }
            DynSolValue::Array(items) | DynSolValue::FixedArray(items) => {
                format!("[{}]", self.list(items))
            }
            _ => value_text(value),
        };
        clip(values.iter().take(MAX_TEXT).map(text).join(", "))
    }

    fn event(&self, log: &LogData) -> String {
        let build = &self.source_maps.build;
        match build.decode_event(log) {
            Some((name, arguments)) => format!("{name}({})", self.list(&arguments)),
            None => clip(build.event_text(log)),
        }
    }

    /// The function that `call` selects: the callee's own or, as for a proxy, any with that
    /// selector.
    fn function(&self, call: &TracedCall) -> Option<&Function> {
        let catalog = &self.source_maps.build.catalog;
        let entry = match call.input.first_chunk() {
            Some(selector) => Entry::Selector(selector.into()),
            None if call.input.is_empty() => Entry::Receive,
            None => Entry::Fallback,
        };
        let own =
            |entry| catalog.of_artifact(program(call.map_id?).0).find(|it| it.1.entry == entry);
        let any = || catalog.all().find(|it| it.1.entry == entry).filter(|_| call.input.len() >= 4);
        own(entry).or_else(any).or_else(|| own(Entry::Fallback)).map(|(_, function)| function)
    }

    fn opening(&self, call: &TracedCall, depth: usize) -> (Tone, String) {
        if call.address == CHEATCODE_ADDRESS {
            let text = describe_cheatcode(&call.input, &[]).map_or(hex(&call.input), |cheat| {
                let arguments =
                    cheat.arguments.map_or("…".to_owned(), |values| self.list(&values));
                format!("vm.{}({arguments})", cheat.name)
            });
            return (Tone::Faint, format!("[call] {text}"));
        }
        let project = self.source_maps.project();
        // A creation that failed before its code ran has no source map.
        let by_init_code = || call.kind.is_none().then(|| project.identify_init(&call.input))?;
        let artifact = call.map_id.map(|map_id| program(map_id).0).or_else(by_init_code);
        let artifact = artifact.map(|artifact| &project.artifacts[artifact]);
        let unknown = if call.is_callback { "Attacker" } else { "<unknown>" };
        let contract = artifact.map_or(unknown, |artifact| &artifact.name);
        let (tag, text) = if let Some(kind) = call.kind {
            let is_proxy = matches!(kind, CallKind::DelegateCall | CallKind::CallCode);
            let text = match self.function(call) {
                Some(function) => {
                    let data = &call.input[function.arguments_offset()..];
                    let values = decode(&function.inputs, data)
                        .filter(|_| function.entry != Entry::Fallback);
                    let arguments = values.map_or(hex(data), |it| self.list(&it));
                    format!("{}({arguments})", function.signature)
                }
                None if call.is_callback && call.input.is_empty() => "receive()".to_owned(),
                None => format!("<unknown>({})", hex(&call.input)),
            };
            (if is_proxy { "proxy call" } else { "call" }, text)
        } else {
            let values = artifact.and_then(|artifact| {
                let data = &call.input[artifact.init.bytes.len()..];
                artifact.abi.constructor()?.abi_decode_input(data).ok()
            });
            ("creation", format!("constructor({})", self.list(&values.unwrap_or_default())))
        };
        let mut details = format!("addr={}", self.address(call.address));
        if !call.value.is_zero() || depth == 0 {
            details += &format!(", value={}", call.value);
        }
        let sender = self.address(call.caller);
        (Tone::Plain, format!("[{tag}] {contract}.{text} ({details}, sender={sender})"))
    }

    fn ending(&self, call: &TracedCall) -> (Tone, String) {
        let (build, output) = (&self.source_maps.build, &call.output);
        let text = match call.failure {
            None if call.reverted_as_expected => {
                return (Tone::Faint, "[revert, as expected]".to_owned());
            }
            None if call.destroyed => "selfdestruct".to_owned(),
            None if call.asserted => "assertion failed".to_owned(),
            None => return (Tone::Faint, format!("[return ({})]", self.returned(call))),
            Some(Status::Revert) if output.is_empty() => "revert".to_owned(),
            Some(Status::Revert) if panic_code(output).is_some() => {
                let text = build.revert_text(output);
                text.rsplit_once(" (").map_or(&*text, |(words, _)| words).to_owned()
            }
            Some(Status::Revert) if error_message(output).is_some() => {
                format!("revert ('{}')", clip(build.revert_text(output)))
            }
            Some(Status::Revert) => format!("revert (error: {})", clip(build.revert_text(output))),
            Some(status) => format!("vm error ('{}')", build.ending_text(status, output)),
        };
        (Tone::Bad, format!("[{text}]"))
    }

    fn returned(&self, call: &TracedCall) -> String {
        if call.kind.is_none() {
            return format!("{} bytes of code", call.output.len());
        }
        if call.output.is_empty() {
            return String::new();
        }
        if call.address == CHEATCODE_ADDRESS {
            let results = describe_cheatcode(&call.input, &call.output).and_then(|it| it.results);
            return results.map_or("…".to_owned(), |values| self.list(&values));
        }
        match self.function(call).and_then(|function| decode(&function.outputs, &call.output)) {
            Some(values) if !values.is_empty() => self.list(&values),
            _ => hex(&call.output),
        }
    }
}

enum TraceRow<'a> {
    Call(&'a TracedCall),
    End(&'a TracedCall),
    Event(&'a LogData),
}

/// Whether `call` is a cheatcode that succeeded without output, and so needs no closing line.
fn is_silent(call: &TracedCall) -> bool {
    call.address == CHEATCODE_ADDRESS
        && call.failure.is_none()
        && !call.asserted
        && call.output.is_empty()
}

/// Pushes `items`, or only their start and end if there are more than [`MAX_LINES`].
fn shorten<T>(lines: &mut Lines, items: &[T], line: impl Fn(&T) -> (Tone, String)) {
    let cut = items.len().saturating_sub(MAX_LINES);
    let (start, rest) = items.split_at(items.len().min(MAX_LINES / 4));
    let gap = (cut > 0).then(|| (Tone::Faint, format!(" … {cut} lines left out …")));
    for (tone, text) in chain!(start.iter().map(&line), gap, rest[cut..].iter().map(&line)) {
        lines.push(tone, text);
    }
}
