//! `--profit`: what is a gain or a takeover, and what is none.

use crate::command::{FinishedRun, fuzz, run};
use crate::support::{copy_of, write};

const ETHER: &str = "Attacker.profit(ether)";
const TAKEOVER: &str = "Attacker.takeover()";

fn on_ether(flags: &str) -> FinishedRun {
    fuzz(copy_of("profit/ether").path(), &format!("Ether.sol --profit ether --contract {flags}"))
}

fn on_tokens(flags: &str) -> FinishedRun {
    fuzz(copy_of("profit/tokens").path(), &format!("Tokens.sol --contract Market {flags}"))
}

/// The reasons of all of a test's failures, sorted.
fn reasons<'a>(run: &'a FinishedRun, name: &str) -> Vec<&'a str> {
    let test = run.test(name);
    let all = test["otherFailures"].as_array().into_iter().flatten().chain([test]);
    itertools::sorted(all.filter_map(|it| it["reason"].as_str())).collect()
}

#[test]
fn the_smallest_reproducer_and_the_largest_profit_are_reported() {
    let project = copy_of("profit/ether");
    let flags =
        "Ether.sol --profit ether --contract Leaky --corpus-dir corpus --junit-report junit";
    let found = fuzz(project.path(), flags);
    assert_eq!((found.exit, found.calls(ETHER)), (7, vec!["refund(7)".to_owned()]));
    let test = found.test(ETHER);
    assert_eq!(
        [&test["kind"], &test["reason"], &test["value"]],
        ["profit", "the senders gained 7 wei", "123456789"]
    );
    assert_eq!(test["worst"]["reason"], "the senders gained 123456789 wei");
    assert_eq!(
        crate::command::calls(test["worst"]["sequence"].as_array().unwrap()),
        ["refund(123456789)"]
    );
    let junit = std::fs::read_to_string(project.path().join("junit")).unwrap();
    for text in [&found.stdout, &junit] {
        assert!(text.contains("Largest profit: the senders gained 123456789 wei"), "{text}");
    }
    let replay = found.stdout.lines().find_map(|it| it.strip_prefix("Replay: medusa ")).unwrap();
    assert_eq!(run(project.path(), replay).exit, 7);
}

#[test]
fn what_the_deployer_the_fuzzer_or_a_handler_gives_is_no_profit() {
    for contract in ["Bank", "Generous", "Stored", "Juggler", "Simulator", "Factory"] {
        let run = on_ether(contract);
        assert_eq!(run.exit, 0, "{contract}: {}{}", run.stdout, run.stderr);
    }
    // Echidna mints each call's value.
    let project = copy_of("profit/ether");
    write(&project.path().join("echidna.yaml"), "profit: [ether]\nbalanceContract: 1000000000000");
    let echidna = |name| {
        fuzz(
            project.path(),
            &format!("Ether.sol --config echidna.yaml --test-limit 20000 --contract {name}"),
        )
    };
    assert_eq!(echidna("Bank").test(ETHER)["status"], "passed");
    assert_eq!(echidna("Leaky").calls(ETHER), ["refund(7)"]);
}

#[test]
fn a_deal_hides_no_later_gain() {
    let run = on_ether("FundedLeak");
    assert_eq!(run.test(ETHER)["value"], "123456792", "{}", run.stdout);
}

#[test]
fn payloads_get_past_a_timelock_and_a_check_at_a_fixed_offset() {
    for (contract, wei) in [("Timelock", 13), ("Gate", 11)] {
        let run = on_ether(&format!("{contract} --fail-fast --test-limit 200000"));
        assert_eq!(reasons(&run, ETHER), [format!("the senders gained {wei} wei")]);
    }
}

#[test]
fn uncompiled_code_is_called_through_the_interface_that_fits() {
    let run = fuzz(copy_of("profit/uncompiled").path(), "--profit ether --test-limit 500");
    assert_eq!(reasons(&run, ETHER), ["the senders gained 9 wei"]);
    let called = run.report["functions"].as_array().unwrap().iter().map(|it| &it["name"]);
    assert_eq!(Vec::from_iter(called), ["ITap.take()"]);
}

