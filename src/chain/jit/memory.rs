//! Memory and calldata access, and the guards that keep offsets in one limb. A guard that fails
//! takes a side exit before the instruction, which revm then runs.

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, Value};

use super::emitter::{Emitter, FLAGS};
use super::runtime::frame::{JitFrame, MEMORY_RESERVE};
use super::side_exit::Resume;
use super::word::Limb::{Known, Live};
use super::word::{Limb, Word, WordInfo};

/// No frame that runs native code has more memory or calldata than this many bits address.
pub(super) const OFFSET_BITS: usize = 32;
/// Where Solidity keeps its free memory pointer.
pub(super) const FREE_POINTER: usize = 0x40;

impl Emitter<'_> {
    /// Guards that a word of the stack has at most `OFFSET_BITS`, and records that width.
    pub fn narrow(&mut self, depth: usize, exit: Block) {
        let word = self.top.peek(depth);
        if word.bits > OFFSET_BITS {
            let mut excess = word.limbs;
            excess[0] = self.shift_limb(excess[0], -(OFFSET_BITS as i64));
            let excess = self.any(&excess);
            let excess = self.load(excess);
            self.exit_if(excess, exit);
            self.top.refine(&word, &WordInfo::small(word.limbs[0], OFFSET_BITS));
        }
    }

    /// Narrows each of the two top words that is marked, unless it fits a limb or is a constant.
    pub fn narrow_marked(&mut self, marks: [bool; 2]) {
        for depth in (0..2).filter(|&depth| marks[depth]) {
            let word = self.top.peek(depth);
            if word.bits >= 64 && word.constant().is_none() {
                let exit = self.exit(Resume::Slow);
                self.narrow(depth, exit);
            }
        }
    }

    /// Guards that `len` bytes from the offset in the top word end within the limit in a `field` of
    /// the frame. Returns the start and the end.
    fn check_range(&mut self, len: u64, field: usize) -> (Value, Value) {
        let offset = self.top.peek(0);
        let exit = self.exit(Resume::Slow);
        if offset.bits >= 64 {
            self.narrow(0, exit);
        }
        let start = self.load(offset.limbs[0]);
        let end = self.cursor.ins().iadd_imm_u(start, len as i64);
        let limit = self.load(Limb::Frame(field as i32));
        let beyond = self.cursor.ins().icmp(IntCC::UnsignedGreaterThan, end, limit);
        self.exit_if(beyond, exit);
        (start, end)
    }

    /// Takes `len` bytes of memory into use at the offset in the top word. Returns that offset.
    pub fn use_memory(&mut self, len: u64) -> Value {
        let offset = self.top.peek(0);
        if let Some(start) = offset.small_constant().filter(|&it| it <= MEMORY_RESERVE - 64) {
            self.deferred.high = self.deferred.high.max(start as u16 + len as u16);
        } else if offset.reach < len {
            let (start, end) = self.check_range(len, offset_of!(JitFrame, window));
            let high = self.load(Limb::Frame(offset_of!(JitFrame, high) as i32));
            let high = self.cursor.ins().umax(high, end);
            self.cursor.ins().store(FLAGS, high, self.frame, offset_of!(JitFrame, high) as i32);
            let checked = self.top.peek(0);
            let bits = checked.bits.min(OFFSET_BITS);
            self.top.refine(&checked, &Arc::new(WordInfo { bits, reach: len, ..*checked }));
            return start;
        }
        self.load(offset.limbs[0])
    }

    fn memory_address(&mut self, len: u64) -> Value {
        let (offset, memory) = (self.use_memory(len), self.field(offset_of!(JitFrame, memory)));
        self.cursor.ins().iadd(memory, offset)
    }

    fn load_big_endian(&mut self, address: Value) -> Word {
        let limbs = [24, 16, 8, 0].map(|offset| {
            let limb = self.cursor.ins().load(I64, FLAGS, address, offset);
            Live(self.cursor.ins().bswap(limb))
        });
        WordInfo::new(limbs, 256)
    }

    /// `MLOAD`. The free memory pointer is guarded to be small, as offsets are computed from it.
    pub fn load_memory(&mut self) -> Word {
        if self.top.peek(0).small_constant() != Some(FREE_POINTER) {
            let address = self.memory_address(32);
            return self.load_big_endian(address);
        }
        let exit = self.exit(Resume::Slow);
        let address = self.memory_address(32);
        let mut excess = self.cursor.ins().uload32(FLAGS, address, 24);
        for offset in [0, 8, 16] {
            let limb = self.cursor.ins().load(I64, FLAGS, address, offset);
            excess = self.cursor.ins().bor(excess, limb);
        }
        self.exit_if(excess, exit);
        let pointer = self.cursor.ins().load(I32, FLAGS, address, 28);
        let pointer = self.cursor.ins().bswap(pointer);
        WordInfo::small(Live(self.cursor.ins().uextend(I64, pointer)), OFFSET_BITS)
    }

    pub fn store_memory(&mut self) {
        let word = self.top.peek(1);
        let address = self.memory_address(32);
        let bytes = [3, 2, 1, 0].map(|index| match word.limbs[index] {
            Known(limb) => Some(Known(limb.swap_bytes())),
            limb => {
                let limb = self.load(limb);
                Some(Live(self.cursor.ins().bswap(limb)))
            }
        });
        self.store(address, 0, bytes);
    }

    pub fn store_byte(&mut self) {
        let address = self.memory_address(1);
        let byte = self.load(self.top.peek(1).limbs[0]);
        self.cursor.ins().istore8(FLAGS, byte, address, 0);
    }

    pub fn load_calldata(&mut self) -> Word {
        if self.top.peek(0).bits == 0 {
            return WordInfo::stored(Limb::Frame, offset_of!(JitFrame, first_calldata) as i32, 256);
        }
        let (start, _) = self.check_range(32, offset_of!(JitFrame, calldata_len));
        let calldata = self.field(offset_of!(JitFrame, calldata));
        let address = self.cursor.ins().iadd(calldata, start);
        self.load_big_endian(address)
    }

    /// The difference of two offsets or lengths, with a guard that it is not negative.
    pub fn subtract_small(&mut self, a: &Word, b: &Word) -> Word {
        let exit = self.exit(Resume::Slow);
        let (bits, a, b) = (a.bits, self.load(a.limbs[0]), self.load(b.limbs[0]));
        let negative = self.cursor.ins().icmp(IntCC::UnsignedLessThan, a, b);
        self.exit_if(negative, exit);
        WordInfo::small(Live(self.cursor.ins().isub(a, b)), bits)
    }
}
