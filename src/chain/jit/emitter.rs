//! Writes one superblock's Cranelift IR, and keeps track of where each word is.

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64, I64X2};
use cranelift_codegen::ir::{
    AbiParam, Block, Function, Inst, InstBuilder, MemFlagsData, Signature, Value,
};
use revm::interpreter::Interpreter;

use super::runtime::cache::CompiledCode;
use super::runtime::frame::{JitFrame, MAX_DEFERRED, TEMPORARIES};
use super::runtime::helpers;
use super::side_exit::{Deferred, DeferredComparison, Resume, SideExit};
use super::word::{Limb, VirtualStack, Word, WordInfo, ZERO};
use crate::chain::exec::relation_of;

/// Nothing that a superblock touches can fault.
pub(super) const FLAGS: MemFlagsData = MemFlagsData::new().with_notrap();
const FIRST_TEMPORARY: i32 = offset_of!(JitFrame, temporaries) as i32;

pub(super) struct Emitter<'a> {
    pub code: &'a CompiledCode,
    /// Runs instructions whose operands are all constants.
    pub folder: Interpreter,
    pub cursor: FuncCursor<'a>,
    pub frame: Value,
    /// The top of revm's stack. Operands for helpers go above that top.
    pub stack: Value,
    pub top: VirtualStack,
    pub deferred: Deferred,
    comparisons: Vec<DeferredComparison>,
    constants: Vec<u64>,
    /// A bit for each temporary that a deferred comparison needs until the next flush.
    pinned: u128,
    /// Each side exit, and the instruction that is patched to load its final address.
    exits: Vec<(SideExit, Inst)>,
    epilogue: Block,
    /// Is patched to load the least height of stack that the superblock needs.
    needed_height: Inst,
    /// The fields of the frame that were loaded since the last call.
    fields: Vec<(usize, Value)>,
}

impl<'a> Emitter<'a> {
    pub fn new(function: &'a mut Function, code: &'a CompiledCode, top: VirtualStack) -> Self {
        function.signature.params = vec![AbiParam::new(I64); 3];
        function.signature.returns = vec![AbiParam::new(I64)];
        let [entry, body, epilogue] = [(); 3].map(|()| function.dfg.make_block());
        let [frame, stack, height] = [(); 3].map(|()| function.dfg.append_block_param(entry, I64));
        let exit = function.dfg.append_block_param(epilogue, I64);
        let mut cursor = FuncCursor::new(function);
        cursor.insert_block(entry);
        let (needed, null) = (cursor.ins().iconst(I64, 0), cursor.ins().iconst(I64, 0));
        let low = cursor.ins().icmp(IntCC::UnsignedLessThan, height, needed);
        cursor.ins().brif(low, epilogue, &[null.into()], body, &[]);
        cursor.insert_block(epilogue);
        cursor.ins().return_(&[exit]);
        cursor.insert_block(body);
        Self {
            needed_height: cursor.func.dfg.value_def(needed).unwrap_inst(),
            code,
            folder: Interpreter::default(),
            cursor,
            frame,
            stack,
            top,
            deferred: Deferred::default(),
            constants: Vec::new(),
            comparisons: Vec::new(),
            pinned: 0,
            exits: Vec::new(),
            epilogue,
            fields: Vec::new(),
        }
    }

    /// Returns the side exits, whose addresses are now in the IR.
    pub fn finish(self) -> Box<[SideExit]> {
        let (comparisons, constants) = (Arc::from(self.comparisons), Arc::from(self.constants));
        let (exits, insts): (Vec<_>, Vec<_>) = self.exits.into_iter().unzip();
        let (mut exits, function) = (exits.into_boxed_slice(), self.cursor.func);
        for (exit, inst) in exits.iter_mut().zip(insts) {
            (exit.comparisons, exit.constants) = (Arc::clone(&comparisons), Arc::clone(&constants));
            function.replace(inst).iconst(I64, std::ptr::from_ref(exit).expose_provenance() as i64);
        }
        function.replace(self.needed_height).iconst(I64, self.top.covered as i64);
        exits
    }

    pub fn number(&mut self, number: u64) -> Value {
        self.cursor.ins().iconst(I64, number as i64)
    }

    pub fn load(&mut self, limb: Limb) -> Value {
        match limb {
            Limb::Known(number) => self.number(number),
            Limb::Live(value) => value,
            Limb::Stack(offset) => self.cursor.ins().load(I64, FLAGS, self.stack, offset),
            Limb::Frame(offset) => self.cursor.ins().load(I64, FLAGS, self.frame, offset),
        }
    }

    /// A field of the frame that only a call can change.
    pub fn field(&mut self, offset: usize) -> Value {
        if let Some(&(_, value)) = self.fields.iter().find(|field| field.0 == offset) {
            return value;
        }
        let value = self.load(Limb::Frame(offset as i32));
        self.fields.push((offset, value));
        value
    }

