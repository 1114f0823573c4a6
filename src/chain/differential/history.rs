//! The history contract (EIP-2935) answers as if every `roll` had filled its storage.

use std::sync::Arc;

use alloy_primitives::{Address, B256, U256, address, keccak256};
use alloy_sol_types::SolValue;
use revm::handler::SYSTEM_ADDRESS;

use super::cheat_calls::encode;
use super::settings;
use crate::chain::{CHEATCODE_ADDRESS, Chain, Transaction};
use crate::config::{ChainSettings, EvmVersion};

const HISTORY: Address = address!("0000F90827F1C53a10cb7A02335B175320002935");

fn chain(version: EvmVersion, block_history: bool) -> Chain {
    let mut settings = ChainSettings { cheatcodes: Some(Default::default()), ..settings(version) };
    settings.execution.block_history = block_history;
    Chain::new(&settings, Arc::default()).unwrap().image().start(Arc::default())
}

fn send(chain: &mut Chain, from: Address, to: Address, data: &[u8]) -> Option<B256> {
    let call = Transaction { from, to, data, gas_limit: 1 << 20, ..Transaction::default() };
    B256::try_from(&chain.call(&call).unwrap().output[..]).ok()
}

fn hash_of(chain: &mut Chain, number: u64) -> Option<B256> {
    let before = chain.checkpoint();
    let hash = send(chain, Address::ZERO, HISTORY, &number.abi_encode());
    assert!(!chain.changed_since(before));
    hash
}

#[test]
fn the_window_follows_the_block_number() {
    let chain = &mut chain(EvmVersion::Prague, true);
    chain.advance(0, 9800);
    assert_eq!(chain.block_number(), U256::from(10_000));
    for (number, is_served) in [(1808, false), (1809, true), (9999, true), (10_000, false)] {
        assert_eq!(hash_of(chain, number), is_served.then(|| keccak256(number.to_string())));
    }
    let [stored, set] = [1, 2].map(B256::repeat_byte);
    send(chain, SYSTEM_ADDRESS, HISTORY, &stored[..]);
    chain.advance(0, 5);
    assert_eq!(hash_of(chain, 9999), Some(stored));
    for number in [9999_u64, 2000] {
        let data = encode("setBlockhash(uint256,bytes32)", (number, set).abi_encode());
        send(chain, Address::ZERO, CHEATCODE_ADDRESS, &data);
        assert_eq!(hash_of(chain, number), Some(set));
    }
}

#[test]
fn the_contract_needs_prague_and_the_setting() {
    assert!(!chain(EvmVersion::Cancun, true).is_contract(HISTORY));
    assert!(!chain(EvmVersion::Prague, false).is_contract(HISTORY));
}
