//! Keeps secrets out of saved calldata.
//!
//! A failure may need a secret as an argument. Each word that holds a secret is saved as zeros,
//! plus a reference from which a later run with the same environment variable restores the word.

use std::borrow::Cow;

use alloy_primitives::{B256, Bytes};
use serde::{Deserialize, Serialize};

use super::saved::SavedCall;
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
        if !self.steps.iter().flat_map(|step| &step.call).any(SavedCall::has_secrets) {
            return Ok(Cow::Borrowed(self));
        }
        let mut restored = self.clone();
        for call in restored.steps.iter_mut().flat_map(|step| &mut step.call) {
            call.restore_secrets(self.test.is_some())?;
        }
        Ok(Cow::Owned(restored))
    }
}

impl SavedCall {
    fn has_secrets(&self) -> bool {
        let mut inner_calls = self.callbacks.iter().flat_map(|it| &it.calls);
        !self.secrets.is_empty() || inner_calls.any(Self::has_secrets)
    }

    fn restore_secrets(&mut self, needs_all: bool) -> Result<(), Unresolved> {
        let mut calldata = self.calldata.to_vec();
        for RedactedWord { at, secret } in &self.secrets {
            match secret.resolve() {
                Some(word) => (calldata.iter_mut().skip(*at).zip(word.to_be_bytes::<32>()))
                    .for_each(|(blank, byte)| *blank = byte),
                None if needs_all => return Err(Unresolved::Secret(secret.name.clone())),
                None => {}
            }
        }
        self.calldata = calldata.into();
        let mut inner_calls = self.callbacks.iter_mut().flat_map(|it| &mut it.calls);
        inner_calls.try_for_each(|it| it.restore_secrets(needs_all))
    }
}
