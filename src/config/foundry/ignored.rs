//! The keys that have no effect on medusa, for the warning that names them.

use alloy_primitives::B256;
use serde_json::json;

use super::DEFAULT_CALLER;
use super::tree::Tree;

/// The keys that medusa ignores and that differ from forge's default.
pub(super) fn keys(keys: Tree) -> impl Iterator<Item = String> {
    let defaults = [
        ("invariant.check_interval", json!(1)),
        ("invariant.dictionary_weight", json!(80)),
        ("invariant.max_assume_rejects", json!(65536)),
        ("invariant.failure_persist_dir", json!("cache/invariant")),
        ("invariant.show_solidity", json!(false)),
        ("fuzz.dictionary_weight", json!(40)),
        ("fuzz.max_test_rejects", json!(65536)),
        ("fuzz.run", json!(null)),
        ("fuzz.worker", json!(null)),
        ("create2_deployer", json!("0x4e59b44847b379578588920ca78fbf26c0b4956c")),
        ("create2_library_salt", json!(B256::ZERO)),
        ("network", json!("ethereum")),
        ("celo", json!(false)),
        ("gas_snapshot_check", json!(false)),
        ("symbolic.enabled", json!(false)),
        // forge's tests ignore this key too.
        ("tx_origin", json!(DEFAULT_CALLER)),
    ];
    (defaults.into_iter())
        .filter(move |(key, default)| keys.find(key).is_some_and(|value| value != default))
        .map(|(key, _)| key.to_owned())
}
