//! Writes one trace's instructions, and keeps track of where each word is.

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64, I64X2};
use cranelift_codegen::ir::{
    AbiParam, Block, Function, Inst, InstBuilder, MemFlagsData, Signature, Value,
};

use super::helpers;
use super::native::{MAX_SITES, Native, TEMPORARIES};
use super::point::{Compared, Link, Next, Point, Progress};
use super::word::{Facts, Limb, Top, Word, ZERO};
use crate::chain::exec::instructions::relation_of;

/// Nothing that a trace touches can fault.
pub(super) const FLAGS: MemFlagsData = MemFlagsData::new().with_notrap();
const FIRST_TEMPORARY: i32 = offset_of!(Native, temporaries) as i32;

/// A point whose address `inst` is to load.
struct Draft {
    inst: Inst,
    next: Next,
    progress: Progress,
    first_compared: u32,
    top: Top,
}

pub(super) struct Emitter<'a> {
    pub cursor: FuncCursor<'a>,
    pub frame: Value,
    /// The top of the real stack. Operands for Rust go above it.
    pub stack: Value,
    pub top: Top,
    pub progress: Progress,
    comparisons: Vec<Compared>,
    constants: Vec<u64>,
    /// The temporaries that comparisons need until the next report.
    pinned: u128,
    drafts: Vec<Draft>,
    epilogue: Block,
    /// Is to load the height of stack that the trace needs.
    needed_height: Inst,
    /// The fields of the frame that were loaded since the last call.
    fields: Vec<(usize, Value)>,
}

impl<'a> Emitter<'a> {
    pub fn new(function: &'a mut Function, top: Top) -> Self {
        function.signature.params = vec![AbiParam::new(I64); 3];
        function.signature.returns = vec![AbiParam::new(I64)];
        let [entry, body, epilogue] = [(); 3].map(|()| function.dfg.make_block());
        let [frame, stack, height] = [(); 3].map(|()| function.dfg.append_block_param(entry, I64));
        let point = function.dfg.append_block_param(epilogue, I64);
        let mut cursor = FuncCursor::new(function);
        cursor.insert_block(entry);
        let (needed, null) = (cursor.ins().iconst(I64, 0), cursor.ins().iconst(I64, 0));
        let low = cursor.ins().icmp(IntCC::UnsignedLessThan, height, needed);
        cursor.ins().brif(low, epilogue, &[null.into()], body, &[]);
        cursor.insert_block(epilogue);
        cursor.ins().return_(&[point]);
        cursor.insert_block(body);
        Self {
            needed_height: cursor.func.dfg.value_def(needed).unwrap_inst(),
            cursor,
            frame,
            stack,
            top,
            progress: Progress::default(),
            constants: Vec::new(),
            comparisons: Vec::new(),
            pinned: 0,
            drafts: Vec::new(),
            epilogue,
            fields: Vec::new(),
        }
    }

