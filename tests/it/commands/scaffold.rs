//! `medusa init --scaffold`.

use std::fs;
use std::path::Path;

use super::expect;
use crate::command::{FinishedRun, fuzz, run};
use crate::support::{copy_of, folder_with, write};

fn scaffold(folder: &Path, arguments: &str) {
    let made = run(folder, &format!("init --force --scaffold {arguments}"));
    expect(&made, 0, "Wrote medusa.yaml");
    assert!(!made.stderr.contains("warning"), "{}", made.stderr);
}

/// The names of the fuzzed functions, each of which must have succeeded.
fn working_functions(run: &FinishedRun) -> Vec<&str> {
    let functions = run.report["functions"].as_array().unwrap();
    assert!(!run.stdout.contains("never succeeded"), "{}", run.stdout);
    functions
        .iter()
        .map(|it| it["name"].as_str().unwrap().split(['.', '(']).nth(1).unwrap())
        .collect()
}

#[test]
fn a_scaffold_handles_every_type_and_finds_the_assertion() {
    let project = copy_of("commands/types");
    let folder = project.path();
    expect(&run(folder, "init --scaffold Base"), 6, "name a contract that can be deployed");
    scaffold(folder, "Market");
    assert!(folder.join("src/MarketHarness.sol").is_file());

    let fuzzed = fuzz(folder, "--test-limit 5000 --fail-fast=false");
    assert!(Vec::from_iter(fuzzed.failed())[0].starts_with("MarketHarness.call_place("));
    // The view `quote` has no assertion, and so no handler.
    assert_eq!(working_functions(&fuzzed).len(), 8);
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
        scaffold(project.path(), "Old");
        let fuzzed = fuzz(project.path(), "--test-limit 2000");
        assert_eq!(Vec::from_iter(fuzzed.failed()), ["Old.place((uint8,bytes),address)"]);
    }
}

#[test]
fn every_handler_of_an_upgradeable_lender_succeeds() {
    for arguments in ["Lender", "Lender --from Fixture"] {
        let project = copy_of("scaffold");
        scaffold(project.path(), arguments);
        let fuzzed = fuzz(project.path(), "--test-limit 30000 --strict");
        expect(&fuzzed, 0, "[PASSED]");
        let expected = ["call_deposit", "call_lend", "call_repay", "call_start", "call_withdraw"];
        assert_eq!(working_functions(&fuzzed), expected);
    }
}

#[test]
fn a_set_up_without_the_target_is_refused() {
    let project = copy_of("scaffold");
    let refused = |arguments: &str, text| {
        expect(&run(project.path(), &format!("init --scaffold {arguments}")), 6, text);
        assert!(!project.path().join("medusa.yaml").exists());
    };
    refused("Deeds --from Fixture", "its addresses are [lenderImplementation, lender, coin]");
    refused("Lender --from Fixtrue", "--from: there is no contract `Fixtrue`");
    refused("Coin --from Pool", "takes arguments");
}

/// Checks that `contract` passes, and that each fault fails the function that it names.
fn check_standard(contract: &str, faults: &[(&str, &str, &str)]) {
    let project = copy_of("scaffold");
    let (folder, file) = (project.path(), project.path().join("Tokens.sol"));
    scaffold(folder, contract);
    let sound = fuzz(folder, "--test-limit 30000 --strict");
    expect(&sound, 0, "[PASSED]");
    assert!(working_functions(&sound).iter().any(|it| it.starts_with("erc")));
    let mut source = fs::read_to_string(&file).unwrap();
    for (old, new, _) in faults {
        assert_eq!(source.matches(old).count(), 1, "{old}");
        source = source.replace(old, new);
    }
    write(&file, source);
    let faulty = fuzz(folder, "--test-limit 60000 --fail-fast=false --shrink-limit 0");
    for (_, _, function) in faults {
        let name = format!("{contract}Harness.{function}(");
        assert!(
            faulty.failed().iter().any(|it| it.starts_with(&name)),
            "{name}: {}",
            faulty.stdout
        );
    }
}

#[test]
fn erc20_faults_are_caught() {
    check_standard(
        "Mintable",
        &[
            ("allowance[from][msg.sender] -= amount;", "", "erc20_transferFrom"),
            ("require(!paused);", "", "erc20_noTransferWhilePaused"),
            ("totalSupply -= amount;", "", "erc20_burn"),
            ("totalSupply += amount;", "totalSupply = amount;", "property_balancesWithinSupply"),
        ],
    );
}

#[test]
fn erc4626_faults_are_caught() {
    check_standard(
        "Pool",
        &[
            (" + totalSupply) /", ") /", "erc4626_rounding"),
            ("allowance[owner][msg.sender] -= shares;", "{}", "erc4626_redeem"),
            ("issue(to, shares);", "issue(msg.sender, shares);", "erc4626_deposit"),
        ],
    );
}

#[test]
fn erc721_faults_are_caught() {
    check_standard(
        "Deeds",
        &[
            ("getApproved[id] = address(0);", "", "erc721_transferFrom"),
            ("balanceOf[msg.sender]--;", "", "erc721_burn"),
            (
                "require((owner = owners[id]) != address(0));",
                "owner = owners[id];",
                "erc721_ownerOf",
            ),
        ],
    );
}

#[test]
fn erc1155_faults_are_caught() {
    check_standard(
        "Items",
        &[
            (
                "to != address(0) && to.code.length == 0",
                "to != address(0)",
                "erc1155_safeTransferFrom",
            ),
            ("uint256 i = 0;", "uint256 i = 1;", "erc1155_safeBatchTransferFrom"),
        ],
    );
}
