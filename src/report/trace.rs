//! A call trace as text, with Medusa's tags.

use alloy_dyn_abi::{DynSolValue, JsonAbiExt};
use alloy_primitives::{Bytes, LogData};
use itertools::chain;

use super::fold::{self, Detail, Row, RowContent};
use super::lines::{Lines, Tone};
use super::names::Names;
use super::numbers::number_text;
use super::values::{ValuePrinter, decode};
use crate::chain::{
    CHEATCODE_ADDRESS, CONSOLE_ADDRESS, CallKind, CallTrace, Status, TracedCall, TracedEvent,
    console_line, describe_cheatcode, event_line,
};
use crate::config::Settings;
use crate::harness::{error_message, panic_code};
use crate::locate::source_maps::{SourceMaps, program};
use crate::secrets;
use crate::sequence::{Entry, Function};

/// A longer trace is printed without its middle, if it is whole and if it is folded.
const MAX_LINES: usize = 1000;
const MAX_FOLDED_LINES: usize = 32;
/// A longer argument list or message is cut at this many bytes, in a whole and in a folded trace.
const MAX_TEXT: usize = 600;
const MAX_FOLDED_TEXT: usize = 120;
/// Deeper calls are indented as at this depth.
const MAX_INDENT: usize = 24;

struct TracePrinter<'a> {
    source_maps: &'a SourceMaps,
    values: ValuePrinter<'a>,
    detail: Detail,
}

/// Cuts `text` to `most` bytes. Secrets are redacted first, since a cut secret may not be
/// recognised.
fn clip_to(most: usize, text: String) -> String {
    let mut text = secrets::redact(&text).into_owned();
    if text.len() > most {
        text.truncate(text.floor_char_boundary(most));
        text.push('…');
    }
    text
}

fn clip(text: String) -> String {
    clip_to(MAX_TEXT, text)
}

/// The call tree, as folded as the verbosity asks, and then what it logged.
pub(super) fn trace_lines(
    source_maps: &SourceMaps,
    names: &Names,
    settings: &Settings,
    trace: &CallTrace,
) -> Lines {
    let detail = match settings.output.trace_verbosity {
        0 => Detail::TopFrame,
        1 => Detail::Folded,
        _ => Detail::Whole,
    };
    let printer =
        TracePrinter { source_maps, values: ValuePrinter::new(&source_maps.build, names), detail };
    let logs = Vec::from_iter(trace.entries.iter().filter_map(|entry| match &entry.event {
        TracedEvent::Call(call) if call.address == CONSOLE_ADDRESS => console_line(&call.input),
        TracedEvent::Call(_) => None,
        TracedEvent::Log(log) => event_line(log),
    }));
    let (rows, mut lines) = (fold::rows(trace, detail), Lines::default());
    let most = if detail == Detail::Folded { MAX_FOLDED_LINES } else { MAX_LINES };
    shorten(&mut lines, most, &rows, |row| printer.row(row));
    if let omitted @ 1.. = trace.omitted {
        lines.push(Tone::Faint, format!("({omitted} calls and events were not recorded)"));
    }
    if !logs.is_empty() {
        lines.push(Tone::Heading, "[Logs]");
        shorten(&mut lines, MAX_LINES, &logs, |log| {
            (Tone::Plain, format!(" > {}", clip(log.clone())))
        });
    }
    lines
}

