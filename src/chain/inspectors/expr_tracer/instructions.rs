//! What each instruction does to the shadows.

use alloy_primitives::{Address, U256};
use revm::bytecode::opcode::{self as op, OpCode};
use revm::interpreter::Interpreter;
use revm::interpreter::interpreter_types::Jumps;

use super::bytes::ShadowBytes;
use super::{ExprTracer, GuardKind, MAX_EXPRS, Message};
use crate::symbolic::{ExprId, Op};

/// Where solc keeps the free memory pointer. It stays constant, or an array's length would be part
/// of every later address.
const FREE_MEMORY_POINTER: usize = 0x40;
/// The most branches between a guard and the revert that it causes, as in encoding the error.
const MAX_BRANCHES_TO_REVERT: u32 = 3;

impl ExprTracer {
    /// Moves an instruction's operands from the shadow stack to `operands`.
    pub(super) fn begin_instruction(&mut self, interpreter: &Interpreter) {
        let Some(frame) = self.frames.last_mut() else { return };
        let (opcode, words) = (interpreter.bytecode.opcode(), interpreter.stack.data());
        frame.stack.resize(words.len(), None);
        let count = OpCode::new(opcode).map_or(0, |it| it.inputs().into());
        let Some(lowest) = words.len().checked_sub(count) else { return };
        match opcode {
            op::PUSH0..=op::PUSH32 => {}
            op::DUP1..=op::DUP16 => frame.stack.push(frame.stack[lowest]),
            op::SWAP1..=op::SWAP16 => frame.stack.swap(lowest, words.len() - 1),
            _ => {
                let operands =
                    words[lowest..].iter().copied().zip(frame.stack.drain(lowest..)).rev();
                self.operands.iter_mut().zip(operands).for_each(|(own, operand)| *own = operand);
                self.outgoing = self.message_of(opcode);
            }
        }
    }

    /// The message that an instruction sends. Init code is its data, since arguments follow that code.
    fn message_of(&mut self, opcode: u8) -> Option<Message> {
        let (value, input) = match opcode {
            op::CALL | op::CALLCODE => (self.operands[2].1, 3),
            op::DELEGATECALL => (self.messages.last()?.value, 2),
            op::STATICCALL => (None, 2),
            op::CREATE | op::CREATE2 => (self.operands[0].1, 1),
            _ => return None,
        };
        if input > 1 {
            self.use_as_key(1);
        }
        let data = self.frames.last()?.memory.slice(self.size(input), self.size(input + 1));
        self.trace.instructions += data.weight();
        Some(Message { data, value, ..Message::default() })
    }

    pub(super) fn end_instruction(&mut self, interpreter: &Interpreter, pc: usize, opcode: u8) {
        if matches!(opcode, op::PUSH0..=op::SWAP16 | op::POP | op::JUMP | op::JUMPDEST) {
            return;
        }
        let word = interpreter.stack.data().last().copied().unwrap_or_default();
        let account = interpreter.input.target_address;
        self.apply_effect(opcode, pc, account);
        if self.trace.exprs.size() >= MAX_EXPRS {
            return;
        }
        let result = self.compute(opcode).or_else(|| self.load(opcode, word, account));
        let exprs = &self.trace.exprs;
        let Some(result) = result.filter(|&it| !exprs.is_constant(it) && exprs[it] == word) else {
            return;
        };
        let Some(frame) = self.frames.last_mut() else { return };
        frame.stack.push(Some(result));
        if let Some(number) = frame.shape.probes.at(pc) {
            self.trace.add(GuardKind::Comparison(frame.shape.first_comparison + number), result);
        }
    }

    pub(super) fn end_frame(&mut self, opcode: u8, is_ok: bool) {
        let Some(frame) = self.frames.pop() else { return };
        let len = if matches!(opcode, op::RETURN | op::REVERT) { self.size(1) } else { 0 };
        let output = frame.memory.slice(self.size(0), len);
        if let Some(message) = self.messages.last_mut() {
            message.output = Some(output);
        }
        if !is_ok && !frame.follows_failure && self.trace.test.is_none() {
            let guard = frame.last_guard.filter(|&(_, since)| since <= MAX_BRANCHES_TO_REVERT);
            self.trace.blocker = guard.map(|(index, _)| index);
        }
    }

    /// An operand as an offset or a length.
    fn size(&self, index: usize) -> usize {
        self.operands[index].0.saturating_to()
    }

    fn use_as_key(&mut self, index: usize) {
        if let Some(key) = self.operands[index].1 {
            self.trace.add_key(key);
        }
    }

