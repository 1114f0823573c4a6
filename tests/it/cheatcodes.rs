//! Cheatcodes give the verdicts that they give in forge, and follow the chain's state.

mod newer;
mod watching;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use alloy_primitives::{Address, B256, Bytes, U256, keccak256};
use alloy_sol_types::SolValue;
use anyhow::Result;
use itertools::Itertools;
use medusa::internal::chain::{
    CHEATCODE_ADDRESS, Chain, Outcome, Transaction, cheatcode_signatures,
};
use medusa::internal::config::{CheatcodeSettings, Overrides, Settings, load_in};
use medusa::internal::harness::{Build, Extensions, Harness, Plan, plan};
use medusa::settings::Dialect;

use crate::command::fuzz;
use crate::support::{copy_of, folder_with, forge, in_own_process, path_with_forge, write};

/// Enough runs of one test for its paths to be compiled.
const REPEATS: usize = 500;

/// A deployed suite.
struct CheatcodeSuite {
    harness: Harness,
    chain: Chain,
    address: Address,
    artifact: usize,
}

fn calldata(signature: &str, arguments: &[u8]) -> Vec<u8> {
    [&keccak256(signature)[..4], arguments].concat()
}

impl CheatcodeSuite {
    fn deploy(plan: &Plan) -> Self {
        let harness =
            plan.deploy(&Default::default(), None, &Extensions::default()).unwrap().unwrap();
        let (artifacts, name) = (&harness.build.project.artifacts, plan.name());
        let is_suite =
            |it: &&(Address, usize)| name.split('.').next() == Some(&artifacts[it.1].name);
        let &(address, artifact) = harness.deployed.iter().find(is_suite).unwrap();
        Self { chain: harness.image.start(Arc::default()), harness, address, artifact }
    }

    fn call(&mut self, signature: &str, arguments: &[u8]) -> Result<Outcome> {
        let (from, data) = (self.harness.settings.tests.sender, &calldata(signature, arguments));
        let defaults = Transaction { gas_limit: 1 << 30, ..Transaction::default() };
        self.chain.call(&Transaction { from, to: self.address, data, ..defaults })
    }

    fn run(&mut self, signature: &str) -> Outcome {
        self.call(signature, &[]).unwrap()
    }

    /// Has the `Steps` suite call a cheatcode.
    fn cheat(&mut self, signature: &str, arguments: Vec<u8>) -> Result<Outcome> {
        self.call("send(bytes)", &Bytes::from(calldata(signature, &arguments)).abi_encode())
    }

    /// Whether a test passes. It must end alike with and without shortcuts.
    fn passes(&mut self, signature: &str) -> bool {
        self.chain.reset();
        self.chain.set_shortcuts(false);
        let plain = self.run(signature);
        self.chain.set_shortcuts(true);
        for _ in 0..if self.chain.was_volatile() { 1 } else { REPEATS } {
            self.chain.reset();
            assert_eq!(self.run(signature), plain, "{signature}");
        }
        plain.succeeded() && plain.assertion.is_none()
    }
}

struct CompiledSuites {
    settings: Settings,
    build: Arc<Build>,
}

impl CompiledSuites {
    fn steps(&self, change: impl FnOnce(&mut CheatcodeSettings)) -> CheatcodeSuite {
        let mut settings = self.settings.clone();
        change(settings.chain.cheatcodes.as_mut().unwrap());
        let plans = plan(&settings, &self.build).unwrap();
        CheatcodeSuite::deploy(plans.iter().find(|plan| plan.name().starts_with("Steps")).unwrap())
    }
}

/// One test, since each would have to run forge again.
#[test]
fn cheatcodes_work() {
    in_own_process(
        |child| _ = child.env("PATH", path_with_forge()),
        || {
            let folder = copy_of("cheatcodes");
            write(&folder.path().join(".env"), "CHEATCODES_FROM_FILE=12\n");
            let settings = load_in(folder.path(), &Overrides::default()).unwrap();
            let build =
                Arc::new(Build::new(medusa::internal::compile::compile(&settings).unwrap()));
            let project = CompiledSuites { settings, build };
            verdicts_are_those_of_forge(&project, folder.path());
            state_follows_reverts_and_snapshots(&project);
            failed_assertions_are_reported(&project);
            pranks_can_end_with_their_frame(&project);
            random_values_repeat_and_vary_with_the_sender(&project);
            what_is_missing_ends_the_run(&project);
            deep_input_is_refused(&project);
            an_endpoint_sees_a_variable_that_the_test_set(&project);
            #[cfg(unix)]
            the_world_is_reached_as_allowed(&project, folder.path());
        },
    );
}

