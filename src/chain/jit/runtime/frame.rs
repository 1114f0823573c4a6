//! The state that superblocks work on, and how that state passes to and from revm's interpreter.
//!
//! A superblock is entered only with gas, stack and memory to spare for all that it can do, so it
//! never halts by itself. Near any limit the interpreter runs, and halts at the exact instruction.

use std::any::Any;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering;

use alloy_primitives::{B256, U256};
use revm::interpreter::interpreter_types::{Jumps, MemoryTr};
use revm::interpreter::{InstructionResult, Interpreter, STACK_LIMIT};
use smallvec::SmallVec;

use super::buffer::MemoryBuffer;
use super::cache::{CompiledCode, EntryPoint};
use super::{Continuation, TieredFrame};
use crate::chain::exec::{INSTRUCTIONS, Machine, OpcodeContext};
use crate::chain::jit::side_exit::{Deferred, DeferredComparison, Resume, SideExit};
use crate::chain::jit::word::{Limb, VirtualStack};
use crate::chain::observers::Comparison;

/// The most gas that a superblock may use between two steps, apart from memory expansion.
pub const GAS_RESERVE: u64 = 40_000;
/// The most words that a superblock may put above the stack that it found.
pub const STACK_RESERVE: usize = 80;
/// How far past the end of the memory a superblock may reach. The gas for that expansion is charged
/// at the next step, or on the return to the interpreter.
pub const MEMORY_RESERVE: usize = 16 << 10;
/// The most edges, and the most comparisons, between two flushes.
pub const MAX_DEFERRED: usize = 96;
/// The number of words to which a superblock can spill values.
pub const TEMPORARIES: usize = 112;

/// Takes the frame, the top of the stack and the stack's height. Returns the side exit that was
/// taken, or null if the stack is too low or the frame has ended.
type Superblock = unsafe extern "C" fn(*mut JitFrame<'_>, *mut U256, usize) -> *const SideExit;

/// The translator takes the offsets of the public fields; no value of this type leaves `runtime`.
#[repr(C)]
pub(in crate::chain::jit) struct JitFrame<'a> {
    pub memory: *mut u8,
    /// The end of the memory that may be used.
    pub window: u64,
    /// The end of the memory that has been used.
    pub high: u64,
    pub calldata: *const u8,
    pub calldata_len: u64,
    pub returned_len: u64,
    /// Where a computed jump goes.
    pub target: u64,
    pub caller: U256,
    pub address: U256,
    pub value: U256,
    /// The first word of the calldata, padded with zeros.
    pub first_calldata: U256,
    pub(super) machine: &'a mut Machine,
    interpreter: &'a mut Interpreter,
    buffer: &'a MemoryBuffer,
    /// How the frame ended, if that happened inside a superblock.
    pub(super) ended: Option<InstructionResult>,
    /// The payload of a panic in a helper, which is raised again once the superblock has returned.
    panic: Option<Box<dyn Any + Send>>,
    /// The height of revm's stack, whose own length is out of date.
    height: usize,
    /// With less gas than this, no superblock may run.
    pub(super) floor: u64,
    first_edge: u32,
    first_comparison: u32,
    /// The edges and comparisons since the last flush, as the code's probe map numbers them.
    pub edges: [MaybeUninit<u32>; MAX_DEFERRED],
    pub comparisons: [MaybeUninit<u32>; MAX_DEFERRED],
    pub temporaries: [MaybeUninit<U256>; TEMPORARIES],
}

