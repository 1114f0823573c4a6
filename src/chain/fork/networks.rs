//! The ways in which other chains differ from Ethereum.

use alloy_chains::Chain;
use alloy_primitives::{Address, Bytes, U256, address, hex};

use super::cache::BlockHeader;
use crate::config::Block;

const BSC_CHAIN_IDS: [u64; 2] = [56, 97];
/// Arbitrum's precompile `ArbSys`, for which nodes give the code `INVALID`.
const ARB_SYS: Address = address!("0000000000000000000000000000000000000064");
/// Arbitrum's internal transactions, and the deposits of the OP Stack.
const SYSTEM_TYPES: [u8; 2] = [0x6a, 0x7e];
/// The senders of the system transactions that have an ordinary type: Polygon's, Monad's and
/// MegaETH's.
const SYSTEM_SENDERS: [Address; 3] = [
    Address::ZERO,
    address!("6f49a8f621353f12378d0046e7d7e4b9b249dc9e"),
    address!("a887dcb9d5f39ef79272801d05abdf707cfbbd1d"),
];

pub(super) fn is_system_transaction(kind: u8, sender: Address) -> bool {
    SYSTEM_TYPES.contains(&kind) || SYSTEM_SENDERS.contains(&sender)
}

/// What block opcodes return in the block with this header.
pub(super) fn block(chain_id: u64, header: &BlockHeader) -> Block {
    let difficulty = header.difficulty.unwrap_or_default();
    // BSC's EVM is past Paris, but its opcode 0x44 still returns the difficulty.
    let prevrandao = match BSC_CHAIN_IDS.contains(&chain_id) {
        true => difficulty.into(),
        false => header.mix_hash.unwrap_or_default(),
    };
    // Arbitrum's `NUMBER` returns the number of a recent block of its parent chain.
    let parent_chain = header.l1_block_number.filter(|_| Chain::from_id(chain_id).is_arbitrum());
    Block {
        number: parent_chain.unwrap_or(header.number).to(),
        timestamp: header.timestamp,
        chain_id,
        coinbase: header.miner.unwrap_or_default(),
        base_fee: header.base_fee_per_gas.unwrap_or_default(),
        // A project for an EVM before Paris reads the difficulty where the chain has `PREVRANDAO`
        // (EIP-4399).
        difficulty: if difficulty.is_zero() { prevrandao.into() } else { difficulty },
        prevrandao,
        gas_limit: header.gas_limit.saturating_to(),
    }
}

/// A precompile of the chain that forge imitates, with code that does the same at this block:
/// `ArbSys` answers `arbBlockNumber()`, and halts on any other call.
pub(super) fn system_contract(chain_id: u64, number: u64) -> Option<(Address, Bytes)> {
    // Jumps over an `INVALID` if the selector is 0xa3b1b31d, and pushes the word that follows.
    let dispatch = hex!("600035 60e01c 63a3b1b31d 14 601057 fe 5b 7f");
    let return_word = hex!("600052 60206000f3");
    Chain::from_id(chain_id).is_arbitrum().then(|| {
        let number = U256::from(number).to_be_bytes::<32>();
        (ARB_SYS, [&dispatch[..], &number, &return_word].concat().into())
    })
}