fn verdicts_are_those_of_forge(project: &CompiledSuites, root: &Path) {
    let mut ours = BTreeMap::new();
    for plan in plan(&project.settings, &project.build).unwrap() {
        let mut suite = CheatcodeSuite::deploy(&plan);
        let artifact = &project.build.project.artifacts[suite.artifact];
        for function in artifact.abi.functions().filter(|it| it.inputs.is_empty()) {
            if function.name.starts_with("test") {
                let signature = function.signature();
                ours.insert(format!("{}.{signature}", artifact.name), suite.passes(&signature));
            }
        }
    }
    let wrong = ours.iter().filter(|(name, passed)| **passed == name.contains(".test_fails"));
    assert_eq!(wrong.collect_vec(), []);

    let output = forge(root).args(["test", "--json", "--nmt", "test_deployed"]).output().unwrap();
    let report: BTreeMap<String, serde_json::Value> = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let theirs = report.iter().flat_map(|(suite, results)| {
        let suite = suite.rsplit(':').next().unwrap();
        let results = results["test_results"].as_object().unwrap().iter();
        results.map(move |(test, it)| (format!("{suite}.{test}"), it["status"] == "Success"))
    });
    assert_eq!(ours, theirs.collect());
}

fn state_follows_reverts_and_snapshots(project: &CompiledSuites) {
    let mut suite = project.steps(|_| {});
    assert!(!suite.run("cheatAndRevert()").succeeded());
    assert!(suite.run("untouched()").succeeded());

    let (before, someone) = (suite.chain.checkpoint(), Address::repeat_byte(7));
    suite.cheat("startPrank(address)", someone.abi_encode()).unwrap();
    suite.cheat("label(address,string)", (someone, "Seven").abi_encode_params()).unwrap();
    assert!(!suite.run("untouched()").succeeded());
    let pranked = suite.chain.snapshot_at(suite.chain.checkpoint());
    suite.chain.revert_to(before);
    assert!(suite.run("untouched()").succeeded() && suite.chain.labels().is_empty());

    suite.chain = suite.harness.image.start(Arc::default());
    suite.chain.restore(&pranked);
    assert!(!suite.run("untouched()").succeeded());
    assert_eq!(suite.chain.labels()[&someone], "Seven");
}

fn failed_assertions_are_reported(project: &CompiledSuites) {
    let message = |outcome: Result<Outcome>| outcome.unwrap().assertion.map(|it| it.message);
    for goes_on in [false, true] {
        let mut suite = project.steps(|settings| settings.assertions_continue = goes_on);
        let arguments = (1_u64, 2_u64, "sum").abi_encode_params();
        let outcome = suite.cheat("assertEq(uint256,uint256,string)", arguments).unwrap();
        assert_eq!(outcome.succeeded(), goes_on);
        assert_eq!(outcome.assertion.unwrap().message, "sum: 1 != 2");
        assert_eq!(suite.run("assertAndRevert()").assertion.unwrap().message, "sum: 1 != 2");
        assert_eq!(suite.run("untouched()").assertion, None);
    }
    let mut suite = project.steps(|_| {});
    let slot = (CHEATCODE_ADDRESS, B256::right_padding_from(b"failed"), U256::ONE).abi_encode();
    assert_eq!(message(suite.cheat("store(address,bytes32,bytes32)", slot)).unwrap(), "");
    assert_eq!(message(suite.call("print(string)", &"fine".abi_encode())), None);
    let line = "assertion failed: no";
    assert_eq!(message(suite.call("print(string)", &line.abi_encode())).unwrap(), line);
    assert!(suite.cheat("assume(bool)", false.abi_encode()).unwrap().discarded());
    let skipped = suite.cheat("skip(bool,string)", (true, "later").abi_encode_params());
    assert_eq!(skipped.unwrap().skipped().unwrap(), "later");

    let mut medusas = project.steps(|settings| settings.rules = Dialect::Medusa.rules().cheatcodes);
    assert_eq!(message(medusas.call("print(string)", &line.abi_encode())), None);
}

