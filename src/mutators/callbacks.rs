//! Makes and mutates the attacker's choices: its inner calls, and what it returns.

use alloy_primitives::map::HashMap;
use alloy_primitives::{Address, B256, Selector, U256};
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::encode::Encoder;
use super::layout::{AbiLayout, WordType, word_at};
use super::{Generator, percent};
use crate::chain::{CallbackRecord, usual_output};
use crate::harness::Callable;
use crate::secrets;
use crate::sequence::{Call, Callback, Delay, FunctionId, MAX_DEPTH, MAX_INNER_CALLS};

/// The longest output that the attacker gives.
pub(super) const MAX_OUTPUT: usize = 1024;
/// How many calls that led to callbacks are remembered per function.
const MAX_EXAMPLES: usize = 8;
/// A contract that forwards its calldata calls the attacker with any number of selectors.
const MAX_HOOKS: usize = 1024;

/// What is known of the callbacks with one selector.
#[derive(Default)]
struct Hook {
    /// The attacker could make calls in one of them.
    can_call: bool,
    /// The account that was called last, and the value and arguments of that callback.
    account: Address,
    words: Vec<U256>,
    /// The layout of the output, if some ABI declares the selector.
    layout: Option<AbiLayout>,
}

/// A call's sender and its callbacks, without their inner calls.
#[derive(PartialEq)]
struct Example {
    sender: Address,
    callbacks: Vec<Callback>,
}

/// What one worker has seen of callbacks.
#[derive(Default)]
pub(super) struct CallbackMemory {
    hooks: HashMap<Option<Selector>, Hook>,
    examples: HashMap<FunctionId, Vec<Example>>,
}

impl CallbackMemory {
    pub fn output_layout(&self, selector: Option<Selector>) -> Option<&AbiLayout> {
        self.hooks.get(&selector)?.layout.as_ref()
    }

    fn can_call(&self, selector: Option<Selector>) -> bool {
        self.hooks.get(&selector).is_some_and(|hook| hook.can_call)
    }
}

impl Generator {
    /// Learns from the callbacks of `call`, which has just run. Its outputs are worth giving again
    /// if it `succeeded` and `found` new coverage.
    #[cold]
    pub fn note_callbacks(
        &mut self,
        call: &Call,
        records: &[CallbackRecord],
        succeeded: bool,
        found: bool,
    ) {
        let (memory, rng) = (&mut self.callbacks, &mut self.values.rng);
        if memory.hooks.len() > MAX_HOOKS {
            memory.hooks.retain(|_, hook| hook.layout.is_some());
        }
        for record in records.iter().take(MAX_EXAMPLES) {
            let hook = memory.hooks.entry(record.selector).or_insert_with(|| {
                let declared =
                    record.selector.and_then(|it| self.harness.build.catalog.with_selector(it));
                let outputs = declared.map(|it| &it.outputs).filter(|it| !it.is_empty());
                Hook { layout: outputs.map(|it| AbiLayout::tuple(it)), ..Hook::default() }
            });
            hook.can_call |= record.can_call;
            hook.account = record.account;
            let arguments = (4..).step_by(32).map_while(|at| word_at(&record.input, at));
            hook.words.clear();
            hook.words.extend(arguments.chain([record.value]));
            hook.words.retain(|word| !word.is_zero() && !secrets::taints(word));
        }
        if memory.examples.contains_key(&call.function) && !found && !percent(rng, 2) {
            return;
        }
        let keeps_outputs = succeeded && found;
        for call in call.settled(records).walk().filter(|it| !it.callbacks.is_empty()) {
            let ending = |it: &Callback| {
                if keeps_outputs { it.ending() } else { Callback::usual(it.selector) }
            };
            let callbacks = call.callbacks.iter().map(ending).collect();
            let example = Example { sender: call.sender, callbacks };
            let examples = memory.examples.entry(call.function).or_default();
            if !examples.contains(&example) {
                if examples.len() == MAX_EXAMPLES {
                    examples.swap_remove(rng.random_range(..MAX_EXAMPLES));
                }
                examples.push(example);
            }
        }
    }

    /// Often gives a new call the callbacks that its function has had, and sometimes changes them.
    #[inline]
    pub(super) fn add_callbacks(&mut self, call: &mut Call, callables: &[Callable]) {
        if !self.callbacks.examples.is_empty() {
            self.add_known_callbacks(call, callables);
        }
    }

