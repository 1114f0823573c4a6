//! A subject whose contract is a Rust function.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, I256, U256};
use itertools::Itertools;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::sequence::samples::{self, address};
use crate::sequence::{Arguments, Call, Catalog, Delay, Function, Step, call_text};
use crate::shrink::{
    Score, ScoredStep, ShrinkOptions, ShrinkStatus, Shrinker, StepFootprint, Subject,
};

/// The slot that holds the time.
pub const CLOCK: u64 = u64::MAX;

/// What a call can see and do.
#[derive(Default)]
pub struct ModelFrame {
    storage: BTreeMap<u64, U256>,
    footprint: StepFootprint,
    pub sender: Address,
    pub arguments: Vec<DynSolValue>,
    pub score: Score,
}

impl ModelFrame {
    pub fn get(&mut self, slot: u64) -> U256 {
        self.footprint.reads.push(slot);
        self.storage.get(&slot).copied().unwrap_or_default()
    }

    pub fn set(&mut self, slot: u64, value: U256) {
        self.footprint.writes.push(slot);
        self.storage.insert(slot, value);
    }

    pub fn add(&mut self, slot: u64, amount: U256) -> Option<()> {
        let sum = self.get(slot).checked_add(amount)?;
        self.set(slot, sum);
        Some(())
    }

    pub fn modulo(&mut self, dividend: U256, modulus: u64) -> U256 {
        self.footprint.remainders.push((dividend, U256::from(modulus)));
        dividend % U256::from(modulus)
    }

    pub fn output(&mut self, word: U256) {
        self.footprint.outputs.push(word);
    }

    pub fn hashed(&mut self, hash: U256) {
        self.footprint.hashes.push(hash);
    }

    pub fn word(&self, index: usize) -> U256 {
        self.arguments[index].as_word().unwrap().into()
    }

    pub fn fail_if(&mut self, condition: bool) {
        if condition {
            self.score = Score::Reproduced;
        }
    }
}

/// Runs the named function; `None` is a revert.
pub type ModelCode = fn(&mut ModelFrame, &str) -> Option<()>;

pub struct Model {
    pub catalog: Arc<Catalog>,
    pub corpus: Vec<Call>,
    /// What the hook proposes for every value.
    pub hints: Vec<DynSolValue>,
    pub calls: u64,
    pub interrupt_at: u64,
    code: ModelCode,
    states: Vec<BTreeMap<u64, U256>>,
}

impl Model {
    pub fn new(signatures: &[&str], code: ModelCode) -> Self {
        let catalog = Arc::new(samples::catalog(&[("C", signatures)]));
        let (corpus, hints, states) = Default::default();
        Self { catalog, corpus, hints, calls: 0, interrupt_at: u64::MAX, code, states }
    }

    /// Parses steps such as `f(1); g()@2+60s1b; wait+9s0b`. `@` gives a sender other than address 1,
    /// and `+` a delay in seconds and blocks.
    pub fn steps(&self, text: &str) -> Vec<Step> {
        let parse = |text: &str| {
            let (text, delay) = text.split_once('+').unwrap_or((text, "0s0b"));
            let (text, sender) = text.split_once('@').unwrap_or((text, "1"));
            let (seconds, blocks) = delay.trim_end_matches('b').split_once('s').unwrap();
            let delay =
                Delay { seconds: seconds.parse().unwrap(), blocks: blocks.parse().unwrap() };
            if text == "wait" {
                return Step::NoCall(delay);
            }
            let sender = address(sender.parse().unwrap());
            Step::Call(Call { sender, delay, ..samples::call(&self.catalog, text) })
        };
        text.split_terminator(';').map(str::trim).map(parse).collect()
    }

    /// The inverse of [`Self::steps`].
    pub fn show(&self, steps: &[Step]) -> String {
        let show = |step: &Step| {
            let mut text = step.call().map_or("wait".into(), |call| {
                let text = call_text(&self.catalog, call).split_off("C.".len());
                if call.sender == address(1) { text } else { format!("{text}@{}", call.sender[19]) }
            });
            if !step.delay().is_zero() {
                text += &format!("+{}s{}b", step.delay().seconds, step.delay().blocks);
            }
            text
        };
        steps.iter().map(show).join("; ")
    }

    pub fn fails(&mut self, steps: &[Step]) -> bool {
        self.restart();
        steps.iter().any(|step| self.execute(step, None).score == Score::Reproduced)
    }

    pub fn shrinker(&self, steps: &[Step]) -> Shrinker {
        Shrinker::new(self.catalog.clone(), steps.to_vec(), ShrinkOptions::default())
    }

    /// Shrinks the steps of `text` with the default options, and shows the result.
    pub fn shrunk(&mut self, text: &str) -> String {
        let shrinker = self.shrink(self.steps(text), ShrinkOptions::default());
        self.show(shrinker.best())
    }

