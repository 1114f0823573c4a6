//! Runs a frame by turns in native code and on the interpreter, and finds the hot paths.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use revm::bytecode::opcode as op;
use revm::interpreter::interpreter_types::Jumps;
use revm::interpreter::{InstructionExecResult, InstructionResult, Interpreter};

use super::cache::{Cache, Recording, Unit};
use super::native;
use super::point::{Link, Point};
use super::translate::MAX_LENGTH;
use crate::chain::exec::instructions::INSTRUCTIONS;
use crate::chain::exec::machine::Machine;

/// The heat that a link gets when a frame begins or a trace ends there. Each `JUMPDEST` after it
/// gets one, so that a path is compiled from its head.
const HEAD_HEAT: u32 = 4;
/// Code gets its tables after this share of the frames that make a path hot.
const FRAMES_DIVISOR: u32 = 64;

/// What one chain has of the compiled form of a piece of code.
#[derive(Default)]
pub(in crate::chain) struct Tier {
    frames: u32,
    /// The `Rc` keeps workers off each other's reference counts.
    shared: Option<Rc<Shared>>,
}

pub(in crate::chain) struct Shared {
    cache: Arc<Cache>,
    unit: Arc<Unit>,
}

impl Machine {
    /// The compiled form of the running frame's code, once that has run often enough.
    #[inline]
    pub(in crate::chain) fn compiled_form(&mut self) -> Option<Rc<Shared>> {
        let cache = self.jit.as_ref().filter(|_| self.shortcuts)?;
        let code = &mut self.codes[self.active.code];
        if code.tier.shared.is_none() {
            // Code without probes, such as init code or a contract that only returns data, is not compiled.
            if code.tier.frames == cache.hot / FRAMES_DIVISOR && code.shape.sites.are_probed() {
                let unit = cache.unit(code);
                code.tier.shared = unit.map(|unit| Rc::new(Shared { cache: cache.clone(), unit }));
            }
            code.tier.frames = code.tier.frames.saturating_add(1);
        }
        code.tier.shared.clone()
    }

    pub(in crate::chain) fn run_tiered(
        &mut self,
        interpreter: &mut Interpreter,
        Shared { cache, unit }: &Shared,
    ) -> Result<std::convert::Infallible, InstructionResult> {
        let mut heat = HEAD_HEAT;
        loop {
            let (mut link, mut side) = (unit.roots.get(interpreter.bytecode.pc()), None);
            if let Some(root) = link
                && !root.code().is_null()
            {
                (link, side) = native::run(self, interpreter, unit, root)?;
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
        cache: &Cache,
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
fn wants_compiling(cache: &Cache, link: &Link, added: u32) -> bool {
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
