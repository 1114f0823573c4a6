//! `expectEmit` and `expectEmitAnonymous`. The first event after each is its template, and later
//! events are matched as they are emitted.

use std::collections::VecDeque;

use alloy_primitives::{Address, Bytes, Log, LogData, hex};
use itertools::Itertools;

use super::{CheatContext, CheatResult, CheatcodeTable, Stateful, overloads, require};

/// Whether to compare each of the four topics, and the data.
type Checks = [bool; 5];

const ALL: Checks = [true; 5];

#[derive(Clone, Debug, PartialEq, Eq)]
struct ExpectedEmit {
    template: Option<LogData>,
    checks: Checks,
    emitter: Option<Address>,
    /// The template may lack topics.
    anonymous: bool,
    /// How many more events must match; zero if none may.
    count: u64,
    /// The last event that did not match, for the error.
    mismatch: Option<Log>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ExpectedEmits {
    /// In the order in which the events must come.
    pending: VecDeque<ExpectedEmit>,
    /// The depths of the frames that set the expectations, met ones included.
    depths: Vec<usize>,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    let named = |cx: &mut CheatContext<'_>, [a, b, c, data]: [bool; 4], emitter, count| {
        expect(cx, [true, a, b, c, data], emitter, false, count)
    };
    overloads!(table, Stateful, "expectEmit", |cx| {
        () => named(cx, [true; 4], None, 1),
        (emitter: Address) => named(cx, [true; 4], Some(emitter), 1),
        (count: u64) => named(cx, [true; 4], None, count),
        (emitter: Address, count: u64) => named(cx, [true; 4], Some(emitter), count),
        (a: bool, b: bool, c: bool, data: bool) => named(cx, [a, b, c, data], None, 1),
        (a: bool, b: bool, c: bool, data: bool, emitter: Address) =>
            named(cx, [a, b, c, data], Some(emitter), 1),
        (a: bool, b: bool, c: bool, data: bool, count: u64) =>
            named(cx, [a, b, c, data], None, count),
        (a: bool, b: bool, c: bool, data: bool, emitter: Address, count: u64) =>
            named(cx, [a, b, c, data], Some(emitter), count),
    });
    overloads!(table, Stateful, "expectEmitAnonymous", |cx| {
        () => expect(cx, ALL, None, true, 1),
        (emitter: Address) => expect(cx, ALL, Some(emitter), true, 1),
        (a: bool, b: bool, c: bool, d: bool, data: bool) =>
            expect(cx, [a, b, c, d, data], None, true, 1),
        (a: bool, b: bool, c: bool, d: bool, data: bool, emitter: Address) =>
            expect(cx, [a, b, c, d, data], Some(emitter), true, 1),
    });
}

fn expect(
    cx: &mut CheatContext<'_>,
    checks: Checks,
    emitter: Option<Address>,
    anonymous: bool,
    count: u64,
) -> CheatResult {
    let depth = cx.frame.depth;
    let emits = &mut cx.expectations().emits;
    let expected =
        ExpectedEmit { template: None, checks, emitter, anonymous, count, mismatch: None };
    emits.pending.push_back(expected);
    if !emits.depths.contains(&depth) {
        emits.depths.push(depth);
    }
    Ok(())
}

/// Expects one whole `event`, for which the test emits no template.
pub(super) fn expect_event(
    cx: &mut CheatContext<'_>,
    emitter: Address,
    event: LogData,
) -> CheatResult {
    expect(cx, ALL, Some(emitter), false, 1)?;
    cx.expectations().emits.pending.back_mut().expect("one was just added").template = Some(event);
    Ok(())
}

impl ExpectedEmit {
    fn has_content_of(&self, log: &Log) -> bool {
        let Some(template) = &self.template else { return false };
        let mut topics = template.topics().iter().zip(log.topics()).zip(self.checks);
        template.topics().len() == log.topics().len()
            && topics.all(|((a, b), is_checked)| !is_checked || a == b)
            && (!self.checks[4] || template.data == log.data.data)
    }

    fn matches(&self, log: &Log) -> bool {
        self.emitter.is_none_or(|emitter| emitter == log.address) && self.has_content_of(log)
    }

