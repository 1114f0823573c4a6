//! Calls to the cheatcode address with a selector that is not in the table.

use std::collections::BTreeSet;

use alloy_primitives::{Selector, hex};
use itertools::Itertools;
use parking_lot::Mutex;

use super::{CheatContext, CheatcodeRevert};

/// The most selectors that the warning names.
const MAX_NAMED: usize = 5;

/// The number of calls that reverted for their selector, and the lowest of those selectors. All
/// chains of one image share the count.
#[derive(Debug, Default)]
pub(crate) struct UnknownSelectors(Mutex<(u64, BTreeSet<Selector>)>);

impl UnknownSelectors {
    fn count(&self, selector: Selector) {
        let (calls, selectors) = &mut *self.0.lock();
        *calls += 1;
        if selectors.insert(selector) && selectors.len() > MAX_NAMED {
            selectors.pop_last();
        }
    }

    /// What to tell the user, if there was any such call.
    pub fn warning(&self) -> Option<String> {
        let (calls, selectors) = &*self.0.lock();
        let noun = if *calls == 1 { "call" } else { "calls" };
        (*calls > 0).then(|| {
            format!(
                "{calls} {noun} to the cheatcode address reverted for a selector that is no known \
                 cheatcode ({}); the code after such a call was not tested",
                selectors.iter().join(", ")
            )
        })
    }
}

impl CheatContext<'_> {
    /// A cheatcode that the project declares may be newer than medusa, and ends the campaign. Any
    /// other call only reverts, since a token may call the cheatcode address as a recipient.
    #[cold]
    pub(super) fn refuse_unknown(&mut self, calldata: &[u8]) -> CheatcodeRevert {
        if let Some(selector) = calldata.first_chunk().map(Selector::from) {
            let source = self.cheats.artifacts.source.as_ref();
            if let Some(signature) = source.and_then(|it| it.declared_cheatcode(selector)) {
                return self.unsupported(&format!("the cheatcode `vm.{signature}`"));
            }
            self.call_cache.mark_uncacheable();
            self.cheats.unknown_selectors.count(selector);
        }
        let selector = hex::encode_prefixed(&calldata[..calldata.len().min(4)]);
        format!("unknown cheatcode with selector {selector}").into()
    }
}