fn pranks_can_end_with_their_frame(project: &CompiledSuites) {
    assert!(!project.steps(|_| {}).passes("pranksOfFrames()"));
    let mut suite = project.steps(|settings| settings.rules = Dialect::Medusa.rules().cheatcodes);
    assert!(suite.passes("pranksOfFrames()"));
    assert!(suite.run("untouched()").succeeded());
}

fn random_values_repeat_and_vary_with_the_sender(project: &CompiledSuites) {
    let (mut chain, data) = (project.steps(|_| {}).chain, &calldata("randomUint()", &[]));
    let call =
        Transaction { to: CHEATCODE_ADDRESS, data, gas_limit: 1 << 30, ..Default::default() };
    let [first, again, other] = [1, 1, 2].map(|sender| {
        chain.query(&Transaction { from: Address::repeat_byte(sender), ..call }).unwrap().output
    });
    assert!(first == again && first != other);
}

fn what_is_missing_ends_the_run(project: &CompiledSuites) {
    let mut suite = project.steps(|_| {});
    for (signature, arguments, expected) in [
        ("prompt(string)", "".abi_encode(), "`vm.prompt(string)` is not supported"),
        ("getCode(string)", "Absent".abi_encode(), "there is no contract `Absent`"),
    ] {
        let error = format!("{:#}", suite.cheat(signature, arguments).unwrap_err());
        assert!(error.contains(expected), "{error}");
    }
    // No argument, however malformed, panics or corrupts the chain.
    for (_, signature) in
        cheatcode_signatures().into_iter().filter(|it| it.0 != "Forks" && it.1 != "sleep(uint256)")
    {
        for arguments in [vec![0; 3], vec![0; 256], vec![0xff; 256]] {
            drop(suite.cheat(signature, arguments));
            suite.chain.reset();
        }
    }
    assert!(suite.run("untouched()").succeeded());
}

/// Each of these parsers and decoders recurses, and its input is the contract's choice.
fn deep_input_is_refused(project: &CompiledSuites) {
    let nest = |open: &str, core: &str, close: &str, depth: usize| {
        [&open.repeat(depth), core, &close.repeat(depth)].concat()
    };
    let structs = |depth: usize| {
        let outer = (0..depth).map(|level| format!("S{level}(S{} s)", level + 1));
        outer.chain([format!("S{depth}(uint8 n)")]).join("")
    };
    let mut suite = project.steps(|_| {});
    for (depth, is_accepted) in [(3, true), (20_000, false)] {
        let mut check = |signature: &str, arguments: Vec<u8>| {
            let outcome = suite.cheat(signature, arguments).unwrap();
            assert_eq!(outcome.succeeded(), is_accepted, "{signature} at depth {depth}");
            let refusal = &keccak256("CheatcodeError(string)")[..4];
            assert_eq!(outcome.output.starts_with(refusal), !is_accepted, "{signature}");
        };
        for path in [
            format!("$[?{}]", nest("(", "@.a", ")", depth)),
            format!("$[?{}]", nest("(@.a == ')]' || ", "@.b", ")", depth)),
            format!("${}", nest("[?@", ".a", "]", depth)),
        ] {
            check("keyExistsJson(string,string)", ("{}", path).abi_encode_params());
        }
        check("parseJson(string)", nest("[", "1", "]", depth).abi_encode());
        check("parseJson(string)", nest("{\"a\":", "1", "}", depth).abi_encode());
        let arrays = format!("uint8{}", "[]".repeat(depth));
        check("parseJsonType(string,string)", ("[]", arrays.clone()).abi_encode_params());
        let tuple = ("\"([])\"", format!("({arrays})"));
        check("parseJsonType(string,string)", tuple.abi_encode_params());
        check("eip712HashType(string)", format!("A({arrays} a)").abi_encode());
        let data = Bytes::from([0; 32]);
        check("eip712HashStruct(string,bytes)", (structs(depth), data).abi_encode_params());
    }
    for kind in ["A(B[4000000000] b,uint8 n)B()", "A(uint8[0][4000000000] b,uint8 n)"] {
        let arguments = (kind, Bytes::from([0; 32])).abi_encode_params();
        assert!(!suite.cheat("eip712HashStruct(string,bytes)", arguments).unwrap().succeeded());
    }
}

