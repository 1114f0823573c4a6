//! The cheatcodes' own state, and how it follows reverts and snapshots.
//!
//! A transaction changes a working copy. If the copy differs at the end, it becomes a new version,
//! whose number is written to a cell. Reverting that cell therefore reverts the cheatcode state.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use alloy_primitives::map::{AddressMap, U256Map};
use alloy_primitives::{Address, B256, Log, U256};
use smallvec::SmallVec;

use super::CheatContext;
use super::artifacts::Artifacts;
use super::blobs::Blobs;
use super::block_hashes::BlockHashes;
use super::carried::Carried;
use super::delegations::Attachments;
use super::expectations::Expectations;
use super::file_lock::FileLock;
use super::gas::GasState;
use super::interventions::Intervention;
use super::mappings::{Mappings, Preimage};
use super::mocks::Mocks;
use super::multi_fork::Forks;
use super::pranks::Prank;
use super::recording::RecordedAccesses;
use super::serialization::JsonObjects;
use super::snapshots::Snapshots;
use super::state_diffs::StateDiffRecording;
use super::steps::{Hashes, StepRules};
use super::unknown::UnknownSelectors;
use crate::chain::outcome::FailedAssertion;
use crate::chain::state::{CellId, CellStore, Checkpoint, Env};
use crate::config::EvmVersion;

const VERSION_GROWTH: usize = 4;

/// The state that outlives a transaction. Fields behind an `Arc` compare by pointer first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct CheatState {
    /// At most one for each depth, the deepest last.
    pub(super) pranks: SmallVec<[Prank; 2]>,
    pub(super) attachments: Arc<Attachments>,
    pub(super) blobs: Arc<Blobs>,
    pub(super) block_hashes: Arc<BlockHashes>,
    pub(super) labels: Arc<AddressMap<String>>,
    /// The keys passed to `rememberKey`, with their addresses.
    pub(super) keys: Arc<Vec<(Address, U256)>>,
    pub(super) forks: Arc<Forks>,
    pub(super) mocks: Arc<Mocks>,
    pub(super) snapshots: Arc<Snapshots>,
    /// The variables that `setEnv` set.
    pub(super) variables: Arc<BTreeMap<String, String>>,
    pub(super) json_objects: Arc<JsonObjects>,
    /// `Some` while mappings are recorded.
    pub(super) mappings: Option<Arc<Mappings>>,
    /// `Some` while events are recorded: those that `getRecordedLogs` has not returned yet.
    pub(super) events: Option<Vec<Arc<[Log]>>>,
    pub(super) gas_price: Option<U256>,
    pub gas: GasState,
    /// The hardfork that `setEvmVersion` chose.
    pub evm_version: Option<EvmVersion>,
    pub(super) carried: Option<Arc<Carried>>,
    pub(super) step_rules: Option<Arc<StepRules>>,
    /// Some transaction called `record`, or `startStateDiffRecording`.
    pub(super) has_recorded: bool,
    pub(super) has_recorded_diffs: bool,
}

impl CheatState {
    /// Roughly the bytes of the parts that can grow with each call: snapshots and recordings.
    pub(crate) fn size(&self) -> usize {
        let events = self.events.iter().flatten().flat_map(|logs| logs.iter());
        let snapshots: usize = self.snapshots.saved.values().map(|it| it.cells.size()).sum();
        let carried = self.carried.as_ref().map_or(0, |it| it.size());
        snapshots
            + carried
            + events.map(|log| size_of::<Log>() + log.data.data.len()).sum::<usize>()
    }
}

