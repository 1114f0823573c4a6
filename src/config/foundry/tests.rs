use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::config::tests::{address, flags};

/// The settings of a project for which forge prints `config`.
pub(super) fn settings(mut config: Value, arguments: &str) -> Settings {
    for (key, default) in [("runs", 256), ("depth", 500)] {
        let value = config["invariant"][key].take();
        config["invariant"][key] = if value.is_null() { default.into() } else { value };
    }
    let (root, flags) = (std::env::temp_dir(), flags(arguments));
    let source = FoundrySource::new(config, "[profile.ci]", &flags, &mut Vec::new()).unwrap();
    let mut settings = from_config(source, &root, &mut Vec::new()).unwrap();
    settings.compile.target = resolve(&root, flags.target.clone().unwrap_or_default());
    flags.apply(&root, &mut settings).unwrap();
    settings
}

fn limits(settings: &Settings) -> (u64, Option<u64>) {
    (settings.campaign.test_limit, settings.campaign.timeout.as_ref().map(Duration::as_secs))
}

#[test]
fn keys_keep_forges_meaning() {
    let config = json!({
        "chain_id": "mainnet", "gas_limit": "max", "evm_version": "cancun", "assertions_revert": false,
        "initial_balance": "0xffffffffffffffffffffffff", "libraries": ["src/L.sol:L:0x1234"],
        "fs_permissions": [{"access": true, "path": "./a"}, {"access": "read", "path": "b"}],
        "rpc_endpoints": {"local": {"endpoint": "http://localhost:1"}}, "eth_rpc_url": "local",
        "invariant": {"max_time_delay": 10, "corpus_dir": "corpus"}, "fuzz": {"seed": "0x12"},
    });
    let Settings { root, chain, deploy, calls, campaign, .. } = settings(config, "");
    assert_eq!((chain.block.chain_id, chain.evm_version), (1, EvmVersion::Cancun));
    assert_eq!((calls.gas_limit, calls.max_time_delay, calls.max_block_delay), (u64::MAX, 9, 0));
    assert_eq!(deploy.account_balance.bit_len(), 96);
    assert_eq!(deploy.linked_libraries, [("src/L.sol:L".into(), address("1234"))]);
    assert_eq!((campaign.seed, campaign.corpus_dir), (18, Some(root.join("corpus/medusa"))));
    assert_eq!(chain.fork.unwrap().url.expose(), "http://localhost:1/");
    let cheatcodes = chain.cheatcodes.unwrap();
    let access: Vec<_> = cheatcodes.fs_permissions.iter().map(|it| (it.read, it.write)).collect();
    assert_eq!(access, [(true, true), (true, false)]);
    assert!(cheatcodes.assertions_continue && calls.senders.is_empty());
}

#[test]
fn a_timeout_replaces_runs_but_not_the_flag() {
    for (invariant, arguments, expected) in [
        (json!({"runs": 3, "depth": 7}), "", (21, None)),
        (json!({"runs": 0}), "", (1, None)),
        (json!({"timeout": 5}), "", (0, Some(5))),
        (json!({}), "--timeout 9", (0, Some(9))),
        (json!({"timeout": 5}), "--test-limit 8", (8, Some(5))),
        (json!({"runs": 3, "depth": 7, "timeout": 5}), "--timeout 0", (0, None)),
    ] {
        assert_eq!(limits(&settings(json!({"invariant": invariant}), arguments)), expected);
    }
}

#[test]
fn inline_lines_rank_between_the_file_and_the_flags() {
    let config = json!({"invariant": {"fail_on_revert": false}, "assertions_revert": true});
    let mut base = settings(config.clone(), "");
    base.calls.max_block_delay = 77;
    let lines = [
        " default.invariant.runs = 1",
        "default.invariant.runs = 7",
        "ci.invariant.runs = 9",
        "default.invariant.fail-on-revert = true",
        "default.assertions_revert = false",
    ];
    let suite = base.with_inline(&lines).unwrap();
    assert_eq!((limits(&suite), suite.calls.max_block_delay), ((3500, None), 77));
    assert!(
        suite.tests.fail_on_revert && suite.chain.cheatcodes.as_ref().unwrap().assertions_continue
    );
    assert_eq!(limits(&suite.with_inline(&["default.invariant.depth = 2"]).unwrap()), (14, None));
    assert_eq!(limits(&settings(config, "--test-limit 5").with_inline(&lines).unwrap()), (5, None));
}

#[test]
fn the_active_profile_wins_in_any_order() {
    let mut base = settings(json!({}), "");
    Arc::make_mut(base.foundry.as_mut().unwrap()).profile = "ci".into();
    let lines =
        ["ci.invariant.runs = 5", "default.invariant.runs = 7", "default.invariant.depth = 2"];
    assert_eq!(limits(&base.with_inline(&lines).unwrap()), (10, None));
}

#[test]
fn bad_inline_lines_name_the_cause() {
    let base = settings(json!({}), "");
    for (line, words) in [
        ("default.invariant.runs 7", "is not TOML"),
        ("defualt.invariant.runs = 7", "did you mean `default`"),
        ("invariant.runs = 7", "start with a profile"),
        ("default.invariant.run = 7", "did you mean `invariant.runs`"),
        ("default.invariant.runs = true", "invariant.runs"),
        ("default.invariant.depth = 99999999999", "invariant.depth"),
    ] {
        assert!(base.with_inline(&[line]).unwrap_err().to_string().contains(words), "{line}");
    }
}

#[test]
fn a_target_and_a_contract_are_filters() {
    let filter = settings(json!({"match_test": "a"}), "test/[A].t.sol --contract A").tests.filter;
    let (path, contract) = (filter.path.unwrap(), filter.contract.unwrap());
    assert!(path.is_match("test/[A].t.sol") && !path.is_match("test/A.t.sol"));
    assert!(contract.is_match("A") && !contract.is_match("AB") && filter.test.is_some());
    assert!(
        settings(json!({}), "--mp ./test/*").tests.filter.path.unwrap().is_match("test/a/B.sol")
    );
}

#[test]
fn keys_that_forge_drops_are_not_dropped_silently() {
    let config = json!({"invariant": {"runs": 1, "fail_on_revert": false, "show_solidity": true}});
    let mut ignored = Vec::new();
    let mut source = |text| FoundrySource::new(config.clone(), text, &flags(""), &mut ignored);
    let error = source("[profile.default.invariant]\nfail_on_reverts = true").unwrap_err();
    assert!(error.to_string().contains("did you mean `invariant.fail_on_revert`"));
    let source = source("[invariant]\nfail-on-revert = false\nnovelty = 1").unwrap();
    from_config(source, &std::env::temp_dir(), &mut ignored).unwrap();
    assert_eq!(ignored, ["invariant.novelty", "invariant.show_solidity"]);
}

#[test]
fn debug_output_names_endpoints_without_their_urls() {
    let endpoints =
        json!({"main": "https://node.test/KEY", "other": {"endpoint": "ws://KEY@a.test"}});
    let settings = settings(json!({"rpc_endpoints": endpoints, "eth_rpc_url": "main"}), "");
    let printed = format!("{settings:?}");
    assert!(printed.contains(r#"["main", "other"]"#) && !printed.contains("KEY"), "{printed}");
}