impl<'a> TieredFrame<'a> {
    /// Runs superblocks for as long as one leads to another, and brings the interpreter up to date.
    #[inline]
    pub(super) fn run_native(&mut self) -> Result<Continuation<'a>, InstructionResult> {
        let (machine, interpreter) = (&mut *self.machine, &mut *self.interpreter);
        if interpreter.gas.remaining() < GAS_RESERVE {
            return Ok((None, None));
        }
        let shape = &machine.codes[machine.active.code].shape;
        let mut first_calldata = B256::ZERO;
        let calldata = interpreter.input.input.as_bytes_memory(&interpreter.memory);
        match calldata.first_chunk() {
            Some(word) => first_calldata.0 = *word,
            None => first_calldata[..calldata.len()].copy_from_slice(&calldata),
        }
        drop(calldata);
        let mut frame = JitFrame {
            memory: std::ptr::null_mut(),
            window: 0,
            high: 0,
            calldata: std::ptr::null(),
            calldata_len: interpreter.input.input.len() as u64,
            returned_len: 0,
            target: 0,
            caller: U256::ZERO,
            address: interpreter.input.target_address.into_word().into(),
            value: interpreter.input.call_value,
            first_calldata: first_calldata.into(),
            ended: None,
            panic: None,
            height: interpreter.stack.len(),
            floor: 0,
            first_edge: 2 * shape.first_branch,
            first_comparison: shape.first_comparison,
            machine,
            interpreter,
            buffer: &self.jit.buffer,
            edges: [const { MaybeUninit::uninit() }; _],
            comparisons: [const { MaybeUninit::uninit() }; _],
            temporaries: [const { MaybeUninit::uninit() }; _],
        };
        frame.sync_from_interpreter();
        // SAFETY: The frame and the code are those of a `TieredFrame`.
        unsafe { frame.run(self.code) }
    }
}

