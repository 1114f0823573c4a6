//! The attacker's choices within one call.

use alloy_primitives::Selector;
use smallvec::{SmallVec, smallvec};

use super::Call;
use crate::chain::{Answer, Answers, CallbackRecord, InnerCall, MAX_ANSWERS, Script, usual_output};

/// How many inner calls may be open at once.
pub const MAX_DEPTH: usize = 8;
/// The most inner calls of one step, at all depths.
pub const MAX_INNER_CALLS: usize = 32;
/// [`Call::settled`] spells out a call's callbacks up to this number.
const MAX_SPELLED_OUT: usize = 12;

/// How the attacker answers one call to it.
///
/// Of a call's callbacks, the first with some selector answers the first call with that selector,
/// and so on. Further calls with that selector get the last one's output, without its calls. What
/// the attacker is asked during one of `calls` is answered by that call's own callbacks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Callback {
    /// `None` for calldata that is too short to have one, as that of a plain payment.
    pub selector: Option<Selector>,
    /// The inner calls, which the attacker makes before it returns. They have no delay and no gas
    /// price, and the attacker goes on if one reverts.
    pub calls: Vec<Call>,
    /// The data that the attacker returns, or reverts with.
    pub output: Vec<u8>,
    /// The attacker reverts, which undoes `calls`.
    pub reverts: bool,
}

impl Callback {
    /// The answer that a call without callbacks gives too.
    pub fn usual(selector: Option<Selector>) -> Self {
        Self { selector, calls: Vec::new(), output: usual_output(selector), reverts: false }
    }

    /// Whether the attacker returns the usual output, whatever calls it makes first.
    pub fn ends_as_usual(&self) -> bool {
        !self.reverts && self.output == usual_output(self.selector)
    }

    /// The same answer without its calls.
    pub fn ending(&self) -> Self {
        Self { calls: Vec::new(), output: self.output.clone(), ..*self }
    }
}

impl Call {
    /// This call and its inner calls at all depths, each before those within it. A call's position
    /// in this order is its *number*.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut pending: SmallVec<[&Self; 4]> = smallvec![self];
        std::iter::from_fn(move || {
            let call = pending.pop()?;
            pending.extend(call.inner_calls().rev());
            Some(call)
        })
    }

    /// Hands `edit` each call of [`Self::walk`].
    pub fn walk_mut(&mut self, edit: &mut impl FnMut(&mut Self)) {
        edit(self);
        self.callbacks.iter_mut().flat_map(|it| &mut it.calls).for_each(|it| it.walk_mut(edit));
    }

    /// The call of this number, to change it.
    pub fn numbered_mut(&mut self, number: usize) -> Option<&mut Self> {
        let Some(mut rest) = number.checked_sub(1) else { return Some(self) };
        for inner in self.callbacks.iter_mut().flat_map(|it| &mut it.calls) {
            match rest.checked_sub(inner.walk().count()) {
                Some(beyond) => rest = beyond,
                None => return inner.numbered_mut(rest),
            }
        }
        None
    }

    /// The calls that the attacker makes in this call's own callbacks.
    pub fn inner_calls(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.callbacks.iter().flat_map(|callback| &callback.calls)
    }

    /// The most inner calls that are open at once.
    pub fn depth(&self) -> usize {
        self.inner_calls().map(|inner| inner.depth() + 1).max().unwrap_or(0)
    }

    /// Whether the callbacks are within the limits on their depth and number.
    pub fn nests_within_limits(&self) -> bool {
        self.depth() <= MAX_DEPTH
            && self.walk().count() <= 1 + MAX_INNER_CALLS
            && self.walk().all(|call| call.callbacks.len() <= MAX_ANSWERS)
    }

    /// Roughly the bytes that the call keeps on the heap.
    #[inline]
    pub(crate) fn heap_size(&self) -> usize {
        let callbacks = self.callbacks.iter().map(|it| size_of_val(it) + it.output.capacity());
        let inner = self.inner_calls().map(|it| size_of_val(it) + it.heap_size());
        self.data.capacity() + callbacks.chain(inner).sum::<usize>()
    }

    /// The same call without the callbacks that only spell out what would happen anyway.
    pub fn without_implied_callbacks(&self) -> Self {
        let mut call = self.clone();
        call.walk_mut(&mut |call| {
            for at in (0..call.callbacks.len()).rev() {
                let (earlier, rest) = call.callbacks.split_at(at);
                let (selector, later) = (rest[0].selector, &rest[1..]);
                let previous = earlier.iter().rfind(|it| it.selector == selector);
                let implied = previous.map_or_else(|| Callback::usual(selector), Callback::ending);
                if rest[0] == implied && later.iter().all(|it| it.selector != selector) {
                    call.callbacks.remove(at);
                }
            }
        });
        call
    }

    /// The call with the callbacks that really happened when it ran, given their `records`. Unused
    /// answers are dropped and implied ones spelled out, so that mutators and solvers find just the
    /// choices that matter. From the same state, the result runs as the call did.
    pub(crate) fn settled(&self, records: &[CallbackRecord]) -> Self {
        let mut call = self.settled_from(&mut 0, records);
        let stipend = records.iter().find(|it| !it.had_gas && it.selector.is_none());
        if let Some(&CallbackRecord { reverts, .. }) = stipend
            && call.callbacks.iter().all(|it| it.selector.is_some())
        {
            call.callbacks.push(Callback { reverts, ..Callback::usual(None) });
        }
        call
    }

    fn settled_from(&self, next_number: &mut usize, records: &[CallbackRecord]) -> Self {
        let number = *next_number;
        *next_number += 1;
        let mut inner_calls = Vec::from_iter(self.callbacks.iter().map(|callback| {
            Vec::from_iter(callback.calls.iter().map(|it| it.settled_from(next_number, records)))
        }));
        let mut callbacks = Vec::new();
        for record in records.iter().filter(|it| it.during == number && it.had_gas) {
            let calls = match record.answer {
                Some(index) if record.can_call => std::mem::take(&mut inner_calls[index]),
                None if callbacks.len() >= MAX_SPELLED_OUT => continue,
                _ => Vec::new(),
            };
            let CallbackRecord { selector, reverts, .. } = *record;
            callbacks.push(Callback { selector, calls, output: record.output.to_vec(), reverts });
        }
        Self { data: self.data.clone(), callbacks, ..*self }
    }

    fn answers_from(&self, last_number: &mut usize) -> Answers {
        let mut inner_call = |call: &Self| {
            *last_number += 1;
            let (number, data) = (*last_number, call.data.clone().into());
            let answers = call.answers_from(last_number);
            InnerCall {
                number,
                from: call.sender,
                to: call.target,
                value: call.value,
                data,
                answers,
            }
        };
        let answers = self.callbacks.iter().map(|callback| Answer {
            selector: callback.selector,
            calls: callback.calls.iter().map(&mut inner_call).collect(),
            output: callback.output.clone().into(),
            reverts: callback.reverts,
        });
        answers.collect()
    }
}

impl Script for Call {
    fn answers(&self) -> Answers {
        self.answers_from(&mut 0)
    }
}
