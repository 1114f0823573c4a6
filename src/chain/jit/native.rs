//! The state that traces work on, and how it passes to and from revm's interpreter.
//!
//! A trace is entered only with gas, stack and memory to spare for all that it can do, so it never
//! halts by itself. Near any limit the interpreter runs, and finds the exact place.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::atomic::Ordering;

use alloy_primitives::{B256, U256};
use revm::interpreter::interpreter_types::{Jumps, MemoryTr};
use revm::interpreter::{InstructionResult, Interpreter, STACK_LIMIT, SharedMemory};
use smallvec::SmallVec;

use super::cache::Unit;
use super::point::{Compared, Link, Next, Point, Progress};
use super::word::{Facts, Limb, Top};
use crate::chain::exec::instructions::{Context, INSTRUCTIONS};
use crate::chain::exec::machine::Machine;
use crate::chain::observers::Comparison;

/// The most gas that a trace may use between two reports, apart from memory.
pub(super) const GAS_RESERVE: u64 = 40_000;
/// The most words that a trace may put above the stack that it found.
pub(super) const STACK_RESERVE: usize = 80;
/// How far past the end of the memory a trace may reach. It pays when it next steps or stops.
pub(super) const MEMORY_RESERVE: usize = 16 << 10;
/// The most edges, and the most comparisons, between two reports.
pub(super) const MAX_SITES: usize = 96;
/// The words in which a trace keeps values.
pub(super) const TEMPORARIES: usize = 112;

/// Takes the frame, the top of the stack and its height. Returns null if the stack is too low.
type Trace = unsafe extern "C" fn(*mut Native<'_>, *mut U256, usize) -> *const Point;

/// The bytes behind all frames' memory. Whoever gives memory back must fill it with zeros first.
#[derive(Default)]
pub(in crate::chain) struct Buffer {
    bytes: Rc<RefCell<Vec<u8>>>,
    /// While the capacity is this, the spare bytes below `zeroed` are zeros.
    capacity: Cell<usize>,
    zeroed: Cell<usize>,
}

impl Buffer {
    pub fn memory(&self, calldata: &[u8]) -> SharedMemory {
        let mut bytes = self.bytes.borrow_mut();
        if let Some(released) = bytes.get_mut(calldata.len()..) {
            released.fill(0);
        }
        calldata.clone_into(&mut bytes);
        SharedMemory::new_with_buffer(self.bytes.clone())
    }

    /// Makes sure that `MEMORY_RESERVE` zeros follow the bytes. Returns their start and length.
    #[inline(always)]
    fn prepare(&self) -> (*mut u8, usize) {
        let mut bytes = self.bytes.borrow_mut();
        let len = bytes.len();
        if bytes.capacity() != self.capacity.get() || self.zeroed.get() < len + MEMORY_RESERVE {
            self.zeroed.set(len + 2 * MEMORY_RESERVE);
            bytes.resize(self.zeroed.get(), 0);
            bytes.truncate(len);
            self.capacity.set(bytes.capacity());
        }
        (bytes.as_mut_ptr(), len)
    }
}

#[repr(C)]
pub(super) struct Native<'a> {
    pub memory: *mut u8,
    /// The end of the memory that may be used, and of what has been.
    pub window: u64,
    pub high: u64,
    pub calldata: *const u8,
    pub calldata_len: u64,
    pub returned_len: u64,
    /// Where a computed jump goes.
    pub target: u64,
    pub caller: U256,
    pub address: U256,
    pub value: U256,
    pub first_calldata: U256,
    pub machine: &'a mut Machine,
    interpreter: &'a mut Interpreter,
    buffer: &'a Buffer,
    /// How the frame ended, if it did so inside a trace.
    pub ended: Option<InstructionResult>,
    /// The payload of a panic in a helper, which is raised again once the trace has returned.
    panic: Option<Box<dyn Any + Send>>,
    /// The real stack's height. The interpreter's own is out of date.
    height: usize,
    /// With less gas than this, no trace may run.
    pub floor: u64,
    first_edge: u32,
    first_comparison: u32,
    /// The sites passed since the last report, numbered within the code.
    pub edges: MaybeUninit<[u32; MAX_SITES]>,
    pub comparisons: MaybeUninit<[u32; MAX_SITES]>,
    pub temporaries: MaybeUninit<[U256; TEMPORARIES]>,
}

/// Where the interpreter goes on: the link there, and the way out that it belongs to, if any.
type Stop<'a> = (Option<&'a Link>, Option<&'a Point>);

