//! The figures in the report mean what the manual says.

use super::*;

fn stat(run: &FinishedRun, name: &str) -> u64 {
    run.report["stats"][name].as_u64().unwrap_or_else(|| panic!("{}", run.stderr))
}

#[test]
fn executed_gas_leaves_out_what_never_ran() {
    let project = plain(
        "function spin() pure returns (uint256 x) { unchecked { for (uint256 i; i < 500; i++) x = x * 31 + i; } }
        contract Heavy { function get() external pure returns (uint256) { return spin(); } }
        contract Inline { function poke() external pure returns (uint256) { return spin(); } }
        contract Memo {
            Heavy heavy = new Heavy();
            function poke() external view returns (uint256) { return heavy.get(); }
        }
        contract Instant { function poke() external pure { assembly { calldatacopy(0, 0, 0xffffffffff) } } }
        contract Judged {
            uint256 n;
            function poke() external { n++; }
            function property_spins() external view returns (bool) { return spin() != n; }
        }",
    );
    let per_call = |contract: &str| {
        let run = fuzz(project.path(), &format!("C.sol --contract {contract} --test-limit 1000"));
        (stat(&run, "gas") / 1000, stat(&run, "gasExecuted") / 1000)
    };
    let (charged, spin) = per_call("Inline");
    assert_eq!(charged, spin + 21_064);
    let (charged, executed) = per_call("Memo");
    assert!(charged > spin + 21_064 && executed < spin / 2, "{charged} {executed} {spin}");
    let (charged, executed) = per_call("Instant");
    assert!(charged == 12_500_000 && executed < 1000, "{charged} {executed}");
    assert!(per_call("Judged").1 > spin / 2);
}

const BRANCHY: &str = "contract Handler {
    uint256 n;
    function f(uint8 x) external { if (x < 3) n = 1; else if (x < 99) n = 2; else n = 3; }
}
abstract contract Base { function setUp() public { new Handler(); } function invariant_ok() public pure {} }
contract A is Base {}";

#[test]
fn the_corpus_figure_is_what_the_directory_holds() {
    let project = foundry("", BRANCHY);
    for flags in ["--workers 4", "--workers 1", "--workers 2"] {
        let run = fuzz(project.path(), &format!("--test-limit 3000 --corpus-dir corpus {flags}"));
        let files = project.path().join("corpus/sequences").read_dir().unwrap().count();
        assert_eq!(stat(&run, "corpus"), files as u64, "{flags}");
    }
}

#[test]
fn a_branch_counts_once_however_many_workers_and_campaigns_take_it() {
    let branches = |source: &str, flags: &str| {
        stat(&fuzz(foundry("", source).path(), &format!("--test-limit 6000 {flags}")), "branches")
    };
    let alone = branches(BRANCHY, "");
    assert_eq!(branches(BRANCHY, "--workers 4"), alone);
    // The second suite adds the few branches of its own dispatcher, and none of the handler's.
    let both = branches(&format!("{BRANCHY} contract B is Base {{}}"), "");
    assert!((alone..alone + alone / 2).contains(&both), "{alone}, then {both}");
}
