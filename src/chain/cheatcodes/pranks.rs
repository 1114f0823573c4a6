//! Pranks, which change the `msg.sender` and `tx.origin` of calls and creations.

use alloy_primitives::{Address, U256};
use revm::interpreter::CreateInputs;

use super::{CheatContext, CheatResult, CheatcodeTable, Stateful, overloads, require};
use crate::chain::inputs::{CallInputs, CallKind};
use crate::chain::state::{CellKind, Env};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Prank {
    /// The depth of the frame whose calls the prank alters.
    pub depth: usize,
    /// The contract that started the prank.
    owner: Address,
    pub sender: Address,
    origin: Option<Address>,
    /// The prank came from `startPrank` or `startBroadcast`, and lasts until it is stopped.
    pub ongoing: bool,
    pub is_broadcast: bool,
    delegate: bool,
    used: bool,
}

impl Prank {
    /// A prank of the calls that the running frame makes.
    pub fn new(
        cx: &CheatContext<'_>,
        sender: Address,
        origin: Option<Address>,
        ongoing: bool,
    ) -> Self {
        let (depth, owner) = (cx.frame.depth, cx.call.caller);
        let (is_broadcast, delegate, used) = (false, false, false);
        Self { depth, owner, sender, origin, ongoing, is_broadcast, delegate, used }
    }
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
        if let Some(index) = cx.prank_of_frame()
            && !cx.cheats.state().pranks[index].is_broadcast
        {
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
        let origin = cx.origin();
        // The modes are forge-std's `None`, `Broadcast`, `RecurrentBroadcast`, `Prank` and
        // `RecurrentPrank`.
        Ok(cx.nearest_prank().or(cx.broadcaster()).map_or((0, origin, origin), |prank| {
            let mode = if prank.is_broadcast { 1 } else { 3 } + u16::from(prank.ongoing);
            (mode, prank.sender, prank.origin.unwrap_or(origin))
        }))
    });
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
        require(has_code, "cannot `prank` delegate call from an EOA")?;
    }
    cx.drop_ended_pranks();
    require(
        cx.broadcaster().is_none(),
        "cannot `prank` for a broadcasted transaction; pass the desired `tx.origin` into the \
         `broadcast` cheatcode call",
    )?;
    if !cx.config().rules.pranks_may_overlap
        && let Some(earlier) = cx.nearest_prank()
    {
        require(earlier.used, "cannot overwrite a prank until it is applied at least once")?;
        require(
            earlier.ongoing == ongoing,
            "cannot override an ongoing prank with a single vm.prank; use vm.startPrank to override \
             the current prank",
        )?;
    }
    cx.add_prank(Prank { delegate, ..Prank::new(cx, sender, origin, ongoing) });
    Ok(())
}

impl CheatContext<'_> {
    /// The prank of this frame, or else of the closest one around it.
    pub(super) fn nearest_prank(&self) -> Option<Prank> {
        self.cheats.state().pranks.iter().rfind(|it| it.depth <= self.frame.depth).copied()
    }

    /// Replaces any prank of the same depth.
    pub(super) fn add_prank(&mut self, prank: Prank) {
        let pranks = &mut self.cheats.edit().pranks;
        match pranks.binary_search_by_key(&prank.depth, |it| it.depth) {
            Ok(index) => pranks[index] = prank,
            Err(index) => pranks.insert(index, prank),
        }
    }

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

    /// Applies the frame's prank to `call`. Returns the broadcast, if the prank is one.
    pub fn prank_call(&mut self, call: &mut CallInputs) -> Option<Prank> {
        let prank = self.use_prank(call.caller, call.kind)?;
        call.caller = prank.sender;
        if prank.delegate && call.kind == CallKind::DelegateCall {
            call.target = self.store.account(prank.sender);
        }
        prank.is_broadcast.then_some(prank)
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
