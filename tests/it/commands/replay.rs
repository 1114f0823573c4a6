//! `medusa replay` and `medusa shrink`.

use std::fs;

use serde_json::json;

use super::{DEPLOYER, SENDER, expect, files, medusa_sequence, save, sequence};
use crate::command::{fuzz, run};
use crate::support::copy_of;

const LOW: &str = "Safe.property_low()";
const LONG: [&str; 5] = ["raise 3", "arm", "raise 9", "raise 123456", "raise 1"];

#[test]
fn each_format_replays_and_nothing_is_written() {
    let project = copy_of("commands/safe");
    let folder = project.path();
    save(folder, "corpus/failures/own.json", sequence(&LONG, Some(LOW)));
    save(folder, "medusa.seq", medusa_sequence(&LONG));
    let transaction = |call| {
        json!({"call": {"tag": "SolCall", "contents": call}, "src": SENDER, "dst": DEPLOYER.create(0),
            "gas": 1000000, "gasprice": "0x0", "value": "0x0", "delay": ["0x0", "0x0"]})
    };
    let raise = json!(["raise", [{"tag": "AbiUInt", "contents": [256, "100"]}]]);
    save(folder, "echidna.txt", json!([transaction(json!(["arm", []])), transaction(raise)]));
    let before = files(folder);

    let own = run(folder, "replay corpus/failures/own.json");
    expect(&own, 7, "own.json still fails Safe.property_low()");
    expect(&own, 7, "[Execution Trace]");
    assert_eq!(files(folder), before);

    let imported =
        run(folder, "replay medusa.seq echidna.txt absent.json --json-report report.json");
    expect(&imported, 7, "medusa.seq fails Safe.property_low()");
    expect(&imported, 7, "cannot replay absent.json");
    assert_eq!(imported.calls(LOW), ["arm()", "raise(100)"]);
    assert_eq!(imported.test(LOW)["file"], "echidna.txt");
}

#[test]
fn only_a_sequence_that_really_ran_can_pass() {
    let project = copy_of("commands/safe");
    let folder = project.path();
    save(folder, "mild.json", sequence(&["arm", "raise 99"], Some(LOW)));
    save(folder, "long.json", sequence(&LONG, Some(LOW)));
    save(folder, "gone.json", sequence(&["disarm"], None));
    save(folder, "renamed.json", sequence(&LONG, Some("Safe.property_old()")));
    save(folder, "costly.json", sequence(&["idle 10"], None));
    save(folder, "broken.json", json!({"steps": 1}));
    for (arguments, exit, text) in [
        ("mild.json", 0, "mild.json no longer fails Safe.property_low()"),
        ("gone.json", 6, "Safe has no function disarm()"),
        ("renamed.json", 6, "saved for the test Safe.property_old()"),
        ("long.json --senders 0x20000", 6, "is not one of the senders"),
        ("costly.json", 6, "raise transactionGasLimit"),
        ("broken.json", 6, "not a valid sequence file"),
        ("long.json --json-report long.json", 6, "would replace long.json"),
    ] {
        expect(&run(folder, &format!("replay {arguments}")), exit, text);
    }
}

#[test]
fn shrinking_saves_the_minimum_and_keeps_its_input() {
    let project = copy_of("commands/safe");
    let folder = project.path();
    save(folder, "corpus/failures/long.json", sequence(&LONG, Some(LOW)));
    let before = files(&folder.join("corpus"));
    let shrink =
        |arguments: &str| run(folder, &format!("shrink --json-report report.json {arguments}"));

    let shrunk = shrink("corpus/failures/long.json");
    assert_eq!(shrunk.calls(LOW), ["arm()", "raise(100)"]);
    let file = shrunk.test(LOW)["file"].as_str().unwrap();
    expect(&shrunk, 7, "from 5 to 2 step(s)");
    let mut after = files(&folder.join("corpus"));
    assert!(after.remove(&folder.join(file)).is_some());
    assert_eq!(after, before);

    expect(&shrink(file), 7, "found nothing smaller");
    assert_eq!(shrink("corpus/failures/long.json --shrink-limit 0").calls(LOW).len(), 4);

    // The edited file has the name that the result would get.
    save(folder, file, sequence(&LONG, Some(LOW)));
    let edited = fs::read(folder.join(file)).unwrap();
    expect(&shrink(file), 7, "the result would replace");
    assert_eq!(fs::read(folder.join(file)).unwrap(), edited);
}

#[test]
fn the_printed_commands_replay_each_foundry_failure_in_its_own_suite() {
    let project = copy_of("commands/suites");
    let folder = project.path();
    let fuzzed = fuzz(folder, "--corpus-dir corpus");
    let commands = fuzzed.stdout.lines().filter_map(|line| line.strip_prefix("Replay: medusa "));
    let replays =
        commands.map(|command| run(folder, &format!("{command} --json-report report.json")));
    let failed = Vec::from_iter(replays.map(|replayed| {
        expect(&replayed, 7, "still fails");
        assert!(!replayed.stdout.contains("Lenient"));
        Vec::from_iter(replayed.failed()).join(" ")
    }));
    assert_eq!(failed, ["Strict.testSmall(uint8)", "Strict.invariant_small()"]);

    // Neither does a filter make the other suites' files stale.
    expect(&run(folder, "corpus clean --corpus-dir corpus --mc Lenient"), 0, "Nothing to remove");
}
