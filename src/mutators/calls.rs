//! Makes and mutates whole calls.

use std::sync::Arc;

use alloy_dyn_abi::DynSolType;
use alloy_primitives::{Address, U256};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::callbacks::CallbackMemory;
use super::choice::Chooser;
use super::constants::Constants;
use super::encode::Encoder;
use super::fields::fields;
use super::layout::{AbiLayout, Leaf};
use super::uniform::{UniformDraw, random_address};
use super::{Random, Technique, Techniques, Values, percent};
use crate::harness::{Callable, Harness, fixture_key};
use crate::sequence::{Call, Delay, Entry, Function, FunctionId};

/// How many calls that changed the state are kept per function, as templates for new calls.
const MAX_TEMPLATES: usize = 16;
/// The most calldata to reserve ahead.
const MAX_RESERVED_BYTES: usize = 1024;
/// A call is long if its arrays, strings and `bytes` take more bytes than this.
const LONG_TAIL: usize = 2048;

/// The precomputed layout of one function, and the templates learned for it.
struct FunctionInfo {
    layout: AbiLayout,
    /// For each parameter, the encodings of its Foundry fixtures.
    fixtures: Vec<Vec<Vec<u8>>>,
    takes_bytes: bool,
    templates: Vec<Call>,
}

impl FunctionInfo {
    /// The entry of `table` for the function `id`, which is created on first use.
    fn of<'a>(
        table: &'a mut [Option<Box<Self>>],
        harness: &Harness,
        id: FunctionId,
    ) -> &'a mut Self {
        table[id.index()]
            .get_or_insert_with(|| Self::new(harness, &harness.build.catalog[id]).into())
    }

    fn new(harness: &Harness, function: &Function) -> Self {
        let fixtures = function.params.iter().zip(&function.inputs).map(|(param, ty)| {
            let values = harness.fixtures.get(&fixture_key(&param.name));
            let fitting = values.into_iter().flatten().filter(|value| ty.matches(value));
            // `abi_encode` puts an offset word before a dynamic value, which is dropped here.
            fitting
                .map(|value| value.abi_encode().split_off(32 * usize::from(value.is_dynamic())))
                .collect()
        });
        Self {
            layout: AbiLayout::tuple(&function.inputs),
            fixtures: fixtures.collect(),
            takes_bytes: fields(&function.inputs).iter().any(|it| *it.kind == DynSolType::Bytes),
            templates: Vec::new(),
        }
    }
}

/// One worker's source of calls.
pub struct Generator {
    /// The source of argument values, which also owns the worker's random number generator.
    pub values: Values,
    pub(super) harness: Arc<Harness>,
    pub techniques: Techniques,
    pub chooser: Chooser,
    pub(super) callbacks: CallbackMemory,
    /// Indexed by function.
    functions: Vec<Option<Box<FunctionInfo>>>,
    /// The percentage of this sequence's calls that wait.
    wait_percent: u8,
    /// The sender of most of this sequence's calls, if it has one.
    main_sender: Option<Address>,
}

impl Generator {
    /// A generator whose choices follow from `seed`.
    pub fn new(
        harness: Arc<Harness>,
        constants: Arc<Constants>,
        techniques: Techniques,
        seed: u64,
    ) -> Self {
        let catalog = &harness.build.catalog;
        // The attacker is offered as an argument about as often as all other senders together.
        let attacker =
            harness.attacker.iter().cycle().take(harness.senders.len().saturating_sub(2));
        let senders = harness.senders.iter().copied().chain(attacker.map(|it| it.address));
        Self {
            values: Values::new(Random::seed_from_u64(seed), constants, senders.collect()),
            chooser: Chooser::new(catalog, &harness.callables, techniques),
            callbacks: CallbackMemory::default(),
            functions: Vec::from_iter((0..catalog.size()).map(|_| None)),
            techniques,
            wait_percent: 0,
            main_sender: None,
            harness,
        }
    }

    pub fn rng(&mut self) -> &mut Random {
        &mut self.values.rng
    }

