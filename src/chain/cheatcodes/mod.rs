//! Foundry's cheatcodes, Medusa's `prankHere`, and `console.log`, with one file for each family.
//!
//! The executor calls in with a [`CheatContext`]: for a call to the cheatcode address, and before
//! and after other calls for pranks, mocks and expectations. A return value, a revert or a [`Sequel`]
//! for the executor to run leaves; cheatcodes never run EVM code themselves. Each cheatcode
//! declares its purity, on which the exactness of the caches rests.

mod accounts;
mod allocs;
mod arbitrary_storage;
mod artifacts;
mod asserts;
mod blobs;
mod block;
mod block_hashes;
mod broadcasts;
mod carried;
mod chains;
mod commands;
mod console;
mod context;
mod conversion;
mod creations;
mod curves;
mod deferred;
mod delegations;
mod diff_summary;
mod document;
mod emits;
mod encoded;
mod encodings;
mod environment;
mod expectations;
mod file_lock;
mod files;
mod fork_history;
mod forks;
mod gas;
mod host;
mod interventions;
mod json;
mod keys;
mod labels;
mod mappings;
mod mnemonics;
mod mocks;
mod multi_fork;
mod pranks;
mod random;
mod raw_transactions;
mod recording;
mod reverts;
mod rpc;
mod safe_memory;
mod sandbox;
mod serialization;
mod slot_names;
mod snapshots;
mod state;
mod state_diffs;
mod steps;
mod storage_hooks;
mod structs;
mod table;
mod tempo;
mod text;
mod toml;
mod unknown;
mod utilities;
mod verdicts;
mod warmth;

use alloy_primitives::{Address, address};

pub(super) use artifacts::Artifacts;
pub use console::{console_line, event_line};
pub(super) use context::{CheatContext, Sequel};
pub(super) use deferred::{InnerExecutor, InnerKind};
pub use encoded::Encoded;
pub use interventions::Intervention;
pub(super) use state::{CheatState, Cheats};
pub(super) use steps::Step;
pub(super) use storage_hooks::Callback;
use table::Purity::{Pure, Stateful, Volatile};
pub(super) use table::signature_of;
use table::{
    AbiValue, CheatResult, CheatcodeError, CheatcodeRevert, CheatcodeTable, overloads, require,
};
pub use table::{cheatcode_signatures, describe_cheatcode};
pub(super) use unknown::UnknownSelectors;
pub use utilities::CREATE2_DEPLOYER;

/// Where cheatcodes are called.
pub const CHEATCODE_ADDRESS: Address = address!("7109709ECfa91a80626fF3989D68f67F5b1DD12D");
/// Where `console.log` sends its lines.
pub const CONSOLE_ADDRESS: Address = address!("000000000000000000636F6e736F6c652e6c6f67");

type Declare = fn(&mut CheatcodeTable);

const FAMILIES: &[(&str, Declare)] = &[
    ("Pranks", pranks::declare),
    ("Broadcasts", broadcasts::declare),
    ("Delegations", delegations::declare),
    ("Signed transactions", raw_transactions::declare),
    ("Block", block::declare),
    ("Block hashes", block_hashes::declare),
    ("Blobs", blobs::declare),
    ("Accounts", accounts::declare),
    ("Whole accounts", allocs::declare),
    ("Warm and cold slots", warmth::declare),
    ("Assertions", asserts::declare),
    ("Discarding and skipping", verdicts::declare),
    ("Expected reverts", reverts::declare),
    ("Expected events, calls and creations", expectations::declare),
    ("Safe memory", safe_memory::declare),
    ("Mocks", mocks::declare),
    ("Snapshots", snapshots::declare),
    ("Recording", recording::declare),
    ("State diffs", state_diffs::declare),
    ("Storage hooks", storage_hooks::declare),
    ("Arbitrary storage", arbitrary_storage::declare),
    ("Mappings", mappings::declare),
    ("Compiled contracts", artifacts::declare),
    ("Addresses of creations", utilities::declare_addresses),
    ("Forks", forks::declare),
    ("Gas", gas::declare),
    ("Rules of the EVM", gas::declare_rules),
    ("Keys", keys::declare),
    ("Curves", curves::declare),
    ("Labels", labels::declare),
    ("Random values", random::declare),
    ("Text", text::declare),
    ("Encodings and sorting", encodings::declare),
    ("JSON", json::declare),
    ("TOML", toml::declare),
    ("EIP-712", structs::declare),
    ("Environment", environment::declare),
    ("Files and commands", files::declare),
    ("Public chains", chains::declare),
    ("Clock and Foundry's version", host::declare),
    ("Tempo", tempo::declare),
    ("Without effect", utilities::declare_no_ops),
];

/// Whether `code` holds the cheatcodes' address, as that of a harness or a handler does.
pub fn uses_cheatcodes(code: &[u8]) -> bool {
    // Without the optimizer, solc derives the address from this text at run time.
    let marks = [&CHEATCODE_ADDRESS[..], b"hevm cheat code"];
    marks.iter().any(|mark| code.windows(mark.len()).any(|it| it == *mark))
}
