//! What a fork shows, and what it asks for.

use std::fs;
use std::path::Path;

use alloy_primitives::{Address, B256, U256, hex, keccak256};
use itertools::Itertools;
use medusa::internal::chain::{CHEATCODE_ADDRESS, Chain, Transaction};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::node::{AnvilNode, CHAIN_ID};
use super::proxy::{Fault, KEY, Proxy};
use super::{STORE, STORE_CODE, USER, call, fork, reopened};

#[test]
fn state_and_block_are_those_of_the_pinned_block() {
    let (node, cache) = (AnvilNode::start(CHAIN_ID, 70), tempfile::tempdir().unwrap());
    let mut chain = fork(&node.url, Some(3), cache.path()).unwrap();
    let field = |number: &str, name: &str| -> U256 {
        let block = node.ask("eth_getBlockByNumber", json!([number, false]));
        block[name].as_str().unwrap().parse().unwrap()
    };
    assert_eq!(call(&mut chain, STORE, &[1]).unwrap(), 70);
    assert_eq!((chain.balance(USER), chain.nonce(USER)), (U256::from(1000), 5));
    assert_eq!(chain.balance(Address::with_last_byte(1)), 7);
    assert_eq!(chain.code(STORE), hex::decode(STORE_CODE).unwrap());

    chain.advance(0, 2);
    for (code, expected) in [
        ("43", U256::from(5)),
        ("42", field("0x3", "timestamp")),
        ("46", U256::from(CHAIN_ID)),
        ("48", field("0x3", "baseFeePerGas")),
        ("600240", field("0x2", "hash")),
        ("600340", field("0x3", "hash")),
        ("600440", keccak256("4").into()),
    ] {
        let probe = Address::repeat_byte(9);
        chain.set_code(probe, &hex::decode(format!("{code}5f5260205ff3")).unwrap());
        assert_eq!(call(&mut chain, probe, &[]).unwrap(), expected, "{code}");
    }

    let mut newest = fork(&node.url, None, cache.path()).unwrap();
    assert_eq!(call(&mut newest, STORE, &[1]).unwrap(), 71);
    node.ask("anvil_mine", json!([1]));
    assert_eq!(fork(&node.url, None, cache.path()).unwrap().block_number(), 5);
    let error = fork(&node.url, Some(99), cache.path()).err().unwrap();
    assert!(error.to_string().contains("has no block 99"), "{error}");
}

#[test]
fn rewinds_and_snapshots_keep_to_a_model() {
    let (node, cache) = (AnvilNode::start(CHAIN_ID, 70), tempfile::tempdir().unwrap());
    let mut first = fork(&node.url, Some(3), cache.path()).unwrap();
    call(&mut first, STORE, &[2, 9]).unwrap();
    let (image, start) = (first.image(), [0, 70, 9, 0]);
    let mut rng = StdRng::seed_from_u64(1);
    let mut snapshots = Vec::new();
    for _ in 0..30 {
        let (mut chain, mut model, mut marks) = (image.start(Default::default()), start, vec![]);
        for _ in 0..20 {
            let (slot, value) = (rng.random_range(0..4), [0, 9, 70][rng.random_range(..3usize)]);
            match rng.random_range(0..7) {
                0 => marks.push((chain.checkpoint(), model)),
                1 => marks.pop().into_iter().for_each(|(mark, then)| {
                    chain.revert_to(mark);
                    model = then;
                }),
                2 => snapshots.push((chain.snapshot_at(chain.checkpoint()), model)),
                3 if !snapshots.is_empty() => {
                    let (snapshot, then) = &snapshots[rng.random_range(..snapshots.len())];
                    chain.restore(snapshot);
                    (model, marks) = (*then, vec![]);
                }
                _ => {
                    call(&mut chain, STORE, &[slot, value]).unwrap();
                    model[slot as usize] = value;
                }
            }
            let slot = rng.random_range(0..4);
            assert_eq!(call(&mut chain, STORE, &[slot]).unwrap(), model[slot as usize]);
        }
    }
}

#[test]
fn a_cheatcode_snapshot_brings_back_remote_code() {
    let (node, cache) = (AnvilNode::start(CHAIN_ID, 70), tempfile::tempdir().unwrap());
    let cheat = |chain: &mut Chain, signature: &str| {
        let data = &[&keccak256(signature)[..4], &[0; 32]].concat();
        let defaults = Transaction { gas_limit: 1 << 30, ..Default::default() };
        let outcome = chain.call(&Transaction { to: CHEATCODE_ADDRESS, data, ..defaults });
        assert!(outcome.unwrap().succeeded());
    };
    let mut first = fork(&node.url, Some(3), cache.path()).unwrap();
    cheat(&mut first, "snapshotState()");
    first.set_code(STORE, &[0]);
    let image = first.image();
    let [mut chain, mut other] = [(); 2].map(|()| image.start(Default::default()));
    cheat(&mut chain, "revertToState(uint256)");
    other.restore(&chain.snapshot_at(chain.checkpoint()));
    assert_eq!(call(&mut other, STORE, &[1]).unwrap(), 70);
}

