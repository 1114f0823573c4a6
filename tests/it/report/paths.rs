//! Every report names a file from the folder in which medusa ran, while the project's own names
//! for it keep working.

use super::{forge_verdicts, fuzz, read, read_json, run};
use crate::command::medusa;
use crate::support::{folder_with, solc};

const SUITE: &str = "import '../src/Skipped.sol';
interface Vm { function getCode(string calldata) external returns (bytes memory); }
contract H is Skipped {
    constructor() { Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).getCode('src/Far.sol:Far'); }
    function test_poke(uint8 x) public pure { assert(x < 5); }
}";

/// Fuzzes in `folder` of a repository whose Foundry project is in `pkg`.
fn check(folder: &str, flags: &str, shown: &str, skips: bool) {
    let exclusions =
        "fuzzing: {coverageExclusions: ['src/Skipped.sol'], testing: {testViewMethods: true}}";
    let repository = folder_with(&[
        ("other.yaml", exclusions),
        ("echidna.yaml", "testMode: assertion"),
        ("pkg/foundry.toml", "[profile.default]"),
        ("pkg/src/Far.sol", "contract Far {}"),
        ("pkg/src/Skipped.sol", "contract Skipped { uint n; function skip() public { n++; } }"),
        ("pkg/test/H.sol", SUITE),
    ]);
    let top = dunce::canonicalize(repository.path()).unwrap();
    let here = top.join(folder);
    let mut command = fuzz(&here);
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", &top).args(flags.split(' '));
    command.args(["--test-limit", "500", "--junit-report", "junit.xml", "--coverage-dir", "cv"]);
    let printed = run(command.arg("--reproducer-dir").arg(top.join("pkg/test/repro")), 7).stdout;

    assert!(printed.contains("::error file=pkg/test/H.sol,line=5,"), "{printed}");
    assert!(printed.contains(&format!("Location: {shown}:5\n")), "{printed}");
    assert!(read(&here, "junit.xml").contains(&format!("file=\"{shown}\"")));
    let report = read_json(&here, "report.json");
    let test = super::named(&report["tests"], "H.test_poke");
    assert_eq!(test["location"], format!("{shown}:5"));
    let lcov = read(&here, "cv/lcov.info");
    assert!(lcov.contains(&format!("SF:{shown}\n")), "{lcov}");
    assert_eq!(lcov.contains("Skipped.sol"), !skips, "{lcov}");
    let page = read(&here, "cv/coverage_report.html");
    assert!(page.contains(&format!("-5\">{shown}:5")), "the location links to its line");

    assert!(
        matches!(&forge_verdicts(&top.join("pkg"))[..], [(false, why)] if why.contains("assert"))
    );
    let command = printed.lines().find_map(|line| line.split_once("medusa replay ")).unwrap().1;
    let mut replay = medusa(&here);
    run(replay.env("MEDUSA_SOLC", solc()).arg("replay").args(shlex::split(command).unwrap()), 7);
}

#[test]
fn a_config_above_the_project() {
    check(
        "",
        "pkg/test/H.sol --config echidna.yaml --contract test/H.sol:H",
        "pkg/test/H.sol",
        false,
    );
    check("", "pkg/test/H.sol --config other.yaml --contract H", "pkg/test/H.sol", true);
}

#[test]
fn a_project_named_from_above() {
    check("", "pkg --match-path test/H.sol", "pkg/test/H.sol", false);
}

#[test]
fn inside_the_project() {
    check("pkg", "--match-path test/H.sol", "test/H.sol", false);
    check("pkg/test", "H.sol --test-mode assertion --contract H", "test/H.sol", false);
}
