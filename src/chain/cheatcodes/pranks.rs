//! Pranks, which change the `msg.sender` and `tx.origin` of calls and creations.

use alloy_primitives::{Address, U256};
use revm::interpreter::CreateInputs;

use super::{CheatContext, CheatResult, CheatcodeTable, Stateful, overloads, require};
use crate::chain::inputs::{CallInputs, CallKind};
use crate::chain::state::{CellKind, Env};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Prank {
    /// The depth of the frame whose calls the prank alters.
    pub depth: usize,
    /// The contract that started the prank.
    owner: Address,
    sender: Address,
    origin: Option<Address>,
    /// The prank came from `startPrank`, and lasts until `stopPrank`.
    ongoing: bool,
    delegate: bool,
    used: bool,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    for (name, ongoing) in [("prank", false), ("startPrank", true)] {
        overloads!(table, Stateful, name, |cx| {
            (sender: Address) => start(cx, sender, None, ongoing, false),
            (sender: Address, origin: Address) => start(cx, sender, Some(origin), ongoing, false),
            (sender: Address, delegate: bool) => start(cx, sender, None, ongoing, delegate),
            (sender: Address, origin: Address, delegate: bool) =>
                start(cx, sender, Some(origin), ongoing, delegate),
        });
    }
    table.add(Stateful, "stopPrank", |cx, ()| {
        if let Some(index) = cx.prank_of_frame() {
            cx.cheats.edit().pranks.remove(index);
        }
        Ok(())
    });
    table.add(Stateful, "prankHere", |cx, (sender,): (Address,)| {
        require(cx.frame.depth > 0, "only a contract can call `prankHere`")?;
        cx.cheats.new_sender = Some(sender);
        Ok(())
    });
    table.add(Stateful, "readCallers", |cx, ()| {
        let origin = Address::from_word(cx.store.read(Env::Origin.cell()).into());
        // The modes are forge-std's `None`, `Prank` and `RecurrentPrank`.
        Ok(nearest(cx).map_or((0, origin, origin), |prank| {
            (3 + u16::from(prank.ongoing), prank.sender, prank.origin.unwrap_or(origin))
        }))
    });
}

/// The prank of this frame, or else of the closest one around it.
fn nearest(cx: &CheatContext<'_>) -> Option<Prank> {
    cx.cheats.state().pranks.iter().rfind(|it| it.depth <= cx.frame.depth).copied()
}

fn start(
    cx: &mut CheatContext<'_>,
    sender: Address,
    origin: Option<Address>,
    ongoing: bool,
    delegate: bool,
) -> CheatResult {
    if delegate {
        let code = cx.store.field_at(sender, CellKind::Code);
        let has_code = !cx.store.read(code).is_zero();
        require(has_code, "a prank of delegate calls needs a sender that has code")?;
    }
    if !cx.config().rules.pranks_may_overlap
        && let Some(earlier) = nearest(cx)
    {
        require(earlier.used, "the previous prank has not been used yet")?;
        require(earlier.ongoing == ongoing, "`prank` and `startPrank` cannot overlap")?;
    }
    let depth = cx.frame.depth;
    let prank =
        Prank { depth, owner: cx.call.caller, sender, origin, ongoing, delegate, used: false };
    let pranks = &mut cx.cheats.edit().pranks;
    match pranks.binary_search_by_key(&depth, |it| it.depth) {
        Ok(index) => pranks[index] = prank,
        Err(index) => pranks.insert(index, prank),
    }
    Ok(())
}

impl CheatContext<'_> {
    fn prank_of_frame(&self) -> Option<usize> {
        self.cheats.state().pranks.iter().rposition(|it| it.depth == self.frame.depth)
    }

    /// If pranks end with their frame, drops those of frames that have returned. This must run
    /// before another frame opens at their depth.
    pub(super) fn drop_ended_pranks(&mut self) {
        let depth = self.frame.depth;
        if self.cheats.state().pranks.last().is_some_and(|prank| prank.depth > depth)
            && self.config().rules.pranks_end_with_frame
        {
            self.cheats.edit().pranks.retain(|prank| prank.depth <= depth);
        }
    }

    pub fn prank_call(&mut self, call: &mut CallInputs) {
        let Some(prank) = self.use_prank(call.caller, call.kind) else { return };
        call.caller = prank.sender;
        if prank.delegate && call.kind == CallKind::DelegateCall {
            call.target = self.store.account(prank.sender);
        }
    }

    pub fn prank_create(&mut self, inputs: &mut CreateInputs) {
        if let Some(prank) = self.use_prank(inputs.caller(), CallKind::Call) {
            inputs.set_call(prank.sender);
        }
    }

    fn use_prank(&mut self, caller: Address, kind: CallKind) -> Option<Prank> {
        self.drop_ended_pranks();
        let index = self.prank_of_frame()?;
        let prank = self.cheats.state().pranks[index];
        if caller != prank.owner && !(prank.delegate && kind == CallKind::DelegateCall) {
            return None;
        }
        if !prank.used {
            self.cheats.edit().pranks[index].used = true;
        }
        if let Some(origin) = prank.origin {
            self.store.set_transaction_field(Env::Origin, origin.into_word().into());
        }
        Some(prank)
    }

    /// Restores `tx.origin` after a call. Any call uses up a single `prank`, even an unaltered one.
    pub fn end_prank(&mut self, origin: U256) {
        self.store.set_transaction_field(Env::Origin, origin);
        if let Some(index) = self.prank_of_frame()
            && !self.cheats.state().pranks[index].ongoing
        {
            self.cheats.edit().pranks.remove(index);
        }
    }
}
