//! What becomes of saved failures when the settings or the contracts change.

use super::*;

const LIMITED: &str = "contract C {
    uint256 start = block.timestamp;
    uint256 most;
    uint256 ticks;
    function pay() public payable { if (msg.value > most) most = msg.value; }
    function tick() public { ticks++; }
    function property_value() public view returns (bool) { return most <= 1000; }
    function property_time() public view returns (bool) { return block.timestamp - start <= 600; }
    function property_length() public view returns (bool) { return ticks <= 10; }
}";
const WIDE: &str = "fuzzing:\n  corpusDirectory: corpus\n  testing: {stopOnFailedTest: false}\n";
const NARROW: &str = "  maxCallValue: 1000\n  blockTimestampDelayMax: 60\n  blockNumberDelayMax: 5\n  callSequenceLength: 10\n";

fn with_configs(source: &str) -> TempDir {
    let project = plain(source);
    write(&project.path().join("wide.yaml"), WIDE);
    write(&project.path().join("narrow.yaml"), [WIDE, NARROW].concat());
    project
}

#[test]
fn saved_sequences_obey_narrower_limits() {
    let project = with_configs(LIMITED);
    let with =
        |config: &str| fuzz(project.path(), &format!("--config {config}.yaml --test-limit 10000"));
    assert_eq!(with("wide").failed().len(), 3);
    let narrow = with("narrow");
    assert_exit(&narrow, 0);
    assert_eq!(warnings(&narrow, "stale-failure").len(), 3, "{}", narrow.stderr);
    let again = fuzz(project.path(), "--config wide.yaml --test-limit 1");
    assert_eq!((again.failed().len(), warnings(&again, "stale-failure").len()), (3, 0));
}

#[test]
fn a_shrunk_failure_obeys_the_limits_that_it_was_found_with() {
    let project = with_configs(
        "contract C {
            uint256 start = block.timestamp;
            function pay() public payable {}
            function property_poor() public view returns (bool) { return address(this).balance < 2500; }
            function property_young() public view returns (bool) { return block.timestamp - start < 200; }
        }",
    );
    let found = fuzz(project.path(), "--config narrow.yaml --test-limit 10000");
    assert_eq!(found.calls("C.property_poor()").len(), 3);
    assert_eq!(found.test("C.property_young()")["sequence"][0]["timeDelay"], 200);
    let again = fuzz(project.path(), "--config narrow.yaml --test-limit 1");
    assert_eq!(again.failed(), found.failed());
}

const BOX: &str = "contract Box {
    bool broken;
    function poke(uint256 x) external { if (x == 123456789) broken = true; }
    function property_intact() external view returns (bool) { return !broken; }
}";

#[test]
fn a_failure_follows_a_function_that_gained_parameters_or_is_named() {
    let project = plain(BOX);
    let with = |limit| fuzz(project.path(), &format!("C.sol --corpus-dir c --test-limit {limit}"));
    assert_exit(&with(10_000), 7);
    edit(project.path(), "C.sol", "poke(uint256 x)", "poke(bool, uint256 x, uint8[] calldata y)");
    assert_eq!(with(1).calls("Box.property_intact()"), ["poke(false,123456789,[])"]);

    for (old, new) in [("x == 1", "y.length == 9 && x == 1"), ("function poke", "function prod")] {
        edit(project.path(), "C.sol", old, new);
        let run = with(1);
        let stale = warnings(&run, "stale-failure");
        assert_eq!(stale[0]["test"], "Box.property_intact()", "{new}");
        assert!(run.stderr.contains(stale[0]["message"].as_str().unwrap()), "{}", run.stderr);
        // The copy that was saved with the new parameters is replayed as it is.
        assert_exit(&run, 0);
    }
}

#[test]
fn a_foundry_failure_follows_its_test_or_is_named() {
    let project =
        foundry("", "contract S { function test_x(uint256 x) public pure { assert(x != 77); } }");
    assert_exit(&fuzz(project.path(), "--test-limit 10000"), 7);
    edit(project.path(), "test/S.t.sol", "uint256 x)", "uint256 x, bool)");
    assert_eq!(
        fuzz(project.path(), "--test-limit 1").calls("S.test_x(uint256,bool)"),
        ["test_x(77,false)"]
    );
    edit(project.path(), "test/S.t.sol", "contract S", "contract Renamed");
    assert!(!warnings(&fuzz(project.path(), "--test-limit 1"), "stale-failure").is_empty());

    // A suite that this run does not compile is not gone.
    write(
        &project.path().join("test/Old.t.sol"),
        "contract S { function test_x(uint256) public {} }",
    );
    assert!(
        warnings(&fuzz(project.path(), "test/S.t.sol --test-limit 1"), "stale-failure").is_empty()
    );
}

#[test]
fn clean_spares_the_failures_of_other_contracts() {
    let failing = |name| {
        format!("contract {name} {{ function f{name}() external pure {{ assert(false); }} }}")
    };
    let project = plain(&[failing("A"), failing("B")].concat());
    write(&project.path().join("Other.sol"), failing("D"));
    for flags in ["C.sol --contract A", "Other.sol"] {
        assert_exit(&fuzz(project.path(), &format!("{flags} --corpus-dir c --test-limit 50")), 7);
    }
    let failures_after_cleaning = || {
        let clean = "corpus clean --target C.sol --contract B --corpus-dir c --apply";
        assert_exit(&run(project.path(), clean), 0);
        project.path().join("c/failures").read_dir().unwrap().count()
    };
    assert_eq!(failures_after_cleaning(), 2);
    std::fs::remove_file(project.path().join("Other.sol")).unwrap();
    assert_eq!(failures_after_cleaning(), 1);
    edit(project.path(), "C.sol", "function fA", "function gA");
    assert_eq!(failures_after_cleaning(), 0);
}

/// The corpus was written by the release that introduced format version 1.
#[test]
fn files_of_format_version_1_load_and_still_fail() {
    let project = crate::support::copy_of("released");
    let run = fuzz(project.path(), "--corpus-dir corpus --test-limit 1");
    let failed =
        ["Released.afterInvariant()", "Released.invariant_low()", "Released.test_small(uint256)"];
    assert_eq!(run.failed(), failed.into(), "{}", run.stderr);
    assert!(failed.iter().all(|test| run.test(test)["foundAtCall"] == 0), "{}", run.report);
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    assert!(run.report["stats"]["corpus"].as_u64().unwrap() >= 8);
}

#[test]
fn saved_calls_get_todays_gas_price() {
    let source = "contract Meter {
            uint256 public paid;
            function pay() external { paid = tx.gasprice; }
        }
        contract Suite {
            Meter meter = new Meter();
            uint256 price = tx.gasprice;
            function invariant_one_price() public view { require(meter.paid() % price == 0); }
        }";
    let project = foundry("gas_price = 3", source);
    assert_exit(&fuzz(project.path(), "--test-limit 200"), 0);
    edit(project.path(), "foundry.toml", "gas_price = 3", "gas_price = 7");
    assert_exit(&fuzz(project.path(), "--test-limit 200"), 0);
}
