//! Whole campaigns on forks.

use alloy_primitives::Address;
use itertools::Itertools;
use serde_json::json;

use super::USER;
use super::node::{AnvilNode, CHAIN_ID};
use super::proxy::{Fault, KEY, Proxy};
use crate::command::{FinishedRun, fuzz, medusa};
use crate::support::{copy_of, folder_with, forge, solc, write};

fn assert_keeps_secret(run: &FinishedRun) {
    let shown = format!("{}{}{}", run.stdout, run.stderr, run.report);
    assert!(!shown.contains(KEY), "{shown}");
}

#[test]
fn flags_fork_a_campaign_whose_repeat_asks_nothing() {
    let (node, project) = (AnvilNode::start(CHAIN_ID, 70), copy_of("fork/medusa"));
    let proxy = Proxy::before(&node);
    let flags = format!("Forked.sol --rpc-url {} --rpc-block 3 --test-limit 20000", proxy.url);
    for most_requests in [100, 0] {
        let run = fuzz(project.path(), &flags);
        assert_eq!(run.calls("Forked.property_unguessed()"), ["guess(1,70)"], "{}", run.stderr);
        assert_eq!((run.exit, run.failed().len()), (7, 1));
        assert_keeps_secret(&run);
        let requests = proxy.take_requests();
        assert!(requests.len() <= most_requests, "{requests:#?}");
    }
}

#[test]
fn a_reproducer_starts_at_the_block_of_its_campaign() {
    let source = "contract C {
        uint256 born = block.number;
        function f() external view { assert(block.chainid != 4242 || block.timestamp < 1e9 || born > 20); }
    }";
    let (node, config) =
        (AnvilNode::start(CHAIN_ID, 70), "[profile.default]\nno_storage_caching = true");
    let project = folder_with(&[
        ("src/C.sol", source),
        ("medusa.yaml", "fuzzing: {testLimit: 100}"),
        ("foundry.toml", config),
    ]);
    let mut campaign = medusa(project.path());
    campaign.env("MEDUSA_SOLC", solc()).args(["fuzz", "--contract", "C", "--workers", "1"]);
    let output =
        campaign.args(["--reproducer-dir", "test", "--rpc-url", &node.url]).output().unwrap();
    assert_eq!(output.status.code(), Some(7), "{}", String::from_utf8_lossy(&output.stderr));

    node.ask("anvil_mine", json!([20]));
    let output = forge(project.path()).arg("test").env("ETH_RPC_URL", &node.url).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(printed.contains("[FAIL: panic: assertion failed"), "{printed}");
}

#[test]
fn a_token_on_a_fork_is_an_asset() {
    // The remote code returns the slot that its first word names, or stores its second word there.
    let code = "0x60443610600f576024356004355500";
    let code = format!("{code}5b600435545f5260205ff3");
    let (node, token) = (AnvilNode::start(CHAIN_ID, 70), Address::repeat_byte(0x70));
    node.ask("anvil_setCode", json!([token, code]));
    node.ask("anvil_mine", json!([1]));
    let source = format!(
        "interface Token {{ function set(address, uint256) external; }}
        contract Faucet {{
            function drip(uint8 amount) external {{ Token({token}).set(msg.sender, amount); }}
        }}"
    );
    let project = folder_with(&[("Faucet.sol", &source)]);
    let on_fork = |asset| {
        fuzz(
            project.path(),
            &format!("Faucet.sol --rpc-url {} --test-limit 2000 --profit {asset}", node.url),
        )
    };
    assert_eq!(on_fork(token).calls(&format!("Attacker.profit({token})")), ["drip(1)"]);
    assert!(on_fork(USER).stderr.contains("is an address without code"));
}

#[test]
fn a_failed_fetch_ends_a_campaign() {
    let node = AnvilNode::start(CHAIN_ID, 70);
    let (proxy, project) = (Proxy::before(&node), copy_of("fork/medusa"));
    // From the first request, from the deployment, and from fuzzed calls on.
    for answered in [0, 5, 20] {
        let _ = std::fs::remove_dir_all(project.path().join(".medusacache"));
        proxy.script().answered = answered;
        proxy.script().always = Some(Fault::Error(-32000));
        let flags = format!("Forked.sol --rpc-url {} --rpc-block 3 --workers 2", proxy.url);
        let run = fuzz(project.path(), &format!("{flags} --test-limit 20000"));
        assert!(run.stderr.contains("the RPC request"), "{}", run.stderr);
        assert!(run.exit == 6 || run.failed().into_iter().eq(["Forked.property_unguessed()"]));
        assert_keeps_secret(&run);
    }
}

#[test]
fn suites_create_and_switch_forks() {
    let (node, project) = (AnvilNode::start(CHAIN_ID, 70), copy_of("fork/foundry"));
    let (proxy, config) = (Proxy::before(&node), project.path().join("foundry.toml"));
    write(&config, std::fs::read_to_string(&config).unwrap().replace("${FORK_URL}", &proxy.url));
    let run = fuzz(project.path(), "--workers 2 --test-limit 2000");
    assert_eq!(run.exit, 0, "{}{}", run.stdout, run.stderr);
    let passed =
        run.report["tests"].as_array().unwrap().iter().filter(|it| it["status"] == "passed");
    let names = passed.map(|test| test["name"].as_str().unwrap()).collect_vec();
    assert_eq!(names.iter().filter(|name| name.contains(".test")).count(), 7, "{names:?}");
    assert!(names.contains(&"SwitchingForks.invariant_forksAreApart()"));
    assert_keeps_secret(&run);
}

#[test]
fn a_node_that_hangs_or_dies_lets_no_test_pass() {
    let source = "contract D {
        uint256 n;
        uint256 sum;
        function step() public { sum += address(uint160(0xABC000 + n++)).balance; }
        function property_few() public view returns (bool) { return n < 90; }
    }";
    let node = AnvilNode::start(CHAIN_ID, 70);
    for fault in [Fault::Silence, Fault::HangUp] {
        let (proxy, project) = (Proxy::before(&node), folder_with(&[("D.sol", source)]));
        // The node lasts for the set-up and for some calls.
        proxy.script().answered = 45;
        proxy.script().always = Some(fault);
        let run = fuzz(project.path(), &format!("D.sol --rpc-url {} --timeout 3", proxy.url));
        assert_eq!(run.exit, 6, "{fault:?}: {}", run.stdout);
        assert!(run.report["stats"]["calls"].as_u64().unwrap() > 0, "{}", run.stderr);
        let reason = run.test("D.property_few()")["reason"].as_str().unwrap();
        assert!(reason.contains("D.step()") && reason.contains("the RPC node"), "{reason}");
        assert_keeps_secret(&run);
    }
}