/// The state that ends with the transaction, apart from what is [`Carried`].
#[derive(Default)]
pub(super) struct TxCheatState {
    pub accesses: Option<RecordedAccesses>,
    pub expectations: Option<Box<Expectations>>,
    pub state_diff: Option<Box<StateDiffRecording>>,
    pub hashes: Option<Box<Hashes>>,
    pub interventions: Vec<Intervention>,
    /// The callback of a storage hook is running.
    pub is_in_hook: bool,
    /// The number of the transaction's logs that the event recorder has already copied or skipped.
    pub logs_recorded: usize,
    /// What each account hashed while mappings were recorded.
    pub preimages: BTreeMap<(Address, B256), Preimage>,
    /// The size of the transaction's calldata, with which the memory begins.
    pub calldata_size: usize,
    /// The blob hashes that hold in place of the lasting ones.
    pub blob_hashes: Option<Vec<B256>>,
    /// A transaction from a node is running inside this one.
    pub runs_remote_transaction: bool,
    /// The timestamp and the block number that cheatcodes last set.
    pub clock: [Option<U256>; 2],
    /// The cell of the `random*` stream, and the last value drawn.
    pub last_draw: Option<(CellId, U256)>,
    /// Held from the first use of a file, if the project lets tests write any.
    pub file_lock: OnceCell<Option<FileLock>>,
    /// Where `readLine` goes on in each file.
    pub read_offsets: BTreeMap<PathBuf, u64>,
    /// The assertion that set the failure slot.
    pub slot_failure: Option<FailedAssertion>,
    /// The first failed assertion that did not revert, or that a console line reported.
    pub logged_failure: Option<FailedAssertion>,
    /// Roughly the memory that the working copy allocated, in units of one cell.
    pub growth: usize,
}

/// All that the cheatcodes of one chain keep.
#[derive(Default)]
pub(crate) struct Cheats {
    working: CheatState,
    /// The version that `working` began as.
    loaded: usize,
    /// `working` may differ from that version.
    touched: bool,
    versions: Vec<Arc<CheatState>>,
    /// The number of versions that `compact` keeps.
    base: usize,
    /// Roughly the memory of the versions added since `freeze`, in cells.
    pub growth: usize,
    pub(super) per_tx: TxCheatState,
    /// The `msg.sender` that `prankHere` gives to the frame that called it.
    pub new_sender: Option<Address>,
    /// The executor must call [`Self::record_access`] and [`Self::record_hash`].
    pub recording: bool,
    /// Some frames may be [stepped](super::steps).
    pub stepping: bool,
    /// See [`Self::enter_sandbox`].
    pub(super) is_sandboxed: bool,
    /// The failure slot, if cheatcodes are on.
    pub(super) failure_slot: Option<CellId>,
    pub(super) addresses_of_keys: U256Map<Address>,
    /// The harness's own contracts, if [`Intervention`]s are recorded.
    pub(super) own_contracts: Option<Arc<[Address]>>,
    pub artifacts: Artifacts,
    pub unknown_selectors: Arc<UnknownSelectors>,
    /// On a chain that started from an image: the values that the image overwrote, if a
    /// `vm.snapshotState` from before the image needs them.
    pub(super) pre_image_values: Option<Vec<(CellId, U256)>>,
}

impl Cheats {
    /// Lets other chains use files again, at the end of a transaction.
    #[inline]
    pub fn unlock_files(&mut self) {
        self.per_tx.file_lock.take();
    }

    pub fn new() -> Self {
        Self { versions: vec![Arc::default()], base: 1, ..Self::default() }
    }

    #[inline]
    pub fn state(&self) -> &CheatState {
        &self.working
    }

    #[inline]
    pub fn edit(&mut self) -> &mut CheatState {
        self.touched = true;
        &mut self.working
    }

    /// Whether the next call or creation may be altered or checked.
    #[inline]
    pub fn intercepts_calls(&self) -> bool {
        self.records_state_diff()
            || !self.working.pranks.is_empty()
            || self.mock_fingerprint() != 0
            || self.own_contracts.as_ref().is_some_and(|it| !it.is_empty())
            || self.has_expectations()
    }

    /// Whether the end of each call and creation must be checked.
    #[inline]
    pub fn has_expectations(&self) -> bool {
        self.per_tx.expectations.is_some()
    }

