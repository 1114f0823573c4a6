//! The ways in which real nodes, and the routes to them, differ from a plain anvil.

use alloy_primitives::{Address, B256, U256, hex, keccak256};
use medusa::internal::chain::{Chain, Transaction};
use serde_json::json;

use super::node::{AnvilNode, CHAIN_ID};
use super::proxy::{Fault, KEY, Proxy};
use super::{STORE, STORE_CODE, USER, call, fork};
use crate::command::{fuzz, medusa};
use crate::support::{copy_of, folder_with, solc, write};

/// The word that `code` leaves on the stack.
fn evaluate(chain: &mut Chain, code: &str) -> U256 {
    let probe = Address::repeat_byte(9);
    chain.set_code(probe, &hex::decode(format!("{code}5f5260205ff3")).unwrap());
    call(chain, probe, &[]).unwrap()
}

#[test]
fn block_opcodes_return_what_the_chain_itself_returns() {
    let fields = json!({"l1BlockNumber": "0x64", "difficulty": "0x2", "mixHash": B256::ZERO});
    for (chain_id, number, prevrandao) in [(42161, 100, 0), (56, 3, 2), (CHAIN_ID, 3, 0)] {
        let (node, cache) = (AnvilNode::start(chain_id, 70), tempfile::tempdir().unwrap());
        let proxy = Proxy::before(&node);
        proxy.script().block_fields = fields.clone();
        let mut chain = fork(&proxy.url, Some(3), cache.path()).unwrap();
        assert_eq!(evaluate(&mut chain, "43"), number, "{chain_id}");
        assert_eq!(evaluate(&mut chain, "44"), prevrandao, "{chain_id}");
        assert_eq!(call(&mut chain, STORE, &[1]).unwrap(), 70);
        assert_eq!(chain.fork_start().unwrap(), Some((3, None)));
        if chain_id == 42161 {
            let to = Address::with_last_byte(0x64);
            let mut ask = |signature: &str| {
                let (data, gas_limit) = (&keccak256(signature)[..4], 1 << 20);
                chain.call(&Transaction { to, data, gas_limit, ..Default::default() }).unwrap()
            };
            assert_eq!(ask("arbBlockNumber()").output, B256::with_last_byte(3).to_vec());
            assert!(!ask("arbChainID()").succeeded());
        }
    }
}

#[test]
fn an_account_without_code_or_nonce_may_have_storage() {
    let (node, cache) = (AnvilNode::start(CHAIN_ID, 70), tempfile::tempdir().unwrap());
    let (bare, unused) = (Address::repeat_byte(7), Address::repeat_byte(8));
    node.ask("anvil_setStorageAt", json!([bare, "0x1", B256::with_last_byte(42)]));
    node.ask("anvil_mine", json!([1]));
    let proxy = Proxy::before(&node);
    let mut chain = fork(&proxy.url, Some(6), cache.path()).unwrap();
    assert_eq!(chain.storage(bare, U256::ONE), 42);

    // The constructor returns `STORE_CODE`.
    let data = &hex::decode(format!("6016 8060095f395ff3{}", &STORE_CODE[2..]).replace(' ', ""));
    let data = data.as_ref().unwrap();
    let creation = Transaction { from: USER, data, gas_limit: 1 << 20, ..Default::default() };
    let error = chain.deploy(&creation, Some(bare)).unwrap_err();
    assert!(error.to_string().contains("cannot be wiped"), "{error}");
    assert_eq!(chain.deploy(&creation, Some(unused)).unwrap().1, Some(unused));
    let mut worker = chain.image().start(Default::default());
    proxy.take_requests();
    (0..40).for_each(|slot| assert_eq!(worker.storage(unused, U256::from(slot)), 0));
    assert_eq!(proxy.take_requests(), [""; 0]);

    // A proof that the account is absent answers for all its slots.
    (0..400)
        .for_each(|slot| assert_eq!(worker.storage(Address::repeat_byte(6), U256::from(slot)), 0));
    assert!(proxy.take_requests().len() <= 3 + 16 + 1);
}

