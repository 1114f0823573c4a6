//! revm's instruction table, patched for coverage, the comparison log, caches, limits and calls.

use alloy_primitives::U256;
use revm::bytecode::opcode as op;
use revm::interpreter::instructions::{arithmetic, bitwise, control, system};
use revm::interpreter::interpreter::EthInterpreter;
use revm::interpreter::interpreter_types::Jumps;
use revm::interpreter::{
    Instruction, InstructionContext, InstructionExecResult, InstructionResult, InstructionTable,
    Interpreter, instruction_table,
};

use super::machine::Machine;
use super::metering::metered;
use super::stepping::revert_with;
use super::{Switches, call, create};
use crate::chain::observers::{Comparison, Relation};
use crate::chain::state::Env;

pub(crate) type OpcodeContext<'a> = InstructionContext<'a, Machine, EthInterpreter>;

const UNPATCHED: InstructionTable<EthInterpreter, Machine> = instruction_table();

pub(crate) static INSTRUCTIONS: InstructionTable<EthInterpreter, Machine> = PATCHED;

/// [`INSTRUCTIONS`] as a constant, whose entries the compiler can inline.
pub(super) const PATCHED: InstructionTable<EthInterpreter, Machine> = {
    let mut table = UNPATCHED;
    macro_rules! patch {
        ($($opcode:ident => $function:expr,)*) => {
            $(table[op::$opcode as usize] = Instruction::new($function);)*
        };
    }
    patch! {
        JUMP => jump,
        JUMPI => jumpi,
        LT => |context| bitwise::lt(log_operands(context, op::LT)),
        GT => |context| bitwise::gt(log_operands(context, op::GT)),
        SLT => |context| bitwise::slt(log_operands(context, op::SLT)),
        SGT => |context| bitwise::sgt(log_operands(context, op::SGT)),
        EQ => |context| bitwise::eq(log_operands(context, op::EQ)),
        XOR => |context| bitwise::bitxor(log_operands(context, op::XOR)),
        ADD => |context| arithmetic::add(log_operands(context, op::ADD)),
        SUB => |context| arithmetic::sub(log_operands(context, op::SUB)),
        MOD => |context| arithmetic::rem(log_operands(context, op::MOD)),
        KECCAK256 => keccak256,
        CALLDATALOAD => calldataload,
        GAS => gas,
        SSTORE => |context| metered(context, op::SSTORE, effect::<{ op::SSTORE }>),
        TSTORE => effect::<{ op::TSTORE }>,
        SLOAD => lookup::<{ op::SLOAD }>,
        TLOAD => lookup::<{ op::TLOAD }>,
        BALANCE => lookup::<{ op::BALANCE }>,
        EXTCODESIZE => lookup::<{ op::EXTCODESIZE }>,
        EXTCODEHASH => lookup::<{ op::EXTCODEHASH }>,
        EXTCODECOPY => lookup::<{ op::EXTCODECOPY }>,
        LOG0 => log::<{ op::LOG0 }>,
        LOG1 => log::<{ op::LOG1 }>,
        LOG2 => log::<{ op::LOG2 }>,
        LOG3 => log::<{ op::LOG3 }>,
        LOG4 => log::<{ op::LOG4 }>,
        NUMBER => |context| read_env(context, op::NUMBER, &[Env::Number]),
        BLOCKHASH => |context| read_env(context, op::BLOCKHASH, &[Env::Number]),
        TIMESTAMP => |context| read_env(context, op::TIMESTAMP, &[Env::Timestamp]),
        CHAINID => |context| read_env(context, op::CHAINID, &[Env::ChainId]),
        COINBASE => |context| read_env(context, op::COINBASE, &[Env::Coinbase]),
        BASEFEE => |context| read_env(context, op::BASEFEE, &[Env::BaseFee]),
        GASLIMIT => |context| read_env(context, op::GASLIMIT, &[Env::GasLimit]),
        ORIGIN => |context| read_env(context, op::ORIGIN, &[Env::Origin]),
        GASPRICE => |context| read_env(context, op::GASPRICE, &[Env::GasPrice]),
        DIFFICULTY => |context| read_env(context, op::DIFFICULTY, &[Env::Difficulty, Env::Prevrandao]),
        BLOBHASH => read_cheats::<{ op::BLOBHASH }>,
        BLOBBASEFEE => read_cheats::<{ op::BLOBBASEFEE }>,
        CALL => |context| nested(context, op::CALL, call::opcode::<{ op::CALL }>),
        CALLCODE => |context| nested(context, op::CALLCODE, call::opcode::<{ op::CALLCODE }>),
        DELEGATECALL => |context| nested(context, op::DELEGATECALL, call::opcode::<{ op::DELEGATECALL }>),
        STATICCALL => |context| nested(context, op::STATICCALL, call::opcode::<{ op::STATICCALL }>),
        CREATE => |context| nested(context, op::CREATE, create::opcode::<false>),
        CREATE2 => |context| nested(context, op::CREATE2, create::opcode::<true>),
    }
    table
};

