//! The attacker, and senders with known keys, sign what contracts verify.

use alloy_primitives::{Address, U256};
use serde_json::Value;

use crate::command::{FinishedRun, fuzz, medusa, run};
use crate::support::copy_of;

fn address_of(key: U256) -> Address {
    let key = secp256k1::SecretKey::from_byte_array(key.to_be_bytes()).unwrap();
    let point = key.public_key(secp256k1::SECP256K1).serialize_uncompressed();
    Address::from_raw_public_key(&point[1..])
}

fn names(run: &FinishedRun) -> Vec<&str> {
    run.failed().into_iter().map(|name| name.split(['.', '(']).nth(1).unwrap()).collect()
}

#[test]
fn every_packing_is_signed_and_still_shrinks() {
    let run = fuzz(copy_of("signatures").path(), "--contract Packings --test-limit 200000");
    let all = "afterOwner batch byContract bySender compact compactBytes encoded first guarded inStruct numbers vrs";
    assert_eq!(names(&run).join(" "), all, "{}", run.stderr);
    for name in run.failed() {
        let [call] = &run.calls(name)[..] else { panic!("{name} needs one call") };
        assert!(call.contains("1001"), "{call}");
    }
}

#[test]
fn signatures_follow_their_nonces_through_shrinking_and_replay() {
    let project = copy_of("signatures");
    let found = fuzz(project.path(), "--contract Nonces --corpus-dir corpus");
    let test = found.test("Nonces.property_small()");
    let amount = |step: &Value| step["args"][1].as_str().unwrap().parse::<u64>().unwrap();
    let amounts = Vec::from_iter(test["sequence"].as_array().unwrap().iter().map(amount));
    assert_eq!((amounts.len(), amounts.iter().sum()), (3, 251), "{amounts:?}");
    let file = test["file"].as_str().unwrap();
    assert_eq!(run(project.path(), &format!("replay --contract Nonces {file}")).exit, 7);
}

#[test]
fn only_senders_sign_and_an_invalid_signature_stays_invalid() {
    let [one, two] = [1, 2].map(|key| address_of(U256::from(key)));
    let project = copy_of("signatures");
    let run = fuzz(project.path(), &format!("--contract Keys --senders {one},{two}"));
    assert_eq!(names(&run), ["byNobody", "twoOwners"], "{}", run.stderr);
    assert!(run.calls("Keys.twoOwners(uint256,bytes)")[0].starts_with("twoOwners(1001,"));
    assert_eq!(names(&fuzz(project.path(), "--contract Keys --test-limit 10000")), ["byNobody"]);
}

#[test]
fn a_key_from_the_environment_signs_and_is_never_shown() {
    const KEY: &str = "5de4111afa1a4b94908f83103eb1f1706367c2e68ca870fc3fb9a804cdab365b";
    let (project, key) = (copy_of("signatures"), U256::from_str_radix(KEY, 16).unwrap());
    let mut command = medusa(project.path());
    command.env("PRIVATE_KEY", format!("0x{KEY}")).args(["fuzz", "--contract", "FromEnvironment"]);
    command.args([
        "--senders",
        &address_of(key).to_string(),
        "--fail-fast",
        "--log-level",
        "trace",
    ]);
    command.args(["--workers", "1", "--seed", "1", "--corpus-dir", "out"]);
    let output =
        command.args(["--reproducer-dir", "out", "--json-report", "out/json"]).output().unwrap();
    assert_eq!(output.status.code(), Some(7));
    let files = walkdir::WalkDir::new(project.path().join("out")).into_iter().flatten();
    for text in files.flat_map(|it| std::fs::read(it.path())).chain([output.stdout, output.stderr])
    {
        let text = String::from_utf8_lossy(&text).to_lowercase();
        assert!(!text.contains(KEY) && !text.contains(&key.to_string()));
    }
}
