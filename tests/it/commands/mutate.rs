//! `medusa mutate`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{expect, files};
use crate::command::{FinishedRun, fuzz, run};
use crate::support::{copy_of, folder_with, write};

fn mutate(folder: &Path, arguments: &str) -> FinishedRun {
    run(folder, &format!("mutate --seed 1 --effort 0.004 --json-report report.json {arguments}"))
}

fn mutants(run: &FinishedRun) -> &[Value] {
    run.report["mutants"].as_array().unwrap_or_else(|| panic!("no report: {}", run.stderr))
}

/// The status of the one mutant that makes this change, and what killed it.
fn fate<'a>(run: &'a FinishedRun, original: &str, replacement: &str) -> (&'a str, &'a str) {
    let is_it = |it: &&Value| it["original"] == original && it["replacement"] == replacement;
    let found = Vec::from_iter(mutants(run).iter().filter(is_it));
    let [mutant] = found[..] else { panic!("{original} -> {replacement}: {:#}", run.report) };
    (mutant["status"].as_str().unwrap(), mutant["killedBy"].as_str().unwrap_or_default())
}

#[test]
fn each_kind_of_mutant_gets_its_verdict() {
    let project = copy_of("mutate");
    let folder = project.path();
    let sources = files(&folder.join("src"));
    let run = mutate(folder, "--workers 1 --coverage-dir pages --min-score 90");
    expect(&run, 7, "is below --min-score 90");
    assert_eq!(files(&folder.join("src")), sources);

    let solvent = "VaultHarness.property_solvent()";
    let (deposit, lots) = ("VaultHarness.deposit(uint64)", "VaultHarness.lots(uint8)");
    for (original, replacement, expected) in [
        ("total -= amount;", "", ("killed", solvent)),
        ("mulDivUp", "mulDivDown", ("killed", deposit)),
        ("onlyOwner", "", ("killed", "VaultHarness.property_staysOpen()")),
        ("open = true;", "", ("killed", "the set-up of VaultHarness")),
        ("7", "7 + 1", ("killed", lots)),
        ("result := add(twice, mul(FEE, 0))", "", ("killed", "VaultHarness.double(uint128)")),
        ("require(amount <= 1e30);", "", ("survived", "")),
        // The loop never ends, which is a revert that no test minds.
        ("done++;", "", ("survived", "")),
        ("value > 5", "value >= 5", ("unreached", "")),
    ] {
        assert_eq!(fate(&run, original, replacement), expected, "{original}");
    }
    assert!(mutants(&run).iter().all(|it| it["file"].as_str().unwrap().starts_with("src/")));
    expect(
        &run,
        7,
        "already fail without a mutant, and so kill none: VaultHarness.property_canary()",
    );
    assert!(mutants(&run).iter().all(|it| it["killedBy"] != "VaultHarness.property_canary()"));
    expect(&run, 7, "src/Vault.sol:28: [-require(amount <= 1e30);-]");
    let page = fs::read_to_string(folder.join("pages/mutation_report.html")).unwrap();
    assert!(page.contains("require(amount &#60;= 1e30);"), "{page}");

    let parallel = mutate(folder, "--workers 3 --min-score 10%");
    assert_eq!((parallel.exit, &parallel.report), (0, &run.report));
}

/// A switch must act as the same edit of the source does.
#[test]
fn verdicts_agree_with_edited_sources() {
    let project = copy_of("mutate");
    let (folder, file) = (project.path(), project.path().join("src/Rounding.sol"));
    let (run, source) = (mutate(folder, "src/Rounding.sol"), fs::read_to_string(&file).unwrap());
    let reached = mutants(&run).iter().filter(|it| it["status"] != "unreached");
    let reached = Vec::from_iter(reached.step_by(2));
    assert!(reached.len() >= 4);
    for mutant in reached {
        let number = |key: &str| mutant[key].as_u64().unwrap() as usize - 1;
        let above: usize = source.split_inclusive('\n').take(number("line")).map(str::len).sum();
        let (before, rest) = source.split_at(above + number("column"));
        let after = rest.strip_prefix(mutant["original"].as_str().unwrap()).unwrap();
        write(&file, format!("{before}{}{after}", mutant["replacement"].as_str().unwrap()));
        let edited = fuzz(folder, "--test-limit 5000 --fail-fast=false --shrink-limit 0");
        let is_caught = edited.failed().iter().any(|it| !it.contains("canary"));
        assert_eq!(is_caught, mutant["status"] == "killed", "{mutant}");
    }
}

#[test]
fn bad_input_is_named() {
    let project = copy_of("mutate");
    let folder = project.path();
    write(&folder.join("notes/plan.txt"), "");
    expect(&mutate(folder, "sauce"), 6, "cannot open sauce");
    expect(&mutate(folder, "notes"), 6, "notes");
    expect(&mutate(folder, "--min-score 101"), 1, "from 0 to 100");
    write(&folder.join("src/Rounding.sol"), "pragma solidity ^0.8.0; contract {");
    expect(&mutate(folder, ""), 6, "src/Rounding.sol");
}

#[test]
fn a_foundry_projects_fuzz_tests_kill_too() {
    let library = "pragma solidity ^0.8.0;\r\n// é\r\n\
        library Half { function of_(uint256 x) internal pure returns (uint256) { return x / 2; } }";
    let test = "pragma solidity ^0.8.0; import '../src/Half.sol';
        contract HalfTest { function testFuzz_half(uint64 x) public pure { require(Half.of_(x) == x >> 1); } }";
    let config = "[profile.default]\nsolc = '0.8.28'";
    let project = folder_with(&[
        ("foundry.toml", config),
        ("src/Half.sol", library),
        ("test/Half.t.sol", test),
    ]);
    let run = mutate(project.path(), "--min-score 100");
    expect(&run, 0, "Mutation score: 100.0%");
    assert_eq!(fate(&run, "x / 2", "x * 2"), ("killed", "HalfTest.testFuzz_half(uint64)"));
}
