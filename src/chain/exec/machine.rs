//! Everything that running code can reach, and the account operations that opcodes and
//! cheatcodes share.

use std::cell::LazyCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use alloy_primitives::{Address, Bytes, Log, U256};
use revm::context_interface::cfg::GasParams;
use revm::interpreter::instructions::gas_table_spec;
use revm::interpreter::{GasTable, InstructionResult, Interpreter};
use revm::precompile::{Precompile, PrecompileSpecId, Precompiles};
use revm::primitives::hardfork::SpecId;
use revm::state::AccountInfo;

use super::engine::{Engine, InterpreterEngine};
use super::inspector::AttachedInspector;
use crate::chain::cache::keccak::KeccakCache;
use crate::chain::cache::static_call::StaticCallCache;
use crate::chain::cheatcodes::{CHEATCODE_ADDRESS, CONSOLE_ADDRESS, Cheats};
use crate::chain::observers::Observers;
use crate::chain::outcome::{FailedAssertion, Interrupted, Site, Wait};
use crate::chain::state::code::{CodeId, Codes};
use crate::chain::state::store::{AccountId, CellId, CellKind, JournaledState, Mark};
use crate::config::{ChainSettings, EvmVersion};

/// An account that is answered by Rust code.
#[derive(Clone, Copy)]
pub(crate) enum Builtin {
    Precompile(&'static Precompile),
    Cheatcodes,
    Console,
}

/// The frame that is running.
#[derive(Clone, Copy, Default)]
pub(crate) struct ActiveFrame {
    /// The owner of its storage.
    pub account: AccountId,
    pub code: CodeId,
    /// The number of frames that are open, this one included.
    pub depth: usize,
}

/// An event, which is kept when its frame reverts: it may hold the only reason for a failure.
#[derive(Clone, Debug)]
pub struct Emitted {
    /// The event.
    pub log: Log,
    /// Its frame or an enclosing one reverted.
    pub reverted: bool,
    /// The last branch before it.
    pub site: Site,
}

/// What a transaction gathers as it runs.
#[derive(Default)]
pub(crate) struct TxState {
    pub logs: Vec<Emitted>,
    pub log_bytes: usize,
    /// What counts toward the limit of effects so far.
    pub effects: u32,
    /// The gas used up to an interrupt, if running code met one.
    pub unfinished_work: Option<u64>,
    /// What the transaction was waiting for when an interrupt ended it.
    pub interrupted_wait: Option<Wait>,
    pub created: Vec<Address>,
    pub destroyed: Vec<Address>,
    /// The `Transient` and `AccountStatus` cells to clear at the end.
    pub transient: Vec<CellId>,
    /// Cheatcode writes that outlast the revert of an inner frame.
    pub sticky: Vec<(CellId, U256)>,
    /// The balances and nonces among those cells, in a Foundry project.
    pub cheated: Vec<CellId>,
    /// The gas that halts took without using it.
    pub burnt: u64,
    /// The gas charged for calls that the `STATICCALL` memo answered.
    pub recalled: u64,
    pub out_of_gas: bool,
    /// It asked the world outside the chain, so its result cannot be remembered.
    pub volatile: bool,
    /// The last assertion to revert, with its revert data.
    pub assertion: Option<(FailedAssertion, Bytes)>,
    /// An error that ends the run. Every open frame stops.
    pub fatal: Option<anyhow::Error>,
}

/// What a frame's revert goes back to.
#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    pub mark: Mark,
    pub warmed: usize,
    logs: usize,
    created: usize,
    destroyed: usize,
    sticky: usize,
}

