//! Unaltered revm, under the chain's rules: no fees, and calls leave the sender's nonce alone.

use alloy_primitives::{Address, Bytes, Log, TxKind, U256};
use revm::bytecode::Bytecode;
use revm::context::result::{ExecutionResult, HaltReason};
use revm::context::{BlockEnv, CfgEnv, TxEnv};
use revm::database::InMemoryDB;
use revm::state::AccountInfo;
use revm::{Context, DatabaseCommit, ExecuteEvm, MainBuilder, MainContext};

use crate::chain::machine::rules;
use crate::chain::{Status, Transaction};
use crate::config::ChainSettings;

/// An account's state.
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
    /// Which of two broken rules halts a frame is no part of the EVM.
    pub fn new(status: Status, output: Bytes, gas_used: u64, logs: Vec<Log>) -> Self {
        let status = if matches!(status, Status::Halt(_)) { Status::Halt("") } else { status };
        Self { status, output, gas_used, logs }
    }
}

#[derive(Clone)]
pub struct Stock {
    database: InMemoryDB,
    rules: CfgEnv,
    pub block: BlockEnv,
}

impl Stock {
    pub fn new(settings: &ChainSettings, accounts: &[Account]) -> Self {
        let mut rules = CfgEnv::new_with_spec(rules(settings.evm_version).0);
        let limit = settings.code_size_limit.unwrap_or(usize::MAX);
        rules.limit_contract_code_size = Some(limit);
        rules.limit_contract_initcode_size = Some(limit.saturating_mul(2));
        rules.chain_id = settings.block.chain_id;
        rules.memory_limit = settings.memory_limit;
        rules.tx_gas_limit_cap = Some(u64::MAX);
        rules.tx_chain_id_check = false;
        rules.disable_nonce_check = true;
        rules.disable_block_gas_limit = true;
        rules.disable_eip3607 = true;
        rules.disable_base_fee = true;
        let block = BlockEnv {
            number: settings.block.number,
            beneficiary: settings.block.coinbase,
            timestamp: settings.block.timestamp,
            gas_limit: settings.block.gas_limit,
            basefee: settings.block.base_fee.to(),
            difficulty: settings.block.difficulty,
            prevrandao: Some(settings.block.prevrandao),
            ..BlockEnv::default()
        };
        let mut database = InMemoryDB::default();
        for account in accounts {
            let code = Bytecode::new_raw_checked(account.code.clone())
                .unwrap_or_else(|_| Bytecode::new_legacy(account.code.clone()));
            let info = AccountInfo::new(account.balance, account.nonce, code.hash_slow(), code);
            database.insert_account_info(account.address, info);
            for &(key, value) in &account.storage {
                database.insert_account_storage(account.address, key, value).unwrap();
            }
        }
        Self { database, rules, block }
    }

    /// Runs a transaction, unless a node would refuse it.
    pub fn run(&mut self, sent: &Transaction<'_>, creates: bool, keep: bool) -> Option<Receipt> {
        let transaction = TxEnv {
            caller: sent.from,
            kind: if creates { TxKind::Create } else { TxKind::Call(sent.to) },
            data: Bytes::copy_from_slice(sent.data),
            value: sent.value,
            gas_limit: sent.gas_limit,
            ..TxEnv::default()
        };
        let context = Context::mainnet().with_db(&mut self.database).with_cfg(self.rules.clone());
        let mut ended =
            context.with_block(&self.block).build_mainnet().transact(transaction).ok()?;
        if keep && ended.result.is_success() {
            ended.state.get_mut(&sent.from).unwrap().info.nonce -= u64::from(!creates);
            self.database.commit(ended.state);
        }
        let (status, logs) = match &ended.result {
            ExecutionResult::Success { logs, .. } => (Status::Success, logs.clone()),
            ExecutionResult::Revert { .. } => (Status::Revert, Vec::new()),
            ExecutionResult::Halt { reason, .. } => (halt_status(reason), Vec::new()),
        };
        let output = ended.result.output().cloned().unwrap_or_default();
        Some(Receipt::new(status, output, ended.result.tx_gas_used(), logs))
    }

    /// Each account that it has met, with each slot of it that it has met.
    pub fn accounts(&self) -> impl Iterator<Item = Account> {
        let cache = &self.database.cache;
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
        HaltReason::InvalidFEOpcode => Status::Invalid,
        HaltReason::OpcodeNotFound | HaltReason::NotActivated => Status::UnknownOpcode,
        _ => Status::Halt(""),
    }
}
