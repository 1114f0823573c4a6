//! Keeps secrets out of saved calldata.
//!
//! A failure may need a secret as an argument. Each word that holds a secret is saved as zeros,
//! plus a reference from which a later run with the same environment variable restores the word.

use std::borrow::Cow;

use alloy_primitives::{B256, Bytes};
use serde::{Deserialize, Serialize};

use super::{SavedSequence, Unresolved};
use crate::secrets::{self, SecretReference};

const SELECTOR: usize = 4;

/// A word that was left out of saved calldata.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct RedactedWord {
    /// The word's offset in the calldata.
    at: usize,
    #[serde(flatten)]
    secret: SecretReference,
}

/// `calldata` with each word that holds a secret zeroed, and the references that restore the words.
pub(super) fn redact_calldata(calldata: &[u8]) -> (Bytes, Vec<RedactedWord>) {
    let (found, mut redacted, mut references) =
        (secrets::find(calldata), calldata.to_vec(), Vec::new());
    let words = redacted.get_mut(SELECTOR..).unwrap_or_default().chunks_mut(32);
    for (at, word) in (SELECTOR..).step_by(32).zip(words) {
        if let Some((_, name)) = found.iter().find(|(run, _)| run.start < at + 32 && at < run.end) {
            let secret = SecretReference::new(name, B256::right_padding_from(word).into());
            references.push(RedactedWord { at, secret });
            word.fill(0);
        }
    }
    (redacted.into(), references)
}

impl SavedSequence {
    /// The sequence with its secrets restored from the current environment. A missing secret stays
    /// zero in a corpus entry. In a saved failure it is an error, since the failure would seem to
    /// be fixed.
    pub(super) fn with_secrets(&self) -> Result<Cow<'_, Self>, Unresolved> {
        if self.steps.iter().flat_map(|step| &step.call).all(|call| call.secrets.is_empty()) {
            return Ok(Cow::Borrowed(self));
        }
        let mut restored = self.clone();
        for call in restored.steps.iter_mut().flat_map(|step| &mut step.call) {
            let mut calldata = call.calldata.to_vec();
            for RedactedWord { at, secret } in &call.secrets {
                match secret.resolve() {
                    Some(word) => (calldata.iter_mut().skip(*at).zip(word.to_be_bytes::<32>()))
                        .for_each(|(blank, byte)| *blank = byte),
                    None if self.test.is_none() => {}
                    None => return Err(Unresolved::Secret(secret.name.clone())),
                }
            }
            call.calldata = calldata.into();
        }
        Ok(Cow::Owned(restored))
    }
}