    #[inline]
    pub fn records_state_diff(&self) -> bool {
        self.per_tx.state_diff.is_some()
    }

    /// A hash of which calls are mocked; zero for none.
    #[inline]
    pub fn mock_fingerprint(&self) -> u64 {
        self.working.mocks.fingerprint
    }

    #[inline]
    pub(super) fn update_recording(&mut self) {
        let accesses = self.per_tx.accesses.as_ref().is_some_and(|it| !it.stopped);
        self.recording = accesses || self.working.mappings.is_some();
        self.stepping = self.records_state_diff() || self.working.step_rules.is_some();
    }

    /// Whether what happens inside the next call from `depth` may be altered or recorded.
    #[inline]
    pub fn affects_inner_frames(&self, depth: usize) -> bool {
        self.recording
            || self.stepping
            || self.has_expectations()
            || self.working.pranks.last().is_some_and(|prank| prank.depth > depth)
    }

    pub fn version(&self, number: U256) -> Arc<CheatState> {
        self.versions[number.to::<usize>()].clone()
    }

    /// The version that the chain starts from.
    pub fn frozen(&self) -> &CheatState {
        &self.versions[self.base - 1]
    }

    pub fn add_version(&mut self, state: Arc<CheatState>) -> U256 {
        self.growth += VERSION_GROWTH;
        self.versions.push(state);
        U256::from(self.versions.len() - 1)
    }

    /// Makes the present version the base. Call this before `store` is frozen, while its journal
    /// still leads back to the empty chain.
    pub fn freeze(&mut self, store: &CellStore) {
        let has_snapshots =
            !self.version(store.peek(Env::Cheats.cell())).snapshots.saved.is_empty();
        let needed = if has_snapshots { store.journal_since(Checkpoint::default()) } else { &[] };
        self.pre_image_values = Some(needed.to_vec());
        (self.base, self.growth) = (self.versions.len(), 0);
    }

    pub fn compact(&mut self) {
        self.versions.truncate(self.base);
        (self.touched, self.growth) = (true, 0);
    }
}

impl CheatContext<'_> {
    /// Loads the version that the store names into the working copy.
    #[inline]
    pub(crate) fn load_state(&mut self) {
        let version: usize = self.store.peek(Env::Cheats.cell()).to();
        let cheats = &mut *self.cheats;
        if cheats.touched || cheats.loaded != version {
            // Comparing first avoids contention between workers on shared reference counts.
            if cheats.working != *cheats.versions[version] {
                cheats.working = CheatState::clone(&cheats.versions[version]);
            }
            (cheats.loaded, cheats.touched) = (version, false);
            self.sync_fork_view();
        }
    }

    #[inline]
    pub(crate) fn begin_transaction(&mut self, calldata_size: usize) {
        self.store.touch(Env::Cheats.cell());
        self.load_state();
        let cheats = &mut *self.cheats;
        cheats.per_tx = TxCheatState { calldata_size, ..TxCheatState::default() };
        if cheats.working.carried.is_some() {
            cheats.resume_carried();
        }
        cheats.update_recording();
        if let Some(price) = cheats.working.gas_price {
            self.store.set_transaction_field(Env::GasPrice, price);
        }
    }

    /// Makes a changed working copy a new version, after a transaction whose effects are kept.
    #[inline]
    pub(crate) fn commit_state(&mut self) {
        if self.cheats.working.events.is_some() {
            self.cheats.record_logs(&self.tx.logs);
        }
        if !self.cheats.touched {
            return;
        }
        self.drop_ended_pranks();
        let cheats = &mut *self.cheats;
        cheats.touched = false;
        if cheats.working != *cheats.versions[cheats.loaded] {
            let version = cheats.add_version(Arc::new(cheats.working.clone()));
            cheats.loaded = version.to();
            cheats.growth += cheats.per_tx.growth;
            self.store.write(Env::Cheats.cell(), version);
        }
    }
}
