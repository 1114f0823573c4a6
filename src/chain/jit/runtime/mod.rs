//! Runs each frame by turns in native code and on the interpreter, and compiles the hot paths.
//!
//! A superblock makes no check for gas, stack or memory, so running one is sound only if:
//!
//! 1. It was compiled for the frame's code by a cache that is still alive, revm's stack has room
//!    for `STACK_LIMIT` words, and the frame's memory is in the [`MemoryBuffer`]. [`TieredFrame`]
//!    stands for these checks.
//! 2. The reserves of gas, stack and memory in [`frame`] are left, which is checked at each entry.
//! 3. The translator keeps within those reserves and keeps the contracts of the [`helpers`]. Like
//!    Cranelift, the translator is trusted; the differential tests check both.
//!
//! Outside this module, only [`Jit`] and the constructor of [`JitCache`] can be called safely, and
//! no machine code or code pointer can be passed in.

#![allow(unsafe_code)]

mod buffer;
pub(super) mod cache;
mod compiler;
pub(super) mod frame;
pub(super) mod helpers;

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use alloy_primitives::U256;
use revm::bytecode::opcode as op;
use revm::interpreter::interpreter_types::Jumps;
use revm::interpreter::{
    InstructionExecResult, InstructionResult, Interpreter, STACK_LIMIT, SharedMemory,
};

use self::buffer::MemoryBuffer;
use self::cache::{CompiledCode, EntryPoint, HotPath, JitCache};
use super::side_exit::SideExit;
use super::translate::MAX_LENGTH;
use crate::chain::exec::{Engine, INSTRUCTIONS, Machine, step};

/// The heat that an entry point gains when a frame begins or a superblock ends there. Each later
/// `JUMPDEST` gains only one, so that a path is compiled from its head.
const HEAD_HEAT: u32 = 4;
/// A chain that will run for long adds this many times the heat. In a short campaign, most paths
/// would be compiled just before their last run.
const LONG_RUN_FACTOR: u32 = 16;
/// Code gets its table of entry points after `hot / FRAMES_DIVISOR` frames, which spares code that
/// seldom runs that table.
const FRAMES_DIVISOR: u32 = 1024;

/// The engine of one chain with native code.
pub(in crate::chain) struct Jit {
    cache: Arc<JitCache>,
    buffer: MemoryBuffer,
    /// By `CodeId`.
    codes: RefCell<Vec<SeenCode>>,
}

/// The `Rc` keeps workers off each other's reference counts.
#[allow(clippy::redundant_allocation)]
type LocalCode = Rc<Arc<CompiledCode>>;

#[derive(Clone, Default)]
struct SeenCode {
    /// A chain reuses the ids of the code that it drops, so the hash tells whose record this is.
    hash: U256,
    frames: u32,
    compiled: Option<LocalCode>,
}

impl Jit {
    pub fn new(cache: Arc<JitCache>) -> Self {
        Self { cache, buffer: MemoryBuffer::new(), codes: RefCell::default() }
    }

    /// The compiled form of the active frame's code, once that code has run often enough.
    #[inline]
    fn compiled_code(&self, machine: &Machine) -> Option<LocalCode> {
        if !machine.shortcuts || machine.inspected_opcodes().is_some() || machine.is_stepped() {
            return None;
        }
        let (code, id) = (&machine.codes[machine.active.code], machine.active.code.0 as usize);
        let mut codes = self.codes.borrow_mut();
        if id >= codes.len() {
            codes.resize(id + 1, SeenCode::default());
        }
        let seen = &mut codes[id];
        if seen.hash != code.hash {
            *seen = SeenCode { hash: code.hash, ..SeenCode::default() };
        }
        // Code without probes, such as init code or a contract that only holds data, is interpreted.
        if seen.compiled.is_none() && code.shape.probes.is_probed() {
            if seen.frames == self.cache.hot / FRAMES_DIVISOR {
                seen.compiled = self.cache.compiled_code(code).map(Rc::new);
            }
            seen.frames = seen.frames.saturating_add(1);
        }
        seen.compiled.clone()
    }
}

