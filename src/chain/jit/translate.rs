//! Follows a recorded path, decides where its superblock ends, and translates each instruction.

use std::hash::BuildHasher;
use std::mem::offset_of;
use std::sync::atomic::Ordering;

use alloy_primitives::U256;
use alloy_primitives::map::HashMap;
use cranelift_codegen::ir::{Function, InstBuilder, Value};
use revm::bytecode::opcode as op;
use revm::context_interface::{DummyHost, Host};
use revm::interpreter::instructions::gas_table_spec;
use revm::interpreter::interpreter::EthInterpreter;
use revm::interpreter::{Gas, GasTable, InstructionContext, InstructionTable, instruction_table};
use revm::primitives::hardfork::SpecId;

use super::emitter::{Emitter, FLAGS};
use super::memory::OFFSET_BITS;
use super::offsets::{arity, find_offsets};
use super::runtime::cache::{EntryPoint, HotPath};
use super::runtime::frame::{GAS_RESERVE, JitFrame, STACK_RESERVE};
use super::runtime::helpers::{self, BinaryHelper};
use super::side_exit::{Resume, SideExit};
use super::word::{Limb, Word, WordInfo};
use crate::chain::exec::{Switches, is_call};
use crate::chain::state::Env;

/// The most instructions in a superblock.
pub(super) const MAX_LENGTH: usize = 1000;
/// After this many instructions, a superblock ends at any other that it meets.
const LONG: usize = 300;
/// The most superblocks through one `JUMPDEST` with the same internal callers. More would spare
/// some joins, but push large contracts out of the processor's caches.
const MAX_COPIES: u8 = 3;
/// More gas than any one instruction costs in native code.
const MAX_INSTRUCTION_GAS: u64 = 4000;

/// revm's own instructions, which fold constants.
static STOCK: InstructionTable<EthInterpreter, DummyHost> = instruction_table();

pub(super) struct Translator {
    spec: SpecId,
    gas_table: GasTable,
    host: DummyHost,
    /// By a hash of a `JUMPDEST` and its internal callers: the superblocks through that place.
    copies: HashMap<u64, u8>,
    /// The most gas that the superblock can have used since its last step.
    worst_gas: u64,
}

impl Translator {
    pub fn new(spec: SpecId) -> Self {
        let (gas_table, host) = (gas_table_spec(spec), DummyHost::new(spec));
        Self { spec, gas_table, host, copies: HashMap::default(), worst_gas: 0 }
    }

    /// Writes a superblock to `function` and returns its side exits, unless it would do nothing.
    pub fn translate(
        &mut self,
        path: &HotPath<'_>,
        function: &mut Function,
    ) -> Option<Box<[SideExit]>> {
        let HotPath { code, side, pcs: path, .. } = *path;
        let mut out =
            Emitter::new(function, code, side.map(|it| it.top.clone()).unwrap_or_default());
        let mut visited = Vec::new();
        let offsets = find_offsets(&code.bytes, path);
        self.worst_gas = 0;
        for (index, &pc) in path.iter().enumerate() {
            out.deferred.pc = pc;
            let opcode = code.bytes.get(pc as usize).copied().unwrap_or(op::STOP);
            let ends_frame = matches!(opcode, op::STOP | op::RETURN | op::REVERT);
            let next = path.get(index + 1).copied();
            let joins = match code.roots.get(pc as usize) {
                Some(root) if root.is_jumpdest => self.joins(&out, &mut visited, index),
                root => index > 0 && root.is_some_and(EntryPoint::is_compiled),
            };
            let (inputs, outputs) = arity(opcode);
            let affordable = u64::from(self.gas_table[opcode as usize]) < MAX_INSTRUCTION_GAS;
            let goes_on = affordable
                && next.map_or(ends_frame, |next| {
                    out.top.deepen(inputs.into());
                    can_reach(&out, opcode, next)
                });
            if joins || !goes_on || !self.has_room(&out) {
                if index == 0 {
                    return None;
                }
                out.end(Resume::Root);
                break;
            }
            let slow = index == 0 && side.is_some_and(|side| side.resume == Resume::Slow);
            let Some(next) = next else {
                out.top.deepen(inputs.into());
                self.step(&mut out, opcode, inputs);
                out.end_frame();
                break;
            };
            let cost = self.gas_table[opcode as usize];
            if opcode == op::JUMP && out.top.peek(0).constant().is_none() {
                jump_anywhere(&mut out, cost);
                break;
            }
            if !slow && (op::ADD..=op::SAR).contains(&opcode) {
                out.narrow_marked(offsets[index]);
            }
            if !slow && self.instruction(&mut out, opcode, next) {
                self.charge(&mut out, cost.into());
            } else {
                let stops = self.step(&mut out, opcode, inputs);
                after_step(&mut out, outputs, next, stops, opcode);
            }
        }
        Some(out.finish())
    }

