//! The numbers in a sequence that solving and climbing may set.

use alloy_primitives::aliases::{I512, U512};
use alloy_primitives::{Address, U256};
use rand::seq::SliceRandom;

use super::Generator;
use super::constants::is_usable;
use super::layout::{Leaf, Word, word_at};
use crate::secrets;
use crate::sequence::Step;

/// The most variables of one problem. A set of them fits a `u32`.
const MAX_VARIABLES: usize = 24;

#[derive(Clone, Copy, Debug)]
enum Field {
    Argument(Leaf),
    Value,
    Seconds,
    Blocks,
    Sender,
}

/// One number of one step.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    step: usize,
    field: Field,
    pub word: Word,
    pub min: I512,
    pub max: I512,
}

pub fn unsigned(word: U256) -> I512 {
    I512::from_raw(U512::from(word))
}

pub fn signed(word: U256) -> I512 {
    I512::from_raw((U512::from(word) << 256usize).arithmetic_shr(256))
}

/// The low 256 bits, in two's complement.
pub fn truncated(number: I512) -> U256 {
    number.into_raw().wrapping_to()
}

impl Variable {
    fn new(step: usize, field: Field, word: Word) -> Self {
        let all = unsigned(U256::MAX >> (256 - word.bits()));
        let max = if matches!(word, Word::Int(_)) { all >> 1 } else { all };
        Self { step, field, word, min: max - all, max }
    }

    /// Whether sums and differences of its values mean anything.
    pub fn is_numeric(&self) -> bool {
        !matches!(self.word, Word::Address | Word::Bool)
    }

    /// Whether it is part of the calldata.
    pub fn is_argument(&self) -> bool {
        matches!(self.field, Field::Argument(_))
    }

    /// The word that code sees.
    pub fn word_in(&self, steps: &[Step]) -> U256 {
        match (self.field, &steps[self.step]) {
            (Field::Seconds, step) => U256::from(step.delay().seconds),
            (Field::Blocks, step) => U256::from(step.delay().blocks),
            (Field::Value, Step::Call(call)) => call.value,
            (Field::Sender, Step::Call(call)) => call.sender.into_word().into(),
            (Field::Argument(leaf), Step::Call(call)) => {
                word_at(&call.data, leaf.offset).unwrap_or_default()
            }
            (_, Step::NoCall(_)) => U256::ZERO,
        }
    }

    /// The number that a word of its type stands for.
    pub fn number(&self, word: U256) -> I512 {
        if matches!(self.word, Word::Int(_)) {
            signed(word)
        } else {
            unsigned(self.word.decode(word))
        }
    }

    pub fn get(&self, steps: &[Step]) -> I512 {
        self.number(self.word_in(steps))
    }

    /// `number` brought into range: around, as the code's own arithmetic would, or to the edge.
    pub fn fit(&self, number: I512, wrap: bool) -> I512 {
        let wrapped = if wrap { self.number(self.word.encode(truncated(number))) } else { number };
        wrapped.clamp(self.min, self.max)
    }
}

impl Generator {
    /// The variables of `steps`, or a random choice of them if there are many.
    pub fn variables(&mut self, steps: &[Step]) -> Vec<Variable> {
        let harness = self.harness.clone();
        let limits = &harness.settings.calls;
        let mut variables = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let mut add_up_to = |field, max: U256| {
                let variable = Variable::new(index, field, Word::Uint(256));
                variables
                    .extend((!max.is_zero()).then(|| Variable { max: unsigned(max), ..variable }));
            };
            add_up_to(Field::Seconds, U256::from(limits.max_time_delay));
            add_up_to(Field::Blocks, U256::from(limits.max_block_delay));
            let Step::Call(call) = step else { continue };
            if harness.build.catalog[call.function].is_payable() {
                add_up_to(Field::Value, limits.max_value);
            }
            variables.push(Variable::new(index, Field::Sender, Word::Address));
            let leaves = self.leaves(call).into_iter();
            variables
                .extend(leaves.map(|leaf| Variable::new(index, Field::Argument(leaf), leaf.word)));
        }
        variables.shuffle(self.rng());
        variables.truncate(MAX_VARIABLES);
        variables
    }

    /// `steps` with one variable set to `number`, which is in its range, if that is allowed.
    pub fn with(&self, steps: &[Step], variable: &Variable, number: I512) -> Option<Vec<Step>> {
        let word = variable.word.encode(truncated(number));
        let address = Address::from_word(word.into());
        let mut steps = steps.to_vec();
        let step = &mut steps[variable.step];
        match variable.field {
            _ if variable.word == Word::Address && !is_usable(address) => return None,
            // Only whole words of calldata can be left out of a saved sequence.
            _ if !variable.is_argument() && secrets::taints(&word) => return None,
            Field::Seconds => step.delay_mut().seconds = word.to(),
            Field::Blocks => {
                let delay = step.delay_mut();
                delay.blocks = word.to();
                if self.lawful(*delay) != *delay {
                    delay.seconds = delay.blocks.min(self.harness.settings.calls.max_time_delay);
                }
            }
            Field::Value => step.call_mut()?.value = word,
            Field::Sender if self.may_send(address) => step.call_mut()?.sender = address,
            Field::Sender => return None,
            Field::Argument(leaf) => {
                step.call_mut()?.data[leaf.offset..][..32]
                    .copy_from_slice(&word.to_be_bytes::<32>());
            }
        }
        *step.delay_mut() = self.lawful(step.delay());
        Some(steps)
    }
}
