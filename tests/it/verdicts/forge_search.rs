//! At a Foundry project's own settings, the search reaches what forge's reaches, and no more.

use serde_json::json;

use super::*;
use crate::support::{copy_of, forge};

const VM: &str = "interface Vm {
        function deal(address, uint256) external;
        function warp(uint256) external;
        function roll(uint256) external;
    }
    Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);";

/// A Foundry project of `testdata/`, set to build with the tests' solc.
fn project(name: &str) -> TempDir {
    let project = copy_of(name);
    let profile = "[profile.default]";
    edit(project.path(), "foundry.toml", profile, &format!("{profile}\nsolc = {:?}", solc()));
    project
}

/// Fuzzes without what earlier runs saved.
fn afresh(project: &TempDir, arguments: &str) -> FinishedRun {
    let _ = std::fs::remove_dir_all(project.path().join("cache/medusa/corpus"));
    fuzz(project.path(), arguments)
}

fn calls_made(run: &FinishedRun) -> u64 {
    run.report["stats"]["calls"].as_u64().unwrap()
}

#[test]
fn the_default_runs_find_bugs_that_need_long_arguments() {
    let project = project("long-arguments");
    let found = (1..=5).map(|seed| afresh(&project, &format!("--seed {seed} --shrink-limit 0")));
    let found: usize = found.map(|run| run.failed().len()).sum();
    // forge misses a few in a hundred too.
    assert!(found >= 23, "{found} of 25");
}

#[test]
fn long_arrays_reach_handlers_under_any_limit() {
    let source = "contract Batch {
            uint256 public lost;
            function pay(address[] calldata to) external {
                for (uint256 i; i < to.length; i++) require(to[i] != address(0));
                lost += to.length / 200;
            }
        }
        contract Suite {
            Batch batch = new Batch();
            function invariant_whole() public view { require(batch.lost() == 0); }
        }";
    let project = foundry("[invariant]\nruns = 8\ndepth = 16", source);
    for limit in ["", "--test-limit 50000 --fail-fast"] {
        let run = afresh(&project, &format!("--shrink-limit 0 {limit}"));
        assert_eq!(Vec::from_iter(run.failed()), ["Suite.invariant_whole()"], "{limit}");
    }
}

#[test]
fn guided_calls_come_on_top_of_the_runs_but_not_of_the_flag() {
    let source = "contract Suite { function testNothing(uint256[] calldata) public pure {} }";
    let project = foundry("[fuzz]\nruns = 300", source);
    let first = afresh(&project, "");
    assert!((600..700).contains(&calls_made(&first)), "{}", first.stdout);
    assert_eq!(afresh(&project, "").report["stats"]["gas"], first.report["stats"]["gas"]);
    assert!((600..=2700).contains(&calls_made(&afresh(&project, "--workers 4"))));
    for workers in [1, 4] {
        assert_eq!(
            calls_made(&afresh(&project, &format!("--test-limit 77 --workers {workers}"))),
            77
        );
    }
}

#[test]
fn ether_follows_payable_value_weight_and_the_senders_balance() {
    let source = format!(
        "{VM}
        contract Bank {{ function pay() external payable {{}} }}
        contract Suite {{
            Bank bank;
            function setUp() public {{ bank = new Bank(); vm.deal(address(0xa11ce), 100 ether); }}
            function targetSenders() public pure returns (address[] memory all) {{
                all = new address[](2);
                (all[0], all[1]) = (address(0xa11ce), address(0xb0b00));
            }}
            function invariant_empty() public view {{ require(address(bank).balance == 0); }}
            function invariant_unminted() public view {{ require(address(bank).balance <= 100 ether); }}
            function testFree(uint256) public payable {{ require(msg.value == 0); }}
        }}"
    );
    let config = "[fuzz]\npayable_value_weight = 0
        [invariant]\nruns = 50\ndepth = 20\nfail_on_revert = true\npayable_value_weight = 0";
    let project = foundry(config, &source);
    assert_exit(&fuzz(project.path(), ""), 0);
    edit(project.path(), "foundry.toml", "weight = 0", "weight = 15");
    let paid = fuzz(project.path(), "");
    assert_eq!(
        Vec::from_iter(paid.failed()),
        ["Suite.invariant_empty()", "Suite.testFree(uint256)"]
    );
    assert_eq!(paid.test("Suite.invariant_empty()")["sequence"][0]["value"], "1");
    assert!(!paid.stderr.contains("payable_value_weight"), "{}", paid.stderr);
}

