//! Makes the variables and lengths of some steps the inputs of expressions, and turns new values of
//! those inputs into steps.

use alloy_primitives::U256;
use rand::seq::SliceRandom;

use super::Generator;
use super::callback_fields::{CallbackField, CallbackPart};
use super::callbacks::is_allowed_output;
use super::encode::Encoder;
use super::layout::{AbiLayout, WordType, length_at};
use super::variable::{Variable, VariableField, truncated};
use crate::chain::{SymbolicCall, SymbolicData, SymbolicStep};
use crate::sequence::{Call, Step};
use crate::symbolic::{Domain, ExprId, Exprs, Op};

/// The most words, and the most lengths, of one call that are inputs.
const MAX_WORDS: usize = 64;
const MAX_LENGTHS: usize = 8;
/// The greatest length that the solver may give an array, and a string or `bytes`.
const MAX_ITEMS: usize = 255;
const MAX_BYTES: usize = 2047;

enum Input {
    Variable(Variable),
    /// The length word at this offset.
    Length(Encoding, usize),
}

/// Where some ABI-encoded values are.
#[derive(Clone, Copy, PartialEq)]
struct Encoding {
    step: usize,
    /// The [number](Call::walk) of a call in that step.
    call: usize,
    /// The call's callback whose output has the values; `None` for the call's own arguments.
    callback: Option<usize>,
}

/// What each input of some expressions stands for.
#[derive(Default)]
pub struct SymbolicInputs(Vec<Input>);

impl Generator {
    /// The inputs of `steps`, with what the expression tracer must be told before each step.
    pub fn symbolic_steps(
        &mut self,
        steps: &[Step],
        exprs: &mut Exprs,
    ) -> (SymbolicInputs, Vec<SymbolicStep>) {
        let mut inputs = Vec::new();
        let declared = steps.iter().enumerate().map(|(index, step)| {
            let mut declared = SymbolicStep::default();
            let mut variables = self.variables_besides_arguments(index, step);
            if let Step::Call(call) = step {
                let mut leaves = self.leaves(call);
                let leaves = leaves.partial_shuffle(self.rng(), MAX_WORDS).0;
                variables.extend(leaves.iter().map(|&leaf| Variable::argument(index, leaf)));
                let calls = call
                    .walk()
                    .map(|it| SymbolicCall { data: it.data.clone().into(), value: None });
                declared.calls.extend(calls);
                for (number, call) in call.walk().enumerate() {
                    let outputs =
                        (0..call.callbacks.len()).filter(|_| self.harness.attacker.is_some());
                    for callback in Vec::from_iter([None].into_iter().chain(outputs.map(Some))) {
                        let lengths = self.lengths(call, callback).into_iter().take(MAX_LENGTHS);
                        for (offset, length, max) in lengths {
                            let domain =
                                Domain { max: U256::from(max.max(length)), ..Domain::default() };
                            let data = match callback {
                                None => &mut declared.calls[number].data,
                                Some(at) => answer(&mut declared, &call.callbacks[at].output),
                            };
                            data.words.push((offset, exprs.input(domain, U256::from(length))));
                            let encoding = Encoding { step: index, call: number, callback };
                            inputs.push(Input::Length(encoding, offset));
                        }
                    }
                }
            }
            for variable in variables {
                let word = self.input(&variable, steps, exprs);
                match variable.field {
                    VariableField::Seconds => declared.seconds = Some(word),
                    VariableField::Blocks => declared.blocks = Some(word),
                    VariableField::Sender => declared.sender = Some(word),
                    VariableField::Value => declared.calls[0].value = Some(word),
                    VariableField::Argument(leaf) => {
                        declared.calls[0].data.words.push((leaf.offset, word));
                    }
                    VariableField::Callback(field) => {
                        declare_choice(&mut declared, step, field, word)
                    }
                }
                inputs.push(Input::Variable(variable));
            }
            declared
        });
        let declared = declared.collect();
        (SymbolicInputs(inputs), declared)
    }

    /// Adds an input for `variable`, and returns the word that encodes it.
    fn input(&self, variable: &Variable, steps: &[Step], exprs: &mut Exprs) -> ExprId {
        let is_listed = matches!(variable.field, VariableField::Sender) && !self.harness.any_sender;
        let senders = self.harness.senders.iter().filter(|_| is_listed);
        let domain = Domain {
            max: truncated(variable.max),
            is_signed: variable.min.is_negative(),
            choices: senders.map(|sender| sender.into_word().into()).collect(),
        };
        let number = exprs.input(domain, truncated(variable.get(steps)));
        let WordType::Bytes(len) = variable.word else { return number };
        exprs.binary_with(Op::Shl, number, U256::from(256 - 8 * len))
    }

