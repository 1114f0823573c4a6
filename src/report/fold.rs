//! Chooses the rows of a trace. Folded, it keeps what explains a failure on one screen.

use alloy_primitives::{Address, LogData};

use crate::chain::{
    CHEATCODE_ADDRESS, CONSOLE_ADDRESS, CallKind, CallTrace, TracedCall, TracedEvent,
    describe_cheatcode,
};

/// Calls that succeed are opened as deeply as fits in this many rows, up to this depth.
const ROWS: usize = 14;
const MAX_OPEN_DEPTH: usize = 6;
/// The most getter calls that are shown of one frame: its last, which feed its check.
const GETTERS: usize = 4;

/// How much of a trace is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    TopFrame,
    Folded,
    Whole,
}

pub(super) struct Row<'a> {
    pub depth: usize,
    pub content: RowContent<'a>,
}

pub(super) enum RowContent<'a> {
    /// A call. It `is_closed` if nothing inside it is shown, and its end is then on the same row.
    Call {
        call: &'a TracedCall,
        is_closed: bool,
        is_pranked: bool,
    },
    End(&'a TracedCall),
    Event(&'a LogData),
}

struct Folder<'a> {
    trace: &'a CallTrace,
    detail: Detail,
    /// By entry: the entries directly inside it.
    children: Vec<Vec<usize>>,
    /// By entry: neither it nor anything inside it writes, emits, pays or fails.
    is_getter: Vec<bool>,
    open_depth: usize,
    rows: Vec<Row<'a>>,
}

pub(super) fn rows(trace: &CallTrace, detail: Detail) -> Vec<Row<'_>> {
    let count = trace.entries.len();
    let (children, is_getter) = (vec![Vec::new(); count], vec![true; count]);
    let mut folder = Folder { trace, detail, children, is_getter, open_depth: 0, rows: Vec::new() };
    for (index, entry) in trace.entries.iter().enumerate().rev() {
        folder.is_getter[index] &= entry.call().is_some_and(only_reads);
        folder.children[index].reverse();
        if let Some(parent) = entry.parent {
            folder.children[parent].push(index);
            folder.is_getter[parent] &= folder.is_getter[index];
        }
    }
    for open_depth in (1..=MAX_OPEN_DEPTH).rev() {
        (folder.open_depth, folder.rows) = (open_depth, Vec::new());
        (0..count)
            .filter(|&it| trace.entries[it].parent.is_none())
            .for_each(|it| folder.add(it, 0, None));
        if detail != Detail::Folded || folder.rows.len() <= ROWS {
            break;
        }
    }
    folder.rows
}

fn only_reads(call: &TracedCall) -> bool {
    let pays = call.kind == Some(CallKind::Call) && !call.value.is_zero();
    let acts = call.stores || call.destroyed || call.is_callback || call.kind.is_none() || pays;
    let cheats = call.address == CHEATCODE_ADDRESS && call.kind != Some(CallKind::StaticCall);
    !(acts || cheats || has_failed(call))
}

fn has_failed(call: &TracedCall) -> bool {
    call.failure.is_some() || call.asserted
}

/// Whether a cheatcode tells nothing that the other rows do not: a prank, or an assertion that holds.
fn is_routine(call: &TracedCall) -> bool {
    let is_routine = |name: &str| {
        name.starts_with("assert")
            || ["prank", "startPrank", "stopPrank", "label", "assume"].contains(&name)
    };
    call.address == CHEATCODE_ADDRESS
        && !has_failed(call)
        && describe_cheatcode(&call.input, &[]).is_some_and(|it| is_routine(it.name))
}

impl<'a> Folder<'a> {
    /// Adds the entry at `index`, which code that runs as the account `maker` made.
    fn add(&mut self, index: usize, depth: usize, maker: Option<Address>) {
        let call = match &self.trace.entries[index].event {
            TracedEvent::Log(log) => {
                return self.rows.push(Row { depth, content: RowContent::Event(log) });
            }
            TracedEvent::Call(call) => &**call,
        };
        let is_delegate = matches!(call.kind, Some(CallKind::DelegateCall | CallKind::CallCode));
        let is_pranked = !is_delegate && maker.is_some_and(|it| it != call.caller);
        let inside = self.shown_inside(index, call, depth);
        let content = RowContent::Call { call, is_closed: inside.is_empty(), is_pranked };
        self.rows.push(Row { depth, content });
        for &child in &inside {
            self.add(child, depth + 1, if is_delegate { maker } else { Some(call.address) });
        }
        let says_nothing = call.output.is_empty()
            && !has_failed(call)
            && !call.destroyed
            && !call.reverted_as_expected;
        if !inside.is_empty() && (self.detail == Detail::Whole || !says_nothing) {
            self.rows.push(Row { depth: depth + 1, content: RowContent::End(call) });
        }
    }

    fn shown_inside(&self, index: usize, call: &TracedCall, depth: usize) -> Vec<usize> {
        let call_at = |index: usize| self.trace.entries[index].call();
        let mut inside = match self.detail {
            Detail::Folded => self.behind_proxies(index, call),
            _ => self.children[index].clone(),
        };
        inside.retain(|&it| call_at(it).is_none_or(|it| it.address != CONSOLE_ADDRESS));
        let matters = depth == 0 || has_failed(call) || call.is_callback;
        match self.detail {
            Detail::Whole => {}
            Detail::TopFrame => inside.retain(|&it| call_at(it).is_none()),
            Detail::Folded => {
                inside.retain(|&it| !call_at(it).is_some_and(is_routine));
                let getters = inside.iter().filter(|&&it| self.is_getter[it]).count();
                let mut hidden = getters.saturating_sub(if matters { GETTERS } else { 0 });
                inside.retain(|&it| {
                    !self.is_getter[it] || hidden.checked_sub(1).map(|left| hidden = left).is_none()
                });
                if !matters && depth >= self.open_depth {
                    inside.retain(|&it| self.leads_to_failure(it));
                }
            }
        }
        inside
    }

    /// Whether an assertion fails without reverting, or the attacker is called, at or inside an entry.
    fn leads_to_failure(&self, index: usize) -> bool {
        self.trace.entries[index].call().is_some_and(|it| it.asserted || it.is_callback)
            || self.children[index].iter().any(|&it| self.leads_to_failure(it))
    }

    /// The entries inside a call, where those of a proxy's second frame take that frame's place.
    fn behind_proxies(&self, index: usize, call: &TracedCall) -> Vec<usize> {
        let inside =
            self.children[index].iter().flat_map(|&child| match self.trace.entries[child].call() {
                Some(it)
                    if it.kind == Some(CallKind::DelegateCall)
                        && it.input.starts_with(&call.input)
                        && !it.is_callback =>
                {
                    self.behind_proxies(child, it)
                }
                _ => vec![child],
            });
        inside.collect()
    }
}
