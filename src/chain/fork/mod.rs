//! Fetches the state of a remote chain at one pinned block, over JSON-RPC.
//!
//! An [`RpcQuery`] enters a [`Remote`], and a word or a [`FetchError`] leaves: a failed request is
//! never taken for a zero. Answers are shared by all threads and cached on disk. No error or log
//! line holds a secret part of the endpoint's URL or headers.

mod cache;
mod client;
mod fetched;
mod history;
mod mined;
mod networks;
mod remote;
mod reply;
mod trie;

pub(super) use cache::RpcQuery;
pub(super) use client::{Client, FetchError, FetchResult};
pub(super) use history::{MinedLog, TransactionInBlock};
pub(super) use mined::MinedTransaction;
pub(super) use remote::Remote;
