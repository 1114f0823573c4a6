//! Unaltered revm, under the chain's rules: no fees, and calls leave the sender's nonce alone.
//! Each fork is a database that holds the whole remote state.

use std::collections::BTreeSet;
use std::rc::Rc;

use alloy_primitives::{Address, Bytes, Log, TxKind, U256};
use revm::bytecode::Bytecode;
use revm::context::result::{ExecutionResult, HaltReason};
use revm::context::{BlockEnv, CfgEnv, TxEnv};
use revm::database::InMemoryDB;
use revm::precompile::{PrecompileSpecId, Precompiles};
use revm::state::AccountInfo;
use revm::{Context, DatabaseCommit, ExecuteEvm, InspectEvm, MainBuilder, MainContext};

use super::node::MockChain;
use super::reference_cheats::{Cheat, ReferenceCheats};
use crate::chain::exec::TxMode;
use crate::chain::exec::machine::rules;
use crate::chain::{CHEATCODE_ADDRESS, Status, Transaction};
use crate::config::{Block, ChainSettings};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub address: Address,
    pub balance: U256,
    pub nonce: u64,
    pub code: Bytes,
    pub storage: Vec<(U256, U256)>,
}

/// What a node shows of a transaction.
#[derive(Clone, Debug, PartialEq)]
pub struct Receipt {
    pub status: Status,
    pub output: Bytes,
    pub gas_used: u64,
    pub logs: Vec<Log>,
}

impl Receipt {
    /// The EVM does not specify which of two broken rules halts a frame, so the reason is dropped.
    pub fn new(status: Status, output: Bytes, gas_used: u64, logs: Vec<Log>) -> Self {
        let status = if matches!(status, Status::Halt(_)) { Status::Halt("") } else { status };
        Self { status, output, gas_used, logs }
    }
}

/// What revm makes of a transaction.
pub enum Expected {
    Receipt(Receipt),
    /// A node would refuse the transaction.
    Invalid,
    /// The transaction used a cheatcode that the inspector does not follow, and was not kept.
    Unknown,
}

#[derive(Clone)]
struct Fork {
    database: InMemoryDB,
    /// The block that the fork began with, with the number and time at which it was last left.
    block: Block,
}

/// All that `vm.snapshotState` saves.
#[derive(Clone)]
struct State {
    forks: Vec<Fork>,
    active: usize,
    block: Block,
    persistent: BTreeSet<Address>,
}

#[derive(Clone)]
pub struct Reference {
    state: State,
    rules: CfgEnv,
    /// With cheatcodes off, revm runs without an inspector.
    cheats: Option<ReferenceCheats>,
    snapshots: Vec<Rc<State>>,
}

impl Fork {
    fn new(mock_chain: &MockChain) -> Self {
        let mut fork = Self { database: InMemoryDB::default(), block: mock_chain.block };
        for number in 0..=mock_chain.block.number.to() {
            let hash = mock_chain.block_hash(number);
            fork.database.cache.block_hashes.insert(U256::from(number), hash);
        }
        mock_chain.accounts.iter().for_each(|account| fork.insert(account));
        fork
    }

    fn insert(&mut self, account: &Account) {
        let code = Bytecode::new_raw_checked(account.code.clone())
            .unwrap_or_else(|_| Bytecode::new_legacy(account.code.clone()));
        let info = AccountInfo::new(account.balance, account.nonce, code.hash_slow(), code);
        self.database.insert_account_info(account.address, info);
        for &(key, value) in &account.storage {
            self.database.insert_account_storage(account.address, key, value).unwrap();
        }
    }
}

impl State {
    /// As forge does it: the persistent accounts are copied at each switch.
    fn select(&mut self, id: usize) {
        let Ok([left, entered]) = self.forks.get_disjoint_mut([self.active, id]) else { return };
        let (from, to) = (&left.database.cache, &mut entered.database.cache);
        to.contracts.extend(from.contracts.clone());
        for address in &self.persistent {
            to.accounts.insert(*address, from.accounts.get(address).cloned().unwrap_or_default());
        }
        (left.block.number, left.block.timestamp) = (self.block.number, self.block.timestamp);
        (self.active, self.block) = (id, entered.block);
    }
}

impl Reference {
    /// Starts on the first of `forks`, if there is one. The `local` accounts are persistent.
    pub fn new(settings: &ChainSettings, local: &[Account], forks: &[MockChain]) -> Self {
        let mut rules = CfgEnv::new_with_spec(rules(settings.evm_version).0);
        let limit = settings.code_size_limit.unwrap_or(usize::MAX);
        rules.limit_contract_code_size = Some(limit);
        rules.limit_contract_initcode_size = Some(limit.saturating_mul(2));
        rules.memory_limit = settings.memory_limit;
        rules.tx_gas_limit_cap = Some(u64::MAX);
        rules.tx_chain_id_check = false;
        rules.disable_nonce_check = true;
        rules.disable_block_gas_limit = true;
        rules.disable_eip3607 = true;
        rules.disable_base_fee = true;
        let cheats =
            settings.cheatcodes.as_ref().map(|it| ReferenceCheats::new(it.rules, forks.len()));
        let mut forks = Vec::from_iter(forks.iter().map(Fork::new));
        if forks.is_empty() {
            forks.push(Fork { database: InMemoryDB::default(), block: settings.block });
        }
        local.iter().for_each(|account| forks[0].insert(account));
        if cheats.is_some() {
            let (address, code) = (CHEATCODE_ADDRESS, [0].into());
            forks[0].insert(&Account { address, code, ..Account::default() });
        }
        let precompiles = Precompiles::new(PrecompileSpecId::from_spec_id(rules.spec)).addresses();
        let persistent = local.iter().map(|it| &it.address).chain(precompiles);
        let persistent = persistent.copied().chain([CHEATCODE_ADDRESS]).collect();
        let state = State { block: forks[0].block, forks, active: 0, persistent };
        Self { state, rules, cheats, snapshots: Vec::new() }
    }

