//! A fetch that fails is never taken for a value.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use alloy_primitives::{Address, B256, U256, hex};
use medusa::internal::chain::{Chain, Interrupted};
use serde_json::json;

use super::node::{AnvilNode, CHAIN_ID};
use super::proxy::{Fault, KEY, Proxy};
use super::{STORE, USER, call, fork, reopened, settings};
use crate::support::in_own_process;

const PASSING: [Fault; 11] = [
    Fault::HangUp,
    Fault::Status(429),
    Fault::Status(500),
    Fault::Error(-32005),
    Fault::Refusal(403, -32005, "rate limit exceeded"),
    Fault::Refusal(200, 1008, "maximum number of concurrent requests reached"),
    Fault::Refusal(200, -32055, "upstream unavailable"),
    Fault::Body("<html>"),
    Fault::Body(r#"{"id":1,"result":null}"#),
    Fault::Body(r#"{"id":1,"result":""}"#),
    Fault::Silence,
];

fn with_short_timeout(body: impl FnOnce()) {
    in_own_process(|command| _ = command.env("MEDUSA_RPC_TIMEOUT", "1"), body);
}

#[test]
fn passing_faults_are_retried() {
    with_short_timeout(|| {
        let node = AnvilNode::start(CHAIN_ID, 70);
        let proxy = Proxy::before(&node);
        for fault in PASSING {
            let cache = tempfile::tempdir().unwrap();
            proxy.script().next.push_back(fault);
            let mut chain = fork(&proxy.url, Some(3), cache.path()).unwrap();
            assert_eq!(call(&mut chain, STORE, &[0]).unwrap(), 0);
            proxy.script().next.extend([fault; 2]);
            assert_eq!(call(&mut chain, STORE, &[1]).unwrap(), 70, "{fault:?}");
        }
    });
}

#[test]
fn endless_faults_end_the_call() {
    with_short_timeout(|| {
        let node = AnvilNode::start(CHAIN_ID, 70);
        std::thread::scope(|scope| {
            for fault in PASSING {
                let proxy = Proxy::before(&node);
                scope.spawn(move || {
                    let cache = tempfile::tempdir().unwrap();
                    let mut chain = fork(&proxy.url, Some(3), cache.path()).unwrap();
                    call(&mut chain, STORE, &[0]).unwrap();
                    proxy.take_requests();
                    proxy.script().always = Some(fault);
                    let error = format!("{:?}", call(&mut chain, STORE, &[1]).unwrap_err());
                    let is_limit = matches!(
                        fault,
                        Fault::Status(429) | Fault::Error(_) | Fault::Refusal(_, -32005 | 1008, _)
                    );
                    let attempts = if is_limit { 10 } else { 8 };
                    assert_eq!(error.contains("a rate limit was hit"), is_limit, "{error}");
                    assert!(error.contains(&format!("tried {attempts} times")), "{error}");
                    assert!(!error.contains(KEY), "{error}");
                    assert_eq!(proxy.take_requests().len(), attempts);
                });
            }
        });
    });
}

#[test]
fn a_failed_fetch_leaves_nothing_behind() {
    let (node, cache) = (AnvilNode::start(CHAIN_ID, 70), tempfile::tempdir().unwrap());
    let proxy = Proxy::before(&node);
    // Returns what a static call to `STORE` returns, which the static-call cache might store.
    let relay = Address::repeat_byte(9);
    let relay_code = hex!("5f355f52 60205f60205f 620a11ce 5afa 50 60205ff3");
    for (fault, cause) in [
        (Fault::Oversized, "limit of 8 MiB"),
        (Fault::ZipBomb, "limit of 8 MiB"),
        (Fault::Status(401), "401"),
        (Fault::Status(302), "302"),
        (Fault::Error(-32000), "refused /v2/***"),
    ] {
        let cache = cache.path().join(format!("{fault:?}"));
        let mut chain = fork(&proxy.url, Some(3), &cache).unwrap();
        chain.set_code(relay, &relay_code);
        call(&mut chain, USER, &[]).unwrap();
        // The first round fails to fetch the account, and the second the slot.
        for (slot, value) in [(0, 0), (1, 70)] {
            proxy.script().always = Some(fault);
            let error = format!("{:?}", call(&mut chain, relay, &[slot]).unwrap_err());
            assert!(error.contains(cause) && !error.contains(KEY), "{error}");
            proxy.script().always = None;
            assert_eq!(call(&mut chain, relay, &[slot]).unwrap(), value);
        }
        let mut later = fork(&proxy.url, Some(3), &reopened(&cache, 1)).unwrap();
        assert_eq!(call(&mut later, STORE, &[1]).unwrap(), 70);
    }
}

#[test]
fn compiled_code_stops_at_a_failed_fetch() {
    let (node, cache) = (AnvilNode::start(CHAIN_ID, 70), tempfile::tempdir().unwrap());
    let (proxy, reader) = (Proxy::before(&node), Address::repeat_byte(9));
    // Reads slot 0 until its loop is hot, then slot 1 by the same instruction, and returns that.
    let code = "0x5f5b600101 8062100000 14 54 80601457 50600156 5b5f5260205ff3".replace(' ', "");
    node.ask("anvil_setCode", json!([reader, code]));
    node.ask("anvil_setStorageAt", json!([reader, "0x1", B256::with_last_byte(70)]));
    node.ask("anvil_mine", json!([1]));
    let image = fork(&proxy.url, Some(6), cache.path()).unwrap().image();
    let mut chain = image.start(Default::default());
    chain.storage(reader, U256::ZERO);
    call(&mut chain, USER, &[]).unwrap();
    proxy.script().always = Some(Fault::Status(403));
    assert!(call(&mut chain, reader, &[]).unwrap_err().to_string().contains("403"));
    proxy.script().always = None;
    assert_eq!(call(&mut chain, reader, &[]).unwrap(), 70);
}

#[test]
fn a_failure_outside_a_call_is_not_lost() {
    let (node, cache) = (AnvilNode::start(CHAIN_ID, 70), tempfile::tempdir().unwrap());
    let proxy = Proxy::before(&node);
    let mut chain = fork(&proxy.url, Some(3), cache.path()).unwrap();
    call(&mut chain, USER, &[]).unwrap();
    let reads: [fn(&mut Chain) -> bool; 4] = [
        |chain| chain.balance(Address::with_last_byte(1)) == 7,
        |chain| !chain.code(STORE).is_empty(),
        |chain| chain.storage(STORE, U256::ONE) == 70,
        |chain| chain.nonce(Address::repeat_byte(3)) == 0,
    ];
    for read in reads {
        proxy.script().always = Some(Fault::Status(403));
        read(&mut chain);
        proxy.script().always = None;
        assert!(call(&mut chain.image().start(Default::default()), USER, &[]).is_err());
        assert!(call(&mut chain, USER, &[]).is_err());
        assert!(read(&mut chain));
        chain.check_fetches().unwrap();
    }
    proxy.script().always = Some(Fault::Status(403));
    chain.balance(Address::repeat_byte(4));
    assert!(chain.check_fetches().is_err());
}

#[test]
fn an_interrupt_ends_a_fetch() {
    let (node, cache) = (AnvilNode::start(CHAIN_ID, 70), tempfile::tempdir().unwrap());
    let (proxy, interrupt) = (Proxy::before(&node), Arc::new(AtomicBool::new(false)));
    let settings = settings(&proxy.url, Some(3), cache.path());
    let mut chain = Chain::new(&settings, interrupt.clone()).unwrap();
    call(&mut chain, STORE, &[0]).unwrap();
    for fault in [Fault::Silence, Fault::Status(429)] {
        proxy.take_requests();
        proxy.script().always = Some(fault);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while proxy.script().requests.is_empty() {
                    std::thread::yield_now();
                }
                interrupt.store(true, Ordering::Relaxed);
            });
            assert!(call(&mut chain, STORE, &[1]).unwrap_err().is::<Interrupted>());
        });
        interrupt.store(false, Ordering::Relaxed);
    }
    proxy.script().always = None;
    assert_eq!(call(&mut chain, STORE, &[1]).unwrap(), 70);
}