/// Runs an opcode that reads `fields`, and lists them as read.
#[inline(always)]
fn read_env(context: OpcodeContext<'_>, opcode: u8, fields: &[Env]) -> InstructionExecResult {
    for field in fields {
        context.host.store.touch(field.cell());
    }
    UNPATCHED[opcode as usize].execute(context)
}

/// Runs an opcode that reads the cheatcode state, which no entry of the call cache covers.
fn read_cheats<const OPCODE: u8>(context: OpcodeContext<'_>) -> InstructionExecResult {
    context.host.call_cache.mark_uncacheable();
    UNPATCHED[OPCODE as usize].execute(context)
}

/// Runs an opcode that allocates, within the transaction's limits.
fn effect<const OPCODE: u8>(context: OpcodeContext<'_>) -> InstructionExecResult {
    context.host.tx.add_effects(1);
    context.host.check_effects()?;
    UNPATCHED[OPCODE as usize].execute(context)
}

/// Emits an event, within the transaction's limits, and shows it to `expectEmit`.
fn log<const OPCODE: u8>(context: OpcodeContext<'_>) -> InstructionExecResult {
    let OpcodeContext { interpreter, host: machine } = context;
    machine.check_log_bytes()?;
    effect::<OPCODE>(OpcodeContext { interpreter, host: machine })?;
    if machine.cheats.has_expectations()
        && let Some(output) = machine.cheat_context().check_log()
    {
        return revert_with(interpreter, output);
    }
    Ok(())
}