    /// Writes the limbs that are given, side by side.
    pub fn store(&mut self, base: Value, offset: i32, limbs: [Option<Limb>; 4]) {
        let mut index = 0;
        while index < 4 {
            let at = offset + 8 * index as i32;
            if limbs[index..].starts_with(&[Some(ZERO); 2]) {
                let zeros = self.cursor.func.dfg.constants.insert([0u8; 16][..].into());
                let zeros = self.cursor.ins().vconst(I64X2, zeros);
                self.cursor.ins().store(FLAGS, zeros, base, at);
                index += 1;
            } else if let Some(limb) = limbs[index] {
                let value = self.load(limb);
                self.cursor.ins().store(FLAGS, value, base, at);
            }
            index += 1;
        }
    }

    fn used_temporaries(&self) -> u128 {
        self.top.words.iter().fold(self.pinned, |used, word| used | temporaries_of(word))
    }

    /// Whether the temporaries, constants and deferred lists have room for any one instruction.
    pub fn has_room(&self) -> bool {
        let live = self.top.words.iter().filter(|word| word.is_live()).count();
        self.used_temporaries().count_ones() as usize + live + 4 < TEMPORARIES
            && 8 * (self.constants.len() + 8) < i16::MAX as usize
            && usize::from(self.deferred.edges.max(self.deferred.comparisons)) < MAX_DEFERRED
    }

    /// A temporary that is free until the stack changes, and its offset in the frame.
    pub fn temporary(&self) -> (u64, i32) {
        let index = self.used_temporaries().trailing_ones();
        assert!((index as usize) < TEMPORARIES);
        (index.into(), FIRST_TEMPORARY + 32 * index as i32)
    }

    /// Moves a word of the stack from registers to a temporary.
    fn spill_word(&mut self, word: &Word) {
        if !word.is_live() {
            return;
        }
        let (_, offset) = self.temporary();
        let live = word.limbs.map(|limb| matches!(limb, Limb::Live(_)).then_some(limb));
        self.store(self.frame, offset, live);
        let home = |index: usize| Limb::Frame(offset + 8 * index as i32);
        let limbs = std::array::from_fn(|it| live[it].map_or(word.limbs[it], |_| home(it)));
        self.top.refine(word, &Arc::new(WordInfo { limbs, ..**word }));
    }

    pub fn spill(&mut self) {
        for depth in 0..self.top.words.len() {
            self.spill_word(&self.top.peek(depth));
        }
    }

    /// Writes a probe's number to a list in the frame.
    fn list(&mut self, list: usize, index: u8, number: u32) {
        let number = self.cursor.ins().iconst(I32, i64::from(number));
        self.cursor.ins().store(FLAGS, number, self.frame, list as i32 + 4 * i32::from(index));
    }

    pub fn defer_edge(&mut self, edge: u32) {
        self.list(offset_of!(JitFrame, edges), self.deferred.edges, edge);
        self.deferred.edges += 1;
        self.deferred.last_branch = self.deferred.pc;
    }

    /// Defers the comparison of the two top words, and keeps both in place.
    pub fn defer_comparison(&mut self, number: u32, opcode: u8) {
        (0..2).for_each(|depth| self.spill_word(&self.top.peek(depth)));
        let (relation, swapped) = relation_of(opcode);
        let sides = [self.top.peek(swapped.into()), self.top.peek((!swapped).into())];
        self.pinned |= temporaries_of(&sides[0]) | temporaries_of(&sides[1]);
        let places = std::array::from_fn(|index| match sides[index / 4].limbs[index % 4] {
            Limb::Stack(offset) => offset as i16 + DeferredComparison::ON_STACK,
            Limb::Frame(offset) => offset as i16 + DeferredComparison::IN_FRAME,
            Limb::Known(limb) => {
                let found = self.constants.iter().position(|&it| it == limb);
                let index = found.unwrap_or(self.constants.len());
                self.constants.extend(found.is_none().then_some(limb));
                8 * index as i16 + DeferredComparison::CONSTANT
            }
            Limb::Live(_) => unreachable!("both sides are spilled"),
        });
        self.comparisons.push(DeferredComparison { relation, places });
        self.list(offset_of!(JitFrame, comparisons), self.deferred.comparisons, number);
        self.deferred.comparisons += 1;
    }

    fn first_deferred(&self) -> usize {
        self.comparisons.len() - usize::from(self.deferred.comparisons)
    }

    /// The address of a new side exit at the present instruction.
    fn record_exit(&mut self, resume: Resume, top: VirtualStack) -> Value {
        let address = self.number(0);
        let inst = self.cursor.func.dfg.value_def(address).unwrap_inst();
        let first_comparison = self.first_deferred() as u32;
        let ((entry, comparisons, constants), deferred) = (Default::default(), self.deferred);
        let exit =
            SideExit { entry, deferred, resume, first_comparison, comparisons, constants, top };
        self.exits.push((exit, inst));
        address
    }

