//! The EVM's parts, put together, and the checkpoints of its frames.

use std::cell::LazyCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use revm::context_interface::cfg::GasParams;
use revm::interpreter::instructions::gas_table_spec;
use revm::interpreter::{GasTable, InstructionResult, Interpreter};
use revm::precompile::{PrecompileSpecId, Precompiles};
use revm::primitives::hardfork::SpecId;
use revm::state::AccountInfo;

use super::callbacks::Callbacks;
use super::closed::ClosedFunctions;
use super::engine::{Engine, InterpreterEngine};
use super::inspector::AttachedInspector;
use super::switches::Switches;
use crate::chain::cache::{KeccakCache, StaticCallCache};
use crate::chain::cheatcodes::{CHEATCODE_ADDRESS, CONSOLE_ADDRESS, Cheats};
use crate::chain::observers::Observers;
use crate::chain::outcome::Site;
use crate::chain::state::{
    ActiveFrame, Builtin, CellKind, CellStore, Checkpoint, CodeId, CodeTable, TxState,
};
use crate::config::{ChainSettings, EvmVersion};

/// The state to restore if a frame fails: the lengths of the journal and of the transaction's
/// lists.
#[derive(Clone, Copy)]
pub(crate) struct FrameCheckpoint {
    pub journal: Checkpoint,
    warmed: usize,
    logs: usize,
    created: usize,
    destroyed: usize,
    unrevertible: usize,
    interventions: usize,
    callbacks: usize,
}

pub(crate) struct Machine {
    pub store: CellStore,
    pub observers: Observers,
    pub active: ActiveFrame,
    pub codes: CodeTable,
    pub tx: TxState,
    /// The gas of the opcodes that were really executed, summed over all finished transactions.
    pub gas_executed: u64,
    /// The number of finished transactions that were [volatile](TxState::volatile).
    pub volatile_transactions: u64,
    pub cheats: Cheats,
    pub callbacks: Callbacks,
    /// Lazy, since the chains that confirm and trace failures never use it.
    pub keccak_cache: LazyCell<KeccakCache>,
    pub call_cache: StaticCallCache,
    /// Whether the caches and native code may be used.
    pub shortcuts: bool,
    /// The chain will run too few transactions for most native code to pay back.
    pub is_short_lived: bool,
    /// Transient storage is not cleared after a transaction.
    pub keeps_transient: bool,
    pub engine: Rc<dyn Engine>,
    pub inspector: Option<Box<AttachedInspector>>,
    pub settings: Arc<ChainSettings>,
    pub spec: SpecId,
    pub gas_params: GasParams,
    pub gas_table: &'static GasTable,
    /// Interpreters for reuse. Boxed, since each frame moves one out and back in.
    #[allow(clippy::vec_box)]
    pub idle_interpreters: Vec<Box<Interpreter>>,
    /// Where the running frame's last call failed, if it did.
    pub child_failure: Option<Site>,
    /// Backs the reference that `Host::load_account_info_skip_cold_load` returns.
    pub loaded_account: AccountInfo,
    pub interrupt: Arc<AtomicBool>,
    /// The code of the history contract (EIP-2935), if the chain serves it.
    pub history_code: Option<CodeId>,
    pub closed_functions: Option<Arc<ClosedFunctions>>,
    pub switches: Option<Arc<Switches>>,
}

impl Machine {
    pub fn new(settings: Arc<ChainSettings>, interrupt: Arc<AtomicBool>) -> Self {
        let (spec, gas_table) = rules(settings.evm_version);
        let gas_params = GasParams::new_spec(spec);
        let mut machine = Self {
            store: CellStore::new(interrupt.clone()),
            observers: Observers::new(),
            active: ActiveFrame::default(),
            codes: CodeTable::new(),
            tx: TxState::default(),
            gas_executed: 0,
            volatile_transactions: 0,
            cheats: Cheats::new(),
            callbacks: Callbacks::default(),
            keccak_cache: LazyCell::new(KeccakCache::new),
            call_cache: StaticCallCache::new(&gas_params, settings.memory_limit),
            shortcuts: true,
            is_short_lived: false,
            keeps_transient: false,
            engine: Rc::new(InterpreterEngine::default()),
            inspector: None,
            spec,
            gas_params,
            gas_table,
            idle_interpreters: Vec::new(),
            child_failure: None,
            loaded_account: AccountInfo::default(),
            interrupt,
            history_code: None,
            closed_functions: None,
            switches: None,
            settings,
        };
        let precompiles = Precompiles::new(PrecompileSpecId::from_spec_id(spec));
        let Self { store, codes, tx, cheats, settings, .. } = &mut machine;
        for (&address, precompile) in precompiles.inner().iter().sorted_by_key(|it| it.0) {
            let account = store.add_builtin(address, Builtin::Precompile(precompile));
            // Precompiles are always warm (EIP-2929).
            store.keep_warm(store.field(account, CellKind::Code));
        }
        if settings.cheatcodes.is_some() {
            store.add_builtin(CONSOLE_ADDRESS, Builtin::Console);
            let account = store.add_builtin(CHEATCODE_ADDRESS, Builtin::Cheatcodes);
            // Solidity refuses to call an account without code.
            codes.set_code(store, tx, account, &[0]);
            cheats.add_failure_slot(store, account);
        }
        machine.add_history();
        machine
    }

    #[inline]
    pub fn checkpoint(&self) -> FrameCheckpoint {
        FrameCheckpoint {
            journal: self.store.checkpoint(),
            warmed: self.store.warmed.len(),
            logs: self.tx.logs.len(),
            created: self.tx.created.len(),
            destroyed: self.tx.destroyed.len(),
            unrevertible: self.tx.unrevertible.len(),
            interventions: self.cheats.interventions().len(),
            callbacks: self.callbacks.records.len(),
        }
    }

    pub fn revert_to(&mut self, checkpoint: FrameCheckpoint) {
        self.store.checkpoint_revert(checkpoint.journal);
        self.store.revert_warmed(checkpoint.warmed);
        self.tx.created.truncate(checkpoint.created);
        self.tx.destroyed.truncate(checkpoint.destroyed);
        for emitted in &mut self.tx.logs[checkpoint.logs..] {
            emitted.reverted = true;
        }
        for record in &mut self.callbacks.records[checkpoint.callbacks..] {
            record.undone = true;
        }
        for &(cell, value) in &self.tx.unrevertible[checkpoint.unrevertible..] {
            self.store.write(cell, value);
        }
        if self.cheats.records_interventions() {
            self.cheat_context().note_revert(checkpoint.interventions, checkpoint.journal);
        }
    }

    /// The running frame's last branch.
    pub fn site(&self) -> Site {
        Site { code: self.codes[self.active.code].shape.hash, pc: self.observers.last_branch }
    }

    /// Fails if the run was interrupted. `unspent` is the gas given to a frame that has not begun.
    #[inline]
    pub fn check_interrupt(&mut self, unspent: u64) -> Result<(), InstructionResult> {
        if self.interrupt.load(Ordering::Relaxed) {
            return Err(self.tx.interrupt(unspent));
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
