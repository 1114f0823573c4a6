//! revm's instruction table, with our probes, memos and frames patched in.

use alloy_primitives::U256;
use revm::bytecode::opcode as op;
use revm::interpreter::instructions::{arithmetic, bitwise, control, system};
use revm::interpreter::interpreter::EthInterpreter;
use revm::interpreter::interpreter_types::Jumps;
use revm::interpreter::{
    Instruction, InstructionContext, InstructionExecResult, InstructionResult, InstructionTable,
    instruction_table,
};

use super::machine::Machine;
use super::{call, create};
use crate::chain::observers::{Comparison, Relation};
use crate::chain::state::store::Env;

pub(crate) type Context<'a> = InstructionContext<'a, Machine, EthInterpreter>;
type Table = InstructionTable<EthInterpreter, Machine>;

const STOCK: Table = instruction_table();

pub(crate) static INSTRUCTIONS: Table = {
    let mut table = STOCK;
    macro_rules! patch {
        ($($opcode:ident => $function:expr,)*) => {
            $(table[op::$opcode as usize] = Instruction::new($function);)*
        };
    }
    patch! {
        JUMP => jump,
        JUMPI => jumpi,
        LT => |context| bitwise::lt(compared(context, op::LT)),
        GT => |context| bitwise::gt(compared(context, op::GT)),
        SLT => |context| bitwise::slt(compared(context, op::SLT)),
        SGT => |context| bitwise::sgt(compared(context, op::SGT)),
        EQ => |context| bitwise::eq(compared(context, op::EQ)),
        XOR => |context| bitwise::bitxor(compared(context, op::XOR)),
        ADD => |context| arithmetic::add(compared(context, op::ADD)),
        SUB => |context| arithmetic::sub(compared(context, op::SUB)),
        MOD => |context| arithmetic::rem(compared(context, op::MOD)),
        KECCAK256 => keccak256,
        GAS => gas,
        SSTORE => effect::<{ op::SSTORE }>,
        TSTORE => effect::<{ op::TSTORE }>,
        SLOAD => lookup::<{ op::SLOAD }>,
        TLOAD => lookup::<{ op::TLOAD }>,
        BALANCE => lookup::<{ op::BALANCE }>,
        EXTCODESIZE => lookup::<{ op::EXTCODESIZE }>,
        EXTCODEHASH => lookup::<{ op::EXTCODEHASH }>,
        EXTCODECOPY => lookup::<{ op::EXTCODECOPY }>,
        LOG0 => effect::<{ op::LOG0 }>,
        LOG1 => effect::<{ op::LOG1 }>,
        LOG2 => effect::<{ op::LOG2 }>,
        LOG3 => effect::<{ op::LOG3 }>,
        LOG4 => effect::<{ op::LOG4 }>,
        NUMBER => |context| reading(context, op::NUMBER, &[Env::Number]),
        BLOCKHASH => |context| reading(context, op::BLOCKHASH, &[Env::Number]),
        TIMESTAMP => |context| reading(context, op::TIMESTAMP, &[Env::Timestamp]),
        CHAINID => |context| reading(context, op::CHAINID, &[Env::ChainId]),
        COINBASE => |context| reading(context, op::COINBASE, &[Env::Coinbase]),
        BASEFEE => |context| reading(context, op::BASEFEE, &[Env::BaseFee]),
        GASLIMIT => |context| reading(context, op::GASLIMIT, &[Env::GasLimit]),
        ORIGIN => |context| reading(context, op::ORIGIN, &[Env::Origin]),
        GASPRICE => |context| reading(context, op::GASPRICE, &[Env::GasPrice]),
        DIFFICULTY => |context| reading(context, op::DIFFICULTY, &[Env::Difficulty, Env::Prevrandao]),
        CALL => call::opcode::<{ op::CALL }>,
        CALLCODE => call::opcode::<{ op::CALLCODE }>,
        DELEGATECALL => call::opcode::<{ op::DELEGATECALL }>,
        STATICCALL => call::opcode::<{ op::STATICCALL }>,
        CREATE => create::opcode::<false>,
        CREATE2 => create::opcode::<true>,
    }
    table
};

#[inline(always)]
fn reading(context: Context<'_>, opcode: u8, fields: &[Env]) -> InstructionExecResult {
    for field in fields {
        context.host.store.touch(field.cell());
    }
    STOCK[opcode as usize].execute(context)
}

fn effect<const OPCODE: u8>(context: Context<'_>) -> InstructionExecResult {
    context.host.add_effects(1);
    context.host.check_effects()?;
    if (op::LOG0..=op::LOG4).contains(&OPCODE) {
        context.host.check_log_bytes()?;
    }
    STOCK[OPCODE as usize].execute(context)
}

fn lookup<const OPCODE: u8>(context: Context<'_>) -> InstructionExecResult {
    context.host.check_accesses()?;
    STOCK[OPCODE as usize].execute(context)
}

fn jump(context: Context<'_>) -> InstructionExecResult {
    context.host.check_interrupt(0)?;
    control::jump(context)
}

fn jumpi(context: Context<'_>) -> InstructionExecResult {
    let Context { interpreter, host: machine } = context;
    machine.check_interrupt(0)?;
    if let [.., condition, _] = interpreter.stack.data()[..] {
        let pc = interpreter.bytecode.pc() - 1;
        let shape = &machine.codes[machine.active.code].shape;
        machine.observers.last_branch = pc as u32;
        if let Some(branch) = shape.probes.at(pc) {
            machine
                .observers
                .hit(2 * (shape.first_branch + branch) + u32::from(!condition.is_zero()));
        }
    }
    control::jumpi(Context { interpreter, host: machine })
}

/// Logs the two operands on the stack if this is a site that the search asked for.
#[inline(always)]
fn compared(context: Context<'_>, opcode: u8) -> Context<'_> {
    let Context { interpreter, host: machine } = context;
    let shape = &machine.codes[machine.active.code].shape;
    if let Some(number) = shape.probes.at(interpreter.bytecode.pc() - 1)
        && machine.observers.wants(shape.first_comparison + number)
        && let [.., second, top] = interpreter.stack.data()[..]
    {
        let (site, (relation, swapped)) = (shape.first_comparison + number, relation_of(opcode));
        let (left, right) = if swapped { (second, top) } else { (top, second) };
        machine.observers.log(Comparison { site, relation, left, right });
    }
    Context { interpreter, host: machine }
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

fn keccak256(context: Context<'_>) -> InstructionExecResult {
    let Context { interpreter, host: machine } = context;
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
    system::keccak256(Context { interpreter, host: machine })
}

/// Gas that is only handed on to a call does not make a result depend on it.
fn gas(context: Context<'_>) -> InstructionExecResult {
    if !is_call(context.interpreter.bytecode.opcode()) {
        context.host.call_cache.mark_uncacheable();
    }
    system::gas(context)
}

pub(crate) fn is_call(opcode: u8) -> bool {
    matches!(opcode, op::CALL | op::CALLCODE | op::DELEGATECALL | op::STATICCALL)
}

#[inline]
pub(crate) fn charge(
    interpreter: &mut revm::interpreter::Interpreter,
    cost: u64,
) -> InstructionExecResult {
    if interpreter.gas.record_regular_cost(cost) {
        Ok(())
    } else {
        Err(InstructionResult::OutOfGas)
    }
}
