//! Finds in traces the cheatcodes that a Foundry test must allow for.

use std::collections::BTreeSet;

use alloy_primitives::Address;

use crate::chain::{CHEATCODE_ADDRESS, CallKind, CallTrace, describe_cheatcode};

#[derive(Clone, Default)]
pub(super) struct CheatUse {
    /// Something starts a prank or a broadcast that forge refuses inside the test's own prank.
    pub nests_pranks: bool,
    /// The contracts that called `prankHere`, which forge lacks.
    pub pranking_here: BTreeSet<Address>,
    /// The contracts whose code ran other than as a transaction's top call, or that delegated.
    in_other_frames: BTreeSet<Address>,
    pranks_here_in_constructor: bool,
}

impl CheatUse {
    pub fn note(&mut self, trace: &CallTrace) {
        for entry in &trace.entries {
            let parent = entry.parent.and_then(|index| trace.entries[index].call());
            let Some((call, parent)) = entry.call().zip(parent) else { continue };
            if call.kind == Some(CallKind::DelegateCall) {
                self.in_other_frames.insert(parent.address);
            }
            if call.address != CHEATCODE_ADDRESS {
                self.in_other_frames.extend(call.kind.map(|_| call.address));
                continue;
            }
            match describe_cheatcode(&call.input, &[]).map(|it| it.name) {
                Some("startPrank" | "broadcast" | "startBroadcast") => self.nests_pranks = true,
                Some("prankHere") => {
                    self.pranking_here.insert(parent.address);
                    self.pranks_here_in_constructor |= parent.kind.is_none();
                }
                _ => {}
            }
        }
    }

    /// Whether one value for each transaction can stand for `msg.sender` in all the contracts that
    /// call `prankHere`.
    pub fn pranks_here_only_at_top(&self) -> bool {
        !self.pranks_here_in_constructor && self.pranking_here.is_disjoint(&self.in_other_frames)
    }
}
