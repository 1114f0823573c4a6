//! `medusa init`.

use std::fs;

use super::expect;
use crate::command::{fuzz, run};
use crate::support::{copy_of, folder_with, write};

#[test]
fn an_empty_folder_gets_what_runs_and_nothing_is_replaced_unasked() {
    let project = folder_with(&[]);
    let folder = project.path();
    expect(&run(folder, "init"), 0, "Wrote medusa.yaml");
    assert!(
        fs::read_to_string(folder.join("medusa.yaml"))
            .unwrap()
            .contains("$schema=medusa.schema.json")
    );
    assert!(folder.join("medusa.schema.json").is_file());
    expect(&fuzz(folder, "--test-limit 200"), 0, "[PASSED] Property Test");

    write(&folder.join("medusa.yaml"), "not: [a config");
    expect(&run(folder, "init"), 1, "add --force");
    assert_eq!(fs::read_to_string(folder.join("medusa.yaml")).unwrap(), "not: [a config");
    expect(&run(folder, "init --force"), 0, "Found harnesses: MedusaExample");

    expect(&run(folder, "init solc --out conf/medusa.json"), 0, "--config conf/medusa.json");
    expect(&fuzz(folder, "--test-limit 200 --config conf/medusa.json"), 0, "[PASSED]");
}

#[test]
fn an_echidna_config_is_converted() {
    let project = copy_of("commands/safe");
    let folder = project.path();
    fs::remove_file(folder.join("medusa.yaml")).unwrap();
    let config = "prefix: property_l\ntestLimit: 5000\nfilterFunctions: ['Safe.idle(uint256)']";
    write(&folder.join("echidna.yaml"), config);
    expect(&run(folder, "init"), 0, "Found harnesses: Safe");
    let fuzzed = fuzz(folder, "");
    expect(&fuzzed, 7, "Using medusa.yaml");
    assert_eq!(Vec::from_iter(fuzzed.failed()), ["Safe.property_low()"]);
}

#[test]
fn foundry_suites_keep_running() {
    let project = copy_of("commands/suites");
    let folder = project.path();
    expect(&run(folder, "init"), 0, "Found Foundry suites: Lenient, Strict");
    assert_eq!(fuzz(folder, "").failed().len(), 2);
    expect(&fuzz(folder, "--config medusa.yaml"), 7, "Using foundry.toml");

    expect(&fuzz(folder, "--contract Lenient"), 0, "[PASSED]");
    expect(&fuzz(folder, "--contract Lenient,Strcit"), 6, "there is no contract `Strcit`");

    write(&folder.join("medusa.yaml"), "useFoundryConfig: true\nfuzzing: {timeout: 1}");
    expect(&fuzz(folder, ""), 1, "must be the only key");
}

#[test]
fn a_new_harness_runs_wherever_forge_looks_for_tests() {
    let config = "[profile.default]\nsolc = '0.8.28'\ntest = 'checks'";
    let project = folder_with(&[("foundry.toml", config)]);
    expect(&run(project.path(), "init"), 0, "Wrote medusa.yaml");
    expect(&fuzz(project.path(), "--test-limit 200"), 0, "[PASSED] Property Test");
}

#[test]
fn a_scaffold_handles_every_type_and_finds_the_assertion() {
    let project = copy_of("commands/types");
    let folder = project.path();
    expect(&run(folder, "init --scaffold Base"), 6, "name a contract that can be deployed");
    let made = run(folder, "init --scaffold Market");
    expect(&made, 0, "Wrote src/MarketHarness.sol");
    assert!(!made.stderr.contains("warning"), "{}", made.stderr);

    let fuzzed = fuzz(folder, "--test-limit 5000 --fail-fast=false");
    assert!(Vec::from_iter(fuzzed.failed())[0].starts_with("MarketHarness.call_place("));
    let functions = fuzzed.report["functions"].as_array().unwrap();
    assert_eq!(functions.len(), 9);
    assert!(functions.iter().all(|it| it["calls"] != it["reverts"]), "{}", fuzzed.stdout);
}

#[test]
fn a_scaffold_runs_with_each_solc_that_it_supports() {
    for (version, visibility) in [("0.6.2", "public"), ("0.7.6", "")] {
        let source = format!(
            "pragma solidity {version};
            pragma experimental ABIEncoderV2;
            contract Old {{
                struct Order {{ uint8 size; bytes note; }}
                enum Side {{ Buy, Sell }}
                uint256 public n;
                constructor(address payable owner, string memory name, uint8 cap) {visibility} {{}}
                receive() external payable {{}}
                fallback() external {{}}
                function add(uint256 x) external payable {{ n += x; }}
                function add(Side[] calldata sides) external {{ n += sides.length; }}
                function place(Order memory order, Old other) public view {{ assert(order.size < 9); }}
            }}"
        );
        let project = folder_with(&[("Old.sol", &source)]);
        let made = run(project.path(), "init --scaffold Old");
        expect(&made, 0, "Wrote OldHarness.sol");
        assert!(!made.stderr.contains("warning"), "{}", made.stderr);
        let fuzzed = fuzz(project.path(), "--test-limit 2000");
        assert_eq!(Vec::from_iter(fuzzed.failed()), ["Old.place((uint8,bytes),address)"]);
    }
}
