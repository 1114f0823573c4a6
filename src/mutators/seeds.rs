//! Turns a call that the project made into one that the fuzzer may make.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::map::AddressMap;
use alloy_primitives::{Address, Selector, U256};
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::{Generator, percent};
use crate::chain::RecordedCall;
use crate::harness::{Callable, fixture_key};
use crate::sequence::{
    Arguments, Call, Delay, Entry, Function, FunctionId, Step, children, replace_addresses,
};

/// A wait that is too long for one step is spread over at most this many.
const MAX_WAITS: usize = 8;
/// A shorter name is part of too many others by chance.
const MIN_NAME: usize = 4;

/// The choices that the calls of one seed share.
pub struct SeedMapping {
    /// The sender that stands in for each caller that may not send.
    senders: AddressMap<Address>,
    /// The addresses to replace in arguments.
    arguments: AddressMap<Address>,
    /// The called contract that stands in for each that is not called.
    targets: AddressMap<Address>,
    /// The timestamp and block number that the seed had reached at its last adapted call.
    clock: (u64, u64),
}

impl SeedMapping {
    /// Whether the arguments of the calls can depend on how the mapping was made.
    pub fn renames(&self) -> bool {
        !self.arguments.is_empty()
    }
}

/// `values` and everything inside them.
fn nested(values: &[DynSolValue]) -> Vec<&DynSolValue> {
    values.iter().flat_map(|it| nested(children(it)).into_iter().chain([it])).collect()
}