    fn has_room(&self, out: &Emitter<'_>) -> bool {
        self.worst_gas + MAX_INSTRUCTION_GAS < GAS_RESERVE
            && out.top.growth() + 1 < STACK_RESERVE as isize
            && out.has_room()
    }

    /// Whether the superblock should end at this `JUMPDEST`, rather than copy what follows once more.
    fn joins(&mut self, out: &Emitter<'_>, visited: &mut Vec<u64>, length: usize) -> bool {
        let code = out.code;
        // The return addresses on the stack tell the callers of an internal function.
        let is_jumpdest = |pc: &usize| code.roots.get(*pc).is_some_and(|it| it.is_jumpdest);
        let constants = out.top.words.iter().filter_map(|word| word.small_constant());
        let callers = Vec::from_iter(constants.filter(is_jumpdest));
        let place = (code.hash, out.deferred.pc, callers);
        let place = foldhash::quality::FixedState::default().hash_one(place);
        let root = &code.roots[out.deferred.pc as usize];
        let copies = self.copies.entry(place).or_default();
        let is_long = length > if root.is_compiled() { LONG } else { 2 * LONG };
        if length > 0 {
            if is_long || *copies >= MAX_COPIES || visited.contains(&place) {
                return true;
            }
            if !root.is_compiled() {
                root.heat.store(0, Ordering::Relaxed);
            }
        }
        *copies = copies.saturating_add(1);
        visited.push(place);
        false
    }

    fn charge(&mut self, out: &mut Emitter<'_>, cost: u64) {
        out.deferred.gas += cost as u16;
        self.worst_gas += cost;
    }

    /// Has revm run the instruction. Returns whether the superblock must stop.
    fn step(&mut self, out: &mut Emitter<'_>, opcode: u8, inputs: u8) -> Value {
        for (slot, depth) in (0..usize::from(inputs)).rev().enumerate() {
            out.store(out.stack, 32 * slot as i32, out.top.peek(depth).limbs.map(Some));
        }
        out.top.pop(inputs.into());
        out.deferred.gas += self.gas_table[opcode as usize];
        (out.deferred.opcode, out.deferred.inputs, self.worst_gas) = (opcode, inputs, 0);
        out.flush(helpers::step)
    }

