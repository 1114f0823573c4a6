//! One block of a remote chain, with what has been fetched of it. All threads share one `Remote`.

use std::hash::{BuildHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Once, OnceLock};

use alloy_primitives::map::AddressSet;
use alloy_primitives::{Address, B256, Bytes, U64, U256, keccak256};
use anyhow::Result;
use parking_lot::{Mutex, MutexGuard, RwLock};
use serde::Deserialize;
use serde_json::json;
use tracing::info;

use super::cache::{self, CacheRecord, PinnedBlock, RpcQuery};
use super::client::{Client, FetchError, FetchResult, POLL, check_interrupt};
use super::fetched::FetchedState;
use super::mined::MinedTransaction;
use super::{networks, trie};
use crate::config::{Block, ForkSettings};

const QUERY_LOCKS: usize = 64;
/// After this many useless proofs in a row, the endpoint is taken to have none for this block.
const MAX_FAILED_PROOFS: u32 = 3;
/// Longer proofs mean tens of thousands of slots, too many for proofs ever to cover.
const MAX_PROOF_NODES: usize = 5;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AccountProof {
    account_proof: Vec<Bytes>,
    storage_proof: [SlotProof; 1],
}

#[derive(Deserialize)]
struct SlotProof {
    proof: Vec<Bytes>,
}