    /// Starts a sequence: draws its subset of functions, its share of waits and its main sender.
    /// `recent` has the dictionary words of the prefix that the sequence continues.
    pub fn begin(&mut self, recent: &[U256]) {
        recent.clone_into(&mut self.values.dictionary.recent);
        self.values.rescale();
        let rng = &mut self.values.rng;
        self.chooser.begin(&self.harness.build.catalog, &self.harness.callables, rng);
        (self.wait_percent, self.main_sender) = (30, None);
        if self.techniques.has(Technique::Swarm) {
            self.wait_percent = *[0, 5, 20, 70].choose(rng).unwrap_or(&0);
            self.main_sender =
                self.values.senders.choose(rng).copied().filter(|_| percent(rng, 30));
        }
    }

    /// A call drawn as forge draws one: the function by the user's weights alone, any sender, fresh
    /// arguments, and always a wait. The choices made for the current sequence do not apply.
    pub fn uniform_call(&mut self, callables: &[Callable], long_arrays: bool) -> Option<Call> {
        (self.wait_percent, self.main_sender) = (100, None);
        self.values.rescale();
        let callable = *callables.choose_weighted(self.rng(), |it| it.weight).ok()?;
        let mut call = self.call_without_data(callable);
        // Few of forge's calls share a sender, unless the suite lists them.
        if self.harness.any_sender && percent(self.rng(), 85) {
            let stranger = random_address(&mut self.values);
            call.sender = if self.may_send(stranger) { stranger } else { call.sender };
        }
        let longest_array = long_arrays.then_some(self.harness.settings.rules().longest_array);
        let draw = UniformDraw::new(self.rng(), longest_array);
        let function = &self.harness.build.catalog[call.function];
        let info = FunctionInfo::of(&mut self.functions, &self.harness, call.function);
        if let Entry::Selector(selector) = function.entry {
            call.data.extend(selector);
            let mut encoder = Encoder::uniform(&mut self.values, &mut call.data, draw);
            encoder.arguments(&info.layout, None, &info.fixtures);
        } else {
            call.data = calldata(&mut self.values, function, info, None, None);
        }
        Some(call)
    }

    /// Whether any function that may be called takes an array, a string or `bytes`.
    pub fn has_dynamic_arguments(&self) -> bool {
        let Harness { callables, when_created, build, .. } = &*self.harness;
        let created = when_created.iter().flatten().map(|it| it.0);
        let mut functions = callables.iter().map(|it| it.function).chain(created);
        functions.any(|id| AbiLayout::tuple(&build.catalog[id].inputs).is_dynamic())
    }

    /// The bytes of a function's calldata that precede its arrays, strings and `bytes`.
    pub(super) fn head_size(&mut self, function: FunctionId) -> usize {
        let layout = &FunctionInfo::of(&mut self.functions, &self.harness, function).layout;
        let head = if let AbiLayout::Group { head, .. } = layout { *head } else { 0 };
        head.saturating_add(self.harness.build.catalog[function].arguments_offset())
    }

    /// Whether a call's arrays are far longer than guided calls' usually are.
    #[inline]
    pub fn is_long(&mut self, call: &Call) -> bool {
        call.data.len() > LONG_TAIL && call.data.len() - LONG_TAIL > self.head_size(call.function)
    }

    /// A call to one of `callables`, if there are any.
    pub fn call(&mut self, callables: &[Callable]) -> Option<Call> {
        let callable = self.choose(callables)?;
        let info = FunctionInfo::of(&mut self.functions, &self.harness, callable.function);
        let inner = info.takes_bytes && percent(self.rng(), 20);
        let inner =
            inner.then(|| self.choose(callables)).flatten().map(|it| self.call_to(it, None));
        let mut call = self.call_to(callable, inner.as_ref().map(|call| &call.data[..]));
        self.try_payloads(&mut call, callables);
        self.add_callbacks(&mut call, callables);
        Some(call)
    }

    /// Whether some argument of a function, or a part of one, is of type `bytes`.
    pub fn takes_bytes(&mut self, function: FunctionId) -> bool {
        FunctionInfo::of(&mut self.functions, &self.harness, function).takes_bytes
    }