impl TracePrinter<'_> {
    fn row(&self, Row { depth, content }: &Row<'_>) -> (Tone, String) {
        let (tone, text) = match *content {
            RowContent::Call { call, is_closed, is_pranked } => {
                let (tone, text) =
                    self.opening(call, is_pranked || *depth == 0 && self.detail == Detail::Whole);
                match Some(self.ending(call)).filter(|it| is_closed && it.1 != "[return ()]") {
                    Some((Tone::Bad, ending)) => (Tone::Bad, format!("{text} => {ending}")),
                    Some((_, ending)) => (tone, format!("{text} => {ending}")),
                    None => (tone, text),
                }
            }
            RowContent::End(call) => self.ending(call),
            RowContent::Event(log) => (Tone::Note, format!("[event] {}", self.event(log))),
        };
        (tone, format!("{} => {text}", "  ".repeat((*depth).min(MAX_INDENT))))
    }

    fn clip(&self, text: String) -> String {
        clip_to(if self.detail == Detail::Whole { MAX_TEXT } else { MAX_FOLDED_TEXT }, text)
    }

    fn hex(&self, bytes: &[u8]) -> String {
        self.clip(Bytes::copy_from_slice(&bytes[..bytes.len().min(MAX_TEXT)]).to_string())
    }

    fn list(&self, values: &[DynSolValue]) -> String {
        self.clip(self.values.list(values))
    }

    fn event(&self, log: &LogData) -> String {
        let build = &self.source_maps.build;
        match build.decode_event(log) {
            Some((name, arguments)) => format!("{name}({})", self.list(&arguments)),
            None => self.clip(build.event_text(log)),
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

    fn opening(&self, call: &TracedCall, names_sender: bool) -> (Tone, String) {
        if call.address == CHEATCODE_ADDRESS {
            let text =
                describe_cheatcode(&call.input, &[]).map_or(self.hex(&call.input), |cheat| {
                    let arguments =
                        cheat.arguments.map_or("…".to_owned(), |values| self.list(&values));
                    format!("vm.{}({arguments})", cheat.name)
                });
            return (Tone::Faint, format!("[call] {text}"));
        }
        let (project, names) = (self.source_maps.project(), self.values.names);
        // A creation that failed before its code ran has no source map.
        let by_init_code = || call.kind.is_none().then(|| project.identify_init(&call.input))?;
        let artifact = call.map_id.map(|map_id| program(map_id).0).or_else(by_init_code);
        let artifact = artifact.map(|artifact| &project.artifacts[artifact]);
        let is_proxy = matches!(call.kind, Some(CallKind::DelegateCall | CallKind::CallCode));
        let value = match call.value.is_zero() || is_proxy {
            true => String::new(),
            false => format!("{{value: {}}}", number_text(call.value)),
        };
        let mut text = if call.kind.is_none() {
            let arguments = artifact.and_then(|artifact| {
                let (constructor, data) =
                    (artifact.abi.constructor()?, &call.input[artifact.init.bytes.len()..]);
                Some(
                    self.values
                        .arguments(&constructor.abi_decode_input(data).ok()?, &constructor.inputs),
                )
            });
            let contract = artifact.map_or("<unknown>", |it| &it.name);
            let at = names.text(call.address);
            let at = if at == contract { String::new() } else { format!(" at {at}") };
            format!(
                "[creation] {contract}.constructor{value}({}){at}",
                self.clip(arguments.unwrap_or_default())
            )
        } else {
            let name = names.of_callee(call.address).or(artifact.map(|it| &*it.name));
            let callee = name.map_or_else(|| names.text(call.address), str::to_owned);
            let (function, arguments) = self.function_and_arguments(call);
            format!(
                "[{}] {callee}{function}{value}({arguments})",
                if is_proxy { "proxy call" } else { "call" }
            )
        };
        text.extend(names_sender.then(|| format!(" from {}", names.text(call.caller))));
        (Tone::Plain, text)
    }

    /// The function's name after a dot, and its arguments. Unknown calldata is one hex argument.
    fn function_and_arguments(&self, call: &TracedCall) -> (String, String) {
        match self.function(call) {
            Some(function) => {
                let data = &call.input[function.arguments_offset()..];
                let values =
                    decode(&function.inputs, data).filter(|_| function.entry != Entry::Fallback);
                let arguments =
                    values.map(|it| self.clip(self.values.arguments(&it, &function.params)));
                (format!(".{}", function.name), arguments.unwrap_or_else(|| self.hex(data)))
            }
            None if call.input.is_empty() => (".receive".to_owned(), String::new()),
            None => (String::new(), self.hex(&call.input)),
        }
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
            _ => self.hex(&call.output),
        }
    }
}

/// Pushes `items`, or only their start and end if there are more than `most`.
fn shorten<T>(lines: &mut Lines, most: usize, items: &[T], line: impl Fn(&T) -> (Tone, String)) {
    let cut = items.len().saturating_sub(most);
    let (start, rest) = items.split_at(items.len().min(most / 4));
    let gap = (cut > 0).then(|| (Tone::Faint, format!(" … {cut} lines left out …")));
    for (tone, text) in chain!(start.iter().map(&line), gap, rest[cut..].iter().map(&line)) {
        lines.push(tone, text);
    }
}
