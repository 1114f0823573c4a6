//! Keeps secrets out of saved calldata.
//!
//! A failure may need a secret as an argument. Each word that holds one is saved as zeros, with a
//! reference by which a later run that has the same variable fills it in.

use std::borrow::Cow;

use alloy_primitives::{B256, Bytes};
use serde::{Deserialize, Serialize};

use super::{SavedSequence, Unresolved};
use crate::config::secrets::{self, Reference};

const SELECTOR: usize = 4;

/// A word that was left out of saved calldata.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Blank {
    /// Its offset in the calldata.
    at: usize,
    #[serde(flatten)]
    secret: Reference,
}

/// `calldata` without the words that hold secrets, and what stands for them.
pub(super) fn seal(calldata: &[u8]) -> (Bytes, Vec<Blank>) {
    let (found, mut sealed, mut blanks) = (secrets::find(calldata), calldata.to_vec(), Vec::new());
    let words = sealed.get_mut(SELECTOR..).unwrap_or_default().chunks_mut(32);
    for (at, word) in (SELECTOR..).step_by(32).zip(words) {
        if let Some((_, name)) = found.iter().find(|(run, _)| run.start < at + 32 && at < run.end) {
            let secret = Reference::new(name, B256::right_padding_from(word).into());
            blanks.push(Blank { at, secret });
            word.fill(0);
        }
    }
    (sealed.into(), blanks)
}

impl SavedSequence {
    /// The sequence with today's secrets filled in. Zeros will do for one that is missing, except
    /// in a failure, which would then seem to have been fixed.
    pub(super) fn unsealed(&self) -> Result<Cow<'_, Self>, Unresolved> {
        if self.steps.iter().flat_map(|step| &step.call).all(|call| call.secrets.is_empty()) {
            return Ok(Cow::Borrowed(self));
        }
        let mut unsealed = self.clone();
        for call in unsealed.steps.iter_mut().flat_map(|step| &mut step.call) {
            let mut calldata = call.calldata.to_vec();
            for Blank { at, secret } in &call.secrets {
                match secret.resolve() {
                    Some(word) => (calldata.iter_mut().skip(*at).zip(word.to_be_bytes::<32>()))
                        .for_each(|(blank, byte)| *blank = byte),
                    None if self.test.is_none() => {}
                    None => return Err(Unresolved::Secret(secret.name.clone())),
                }
            }
            call.calldata = calldata.into();
        }
        Ok(Cow::Owned(unsealed))
    }
}