    /// Why the expectation is unmet, in the words that forge has for events that it cannot decode.
    fn explain(&self) -> String {
        const OTHER_EVENT: &str = "log != expected log";
        let (Some(template), Some(log)) = (&self.template, &self.mismatch) else {
            return OTHER_EVENT.into();
        };
        if let Some(emitter) = self.emitter.filter(|_| self.has_content_of(log)) {
            return format!("log emitter mismatch: expected={emitter:#x}, got={:#x}", log.address);
        }
        let first = usize::from(!self.anonymous);
        let outline = |event: &LogData| {
            let size = self.checks[4].then_some(event.data.len());
            (event.topics().len(), event.topics().get(..first).map(<[_]>::to_vec), size)
        };
        if outline(template) != outline(&log.data) {
            return OTHER_EVENT.into();
        }
        let topics = template.topics().iter().zip(log.topics()).zip(self.checks).skip(first);
        let topics = topics.map(|((a, b), is_checked)| ((&a[..], &b[..]), is_checked));
        let words = template.data.chunks(32).zip(log.data.data.chunks(32));
        let parameters = topics.chain(words.map(|pair| (pair, self.checks[4]))).enumerate();
        let mut differences = parameters
            .filter(|(_, ((a, b), is_checked))| *is_checked && a != b)
            .map(|(index, ((a, b), _))| {
                let [a, b] = [a, b].map(hex::encode_prefixed);
                format!("param {index}: expected={a}, got={b}")
            });
        let kind = if self.anonymous { "anonymous log" } else { "log" };
        format!("{kind} mismatch at {}", differences.join(", "))
    }
}

impl ExpectedEmits {
    pub fn is_empty(&self) -> bool {
        self.depths.is_empty()
    }

    fn observe(&mut self, log: &Log) -> CheatResult {
        let pending = &mut self.pending;
        let is_ruled_out = pending.iter().any(|it| it.count == 0 && it.matches(log));
        require(!is_ruled_out, "log emitted but expected 0 times")?;
        // As in forge, only the newest expectation can take a template. So two `expectEmit` in a
        // row fail, unless the second is met before the first gets its template.
        let index = if pending.iter().any(|it| it.template.is_none()) {
            Some(pending.len() - 1)
        } else {
            pending.iter().position(|it| it.count > 0)
        };
        let Some(index) = index else { return Ok(()) };
        let expected = &mut pending[index];
        if expected.template.is_none() {
            if !expected.anonymous && log.topics().is_empty() {
                pending.remove(index);
                return Err("use vm.expectEmitAnonymous to match anonymous events".into());
            }
            expected.template = Some(log.data.clone());
            return Ok(());
        }
        if !expected.matches(log) {
            expected.mismatch = Some(log.clone());
        } else if expected.count > 1 {
            expected.count -= 1;
        } else {
            pending.remove(index);
            return Ok(());
        }
        pending.make_contiguous()[..=index].rotate_right(1);
        Ok(())
    }

    fn first_unmet(&self) -> Option<&ExpectedEmit> {
        self.pending.iter().find(|it| it.count > 0)
    }

    /// Checks the events of a call that is not static, made from `depth`.
    pub fn check_call(&mut self, depth: usize) -> CheatResult {
        if self.depths.contains(&depth) {
            if let Some(unmet) = self.first_unmet() {
                return Err(unmet.explain().into());
            }
            *self = Self::default();
        }
        Ok(())
    }

    pub fn check_transaction(&mut self) -> CheatResult {
        require(
            std::mem::take(self).first_unmet().is_none(),
            "expected an emit, but no logs were emitted afterwards. \
             you might have mismatched events or not enough events were emitted",
        )
    }
}

impl CheatContext<'_> {
    /// Matches the event that was just emitted. Returns revert data if its frame must revert.
    #[cold]
    pub(crate) fn check_log(&mut self) -> Option<Bytes> {
        let emits = &mut self.cheats.per_tx.expectations.as_mut()?.emits;
        emits.observe(&self.tx.logs.last()?.log).err().map(|revert| revert.0)
    }
}
