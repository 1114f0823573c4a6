//! Fills the `bytes` of a function that passes calls on: an executor, a multicall, a forwarder, a
//! timelock or a bridge.
//!
//! Such a function does something only if its calldata and its target belong together, and it may
//! lead to another of its kind.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, U256};
use itertools::Itertools;
use rand::RngExt;
use rand::seq::IteratorRandom;

use super::fields::{by_field, fields};
use super::layout::{AbiLayout, word_at};
use super::{Generator, percent};
use crate::harness::Callable;
use crate::sequence::{Arguments, Call, Entry};

/// The most calls that are nested in one another as payloads.
const MAX_DEPTH: usize = 3;
/// The most items of an array of `bytes` that get a payload.
const MAX_ITEMS: usize = 4;

impl Generator {
    /// Gives `call` payloads that are calls to `callables`, or mutates one that it has. Returns
    /// whether the call changed.
    pub fn add_payloads(&mut self, call: &mut Call, callables: &[Callable]) -> bool {
        let old = call.data.clone();
        self.nest(call, callables, MAX_DEPTH);
        let is_changed = call.data != old;
        if is_changed {
            self.put_behind_decoy(call, &old);
        }
        is_changed
    }

    /// At times moves the dynamic arguments of `call` behind those of the `old` calldata, and mostly
    /// keeps such a decoy if `old` has one. The ABI allows that, but a check that reads at a fixed
    /// offset then sees other bytes than the decoder does.
    fn put_behind_decoy(&mut self, call: &mut Call, old: &[u8]) {
        let (function, size) = (&self.harness.build.catalog[call.function], call.data.len());
        let (mut at, mut offsets) = (function.arguments_offset(), Vec::new());
        for member in function.inputs.iter().map(|it| AbiLayout::tuple(std::slice::from_ref(it))) {
            offsets.extend(member.is_dynamic().then_some(at));
            at += member.head();
        }
        let tails = offsets.iter().filter_map(|&it| usize::try_from(word_at(old, it)?).ok());
        let gap =
            tails.min().and_then(|it| old.get(at..it.checked_add(function.arguments_offset())?));
        let decoy = match gap.filter(|it| !it.is_empty()) {
            Some(gap) => Some(gap).filter(|_| percent(&mut self.values.rng, 90)),
            None => old.get(at..).filter(|_| percent(&mut self.values.rng, 10)),
        };
        let Some(decoy) = decoy.filter(|_| at <= size) else { return };
        for offset in offsets {
            let moved = word_at(&call.data, offset).unwrap_or_default() + U256::from(decoy.len());
            call.data[offset..][..32].copy_from_slice(&moved.to_be_bytes::<32>());
        }
        call.data.splice(at..at, decoy.iter().copied());
    }

    fn nest(&mut self, call: &mut Call, callables: &[Callable], depth: usize) {
        let catalog = self.harness.build.catalog.clone();
        let function = &catalog[call.function];
        let fields = fields(&function.inputs);
        let of_kind = |kind| fields.iter().positions(move |it| *it.kind == kind);
        let Some(field) = of_kind(DynSolType::Bytes).choose(self.rng()) else { return };
        let Arguments::Values(mut arguments) = call.arguments(&catalog) else { return };
        // The target is mostly the last address before the payload.
        let usual = of_kind(DynSolType::Address)
            .rfind(|&it| it < field)
            .filter(|_| percent(self.rng(), 75));
        let target_field = usual.or_else(|| of_kind(DynSolType::Address).choose(self.rng()));
        let mut slots = by_field(&function.inputs, &mut arguments);

        let (count, mut is_fresh) = (slots[field].len().min(MAX_ITEMS), false);
        for item in 0..count {
            let target = target_field.and_then(|it| slots[it].get(item)?.as_address());
            let old = slots[field][item].as_bytes().unwrap_or_default();
            let old = self.as_call(call, target.unwrap_or(call.target), old, callables);
            let (mut inner, suffix) = match old.filter(|_| percent(self.rng(), 65)) {
                Some(_) if count > 1 && percent(self.rng(), 50) => continue,
                Some((old, suffix)) if percent(self.rng(), 40) => (old, suffix),
                Some((old, suffix)) => (self.mutate(&old), suffix),
                None => {
                    // A function without a target, such as a multicall, calls its own contract.
                    let only_at =
                        Some(call.target).filter(|_| target.is_none() && percent(self.rng(), 75));
                    let Some(callable) = self.callee(callables, only_at) else { return };
                    is_fresh = true;
                    (self.call_to(callable, None), None)
                }
            };
            if depth > 1 && percent(self.rng(), 75) {
                self.nest(&mut inner, callables, depth - 1);
            }
            // A contract that trusts its caller takes the sender from the end of the calldata (ERC-2771).
            let suffix =
                if percent(self.rng(), 15) { Some(self.values.other_account()) } else { suffix };
            inner.data.extend(suffix.iter().flatten());
            *slots[field][item] = DynSolValue::Bytes(inner.data);
            if let Some(slot) = target_field.and_then(|it| slots[it].get_mut(item)) {
                **slot = inner.target.into();
            }
        }
        // Values, amounts and nonces that are drawn at random would stop most payloads from running.
        if is_fresh && percent(self.rng(), 50) {
            let chance = self.rng().random_range(50..=100);
            for value in slots.iter_mut().flatten() {
                if let DynSolValue::Uint(number, _) = value
                    && percent(self.rng(), chance)
                {
                    *number = U256::ZERO;
                }
            }
        }
        call.data = function.calldata(Arguments::Values(arguments));
    }

    /// A function for a payload to call. Half the time it is one that refuses the senders, since
    /// only those gain from being called by another contract.
    fn callee(&mut self, callables: &[Callable], only_at: Option<Address>) -> Option<Callable> {
        let (catalog, rng) = (&self.harness.build.catalog, &mut self.values.rng);
        let all = callables.iter().filter(|it| only_at.is_none_or(|at| it.address == at));
        let all = all.filter(|it| !catalog[it.function].is_view());
        let refusing = all.clone().filter(|it| self.chooser.is_refusing(it.function.index()));
        refusing.choose(rng).filter(|_| percent(rng, 50)).or_else(|| all.choose(rng)).copied()
    }

    /// `payload` as a call, preferably to `target`, with any address that is appended to it.
    fn as_call(
        &self,
        outer: &Call,
        target: Address,
        payload: &[u8],
        callables: &[Callable],
    ) -> Option<(Call, Option<Address>)> {
        let entry = Entry::Selector(payload.first_chunk()?.into());
        let matching =
            callables.iter().filter(|it| self.harness.build.catalog[it.function].entry == entry);
        let callable = matching.find_or_first(|it| it.address == target)?;
        let (data, suffix) = match payload.split_last_chunk() {
            Some((data, suffix)) if data.len() % 32 == 4 => (data, Some(Address::from(suffix))),
            _ => (payload, None),
        };
        let (target, function, data) = (callable.address, callable.function, data.to_vec());
        Some((Call { target, function, data, callbacks: Vec::new(), ..*outer }, suffix))
    }
}
