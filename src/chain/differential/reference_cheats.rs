//! The cheatcodes that change state, as a revm inspector that shares no code with the chain's own.
//!
//! The inspector gives up on any other cheatcode, and on any cheatcode call that would revert,
//! since it does not know the chain's error messages.

use std::collections::BTreeMap;

use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::{SolInterface, SolValue, sol};
use revm::Inspector;
use revm::bytecode::Bytecode;
use revm::context::JournalTr;
use revm::context_interface::journaled_state::account::JournaledAccountTr;
use revm::database::InMemoryDB;
use revm::handler::MainnetContext;
use revm::interpreter::InstructionResult::{Return, Revert};
use revm::interpreter::{
    CallInputs, CallOutcome, CreateInputs, CreateOutcome, Gas, InstructionResult, InterpreterResult,
};
use revm::primitives::hardfork::SpecId;

pub use self::Vm::VmCalls as Cheat;
use super::cheat_calls::families;
use crate::chain::{CHEATCODE_ADDRESS, CONSOLE_ADDRESS};
use crate::config::CheatcodeRules;

sol! {
    interface Vm {
        function warp(uint256 value);
        function roll(uint256 value);
        function fee(uint256 value);
        function chainId(uint256 value);
        function coinbase(address account);
        function prevrandao(bytes32 value);
        function getBlockTimestamp();
        function getBlockNumber();
        function deal(address account, uint256 balance);
        function load(address account, bytes32 slot);
        function store(address account, bytes32 slot, bytes32 value);
        function etch(address account, bytes code);
        function getNonce(address account);
        function setNonceUnsafe(address account, uint64 nonce);
        function prank(address sender);
        function prank(address sender, address origin);
        function startPrank(address sender);
        function startPrank(address sender, address origin);
        function stopPrank();
        function mockCall(address callee, bytes data, bytes output);
        function mockCallRevert(address callee, bytes data, bytes output);
        function clearMockedCalls();
        function assume(bool condition);
        function selectFork(uint256 id);
        function makePersistent(address account);
        function snapshotState();
        function revertToState(uint256 id);
    }
}

type RevmContext<'a> = MainnetContext<&'a mut InMemoryDB>;
type Reply = (InstructionResult, Bytes);

#[derive(Clone, Copy)]
struct ReferencePrank {
    owner: Address,
    sender: Address,
    origin: Option<Address>,
    ongoing: bool,
    used: bool,
}

/// What the end of a call or creation needs from its start.
#[derive(Clone, Copy)]
struct OpenCall {
    origin: Address,
    unrevertible: usize,
    /// The callee is the cheatcode address or the console, which pranks pass over.
    is_builtin: bool,
}

#[derive(Clone, Default)]
pub struct ReferenceCheats {
    rules: CheatcodeRules,
    /// How many forks and snapshots exist.
    forks: usize,
    snapshots: usize,
    /// By the depth of the frame that started the prank.
    pranks: BTreeMap<usize, ReferencePrank>,
    /// By callee and start of the calldata.
    mocks: BTreeMap<(Address, Bytes), Reply>,
    open: Vec<OpenCall>,
    /// The writes of balances and nonces, which the revert of an inner frame does not undo.
    unrevertible: Vec<Cheat>,
    /// A cheatcode that replaces or copies the database. The inspector follows one only where it is
    /// the whole transaction, and leaves the work until after the commit.
    pub deferred: Option<Cheat>,
    pub gave_up: bool,
}

/// Works on an account without making it warm, as the chain's cheatcodes do.
fn with_account<T>(
    context: &mut RevmContext<'_>,
    address: Address,
    work: impl FnOnce(&mut dyn JournaledAccountTr) -> T,
) -> T {
    let mut account = context.journaled_state.load_account_mut(address).unwrap();
    let result = work(&mut account.data);
    if account.is_cold {
        account.data.unsafe_mark_cold();
    }
    result
}

fn write_field(context: &mut RevmContext<'_>, cheat: &Cheat) {
    match cheat {
        Cheat::deal(to) => with_account(context, to.account, |it| it.set_balance(to.balance)),
        Cheat::setNonceUnsafe(to) => with_account(context, to.account, |it| it.set_nonce(to.nonce)),
        _ => unreachable!("no other cheatcode writes an account's field"),
    }
}

impl ReferenceCheats {
    pub fn new(rules: CheatcodeRules, forks: usize) -> Self {
        Self { rules, forks, ..Self::default() }
    }

    /// The depth of the frame that makes the innermost open call.
    fn depth(&self) -> usize {
        self.open.len() - 1
    }

