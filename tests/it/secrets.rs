//! What a test takes from the environment stays out of everything that a run leaves.

use std::path::Path;
use std::process::Output;

use alloy_primitives::{U256, hex};
use serde_json::Value;

use crate::command::{calls, medusa};
use crate::support::{copy_of, write};

const SIGNER: &str = "0x00c883a69102937d6231471b5dbb6204fe5129617082792ae468d01a3f362318";
/// Only a handler reads it.
const LATE: &str = "0x9b1f62d7a3c45e80f17d2b96c8e3a5417bd06e29f4c1738a5d92e6b04c7f3a18";
const WORDS: &str = "ozone drill grab fiber curtain grace pudding thank cruise elder eight picnic";
/// What forge's `deriveKey(WORDS, 1)` gives.
const DERIVED: &str = "0x3b6cd94c7f68c0f66ee1b751ff24a5e63d3203971bb1f4770dfd5bfa3fd7d989";
const URL_TOKEN: &str = "Xk3fT9aQzL0pWm7Rb2Yc8NeHs5uD1gVj";
const NODE_ID: &str = "e3b7a91c5d2f48069c1a7be45f30d862";
const API_TOKEN: &str = "quietlyopensesame";
const AMOUNT: &str = "731234567891234567891234";
const OWNER: &str = "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48";

fn run(folder: &Path, arguments: &str) -> Output {
    let mut command = medusa(folder);
    command.args(arguments.split(' '));
    command.env("ENDPOINT", format!("https://node.example.org/v2/{URL_TOKEN}"));
    command.envs([("LATE", LATE), ("WORDS", WORDS), ("NODE_ID", NODE_ID)]);
    command.envs([("API_TOKEN", API_TOKEN), ("AMOUNT", AMOUNT), ("OWNER", OWNER)]);
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", folder);
    command.env("GITHUB_STEP_SUMMARY", folder.join("summary.md")).output().unwrap()
}

/// Text that must appear nowhere: each part of each secret, as text, hex and decimal.
fn forbidden() -> Vec<String> {
    let mut texts = Vec::from([URL_TOKEN, NODE_ID, API_TOKEN, WORDS].map(String::from));
    for key in [SIGNER, LATE, DERIVED].map(|key| key.parse::<U256>().unwrap()) {
        // `compare` in the contract is solved by a third of a key.
        for number in [key, key / U256::from(3), key & U256::from(u128::MAX)] {
            texts.extend([format!("{number:x}"), number.to_string()]);
        }
    }
    let parts = texts.iter().flat_map(|text| text.as_bytes().windows(16));
    let parts = parts.chain([&b"pudding"[..], b"curtain"]);
    let forms = parts.flat_map(|part| [String::from_utf8_lossy(part).into(), hex::encode(part)]);
    forms.map(|form: String| form.to_lowercase()).collect()
}

fn assert_nothing_leaks(folder: &Path, outputs: &[&Output]) {
    let files = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let files = files.filter(|path| path.is_file() && !path.ends_with(".env"));
    let files = files.map(|path| (path.display().to_string(), std::fs::read(path).unwrap()));
    let streams = outputs.iter().flat_map(|output| [&output.stdout, &output.stderr]);
    let pattern = regex::bytes::Regex::new(&forbidden().join("|")).unwrap();
    for (name, content) in files.chain(streams.map(|it| ("a stream".into(), it.clone()))) {
        let content = content.to_ascii_lowercase();
        let found = pattern.find(&content).map(|it| String::from_utf8_lossy(it.as_bytes()));
        assert_eq!(found, None, "in {name}");
    }
}

#[test]
fn no_file_or_stream_holds_a_secret_and_no_failure_is_lost() {
    let folder = copy_of("secrets");
    let root = folder.path();
    write(&root.join(".env"), format!("SIGNER={SIGNER}\n"));
    let fuzzed = run(
        root,
        "fuzz -vvv --workers 1 --seed 5 --corpus-dir corpus --json-report report.json \
         --junit-report junit.xml --reproducer-dir reproducers",
    );
    let stdout = String::from_utf8_lossy(&fuzzed.stdout);
    assert_eq!(fuzzed.status.code(), Some(7), "{}", String::from_utf8_lossy(&fuzzed.stderr));
    let report: Value =
        serde_json::from_slice(&std::fs::read(root.join("report.json")).unwrap()).unwrap();
    let test = |name: &str| {
        let mut tests = report["tests"].as_array().unwrap().iter();
        tests.find(|test| test["name"] == format!("Secrets.{name}")).unwrap()
    };
    let calls_of = |name| calls(test(name)["sequence"].as_array().unwrap());

    // Only ordinary values are in the dictionary, and they stay in traces.
    assert_eq!(test("invariant_unguessed()")["status"], "passed");
    assert_eq!(calls_of("invariant_unpaid()"), [format!("pay({AMOUNT})")]);
    assert!(stdout.contains(&format!("[return ({AMOUNT})]")), "{stdout}");
    assert!(stdout.contains(&format!("[return ({OWNER})]")), "{stdout}");

    assert_eq!(
        test("invariant_shows_everything()")["reason"],
        "assertion failed: [secret SIGNER] != [secret WORDS/m/44h/60h/0h/0/1]"
    );
    assert!(test("invariant_shows_everything()")["gap"].is_null(), "a gap gives a key away");
    assert_eq!(
        test("testFuzz_reverts_with_the_url(uint256)")["reason"],
        "reverted: [secret ENDPOINT]"
    );

    // A failure that needs the key is found, and its file replays where the key is set.
    assert_eq!(calls_of("invariant_closed()"), ["open([secret SIGNER])"]);
    let replay = format!("replay {}", test("invariant_closed()")["file"].as_str().unwrap());
    let replayed = run(root, &replay);
    assert_eq!(replayed.status.code(), Some(7));
    write(&root.join(".env"), "SIGNER=5\n");
    let without_key = run(root, &replay);
    assert_eq!(without_key.status.code(), Some(6));
    assert!(String::from_utf8_lossy(&without_key.stderr).contains("the secret SIGNER"));

    assert!(std::fs::read_dir(root.join("corpus/sequences")).unwrap().count() > 10);
    assert_nothing_leaks(root, &[&fuzzed, &replayed, &without_key]);
}