    /// Often gives a call payloads or mutates one, if there is an attacker. Returns whether it did.
    #[inline]
    fn try_payloads(&mut self, call: &mut Call, callables: &[Callable]) -> bool {
        self.harness.attacker.is_some()
            && self.techniques.has(Technique::Payloads)
            && self.takes_bytes(call.function)
            && percent(self.rng(), 40)
            && self.add_payloads(call, callables)
    }

    fn choose(&mut self, callables: &[Callable]) -> Option<Callable> {
        self.chooser.choose(&self.harness.build.catalog, callables, &mut self.values.rng)
    }

    fn call_without_data(&mut self, callable: Callable) -> Call {
        let (sender, value) = (self.sender(), self.value(callable.function));
        let waits = percent(&mut self.values.rng, self.wait_percent);
        Call {
            target: callable.address,
            function: callable.function,
            sender,
            data: Vec::new(),
            value,
            gas_price: self.harness.settings.calls.gas_price,
            delay: if waits { self.wait() } else { Delay::default() },
            callbacks: Vec::new(),
        }
    }

    /// A call to one function. Its `bytes` arguments hold `inner_call`, if there is one.
    pub fn call_to(&mut self, callable: Callable, inner_call: Option<&[u8]>) -> Call {
        let mut call = self.call_without_data(callable);
        let info = FunctionInfo::of(&mut self.functions, &self.harness, callable.function);
        let rng = &mut self.values.rng;
        let chosen = info.templates.choose(rng).filter(|_| percent(rng, 45));
        if let Some(chosen) = chosen.filter(|_| percent(rng, 70)) {
            (call.sender, call.value) = (chosen.sender, chosen.value);
        }
        let function = &self.harness.build.catalog[callable.function];
        let template = chosen.map(|chosen| &chosen.data[..]);
        call.data = calldata(&mut self.values, function, info, template, inner_call);
        call
    }

    /// `call` with some of its arguments changed, or its sender, value, delay or callbacks.
    pub fn mutate(&mut self, call: &Call) -> Call {
        if !call.callbacks.is_empty() && percent(self.rng(), 50) {
            let (mut changed, harness) = (call.clone(), self.harness.clone());
            self.mutate_callbacks(&mut changed, &harness.callables);
            return changed;
        }
        if self.harness.attacker.is_some() {
            let (mut changed, harness) = (call.clone(), self.harness.clone());
            if self.try_payloads(&mut changed, &harness.callables) {
                return changed;
            }
        }
        let mut changed = Call { data: Vec::new(), callbacks: call.callbacks.clone(), ..*call };
        let function = &self.harness.build.catalog[call.function];
        let has_arguments = !function.inputs.is_empty() || function.entry == Entry::Fallback;
        if has_arguments && percent(&mut self.values.rng, 80) {
            let info = FunctionInfo::of(&mut self.functions, &self.harness, call.function);
            changed.data = calldata(&mut self.values, function, info, Some(&call.data), None);
            return changed;
        }
        changed.data.clone_from(&call.data);
        match self.values.rng.random_range(0..3u8) {
            0 if function.is_payable() => changed.value = self.value(call.function),
            1 => changed.delay = self.wait(),
            _ => changed.sender = self.sender(),
        }
        changed
    }

    fn sender(&mut self) -> Address {
        if let Some(sender) = self.main_sender.filter(|_| percent(&mut self.values.rng, 85)) {
            return sender;
        }
        let other =
            (self.harness.any_sender && percent(self.rng(), 35)).then(|| self.values.address());
        let other = other.filter(|address| self.may_send(*address));
        other
            .or_else(|| self.harness.senders.choose(&mut self.values.rng).copied())
            .unwrap_or_default()
    }

