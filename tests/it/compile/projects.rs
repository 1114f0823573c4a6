//! Projects whose dependencies, configs or tests ask more of the build than to compile sources.

use crate::command::{fuzz, medusa};
use crate::support::{copy_of, folder_with, write};

#[test]
fn a_dependencys_own_config_supplies_its_remappings() {
    let run = fuzz(copy_of("compile/dependency-remappings").path(), "");
    assert_eq!(run.test("DepTest.testEven(uint8)")["status"], "passed");
}

#[test]
fn a_test_finds_current_artifacts_in_the_out_folder() {
    let folder = copy_of("compile/reads-out-folder");
    let (source, artifact) = ("src/Counter.sol", "out/Counter.sol/Counter.json");
    let read = |file| std::fs::read_to_string(folder.path().join(file)).unwrap();
    assert_eq!(fuzz(folder.path(), "").calls("SuiteTest.invariant_small()"), ["bump()"; 3]);

    write(&folder.path().join(source), read(source).replace("bump", "raise"));
    assert_eq!(fuzz(folder.path(), "").exit, 7);
    assert!(read(artifact).contains("raise()"));
    // This run takes its own build from the cache.
    std::fs::remove_dir_all(folder.path().join("out")).unwrap();
    assert_eq!(fuzz(folder.path(), "").exit, 7);
}

#[test]
fn a_foundry_suite_deploys_a_yul_object() {
    let object = r#"object "Seven" {
        code { datacopy(0, dataoffset("r"), datasize("r")) return(0, datasize("r")) }
        object "r" { code { mstore(0, 7) return(0, 32) } } }"#;
    let suite = "interface Vm { function deployCode(string memory) external returns (address); }
        interface Seven { function get() external returns (uint8); }
        contract T { function testOther(uint8 x) public {
            Vm vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
            assert(x < Seven(vm.deployCode('Seven.yul')).get()); } }";
    let folder = folder_with(&[
        ("foundry.toml", "[profile.default]\nsolc = '0.8.28'\n"),
        ("src/Seven.yul", object),
        ("test/T.t.sol", suite),
    ]);
    assert_eq!(fuzz(folder.path(), "").calls("T.testOther(uint8)"), ["testOther(7)"]);
}

/// `app` uses `math` and `base` 2, and `math` uses `base` 1. Both use the one copy of `types`.
#[cfg(unix)]
#[test]
fn pnpms_links_are_followed_as_node_follows_them() {
    let harness = "import 'math/Inc.sol'; import 'types/Types.sol';
        import {STEP as OWN} from 'base/Step.sol';
        contract App { uint n; function step() external { n = inc(n); }
            function echidna_low() external view returns (bool) { return n < OWN; } }";
    let math = "import {STEP} from 'base/Step.sol'; import 'types/Types.sol';
        function inc(uint x) pure returns (uint) { return x + STEP; }";
    let folder = folder_with(&[
        ("app/App.sol", harness),
        ("node_modules/.pnpm/math@1/node_modules/math/Inc.sol", math),
        ("node_modules/.pnpm/base@1/node_modules/base/Step.sol", "uint constant STEP = 1;"),
        ("node_modules/.pnpm/base@2/node_modules/base/Step.sol", "uint constant STEP = 3;"),
        ("node_modules/.pnpm/types@1/node_modules/types/Types.sol", "struct Pair { uint a; }"),
    ]);
    let modules = folder.path().join("node_modules");
    let of_math = modules.join(".pnpm/math@1/node_modules");
    for (from, name, version) in [
        (&modules, "math", 1),
        (&modules, "base", 2),
        (&modules, "types", 1),
        (&of_math, "base", 1),
        (&of_math, "types", 1),
    ] {
        let package = modules.join(format!(".pnpm/{name}@{version}/node_modules/{name}"));
        std::os::unix::fs::symlink(package, from.join(name)).unwrap();
    }
    let run = fuzz(&folder.path().join("app"), "App.sol --test-mode property --test-limit 500");
    assert_eq!(run.calls("App.echidna_low()"), ["step()"; 3]);
}

#[test]
fn crytic_compiles_config_supplies_remappings() {
    let harness = "import '@m/L.sol'; contract C { function f(uint8 x) public { assert(x < N); } }";
    let folder = folder_with(&[
        ("crytic_compile.config.json", r#"{"solc_remaps": "@m/=vendor/m/"}"#),
        ("vendor/m/L.sol", "uint constant N = 9;"),
        ("contracts/C.sol", harness),
    ]);
    let run = fuzz(folder.path(), "contracts/C.sol --test-limit 100");
    assert_eq!(run.calls("C.f(uint8)"), ["f(9)"]);
}

#[test]
fn a_run_that_cannot_start_leaves_no_earlier_report() {
    let folder =
        folder_with(&[("C.sol", "import './Gone.sol';"), ("bad.json", "{"), ("empty.json", "[]")]);
    let reports = ["report.json", "junit.xml"].map(|name| folder.path().join(name));
    for arguments in ["fuzz C.sol", "fuzz --config bad.json", "replay empty.json --target C.sol"] {
        reports.iter().for_each(|path| write(path, "passed"));
        let mut command = medusa(folder.path());
        command.args(arguments.split(' '));
        command.args(["--json-report", "report.json", "--junit-report", "junit.xml"]);
        assert!(!command.output().unwrap().status.success(), "{arguments}");
        let is_stale = |path| std::fs::read(path).is_ok_and(|content| content == b"passed");
        assert!(!reports.iter().any(is_stale), "{arguments}");
    }
}
