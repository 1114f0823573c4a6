//! Random contracts that are mostly valid, with the control flow that compilers emit.

use alloy_primitives::{Address, U256};
use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use revm::bytecode::opcode::{self as op, OpCode};

use super::cheat_calls::CheatCall;
use crate::chain::CHEATCODE_ADDRESS;

/// The number of contracts in a world, and of functions in a contract. The first byte of the
/// calldata picks the function; those below `VIEWS` seldom write.
pub const CONTRACTS: u8 = 4;
pub const FUNCTIONS: u8 = 5;
const VIEWS: u8 = 2;
const ROUTINES: usize = 3;
/// Where init code and the calldata of cheatcodes are put together.
const BYTES: usize = 512;

/// Past the last contract come accounts that do not exist.
pub fn contract(index: u8) -> Address {
    Address::repeat_byte(0xc0 + index)
}

/// A word, most often one at the edge of a limb, a byte or the signed range.
pub fn edge_word(rng: &mut SmallRng) -> U256 {
    let bit = *[0, 5, 7, 8, 31, 32, 63, 64, 127, 128, 160, 191, 192, 248, 255].choose(rng).unwrap();
    let word = match rng.random_range(0..8) {
        0 | 1 => U256::from(rng.random_range(0..4)),
        2 => U256::from(rng.random_range(0..260)),
        3 => U256::ONE << bit,
        4 => (U256::ONE << bit) - U256::ONE,
        5 => (U256::ONE << bit) + U256::from(rng.random_range(0..40)),
        _ => U256::from_limbs(rng.random()) >> (255 - bit),
    };
    if rng.random_ratio(1, 8) { !word } else { word }
}

/// The opcodes that compute a word from their operands alone.
pub fn pure_opcodes() -> impl Iterator<Item = u8> {
    (op::ADD..=op::SIGNEXTEND).chain(op::LT..=op::CLZ)
}

pub struct ProgramWriter<'a> {
    rng: &'a mut SmallRng,
    code: Vec<u8>,
    labels: Vec<u16>,
    uses: Vec<(usize, usize)>,
    /// The words on the stack that the present statement may read, and how many must stay put.
    height: usize,
    pinned: usize,
    index: u8,
    /// Leave out the opcodes from Shanghai on.
    old: bool,
    view: bool,
    /// The labels of the internal functions that may be called.
    routines: Vec<usize>,
    /// The cheatcodes that may be called.
    cheat_calls: &'a [CheatCall],
}

impl<'a> ProgramWriter<'a> {
    pub fn new(rng: &'a mut SmallRng, index: u8, old: bool, cheat_calls: &'a [CheatCall]) -> Self {
        let (code, labels, uses, routines, height, pinned, view) = Default::default();
        Self { rng, code, labels, uses, height, pinned, index, old, view, routines, cheat_calls }
    }

    pub fn contract(mut self) -> Vec<u8> {
        let functions: Vec<_> = (0..FUNCTIONS).map(|_| self.label()).collect();
        for (selector, &function) in functions.iter().enumerate() {
            self.push(0).ops(&[op::CALLDATALOAD]).push(0).ops(&[op::BYTE]);
            self.push(selector).ops(&[op::EQ]).push_label(function).ops(&[op::JUMPI]);
        }
        self.ops(&[op::STOP]);
        self.view = true;
        for _ in 0..ROUTINES {
            // A routine takes a return address and an argument, and leaves a result.
            let routine = self.label();
            (self.height, self.pinned) = (2, 1);
            self.place(routine).block(1).ops(&[op::SWAP1, op::JUMP]).routines.push(routine);
        }
        for (selector, function) in functions.into_iter().enumerate() {
            (self.height, self.pinned, self.view) = (0, 0, selector < VIEWS.into());
            self.place(function);
            for _ in 0..self.rng.random_range(2..10) {
                self.statement(2);
            }
            self.finish();
        }
        self.link()
    }

    fn link(mut self) -> Vec<u8> {
        for &(at, label) in &self.uses {
            self.code[at..at + 2].copy_from_slice(&self.labels[label].to_be_bytes());
        }
        self.code
    }

    fn ops(&mut self, opcodes: &[u8]) -> &mut Self {
        for &opcode in opcodes {
            let info = OpCode::new(opcode).unwrap().info();
            self.height = self.height.saturating_add_signed(info.io_diff().into());
            self.code.push(opcode);
        }
        self
    }

