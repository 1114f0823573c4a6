//! The cheatcodes that use a chain's other blocks and its transactions, beside forge.

use alloy_primitives::{Address, B256, U256, hex, keccak256};
use alloy_rlp::Encodable;
use secp256k1::{Message, SECP256K1, SecretKey};
use serde_json::{Value, json};

use super::node::{AnvilNode, CHAIN_ID};
use super::proxy::{Fault, KEY, Proxy};
use super::{STORE, USER};
use crate::command::fuzz;
use crate::support::{copy_of, forge, write};

/// An account's signed delegation to `STORE` (EIP-7702), and that account.
fn delegation() -> (Value, Address) {
    let key = SecretKey::from_byte_array([7; 32]).unwrap();
    let mut signed = vec![5];
    alloy_rlp::encode_list::<_, dyn Encodable>(
        &[&CHAIN_ID as &dyn Encodable, &STORE, &0u8],
        &mut signed,
    );
    let signature =
        SECP256K1.sign_ecdsa_recoverable(Message::from_digest(keccak256(signed).0), &key);
    let (parity, words) = signature.serialize_compact();
    let (r, s) = (U256::from_be_slice(&words[..32]), U256::from_be_slice(&words[32..]));
    let (chain, parity) = (U256::from(CHAIN_ID), U256::from(i32::from(parity)));
    let public = key.public_key(SECP256K1).serialize_uncompressed();
    (
        json!({"chainId": chain, "address": STORE, "nonce": "0x0", "yParity": parity, "r": r, "s": s}),
        Address::from_raw_public_key(&public[1..]),
    )
}

/// Mines the block that `History.t.sol` describes, and returns the variables that it reads.
fn mine_transactions(node: &AnvilNode) -> String {
    let sender: Address = node.ask("eth_accounts", json!([]))[0].as_str().unwrap().parse().unwrap();
    let (delegation, authority) = delegation();
    let store = |value: u8| hex::encode_prefixed([2, value].map(B256::with_last_byte).concat());
    let accesses = json!([{"address": STORE, "storageKeys": [B256::with_last_byte(2)]}]);
    // anvil and forge refund a delegation as if its account existed, even if it does not.
    node.ask("anvil_setBalance", json!([authority, "0x1"]));
    node.ask("evm_setAutomine", json!([false]));
    let mut variables =
        format!("SENDER={sender}\nAUTHORITY={authority}\nEMITTER={}\n", sender.create(1));
    for (index, mut tx) in (0..).zip([
        json!({"to": STORE, "input": store(1), "gasPrice": "0x77359400"}),
        json!({"input": "0x60095f52600760205fa160015ff3"}),
        json!({"to": STORE, "input": store(3), "gas": "0x5800"}),
        json!({"to": USER, "authorizationList": [delegation]}),
        json!({"to": STORE, "input": store(2), "gasPrice": "0x77359400", "accessList": accesses}),
        json!({"to": USER, "value": "0x5", "maxPriorityFeePerGas": "0x9"}),
    ]) {
        (tx["from"], tx["nonce"]) = (json!(sender), json!(U256::from(index)));
        tx.as_object_mut().unwrap().entry("gas").or_insert(json!("0x30000"));
        // anvil drops a transaction that offers more than the one with the nonce before.
        if tx["gasPrice"].is_null() {
            tx["maxFeePerGas"] = json!("0x77359400");
        }
        let hash = node.ask("eth_sendTransaction", json!([tx]));
        variables += &format!("TX{index}={}\n", hash.as_str().unwrap());
    }
    node.ask("anvil_mine", json!([1]));
    variables
}

#[test]
fn rolls_transactions_and_requests_agree_with_forge() {
    let (node, project) = (AnvilNode::start(CHAIN_ID, 70), copy_of("fork/history"));
    let (proxy, variables) = (Proxy::before(&node), mine_transactions(&node));
    let set_url = |url| write(&project.path().join(".env"), format!("{variables}FORK_URL={url}"));
    set_url(&node.url);
    let output = forge(project.path()).args(["test", "--nmc", "^Own"]).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(printed.contains("12 tests passed, 0 failed"), "{printed}");

    set_url(&proxy.url);
    let run = fuzz(project.path(), "--workers 2");
    assert!(run.stdout.contains("20 test(s) passed") && run.exit == 0, "{}", run.stdout);
    let requests = proxy.take_requests();
    let full_blocks = requests.iter().filter(|it| it.contains("eth_getBlockByHash"));
    assert!(full_blocks.count() <= 2, "a block is fetched at most once for each worker");

    // A node that fails, or lacks a transaction, is no revert that a test could catch or fail by.
    proxy.script().always = Some(Fault::Status(403));
    for test in ["testJson", "testLogs", "testTransactOnAnotherFork"] {
        let run = fuzz(project.path(), &format!("--match-test {test}"));
        let shown = format!("{}{}{}", run.stdout, run.stderr, run.report);
        assert!(run.exit == 6 && shown.contains("403") && !shown.contains(KEY), "{shown}");
    }
    proxy.script().always = None;
    write(&project.path().join(".env"), format!("FORK_URL={}\nTX0={}", proxy.url, B256::ZERO));
    let run = fuzz(project.path(), "--match-test testTransactOnAnotherFork");
    assert!(run.exit == 6 && run.stderr.contains("has no mined transaction"), "{}", run.stderr);
}
