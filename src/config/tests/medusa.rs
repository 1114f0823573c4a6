use alloy_primitives::U256;
use serde_json::json;

use super::*;

#[test]
fn a_source_file_alone_gets_the_defaults() {
    let project = TempProject::new(&[("Foo.sol", "")]);
    let Settings { dialect, compile, chain, calls, tests, output, .. } =
        project.load("Foo.sol").unwrap();
    assert_eq!((dialect, compile.target), (Dialect::Medusa, project.path("Foo.sol")));
    assert_eq!((chain.block.number, chain.block.timestamp), (U256::ZERO, U256::ZERO));
    assert_eq!(calls.senders, ["0x10000", "0x20000", "0x30000"].map(address));
    assert_eq!(tests.must_revert_prefixes, ["echidna_revert_"]);
    assert!(tests.properties && tests.assertions && tests.optimizations);
    assert!(!chain.cheatcodes.unwrap().ffi);
    assert_eq!(output.coverage_dir, Some(project.path("crytic-export/coverage")));
}

#[test]
fn with_properties_off_only_medusas_own_or_listed_prefixes_are_reserved() {
    let prefixes = |keys: &str, arguments| {
        let text = format!("fuzzing: {{testing: {{propertyTesting: {{{keys}}}}}}}");
        settings(&text, arguments).unwrap().tests.property_prefixes
    };
    assert_eq!(prefixes("enabled: false", ""), ["property_"]);
    assert_eq!(prefixes("enabled: true", "--test-mode assertion"), ["property_"]);
    assert_eq!(prefixes("enabled: false, testPrefixes: [fuzz_]", ""), ["fuzz_"]);
    assert_eq!(prefixes("enabled: false", "--test-mode property"), prefixes("enabled: true", ""));
}

#[test]
fn spellings_do_not_change_the_settings() {
    let clean = r#"{"fuzzing": {"testLimit": 20000, "targetContracts": ["A"],
        "targetContractsBalances": ["2500000000000000000"], "senderAddresses": ["0x40000"],
        "testing": {"stopOnFailedTest": false, "excludeFunctionSignatures": ["A.f(bool,bool)"],
            "assertionTesting": {"panicCodeConfig": {"failOnDivideByZero": true}}}},
        "logging": {"level": "warn"}}"#;
    let sloppy = "\u{feff}Fuzzing:\r\n  _COMMENT_1: x\r\n  TESTLIMIT: 2e4\r\n  deploymentOrder: ' A '\r\n  \
        targetContractsBalances: [2.5e18]\r\n  senderAddresses: [0x40000]\r\n  blockGasLimit: 1\r\n  \
        timeout:\r\n  testing:\r\n    stopOnFailedTest: no\r\n    \
        excludeFunctionSignatures: ['A.f(bool, bool)']\r\n    \
        assertionTesting: {assertionModes: {failOnDivideByZero: True}}\r\nlogging: {level: WARN}";
    assert_eq!(essence(settings(sloppy, "").unwrap()), essence(settings(clean, "").unwrap()));
    assert_eq!(settings(clean, "").unwrap().tests.panic_codes, [0x01, 0x12]);
}

#[test]
fn keys_without_effect_are_listed() {
    let text = "slither: {useSlither: true}\nfuzzing: {blockGasLimit: 1, colour: red, _COMMENT: x}";
    let mut ignored = Vec::new();
    let keys = document::parse(text, true).unwrap();
    <super::super::medusa::file::MedusaFile as keys::ConfigFile>::from_keys(keys, &mut ignored)
        .unwrap();
    assert_eq!(ignored, ["slither", "fuzzing.blockGasLimit", "fuzzing.colour"]);
}

#[test]
fn constructor_arguments_stay_as_written() {
    let text = "fuzzing: {constructorArgs: {A: {Big: 340282366920938463463374607431768211457, \
        to: 0x00ff, s: {n: [1e18, -1], on: true}}}}";
    let arguments = settings(text, "").unwrap().deploy.constructor_args;
    let big = "340282366920938463463374607431768211457";
    let expected =
        json!({"A": {"Big": big, "to": "0x00ff", "s": {"n": ["1e18", "-1"], "on": true}}});
    assert_eq!(json!(arguments), expected);
}

#[test]
fn targets_keep_their_balance_and_address() {
    let text = "fuzzing: {targetContracts: [A, B], targetContractsBalances: ['', 7], \
        predeployedContracts: {B: 0x1234, Lib: 0x1000}}\n\
        compilation: {platformConfig: {args: ['--compile-libraries=(Lib,0x1000), (a.sol:M,0x1001)']}}";
    let deploy = settings(text, "").unwrap().deploy;
    let targets: Vec<_> = deploy.targets.iter().map(|it| (it.address, it.balance.to())).collect();
    assert_eq!(targets, [(Some(address("1234")), 7), (None, 0)]);
    assert_eq!(
        deploy.predeploys.iter().map(|it| it.address).collect::<Vec<_>>(),
        [address("1000")]
    );
    let libraries = [("Lib".into(), address("1000")), ("a.sol:M".into(), address("1001"))];
    assert_eq!(deploy.linked_libraries, libraries);
    assert_eq!(settings(text, "--target-contracts B").unwrap().deploy.targets[0].balance, 7);
}