    /// The layout of a call's arguments or of a callback's output, the bytes that hold those, and
    /// the offset at which they start.
    fn encoded<'a>(
        &'a mut self,
        call: &'a Call,
        callback: Option<usize>,
    ) -> Option<(&'a AbiLayout, &'a [u8], usize)> {
        let Some(at) = callback else { return Some((self.layout(call.function), &call.data, 4)) };
        let callback = &call.callbacks[at];
        Some((self.callbacks.output_layout(callback.selector)?, &callback.output, 0))
    }

    /// Each length word of such values: its offset, its value and its limit.
    fn lengths(&mut self, call: &Call, callback: Option<usize>) -> Vec<(usize, usize, usize)> {
        let mut lengths = Vec::new();
        let Some((layout, data, start)) = self.encoded(call, callback) else { return lengths };
        layout.visit(data, data.get(start..).unwrap_or_default(), &mut |layout, offset| {
            let max = match layout {
                AbiLayout::List(_) => MAX_ITEMS,
                AbiLayout::Blob { .. } => MAX_BYTES,
                _ => return,
            };
            lengths.extend(length_at(data, offset).map(|length| (offset, length, max)));
        });
        lengths
    }

    /// `steps` with new values for some inputs, unless the settings forbid one of those.
    pub fn with_inputs(
        &mut self,
        steps: &[Step],
        inputs: &SymbolicInputs,
        changes: &[(usize, U256)],
    ) -> Option<Vec<Step>> {
        let (mut steps, mut lengths) = (steps.to_vec(), Vec::new());
        for &(index, value) in changes {
            match &inputs.0[index] {
                Input::Variable(variable) => {
                    let number = variable.number(variable.word.encode(value));
                    steps = self.with(&steps, variable, variable.fit(number, false))?;
                }
                &Input::Length(encoding, offset) => {
                    lengths.push((encoding, offset, value.saturating_to::<usize>()))
                }
            }
        }
        for changed in lengths.chunk_by(|a, b| a.0 == b.0) {
            let Encoding { step, call, callback } = changed[0].0;
            let call = steps[step].call_mut()?.numbered_mut(call)?;
            let mut lengths = self.lengths(call, callback);
            for (offset, length, max) in &mut lengths {
                *length =
                    changed.iter().find(|it| it.1 == *offset).map_or(*length, |it| it.2.min(*max));
            }
            let (layout, old, start) = self.encoded(call, callback)?;
            let lengths = Vec::from_iter(lengths.iter().map(|it| (old.len() - it.0, it.1)));
            let (layout, mut new) = (layout.clone(), old.to_vec());
            let old = new.split_off(start);
            Encoder::resizing(&mut self.values, &mut new, &lengths).arguments(
                &layout,
                Some(&old),
                &[],
            );
            match callback {
                None => call.data = new,
                Some(at) if is_allowed_output(&new) => call.callbacks[at].output = new,
                Some(_) => return None,
            }
        }
        Some(steps)
    }
}

/// Declares the `word` that is one of the attacker's choices in `step`.
fn declare_choice(declared: &mut SymbolicStep, step: &Step, field: CallbackField, word: ExprId) {
    match field.part {
        CallbackPart::Argument(offset) => {
            declared.calls[field.call].data.words.push((offset, word))
        }
        CallbackPart::Value => declared.calls[field.call].value = Some(word),
        CallbackPart::Output { callback, offset } => {
            let Some(call) = step.call().and_then(|it| it.walk().nth(field.call)) else { return };
            answer(declared, &call.callbacks[callback].output).words.push((offset, word));
        }
        CallbackPart::Length { .. } => {}
    }
}

/// The declaration of an `output` of the attacker, which the tracer knows by its bytes.
fn answer<'a>(declared: &'a mut SymbolicStep, output: &[u8]) -> &'a mut SymbolicData {
    let answers = &mut declared.answers;
    let known = answers.iter().position(|it| it.bytes == output).unwrap_or_else(|| {
        answers.push(output.to_vec().into());
        answers.len() - 1
    });
    &mut answers[known]
}
