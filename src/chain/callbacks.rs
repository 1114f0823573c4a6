//! Callbacks: the calls that contracts make to an account with the attacker's code.

use alloy_primitives::{B256, Selector, b256, fixed_bytes};

/// An account with this code is answered from its transaction's script. The code itself never runs.
pub const ATTACKER_CODE: &[u8] = b"\0medusa attacker";

/// The hooks that accept a call by returning their own selector.
pub const SELF_ANSWERING: [Selector; 7] = [
    // onERC721Received(address,address,uint256,bytes)
    fixed_bytes!("150b7a02"),
    // onERC1155Received(address,address,uint256,uint256,bytes)
    fixed_bytes!("f23a6e61"),
    // onERC1155BatchReceived(address,address,uint256[],uint256[],bytes)
    fixed_bytes!("bc197c81"),
    // ERC-1363's onTransferReceived(address,address,uint256,bytes)
    fixed_bytes!("88a7ca5c"),
    // ERC-1363's onApprovalReceived(address,uint256,bytes)
    fixed_bytes!("7b04a2d0"),
    // ERC-1271's isValidSignature(bytes32,bytes)
    fixed_bytes!("1626ba7e"),
    // isValidSignature(bytes,bytes), from the draft of ERC-1271
    fixed_bytes!("20c13b0b"),
];
/// ERC-3156's `onFlashLoan(address,address,uint256,uint256,bytes)`.
pub const ON_FLASH_LOAN: Selector = fixed_bytes!("23e30c8b");
/// The hash of `ERC3156FlashBorrower.onFlashLoan`.
const LOAN_ACCEPTED: B256 =
    b256!("0x439148f0bbc682ca079e46d6e2c2f0c1e3b820f1a291b069d8882abf8cf18dd9");

/// What a callback returns unless the script says otherwise: nothing to a payment, what its
/// standard asks for to a known hook, and `true` to anything else.
pub fn usual_output(selector: Option<Selector>) -> Vec<u8> {
    let word = match selector {
        None => return Vec::new(),
        Some(ON_FLASH_LOAN) => LOAN_ACCEPTED,
        Some(hook) if SELF_ANSWERING.contains(&hook) => B256::right_padding_from(&hook[..]),
        Some(_) => B256::with_last_byte(1),
    };
    word.to_vec()
}