/// Remotes last as long as the process, so that "the newest block" is the same one for every
/// worker, suite and replay. Each is listed with the block that was asked for.
static OPENED: Mutex<Vec<(Option<u64>, &'static Remote)>> = Mutex::new(Vec::new());

#[derive(derive_more::Debug)]
#[debug("block {} of chain {}", pin.header.number, pin.chain_id)]
pub(crate) struct Remote {
    pub client: &'static Client,
    cache: PathBuf,
    pin: PinnedBlock,
    pin_path: PathBuf,
    state_path: PathBuf,
    /// The endpoint has shown in this run that it has the pinned block.
    confirmed: AtomicBool,
    fetched: RwLock<FetchedState>,
    failed_proofs: AtomicU32,
    too_large_for_proofs: Mutex<AddressSet>,
    /// The addresses at which any chain of this process has deployed a contract.
    deployed: RwLock<AddressSet>,
    /// Those of the pinned block, once they have been fetched.
    pub(super) transactions: OnceLock<Arc<[MinedTransaction]>>,
    /// The log has named the block.
    announced: Once,
    /// Workers with the same query wait on one lock, so that only the first sends a request.
    query_locks: [Mutex<()>; QUERY_LOCKS],
}

impl Remote {
    pub fn open(
        fork: &ForkSettings,
        cache: &Path,
        interrupt: &AtomicBool,
    ) -> Result<&'static Self> {
        let client = Client::shared(&fork.url, &fork.options)?;
        let remote = Self::at(client, fork.block, cache, interrupt)?;
        remote.announced.call_once(|| {
            let (chain, number) = (remote.pin.chain_id, remote.number());
            info!("Forking chain {chain} at block {number} from {}", fork.url);
        });
        Ok(remote)
    }

    /// A block of an endpoint's chain; the newest if `None`.
    pub fn at(
        client: &'static Client,
        block: Option<u64>,
        cache: &Path,
        interrupt: &AtomicBool,
    ) -> FetchResult<&'static Self> {
        let mut opened = lock(&OPENED, interrupt)?;
        let is_same = |it: &Self| std::ptr::eq(it.client, client) && it.cache == cache;
        if let Some(&(_, remote)) = opened.iter().find(|it| it.0 == block && is_same(it.1)) {
            return Ok(remote);
        }
        let url = &client.url;
        let saved = block.and_then(|it| cache::read_pin(&cache::pin_path(cache, url, it)));
        // A development chain's state can change without a new block, as with `anvil_setStorageAt`,
        // so the block that an earlier run pinned there is used only if the node does not answer.
        let is_live = saved.as_ref().is_some_and(PinnedBlock::is_development)
            && client.attempt::<U64>("eth_chainId", &json!([]), interrupt)?.is_ok();
        let saved = saved.filter(|_| !is_live);
        let confirmed = saved.is_none();
        let pin = saved.map_or_else(|| client.fetch_pin(block, interrupt), Ok)?;
        let pin_path = cache::pin_path(cache, url, pin.header.number.to());
        if confirmed {
            cache::write_pin(&pin_path, &pin);
        }
        let remote = Box::leak(Box::new(Self {
            client,
            cache: cache.to_owned(),
            state_path: cache::state_path(cache, &pin),
            pin,
            pin_path,
            confirmed: confirmed.into(),
            fetched: RwLock::default(),
            failed_proofs: AtomicU32::new(0),
            too_large_for_proofs: Mutex::default(),
            deployed: RwLock::default(),
            transactions: OnceLock::new(),
            announced: Once::new(),
            query_locks: [const { Mutex::new(()) }; QUERY_LOCKS],
        }));
        // The newest block may be that of a development node which has forked a public chain.
        if confirmed && (block.is_none() || remote.pin.is_development()) {
            cache::forget(&remote.state_path);
        }
        cache::read_records(&remote.state_path)
            .for_each(|record| remote.fetched.get_mut().insert(record));
        opened.push((block, remote));
        Ok(remote)
    }

    /// The number by which the node knows the pinned block. On Arbitrum, `NUMBER` returns another.
    pub fn number(&self) -> u64 {
        self.pin.header.number.to()
    }

    pub(super) fn hash(&self) -> B256 {
        self.pin.header.hash
    }

    /// What block opcodes return at the pinned block, with `chain_id` in place of the node's.
    pub fn block(&self, chain_id: Option<u64>) -> Block {
        let chain_id = chain_id.unwrap_or(self.pin.chain_id);
        Block { chain_id, ..networks::block(self.pin.chain_id, &self.pin.header) }
    }

    /// The address and code that stand for a precompile of this chain, if it has one.
    pub fn system_contract(&self) -> Option<(Address, Bytes)> {
        networks::system_contract(self.pin.chain_id, self.number())
    }

    /// Notes a local deployment at an address. A contract can be created only where there is no
    /// storage (EIP-7610), so the address's slots need no requests from now on. Returns false, and
    /// notes nothing, if the address is known to have storage.
    pub fn note_deployment(&self, address: Address) -> bool {
        let is_empty = !self.fetched.read().has_storage(address);
        self.deployed.write().extend(is_empty.then_some(address));
        is_empty
    }

    pub fn has_deployment(&self, address: Address) -> bool {
        self.deployed.read().contains(&address)
    }

    /// The code with a hash that an [`RpcQuery::Code`] returned.
    pub fn code(&self, hash: &U256) -> Bytes {
        self.fetched.read().preimages[hash].clone()
    }

    /// An account's balance, nonce and code hash.
    pub fn account(&self, address: Address, interrupt: &AtomicBool) -> FetchResult<[U256; 3]> {
        let queries = [RpcQuery::Balance, RpcQuery::Nonce, RpcQuery::Code].map(|of| of(address));
        let known = {
            let fetched = self.fetched.read();
            queries.map(|query| fetched.answer(query))
        };
        if let [Some(balance), Some(nonce), Some(code)] = known {
            return Ok([balance, nonce, code]);
        }
        self.confirm(interrupt)?;
        // Three parallel requests, since not every endpoint accepts batches.
        let [balance, nonce, code] = std::thread::scope(|scope| {
            let asking = queries.map(|it| scope.spawn(move || self.answer(it, interrupt)));
            asking.map(|thread| thread.join().expect("asking does not panic"))
        });
        Ok([balance?, nonce?, code?])
    }

    pub fn answer(&self, query: RpcQuery, interrupt: &AtomicBool) -> FetchResult<U256> {
        let known = || self.fetched.read().answer(query);
        if let Some(answer) = known() {
            return Ok(answer);
        }
        let index = foldhash::fast::FixedState::default().hash_one(query) as usize % QUERY_LOCKS;
        let _turn = lock(&self.query_locks[index], interrupt)?;
        if let Some(answer) = known() {
            return Ok(answer);
        }
        self.confirm(interrupt)?;
        if let RpcQuery::Slot(address, key) = query
            && self.proofs_may_pay(address)
        {
            self.fetch_proof(address, key, interrupt)?;
            if let Some(answer) = known() {
                self.failed_proofs.store(0, Ordering::Relaxed);
                return Ok(answer);
            }
            self.failed_proofs.fetch_add(1, Ordering::Relaxed);
        }
        let answer = self.fetch(query, interrupt)?;
        self.keep(CacheRecord::Answer(query, answer));
        Ok(answer)
    }

    fn fetch(&self, query: RpcQuery, interrupt: &AtomicBool) -> FetchResult<U256> {
        let block = self.pin.header.number;
        let word = |method, params| self.client.request(method, &params, interrupt);
        match query {
            RpcQuery::Balance(address) => word("eth_getBalance", json!([address, block])),
            RpcQuery::Nonce(address) => word("eth_getTransactionCount", json!([address, block])),
            RpcQuery::Slot(address, key) => word("eth_getStorageAt", json!([address, key, block])),
            RpcQuery::BlockHash(number) => {
                Ok(self.client.fetch_header(Some(number), interrupt)?.hash.into())
            }
            RpcQuery::GasPrice => word("eth_gasPrice", json!([])),
            RpcQuery::Code(address) => {
                let code = match self.system_contract() {
                    Some((at, code)) if at == address => code,
                    _ => self.client.request("eth_getCode", &json!([address, block]), interrupt)?,
                };
                Ok(if code.is_empty() { U256::ZERO } else { self.keep_preimage(code) })
            }
            RpcQuery::StorageRoot(_) => unreachable!("roots come with proofs"),
        }
    }

    fn proofs_may_pay(&self, address: Address) -> bool {
        self.failed_proofs.load(Ordering::Relaxed) < MAX_FAILED_PROOFS
            && self.fetched.read().has_many_empty_slots(address)
            && !self.too_large_for_proofs.lock().contains(&address)
    }

    /// Caches the trie nodes on the path to a slot (EIP-1186), if the endpoint gives them at once.
    fn fetch_proof(&self, address: Address, key: U256, interrupt: &AtomicBool) -> FetchResult {
        let params = json!([address, [B256::from(key)], self.pin.header.number]);
        let Ok(AccountProof { account_proof, storage_proof: [SlotProof { proof }] }) =
            self.client.attempt("eth_getProof", &params, interrupt)?
        else {
            return Ok(());
        };
        if proof.len() > MAX_PROOF_NODES {
            self.too_large_for_proofs.lock().insert(address);
        }
        for node in account_proof.into_iter().chain(proof) {
            self.keep_preimage(node);
        }
        let (query, fetched) = (RpcQuery::StorageRoot(address), self.fetched.read());
        let state = self.pin.header.state_root.filter(|_| fetched.answer(query).is_none());
        let root = state.and_then(|state| trie::storage_root(&fetched.preimages, state, address));
        drop(fetched);
        if let Some(root) = root {
            self.keep(CacheRecord::Answer(query, root));
        }
        Ok(())
    }

    fn keep_preimage(&self, bytes: Bytes) -> U256 {
        let hash = keccak256(&bytes).into();
        if !self.fetched.read().preimages.contains_key(&hash) {
            self.keep(CacheRecord::Preimage(bytes));
        }
        hash
    }

    fn keep(&self, record: CacheRecord) {
        cache::append(&self.state_path, &record);
        self.fetched.write().insert(record);
    }

    /// Checks once that the endpoint still has the pinned block, so that the state of another chain
    /// cannot enter the cache.
    fn confirm(&self, interrupt: &AtomicBool) -> FetchResult {
        if self.confirmed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let number = self.pin.header.number;
        let pin = self.client.fetch_pin(Some(number.to()), interrupt)?;
        if (pin.chain_id, pin.header.hash) != (self.pin.chain_id, self.pin.header.hash) {
            cache::write_pin(&self.pin_path, &pin);
            return Err(FetchError::Error(format!(
                "block {number} of {} is no longer the one that was cached; run again to use the \
                 new one",
                self.client.url
            )));
        }
        self.confirmed.store(true, Ordering::Relaxed);
        Ok(())
    }
}

/// Waits for a lock whose holder may be waiting for the network.
fn lock<'a, T>(mutex: &'a Mutex<T>, interrupt: &AtomicBool) -> FetchResult<MutexGuard<'a, T>> {
    loop {
        if let Some(guard) = mutex.try_lock_for(POLL) {
            return Ok(guard);
        }
        check_interrupt(interrupt)?;
    }
}

impl PartialEq for Remote {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Remote {}

impl Hash for Remote {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