    fn push_word(&mut self, word: U256) -> &mut Self {
        let len = word.byte_len().max((self.old || self.rng.random()).into());
        self.ops(&[op::PUSH0 + len as u8]).code.extend(&word.to_be_bytes::<32>()[32 - len..]);
        self
    }

    fn push(&mut self, number: usize) -> &mut Self {
        self.push_word(U256::from(number))
    }

    fn label(&mut self) -> usize {
        self.labels.push(0);
        self.labels.len() - 1
    }

    fn push_label(&mut self, label: usize) -> &mut Self {
        self.uses.push((self.code.len() + 1, label));
        self.ops(&[op::PUSH2]).code.extend([0, 0]);
        self
    }

    fn place(&mut self, label: usize) -> &mut Self {
        self.labels[label] = self.code.len() as u16;
        self.ops(&[op::JUMPDEST])
    }

    fn one_of(&mut self, opcodes: &[u8]) -> &mut Self {
        let new = [op::TLOAD, op::TSTORE, op::MCOPY, op::BLOBHASH, op::BLOBBASEFEE, op::CLZ];
        loop {
            let opcode = *opcodes.choose(self.rng).unwrap();
            if !self.old || !new.contains(&opcode) || self.rng.random_ratio(1, 20) {
                return self.ops(&[opcode]);
            }
        }
    }

    /// Pushes a number that is nearly always below `bound`, and not always a constant.
    fn below(&mut self, bound: usize) -> &mut Self {
        let number = self.rng.random_range(0..bound);
        match self.rng.random_range(0..200) {
            0 => self.value(0),
            1..50 => self.value(1).push(number).ops(&[op::AND]),
            50..130 if bound > 64 => self.push(number / 32 * 32),
            _ => self.push(number),
        }
    }

    fn address(&mut self) -> &mut Self {
        let index = match self.rng.random_range(0..20) {
            0 => return self.one_of(&[op::ADDRESS, op::CALLER, op::COINBASE]),
            1 | 2 => return self.below(10),
            3 | 4 => return self.push(9).ops(&[op::SLOAD]),
            5 => self.rng.random_range(0..CONTRACTS + 2),
            _ => self.rng.random_range(self.index + 1..=CONTRACTS),
        };
        self.push_word(contract(index).into_word().into())
    }

    fn slot(&mut self) -> &mut Self {
        if self.rng.random_ratio(3, 4) {
            return self.below(4);
        }
        self.below(3).push(0).ops(&[op::MSTORE]).below(2).push(32).ops(&[op::MSTORE]);
        self.push(64).push(0).ops(&[op::KECCAK256])
    }

    /// Pushes one word.
    fn value(&mut self, depth: u32) -> &mut Self {
        match self.rng.random_range(0..if depth == 0 { 20 } else { 60 }) {
            0..8 if self.height > 0 => {
                let dup = op::DUP1 + self.rng.random_range(0..self.height.min(16)) as u8;
                self.ops(&[dup])
            }
            8..12 => {
                let offset = *[1, 33, 1, 33, 20, 60, 100].choose(self.rng).unwrap();
                self.push(offset).ops(&[op::CALLDATALOAD])
            }
            12 => self.one_of(&[op::CALLER, op::CALLVALUE, op::CALLDATASIZE, op::RETURNDATASIZE]),
            13 if self.rng.random() => self.one_of(&[op::ADDRESS, op::MSIZE, op::PC, op::CODESIZE]),
            13 if self.rng.random() => self.one_of(&Vec::from_iter(op::COINBASE..=op::BASEFEE)),
            13 => self.one_of(&[op::GAS, op::ORIGIN, op::GASPRICE, op::BLOBBASEFEE, op::TIMESTAMP]),
            0..20 => {
                let word = edge_word(self.rng);
                self.push_word(word)
            }
            20..26 => self.slot().one_of(&[op::SLOAD, op::SLOAD, op::SLOAD, op::TLOAD]),
            26..30 => self.below(400).ops(&[op::MLOAD]),
            30 => self.below(100).below(200).ops(&[op::KECCAK256]),
            31 => self.address().one_of(&[op::BALANCE, op::EXTCODESIZE, op::EXTCODEHASH]),
            32 => self.value(depth - 1).one_of(&[op::BLOCKHASH, op::BLOBHASH, op::CALLDATALOAD]),
            33..37 if !self.routines.is_empty() => {
                let (back, routine) = (self.label(), *self.routines.choose(self.rng).unwrap());
                self.push_label(back).value(depth - 1).push_label(routine).ops(&[op::JUMP]);
                self.height -= 1;
                self.place(back)
            }
            _ => {
                let opcodes = Vec::from_iter(pure_opcodes().filter(|&it| it != op::CLZ));
                let rare = self.rng.random_ratio(1, 300);
                let opcode = if rare { op::CLZ } else { *opcodes.choose(self.rng).unwrap() };
                for _ in 0..OpCode::new(opcode).unwrap().inputs() {
                    self.value(depth - 1);
                }
                self.ops(&[opcode])
            }
        }
    }