#[test]
fn after_invariant_sees_runs_of_random_depth() {
    let source = "contract Handler { uint256 public calls; function go() external { calls++; } }
        contract Suite {
            Handler h = new Handler();
            function invariant_nothing() public pure {}
            function afterInvariant() public view {
                require(h.calls() >= 5, 'below min_depth');
                require(h.calls() == 9, 'short');
            }
        }";
    let config = "[invariant]\nruns = 40\ndepth = 9\nmin_depth = 5\ndepth_mode = 'fixed'";
    let project = foundry(config, source);
    assert_exit(&fuzz(project.path(), ""), 0);
    edit(project.path(), "foundry.toml", "fixed", "random");
    for limit in ["", "--test-limit 1"] {
        let run = fuzz(project.path(), limit);
        let hook = run.test("Suite.afterInvariant()");
        assert_eq!(
            (&hook["reason"], &hook["otherFailures"]),
            (&json!("reverted: short"), &json!(null))
        );
    }
}

#[test]
fn a_linked_librarys_address_is_no_argument() {
    let source = "library Linked { function twice(uint256 x) public pure returns (uint256) { return 2 * x; } }
        contract Suite {
            function testOne(address who) public pure { require(who != address(Linked)); }
            function testMany(address[] calldata all) public pure {
                for (uint256 i; i < all.length; i++) require(all[i] != address(Linked));
            }
            function testOwn(address who) public view { require(who != address(this)); }
        }";
    let run = fuzz(foundry("[fuzz]\nruns = 1000", source).path(), "");
    assert_eq!(Vec::from_iter(run.failed()), ["Suite.testOwn(address)"]);
}

#[test]
fn time_that_reverted_calls_moved_is_shown_as_a_wait_and_ends_with_a_fix() {
    let source = format!(
        "{VM}
        contract Forward {{
            function go() external {{ vm.warp(block.timestamp + 1 days); vm.roll(block.number + 2); revert(); }}
        }}
        contract Back {{ function go() external {{ vm.warp(0); revert(); }} }}
        contract Late {{
            Forward h = new Forward();
            function invariant_time() public view {{ require(block.timestamp < 3 days); }}
        }}
        contract Early {{
            Back h = new Back();
            function invariant_time() public view {{ require(block.timestamp > 0); }}
        }}"
    );
    let project = foundry("[invariant]\nruns = 4\ndepth = 10", &source);
    let found = fuzz(project.path(), "--reproducer-dir test/repro");
    let wait = json!([{"timeDelay": 3 * 86_400, "blockDelay": 6}]);
    assert_eq!(found.test("Late.invariant_time()")["sequence"], wait);
    assert_eq!(found.calls("Early.invariant_time()"), ["go()"]);
    let output = forge(project.path()).args(["test", "--mt", "test_reproduce"]).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        printed.contains("0 tests passed, 2 failed") && !printed.contains("setUp"),
        "{printed}"
    );

    let replay =
        format!("replay {}", found.test("Late.invariant_time()")["file"].as_str().unwrap());
    assert_exit(&run(project.path(), &replay), 7);
    edit(project.path(), "test/S.t.sol", "vm.warp(block.timestamp + 1 days);", "");
    assert_exit(&run(project.path(), &replay), 0);
}