fn an_endpoint_sees_a_variable_that_the_test_set(project: &CompiledSuites) {
    let mut suite = project.steps(|settings| {
        settings.rpc_endpoints.0.insert("late".into(), "https://example.org/${LATE_PATH}".into());
    });
    suite.cheat("setEnv(string,string)", ("LATE_PATH", "abc").abi_encode_params()).unwrap();
    let output = suite.cheat("rpcUrl(string)", "late".abi_encode()).unwrap().output;
    assert_eq!(output, Bytes::from("https://example.org/abc".abi_encode()).abi_encode());
}

#[cfg(unix)]
fn the_world_is_reached_as_allowed(project: &CompiledSuites, root: &Path) {
    use std::sync::atomic::{AtomicBool, Ordering};

    use medusa::internal::chain::Interrupted;

    let mut suite = project.steps(|settings| {
        settings.ffi = true;
        settings.fs_permissions.iter_mut().for_each(|rule| rule.write = true);
    });
    suite.cheat("setEnv(string,string)", ("CHEATCODES_SET", "0x01ff").abi_encode_params()).unwrap();
    assert!(std::env::var_os("CHEATCODES_SET").is_none());
    let output = suite.cheat("ffi(string[])", vec!["printenv", "CHEATCODES_SET"].abi_encode());
    assert_eq!(
        output.unwrap().output,
        Bytes::from(Bytes::from([1, 255]).abi_encode()).abi_encode()
    );
    assert!(suite.chain.was_volatile());

    for (link, to) in [("data/up", ".."), ("data/dangling", "../outside.txt")] {
        std::os::unix::fs::symlink(to, root.join(link)).unwrap();
    }
    for path in
        ["data/new.txt", "data/up/outside.txt", "data/dangling", "data/no/../../outside.txt"]
    {
        let outcome = suite.cheat("writeFile(string,string)", (path, "x").abi_encode_params());
        assert_eq!(outcome.unwrap().succeeded(), path == "data/new.txt", "{path}");
    }
    assert!(!root.join("outside.txt").exists());

    let interrupt = Arc::new(AtomicBool::new(false));
    suite.chain = suite.harness.image.start(interrupt.clone());
    let started = root.join("started");
    std::thread::spawn(move || {
        while !started.exists() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        interrupt.store(true, Ordering::Relaxed);
    });
    let hung =
        suite.cheat("ffi(string[])", vec!["sh", "-c", ": >started; sleep 9999"].abi_encode());
    assert!(hung.unwrap_err().is::<Interrupted>());
    assert!(suite.chain.unfinished_work() < 100_000, "waiting is no endless loop");
}

#[test]
fn a_malformed_json_path_costs_no_report() {
    let source = r#"
        interface Vm { function keyExistsJson(string calldata, string calldata) external; }
        contract Deep {
            function f() external {
                bytes memory key = new bytes(20000);
                for (uint256 i; i < key.length; i++) key[i] = "(";
                Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D)
                    .keyExistsJson("{}", string.concat("$[?", string(key)));
            }
        }"#;
    let run = fuzz(folder_with(&[("Deep.sol", source)]).path(), "Deep.sol --test-limit 3");
    let reason = &run.report["functions"][0]["reasons"][0]["reason"];
    assert_eq!(
        reason, "reverted: vm.keyExistsJson: the JSON path is nested too deeply",
        "{}",
        run.stderr
    );
}