    fn condition(&mut self) -> &mut Self {
        self.value(2).value(1).one_of(&[op::LT, op::GT, op::SLT, op::SGT, op::SUB, op::AND])
    }

    /// Statements that leave the stack as high as they found it.
    fn block(&mut self, depth: u32) -> &mut Self {
        let height = self.height;
        for _ in 0..self.rng.random_range(1..4) {
            self.statement(depth);
        }
        while self.height > height {
            self.ops(&[op::POP]);
        }
        self
    }

    fn statement(&mut self, depth: u32) {
        let writes = !self.view || self.rng.random_ratio(1, 30);
        let free = self.height - self.pinned;
        match self.rng.random_range(0..if self.cheat_calls.is_empty() { 100 } else { 125 }) {
            100.. => self.cheat(),
            0..12 if free > 0 => {
                let swap = op::SWAP1 + self.rng.random_range(0..free.min(16)) as u8;
                self.value(2).ops(&[swap]).one_of(&[op::POP, op::JUMPDEST])
            }
            12..20 => self.value(2).below(400).one_of(&[op::MSTORE, op::MSTORE, op::MSTORE8]),
            20..32 if writes && self.rng.random() => self.below(3).slot().ops(&[op::SSTORE]),
            20..32 if writes => self.value(1).slot().one_of(&[op::SSTORE, op::TSTORE]),
            32..35 if writes => {
                let topics = self.rng.random_range(0..5);
                (0..topics).for_each(|_| _ = self.value(1));
                self.below(70).below(200).ops(&[op::LOG0 + topics])
            }
            35..39 => {
                self.below(100).below(100).below(300);
                self.one_of(&[op::CALLDATACOPY, op::CODECOPY, op::MCOPY])
            }
            39 => self.below(100).below(100).below(300).address().ops(&[op::EXTCODECOPY]),
            40..54 if depth > 0 => self.branch(depth - 1),
            54..59 if depth > 0 => self.repeat(depth - 1),
            59..73 if depth > 0 => self.call(writes),
            73..76 if writes && depth > 0 => self.create(),
            76..80 => {
                let (go_on, height) = (self.label(), self.height);
                self.condition().push_label(go_on).ops(&[op::JUMPI]).finish();
                self.height = height;
                self.place(go_on)
            }
            _ => self.value(3),
        };
    }

    fn branch(&mut self, depth: u32) -> &mut Self {
        let (other, end) = (self.label(), self.label());
        if self.rng.random_ratio(1, 5) {
            // A jump target that is known only at run time.
            let next = self.label();
            self.condition().ops(&[op::ISZERO]).push_label(next).push_label(other);
            self.ops(&[op::SUB, op::MUL]).push_label(next).ops(&[op::ADD]);
            if self.rng.random() {
                self.condition().ops(&[op::SWAP1, op::JUMPI]);
            } else {
                self.ops(&[op::JUMP]);
            }
            self.place(next);
        } else {
            self.condition().push_label(other).ops(&[op::JUMPI]);
        }
        self.block(depth).push_label(end).ops(&[op::JUMP]).place(other).block(depth).place(end)
    }

    fn repeat(&mut self, depth: u32) -> &mut Self {
        let (head, end, pinned) = (self.label(), self.label(), self.pinned);
        self.below(5).place(head).ops(&[op::DUP1, op::ISZERO]).push_label(end).ops(&[op::JUMPI]);
        self.pinned = self.height;
        self.block(depth).push(1).ops(&[op::SWAP1, op::SUB]).push_label(head).ops(&[op::JUMP]);
        self.pinned = pinned;
        self.place(end)
    }