    fn cheat(
        &mut self,
        context: &mut RevmContext<'_>,
        caller: Address,
        data: &[u8],
    ) -> Option<Reply> {
        let word = |value: U256| Some((Return, value.abi_encode().into()));
        let is_plain = |context: &RevmContext<'_>, account| {
            account != CHEATCODE_ADDRESS
                && !context.journaled_state.precompile_addresses().contains(&account)
        };
        let is_transaction = self.depth() == 0;
        let cheat = Cheat::abi_decode(data).ok()?;
        match cheat.clone() {
            Cheat::warp(call) => context.block.timestamp = call.value,
            Cheat::roll(call) => context.block.number = call.value,
            Cheat::fee(call) => context.block.basefee = call.value.try_into().ok()?,
            Cheat::chainId(call) => context.cfg.chain_id = call.value.try_into().ok()?,
            Cheat::coinbase(call) => context.block.beneficiary = call.account,
            Cheat::prevrandao(call) if context.cfg.spec.is_enabled_in(SpecId::MERGE) => {
                context.block.prevrandao = Some(call.value);
            }
            Cheat::getBlockTimestamp(_) => return word(context.block.timestamp),
            Cheat::getBlockNumber(_) => return word(context.block.number),
            Cheat::deal(_) => self.keep(context, cheat),
            // revm refuses a sender whose nonce cannot rise.
            Cheat::setNonceUnsafe(call) if call.nonce < u64::MAX / 2 => self.keep(context, cheat),
            Cheat::getNonce(call) => {
                return word(U256::from(with_account(context, call.account, |it| it.nonce())));
            }
            Cheat::load(call) if is_plain(context, call.account) => {
                return word(with_account(context, call.account, |account| {
                    account.sload(call.slot.into(), false).unwrap().data.present_value
                }));
            }
            Cheat::store(call) if is_plain(context, call.account) => {
                with_account(context, call.account, |account| {
                    account.sstore(call.slot.into(), call.value.into(), false).unwrap();
                });
            }
            Cheat::etch(call) if is_plain(context, call.account) => {
                let code = Bytecode::new_raw_checked(call.code).ok()?;
                with_account(context, call.account, |it| it.set_code_and_hash_slow(code));
            }
            Cheat::prank_0(call) => self.prank(caller, call.sender, None, false)?,
            Cheat::prank_1(call) => self.prank(caller, call.sender, Some(call.origin), false)?,
            Cheat::startPrank_0(call) => self.prank(caller, call.sender, None, true)?,
            Cheat::startPrank_1(call) => {
                self.prank(caller, call.sender, Some(call.origin), true)?
            }
            Cheat::stopPrank(_) => drop(self.pranks.remove(&self.depth())),
            Cheat::mockCall(call) => {
                self.mock(context, call.callee, call.data, (Return, call.output));
            }
            Cheat::mockCallRevert(call) => {
                self.mock(context, call.callee, call.data, (Revert, call.output));
            }
            Cheat::clearMockedCalls(_) => self.mocks.clear(),
            Cheat::assume(call) if call.condition => {}
            Cheat::assume(_) => return Some((Revert, b"FOUNDRY::ASSUME".into())),
            Cheat::selectFork(call) if is_transaction && call.id < U256::from(self.forks) => {
                self.deferred = Some(cheat);
            }
            Cheat::makePersistent(_) if is_transaction => self.deferred = Some(cheat),
            Cheat::snapshotState(_) if is_transaction => {
                (self.deferred, self.snapshots) = (Some(cheat), self.snapshots + 1);
                return word(U256::from(self.snapshots - 1));
            }
            Cheat::revertToState(call) if is_transaction => {
                let exists = call.id < U256::from(self.snapshots);
                self.deferred = exists.then_some(cheat);
                return word(U256::from(exists));
            }
            _ => return None,
        }
        Some((Return, Bytes::new()))
    }

    fn keep(&mut self, context: &mut RevmContext<'_>, write: Cheat) {
        write_field(context, &write);
        self.unrevertible.push(write);
    }

    fn prank(
        &mut self,
        owner: Address,
        sender: Address,
        origin: Option<Address>,
        ongoing: bool,
    ) -> Option<()> {
        let earlier = self.pranks.range(..=self.depth()).next_back();
        let overlaps = earlier.is_some_and(|(_, it)| !it.used || it.ongoing != ongoing);
        let prank = ReferencePrank { owner, sender, origin, ongoing, used: false };
        self.pranks.insert(self.depth(), prank);
        (self.rules.pranks_may_overlap || !overlaps).then_some(())
    }

    fn mock(&mut self, context: &mut RevmContext<'_>, address: Address, data: Bytes, reply: Reply) {
        let mut callee = context.journaled_state.load_account_with_code_mut(address).unwrap().data;
        if callee.code().is_none_or(Bytecode::is_empty) {
            callee.set_code_and_hash_slow(Bytecode::new_legacy([0].into()));
        }
        self.mocks.insert((address, data), reply);
    }

    /// Opens a call or creation, and returns the account in whose name it is made.
    fn begin(
        &mut self,
        context: &mut RevmContext<'_>,
        caller: Address,
        is_builtin: bool,
    ) -> Address {
        let (origin, depth) = (context.tx.caller, self.open.len());
        self.open.push(OpenCall { origin, unrevertible: self.unrevertible.len(), is_builtin });
        let prank = self.pranks.get_mut(&depth).filter(|it| it.owner == caller && !is_builtin);
        let Some(prank) = prank else { return caller };
        prank.used = true;
        context.tx.caller = prank.origin.unwrap_or(origin);
        // revm takes for granted that a caller is in the journal, and is marked for the commit.
        with_account(context, prank.sender, |it| it.touch());
        prank.sender
    }

    fn end(&mut self, context: &mut RevmContext<'_>, result: &mut InterpreterResult) {
        let succeeded = result.is_ok();
        let (depth, open) = (self.depth(), self.open.pop().unwrap());
        context.tx.caller = open.origin;
        if !open.is_builtin {
            self.pranks.retain(|&at, prank| {
                (at != depth || prank.ongoing) && (at <= depth || !self.rules.pranks_end_with_frame)
            });
        }
        if !succeeded {
            // Whether such a write outlasts a Foundry transaction is checked against forge itself.
            self.gave_up |= depth > 0
                && !self.rules.keeps_reverted_account_writes
                && self.unrevertible.len() > open.unrevertible;
            self.unrevertible[open.unrevertible..].iter().for_each(|it| write_field(context, it));
        }
        if depth == 0 {
            self.unrevertible.clear();
            // An `SSTORE` after `store` can take back a refund that was never given, and revm would
            // read the negative sum as a huge one.
            result.gas.set_refund(result.gas.refunded().max(0));
        }
    }

    /// The reply of the mock with the longest pattern that fits.
    fn mocked(
        &mut self,
        context: &mut RevmContext<'_>,
        inputs: &CallInputs,
        data: &[u8],
    ) -> Option<Reply> {
        let mut mocks = self.mocks.iter();
        let (_, reply) = mocks.rfind(|((callee, start), _)| {
            *callee == inputs.bytecode_address && data.starts_with(start)
        })?;
        let (journal, value) = (&mut context.journaled_state, inputs.transfer_value());
        let checkpoint = journal.checkpoint();
        let unpaid = value
            .and_then(|wei| journal.transfer_loaded(inputs.caller, inputs.target_address, wei));
        let reply = unpaid.map_or_else(|| reply.clone(), |error| (error.into(), Bytes::new()));
        if reply.0.is_ok() {
            journal.checkpoint_commit();
        } else {
            journal.checkpoint_revert(checkpoint);
        }
        Some(reply)
    }
}