    pub fn shrink(&mut self, steps: Vec<Step>, options: ShrinkOptions) -> Shrinker {
        let mut shrinker = Shrinker::new(self.catalog.clone(), steps, options);
        assert!(matches!(shrinker.advance(self, u64::MAX), ShrinkStatus::Done(_)));
        shrinker
    }

    /// Calls as a fuzzer would make them, with random arguments, senders and delays.
    pub fn random_steps(&self, seed: u64) -> impl Iterator<Item = Step> + use<> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let catalog = self.catalog.clone();
        let callable = catalog.all().filter(|(_, function)| function.arguments_offset() > 0);
        let functions: Vec<_> = callable.map(|(id, _)| id).collect();
        std::iter::repeat_with(move || {
            let function = *functions.choose(&mut rng).unwrap();
            let values = catalog[function].inputs.iter().map(|it| random_value(&mut rng, it));
            Step::Call(Call {
                target: address(100),
                function,
                data: catalog[function].calldata(Arguments::Values(values.collect())),
                sender: address(rng.random_range(1..4)),
                value: U256::from(rng.random::<u64>()),
                gas_price: rng.random(),
                callbacks: Vec::new(),
                delay: Delay {
                    seconds: rng.random_range(0..9999),
                    blocks: rng.random_range(0..99),
                },
            })
        })
    }

    /// Random calls, up to the first that fails.
    pub fn fuzz(&mut self, seed: u64) -> Vec<Step> {
        let mut source = self.random_steps(seed);
        loop {
            self.restart();
            let mut steps = Vec::new();
            for step in source.by_ref().take(200) {
                let score = self.execute(&step, None).score;
                steps.push(step);
                if score == Score::Reproduced {
                    return steps;
                }
            }
        }
    }
}

fn random_value(rng: &mut Xoshiro256PlusPlus, kind: &DynSolType) -> DynSolValue {
    let word = U256::from_limbs(rng.random());
    let length = rng.random_range(0..40);
    match kind {
        DynSolType::Bool => rng.random::<bool>().into(),
        DynSolType::Uint(bits) => DynSolValue::Uint(word >> (256 - bits), *bits),
        DynSolType::Int(bits) => DynSolValue::Int(I256::from_raw(word).asr(256 - bits), *bits),
        DynSolType::Address => address(rng.random_range(1..4)).into(),
        DynSolType::String => rng.random_iter::<char>().take(length).collect::<String>().into(),
        DynSolType::Array(item) => {
            DynSolValue::Array((0..length).map(|_| random_value(rng, item)).collect())
        }
        other => unimplemented!("no model takes {other}"),
    }
}

impl Subject for Model {
    fn restart(&mut self) -> Score {
        self.states = vec![BTreeMap::new()];
        Score::Absent
    }

    fn rewind(&mut self, depth: usize) {
        assert!(depth < self.states.len());
        self.states.truncate(depth + 1);
    }

    fn execute(&mut self, step: &Step, footprint: Option<&mut StepFootprint>) -> ScoredStep {
        self.calls += 1;
        let mut before = self.states.last().unwrap().clone();
        *before.entry(CLOCK).or_default() += U256::from(step.delay().seconds);
        let (mut after, mut score) = (before.clone(), Score::Absent);
        if let Step::Call(call) = step {
            let arguments = match call.arguments(&self.catalog) {
                Arguments::Values(values) => values,
                Arguments::Raw(bytes) => vec![bytes.into()],
            };
            let (storage, sender) = (before.clone(), call.sender);
            let mut frame = ModelFrame { storage, sender, arguments, ..ModelFrame::default() };
            if (self.code)(&mut frame, &self.catalog[call.function].name).is_some() {
                (after, score) = (frame.storage, frame.score);
            } else {
                frame.footprint =
                    StepFootprint { hashes: frame.footprint.hashes, ..Default::default() };
            }
            footprint.into_iter().for_each(|it| it.clone_from(&frame.footprint));
        }
        let no_effect = after == before;
        self.states.push(after);
        ScoredStep { score, no_effect, gas: 30_000 }
    }

    fn digest(&mut self, keys: &[u64]) -> u64 {
        let mut hasher = DefaultHasher::new();
        keys.iter().for_each(|key| self.states.last().unwrap().get(key).hash(&mut hasher));
        hasher.finish()
    }

    fn senders(&self) -> Vec<Address> {
        [3, 1, 2].map(address).into()
    }

    fn known_addresses(&self) -> Vec<Address> {
        vec![address(100)]
    }

    fn corpus_calls(&self) -> Vec<Call> {
        self.corpus.clone()
    }

    fn simpler_values(&self, _: &Function, _: &DynSolValue) -> Vec<DynSolValue> {
        self.hints.clone()
    }

    fn interrupted(&self) -> bool {
        self.calls >= self.interrupt_at
    }
}