    /// Whether `address` may be a sender, judged by the state after set-up.
    pub(super) fn may_send(&self, address: Address) -> bool {
        let is_plain = || {
            let is_precompile = address[..18] == [0; 18];
            !is_precompile
                && self.values.constants.is_usable(address)
                && !self.harness.excluded_senders.contains(&address)
                && self.values.constants.contracts.binary_search(&address).is_err()
        };
        self.harness.senders.contains(&address) || (self.harness.any_sender && is_plain())
    }

    fn value(&mut self, function: FunctionId) -> U256 {
        let without_value = 100u8.saturating_sub(self.harness.settings.calls.value_percent);
        if !self.harness.build.catalog[function].is_payable() || percent(self.rng(), without_value)
        {
            return U256::ZERO;
        }
        self.values.number_up_to(self.harness.settings.calls.max_value)
    }

    /// A wait within the limits.
    pub fn wait(&mut self) -> Delay {
        let calls = &self.harness.settings.calls;
        let mut draw = |max: u64| match self.values.rng.random_range(0..10u8) {
            0..4 => self.values.rng.random_range(0..=max),
            4 => max,
            _ => self.values.number_up_to(U256::from(max)).to(),
        };
        let delay =
            Delay { seconds: draw(calls.max_time_delay), blocks: draw(calls.max_block_delay) };
        self.cap_blocks(delay)
    }

    /// `delay`, with no more blocks than seconds if the settings require that.
    pub(super) fn cap_blocks(&self, mut delay: Delay) -> Delay {
        let calls = &self.harness.settings.calls;
        if calls.blocks_within_seconds && calls.max_time_delay > 0 {
            delay.blocks = delay.blocks.min(delay.seconds);
        }
        delay
    }

    pub(super) fn layout(&mut self, function: FunctionId) -> &AbiLayout {
        &FunctionInfo::of(&mut self.functions, &self.harness, function).layout
    }

    /// The words of a call's data that hold values.
    pub(super) fn leaves(&mut self, call: &Call) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        let start = self.harness.build.catalog[call.function].arguments_offset();
        let layout = &FunctionInfo::of(&mut self.functions, &self.harness, call.function).layout;
        // Imported calldata may be malformed. The leaves before the malformed part are still valid.
        let _ = call.data.get(start..).and_then(|it| layout.leaves(&call.data, it, &mut leaves));
        leaves
    }

    /// Learns from an executed call, given whether it `changed` the state and `found` new coverage.
    #[inline]
    pub fn note(&mut self, call: &Call, changed: bool, found: bool, work: u64) {
        self.chooser.note(call.function.index(), changed, found, work);
        // As a template, a long call would pass its cost on to calls that nothing meters.
        if !changed || !self.techniques.has(Technique::Weights) || self.is_long(call) {
            return;
        }
        let templates =
            &mut FunctionInfo::of(&mut self.functions, &self.harness, call.function).templates;
        if templates.len() < MAX_TEMPLATES {
            templates.push(call.clone());
        } else if found || percent(&mut self.values.rng, 6) {
            templates[self.values.rng.random_range(..MAX_TEMPLATES)] = call.clone();
        }
    }
}

/// Calldata for `function`: fresh, or a copy of `template` with about one or two values changed.
fn calldata(
    values: &mut Values,
    function: &Function,
    info: &FunctionInfo,
    template: Option<&[u8]>,
    inner_call: Option<&[u8]>,
) -> Vec<u8> {
    let mut data = Vec::with_capacity(4 + info.layout.head().min(MAX_RESERVED_BYTES));
    match function.entry {
        Entry::Receive => {}
        Entry::Fallback => {
            // Empty data would go to `receive`, and a known selector to its function.
            data.extend(values.rng.random::<[u8; 4]>());
            values.blob(false, &mut data);
        }
        Entry::Selector(selector) => {
            data.extend(selector);
            let words = template.map_or(1, |template| template.len() / 32).max(1);
            let change = (100 * values.rng.random_range(1..=2) / words).clamp(5, 75) as u8;
            let template = template.and_then(|template| template.get(4..));
            let mut encoder = Encoder::new(values, &mut data, change, inner_call);
            encoder.arguments(&info.layout, template, &info.fixtures);
        }
    }
    data
}
