//! Runs a frame by turns in native code and on the interpreter, and finds the hot paths.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use alloy_primitives::U256;
use revm::bytecode::opcode as op;
use revm::interpreter::interpreter_types::Jumps;
use revm::interpreter::{InstructionExecResult, InstructionResult, Interpreter, SharedMemory};

use super::cache::{JitCache, Recording, Unit};
use super::native::{self, Buffer};
use super::point::{Link, Point};
use super::translate::MAX_LENGTH;
use crate::chain::exec::engine::Engine;
use crate::chain::exec::instructions::INSTRUCTIONS;
use crate::chain::exec::machine::Machine;

/// The heat that a link gets when a frame begins or a trace ends there. Each `JUMPDEST` after it
/// gets one, so that a path is compiled from its head.
const HEAD_HEAT: u32 = 4;
/// Code gets its tables after this share of the frames that make a path hot.
const FRAMES_DIVISOR: u32 = 64;

/// What one chain knows about a piece of code.
#[derive(Clone, Default)]
struct Tier {
    hash: U256,
    frames: u32,
    /// The `Rc` keeps workers off each other's reference counts.
    unit: Option<Rc<Arc<Unit>>>,
}

pub(in crate::chain) struct Jit {
    cache: Arc<JitCache>,
    buffer: Buffer,
    tiers: RefCell<Vec<Tier>>,
}

impl Engine for Jit {
    fn memory(&self, calldata: &[u8]) -> SharedMemory {
        self.buffer.memory(calldata)
    }

    fn run(&self, machine: &mut Machine, interpreter: &mut Interpreter) -> InstructionResult {
        let Err(result) = match self.unit(machine) {
            Some(unit) => machine.run_tiered(interpreter, self, &unit),
            None => Err(machine.interpret(interpreter)),
        };
        interpreter.memory.context_memory_mut().fill(0);
        result
    }
}

impl Jit {
    pub fn new(cache: Arc<JitCache>) -> Self {
        Self { cache, buffer: Buffer::default(), tiers: RefCell::default() }
    }

    /// The compiled form of the running frame's code, once that has run often enough.
    #[inline]
    fn unit(&self, machine: &Machine) -> Option<Rc<Arc<Unit>>> {
        if !machine.shortcuts || machine.inspected_opcodes().is_some() {
            return None;
        }
        let (code, id) = (&machine.codes[machine.active.code], machine.active.code.0 as usize);
        let mut tiers = self.tiers.borrow_mut();
        if id >= tiers.len() {
            tiers.resize(id + 1, Tier::default());
        }
        let tier = &mut tiers[id];
        if tier.hash != code.hash {
            *tier = Tier { hash: code.hash, ..Tier::default() };
        }
        if tier.unit.is_none() {
            // Code without probes, such as init code or a contract that only returns data, is not compiled.
            if tier.frames == self.cache.hot / FRAMES_DIVISOR && code.shape.probes.is_probed() {
                tier.unit = self.cache.unit(code).map(Rc::new);
            }
            tier.frames = tier.frames.saturating_add(1);
        }
        tier.unit.clone()
    }
}

impl Machine {
    fn run_tiered(
        &mut self,
        interpreter: &mut Interpreter,
        Jit { cache, buffer, .. }: &Jit,
        unit: &Unit,
    ) -> Result<std::convert::Infallible, InstructionResult> {
        let mut heat = HEAD_HEAT;
        loop {
            let (mut link, mut side) = (unit.roots.get(interpreter.bytecode.pc()), None);
            if let Some(root) = link
                && !root.code().is_null()
            {
                (link, side) = native::run(self, interpreter, buffer, unit, root)?;
                heat = HEAD_HEAT;
            }
            match link {
                Some(link) if wants_compiling(cache, link, heat) => {
                    self.record(interpreter, cache, unit, link, side)?;
                }
                _ => self.interpret_block(interpreter)?,
            }
            heat = 1;
        }
    }

    fn interpret_block(&mut self, interpreter: &mut Interpreter) -> InstructionExecResult {
        let gas_table = self.gas_table;
        loop {
            interpreter.step(&INSTRUCTIONS, gas_table, self)?;
            if interpreter.bytecode.opcode() == op::JUMPDEST {
                return Ok(());
            }
        }
    }

    #[cold]
    fn record(
        &mut self,
        interpreter: &mut Interpreter,
        cache: &JitCache,
        unit: &Unit,
        link: &Link,
        side: Option<&Point>,
    ) -> InstructionExecResult {
        let mut path = vec![interpreter.bytecode.pc() as u32];
        let result = (0..MAX_LENGTH).try_for_each(|_| {
            interpreter.step(&INSTRUCTIONS, self.gas_table, self)?;
            path.push(interpreter.bytecode.pc() as u32);
            Ok(())
        });
        // It becomes executable once it has been wanted a few more times, with all others by then.
        link.heat.store(cache.hot - cache.hot / 8, Ordering::Relaxed);
        cache.compile(&Recording { unit, link, side, path: &path });
        result
    }
}

/// Counts a visit by the interpreter. Workers may lose each other's counts, which does no harm.
#[inline]
fn wants_compiling(cache: &JitCache, link: &Link, added: u32) -> bool {
    if !link.code().is_null() || cache.is_closed() {
        return false;
    }
    let heat = link.heat.load(Ordering::Relaxed).saturating_add(added);
    link.heat.store(heat, Ordering::Relaxed);
    if heat >= cache.hot && link.is_claimed() {
        cache.publish();
    }
    heat >= cache.hot && !link.is_claimed()
}
