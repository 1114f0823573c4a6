//! The numbers among the attacker's choices, which become [variables](super::Variable).

use alloy_primitives::U256;

use super::Generator;
use super::callbacks::MAX_OUTPUT;
use super::layout::{Leaf, WordType, word_at};
use crate::secrets;
use crate::sequence::Call;

/// One number in the callbacks of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallbackField {
    /// The [number](Call::walk) of the call that has it.
    pub call: usize,
    pub part: CallbackPart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallbackPart {
    /// The word at this offset in an inner call's data.
    Argument(usize),
    /// An inner call's value.
    Value,
    /// The word at `offset` in a callback's output, which may end within that word.
    Output { callback: usize, offset: usize },
    /// The number of bytes in a callback's output.
    Length { callback: usize },
}

impl CallbackField {
    /// The field's word in `step`; zero if the field is gone, as when its output was shortened.
    pub fn get(self, step: &Call) -> U256 {
        let word = step.walk().nth(self.call).and_then(|call| match self.part {
            CallbackPart::Argument(offset) => word_at(&call.data, offset),
            CallbackPart::Value => Some(call.value),
            CallbackPart::Output { callback, offset } => {
                let rest = call.callbacks.get(callback)?.output.get(offset..)?;
                let length = rest.len().min(32);
                Some(U256::from_be_slice(&rest[..length]) << (256 - 8 * length))
            }
            CallbackPart::Length { callback } => {
                Some(U256::from(call.callbacks.get(callback)?.output.len()))
            }
        });
        word.unwrap_or_default()
    }

    /// Gives `None` if the field is gone, and for a secret outside calldata, which could not be saved.
    pub(super) fn set(self, step: &mut Call, word: U256) -> Option<()> {
        let call = step.numbered_mut(self.call)?;
        let bytes = match self.part {
            CallbackPart::Argument(offset) => call.data.get_mut(offset..)?,
            _ if secrets::taints(&word) => return None,
            CallbackPart::Value => {
                call.value = word;
                return Some(());
            }
            CallbackPart::Output { callback, offset } => {
                call.callbacks.get_mut(callback)?.output.get_mut(offset..)?
            }
            CallbackPart::Length { callback } => {
                call.callbacks.get_mut(callback)?.output.resize(word.try_into().ok()?, 0);
                return Some(());
            }
        };
        bytes.iter_mut().zip(word.to_be_bytes::<32>()).for_each(|(old, new)| *old = new);
        Some(())
    }
}

impl Generator {
    /// The fields in the callbacks of `step`, each with its type and any limit below that type's.
    pub(super) fn callback_fields(
        &mut self,
        step: &Call,
    ) -> Vec<(CallbackField, WordType, Option<U256>)> {
        let (mut fields, max_value) = (Vec::new(), self.harness.settings.calls.max_value);
        for (number, call) in step.walk().enumerate() {
            let mut add =
                |part, word, max| fields.push((CallbackField { call: number, part }, word, max));
            if number > 0 {
                for Leaf { offset, word } in self.leaves(call) {
                    add(CallbackPart::Argument(offset), word, None);
                }
                if self.harness.build.catalog[call.function].is_payable() && !max_value.is_zero() {
                    add(CallbackPart::Value, WordType::Uint(256), Some(max_value));
                }
            }
            let chooses_outputs = self.harness.attacker.is_some();
            let returning = call.callbacks.iter().enumerate().filter(|it| !it.1.reverts);
            for (callback, answer) in returning.filter(|_| chooses_outputs) {
                let (output, mut leaves) = (&answer.output[..], Vec::new());
                let layout = self.callbacks.output_layout(answer.selector);
                if layout.and_then(|it| it.leaves(output, output, &mut leaves)).is_none() {
                    leaves = untyped_leaves(output.len());
                    let max = Some(U256::from(MAX_OUTPUT));
                    add(CallbackPart::Length { callback }, WordType::Uint(256), max);
                }
                for Leaf { offset, word } in leaves {
                    add(CallbackPart::Output { callback, offset }, word, None);
                }
            }
        }
        fields
    }
}

fn untyped_leaves(length: usize) -> Vec<Leaf> {
    Vec::from_iter((0..length).step_by(32).map(|offset| match length - offset {
        rest @ ..32 => Leaf { offset, word: WordType::Bytes(rest) },
        _ => Leaf { offset, word: WordType::Uint(256) },
    }))
}