    /// Translates an instruction, unless revm must run it. Returns whether it was translated.
    fn instruction(&mut self, out: &mut Emitter<'_>, opcode: u8, next: u32) -> bool {
        let (code, pc) = (out.code, out.deferred.pc as usize);
        let number = |number: usize| WordInfo::known(U256::from(number));
        let field = |offset: usize, bits| WordInfo::stored(Limb::Frame, offset as i32, bits);
        let result = match opcode {
            op::JUMPDEST | op::POP | op::JUMP => None,
            op::JUMPI => {
                branch(out, next);
                None
            }
            op::PUSH0..=op::PUSH32 => {
                let bytes =
                    (pc + 1..next as usize).map(|at| code.bytes.get(at).map_or(0, |it| *it));
                Some(WordInfo::known(U256::from_be_slice(&Vec::from_iter(bytes))))
            }
            op::DUP1..=op::DUP16 => {
                out.top.words.push(out.top.peek((opcode - op::DUP1).into()));
                return true;
            }
            op::SWAP1..=op::SWAP16 => {
                let last = out.top.words.len() - 1;
                out.top.words.swap(last, last - 1 - usize::from(opcode - op::SWAP1));
                return true;
            }
            op::ADD..=op::SIGNEXTEND | op::LT..=op::SAR => {
                let Some(word) = self.compute(out, opcode) else { return false };
                Some(word)
            }
            op::MLOAD => Some(out.load_memory()),
            op::MSTORE => {
                out.store_memory();
                None
            }
            op::MSTORE8 => {
                out.store_byte();
                None
            }
            op::CALLDATALOAD => match out.top.peek(0).constant().as_ref().and_then(Switches::at) {
                Some(switch) => {
                    Some(read(out, helpers::read_switch as _, |out| out.number(switch as u64)))
                }
                None => Some(out.load_calldata()),
            },
            op::KECCAK256 => {
                let (len, helper) = match out.top.peek(1).small_constant() {
                    Some(32) => (32, helpers::hash::<1> as _),
                    Some(64) => (64, helpers::hash::<2> as _),
                    _ => return false,
                };
                let offset = out.use_memory(len as u64);
                self.charge(out, self.host.gas_params().keccak256_cost(len));
                Some(read(out, helper, |_| offset))
            }
            op::SLOAD => {
                self.worst_gas += self.host.gas_params().cold_storage_additional_cost();
                Some(read(out, helpers::load_storage as _, |out| out.operand(0)))
            }
            op::TIMESTAMP | op::NUMBER => {
                let cell = if opcode == op::NUMBER { Env::Number } else { Env::Timestamp }.cell();
                Some(read(out, helpers::load_cell as _, |out| out.number(cell.0.into())))
            }
            op::PC => Some(number(pc)),
            op::CODESIZE => Some(number(code.bytes.len())),
            op::ADDRESS => Some(field(offset_of!(JitFrame, address), 160)),
            op::CALLVALUE => Some(field(offset_of!(JitFrame, value), 256)),
            op::CALLDATASIZE => Some(field(offset_of!(JitFrame, calldata_len), OFFSET_BITS)),
            // A call may change these two fields, so their values are copied.
            op::CALLER => Some(copy(out, &field(offset_of!(JitFrame, caller), 160))),
            op::RETURNDATASIZE => Some(copy(out, &field(offset_of!(JitFrame, returned_len), 48))),
            // EIP-150 caps the gas of a call, so any offer above what is left has one effect.
            op::GAS
                if self.spec.is_enabled_in(SpecId::TANGERINE)
                    && code.bytes.get(pc + 1).is_some_and(|&next| is_call(next)) =>
            {
                Some(WordInfo::known(U256::from(u64::MAX)))
            }
            _ => return false,
        };
        out.top.pop(arity(opcode).0.into());
        out.top.words.extend(result);
        true
    }

    /// The result of an instruction that depends on its operands alone.
    fn compute(&mut self, out: &mut Emitter<'_>, opcode: u8) -> Option<Word> {
        let operands = Vec::from_iter((0..arity(opcode).0).map(|depth| out.top.peek(depth.into())));
        let (a, b) = (&operands[0], &operands[1.min(operands.len() - 1)]);
        let probe = out.code.probes.at(out.deferred.pc as usize);
        let result = match operands.iter().rev().map(|word| word.constant()).collect() {
            Some(constants) => self.fold(out, opcode, constants)?,
            None => arithmetic(out, opcode, a, b)?,
        };
        if let Some(number) = probe {
            // The result must keep its temporaries while the operands are spilled.
            out.top.words.insert(0, result.clone());
            out.defer_comparison(number, opcode);
            return Some(out.top.words.remove(0));
        }
        Some(result)
    }