impl<'a> Inspector<RevmContext<'a>> for ReferenceCheats {
    fn call(
        &mut self,
        context: &mut RevmContext<'a>,
        inputs: &mut CallInputs,
    ) -> Option<CallOutcome> {
        if self.open.is_empty() {
            // revm has raised the sender's nonce, which a cheatcode could read or set.
            with_account(context, inputs.caller, |it| it.unsafe_set_nonce(it.nonce() - 1));
        }
        let is_cheatcode = inputs.bytecode_address == CHEATCODE_ADDRESS;
        let is_console = inputs.bytecode_address == CONSOLE_ADDRESS;
        inputs.caller = self.begin(context, inputs.caller, is_cheatcode || is_console);
        let data = inputs.input.bytes(context);
        let (result, output) = if is_cheatcode {
            let is_direct = inputs.target_address == CHEATCODE_ADDRESS;
            let reply = is_direct.then(|| self.cheat(context, inputs.caller, &data)).flatten();
            self.gave_up |= reply.is_none();
            reply?
        } else {
            self.mocked(context, inputs, &data)?
        };
        let result = InterpreterResult { result, output, gas: Gas::new(inputs.gas_limit) };
        Some(CallOutcome::new(result, inputs.return_memory_offset.clone()))
    }

    fn call_end(
        &mut self,
        context: &mut RevmContext<'a>,
        _: &CallInputs,
        outcome: &mut CallOutcome,
    ) {
        self.end(context, &mut outcome.result);
    }

    fn create(
        &mut self,
        context: &mut RevmContext<'a>,
        inputs: &mut CreateInputs,
    ) -> Option<CreateOutcome> {
        inputs.set_call(self.begin(context, inputs.caller(), false));
        None
    }

    fn create_end(
        &mut self,
        context: &mut RevmContext<'a>,
        _: &CreateInputs,
        outcome: &mut CreateOutcome,
    ) {
        self.end(context, &mut outcome.result);
    }
}

/// The signatures of the cheatcodes that the inspector follows.
pub fn followed() -> Vec<&'static str> {
    families().into_iter().flatten().filter(|it| Cheat::SIGNATURES.contains(it)).collect()
}

/// Whether the inspector follows this call only as a transaction of its own.
pub fn is_deferred(calldata: &[u8]) -> bool {
    matches!(
        Cheat::abi_decode(calldata),
        Ok(Cheat::selectFork(_)
            | Cheat::makePersistent(_)
            | Cheat::snapshotState(_)
            | Cheat::revertToState(_))
    )
}
