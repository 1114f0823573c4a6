//! The disk cache of fetched state.
//!
//! A block's file only grows, by whole lines, so processes need no lock, and a line that a crash
//! cut short is fetched again.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;

use alloy_primitives::{Address, B256, Bytes, U64, U256, hex, keccak256};
use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::config::SecretUrl;
use crate::fs::{Mode, write_atomically};
use crate::secrets;

/// Raised when [`BlockHeader`] gains a field, so that pins saved without it are fetched again.
const PIN_VERSION: u32 = 2;

/// The fields of a block that we use, by their names in JSON-RPC.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct BlockHeader {
    pub number: U64,
    pub hash: B256,
    pub timestamp: U256,
    pub gas_limit: U256,
    pub miner: Option<Address>,
    pub base_fee_per_gas: Option<U256>,
    pub difficulty: Option<U256>,
    pub mix_hash: Option<B256>,
    pub state_root: Option<B256>,
    /// Only on Arbitrum.
    pub l1_block_number: Option<U64>,
}

/// The block that an endpoint gave for a number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PinnedBlock {
    pub chain_id: u64,
    pub header: BlockHeader,
}

impl PinnedBlock {
    /// Whether the chain is anvil's, Hardhat's, Ganache's or that of `geth --dev`, whose history
    /// changes with each start.
    pub fn is_development(&self) -> bool {
        matches!(self.chain_id, 1337 | 31337)
    }
}

/// A value of the remote chain at the pinned block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum RpcQuery {
    Balance(Address),
    Nonce(Address),
    /// Answered by the code's hash, or zero.
    Code(Address),
    Slot(Address, U256),
    StorageRoot(Address),
    BlockHash(u64),
    /// The price that the node suggested when it was first asked.
    GasPrice,
}

/// One line of a block's file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum CacheRecord {
    Answer(RpcQuery, U256),
    /// Code or a trie node, to which other records refer by its Keccak hash.
    Preimage(Bytes),
}

/// The file of an endpoint's pinned block. Its name is a short hash of the URL, which does not
/// reveal an API key. A password might be guessed from the hash, and so is left out of it.
pub(super) fn pin_path(folder: &Path, url: &SecretUrl, number: u64) -> PathBuf {
    let parsed = url::Url::parse(url.expose()).expect("it was parsed before");
    let hash =
        keccak256(format!("{PIN_VERSION} {} {number}", &parsed[url::Position::BeforeHost..]));
    folder.join("pins").join(hex::encode(&hash[..8])).with_extension("json")
}

pub(super) fn read_pin(path: &Path) -> Option<PinnedBlock> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub(super) fn write_pin(path: &Path, pin: &PinnedBlock) {
    write_in_folder(path, || write_atomically(path, &serde_json::to_vec(pin)?, Mode::Private));
}

/// The block's hash is in the name, since a number may name another block after a reorganization,
/// or on a development chain that was started anew.
pub(super) fn state_path(folder: &Path, pin: &PinnedBlock) -> PathBuf {
    let name = format!("{}-{}.jsonl", pin.header.number, hex::encode(&pin.header.hash[..6]));
    folder.join(pin.chain_id.to_string()).join(name)
}

pub(super) fn read_records(path: &Path) -> impl Iterator<Item = CacheRecord> {
    let lines = File::open(path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    lines.map_while(Result::ok).filter_map(|line| serde_json::from_slice(&line).ok())
}

pub(super) fn forget(path: &Path) {
    write_in_folder(path, || File::create(path).map(drop));
}

pub(super) fn append(path: &Path, record: &CacheRecord) {
    write_in_folder(path, || {
        // The line break comes first, to end whatever a crash left.
        let line = format!("\n{}", serde_json::to_string(record)?);
        // A contract may use a secret as a slot, and users keep this folder between CI runs.
        if secrets::redact(&line) != line {
            return Ok(());
        }
        File::options().create(true).append(true).open(path)?.write_all(line.as_bytes())
    });
}

/// A failed write only gives a warning, since the cache only saves time.
fn write_in_folder(path: &Path, write: impl FnOnce() -> io::Result<()>) {
    static WARNING: Once = Once::new();
    let folder = path.parent().expect("cache files are in a folder");
    if let Err(error) = fs::create_dir_all(folder).and_then(|()| write()) {
        WARNING.call_once(|| warn!("Cannot keep fetched state in {}: {error}", folder.display()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_that_is_a_secret_is_not_kept() {
        let key = "0x7d1b62d7a3c45e80f17d2b96c8e3a5417bd06e29f4c1738a5d92e6b04c7f3a55";
        secrets::register("SLOT", key);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("block.jsonl");
        for slot in [key.parse().unwrap(), U256::ONE] {
            append(&path, &CacheRecord::Answer(RpcQuery::Slot(Address::ZERO, slot), U256::ZERO));
        }
        let kept = Vec::from_iter(read_records(&path));
        assert!(matches!(kept[..], [CacheRecord::Answer(RpcQuery::Slot(_, U256::ONE), _)]));
    }
}