#[test]
fn flags_win_over_the_file() {
    let text = "fuzzing: {workers: 9, timeout: 9, testing: {assertionTesting: {enabled: false}}}";
    let arguments = "--workers 3 --timeout 0 --test-limit 1e3 --fail-fast=false --assertion-mode -vvv \
        --senders 5,6 --seed 4 --no-jit --weight A.f(bool)=2.5 --rpc-url http://localhost/key";
    let Settings { chain, calls, tests, campaign, output, .. } = settings(text, arguments).unwrap();
    assert_eq!((campaign.workers, campaign.timeout, campaign.test_limit), (3, None, 1000));
    assert_eq!((campaign.seed, output.trace_verbosity, tests.sender), (4, 2, address("5")));
    assert!(tests.assertions && !campaign.stop_on_failure && !chain.jit);
    assert_eq!(calls.weights["A.f(bool)"], 2.5);
    assert_eq!(chain.fork.unwrap().url.expose(), "http://localhost/key");

    let Settings { tests, campaign, .. } = settings(text, "--explore").unwrap();
    assert!(!tests.properties && !tests.optimizations && !campaign.stop_on_no_tests);
}

#[test]
fn paths_start_at_the_config() {
    let text = "compilation: {platformConfig: {target: ./../.}}\nfuzzing: {corpusDirectory: é c}";
    let project = TempProject::new(&[("sub/medusa.yaml", text)]);
    let settings = project.load("--config sub/medusa.yaml --json-report r.json").unwrap();
    assert_eq!(settings.compile.target, project.path(""));
    assert_eq!(settings.output.coverage_dir, Some(project.path("sub/é c/coverage")));
    assert_eq!(settings.output.json_report, Some(project.path("r.json")));
    let settings = project.load("--config sub/medusa.yaml --corpus-dir c").unwrap();
    assert_eq!(settings.campaign.corpus_dir, Some(project.path("sub/c")));
}

#[test]
fn errors_name_the_cause() {
    assert_refused(&[
        ("fuzzing: [", "", 1, "line 2"),
        ("{\"fuzzing\": {\"a\" 1}}", "--workers 1", 1, "config.yaml"),
        ("fuzzing:\n\tworkers: 1", "", 1, "not tabs"),
        ("name: my-package", "", 1, "none of Medusa's or Echidna's keys"),
        ("fuzing: {}", "", 1, "did you mean `fuzzing`"),
        ("fuzzing: {test_limit: 1}", "", 1, "did you mean `fuzzing.testLimit`"),
        ("fuzzing: {stopOnFailedTest: no}", "", 1, "`fuzzing.testing.stopOnFailedTest`"),
        ("fuzzing: {timeout: 5m}", "", 1, "fuzzing.timeout: \"5m\" is not a number"),
        ("fuzzing: {timeout: [1]}", "", 1, "fuzzing.timeout must be a single value"),
        ("fuzzing: {}", "--match-test x", 1, "--config foundry.toml"),
        ("fuzzing: {timeout: -1}", "", 6, "negative"),
        ("fuzzing: {workers: 0}", "", 6, "workers"),
        ("fuzzing: {senderAddresses: [1, 0xz]}", "", 6, "fuzzing.senderAddresses[1]"),
        ("fuzzing: {senderAddresses: []}", "", 6, "senderAddresses is empty"),
        ("fuzzing: {coverageFormats: [pdf]}", "", 6, "html, lcov"),
        ("fuzzing: {functionWeights: {f: 0}}", "", 6, "above 0"),
        ("fuzzing: {predeployedContracts: {A: 1}}", "", 6, "precompile"),
        ("fuzzing: {targetContracts: [A], targetContractsBalances: [1, 2]}", "", 6, "more entries"),
        ("fuzzing: {testing: {propertyTesting: {testPrefixes: []}}}", "", 6, "add a prefix"),
        ("fuzzing: {chainConfig: {forkConfig: {forkModeEnabled: true}}}", "", 6, "rpcUrl"),
    ]);
    let missing = TempProject::new(&[]).load("--config absent.json").unwrap_err();
    assert!(matches!(missing.downcast_ref(), Some(ConfigError::Unreadable(_))));
}

#[test]
fn errors_and_debug_output_keep_secrets() {
    for arguments in ["--rpc-url localhost/SECRET", "--cluster http://:SECRET@localhost"] {
        assert!(!format!("{:?}", settings("", arguments).unwrap_err()).contains("SECRET"));
    }
    let both = "--rpc-url http://localhost/SECRET --cluster redis://:SECRET@localhost";
    assert!(!format!("{:?}", settings("", both).unwrap()).contains("SECRET"));
}