    fn call(&mut self, writes: bool) -> &mut Self {
        let kinds = [op::STATICCALL, op::STATICCALL, op::CALL, op::DELEGATECALL, op::CALLCODE];
        let kind = *kinds.choose(self.rng).unwrap();
        let functions = if writes && kind != op::STATICCALL { FUNCTIONS } else { VIEWS };
        self.below(functions.into()).push(448).ops(&[op::MSTORE8]);
        self.below(3).push(449).ops(&[op::MSTORE]).below(100).below(300).push(65).push(448);
        if matches!(kind, op::CALL | op::CALLCODE) {
            let most = if writes { *[1, 2, 2000].choose(self.rng).unwrap() } else { 1 };
            self.below(most);
        }
        self.address();
        if self.rng.random_ratio(1, 6) {
            self.below(30_000)
        } else {
            self.ops(&[op::GAS])
        };
        self.ops(&[kind]);
        match self.rng.random_range(0..12) {
            0 => self.below(40).below(40).push(0).ops(&[op::RETURNDATACOPY]),
            1..6 => self.pass_up_failure(),
            _ => self,
        }
    }

    /// Takes a call's result from the stack, and reverts with the call's data if it failed.
    fn pass_up_failure(&mut self) -> &mut Self {
        let fine = self.label();
        self.ops(&[op::RETURNDATASIZE]).push(0).push(0).ops(&[op::RETURNDATACOPY]);
        self.push_label(fine).ops(&[op::JUMPI, op::RETURNDATASIZE]);
        self.push(0).ops(&[op::REVERT]).place(fine)
    }

    /// Calls a cheatcode, whose output stays in the memory that the frame returns.
    fn cheat(&mut self) -> &mut Self {
        let cheat_call = self.cheat_calls.choose(self.rng).unwrap();
        self.write_bytes(&cheat_call.calldata);
        if let Some(offset) = cheat_call.numbers.choose(self.rng).filter(|_| self.rng.random()) {
            self.below(4).push(BYTES + offset).ops(&[op::MSTORE]);
        }
        self.push(128).below(300).push(cheat_call.calldata.len()).push(BYTES);
        let kind = *[op::CALL, op::STATICCALL].choose(self.rng).unwrap();
        if kind == op::CALL {
            self.push(0);
        }
        self.push_word(CHEATCODE_ADDRESS.into_word().into()).ops(&[op::GAS, kind]);
        if self.rng.random_ratio(1, 4) { self.pass_up_failure() } else { self }
    }

    /// Puts `bytes` in the memory at `BYTES`.
    fn write_bytes(&mut self, bytes: &[u8]) {
        for (index, chunk) in bytes.chunks(32).enumerate() {
            self.push_word(U256::from_be_slice(chunk) << (256 - 8 * chunk.len()));
            self.push(BYTES + 32 * index).ops(&[op::MSTORE]);
        }
    }

    /// Init code that runs a statement or two, and then most often returns a copy of a contract.
    pub fn init_code(mut self) -> Vec<u8> {
        self.block(0);
        if self.rng.random_ratio(1, 3) {
            self.finish();
            return self.link();
        }
        let original = contract(self.rng.random_range(0..CONTRACTS)).into_word().into();
        self.push_word(original).ops(&[op::EXTCODESIZE, op::DUP1]).push(0).push(0);
        self.push_word(original).ops(&[op::EXTCODECOPY]).push(0).ops(&[op::RETURN]);
        self.link()
    }

    /// Creates a contract and keeps its address in slot 9, where later calls find it.
    fn create(&mut self) -> &mut Self {
        let init = ProgramWriter::new(self.rng, self.index, self.old, self.cheat_calls).init_code();
        self.write_bytes(&init);
        let salted = self.rng.random();
        if salted {
            self.below(2);
        }
        self.push(init.len()).push(BYTES).below(3);
        self.ops(&[if salted { op::CREATE2 } else { op::CREATE }]).push(9).ops(&[op::SSTORE])
    }

    /// Ends the frame, most often with the stack and the memory as its output.
    fn finish(&mut self) {
        match self.rng.random_range(0..60) {
            0..4 if !self.view => self.address().ops(&[op::SELFDESTRUCT]),
            4 => self.one_of(&[op::INVALID, op::STOP]),
            5 => self.value(1).ops(&[op::JUMP]),
            6 => {
                let (head, step) = (self.label(), *[op::POP, op::PC].choose(self.rng).unwrap());
                self.place(head).ops(&[step, step, step]).push_label(head).ops(&[op::JUMP])
            }
            7 => {
                self.code.extend(self.rng.random::<[u8; 8]>());
                self.code.extend([op::STOP; 33]);
                self
            }
            _ => {
                for index in 0..self.height.min(12) {
                    self.push(128 + 32 * index).ops(&[op::MSTORE]);
                }
                let end = if self.rng.random_ratio(1, 7) { op::REVERT } else { op::RETURN };
                self.ops(&[op::MSIZE]).push(0).ops(&[end])
            }
        };
    }
}
