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

    write(&folder.join("medusa.yaml"), "useFoundryConfig: true\nfuzzing: {testLimit: 7}");
    assert_eq!(fuzz(folder, "--contract Lenient").report["stats"]["calls"], 7);
    assert_eq!(fuzz(folder, "--contract Lenient --test-limit 9").report["stats"]["calls"], 9);
    write(&folder.join("medusa.yaml"), "useFoundryConfig: true\nfuzzing: {maxCallValue: 1}");
    expect(&fuzz(folder, ""), 1, "fuzzing.maxCallValue cannot stand beside");
}

#[test]
fn a_new_harness_runs_wherever_forge_looks_for_tests() {
    let config = "[profile.default]\nsolc = '0.8.28'\ntest = 'checks'";
    let project = folder_with(&[("foundry.toml", config)]);
    expect(&run(project.path(), "init"), 0, "Wrote medusa.yaml");
    expect(&fuzz(project.path(), "--test-limit 200"), 0, "[PASSED] Property Test");
}
