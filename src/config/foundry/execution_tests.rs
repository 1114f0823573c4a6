use serde_json::json;

use super::tests::settings;
use crate::config::EvmVersion;

#[test]
fn hardfork_wins_over_evm_version() {
    for (hardfork, version) in [
        (json!(null), EvmVersion::Paris),
        (json!("Cancun"), EvmVersion::Cancun),
        (json!("GrayGlacier"), EvmVersion::London),
        (json!("Bpo2"), EvmVersion::Osaka),
        (json!("optimism:Isthmus"), EvmVersion::Prague),
    ] {
        let settings = settings(json!({"evm_version": "paris", "hardfork": hardfork}), "");
        assert_eq!(settings.chain.evm_version, version);
    }
}

#[test]
fn rules_that_cannot_be_followed_are_errors() {
    let config = json!({"evm_version": "osaka", "hardfork": null, "enable_tx_gas_limit": false, "gas_limit": 1 << 30});
    let base = settings(config, "");
    for (line, words) in [
        ("default.evm_version = 'amsterdam'", "evm_version: medusa does not know the rules of"),
        ("default.hardfork = 'tempo:T1'", "hardfork: medusa does not know the rules of"),
        ("default.enable_tx_gas_limit = true", "lower gas_limit"),
    ] {
        let error = format!("{:#}", base.with_inline(&[line]).unwrap_err());
        assert!(error.contains(words), "{error}");
    }
    for fix in ["default.gas_limit = 16777216", "default.hardfork = 'prague'"] {
        base.with_inline(&["default.enable_tx_gas_limit = true", fix]).unwrap();
    }
}