#[test]
fn workers_ask_once_and_a_second_run_asks_nothing() {
    let (node, cache) = (AnvilNode::start(CHAIN_ID, 70), tempfile::tempdir().unwrap());
    let proxy = Proxy::before(&node);
    let run = |number| {
        let image = fork(&proxy.url, Some(3), &reopened(cache.path(), number)).unwrap().image();
        let work = || {
            let mut chain = image.start(Default::default());
            for slot in 0..12 {
                assert_eq!(call(&mut chain, STORE, &[slot]).unwrap(), u64::from(slot == 1) * 70);
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
        proxy.take_requests()
    };
    let requests = run(0);
    assert!(requests.len() > 20 && requests.iter().all_unique(), "{requests:#?}");
    assert_eq!(run(1), [""; 0]);

    let files = walkdir::WalkDir::new(cache.path()).into_iter().map(|it| it.unwrap().into_path());
    for path in files.filter(|path| path.is_file()) {
        let text = fs::read_to_string(&path).unwrap();
        assert!(!format!("{path:?}{text}").contains(KEY) && !text.contains("127.0.0.1"));
        // A crash in the middle of the last write.
        fs::write(&path, &text[..text.len() - 3]).unwrap();
    }
    assert_eq!(run(2).len(), 3, "the chain id, the header and one slot");
    assert_eq!(run(3), [""; 0]);
}

#[test]
fn local_contracts_and_growth_cost_no_requests() {
    let (node, cache) = (AnvilNode::start(CHAIN_ID, 70), tempfile::tempdir().unwrap());
    let (proxy, local) = (Proxy::before(&node), Address::repeat_byte(9));
    let mut chain = fork(&proxy.url, Some(3), cache.path()).unwrap();
    chain.set_code(local, &hex::decode(STORE_CODE).unwrap());
    let mut chain = chain.image().start(Default::default());
    assert_eq!(call(&mut chain, STORE, &[1]).unwrap(), 70);
    proxy.take_requests();
    // Enough cells for a reset to drop them all, with the fetched account and its code.
    (0..140_000).for_each(|slot| assert_eq!(chain.storage(local, U256::from(slot)), 0));
    chain.reset();
    assert_eq!(call(&mut chain, local, &[1]).unwrap(), 0);
    assert_eq!(call(&mut chain, STORE, &[1]).unwrap(), 70);
    assert_eq!(proxy.take_requests(), [""; 0]);
}

#[test]
fn another_chain_behind_the_same_url_is_noticed() {
    for chain_id in [31337, CHAIN_ID] {
        let (old, new) = (AnvilNode::start(chain_id, 70), AnvilNode::start(chain_id, 80));
        let (proxy, cache) = (Proxy::before(&old), tempfile::tempdir().unwrap());
        let read = |run, slot| {
            call(&mut fork(&proxy.url, Some(3), &reopened(cache.path(), run))?, STORE, &[slot])
        };
        assert_eq!(read(0, 1).unwrap(), 70);
        proxy.script().always = Some(Fault::HangUp);
        assert_eq!(read(1, 1).unwrap(), 70);
        proxy.script().always = None;
        proxy.script().upstream = new.url.clone();
        if chain_id == CHAIN_ID {
            assert!(read(2, 2).unwrap_err().to_string().contains("no longer"));
        }
        assert_eq!(read(3, 1).unwrap(), 80);
    }
}

#[test]
fn a_change_without_a_new_block_is_noticed_where_a_development_node_may_be() {
    for (chain_id, block) in [(31337, Some(5)), (CHAIN_ID, None)] {
        let (node, cache) = (AnvilNode::start(chain_id, 70), tempfile::tempdir().unwrap());
        let read = |run| {
            call(&mut fork(&node.url, block, &reopened(cache.path(), run)).unwrap(), STORE, &[1])
        };
        assert_eq!(read(0).unwrap(), 71);
        node.ask("anvil_setStorageAt", json!([STORE, "0x1", B256::with_last_byte(9)]));
        assert_eq!(read(1).unwrap(), 9);
    }
}

#[test]
fn random_keys_of_a_small_contract_stop_costing_requests() {
    let (node, cache) = (AnvilNode::start(CHAIN_ID, 70), tempfile::tempdir().unwrap());
    let mut rng = StdRng::seed_from_u64(2);
    let value =
        |slot: u64| if slot.is_multiple_of(50) { U256::MAX >> (slot / 20) } else { U256::ZERO };
    for slot in (2..5000u64).filter(|&slot| !value(slot).is_zero()) {
        node.ask("anvil_setStorageAt", json!([STORE, U256::from(slot), B256::from(value(slot))]));
    }
    node.ask("anvil_mine", json!([1]));
    let proxy = Proxy::before(&node);
    let mut run = |proxy: &Proxy, cache: &Path, block, end| {
        let mut chain = fork(&proxy.url, Some(block), cache).unwrap();
        let mut slots = Vec::from_iter(2..end);
        slots.shuffle(&mut rng);
        for slot in slots {
            assert_eq!(call(&mut chain, STORE, &[slot]).unwrap(), value(slot), "{slot}");
        }
        proxy.take_requests().len()
    };
    assert!(run(&proxy, cache.path(), 6, 5000) < 200);
    assert_eq!(run(&proxy, &reopened(cache.path(), 1), 6, 5000), 0);

    // An anvil that is itself a fork knows only part of the state, so its proofs must not count.
    let partial = AnvilNode::spawn(&["--fork-url", &node.url, "--no-storage-caching"]);
    partial.ask("anvil_setStorageAt", json!([STORE, "0x1", B256::with_last_byte(1)]));
    partial.ask("anvil_mine", json!([1]));
    assert!(run(&Proxy::before(&partial), cache.path(), 7, 260) >= 258);
}