    /// Has revm work out an instruction on constants.
    fn fold(&mut self, out: &mut Emitter<'_>, opcode: u8, constants: Vec<U256>) -> Option<Word> {
        let folder = &mut out.folder;
        folder.gas = Gas::new(MAX_INSTRUCTION_GAS);
        folder.stack.data_mut().clear();
        folder.stack.data_mut().extend(constants);
        let context = InstructionContext { interpreter: folder, host: &mut self.host };
        STOCK[opcode as usize].execute(context).ok()?;
        self.charge(out, out.folder.gas.total_gas_spent());
        out.folder.stack.pop().ok().map(WordInfo::known)
    }
}

/// Whether the superblock can go on to `next`, as the recorded run did. That is impossible if the
/// run would have failed a guard, and what the guard assumes decides this jump the other way.
fn can_reach(out: &Emitter<'_>, opcode: u8, next: u32) -> bool {
    let may_jump = || {
        out.code.roots.get(next as usize).is_some_and(|root| root.is_jumpdest)
            && out.top.peek(0).constant().is_none_or(|target| target == U256::from(next))
    };
    match opcode {
        op::JUMP => may_jump(),
        op::JUMPI => match out.top.peek(1).constant() {
            Some(condition) if condition.is_zero() => next == out.deferred.pc + 1,
            Some(_) => may_jump(),
            None => next == out.deferred.pc + 1 || may_jump(),
        },
        _ => true,
    }
}

fn arithmetic(out: &mut Emitter<'_>, opcode: u8, a: &Word, b: &Word) -> Option<Word> {
    let count = a.constant().map(|count| count.saturating_to::<usize>().min(256));
    let power = b.constant().filter(|it| it.is_power_of_two()).map(|it| it.trailing_zeros());
    let call =
        |out: &mut Emitter<'_>, helper: BinaryHelper, bits| compute_by(out, helper as _, 2, bits);
    Some(match (opcode, count, power) {
        (op::ADD, ..) => out.add(a, b),
        (op::SUB, ..) if a.bits > 1 && a.bits.max(b.bits) < 64 => out.subtract_small(a, b),
        (op::SUB, ..) => out.subtract(a, b),
        (op::MUL, ..) => {
            out.multiply(a, b).unwrap_or_else(|| call(out, helpers::multiply, a.bits + b.bits))
        }
        (op::DIV, _, Some(power)) => out.shift(a, -(power as i64)),
        (op::DIV, ..) => call(out, helpers::divide, a.bits),
        (op::MOD, _, Some(power)) => {
            out.bitwise(op::AND, a, &WordInfo::known(!(U256::MAX << power)))
        }
        (op::MOD, ..) => call(out, helpers::modulo, a.bits.min(b.bits)),
        (op::MULMOD, ..) => compute_by(out, helpers::multiply_modulo as _, 3, 256),
        (op::SIGNEXTEND, Some(index), _) => out.extend_sign(b, index + 1),
        (op::LT, ..) => out.less(a, b),
        (op::GT, ..) => out.less(b, a),
        (op::SLT, ..) => out.signed_less(a, b),
        (op::SGT, ..) => out.signed_less(b, a),
        (op::EQ, ..) => out.equal(a, b),
        (op::ISZERO, ..) => out.is_zero(a),
        (op::AND | op::OR | op::XOR, ..) => out.bitwise(opcode, a, b),
        (op::NOT, ..) => out.bitwise(op::XOR, a, &WordInfo::known(U256::MAX)),
        (op::BYTE, Some(index @ ..32), _) => {
            let shifted = out.shift(b, 8 * index as i64 - 248);
            out.bitwise(op::AND, &shifted, &WordInfo::known(U256::from(u8::MAX)))
        }
        (op::SHL, Some(count), _) => out.shift(b, count as i64),
        (op::SHL, ..) => call(out, helpers::shift_left, 256),
        (op::SHR, Some(count), _) => out.shift(b, -(count as i64)),
        (op::SHR, ..) => call(out, helpers::shift_right, b.bits),
        _ => return None,
    })
}