impl JitFrame<'_> {
    /// # Safety
    /// `self` must have just been made from the [`TieredFrame`] that has `code`.
    #[inline]
    unsafe fn run<'a>(
        &mut self,
        code: &'a CompiledCode,
    ) -> Result<Continuation<'a>, InstructionResult> {
        let mut pc = self.interpreter.bytecode.pc();
        let (mut entry, mut side) = (code.roots.get(pc), None);
        while let Some(start) = entry.map(EntryPoint::code).filter(|start| !start.is_null())
            && self.interpreter.gas.remaining() >= self.floor
            && self.height <= STACK_LIMIT - STACK_RESERVE
            && !self.machine.interrupt.load(Ordering::Relaxed)
        {
            let (top, height) = (self.top(), self.height);
            // SAFETY: The superblock was compiled for this entry point, and the reserves that it
            // counts on were just checked. Its side exits live as long as the cache.
            let exit = unsafe {
                std::mem::transmute::<*const u8, Superblock>(start)(self, top, height).as_ref()
            };
            if let Some(result) = self.ended {
                if result == InstructionResult::FatalExternalError {
                    self.buffer.mark_dirty();
                }
                if let Some(payload) = self.panic.take() {
                    resume_unwind(payload);
                }
                return Err(result);
            }
            let Some(exit) = exit else { break };
            // SAFETY: The superblock has just taken this side exit.
            unsafe { self.flush(exit, exit.deferred) };
            pc = exit.deferred.pc as usize;
            if let Resume::Root(growth) | Resume::Jump(growth) = exit.resume {
                let jumps = matches!(exit.resume, Resume::Jump(_));
                pc = if jumps { self.target as usize } else { pc };
                self.height = height.wrapping_add_signed(growth.into());
                (entry, side) = (code.roots.get(pc), None);
                if jumps && !entry.is_some_and(|entry| entry.is_jumpdest) {
                    // SAFETY: Pc 0 and an empty stack are valid in any frame.
                    unsafe { self.sync_to_interpreter(0, 0) };
                    return Err(InstructionResult::InvalidJump);
                }
            } else {
                (entry, side) = (Some(&exit.entry), Some(exit));
            }
        }
        // SAFETY: `side` is the last side exit that was taken, and once its words are written the
        // stack is whole. `pc` is on a recorded path or a `JUMPDEST`.
        unsafe {
            if let Some(exit) = side {
                self.materialize(&exit.top);
            }
            self.sync_to_interpreter(pc, self.height);
        }
        Ok((entry, side))
    }

    /// Runs a helper's work, and ends the frame if that panics. Superblocks have no unwind tables,
    /// so a panic that reached one would abort the process.
    #[inline(always)]
    pub(super) fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let caught = catch_unwind(AssertUnwindSafe(|| work(self)));
        let keep = |payload| {
            self.panic.get_or_insert(payload);
            self.ended = Some(InstructionResult::FatalExternalError);
        };
        caught.map_err(keep).ok()
    }

    #[inline]
    fn top(&mut self) -> *mut U256 {
        self.interpreter.stack.data_mut().as_mut_ptr().wrapping_add(self.height)
    }

    /// Loads the fields that one of revm's instructions may have changed.
    #[inline(always)]
    fn sync_from_interpreter(&mut self) {
        let (start, end) = self.buffer.reserve();
        let Interpreter { memory, input, return_data, .. } = &*self.interpreter;
        let (offset, len) = (memory.local_memory_offset(), memory.len());
        self.memory = start.wrapping_add(offset);
        (self.high, self.window) = (len as u64, (len + MEMORY_RESERVE) as u64);
        self.calldata = input.input.as_bytes_memory(memory).as_ptr();
        self.returned_len = return_data.0.len() as u64;
        self.caller = input.caller_address.into_word().into();
        let fits = (end + MEMORY_RESERVE) as u64 <= self.machine.settings.memory_limit.min(1 << 31)
            && !self.machine.nears_access_limit();
        // Memory costs 3w + w²/512 for w words, so each word of the reserve costs 3 gas, and under
        // 1/256 more for each word before it.
        let (added, words) = (MEMORY_RESERVE as u64 / 32, self.window / 32);
        self.floor =
            if fits { GAS_RESERVE + 3 * added + added * words / 256 + 1 } else { u64::MAX };
    }

    /// Charges for the memory that superblocks took, and sets the interpreter's pc and stack height.
    ///
    /// # Safety
    /// `pc` must be within the padded code, and the `height` lowest words of the stack be written.
    #[inline(always)]
    unsafe fn sync_to_interpreter(&mut self, pc: usize, height: usize) {
        let Interpreter { gas, memory, bytecode, stack, .. } = &mut *self.interpreter;
        let words = self.high.div_ceil(32) as usize;
        if words > gas.memory().words_num {
            let total = self.machine.gas_params.memory_cost(words);
            let cost = total - gas.memory().expansion_cost;
            gas.memory_mut().set_words_num(words, total);
            gas.set_remaining(gas.remaining() - cost);
            self.buffer.commit(memory.local_memory_offset() + 32 * words);
        }
        bytecode.absolute_jump(pc);
        // SAFETY: The caller's promise; `Jit::run` has checked the capacity.
        unsafe { stack.data_mut().set_len(height) };
    }

    /// Charges the deferred gas, and hands the deferred edges and comparisons to the observers.
    ///
    /// # Safety
    /// A superblock must have just reached `exit`, and `deferred` must be that exit's.
    #[inline(always)]
    pub(super) unsafe fn flush(&mut self, exit: &SideExit, deferred: Deferred) {
        self.charge(deferred.gas.into());
        self.high = self.high.max(deferred.high.into());
        let observers = &mut self.machine.observers;
        if deferred.edges > 0 {
            observers.last_branch = deferred.last_branch;
            // SAFETY: The superblock has written as many edges as `deferred` says.
            let edges = unsafe { self.edges[..deferred.edges.into()].assume_init_ref() };
            observers.hit_all(self.first_edge, edges);
        }
        if deferred.comparisons > 0 && observers.wants_any() {
            // SAFETY: The caller's promise.
            unsafe { self.flush_comparisons(exit, deferred.comparisons) };
        }
    }

    /// # Safety
    /// A superblock must have just reached `exit`, with `count` deferred comparisons.
    unsafe fn flush_comparisons(&mut self, exit: &SideExit, count: u8) {
        let mut bases = [std::ptr::null::<u64>(); 4];
        bases[DeferredComparison::ON_STACK as usize] = self.top().cast();
        bases[DeferredComparison::IN_FRAME as usize] = std::ptr::from_mut(self).cast();
        // SAFETY: The superblock has written `count` numbers.
        let numbers = unsafe { self.comparisons[..count.into()].assume_init_ref() };
        for (index, number) in numbers.iter().enumerate() {
            let site = self.first_comparison + number;
            if !self.machine.observers.wants(site) {
                continue;
            }
            bases[DeferredComparison::CONSTANT as usize] = exit.constants.as_ptr();
            let DeferredComparison { relation, places } =
                exit.comparisons[exit.first_comparison as usize + index];
            let limb = |index: usize| {
                let place = isize::from(places[index]);
                // SAFETY: The superblock has left each limb in its place.
                unsafe { bases[place as usize & 3].byte_offset(place & !3).read() }
            };
            let left = U256::from_limbs([limb(0), limb(1), limb(2), limb(3)]);
            let right = U256::from_limbs([limb(4), limb(5), limb(6), limb(7)]);
            self.machine.observers.log(Comparison { site, relation, left, right });
        }
    }

    /// Charges a cost that `GAS_RESERVE` has allowed for.
    #[inline]
    pub(super) fn charge(&mut self, cost: u64) {
        self.interpreter.gas.set_remaining(self.interpreter.gas.remaining() - cost);
    }

    /// Flushes, and has revm run one instruction, which leaves its result above the stack. Returns
    /// whether the superblock must stop.
    ///
    /// # Safety
    /// As for [`Self::flush`], and the instruction's operands must have been written above the stack.
    #[inline(always)]
    pub(super) unsafe fn step(&mut self, exit: &SideExit, deferred: Deferred) -> bool {
        if self.ended.is_none() {
            let height = self.height + usize::from(deferred.inputs);
            // SAFETY: The caller's promise, and revm pads code so that an instruction has a next pc.
            unsafe {
                self.flush(exit, deferred);
                self.sync_to_interpreter(deferred.pc as usize + 1, height);
            }
            let context = OpcodeContext { interpreter: self.interpreter, host: self.machine };
            self.ended = INSTRUCTIONS[usize::from(deferred.opcode)].execute(context).err();
        }
        if self.ended.is_some() {
            // The frame has become stepped, so it leaves by a side exit, which completes its stack.
            if self.ended.take_if(|it| *it == InstructionResult::Suspend).is_some() {
                self.sync_from_interpreter();
                self.floor = u64::MAX;
            }
            return true;
        }
        self.sync_from_interpreter();
        self.interpreter.gas.remaining() < self.floor
    }

    /// Writes the words of a virtual stack to revm's stack.
    ///
    /// # Safety
    /// `stack` must belong to the side exit that a superblock has just taken.
    unsafe fn materialize(&mut self, stack: &VirtualStack) {
        let (top, frame) = (self.top(), std::ptr::from_mut(self).cast::<u64>());
        let read = |limb| match limb {
            Limb::Known(value) => value,
            // SAFETY: The superblock checked on entry that the stack reaches down to this offset.
            Limb::Stack(offset) => unsafe { top.cast::<u64>().byte_offset(offset as isize).read() },
            // SAFETY: The offset is a field's, or a temporary's that was written before the exit.
            Limb::Frame(offset) => unsafe { frame.byte_offset(offset as isize).read() },
            Limb::Live(_) => unreachable!("words are spilled before a side exit"),
        };
        let words = stack.words.iter().map(|word| U256::from_limbs(word.limbs.map(read)));
        let words: SmallVec<[U256; 32]> = words.collect();
        // SAFETY: The covered words exist, and the growth is within `STACK_RESERVE`.
        unsafe { top.sub(stack.covered).copy_from_nonoverlapping(words.as_ptr(), words.len()) };
        self.height = self.height.wrapping_add_signed(stack.growth());
    }
}
