//! The numbers in a sequence that the solver and hill climbing may set. They are held as 512-bit
//! signed integers, in which sums and differences of EVM words cannot overflow.

use alloy_primitives::aliases::{I512, U512};
use alloy_primitives::{Address, U256};
use rand::seq::SliceRandom;

use super::Generator;
use super::callback_fields::CallbackField;
use super::layout::{Leaf, WordType, word_at};
use crate::secrets;
use crate::sequence::Step;

/// The most variables of one problem. A set of them fits a `u32`.
const MAX_VARIABLES: usize = 24;

#[derive(Clone, Copy, Debug)]
pub(super) enum VariableField {
    Argument(Leaf),
    Value,
    Seconds,
    Blocks,
    Sender,
    Callback(CallbackField),
}

/// One number of one step.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    step: usize,
    pub(super) field: VariableField,
    pub word: WordType,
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
    fn new(step: usize, field: VariableField, word: WordType) -> Self {
        let all = unsigned(U256::MAX >> (256 - word.bits()));
        let max = if matches!(word, WordType::Int(_)) { all >> 1 } else { all };
        Self { step, field, word, min: max - all, max }
    }

    pub(super) fn argument(step: usize, leaf: Leaf) -> Self {
        Self::new(step, VariableField::Argument(leaf), leaf.word)
    }

    /// Whether arithmetic on the variable makes sense.
    pub fn is_numeric(&self) -> bool {
        !matches!(self.word, WordType::Address | WordType::Bool)
    }

    /// Whether the variable is part of the calldata, or one of the attacker's choices.
    pub fn is_argument(&self) -> bool {
        matches!(self.field, VariableField::Argument(_) | VariableField::Callback(_))
    }

    /// The variable's value as an EVM word.
    pub fn word_in(&self, steps: &[Step]) -> U256 {
        match (self.field, &steps[self.step]) {
            (VariableField::Seconds, step) => U256::from(step.delay().seconds),
            (VariableField::Blocks, step) => U256::from(step.delay().blocks),
            (VariableField::Value, Step::Call(call)) => call.value,
            (VariableField::Sender, Step::Call(call)) => call.sender.into_word().into(),
            (VariableField::Argument(leaf), Step::Call(call)) => {
                word_at(&call.data, leaf.offset).unwrap_or_default()
            }
            (VariableField::Callback(field), Step::Call(call)) => field.get(call),
            (_, Step::NoCall(_)) => U256::ZERO,
        }
    }

    /// The number that `word` encodes in the variable's type.
    pub fn number(&self, word: U256) -> I512 {
        if matches!(self.word, WordType::Int(_)) {
            signed(word)
        } else {
            unsigned(self.word.decode(word))
        }
    }

    pub fn get(&self, steps: &[Step]) -> I512 {
        self.number(self.word_in(steps))
    }

    /// Brings `number` into range by clamping, after wrapping at the type's width if `wrap` is set.
    pub fn fit(&self, number: I512, wrap: bool) -> I512 {
        let wrapped = if wrap { self.number(self.word.encode(truncated(number))) } else { number };
        wrapped.clamp(self.min, self.max)
    }
}

impl Generator {
    /// The variables of the step at `index` that are not in its calldata.
    pub(super) fn variables_besides_arguments(
        &mut self,
        index: usize,
        step: &Step,
    ) -> Vec<Variable> {
        let limits = &self.harness.settings.calls;
        let mut variables = Vec::new();
        let mut add_up_to = |field, max: U256| {
            let variable = Variable::new(index, field, WordType::Uint(256));
            variables.extend((!max.is_zero()).then(|| Variable { max: unsigned(max), ..variable }));
        };
        add_up_to(VariableField::Seconds, U256::from(limits.max_time_delay));
        add_up_to(VariableField::Blocks, U256::from(limits.max_block_delay));
        let Step::Call(call) = step else { return variables };
        if self.harness.build.catalog[call.function].is_payable() {
            add_up_to(VariableField::Value, limits.max_value);
        }
        variables.push(Variable::new(index, VariableField::Sender, WordType::Address));
        for (field, word, max) in self.callback_fields(call) {
            let variable = Variable::new(index, VariableField::Callback(field), word);
            variables.push(Variable { max: max.map_or(variable.max, unsigned), ..variable });
        }
        variables
    }

    /// The variables of `steps`, or a random choice of them if there are many.
    pub fn variables(&mut self, steps: &[Step]) -> Vec<Variable> {
        let mut variables = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            variables.extend(self.variables_besides_arguments(index, step));
            let Step::Call(call) = step else { continue };
            let mut leaves = self.leaves(call);
            if leaves.len() >= MAX_VARIABLES {
                // The items of a long array must not crowd out the call's other arguments.
                let head = self.head_size(call.function);
                leaves.shuffle(self.rng());
                leaves.sort_by_key(|leaf| leaf.offset >= head);
                let in_head = leaves.partition_point(|leaf| leaf.offset < head);
                leaves.truncate((in_head + MAX_VARIABLES / 2).max(MAX_VARIABLES - 1));
            }
            variables.extend(leaves.into_iter().map(|leaf| Variable::argument(index, leaf)));
        }
        variables.shuffle(self.rng());
        variables.truncate(MAX_VARIABLES);
        variables
    }

    /// `steps` with `variable` set to `number`, which must be in its range. Returns `None` for a
    /// forbidden address or sender, and for a secret outside the calldata.
    pub fn with(&self, steps: &[Step], variable: &Variable, number: I512) -> Option<Vec<Step>> {
        let word = variable.word.encode(truncated(number));
        let address = Address::from_word(word.into());
        let mut steps = steps.to_vec();
        let step = &mut steps[variable.step];
        match variable.field {
            _ if variable.word == WordType::Address
                && !self.values.constants.is_usable(address) =>
            {
                return None;
            }
            // Saving a sequence can remove a secret only from a word of calldata.
            _ if !variable.is_argument() && secrets::taints(&word) => return None,
            VariableField::Seconds => step.delay_mut().seconds = word.to(),
            VariableField::Blocks => {
                let delay = step.delay_mut();
                delay.blocks = word.to();
                if self.cap_blocks(*delay) != *delay {
                    delay.seconds = delay.blocks.min(self.harness.settings.calls.max_time_delay);
                }
            }
            VariableField::Value => step.call_mut()?.value = word,
            VariableField::Sender if self.may_send(address) => step.call_mut()?.sender = address,
            VariableField::Sender => return None,
            VariableField::Callback(_) if number > variable.max => return None,
            VariableField::Callback(field) => field.set(step.call_mut()?, word)?,
            VariableField::Argument(leaf) => {
                step.call_mut()?.data[leaf.offset..][..32]
                    .copy_from_slice(&word.to_be_bytes::<32>());
            }
        }
        *step.delay_mut() = self.cap_blocks(step.delay());
        Some(steps)
    }
}