    fn add_known_callbacks(&mut self, call: &mut Call, callables: &[Callable]) {
        let rng = &mut self.values.rng;
        let example = self.callbacks.examples.get(&call.function).and_then(|it| it.choose(rng));
        let Some(example) = example.filter(|_| percent(rng, 70)) else { return };
        call.callbacks.clone_from(&example.callbacks);
        if percent(rng, 50) {
            call.sender = example.sender;
        }
        if percent(rng, 25) {
            self.mutate_callbacks(call, callables);
        }
    }

    /// Changes one choice in the callbacks of `call`, at any depth.
    pub fn mutate_callbacks(&mut self, call: &mut Call, callables: &[Callable]) {
        self.edit_callback(call, |this, enclosing, at| {
            this.mutate_callback(enclosing, at, callables)
        });
    }

    /// Has the attacker make `inner` in one of the callbacks of `call`.
    pub fn insert_inner_call(&mut self, call: &mut Call, inner: Call) {
        self.edit_callback(call, |this, enclosing, at| {
            this.insert(&mut enclosing.callbacks[at], inner)
        });
    }

    /// Hands `edit` some call within `call`, and the index of one of its callbacks. An edit that
    /// exceeds the limits on nesting is undone.
    fn edit_callback(&mut self, call: &mut Call, edit: impl FnOnce(&mut Self, &mut Call, usize)) {
        let all = call.walk().enumerate();
        let places =
            all.flat_map(|(number, it)| (0..it.callbacks.len()).map(move |at| (number, at)));
        // The last callback tends to be the deepest, or the one whose answer was refused.
        let place = if percent(self.rng(), 30) { places.last() } else { places.choose(self.rng()) };
        let Some((number, at)) = place else { return };
        let original = call.callbacks.clone();
        let enclosing = call.numbered_mut(number).expect("the number is one of the walk");
        edit(self, enclosing, at);
        if !call.nests_within_limits() {
            call.callbacks = original;
        }
    }

    fn mutate_callback(&mut self, enclosing: &mut Call, at: usize, callables: &[Callable]) {
        let Callback { selector, ref calls, .. } = enclosing.callbacks[at];
        let (count, can_call) = (calls.len(), self.callbacks.can_call(selector));
        // Under `call_override` alone, the senders call back but otherwise act as plain accounts.
        if self.harness.attacker.is_some() && (!can_call || percent(self.rng(), 20)) {
            return self.mutate_ending(&mut enclosing.callbacks[at]);
        }
        if count > 0 && percent(self.rng(), 15) {
            // One more level seldom adds coverage, so draining or overflowing takes several at once.
            let level = enclosing.callbacks[at].calls.clone();
            let times = self.rng().random_range(1..MAX_DEPTH);
            return repeat_inside(&mut enclosing.callbacks[at], &level, times);
        }
        if count == 0 || percent(self.rng(), 45) {
            if let Some(inner) = self.inner_call(enclosing, callables) {
                self.insert(&mut enclosing.callbacks[at], inner);
            }
            return;
        }
        let (calls, place) = (&mut enclosing.callbacks[at].calls, self.rng().random_range(..count));
        match self.rng().random_range(0..10u8) {
            0 | 1 => drop(calls.remove(place)),
            2 => calls.push(calls[place].clone()),
            3 => calls[place].sender = self.any_reentrant_sender(),
            4..7 => self.pass_on_word(&mut calls[place], selector),
            _ => {
                let sender = calls[place].sender;
                calls[place] = as_inner(self.mutate(&calls[place]), sender);
            }
        }
    }

    /// A call for the attacker to make in a callback of `enclosing`: that call again, or a new one.
    fn inner_call(&mut self, enclosing: &Call, callables: &[Callable]) -> Option<Call> {
        Some(if percent(self.rng(), 30) {
            let callbacks = enclosing.callbacks.iter().map(Callback::ending).collect();
            let again = Call { data: enclosing.data.clone(), callbacks, ..*enclosing };
            if percent(self.rng(), 30) { self.mutate(&again) } else { again }
        } else {
            let mut call = self.call(callables)?;
            // The contract that is in the middle of a call is the one most likely to be confused.
            if call.target != enclosing.target && percent(self.rng(), 50) {
                let own = callables.iter().filter(|it| it.address == enclosing.target);
                let own = own.filter(|it| !self.harness.build.catalog[it.function].is_view());
                if let Some(&callable) = own.choose(&mut self.values.rng) {
                    call = self.call_to(callable, None);
                    self.add_callbacks(&mut call, callables);
                }
            }
            call
        })
    }