    pub fn advance(&mut self, seconds: u64, blocks: u64) {
        let block = &mut self.state.block;
        block.timestamp = block.timestamp.saturating_add(U256::from(seconds));
        block.number = block.number.saturating_add(U256::from(blocks));
    }

    pub fn run(&mut self, sent: &Transaction<'_>, mode: TxMode) -> Expected {
        let creates = matches!(mode, TxMode::Deploy(_));
        let transaction = TxEnv {
            caller: sent.from,
            kind: if creates { TxKind::Create } else { TxKind::Call(sent.to) },
            data: Bytes::copy_from_slice(sent.data),
            value: sent.value,
            gas_limit: sent.gas_limit,
            ..TxEnv::default()
        };
        let State { forks, active, block, .. } = &mut self.state;
        let database = &mut forks[*active].database;
        let mut rules = self.rules.clone();
        rules.chain_id = block.chain_id;
        let context = Context::mainnet().with_db(&mut *database).with_cfg(rules);
        let context = context.with_block(BlockEnv {
            number: block.number,
            beneficiary: block.coinbase,
            timestamp: block.timestamp,
            gas_limit: block.gas_limit,
            basefee: block.base_fee.to(),
            difficulty: block.difficulty,
            prevrandao: Some(block.prevrandao),
            ..BlockEnv::default()
        });
        let mut evm = context.build_mainnet_with_inspector(self.cheats.clone().unwrap_or_default());
        let ended = match self.cheats {
            Some(_) => evm.inspect_tx(transaction),
            None => evm.transact(transaction),
        };
        let Ok(mut ended) = ended else { return Expected::Invalid };
        let (mut cheats, env, chain_id) = (evm.inspector, evm.ctx.block, evm.ctx.cfg.chain_id);
        if cheats.gave_up {
            return Expected::Unknown;
        }
        if mode != TxMode::Query && ended.result.is_success() {
            if self.cheats.is_none() {
                ended.state.get_mut(&sent.from).unwrap().info.nonce -= u64::from(!creates);
            }
            database.commit(ended.state);
            (block.number, block.timestamp, block.chain_id) = (env.number, env.timestamp, chain_id);
            (block.coinbase, block.base_fee) = (env.beneficiary, U256::from(env.basefee));
            block.prevrandao = env.prevrandao.unwrap();
            match cheats.deferred.take() {
                Some(Cheat::selectFork(call)) => self.state.select(call.id.to()),
                Some(Cheat::makePersistent(call)) => _ = self.state.persistent.insert(call.account),
                Some(Cheat::snapshotState(_)) => self.snapshots.push(self.state.clone().into()),
                Some(Cheat::revertToState(call)) => {
                    self.state = State::clone(&self.snapshots[call.id.to::<usize>()]);
                }
                _ => {}
            }
            self.cheats = self.cheats.take().and(Some(cheats));
        }
        let (status, logs) = match &ended.result {
            ExecutionResult::Success { logs, .. } => (Status::Success, logs.clone()),
            ExecutionResult::Revert { .. } => (Status::Revert, Vec::new()),
            ExecutionResult::Halt { reason, .. } => (halt_status(reason), Vec::new()),
        };
        let output = ended.result.output().cloned().unwrap_or_default();
        Expected::Receipt(Receipt::new(status, output, ended.result.tx_gas_used(), logs))
    }

    /// Each account of the active fork that revm has met, with each slot that it has met.
    pub fn accounts(&self) -> impl Iterator<Item = Account> {
        let cache = &self.state.forks[self.state.active].database.cache;
        cache.accounts.iter().map(|(&address, account)| Account {
            address,
            balance: account.info.balance,
            nonce: account.info.nonce,
            code: cache.contracts[&account.info.code_hash].original_bytes(),
            storage: account.storage.iter().map(|(&key, &value)| (key, value)).collect(),
        })
    }
}

fn halt_status(reason: &HaltReason) -> Status {
    match reason {
        HaltReason::OutOfGas(_) => Status::OutOfGas,
        // Only under a prank can a valid transaction lack the funds to start.
        HaltReason::OutOfFunds => Status::Revert,
        HaltReason::InvalidFEOpcode => Status::Invalid,
        HaltReason::OpcodeNotFound | HaltReason::NotActivated => Status::UnknownOpcode,
        _ => Status::Halt(""),
    }
}