impl Generator {
    /// Gives each account that makes one of `calls` a sender. With `renames`, that sender also
    /// replaces the account as an argument, so that it gets the account's tokens and roles. That
    /// breaks any proof or signature which names the account.
    pub fn map_seed<'a>(
        &mut self,
        calls: impl Iterator<Item = &'a RecordedCall>,
        renames: bool,
    ) -> SeedMapping {
        let (mut calls, count) = (calls.peekable(), self.harness.senders.len());
        let clock = calls.peek().map_or((0, 0), |it| (it.timestamp, it.block_number));
        let (senders, arguments, targets) = Default::default();
        let mut mapping = SeedMapping { senders, arguments, targets, clock };
        let first = self.rng().random_range(..count);
        for call in calls.filter(|it| it.depth > 0 && !self.may_send(it.caller)) {
            let next = self.harness.senders[(first + mapping.senders.len()) % count];
            let sender = *mapping.senders.entry(call.caller).or_insert(next);
            // Deeper callers are the contracts under test, which must stay who they are.
            if renames && call.depth == 1 {
                mapping.arguments.insert(call.caller, sender);
            }
        }
        mapping
    }

    /// The steps that come closest to `recorded`: any waits, then a call. The call is to the same
    /// function, on another contract if need be, or else to a handler that is named after it.
    pub fn adapt(
        &mut self,
        recorded: &RecordedCall,
        callables: &[Callable],
        mapping: &mut SeedMapping,
    ) -> Option<Vec<Step>> {
        let build = self.harness.build.clone();
        let (source, arguments) = self.arguments_of(recorded, mapping)?;
        let (catalog, source) = (&build.catalog, &build.catalog[source]);
        let target = mapping.targets.get(&recorded.target).copied().unwrap_or(recorded.target);
        let same = callables.iter().filter(|it| catalog[it.function].entry == source.entry);
        let same = same.clone().find(|it| it.address == target).or_else(|| same.choose(self.rng()));
        let mut call = if let Some(&callable) = same {
            mapping.targets.insert(recorded.target, callable.address);
            let data = catalog[callable.function].calldata(Arguments::Values(arguments));
            Call { data, ..self.call_to(callable, None) }
        } else {
            let name = Some(source.name.to_lowercase());
            let name = name.filter(|it| it.len() >= MIN_NAME && !source.is_view())?;
            let wraps = |it: &&Callable| catalog[it.function].name.to_lowercase().contains(&name);
            let handler = *callables.iter().filter(wraps).choose(self.rng())?;
            self.with_arguments_of(handler, source, &arguments)
        };

        let sender = mapping.senders.get(&recorded.caller).copied().unwrap_or(recorded.caller);
        call.sender = if self.may_send(sender) { sender } else { call.sender };
        let calls = &self.harness.settings.calls;
        let takes_value = catalog[call.function].is_payable() && calls.value_percent > 0;
        call.value = if takes_value { recorded.value.min(calls.max_value) } else { U256::ZERO };
        let mut waits = self.waits_until(recorded, mapping);
        call.delay = waits.pop().unwrap_or_default();
        Some(waits.into_iter().map(Step::NoCall).chain([Step::Call(call)]).collect())
    }

    /// A call of any function that can take one of the arguments of `recorded`.
    pub fn reuse_arguments(
        &mut self,
        recorded: &RecordedCall,
        callables: &[Callable],
        mapping: &SeedMapping,
    ) -> Option<Call> {
        let build = self.harness.build.clone();
        let (source, arguments) = self.arguments_of(recorded, mapping)?;
        // Arrays and `bytes` are the hardest values to make up, and fit the fewest functions.
        let weight = |value: &&DynSolValue| if value.as_word().is_some() { 1 } else { 8 };
        let value = *nested(&arguments).choose_weighted(self.rng(), weight).ok()?;
        let takes_it = |it: &&Callable| {
            let function = &build.catalog[it.function];
            !function.is_view() && function.inputs.iter().any(|ty| ty.matches(value))
        };
        let callable = *callables.iter().filter(takes_it).choose(self.rng())?;
        Some(self.with_arguments_of(callable, &build.catalog[source], &arguments))
    }

    /// A function with the selector of `recorded`, and the arguments. `None` if the generator could
    /// not have encoded them so.
    fn arguments_of(
        &self,
        recorded: &RecordedCall,
        mapping: &SeedMapping,
    ) -> Option<(FunctionId, Vec<DynSolValue>)> {
        let (build, (selector, encoded)) =
            (&self.harness.build, recorded.data.split_first_chunk()?);
        let id = build.function_with(Entry::Selector(Selector::new(*selector)))?;
        let Arguments::Values(mut values) = Arguments::decode(&build.catalog[id].inputs, encoded)
        else {
            return None;
        };
        let replace = |address| match mapping.arguments.get(&address) {
            Some(&sender) => sender,
            None if self.values.constants.is_usable(address) => address,
            None => Address::ZERO,
        };
        values.iter_mut().for_each(|value| replace_addresses(value, &replace));
        Some((id, values))
    }

    /// A generated call in which parameters take the `arguments` of `source` that fit: always the
    /// one of the same name, and else mostly any of the same type.
    fn with_arguments_of(
        &mut self,
        callable: Callable,
        source: &Function,
        arguments: &[DynSolValue],
    ) -> Call {
        let (build, mut call) = (self.harness.build.clone(), self.call_to(callable, None));
        let function = &build.catalog[callable.function];
        let Arguments::Values(mut values) = call.arguments(&build.catalog) else { return call };
        let all = nested(arguments);
        for ((value, ty), param) in values.iter_mut().zip(&function.inputs).zip(&function.params) {
            let name = fixture_key(&param.name);
            let named = source.params.iter().zip(arguments).find(|(theirs, argument)| {
                !name.is_empty() && fixture_key(&theirs.name) == name && ty.matches(argument)
            });
            let any = all.iter().copied().filter(|it| ty.matches(it)).choose(self.rng());
            if let Some(found) = named.map(|it| it.1).or(any.filter(|_| percent(self.rng(), 80))) {
                *value = found.clone();
            }
        }
        call.data = function.calldata(Arguments::Values(values));
        call
    }

    /// Waits within the limits that add up to the time before `recorded`, as far as they can.
    fn waits_until(&self, recorded: &RecordedCall, mapping: &mut SeedMapping) -> Vec<Delay> {
        let now = (recorded.timestamp, recorded.block_number);
        let (then, calls) =
            (std::mem::replace(&mut mapping.clock, now), &self.harness.settings.calls);
        let (mut seconds, mut blocks) =
            (now.0.saturating_sub(then.0), now.1.saturating_sub(then.1));
        let waits = std::iter::from_fn(|| {
            let wait = self.cap_blocks(Delay {
                seconds: seconds
                    .max(if calls.blocks_within_seconds { blocks } else { 0 })
                    .min(calls.max_time_delay),
                blocks: blocks.min(calls.max_block_delay),
            });
            (seconds, blocks) = (seconds.saturating_sub(wait.seconds), blocks - wait.blocks);
            (!wait.is_zero()).then_some(wait)
        });
        waits.take(MAX_WAITS).collect()
    }
}