    /// Returns the points, whose addresses are now in the code.
    pub fn finish(self) -> Box<[Point]> {
        let (comparisons, constants) = (Arc::from(self.comparisons), Arc::from(self.constants));
        let insts = Vec::from_iter(self.drafts.iter().map(|draft| draft.inst));
        let points = Box::from_iter(self.drafts.into_iter().map(|draft| {
            let Draft { next, progress, first_compared, top, .. } = draft;
            let (comparisons, constants) = (Arc::clone(&comparisons), Arc::clone(&constants));
            Point {
                link: Link::default(),
                progress,
                next,
                first_compared,
                comparisons,
                constants,
                top,
            }
        }));
        let function = self.cursor.func;
        for (inst, point) in insts.into_iter().zip(&points) {
            function
                .replace(inst)
                .iconst(I64, std::ptr::from_ref(point).expose_provenance() as i64);
        }
        function.replace(self.needed_height).iconst(I64, self.top.covered as i64);
        points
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

    /// Whether any instruction can be sure to find the temporaries that it needs.
    pub fn has_room(&self) -> bool {
        let live = self.top.words.iter().filter(|word| word.is_live()).count();
        self.used_temporaries().count_ones() as usize + live + 4 < TEMPORARIES
            && 8 * (self.constants.len() + 8) < i16::MAX as usize
            && usize::from(self.progress.edges.max(self.progress.comparisons)) < MAX_SITES
    }

    /// A temporary that is free until the stack changes, and its offset in the frame.
    pub fn temporary(&self) -> (u64, i32) {
        let index = self.used_temporaries().trailing_ones();
        assert!((index as usize) < TEMPORARIES);
        (index.into(), FIRST_TEMPORARY + 32 * index as i32)
    }

    /// Moves a word of the stack out of the registers.
    fn settle_word(&mut self, word: &Word) {
        if !word.is_live() {
            return;
        }
        let (_, offset) = self.temporary();
        let live = word.limbs.map(|limb| matches!(limb, Limb::Live(_)).then_some(limb));
        self.store(self.frame, offset, live);
        let home = |index: usize| Limb::Frame(offset + 8 * index as i32);
        let limbs = std::array::from_fn(|it| live[it].map_or(word.limbs[it], |_| home(it)));
        self.top.refine(word, &Arc::new(Facts { limbs, ..**word }));
    }

    pub fn settle(&mut self) {
        for depth in 0..self.top.words.len() {
            self.settle_word(&self.top.peek(depth));
        }
    }

    /// Lists a site's number in the frame.
    fn list(&mut self, list: usize, index: u8, number: u32) {
        let number = self.cursor.ins().iconst(I32, i64::from(number));
        self.cursor.ins().store(FLAGS, number, self.frame, list as i32 + 4 * i32::from(index));
    }

    pub fn pass_edge(&mut self, edge: u32) {
        self.list(offset_of!(Native, edges), self.progress.edges, edge);
        self.progress.edges += 1;
        self.progress.last_branch = self.progress.pc;
    }

    /// Notes that the two top words are compared.
    pub fn pass_comparison(&mut self, number: u32, opcode: u8) {
        (0..2).for_each(|depth| self.settle_word(&self.top.peek(depth)));
        let (relation, swapped) = relation_of(opcode);
        let sides = [self.top.peek(swapped.into()), self.top.peek((!swapped).into())];
        self.pinned |= temporaries_of(&sides[0]) | temporaries_of(&sides[1]);
        let places = std::array::from_fn(|index| match sides[index / 4].limbs[index % 4] {
            Limb::Stack(offset) => offset as i16 + Compared::ON_STACK,
            Limb::Frame(offset) => offset as i16 + Compared::IN_FRAME,
            Limb::Known(limb) => {
                let found = self.constants.iter().position(|&it| it == limb);
                let index = found.unwrap_or(self.constants.len());
                self.constants.extend(found.is_none().then_some(limb));
                8 * index as i16 + Compared::CONSTANT
            }
            Limb::Live(_) => unreachable!("both sides are settled"),
        });
        self.comparisons.push(Compared { relation, places });
        self.list(offset_of!(Native, comparisons), self.progress.comparisons, number);
        self.progress.comparisons += 1;
    }

    fn first_unreported(&self) -> usize {
        self.comparisons.len() - usize::from(self.progress.comparisons)
    }

    /// The address of a point at the present instruction.
    fn point(&mut self, next: Next, top: Top) -> Value {
        let address = self.number(0);
        let inst = self.cursor.func.dfg.value_def(address).unwrap_inst();
        let first_compared = self.first_unreported() as u32;
        self.drafts.push(Draft { inst, next, progress: self.progress, first_compared, top });
        address
    }

    /// Hands the progress so far to a helper.
    pub fn report(&mut self, helper: helpers::Reporter) -> Value {
        self.settle();
        let point = self.point(Next::Side, Top::default());
        let [low, high] = self.progress.pack().map(|half| self.number(half));
        (self.progress, self.pinned) =
            (Progress { pc: self.progress.pc, ..Progress::default() }, 0);
        self.call(helper as _, &[self.frame, point, low, high])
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

    /// The address of a word of the stack, which is copied above the stack if it is not in one piece.
    pub fn operand(&mut self, depth: usize) -> Value {
        let limbs = self.top.peek(depth).limbs;
        let whole = |place, offset| Facts::stored(place, offset, 256).limbs == limbs;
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

    /// A way out to the present instruction, with the present stack.
    pub fn exit(&mut self, next: Next) -> Block {
        self.settle();
        let (main, exit) = (self.cursor.position(), self.cursor.func.dfg.make_block());
        self.cursor.func.layout.append_block(exit);
        self.cursor.func.layout.set_cold(exit);
        self.cursor.goto_bottom(exit);
        let point = self.point(next, self.top.clone());
        self.cursor.ins().jump(self.epilogue, &[point.into()]);
        self.cursor.set_position(main);
        exit
    }

    /// Takes a way out unless `value` is zero.
    pub fn leave_if(&mut self, value: Value, exit: Block) {
        let onward = self.cursor.func.dfg.make_block();
        self.cursor.ins().brif(value, exit, &[], onward, &[]);
        self.cursor.insert_block(onward);
    }

    /// Ends the trace with every word in its place on the real stack.
    pub fn end(&mut self, next: fn(i16) -> Next) {
        let first = -32 * self.top.covered as i32;
        let misplaced = |top: &Top, offset: i32| {
            let index = (offset - first) as usize / 8;
            top.words.get(index / 4).is_some_and(|it| it.limbs[index % 4] != Limb::Stack(offset))
        };
        let doomed =
            |&place: &i16| place & 3 == Compared::ON_STACK && misplaced(&self.top, place.into());
        if self.comparisons[self.first_unreported()..].iter().any(|it| it.places.iter().any(doomed))
        {
            self.report(helpers::report);
        }
        // A limb is read just before its place is written, unless it has been moved by then.
        let mut limbs = Vec::from_iter(self.top.words.iter().flat_map(|word| word.limbs));
        for index in (0..limbs.len()).step_by(4) {
            let offset = first + 8 * index as i32;
            for at in (offset..offset + 32).step_by(8) {
                if misplaced(&self.top, at) && limbs[index..].contains(&Limb::Stack(at)) {
                    let saved = Limb::Live(self.load(Limb::Stack(at)));
                    limbs
                        .iter_mut()
                        .filter(|it| **it == Limb::Stack(at))
                        .for_each(|it| *it = saved);
                }
            }
            let moved = |it: usize| {
                misplaced(&self.top, offset + 8 * it as i32).then_some(limbs[index + it])
            };
            self.store(self.stack, offset, std::array::from_fn(moved));
        }
        let point = self.point(next(self.top.growth() as i16), Top::default());
        self.cursor.ins().jump(self.epilogue, &[point.into()]);
    }

    /// Ends the trace after an instruction that always ends the frame.
    pub fn end_frame(&mut self) {
        let null = self.number(0);
        self.cursor.ins().jump(self.epilogue, &[null.into()]);
    }
}

fn temporaries_of(word: &Facts) -> u128 {
    word.limbs.iter().fold(0, |used, limb| match limb {
        Limb::Frame(offset @ FIRST_TEMPORARY..) => used | 1 << ((offset - FIRST_TEMPORARY) / 32),
        _ => used,
    })
}
