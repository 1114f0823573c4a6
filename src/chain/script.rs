//! How an account with the attacker's code answers the calls to it, which are its *callbacks*.

use std::fmt::Debug;
use std::rc::Rc;

use alloy_primitives::{Address, B256, Bytes, Selector, U256, b256, fixed_bytes};

/// The gas that an answer costs, which covers the bookkeeping of a reproducer's contract. A callback
/// with less, such as a payment with the stipend of 2,300, makes no calls and gets the usual output.
pub const ANSWER_GAS: u64 = 8_500;
/// The most answers of one call.
pub const MAX_ANSWERS: usize = u64::BITS as usize;

/// The hooks that accept a call by returning their own selector.
const SELF_ANSWERING: [Selector; 7] = [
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
const ON_FLASH_LOAN: Selector = fixed_bytes!("23e30c8b");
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

/// The source of a transaction's answers.
pub trait Script: Debug {
    /// The answers to the callbacks during the transaction's own call.
    fn answers(&self) -> Answers;
}

/// The answers during one call, of which the first [`MAX_ANSWERS`] count.
///
/// A callback takes the first unused answer with its selector. If all of those are used, it ends as
/// the last one did, and if there are none, it returns the [usual output](usual_output). A payment
/// with less than [`ANSWER_GAS`] uses up no answer, and is refused if the first answer to a payment
/// in the transaction's own call reverts.
pub type Answers = Rc<[Answer]>;

/// What the attacker does in one callback.
#[derive(Clone, Debug)]
pub struct Answer {
    /// `None` for calldata that is too short to have one.
    pub selector: Option<Selector>,
    /// They are made only in a plain `CALL` outside any static frame.
    pub calls: Vec<InnerCall>,
    pub output: Bytes,
    pub reverts: bool,
}

/// A call that the attacker makes in a callback.
#[derive(Clone, Debug)]
pub struct InnerCall {
    /// The script's number for the call. The transaction's own call is 0.
    pub number: usize,
    pub from: Address,
    pub to: Address,
    pub value: U256,
    pub data: Bytes,
    pub answers: Answers,
}
