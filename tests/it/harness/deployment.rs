//! What Medusa and Echidna configs deploy and list.

use alloy_primitives::{Bytes, address};
use medusa::internal::chain::Chain;
use medusa::internal::harness::{DeployError, Deployer, SetupStep};

use super::*;

const OWNED: &str = "targetContracts: [Oracle, Owned], targetContractsBalances: ['0', '5'],
    constructorArgs: {Owned: {source: 'DeployedContract:Oracle', cap: '1'}}";

fn deployed(harness: &Harness) -> Vec<&str> {
    harness.deployed.iter().map(|it| &*harness.build.project.artifacts[it.1].name).collect()
}

#[test]
fn targets_get_their_address_block_balance_and_arguments() {
    let mut executor = executor(medusa("", OWNED));
    let addresses = executor.harness().targets.iter().map(|it| it.0).collect_vec();
    let expected = [
        address!("0xA647ff3c36cFab592509E13860ab8c4F28781a66"),
        address!("0x9bafd307270677a3c3654b40f3f43a043b81f284"),
    ];
    assert_eq!(addresses, expected);
    assert!(tested(executor.harness()).contains(&"Owned.property_wired()"));
    assert_eq!(failures(&mut executor, &[]), NONE);
}

#[test]
fn the_recorded_steps_rebuild_the_image() {
    let harness = medusa("", OWNED).unwrap();
    let mut chain = Chain::new(&harness.settings.chain, Arc::default()).unwrap();
    for step in harness.setup.iter() {
        step.apply(&mut chain, &harness.settings).unwrap();
    }
    let cells = |image: &medusa::internal::chain::Image| {
        image.state().cells().iter().map(|it| (it.0.fingerprint(), it.1)).sorted().collect_vec()
    };
    assert_eq!(cells(&chain.image()), cells(&harness.image));
}

#[test]
fn needed_libraries_are_linked_and_not_called() {
    let pinned = "cryticArgs: ['--compile-libraries=(Scale,0x1000),(Gone,0x1001)']
prefix: property_";
    for (harness, is_pinned) in [
        (medusa("Linked", ""), false),
        (medusa("Linked", "predeployedContracts: {Scale: '0x1000'}"), true),
        (echidna("Linked", pinned), true),
        (echidna("Linked", &format!("{pinned}\ndeployContracts: [['0x1000', Scale]]")), true),
    ] {
        let mut executor = executor(harness);
        let harness = executor.harness();
        assert_eq!(deployed(harness), ["Scale", "Ledger", "Linked"]);
        assert_eq!(harness.deployed[0].0.ends_with(&[0, 0x10, 0]), is_pinned);
        assert_eq!(called(harness), ["Linked.check()"]);
        assert_eq!(failures(&mut executor, &["check"]), NONE);
    }
    let asked =
        medusa("Linked", "testing: {targetFunctionSignatures: ['Scale.triple( uint256 )']}");
    assert_eq!(called(&asked.unwrap()), ["Scale.triple(uint256)"]);
}

#[test]
fn predeploys_are_called_and_tested_only_on_request() {
    let config = "predeployedContracts: {Stranger: '0x1234'}";
    let harness = medusa("Linked", config).unwrap();
    assert_eq!(called(&harness), ["Linked.check()", "Stranger.take()"]);
    assert_eq!(tested(&harness), ["Linked.check()", "Linked.property_linked()"]);
    let all = medusa("Linked", &format!("{config}, testing: {{testAllContracts: true}}"));
    assert!(tested(&all.unwrap()).contains(&"Stranger.take()"));
}

#[test]
fn a_genesis_contract_lends_its_abi_and_is_not_deployed() {
    let config = |at| {
        format!(
            "chainConfig: {{genesisStateFile: genesis.json, genesisContractMappings: {{'{at}': Stranger}}}}"
        )
    };
    let mut executor = executor(medusa("Stranger", &config("0x77")));
    assert_eq!(failures(&mut executor, &["take"]), ["Stranger.take(): invalid opcode (0xfe)"]);
    assert_error(
        medusa("Stranger", &config("0x78")),
        "genesisContractMappings: there is no code at",
    );
}

#[test]
fn echidna_sets_up_at_its_own_address_and_block() {
    let same = "deployer: '0x00a329c0648769a73afac7f9381e08fb43dbea72'";
    for config in ["testMode: property", same] {
        let mut executor = executor(echidna("Prepared", config));
        assert_eq!(tested(executor.harness()), ["Prepared.echidna_ready()"]);
        assert!(!called(executor.harness()).contains(&"Child.take()".into()));
        assert_eq!(failures(&mut executor, &[]), NONE);
    }
    let all = echidna("Prepared", "allContracts: true").unwrap();
    assert!(called(&all).contains(&"Child.take()".into()));
}

#[test]
fn a_hook_adds_a_target() {
    let hook = |deployer: &mut Deployer| {
        let address = deployer.deploy("Stranger", Bytes::new())?;
        deployer.run(SetupStep::Balance { address, wei: U256::ONE })?;
        deployer.add_target(address, "Stranger")
    };
    let more = Extensions { setup: vec![Arc::new(hook)], ..Extensions::default() };
    let mut executor = executor(deploy_with("medusa.yaml", "fuzzing: {}", "Linked", &more));
    assert_eq!(
        failures(&mut executor, &["take"]),
        ["Stranger.take(): panic: assertion failed (0x01)"]
    );
}

#[test]
fn a_misshapen_test_is_fuzzed_or_refused_as_its_tool_does() {
    let expected = ["Misshapen.echidna_void()", "Misshapen.property_takes(uint256)"];
    assert_eq!(called(&medusa("Misshapen", "").unwrap()), expected);
    assert_error(echidna("Misshapen", "seqLen: 5"), "echidna_void() has a test's prefix");
}

#[test]
fn errors_name_the_cause_and_the_fix() {
    let unowned = medusa("", &OWNED.replace("cap: '1'", "cap: '0'"));
    let steps = &unowned.as_ref().unwrap_err().downcast_ref::<DeployError>().unwrap().steps;
    assert!(matches!(steps.last(), Some(SetupStep::Create(_))));
    assert_error(unowned, "the constructor of Owned failed: reverted: Unowned(0)");
    let no_assertions = "testing: {assertionTesting: {enabled: false}}";
    for (contracts, config, expected) in [
        ("", "", "several contracts could be tested"),
        ("Orcale", "", "did you mean Cases.sol:Oracle"),
        ("Owned", "", "constructorArgs of Owned: \"source\" is missing"),
        ("Owned Oracle", OWNED, "Oracle is not deployed yet; list it earlier"),
        ("Oracle", "targetContractsBalances: ['1']", "so make it payable"),
        ("Oracle", no_assertions, "there are no tests; add a function named fuzz_*"),
        ("Oracle", "testing: {testViewMethods: false}", "there is no function to call"),
        ("Oracle", "testing: {targetFunctionSignatures: ['Oracle.pok()']}", "mean Oracle.poke()?"),
        ("Oracle", "functionWeights: {'Oracle.pok()': 2}", "functionWeights: \"Oracle.pok()\""),
    ] {
        assert_error(medusa(contracts, config), expected);
    }
}