#[test]
fn no_match_coverage_leaves_sources_out() {
    let source = "import '../src/Kept.sol'; import '../src/mocks/Mock.sol';
        contract Suite { Kept kept = new Kept(); Mock mock = new Mock(); function invariant_ok() public {} }";
    let project = foundry("no_match_coverage = '^test/|mocks'", source);
    for (file, name) in [("src/Kept.sol", "Kept"), ("src/mocks/Mock.sol", "Mock")] {
        let source = format!(
            "{HEADER}contract {name} {{ uint256 n; function go{name}() external {{ n++; }} }}"
        );
        write(&project.path().join(file), source);
    }
    assert_exit(&fuzz(project.path(), "--test-limit 50 --coverage-dir coverage"), 0);
    let lcov = std::fs::read_to_string(project.path().join("coverage/lcov.info")).unwrap();
    assert_eq!(
        Vec::from_iter(lcov.lines().filter(|it| it.starts_with("SF:"))),
        ["SF:src/Kept.sol"]
    );
}

/// The verdicts are forge's, except that a handler fails in place of the invariant, and that an
/// invariant which returns false fails.
#[test]
fn odd_suites_get_forges_verdicts() {
    let run = fuzz(project("forge-differences").path(), "");
    let failed = [
        "After4.afterInvariant()",
        "Bad.go()",
        "HH.go(uint256)",
        "Helper2.invariant_both()",
        "Placed.invariant_zero()",
        "PrankOpen.invariant_p()",
        "RetFalse.invariant_f()",
        "V1.go()",
        "WarpRevert.invariant_time()",
    ];
    assert_eq!(Vec::from_iter(run.failed()), failed);
    assert_eq!(run.test("Etched.invariant_ok()")["status"], "error");
    for helped in ["HH.go(uint256)", "Helper2.invariant_both()"] {
        assert_eq!(run.test(helped)["otherFailures"].as_array().map(Vec::len), Some(1), "{helped}");
    }
}

#[test]
fn each_worker_reads_back_the_file_that_it_wrote() {
    let source = "interface Vm {
            function writeFileBinary(string calldata, bytes calldata) external;
            function readFileBinary(string calldata) external returns (bytes memory);
        }
        contract Suite {
            Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
            function test_round_trip(uint256 x) public {
                vm.writeFileBinary('x.bin', abi.encode(x));
                assert(abi.decode(vm.readFileBinary('x.bin'), (uint256)) == x);
            }
        }";
    let project = foundry("fs_permissions = [{ access = 'read-write', path = '.' }]", source);
    let run = fuzz(project.path(), "--workers 4 --test-limit 4000");
    assert_exit(&run, 0);
    assert_eq!(calls_made(&run), 4000);
}

#[test]
fn forge_1_7_does_not_take_a_reverting_constructor_for_the_reverter() {
    let source = "interface Vm {
            function expectRevert(address) external;
            function computeCreateAddress(address, uint256) external returns (address);
        }
        contract Child { constructor() { revert(); } }
        contract Factory { function make() external { new Child(); } }
        contract Suite {
            Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
            Factory factory = new Factory();
            function test_child(bool) public {
                vm.expectRevert(vm.computeCreateAddress(address(factory), 1));
                factory.make();
            }
        }";
    let project = foundry("", source);
    assert_exit(&fuzz(project.path(), ""), 7);
    let output = forge(project.path()).arg("test").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("Reverter != expected reverter"));
}

#[test]
fn an_invariant_is_judged_on_etched_code_only_if_that_has_it() {
    let source = "interface Vm { function etch(address, bytes calldata) external; }
        contract Other { function kept() external {} function invariant_kept() external { revert(); } }
        contract Handler {
            address suite = msg.sender;
            function overwrite() external {
                Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).etch(suite, type(Other).runtimeCode);
            }
        }
        contract Suite {
            function setUp() public { new Handler(); }
            function invariant_kept() public {}
            function invariant_lost() public {}
        }";
    let run = fuzz(foundry("", source).path(), "--test-limit 100");
    assert_eq!(Vec::from_iter(run.failed()), ["Suite.invariant_kept()"]);
    assert_eq!(run.test("Suite.invariant_lost()")["status"], "passed");
}