/// Runs a call or a creation, in which a cheatcode may change how the calling frame must run.
#[inline(always)]
fn nested(
    context: OpcodeContext<'_>,
    opcode: u8,
    run: impl FnOnce(OpcodeContext<'_>) -> InstructionExecResult,
) -> InstructionExecResult {
    let OpcodeContext { interpreter, host: machine } = context;
    metered(OpcodeContext { interpreter, host: machine }, opcode, run)?;
    machine.suspend_if_stepped()
}

/// Runs an opcode that may add a cell to the store, within the transaction's limits.
fn lookup<const OPCODE: u8>(context: OpcodeContext<'_>) -> InstructionExecResult {
    context.host.check_accesses()?;
    UNPATCHED[OPCODE as usize].execute(context)
}

#[inline]
fn jump(context: OpcodeContext<'_>) -> InstructionExecResult {
    context.host.check_interrupt(0)?;
    control::jump(context)
}

#[inline]
fn jumpi(context: OpcodeContext<'_>) -> InstructionExecResult {
    let OpcodeContext { interpreter, host: machine } = context;
    machine.check_interrupt(0)?;
    if let [.., condition, _] = interpreter.stack.data()[..] {
        let pc = interpreter.bytecode.pc() - 1;
        let shape = &machine.codes[machine.active.code].shape;
        machine.observers.last_branch = pc as u32;
        if let Some(branch) = shape.probes.at(pc) {
            let edge = 2 * branch + u32::from(!condition.is_zero());
            machine.observers.hit_all(2 * shape.first_branch, &[edge]);
        }
    }
    control::jumpi(OpcodeContext { interpreter, host: machine })
}

/// Logs the top two stack words, if the comparison log is on for this instruction.
#[inline(always)]
fn log_operands(context: OpcodeContext<'_>, opcode: u8) -> OpcodeContext<'_> {
    let OpcodeContext { interpreter, host: machine } = context;
    let shape = &machine.codes[machine.active.code].shape;
    if let Some(number) = shape.probes.at(interpreter.bytecode.pc() - 1)
        && machine.observers.wants(shape.first_comparison + number)
        && let [.., second, top] = interpreter.stack.data()[..]
    {
        let (site, (relation, swapped)) = (shape.first_comparison + number, relation_of(opcode));
        let (left, right) = if swapped { (second, top) } else { (top, second) };
        machine.observers.log(Comparison { site, relation, left, right });
    }
    OpcodeContext { interpreter, host: machine }
}

/// What an opcode computes, and whether its left side is the second word of the stack.
#[inline]
pub(crate) fn relation_of(opcode: u8) -> (Relation, bool) {
    match opcode {
        op::LT | op::GT => (Relation::Less, opcode == op::GT),
        op::SLT | op::SGT => (Relation::SignedLess, opcode == op::SGT),
        op::MOD => (Relation::Modulo, false),
        op::ADD => (Relation::Opposite, false),
        _ => (Relation::Equal, false),
    }
}

/// Uses the hash cache if the input needs no memory expansion.
fn keccak256(context: OpcodeContext<'_>) -> InstructionExecResult {
    let OpcodeContext { interpreter, host: machine } = context;
    let short = |word: &U256| u32::try_from(word).ok().map(|word| word as usize);
    if (machine.shortcuts || machine.cheats.recording)
        && let [.., len, offset] = &interpreter.stack.data()[..]
        && let (Some(len @ 1..), Some(offset)) = (short(len), short(offset))
        && offset.saturating_add(len) <= interpreter.memory.len()
    {
        charge(interpreter, machine.gas_params.keccak256_cost(len))?;
        if machine.cheats.recording {
            machine.record_hash(&interpreter.memory.slice_len(offset, len));
        }
        let hash = machine.keccak_cache.hash(&interpreter.memory.slice_len(offset, len));
        let (_, top) =
            interpreter.stack.popn_top::<1>().ok_or(InstructionResult::StackUnderflow)?;
        *top = hash;
        return Ok(());
    }
    system::keccak256(OpcodeContext { interpreter, host: machine })
}

fn calldataload(context: OpcodeContext<'_>) -> InstructionExecResult {
    if context.host.switches.is_some()
        && let Some(offset) = context.interpreter.stack.top()
        && let Some(switch) = Switches::at(offset)
    {
        *offset = context.host.read_switch(switch);
        return Ok(());
    }
    system::calldataload(context)
}

/// A result that depends on `GAS` cannot be cached, unless the gas is only forwarded to a call.
fn gas(context: OpcodeContext<'_>) -> InstructionExecResult {
    if !is_call(context.interpreter.bytecode.opcode()) {
        context.host.call_cache.mark_uncacheable();
    }
    let Some(paused) = context.host.tx.meter.paused else { return system::gas(context) };
    let left = paused.remaining.saturating_sub(context.host.gas_table[op::GAS as usize].into());
    context
        .interpreter
        .stack
        .push(U256::from(left))
        .then_some(())
        .ok_or(InstructionResult::StackOverflow)
}

pub(crate) fn is_call(opcode: u8) -> bool {
    matches!(opcode, op::CALL | op::CALLCODE | op::DELEGATECALL | op::STATICCALL)
}

#[inline]
pub(crate) fn charge(interpreter: &mut Interpreter, cost: u64) -> InstructionExecResult {
    interpreter.gas.record_regular_cost(cost).then_some(()).ok_or(InstructionResult::OutOfGas)
}