pub(crate) struct Machine {
    pub store: JournaledState,
    pub observers: Observers,
    pub active: ActiveFrame,
    pub codes: Codes,
    pub tx: TxState,
    /// The gas of the opcodes that all finished transactions really ran.
    pub gas_executed: u64,
    /// The number of transactions that asked the world outside the chain.
    pub volatile_transactions: u64,
    pub cheats: Cheats,
    /// The chains that confirm and trace never need it.
    pub keccak_cache: LazyCell<KeccakCache>,
    pub call_cache: StaticCallCache,
    /// Whether memos and compiled code may be used.
    pub shortcuts: bool,
    pub engine: Rc<dyn Engine>,
    pub inspector: Option<Box<AttachedInspector>>,
    pub settings: Arc<ChainSettings>,
    pub spec: SpecId,
    pub gas_params: GasParams,
    pub gas_table: &'static GasTable,
    /// By account, for the first accounts of the store.
    builtins: Vec<Option<Builtin>>,
    /// Boxed, since one moves out and back in for each frame.
    #[allow(clippy::vec_box)]
    pub idle_interpreters: Vec<Box<Interpreter>>,
    /// The site of the running frame's last call, if that failed.
    pub child_failure: Option<Site>,
    /// The account that revm's instructions were last shown.
    pub shown_account: AccountInfo,
    pub interrupt: Arc<AtomicBool>,
}

impl Machine {
    pub fn new(settings: Arc<ChainSettings>, interrupt: Arc<AtomicBool>) -> Self {
        let (spec, gas_table) = rules(settings.evm_version);
        let mut machine = Self {
            store: JournaledState::new(),
            observers: Observers::new(),
            active: ActiveFrame::default(),
            codes: Codes::new(),
            tx: TxState::default(),
            gas_executed: 0,
            volatile_transactions: 0,
            cheats: Cheats::default(),
            keccak_cache: LazyCell::new(KeccakCache::new),
            call_cache: StaticCallCache::new(),
            shortcuts: true,
            engine: Rc::new(InterpreterEngine::default()),
            inspector: None,
            spec,
            gas_params: GasParams::new_spec(spec),
            gas_table,
            builtins: vec![None],
            idle_interpreters: Vec::new(),
            child_failure: None,
            shown_account: AccountInfo::default(),
            interrupt,
            settings,
        };
        let precompiles = Precompiles::new(PrecompileSpecId::from_spec_id(spec));
        let mut precompiles: Vec<_> = precompiles.inner().iter().collect();
        precompiles.sort_by_key(|(address, _)| **address);
        for (&address, precompile) in precompiles {
            let account = machine.add_builtin(address, Builtin::Precompile(precompile));
            machine.store.keep_warm(machine.store.field(account, CellKind::Code));
        }
        if machine.settings.cheatcodes.is_some() {
            machine.add_builtin(CONSOLE_ADDRESS, Builtin::Console);
            let account = machine.add_builtin(CHEATCODE_ADDRESS, Builtin::Cheatcodes);
            // Solidity refuses to call an account without code.
            machine.set_code(account, &[0]);
            machine.add_failure_slot(account);
        }
        machine
    }

    fn add_builtin(&mut self, address: Address, builtin: Builtin) -> AccountId {
        let account = self.store.account(address);
        debug_assert_eq!(account.0 as usize, self.builtins.len());
        self.builtins.push(Some(builtin));
        account
    }

    #[inline]
    pub fn builtin(&self, account: AccountId) -> Option<Builtin> {
        self.builtins.get(account.0 as usize).copied().flatten()
    }

    /// Reads an account's `Balance`, `Nonce`, `Code` or `AccountStatus`.
    #[inline]
    pub fn read_field(&mut self, account: AccountId, kind: CellKind) -> U256 {
        self.store.read(self.store.field(account, kind))
    }

    #[inline]
    pub fn write_field(&mut self, account: AccountId, kind: CellKind, value: U256) {
        self.store.write(self.store.field(account, kind), value);
    }

    /// Makes an account warm. Returns whether it was cold.
    #[inline]
    pub fn warm(&mut self, account: AccountId) -> bool {
        self.store.touch(self.store.field(account, CellKind::Code))
    }

    /// Reads an account's code, which makes it warm.
    #[inline]
    pub fn code_of(&mut self, account: AccountId) -> CodeId {
        let hash = self.read_field(account, CellKind::Code);
        self.codes.find_for(account.0 as usize, &hash, || self.store.remote_code(account))
    }