    /// Adds `inner` to the calls of `callback`, most often as sent by the account that is called.
    fn insert(&mut self, callback: &mut Callback, mut inner: Call) {
        let selector = callback.selector;
        if percent(self.rng(), 35) {
            self.pass_on_word(&mut inner, selector);
        }
        let called = self.callbacks.hooks.get(&selector).map(|hook| hook.account);
        let called = called.filter(|it| self.harness.reentrant_senders.contains(it));
        let sender = called.filter(|_| percent(self.rng(), 80));
        let sender = sender.unwrap_or_else(|| self.any_reentrant_sender());
        let place = self.rng().random_range(..=callback.calls.len());
        callback.calls.insert(place, as_inner(inner, sender));
        callback.reverts = false;
    }

    fn any_reentrant_sender(&mut self) -> Address {
        self.harness.reentrant_senders.choose(&mut self.values.rng).copied().unwrap_or_default()
    }

    /// Sets the value or an argument of `inner` to something that the callback was given, such as
    /// the amount of a loan.
    fn pass_on_word(&mut self, inner: &mut Call, selector: Option<Selector>) {
        let (leaves, rng) = (self.leaves(inner), &mut self.values.rng);
        let hook = self.callbacks.hooks.get(&selector);
        let Some(&word) = hook.and_then(|hook| hook.words.choose(rng)) else { return };
        let can_pay = self.harness.build.catalog[inner.function].is_payable()
            && word <= self.harness.settings.calls.max_value;
        let numbers = leaves.iter().filter(|it| matches!(it.word, WordType::Uint(_)));
        match numbers.choose(rng).filter(|_| !can_pay || percent(rng, 50)) {
            Some(leaf) => {
                let word = leaf.word.encode(word).to_be_bytes::<32>();
                inner.data[leaf.offset..][..32].copy_from_slice(&word);
            }
            None if can_pay => inner.value = word,
            None => {}
        }
    }

    /// Changes what a callback returns, or makes it revert. A revert has no data, since a contract
    /// that passes it on would seem to fail an assertion of its own.
    fn mutate_ending(&mut self, callback: &mut Callback) {
        let (values, output) = (&mut self.values, &mut callback.output);
        let layout = self.callbacks.output_layout(callback.selector);
        // Few contracts look at what a payment returns, so refusing it is the choice that matters.
        let refuses = callback.selector.is_none() && percent(&mut values.rng, 30);
        let choice = if refuses { 0 } else { values.rng.random_range(0..20u8) };
        callback.reverts = choice == 0;
        match (choice, layout) {
            (0, _) => output.clear(),
            (1, _) => *output = usual_output(callback.selector),
            (2, _) => {
                *output =
                    B256::right_padding_from(&callback.selector.unwrap_or_default()[..]).to_vec()
            }
            (3, _) => *output = vec![0; output.len().max(32)],
            (4.., Some(layout)) if percent(&mut values.rng, 90) => {
                let template = std::mem::take(output);
                let template = Some(&template[..]).filter(|_| percent(&mut values.rng, 50));
                Encoder::new(values, output, 50, None).arguments(layout, template, &[]);
            }
            (4..8, _) => {
                output.clear();
                values.blob(false, output);
            }
            _ => {
                let at = 32 * values.rng.random_range(..=output.len() / 32);
                let kind = if percent(&mut values.rng, 20) {
                    WordType::Address
                } else {
                    WordType::Uint(256)
                };
                let word = values.mutate(kind, word_at(output, at).unwrap_or_default());
                output.resize(output.len().max(at + 32), 0);
                output[at..][..32].copy_from_slice(&word.to_be_bytes::<32>());
            }
        }
        if !is_allowed_output(output) {
            *output = usual_output(callback.selector);
        }
    }
}

/// An output may hold no secret, since saving a sequence can remove one only from calldata.
pub(super) fn is_allowed_output(output: &[u8]) -> bool {
    output.len() <= MAX_OUTPUT && secrets::find(output).is_empty()
}

/// Makes `calls` again in the first callback within `callback` that has its selector, then within
/// that one, and so on for `times` levels. A level that has calls keeps them.
fn repeat_inside(callback: &mut Callback, calls: &[Call], times: usize) {
    let (selector, size) = (callback.selector, calls.iter().flat_map(Call::walk).count());
    let mut nested = callback.calls.iter_mut().flat_map(|call| &mut call.callbacks);
    if let Some(next) = nested.find(|it| it.selector == selector)
        && times > 0
    {
        if next.calls.is_empty() {
            next.calls = calls.to_vec();
        }
        repeat_inside(next, calls, (times - 1).min(MAX_INNER_CALLS / size));
    }
}

fn as_inner(call: Call, sender: Address) -> Call {
    Call { sender, gas_price: 0, delay: Delay::default(), ..call }
}