#[test]
fn a_forwarded_call_cannot_run_the_suites_tests() {
    let project = copy_of("profit/forwarder");
    let failed = |suite| {
        let run = fuzz(project.path(), &format!("--match-contract {suite} --test-limit 20000"));
        assert!([0, 7].contains(&run.exit), "{}", run.stderr);
        Vec::from_iter(run.failed().into_iter().map(|it| it.to_string()))
    };
    assert_eq!(failed("ClosedTest"), [""; 0]);
    assert_eq!(failed("OpenTest"), ["Forwarder.forward(bytes4)"]);
    assert_eq!(failed("CallingTest"), ["Handler.check()"]);
}

#[test]
fn a_takeover_is_a_delegatecall_or_a_destruction() {
    let project = copy_of("profit/ether");
    write(
        &project.path().join("medusa.yaml"),
        "fuzzing: {profit: [ether], testing: {stopOnFailedTest: false}}",
    );
    let run = fuzz(project.path(), "Ether.sol --contract Wallet --test-limit 20000");
    let ends = reasons(&run, TAKEOVER).into_iter().map(|it| it.splitn(4, ' ').last().unwrap());
    assert_eq!(
        Vec::from_iter(ends),
        ["destroyed itself", "ran the attacker's code by delegatecall"]
    );
    assert_eq!((run.calls(TAKEOVER).len(), run.failed().len()), (2, 1));
}

#[test]
fn tokens_are_named_through_proxies_and_their_sums_do_not_overflow() {
    let run =
        on_tokens("--profit gold --profit Doubler --profit Wrapped --profit ether --profit Ticket");
    assert_eq!(
        Vec::from_iter(run.failed()),
        ["Attacker.profit(Doubler)", "Attacker.profit(Ticket)"],
        "{}",
        run.stdout
    );
    assert_eq!(reasons(&run, "Attacker.profit(Ticket)"), ["the senders gained 5 of Ticket"]);
}

#[test]
fn a_purchase_says_what_was_paid() {
    let project = copy_of("profit/tokens");
    let config = "fuzzing: {profit: [Ticket], targetContractsBalances: [1e18],
        testing: {excludeFunctionSignatures: ['Ticket.redeem(uint256)']}}";
    write(&project.path().join("medusa.yaml"), config);
    let run = fuzz(project.path(), "Tokens.sol --contract Market --test-limit 5000");
    let paid = "the senders gained 1 of Ticket, and paid 100 wei";
    assert_eq!(reasons(&run, "Attacker.profit(Ticket)"), [paid]);
}

#[test]
fn a_bad_asset_gets_the_candidates() {
    for (asset, problem) in [
        ("Coin", "is ambiguous"),
        ("Silver", "is no address, label or name"),
        ("Market", "is no token"),
        ("0x00000000000000000000000000000000000000aa", "is an address without code"),
    ] {
        let run = on_tokens(&format!("--profit {asset}"));
        assert_eq!(run.exit, 6);
        let has = |part| run.stderr.contains(part);
        assert!(has(problem) && has("Coin labelled Gold (0x"), "{}", run.stderr);
        assert_eq!(has("Ticket (0x"), asset != "Coin");
    }
}

#[test]
fn a_sender_with_a_claim_or_a_role_sends_only_if_the_flag_lists_it() {
    let run = on_ether("Promised");
    assert_eq!((run.exit, run.warnings("limit")), (0, 2), "{}", run.stdout);
    assert!(run.stderr.contains("a role or a claim in Promised"), "{}", run.stderr);
    assert_eq!(on_ether("Promised --senders 0x10000").calls(ETHER), ["leave()"]);
    assert_eq!(on_ether("Promised --senders 0x20000").calls(ETHER), ["sweep()"]);
}