    pub fn set_code(&mut self, account: AccountId, code: &[u8]) {
        self.add_effects(code.len() / 32);
        let hash = self.codes.add(code);
        self.write_field(account, CellKind::Code, hash);
    }

    pub fn is_empty(&mut self, account: AccountId) -> bool {
        [CellKind::Code, CellKind::Nonce, CellKind::Balance]
            .into_iter()
            .all(|kind| self.read_field(account, kind).is_zero())
    }

    /// Writes a `Transient` or `AccountStatus` cell.
    pub fn write_transient(&mut self, cell: CellId, value: U256) {
        if self.store.peek(cell).is_zero() && !value.is_zero() {
            self.tx.transient.push(cell);
        }
        self.store.write(cell, value);
    }

    pub fn transfer(
        &mut self,
        from: AccountId,
        to: AccountId,
        value: U256,
    ) -> Result<(), InstructionResult> {
        let left = self.read_field(from, CellKind::Balance).checked_sub(value);
        self.write_field(from, CellKind::Balance, left.ok_or(InstructionResult::OutOfFunds)?);
        let sum = self.read_field(to, CellKind::Balance).checked_add(value);
        self.write_field(to, CellKind::Balance, sum.ok_or(InstructionResult::OverflowPayment)?);
        Ok(())
    }

    #[inline]
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            mark: self.store.mark(),
            warmed: self.store.warmed.len(),
            logs: self.tx.logs.len(),
            created: self.tx.created.len(),
            destroyed: self.tx.destroyed.len(),
            sticky: self.tx.sticky.len(),
        }
    }

    pub fn revert_to(&mut self, checkpoint: Checkpoint) {
        self.store.rewind(checkpoint.mark);
        self.store.cool(checkpoint.warmed);
        self.tx.created.truncate(checkpoint.created);
        self.tx.destroyed.truncate(checkpoint.destroyed);
        for emitted in &mut self.tx.logs[checkpoint.logs..] {
            emitted.reverted = true;
        }
        for &(cell, value) in &self.tx.sticky[checkpoint.sticky..] {
            self.store.write(cell, value);
        }
    }

    /// The running frame's last branch.
    pub fn site(&self) -> Site {
        Site { code: self.codes[self.active.code].shape.hash, pc: self.observers.last_branch }
    }

    /// Ends the run with `error`.
    #[cold]
    pub fn fail(&mut self, error: anyhow::Error) -> InstructionResult {
        self.tx.fatal.get_or_insert(error);
        InstructionResult::FatalExternalError
    }

    /// `unspent` is the gas set aside for a frame that has not begun.
    #[inline]
    pub fn check_interrupt(&mut self, unspent: u64) -> Result<(), InstructionResult> {
        if self.interrupt.load(Ordering::Relaxed) {
            self.tx.burnt += unspent;
            self.tx.unfinished_work = Some(0);
            return Err(self.fail(Interrupted.into()));
        }
        Ok(())
    }
}

pub(crate) fn rules(version: EvmVersion) -> (SpecId, &'static GasTable) {
    macro_rules! rules {
        ($spec:ident) => {
            (SpecId::$spec, &const { gas_table_spec(SpecId::$spec) })
        };
    }
    match version {
        EvmVersion::Homestead => rules!(HOMESTEAD),
        EvmVersion::TangerineWhistle => rules!(TANGERINE),
        EvmVersion::SpuriousDragon => rules!(SPURIOUS_DRAGON),
        EvmVersion::Byzantium => rules!(BYZANTIUM),
        EvmVersion::Petersburg => rules!(PETERSBURG),
        EvmVersion::Istanbul => rules!(ISTANBUL),
        EvmVersion::Berlin => rules!(BERLIN),
        EvmVersion::London => rules!(LONDON),
        EvmVersion::Paris => rules!(MERGE),
        EvmVersion::Shanghai => rules!(SHANGHAI),
        EvmVersion::Cancun => rules!(CANCUN),
        EvmVersion::Prague => rules!(PRAGUE),
        EvmVersion::Osaka => rules!(OSAKA),
    }
}