#[test]
fn a_reverted_call_moves_the_clock_as_in_forge() {
    let source = r#"
        pragma solidity ^0.8.0;
        interface Vm {
            function warp(uint256) external;
            function roll(uint256) external;
            function assume(bool) external;
        }
        Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
        contract Handler {
            uint256 count;
            function wait() external { vm.warp(block.timestamp + 1 days); revert(); }
            function discard() external { vm.roll(block.number + 1); vm.assume(false); }
            function idle() external { count++; }
        }
        contract Clock {
            function setUp() public { new Handler(); }
            function invariant_early() public view { require(block.timestamp < 3 days); }
            function invariant_first_block() public view { require(block.number == 1); }
        }"#;
    let config = "[profile.default]\n[invariant]\nruns = 20\ndepth = 30\n";
    let folder = folder_with(&[("foundry.toml", config), ("test/Clock.t.sol", source)]);
    let run = fuzz(folder.path(), "");
    assert_eq!(run.failed(), ["Clock.invariant_early()"].into());
    let steps = run.test("Clock.invariant_early()")["sequence"].as_array().unwrap();
    assert!(steps.iter().all(|step| step.get("function").is_none()), "{steps:?}");
    assert_eq!(
        steps.iter().map(|step| step["timeDelay"].as_u64().unwrap()).sum::<u64>(),
        3 * 86400
    );

    let theirs = forge(folder.path()).args(["test", "--fuzz-seed", "1"]).output().unwrap();
    let theirs = String::from_utf8_lossy(&theirs.stdout);
    assert!(
        theirs.contains("[PASS] invariant_first_block") && theirs.contains("1 failed"),
        "{theirs}"
    );
}

#[test]
fn traces_show_the_prank_on_what_fails_before_its_code_runs() {
    let source = r#"
        interface Vm {
            function startPrank(address) external;
            function mockCall(address, bytes calldata, bytes calldata) external;
        }
        contract Box { constructor() payable {} function put() external payable {} }
        contract Maker {
            Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
            function make() external {
                vm.startPrank(address(0xBEEF));
                Box box = new Box{salt: 0}();
                try box.put{value: 1}() {} catch {}
                vm.mockCall(address(box), "", "");
                box.put();
                try new Box{value: 1}() {} catch {}
                try new Box{salt: 0}() {} catch {}
                assert(false);
            }
        }"#;
    let folder = folder_with(&[("Maker.sol", source)]);
    let run = fuzz(folder.path(), "Maker.sol --target-contracts Maker --test-limit 3");
    let pattern =
        regex::Regex::new(r"\[(\w+)\] (?:Box\.constructor.* at )?(0x\w+)(?:\.put.*)? from (\w+)")
            .unwrap();
    let rows = pattern.captures_iter(&run.stdout).map(|row| row.extract().1);
    let rows: Vec<[&str; 3]> = rows.collect();
    let (first, sender) = (rows[0][1], "0xbeef");
    let unfunded = Address::left_padding_from(&[0xbe, 0xef]).create(1).to_string();
    let expected = [
        ["creation", first, sender],
        ["call", first, sender],
        ["call", first, sender],
        ["creation", &unfunded, sender],
        ["creation", first, sender],
    ];
    assert_eq!(rows, expected, "{}", run.stdout);
}

/// `MEDUSA_BLESS=1` rewrites the table.
#[test]
fn the_manual_lists_every_cheatcode() {
    const HEADER: &str = "| Family | Cheatcodes |\n|---|---|\n";
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/cheatcodes.md");
    let page = std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let mut expected = page.split_once(HEADER).unwrap().0.to_owned() + HEADER;
    for family in cheatcode_signatures().chunk_by(|a, b| a.0 == b.0) {
        let names = family.iter().map(|(_, signature)| signature.split('(').next().unwrap());
        let mut cells = names.dedup_with_count().map(|(count, name)| match count {
            1 => format!("`{name}`"),
            _ => format!("`{name}` ({count})"),
        });
        expected += &format!("| {} | {} |\n", family[0].0, cells.join(", "));
    }
    if std::env::var_os("MEDUSA_BLESS").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "docs/cheatcodes.md is stale; test with MEDUSA_BLESS=1");
}
