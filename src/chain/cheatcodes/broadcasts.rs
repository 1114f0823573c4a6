//! `broadcast` and `startBroadcast`, with which a deployment script calls as if it were an account
//! that sends transactions. Nothing is recorded or sent.
//!
//! A broadcast is kept as a [`Prank`] of both `msg.sender` and `tx.origin`, since the two exclude
//! each other. It also raises the sender's nonce, and sends `CREATE2` through the factory.

use alloy_primitives::{Address, U256};
use itertools::Itertools;

use super::pranks::Prank;
use super::{CheatContext, CheatResult, CheatcodeTable, Stateful, keys, overloads, require};
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::FrameResult;

pub(super) fn declare(table: &mut CheatcodeTable) {
    for (name, ongoing) in [("broadcast", false), ("startBroadcast", true)] {
        overloads!(table, Stateful, name, |cx| {
            () => start(cx, None, ongoing),
            (signer: Address) => start(cx, Some(signer), ongoing),
            (key: U256) => start_with_key(cx, key, ongoing),
        });
    }
    table.add(Stateful, "stopBroadcast", |cx, ()| {
        require(cx.broadcaster().is_some(), "no broadcast in progress to stop")?;
        cx.cheats.edit().pranks.retain(|prank| !prank.is_broadcast);
        Ok(())
    });
}

fn start_with_key(cx: &mut CheatContext<'_>, key: U256, ongoing: bool) -> CheatResult {
    let signer = keys::address_of(cx, key)?;
    start(cx, Some(signer), ongoing)?;
    keys::remember(cx, key).map(drop)
}

/// Without a `signer`, the only remembered key signs, or else `tx.origin`.
fn start(cx: &mut CheatContext<'_>, signer: Option<Address>, ongoing: bool) -> CheatResult {
    cx.drop_ended_pranks();
    require(
        cx.nearest_prank().is_none_or(|prank| prank.is_broadcast),
        "you have an active prank; broadcasting and pranks are not compatible",
    )?;
    require(cx.broadcaster().is_none(), "a broadcast is active already")?;
    let only_key = cx.cheats.state().keys.iter().map(|&(address, _)| address).exactly_one().ok();
    let signer = signer.or(only_key).unwrap_or_else(|| cx.origin());
    let mut prank = Prank::new(cx, signer, Some(signer), ongoing);
    prank.is_broadcast = true;
    cx.add_prank(prank);
    Ok(())
}

impl CheatContext<'_> {
    /// The broadcast in progress, which any frame may have started.
    pub(super) fn broadcaster(&self) -> Option<Prank> {
        self.cheats.state().pranks.iter().find(|prank| prank.is_broadcast).copied()
    }

    /// Whether the factory must make the running frame's `CREATE2`: if that frame broadcasts, or by
    /// `always_use_create_2_factory` if it is the top frame or has a prank.
    #[inline]
    pub fn creates_through_factory(&self) -> bool {
        let depth = self.frame.depth;
        let has_prank = || self.cheats.state().pranks.iter().any(|prank| prank.depth == depth);
        self.broadcaster().is_some_and(|broadcast| broadcast.depth == depth)
            || self.settings.execution.always_use_create2_factory && (depth == 1 || has_prank())
    }

    /// Treats `call` as a transaction. Returns a result if the call must not be made.
    #[cold]
    pub fn broadcast_call(&mut self, broadcast: Prank, call: &CallInputs) -> Option<FrameResult> {
        let refusal = self.use_nonces(broadcast, call).err()?;
        Some(self.exit_with(Err(refusal), call.gas))
    }

    /// A static call is no transaction, and uses no nonce.
    fn use_nonces(&mut self, broadcast: Prank, call: &CallInputs) -> CheatResult {
        if call.is_static {
            let refusal =
                "`staticcall`s are not allowed after `broadcast`; use `startBroadcast` instead";
            return require(broadcast.ongoing, refusal);
        }
        // An isolated call raises the nonce itself.
        let used = u64::from(!self.settings.execution.isolate)
            + self.send_attachments(broadcast.sender)?;
        let nonce = self.nonce_of(broadcast.sender).saturating_add(used);
        self.set_nonce(broadcast.sender, nonce)
    }
}
