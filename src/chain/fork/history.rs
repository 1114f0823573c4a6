//! Asks an endpoint about its chain's past: transactions, events and headers. No answer is cached
//! on disk.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::{Address, B256, Bytes, U64, U256};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Client, FetchError, FetchResult};
use super::mined::{MinedTransaction, encode_header};
use super::remote::Remote;
use super::reply;

/// A transaction, with the block that holds it.
pub(crate) struct TransactionInBlock {
    /// The chain after that block.
    pub block: &'static Remote,
    transactions: Arc<[MinedTransaction]>,
    index: usize,
}

impl TransactionInBlock {
    pub fn transaction(&self) -> &MinedTransaction {
        &self.transactions[self.index]
    }

    /// The transactions that come before it in the block.
    pub fn earlier(&self) -> &[MinedTransaction] {
        &self.transactions[..self.index]
    }
}

/// An event in a block.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MinedLog {
    pub address: Address,
    pub topics: Vec<B256>,
    pub data: Bytes,
    pub block_hash: Option<B256>,
    pub block_number: Option<U64>,
    pub transaction_hash: Option<B256>,
    pub transaction_index: Option<U64>,
    pub log_index: Option<U256>,
    pub removed: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Inclusion {
    block_number: Option<U64>,
}

#[derive(Deserialize)]
struct FullBlock {
    transactions: Arc<[MinedTransaction]>,
}

impl Client {
    /// Finds a mined transaction. `cache` is the folder for the state of its block.
    pub fn find_transaction(
        &'static self,
        hash: B256,
        cache: &Path,
        interrupt: &AtomicBool,
    ) -> FetchResult<TransactionInBlock> {
        let absent = || {
            FetchError::Error(format!(
                "{} has no mined transaction {hash}; check the hash and the chain, and that the \
                 node keeps old transactions",
                self.url
            ))
        };
        let mut number = self.blocks_of_transactions.lock().get(&hash).copied();
        if number.is_none() {
            let found: Option<Inclusion> =
                self.request("eth_getTransactionByHash", &json!([hash]), interrupt)?;
            number = found.and_then(|it| it.block_number).map(|it| it.to());
            self.blocks_of_transactions.lock().extend(number.map(|number| (hash, number)));
        }
        let block = Remote::at(self, Some(number.ok_or_else(absent)?), cache, interrupt)?;
        if block.transactions.get().is_none() {
            let full: Option<FullBlock> =
                self.request("eth_getBlockByHash", &json!([block.hash(), true]), interrupt)?;
            // Of several workers that have asked at once, the first one's answer stays.
            _ = block.transactions.set(full.ok_or_else(absent)?.transactions);
        }
        let transactions = block.transactions.wait().clone();
        let index = transactions.iter().position(|it| it.hash == hash).ok_or_else(absent)?;
        Ok(TransactionInBlock { block, transactions, index })
    }

    /// The events of `address` in a range of blocks that begin with these topics.
    pub fn logs(
        &'static self,
        [from, to]: [u64; 2],
        address: Address,
        topics: &[B256],
        interrupt: &AtomicBool,
    ) -> FetchResult<Vec<MinedLog>> {
        let [from, to] = [from, to].map(U64::from);
        let filter =
            json!({"fromBlock": from, "toBlock": to, "address": address, "topics": topics});
        self.request_with("eth_getLogs", &json!([filter]), interrupt, reply::decode_any)
    }

    /// The RLP encoding of a block's header; `None` if the chain has no such block.
    pub fn raw_header(
        &'static self,
        number: u64,
        interrupt: &AtomicBool,
    ) -> FetchResult<Option<Bytes>> {
        let params = json!([U64::from(number), false]);
        let block: Option<Value> = self.request("eth_getBlockByNumber", &params, interrupt)?;
        block.as_ref().map(encode_header).transpose().map_err(|field| {
            FetchError::Error(format!("block {number} of {} has no valid `{field}`", self.url))
        })
    }
}
