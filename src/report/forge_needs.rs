//! What a replay does that a Foundry test must prepare for.

use crate::chain::{CHEATCODE_ADDRESS, CallTrace, describe_cheatcode};

#[derive(Clone, Copy, Default)]
pub(super) struct ForgeNeeds {
    /// A cheatcode goes wrong inside the test's own prank: forge refuses `startPrank` and
    /// broadcasts there, and `deployCode` creates from the pranked sender.
    pub forbids_prank: bool,
    /// A contract creates another. With `dynamic_test_linking`, forge does that by `deployCode`.
    pub creates: bool,
    /// Something calls `prankHere`, which forge lacks.
    pub pranks_here: bool,
}

impl ForgeNeeds {
    pub fn note(&mut self, trace: &CallTrace) {
        let inner = trace.entries.iter().filter(|entry| entry.parent.is_some());
        for call in inner.filter_map(|entry| entry.call()) {
            self.creates |= call.kind.is_none();
            let cheatcode = describe_cheatcode(&call.input, &[]);
            match cheatcode.filter(|_| call.address == CHEATCODE_ADDRESS).map(|it| it.name) {
                Some("startPrank" | "broadcast" | "startBroadcast" | "deployCode") => {
                    self.forbids_prank = true;
                }
                Some("prankHere") => self.pranks_here = true,
                _ => {}
            }
        }
    }
}