    /// The result of an arithmetic, bitwise or comparing instruction.
    fn compute(&mut self, opcode: u8) -> Option<ExprId> {
        let count = match opcode {
            op::ISZERO | op::NOT => 1,
            op::ADDMOD | op::MULMOD => 3,
            op::ADD..=op::SAR => 2,
            _ => return None,
        };
        self.operands[..count].iter().find_map(|(_, shadow)| *shadow)?;
        if matches!(opcode, op::BYTE | op::SIGNEXTEND) {
            self.use_as_key(0);
        }
        let (exprs, byte) =
            (&mut self.trace.exprs, self.operands[0].0.saturating_to::<usize>().min(32));
        let [a, b, c] = [0, 1, 2].map(|index| match self.operands[index] {
            _ if index >= count => ExprId::ZERO,
            (word, shadow) => shadow.unwrap_or_else(|| exprs.constant(word)),
        });
        let (operation, a, b) = match opcode {
            op::ADDMOD => return Some(exprs.modular(Op::Add, a, b, c)),
            op::MULMOD => return Some(exprs.modular(Op::Mul, a, b, c)),
            op::SIGNEXTEND => return Some(exprs.sign_extend(b, 8 * byte + 8)),
            op::BYTE => {
                return (byte < 32)
                    .then(|| exprs.with_bytes(U256::ZERO, [(31, b, byte)].into_iter()));
            }
            op::NOT => return Some(exprs.binary_with(Op::Xor, a, U256::MAX)),
            op::ISZERO | op::EQ => (Op::Eq, a, b),
            op::ADD => (Op::Add, a, b),
            op::SUB => (Op::Sub, a, b),
            op::MUL => (Op::Mul, a, b),
            op::DIV => (Op::Div, a, b),
            op::SDIV => (Op::SDiv, a, b),
            op::MOD => (Op::Mod, a, b),
            op::SMOD => (Op::SMod, a, b),
            op::EXP => (Op::Exp, a, b),
            op::LT => (Op::Lt, a, b),
            op::GT => (Op::Lt, b, a),
            op::SLT => (Op::Slt, a, b),
            op::SGT => (Op::Slt, b, a),
            op::AND => (Op::And, a, b),
            op::OR => (Op::Or, a, b),
            op::XOR => (Op::Xor, a, b),
            op::SHL => (Op::Shl, b, a),
            op::SHR => (Op::Shr, b, a),
            op::SAR => (Op::Sar, b, a),
            _ => return None,
        };
        Some(exprs.binary(operation, a, b))
    }

    /// The shadow of the `word` that an instruction read.
    fn load(&mut self, opcode: u8, word: U256, account: Address) -> Option<ExprId> {
        let (key, offset) = (self.operands[0].0, self.size(0));
        let (frame, message, exprs) =
            (self.frames.last()?, self.messages.last()?, &mut self.trace.exprs);
        let part = match opcode {
            op::MLOAD => return frame.memory.load(offset, word, exprs),
            op::CALLDATALOAD => return message.data.load(offset, word, exprs),
            op::SLOAD | op::TLOAD => return self.storage.get(&(account, key, word)).copied(),
            op::CALLVALUE => return message.value,
            op::CALLER | op::ORIGIN => {
                return self.step.sender.filter(|_| self.trace.test.is_none());
            }
            op::CALLDATASIZE => self.trace.calldata_growth?,
            op::TIMESTAMP => self.timestamp?,
            op::NUMBER => self.number?,
            op::SELFBALANCE => (*self.balances.get(&account)?)?,
            op::BALANCE => (*self.balances.get(&Address::from_word(key.into()))?)?,
            _ => return None,
        };
        Some(exprs.binary_with(Op::Add, part, word.wrapping_sub(exprs[part])))
    }

    /// Follows what an instruction did besides pushing a word.
    fn apply_effect(&mut self, opcode: u8, pc: usize, account: Address) {
        if matches!(
            opcode,
            op::MLOAD
                | op::CALLDATALOAD
                | op::SLOAD
                | op::SSTORE
                | op::TLOAD
                | op::TSTORE
                | op::BALANCE
        ) {
            self.use_as_key(0);
        }
        let size = |index: usize| self.operands[index].0.saturating_to::<usize>();
        let (Some(frame), Some(message)) = (self.frames.last_mut(), self.messages.last()) else {
            return;
        };
        let [(key, _), (value, shadow), ..] = self.operands;
        match opcode {
            op::JUMPI => {
                let branch =
                    frame.shape.probes.at(pc).map(|number| frame.shape.first_branch + number);
                let edge = branch.map(|branch| 2 * branch + u32::from(!value.is_zero()));
                let kind = edge.map_or(GuardKind::Assumption, GuardKind::Branch);
                match shadow.and_then(|condition| self.trace.add(kind, condition)) {
                    Some(guard) => {
                        (frame.last_guard, frame.follows_failure) = (Some((guard, 0)), false)
                    }
                    None => frame.last_guard.iter_mut().for_each(|(_, since)| *since += 1),
                }
            }
            op::KECCAK256 => {
                frame.memory.sources(size(0), size(1)).for_each(|it| self.trace.add_key(it))
            }
            op::SSTORE | op::TSTORE => match shadow {
                Some(shadow) => _ = self.storage.insert((account, key, value), shadow),
                None => _ = self.storage.remove(&(account, key, value)),
            },
            op::MSTORE => {
                frame.memory.store(size(0), 32, shadow.filter(|_| size(0) != FREE_MEMORY_POINTER))
            }
            op::MSTORE8 => frame.memory.store(size(0), 1, shadow),
            op::CALLDATACOPY | op::RETURNDATACOPY | op::MCOPY | op::CODECOPY => {
                let source = match opcode {
                    op::RETURNDATACOPY => &frame.return_data,
                    op::MCOPY => &frame.memory,
                    // Only init code has no probes, and only it is its message's data.
                    op::CODECOPY if frame.shape.probes.is_probed() => &ShadowBytes::default(),
                    _ => &message.data,
                };
                let copied = source.slice(size(1), size(2));
                self.trace.instructions += copied.weight();
                frame.memory.write(size(0), size(2), &copied);
            }
            op::EXTCODECOPY => frame.memory.write(size(1), size(3), &ShadowBytes::default()),
            op::CALL | op::CALLCODE => frame.memory.write(size(5), size(6), &frame.return_data),
            op::DELEGATECALL | op::STATICCALL => {
                frame.memory.write(size(4), size(5), &frame.return_data)
            }
            _ => {}
        }
    }
}