    /// Calls a helper with all that is deferred.
    pub fn flush(&mut self, helper: helpers::FlushHelper) -> Value {
        self.spill();
        let address = self.record_exit(Resume::Side, VirtualStack::default());
        let [low, high] = self.deferred.pack().map(|half| self.number(half));
        (self.deferred, self.pinned) =
            (Deferred { pc: self.deferred.pc, ..Deferred::default() }, 0);
        self.call(helper as _, &[self.frame, address, low, high])
    }

    /// The result is meaningless if the helper returns none.
    pub fn call(&mut self, helper: *const (), arguments: &[Value]) -> Value {
        let mut signature = Signature::new(self.cursor.func.signature.call_conv);
        signature.params = vec![AbiParam::new(I64); arguments.len()];
        signature.returns = vec![AbiParam::new(I64)];
        let signature = self.cursor.func.import_signature(signature);
        let helper = self.number(helper.expose_provenance() as u64);
        let call = self.cursor.ins().call_indirect(signature, helper, arguments);
        self.fields.clear();
        self.cursor.func.dfg.first_result(call)
    }

    /// The address of a word of the stack, which is copied above the stack if its limbs are apart.
    pub fn operand(&mut self, depth: usize) -> Value {
        let limbs = self.top.peek(depth).limbs;
        let whole = |place, offset| WordInfo::stored(place, offset, 256).limbs == limbs;
        let (base, offset) = match limbs[0] {
            Limb::Stack(offset) if whole(Limb::Stack, offset) => (self.stack, offset),
            Limb::Frame(offset) if whole(Limb::Frame, offset) => (self.frame, offset),
            _ => {
                self.store(self.stack, 32 * depth as i32, limbs.map(Some));
                (self.stack, 32 * depth as i32)
            }
        };
        self.cursor.ins().iadd_imm_s(base, i64::from(offset))
    }

    /// A side exit to the present instruction, with the present stack.
    pub fn exit(&mut self, resume: Resume) -> Block {
        self.spill();
        let (main, exit) = (self.cursor.position(), self.cursor.func.dfg.make_block());
        self.cursor.func.layout.append_block(exit);
        self.cursor.func.layout.set_cold(exit);
        self.cursor.goto_bottom(exit);
        let address = self.record_exit(resume, self.top.clone());
        self.cursor.ins().jump(self.epilogue, &[address.into()]);
        self.cursor.set_position(main);
        exit
    }

    /// Takes a side exit unless `value` is zero.
    pub fn exit_if(&mut self, value: Value, exit: Block) {
        let onward = self.cursor.func.dfg.make_block();
        self.cursor.ins().brif(value, exit, &[], onward, &[]);
        self.cursor.insert_block(onward);
    }

    /// Ends the superblock with every word in its place on revm's stack.
    pub fn end(&mut self, resume: fn(i16) -> Resume) {
        let first = -32 * self.top.covered as i32;
        let misplaced = |top: &VirtualStack, offset: i32| {
            let index = (offset - first) as usize / 8;
            top.words.get(index / 4).is_some_and(|it| it.limbs[index % 4] != Limb::Stack(offset))
        };
        let overwritten = |&place: &i16| {
            place & 3 == DeferredComparison::ON_STACK && misplaced(&self.top, place.into())
        };
        let deferred = &self.comparisons[self.first_deferred()..];
        if deferred.iter().any(|it| it.places.iter().any(overwritten)) {
            self.flush(helpers::flush);
        }
        // A limb that is still needed is loaded just before its place is overwritten.
        let mut limbs = Vec::from_iter(self.top.words.iter().flat_map(|word| word.limbs));
        for index in (0..limbs.len()).step_by(4) {
            let offset = first + 8 * index as i32;
            for at in (offset..offset + 32).step_by(8) {
                if misplaced(&self.top, at) && limbs[index..].contains(&Limb::Stack(at)) {
                    let saved = Limb::Live(self.load(Limb::Stack(at)));
                    let copies = limbs.iter_mut().filter(|it| **it == Limb::Stack(at));
                    copies.for_each(|it| *it = saved);
                }
            }
            let moved = |it: usize| {
                misplaced(&self.top, offset + 8 * it as i32).then_some(limbs[index + it])
            };
            self.store(self.stack, offset, std::array::from_fn(moved));
        }
        let address = self.record_exit(resume(self.top.growth() as i16), VirtualStack::default());
        self.cursor.ins().jump(self.epilogue, &[address.into()]);
    }

    /// Ends the superblock after an instruction that always ends the frame.
    pub fn end_frame(&mut self) {
        let null = self.number(0);
        self.cursor.ins().jump(self.epilogue, &[null.into()]);
    }
}

fn temporaries_of(word: &WordInfo) -> u128 {
    word.limbs.iter().fold(0, |used, limb| match limb {
        Limb::Frame(offset @ FIRST_TEMPORARY..) => used | 1 << ((offset - FIRST_TEMPORARY) / 32),
        _ => used,
    })
}