/// Has a helper compute a word of at most `bits` from the top `inputs` words.
fn compute_by(out: &mut Emitter<'_>, helper: *const (), inputs: usize, bits: usize) -> Word {
    out.spill();
    let (_, offset) = out.temporary();
    let mut arguments = vec![out.cursor.ins().iadd_imm_s(out.frame, i64::from(offset))];
    arguments.extend((0..inputs).map(|depth| out.operand(depth)));
    out.call(helper, &arguments);
    WordInfo::stored(Limb::Frame, offset, bits)
}

/// Has a helper fetch a word from the machine.
fn read(
    out: &mut Emitter<'_>,
    helper: *const (),
    argument: impl FnOnce(&mut Emitter<'_>) -> Value,
) -> Word {
    out.spill();
    let (index, offset) = out.temporary();
    let arguments = [out.frame, out.number(index), argument(out)];
    out.call(helper, &arguments);
    WordInfo::stored(Limb::Frame, offset, 256)
}

/// Loads a word whose place may be overwritten.
fn copy(out: &mut Emitter<'_>, word: &Word) -> Word {
    let mut limbs = word.limbs;
    limbs[..word.width()].iter_mut().for_each(|limb| *limb = Limb::Live(out.load(*limb)));
    WordInfo::new(limbs, word.bits)
}

/// Takes the result of a step, and exits if the step says to stop.
fn after_step(out: &mut Emitter<'_>, outputs: u8, next: u32, stops: Value, opcode: u8) {
    if outputs > 0 {
        let bits = match opcode {
            _ if is_call(opcode) => 1,
            op::GAS | op::MSIZE | op::EXTCODESIZE => 48,
            _ => 256,
        };
        let result = copy(out, &WordInfo::stored(Limb::Stack, 0, bits));
        out.top.words.push(result);
    }
    out.deferred.pc = next;
    let exit = out.exit(Resume::Side);
    out.exit_if(stops, exit);
}

/// Follows a `JUMPI` as it was recorded. The side exit is before the `JUMPI`, with a constant
/// in place of the condition.
fn branch(out: &mut Emitter<'_>, next: u32) {
    let (target, condition, pc) = (out.top.peek(0), out.top.peek(1), out.deferred.pc);
    let mut jumps = next != pc + 1;
    if let Some(condition) = condition.constant() {
        jumps = !condition.is_zero();
    } else {
        let zero = out.is_zero(&condition);
        let strays = if jumps { zero } else { out.is_zero(&zero) };
        let slot = out.top.words.len() - 2;
        out.top.words[slot] = WordInfo::known(U256::from(!jumps));
        let (exit, strays) = (out.exit(Resume::Side), out.load(strays.limbs[0]));
        out.exit_if(strays, exit);
        out.top.words[slot] = WordInfo::known(U256::from(jumps));
    }
    if jumps && target.constant().is_none() {
        let exit = out.exit(Resume::Side);
        let difference = out.bitwise(op::XOR, &out.top.peek(0), &WordInfo::known(U256::from(next)));
        let difference = out.any(&difference.limbs);
        let difference = out.load(difference);
        out.exit_if(difference, exit);
    }
    if let Some(number) = out.code.probes.at(pc as usize) {
        out.defer_edge(2 * number + u32::from(jumps));
    }
}

/// Ends the superblock with a `JUMP` whose target is not known.
fn jump_anywhere(out: &mut Emitter<'_>, cost: u16) {
    if out.top.peek(0).bits > 64 {
        let exit = out.exit(Resume::Side);
        out.narrow(0, exit);
    }
    let target = out.load(out.top.peek(0).limbs[0]);
    out.cursor.ins().store(FLAGS, target, out.frame, offset_of!(JitFrame, target) as i32);
    out.top.pop(1);
    out.deferred.gas += cost;
    out.end(Resume::Jump);
}