impl Engine for Jit {
    fn memory(&self, calldata: &[u8]) -> SharedMemory {
        self.buffer.begin_transaction(calldata)
    }

    fn run(&self, machine: &mut Machine, interpreter: &mut Interpreter) -> InstructionResult {
        let Err(result) = match self.compiled_code(machine) {
            Some(code) => {
                let active = machine.codes[machine.active.code].bytecode.original_byte_slice();
                assert!(std::ptr::eq(interpreter.bytecode.original_byte_slice(), active));
                assert!(interpreter.stack.data().capacity() >= STACK_LIMIT);
                assert!(self.buffer.backs(&interpreter.memory));
                TieredFrame { jit: self, code: &code, machine, interpreter }.run()
            }
            None => Err(InstructionResult::Suspend),
        };
        let is_unfinished = result == InstructionResult::Suspend;
        let result = if is_unfinished { machine.interpret(interpreter) } else { result };
        self.buffer.end_frame(&mut interpreter.memory);
        result
    }
}

/// A frame that may run native code: `code` is from `jit`'s cache, and `interpreter` has passed the
/// checks in [`Jit::run`], which alone makes this type.
struct TieredFrame<'a> {
    jit: &'a Jit,
    code: &'a CompiledCode,
    machine: &'a mut Machine,
    interpreter: &'a mut Interpreter,
}

/// Where the interpreter goes on: the entry point there, and the side exit that owns it, if any.
type Continuation<'a> = (Option<&'a EntryPoint>, Option<&'a SideExit>);

impl TieredFrame<'_> {
    #[inline]
    fn run(&mut self) -> Result<Infallible, InstructionResult> {
        let (cache, code, mut heat) = (&*self.jit.cache, self.code, HEAD_HEAT);
        let factor = if self.machine.is_short_lived { 1 } else { LONG_RUN_FACTOR };
        loop {
            let (mut entry, mut side) = (code.roots.get(self.interpreter.bytecode.pc()), None);
            if entry.is_some_and(|root| !root.code().is_null()) {
                (entry, side) = self.run_native()?;
                self.machine.suspend_if_stepped()?;
                heat = HEAD_HEAT;
            }
            match entry {
                Some(entry) if cache.heat_up(entry, heat * factor) => {
                    let (pcs, result) = self.record_path();
                    // The path waits for a few more visits, so that others join its batch.
                    entry.heat.store(cache.hot - cache.hot / 8, Ordering::Relaxed);
                    // SAFETY: The entry point is `code`'s or a side exit's, both from this cache,
                    // and the interpreter has just taken the path from there.
                    unsafe { cache.compile(&HotPath { code, entry, side, pcs: &pcs }) };
                    result?;
                }
                _ => self.interpret_block()?,
            }
            heat = 1;
        }
    }

    fn interpret_block(&mut self) -> InstructionExecResult {
        let (machine, interpreter) = (&mut *self.machine, &mut *self.interpreter);
        let gas_table = machine.gas_table;
        loop {
            step(interpreter, gas_table, machine)?;
            if interpreter.bytecode.opcode() == op::JUMPDEST {
                return Ok(());
            }
        }
    }

    /// Interprets up to `MAX_LENGTH` instructions, and lists their pcs.
    #[cold]
    fn record_path(&mut self) -> (Vec<u32>, InstructionExecResult) {
        let mut pcs = vec![self.interpreter.bytecode.pc() as u32];
        let result = (0..MAX_LENGTH).try_for_each(|_| {
            self.interpreter.step(&INSTRUCTIONS, self.machine.gas_table, self.machine)?;
            pcs.push(self.interpreter.bytecode.pc() as u32);
            Ok(())
        });
        (pcs, result)
    }
}