/// Runs traces from `root` for as long as there are any, and brings the interpreter up to date.
#[inline]
pub(super) fn run<'a>(
    machine: &mut Machine,
    interpreter: &mut Interpreter,
    buffer: &Buffer,
    unit: &'a Unit,
    root: &'a Link,
) -> Result<Stop<'a>, InstructionResult> {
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
    let mut native = Native {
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
        buffer,
        edges: MaybeUninit::uninit(),
        comparisons: MaybeUninit::uninit(),
        temporaries: MaybeUninit::uninit(),
    };
    native.take_over();
    native.follow(unit, root)
}

impl Native<'_> {
    #[inline]
    fn follow<'a>(
        &mut self,
        unit: &'a Unit,
        root: &'a Link,
    ) -> Result<Stop<'a>, InstructionResult> {
        let (mut link, mut side, mut pc) = (Some(root), None, self.interpreter.bytecode.pc());
        while let Some(code) = link.map(Link::code).filter(|code| !code.is_null())
            && self.interpreter.gas.remaining() >= self.floor
            && self.height <= STACK_LIMIT - STACK_RESERVE
            && !self.machine.interrupt.load(Ordering::Relaxed)
        {
            let (top, height) = (self.top(), self.height);
            // SAFETY: The code is a trace that was compiled for this link, and the reserves that it
            // counts on were just checked. The points that it returns live as long as the cache.
            let point = unsafe {
                std::mem::transmute::<*const u8, Trace>(code)(self, top, height).as_ref()
            };
            if let Some(result) = self.ended {
                if result == InstructionResult::FatalExternalError {
                    // The trace may have written to memory that it never took into use.
                    self.buffer.zeroed.set(0);
                }
                if let Some(payload) = self.panic.take() {
                    resume_unwind(payload);
                }
                return Err(result);
            }
            let Some(point) = point else { break };
            self.report(point, point.progress);
            pc = point.progress.pc as usize;
            if let Next::Root(growth) | Next::Jump(growth) = point.next {
                let jumps = matches!(point.next, Next::Jump(_));
                pc = if jumps { self.target as usize } else { pc };
                self.height = height.wrapping_add_signed(growth.into());
                (link, side) = (unit.roots.get(pc), None);
                if jumps && !link.is_some_and(|link| link.is_destination) {
                    self.hand_over(0, 0);
                    return Err(InstructionResult::InvalidJump);
                }
            } else {
                (link, side) = (Some(&point.link), Some(point));
            }
        }
        if let Some(point) = side {
            self.materialize(&point.top);
        }
        self.hand_over(pc, self.height);
        Ok((link, side))
    }

    /// Runs a helper's work, and ends the frame if that panics. Traces have no unwind tables, so a
    /// panic that reached one would abort the process.
    #[inline(always)]
    pub fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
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

    /// Loads what an instruction of the interpreter may have changed.
    #[inline(always)]
    fn take_over(&mut self) {
        let (start, end) = self.buffer.prepare();
        let Interpreter { memory, input, return_data, .. } = &*self.interpreter;
        let (offset, len) = (memory.local_memory_offset(), memory.len());
        self.memory = start.wrapping_add(offset);
        (self.high, self.window) = (len as u64, (len + MEMORY_RESERVE) as u64);
        self.calldata = input.input.as_bytes_memory(memory).as_ptr();
        self.returned_len = return_data.0.len() as u64;
        self.caller = input.caller_address.into_word().into();
        let fits = std::ptr::eq(memory.context_memory().as_ptr(), self.memory)
            && (end + MEMORY_RESERVE) as u64 <= self.machine.settings.memory_limit.min(1 << 31)
            && !self.machine.nears_access_limit();
        // Each word of the reserve costs 3 gas, and under 1/256 more for each word before it.
        let (added, words) = (MEMORY_RESERVE as u64 / 32, self.window / 32);
        self.floor =
            if fits { GAS_RESERVE + 3 * added + added * words / 256 + 1 } else { u64::MAX };
    }

    /// Pays for the memory that traces took, and sets the interpreter's pc and stack height.
    #[inline(always)]
    fn hand_over(&mut self, pc: usize, height: usize) {
        let Interpreter { gas, memory, bytecode, stack, .. } = &mut *self.interpreter;
        let words = self.high.div_ceil(32) as usize;
        if words > gas.memory().words_num {
            let total = self.machine.gas_params.memory_cost(words);
            let cost = total - gas.memory().expansion_cost;
            gas.memory_mut().set_words_num(words, total);
            gas.set_remaining(gas.remaining() - cost);
            let end = memory.local_memory_offset() + 32 * words;
            // SAFETY: `high` is within the window, all of which `prepare` has initialized.
            unsafe { self.buffer.bytes.borrow_mut().set_len(end) };
        }
        bytecode.absolute_jump(pc);
        // SAFETY: The capacity is `STACK_LIMIT`, and traces wrote every word that they added.
        unsafe { stack.data_mut().set_len(height) };
    }

    /// Books the gas and the feedback up to a point.
    #[inline(always)]
    pub fn report(&mut self, point: &Point, progress: Progress) {
        self.charge(progress.gas.into());
        self.high = self.high.max(progress.high.into());
        let probes = &mut self.machine.observers;
        if progress.edges > 0 {
            probes.last_branch = progress.last_branch;
            // SAFETY: The trace has listed as many as it says.
            let edges = unsafe { listed(&self.edges, progress.edges) };
            probes.hit_all(self.first_edge, edges);
        }
        if progress.comparisons > 0 && probes.wants_any() {
            self.report_comparisons(point, progress.comparisons);
        }
    }

    fn report_comparisons(&mut self, point: &Point, count: u8) {
        let mut bases = [std::ptr::null::<u64>(); 4];
        bases[Compared::ON_STACK as usize] = self.top().cast();
        bases[Compared::IN_FRAME as usize] = std::ptr::from_mut(self).cast();
        // SAFETY: The trace has listed as many as it says.
        let numbers = unsafe { listed(&self.comparisons, count) };
        for (index, number) in numbers.iter().enumerate() {
            let site = self.first_comparison + number;
            if !self.machine.observers.wants(site) {
                continue;
            }
            bases[Compared::CONSTANT as usize] = point.constants.as_ptr();
            let Compared { relation, places } =
                point.comparisons[point.first_compared as usize + index];
            let limb = |index: usize| {
                let place = isize::from(places[index]);
                // SAFETY: The trace has left each limb in its place.
                unsafe { bases[place as usize & 3].byte_offset(place & !3).read() }
            };
            let left = U256::from_limbs([limb(0), limb(1), limb(2), limb(3)]);
            let right = U256::from_limbs([limb(4), limb(5), limb(6), limb(7)]);
            self.machine.observers.log(Comparison { site, relation, left, right });
        }
    }

    /// Pays for something that `GAS_RESERVE` has allowed for.
    #[inline]
    pub fn charge(&mut self, cost: u64) {
        self.interpreter.gas.set_remaining(self.interpreter.gas.remaining() - cost);
    }

    /// Runs one instruction on the operands above the stack, where it leaves its result. Returns
    /// whether the trace must stop.
    #[inline(always)]
    pub fn step(&mut self, point: &Point, progress: Progress) -> bool {
        if self.ended.is_none() {
            self.report(point, progress);
            self.hand_over(progress.pc as usize + 1, self.height + usize::from(progress.inputs));
            let context = Context { interpreter: self.interpreter, host: self.machine };
            self.ended = INSTRUCTIONS[usize::from(progress.opcode)].execute(context).err();
        }
        if self.ended.is_some() {
            return true;
        }
        self.take_over();
        self.interpreter.gas.remaining() < self.floor
    }

    /// The value of a word of the point that the trace has just reached.
    fn read(&mut self, word: &Facts) -> U256 {
        let (top, frame) = (self.top().cast::<u64>(), std::ptr::from_mut(self).cast::<u64>());
        U256::from_limbs(word.limbs.map(|limb| match limb {
            Limb::Known(value) => value,
            // SAFETY: The trace checked on entry that the stack reaches down to it.
            Limb::Stack(offset) => unsafe { top.byte_offset(offset as isize).read() },
            // SAFETY: It is a field, or a temporary that was written before the point.
            Limb::Frame(offset) => unsafe { frame.byte_offset(offset as isize).read() },
            Limb::Live(_) => unreachable!("points hold settled words"),
        }))
    }

    fn materialize(&mut self, top: &Top) {
        let words: SmallVec<[U256; 32]> = top.words.iter().map(|word| self.read(word)).collect();
        // SAFETY: The covered words exist, and the growth is within `STACK_RESERVE`.
        unsafe {
            self.top().sub(top.covered).copy_from_nonoverlapping(words.as_ptr(), words.len())
        };
        self.height = self.height.wrapping_add_signed(top.growth());
    }
}

/// # Safety
/// The first `count` numbers must have been written.
#[inline(always)]
unsafe fn listed(list: &MaybeUninit<[u32; MAX_SITES]>, count: u8) -> &[u32] {
    // SAFETY: The caller's promise.
    unsafe { std::slice::from_raw_parts(list.as_ptr().cast(), count.into()) }
}