#[test]
fn lasting_refusals_are_named_with_the_servers_words_and_not_retried() {
    let (node, cache) = (AnvilNode::start(CHAIN_ID, 70), tempfile::tempdir().unwrap());
    let proxy = Proxy::before(&node);
    let mut chain = fork(&proxy.url, Some(3), cache.path()).unwrap();
    call(&mut chain, STORE, &[0]).unwrap();
    for (status, code, words, name) in [
        (200, -32603, "state at block #100 is pruned", "use an archive node"),
        (429, 429, "Monthly capacity limit exceeded", "rate limit"),
    ] {
        proxy.take_requests();
        proxy.script().always = Some(Fault::Refusal(status, code, words));
        let error = call(&mut chain, STORE, &[1]).unwrap_err().to_string();
        assert!(error.contains(words) && error.contains(name), "{error}");
        assert_eq!(proxy.take_requests().len(), 1);
    }
}

/// The endpoint's address is one where nothing listens, so only the proxy can answer.
#[test]
#[cfg(target_os = "linux")]
fn proxy_variables_apply_except_to_localhost() {
    let node = AnvilNode::start(CHAIN_ID, 70);
    let (proxy, folder) = (Proxy::before(&node), copy_of("fork/medusa"));
    let behind = node.url.replace("127.0.0.1", "127.0.0.2");
    for (url, no_proxy, is_used, is_reached) in [
        (&behind, "", true, true),
        (&behind, "127.0.0.2", false, false),
        (&node.url, "", false, true),
    ] {
        let mut command = medusa(folder.path());
        command.env("MEDUSA_SOLC", solc());
        command.env("ALL_PROXY", proxy.url.split("/v2").next().unwrap()).env("NO_PROXY", no_proxy);
        command.args(["fuzz", "Forked.sol", "--workers", "1", "--test-limit", "1"]);
        let output = command.args(["--rpc-url", url]).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stderr);
        assert_eq!(!printed.contains("the RPC request"), is_reached, "{printed}");
        assert_eq!(!proxy.take_requests().is_empty(), is_used, "{printed}");
    }
}

#[test]
fn foundrys_keys_for_endpoints_and_the_chain_apply() {
    const TOKEN: &str = "Bearer letmein";
    let (node, project) = (AnvilNode::start(CHAIN_ID, 70), copy_of("fork/endpoints"));
    let (open, guarded) = (Proxy::before(&node), Proxy::before(&node));
    guarded.script().authorization = Some(TOKEN);
    let price: U256 = node.ask("eth_gasPrice", json!([])).as_str().unwrap().parse().unwrap();
    let run = |variables: &str, flags: &str| {
        let urls = format!("OPEN={}\nGUARDED={}\nWS=ws://127.0.0.1:1/{KEY}", open.url, guarded.url);
        write(&project.path().join(".env"), format!("{urls}\n{variables}"));
        // A saved call keeps the gas price of the run that made it.
        let _ = std::fs::remove_dir_all(project.path().join("cache/medusa/corpus"));
        let run = fuzz(project.path(), flags);
        let shown = format!("{}{}{}", run.stdout, run.stderr, run.report);
        assert!(!shown.contains(KEY) && !shown.contains("letme"), "{shown}");
        (run.exit, shown)
    };
    let known = format!("TOKEN=letmein\nPRICE={price}\nCHAIN={CHAIN_ID}");
    let own = "FOUNDRY_GAS_PRICE=3\nPRICE=3\nFOUNDRY_CHAIN_ID=5\nCHAIN=5";
    for (variables, flags, exit, text) in [
        (&*known, "--mc Aliases", 0, "passed"),
        (&known, "--mc Configured --fork-url guarded", 0, "passed"),
        (own, "--mc Configured --fork-url several", 0, "passed"),
        ("TOKEN=letmeout", "--mc Aliases", 6, "unauthorized: *** ***"),
        ("", "--mc Socket", 6, "use the node's HTTP endpoint"),
    ] {
        let (status, shown) = run(variables, flags);
        assert!(status == exit && shown.contains(text), "{flags}: {shown}");
    }
    open.take_requests();
    open.script().always = Some(Fault::Status(503));
    assert!(run("", "--mc Configured --fork-url hasty").1.contains("tried 2 times"));
    assert_eq!(open.take_requests().len(), 2);
}

#[test]
fn a_syntax_error_beside_auth_does_not_show_it() {
    let config = "[rpc_endpoints]\nnode = { auth = \"Bearer letmein\", endpoint }";
    let run = fuzz(folder_with(&[("foundry.toml", config)]).path(), "");
    assert!(run.stderr.contains("auth = <SECRET>"), "{}", run.stderr);
    assert!(!run.stderr.contains("letmein"), "{}", run.stderr);
}
