use alloy_primitives::U256;

use super::*;

#[test]
fn defaults_are_echidnas() {
    let Settings { dialect, chain, deploy, calls, tests, campaign, output, .. } =
        settings("", "--contract C").unwrap();
    assert_eq!(dialect, Dialect::Echidna);
    assert_eq!((chain.block.number.to(), chain.block.timestamp.to()), (4_370_000, 1_524_785_992));
    assert_eq!(deploy.targets[0].address, Some(address("a329c0648769a73afac7f9381e08fb43dbea72")));
    assert_eq!(deploy.account_balance, U256::from(u32::MAX));
    assert!(calls.mint_value && !calls.blocks_within_seconds && !campaign.stop_on_failure);
    assert_eq!((campaign.test_limit, output.coverage_dir), (50_000, None));
    assert!(tests.properties && !tests.assertions && !tests.optimizations);
}

#[test]
fn flags_without_effect_are_accepted_and_named() {
    let arguments = "--format text --server 3000 --sym-exec true --sym-exec-target f \
        --sym-exec-timeout 9 --sym-exec-n-solvers 2";
    let names = arguments.split_whitespace().step_by(2);
    assert_eq!(Vec::from_iter(flags(arguments).ignored.given()), Vec::from_iter(names));
}

#[test]
fn each_mode_checks_its_own_tests_and_calls_no_prefixed_function() {
    for (mode, expected) in [
        ("property", [true, false, false, false, false]),
        ("Assertion", [false, true, true, false, false]),
        ("optimization", [false, false, false, true, false]),
        ("overflow", [false, false, false, false, true]),
        ("exploration", [false; 5]),
    ] {
        let from_file = settings(&format!("prefix: p_\ntestMode: {mode}"), "").unwrap();
        let from_flag = settings("prefix: p_\ntestMode: overflow", &format!("--test-mode {mode}"));
        assert_eq!(essence(from_flag.unwrap()), essence(from_file.clone()));
        let Settings { tests: t, campaign, .. } = from_file;
        assert_eq!(
            [t.properties, t.assertions, t.assertion_events, t.optimizations, t.overflow],
            expected
        );
        assert_eq!([t.property_prefixes, t.optimization_prefixes].concat(), ["p_"]);
        assert_eq!(campaign.stop_on_no_tests, mode != "exploration");
    }
    assert_eq!(settings("prefix: p_", "").unwrap().tests.must_revert_prefixes, ["p_revert_"]);
    assert!(settings("testMode: foundry", "").unwrap().tests.foundry_names);
}

#[test]
fn libraries_come_before_other_predeploys() {
    let text = "balanceContract: 0x1043561a8829300000\nsolcLibs: [a.sol:A, B]\n\
        deployBytecodes: [[0x30, 6001]]\ndeployContracts: [\n  [\"0x20\", C]\n]\n\
        cryticArgs: [--compile-libraries, \"(C, 0x20)\", --foundry-compile-all]# note";
    let deploy = settings(text, "").unwrap().deploy;
    assert_eq!(deploy.targets[0].balance, U256::from(300 * 10u128.pow(18)));
    let addresses: Vec<_> = deploy.predeploys.iter().map(|it| it.address).collect();
    assert_eq!(addresses, ["ff", "100", "20", "30"].map(address));
    assert!(
        matches!(&deploy.predeploys[3].code, PredeployCode::InitCode(code) if code[..] == [0x60, 1])
    );
    let linked = [("a.sol:A", "ff"), ("B", "100"), ("C", "20")];
    assert_eq!(deploy.linked_libraries, linked.map(|(name, at)| (name.to_owned(), address(at))));
}

#[test]
fn no_precompile_hides_deployed_code() {
    for (text, arguments, expected) in [
        ("solcLibs: [A]", "", EvmVersion::Osaka),
        ("solcLibs: [A, B]", "", EvmVersion::Prague),
        ("deployBytecodes: [[0x100, 6001]]", "", EvmVersion::Prague),
        ("cryticArgs: ['--compile-libraries=(L,0x100)']", "", EvmVersion::Prague),
        ("seqLen: 1", "--contract-addr 0x100", EvmVersion::Prague),
    ] {
        assert_eq!(settings(text, arguments).unwrap().chain.evm_version, expected, "{text}");
    }
}

#[test]
fn filters_and_old_keys() {
    let calls = settings("multi-abi: true\nfilterFunctions: [C.f()]", "").unwrap().calls;
    assert!(calls.deployed_contracts && !calls.created_contracts && calls.deny == ["C.f()"]);
    let calls = settings("filterBlacklist: false\nfilterFunctions: [C.f()]", "").unwrap().calls;
    assert!(calls.deny.is_empty() && calls.allow == ["C.f()"]);
}

#[test]
fn paths_start_at_the_working_folder() {
    let project = TempProject::new(&[("sub/e.yaml", "corpusDir: ./c")]);
    let settings = project.load(". --contract C --config sub/e.yaml").unwrap();
    assert_eq!(settings.compile.target, project.path(""));
    assert_eq!(settings.campaign.corpus_dir, Some(project.path("c")));
}

#[test]
fn errors_name_the_cause() {
    assert_refused(&[
        ("testMod: assertion", "", 1, "did you mean `testMode`"),
        ("senders: [1]", "", 1, "did you mean `sender`"),
        ("seqLen: 1", "--contract A,B", 1, "one contract"),
        ("testMode: dapptest", "", 6, "exploration, foundry"),
        ("seqLen: 0", "", 6, "seqLen"),
        ("filterBlacklist: false", "", 6, "filterFunctions"),
        ("deployContracts: [[0x20]]", "", 6, "deployContracts[0]"),
        ("deployBytecodes: [[0x20, xyz]]", "", 6, "not hex"),
        ("cryticArgs: ['--compile-libraries=Lib:0x20']", "", 6, "(Lib,0x1000)"),
    ]);
}

#[test]
fn check_asserts_adds_assertions_unless_a_mode_is_chosen() {
    for (text, arguments, expected) in [
        ("checkAsserts: true", "", [true, true, true]),
        ("checkAsserts: false", "", [true, false, false]),
        ("checkAsserts: true\ntestMode: property", "", [true, false, false]),
        ("checkAsserts: true", "--test-mode assertion", [false, true, true]),
    ] {
        let tests = settings(text, arguments).unwrap().tests;
        assert_eq!(
            [tests.properties, tests.assertions, tests.assertion_events],
            expected,
            "{text}"
        );
    }
}
