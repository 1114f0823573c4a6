//! 256-bit arithmetic on limbs. Known limbs and known widths cost no instructions.

use alloy_primitives::U256;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::{I64, I128};
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, Value};
use revm::bytecode::opcode as op;

use super::emitter::Emitter;
use super::word::Limb::{Known, Live};
use super::word::{Limb, Word, WordInfo, ZERO};

const ONES: Limb = Known(u64::MAX);

impl Emitter<'_> {
    /// `AND`, `OR` or `XOR` of two limbs.
    pub fn combine(&mut self, opcode: u8, a: Limb, b: Limb) -> Limb {
        match (opcode, a, b) {
            (op::AND, Known(a), Known(b)) => Known(a & b),
            (op::OR, Known(a), Known(b)) => Known(a | b),
            (_, Known(a), Known(b)) => Known(a ^ b),
            (_, Known(_), _) => self.combine(opcode, b, a),
            (op::AND, _, ZERO) | (op::OR, _, ONES) => b,
            (op::AND, _, ONES) | (op::OR | op::XOR, _, ZERO) => a,
            (op::XOR, ..) if a == b => ZERO,
            _ if a == b => a,
            _ => {
                let (a, b) = (self.load(a), self.load(b));
                Live(match opcode {
                    op::AND => self.cursor.ins().band(a, b),
                    op::OR => self.cursor.ins().bor(a, b),
                    _ => self.cursor.ins().bxor(a, b),
                })
            }
        }
    }

    /// A limb that is zero only if all of `limbs` are.
    pub fn any(&mut self, limbs: &[Limb]) -> Limb {
        limbs.iter().fold(ZERO, |any, &limb| self.combine(op::OR, any, limb))
    }

    pub fn bitwise(&mut self, opcode: u8, a: &Word, b: &Word) -> Word {
        let covers = |mask: &Word, word: &Word| {
            mask.constant().is_some_and(|mask| mask.trailing_ones() >= word.bits)
        };
        match opcode {
            op::AND if covers(a, b) => return b.clone(),
            op::AND if covers(b, a) => return a.clone(),
            _ => {}
        }
        let limbs = std::array::from_fn(|it| self.combine(opcode, a.limbs[it], b.limbs[it]));
        let bits = if opcode == op::AND { a.bits.min(b.bits) } else { a.bits.max(b.bits) };
        WordInfo::new(limbs, bits)
    }

    /// Shifts a limb left, or right if `by` is negative.
    pub fn shift_limb(&mut self, limb: Limb, by: i64) -> Limb {
        match (limb, by) {
            (_, 0) => limb,
            (_, ..=-64 | 64..) => ZERO,
            (Known(limb), 1..) => Known(limb << by),
            (Known(limb), _) => Known(limb >> -by),
            _ => {
                let value = self.load(limb);
                let ins = self.cursor.ins();
                Live(if by > 0 { ins.ishl_imm_u(value, by) } else { ins.ushr_imm_u(value, -by) })
            }
        }
    }

    /// Shifts a word left, or right if `by` is negative.
    pub fn shift(&mut self, word: &Word, by: i64) -> Word {
        let bits = (word.bits as i64 + by).clamp(0, 256) as usize;
        let mut limbs = [ZERO; 4];
        for (to, limb) in limbs.iter_mut().enumerate().take(bits.div_ceil(64)) {
            for from in 0..word.width() {
                let part = self.shift_limb(word.limbs[from], by + 64 * (from as i64 - to as i64));
                *limb = self.combine(op::OR, *limb, part);
            }
        }
        WordInfo::new(limbs, bits)
    }

    fn pair(&mut self, limbs: &[Limb]) -> Value {
        let (low, high) = (self.load(limbs[0]), self.load(limbs[1]));
        self.cursor.ins().iconcat(low, high)
    }

    fn split(&mut self, pair: Value) -> [Limb; 2] {
        let (low, high) = self.cursor.ins().isplit(pair);
        [Live(low), Live(high)]
    }

    pub fn add(&mut self, a: &Word, b: &Word) -> Word {
        let bits = a.bits.max(b.bits) + 1;
        if a.bits == 0 || b.bits == 0 {
            return if a.bits == 0 { b.clone() } else { a.clone() };
        }
        if bits <= 64 {
            let (a, b) = (self.load(a.limbs[0]), self.load(b.limbs[0]));
            return WordInfo::small(Live(self.cursor.ins().iadd(a, b)), bits);
        }
        let (a_low, b_low) = (self.pair(&a.limbs), self.pair(&b.limbs));
        let (low, carry) = self.cursor.ins().uadd_overflow(a_low, b_low);
        let ([first, second], mut high) = (self.split(low), [ZERO; 2]);
        if bits > 128 {
            let mut sum = self.cursor.ins().uextend(I128, carry);
            for word in [a, b].into_iter().filter(|word| word.bits > 128) {
                let upper = self.pair(&word.limbs[2..]);
                sum = self.cursor.ins().iadd(upper, sum);
            }
            high = self.split(sum);
        }
        WordInfo::new([first, second, high[0], high[1]], bits)
    }

    pub fn subtract(&mut self, a: &Word, b: &Word) -> Word {
        if let Some(b) = b.constant() {
            return self.add(a, &WordInfo::known(b.wrapping_neg()));
        }
        let (a_low, b_low) = (self.pair(&a.limbs), self.pair(&b.limbs));
        let (low, borrow) = self.cursor.ins().usub_overflow(a_low, b_low);
        let (borrow, a_high) = (self.cursor.ins().uextend(I128, borrow), self.pair(&a.limbs[2..]));
        let mut high = self.cursor.ins().isub(a_high, borrow);
        if b.bits > 128 {
            let b_high = self.pair(&b.limbs[2..]);
            high = self.cursor.ins().isub(high, b_high);
        }
        let (low, high) = (self.split(low), self.split(high));
        WordInfo::new([low[0], low[1], high[0], high[1]], 256)
    }

    /// The product, unless a call to a helper would be shorter.
    pub fn multiply(&mut self, a: &Word, b: &Word) -> Option<Word> {
        for (a, b) in [(a, b), (b, a)] {
            if let Some(factor) = a.constant().filter(|it| it.is_power_of_two()) {
                return Some(self.shift(b, factor.trailing_zeros() as i64));
            }
        }
        if a.width().max(b.width()) > 1 {
            return None;
        }
        let (bits, a, b) = (a.bits + b.bits, self.load(a.limbs[0]), self.load(b.limbs[0]));
        let (low, high) = (self.cursor.ins().imul(a, b), self.cursor.ins().umulhi(a, b));
        Some(WordInfo::new([Live(low), Live(high), ZERO, ZERO], bits))
    }

    /// `SIGNEXTEND` of the lowest `bytes` bytes.
    pub fn extend_sign(&mut self, word: &Word, bytes: usize) -> Word {
        if word.bits < 8 * bytes || bytes >= 32 {
            return word.clone();
        }
        let (index, spare) = ((bytes - 1) / 8, (64 - 8 * bytes as i64).rem_euclid(64));
        let raised = self.shift_limb(word.limbs[index], spare);
        let (raised, mut limbs) = (self.load(raised), word.limbs);
        limbs[index] = Live(self.cursor.ins().sshr_imm_u(raised, spare));
        limbs[index + 1..].fill(Live(self.cursor.ins().sshr_imm_u(raised, 63)));
        WordInfo::new(limbs, 256)
    }

    fn flag(&mut self, condition: IntCC, a: Value, b: Value) -> Word {
        let holds = self.cursor.ins().icmp(condition, a, b);
        WordInfo::small(Live(self.cursor.ins().uextend(I64, holds)), 1)
    }

    /// The comparison that `word` is the result of, if [`Self::flag`] made the word.
    fn comparison_of(&self, word: &Word) -> Option<(IntCC, [Value; 2])> {
        let dfg = &self.cursor.func.dfg;
        let source = |value| dfg.value_def(value).inst().map(|inst| dfg.insts[inst]);
        if let [Live(flag), ZERO, ZERO, ZERO] = word.limbs
            && let InstructionData::Unary { opcode: Opcode::Uextend, arg } = source(flag)?
            && let InstructionData::IntCompare { cond, args, .. } = source(arg)?
        {
            return Some((cond, args));
        }
        None
    }

    pub fn is_zero(&mut self, word: &Word) -> Word {
        if let Some((condition, [a, b])) = self.comparison_of(word) {
            return self.flag(condition.complement(), a, b);
        }
        match self.any(&word.limbs) {
            Known(any) => WordInfo::known(U256::from(any == 0)),
            any => {
                let (any, zero) = (self.load(any), self.number(0));
                self.flag(IntCC::Equal, any, zero)
            }
        }
    }

    pub fn equal(&mut self, a: &Word, b: &Word) -> Word {
        if a.width().max(b.width()) == 1 && a.limbs != b.limbs {
            let (a, b) = (self.load(a.limbs[0]), self.load(b.limbs[0]));
            return self.flag(IntCC::Equal, a, b);
        }
        let difference = self.bitwise(op::XOR, a, b);
        self.is_zero(&difference)
    }

    pub fn less(&mut self, a: &Word, b: &Word) -> Word {
        let beyond = |word: &Word, bound: &Word| {
            bound.constant().is_some_and(|bound| bound >= (U256::MAX >> (256 - word.bits)))
        };
        if beyond(b, a) || b.bits == 0 {
            return WordInfo::known(U256::ZERO);
        }
        let (mut a_limbs, mut b_limbs) = (a.limbs, b.limbs);
        let (shared, mut width) = (a.width().min(b.width()), a.width().max(b.width()));
        if width > shared + 1 {
            // Above the narrower word, all that matters is whether the wider word has any bit set.
            (a_limbs[shared], b_limbs[shared]) =
                (self.any(&a.limbs[shared..]), self.any(&b.limbs[shared..]));
            width = shared + 1;
        }
        let (x, y) = match width {
            1 => (self.load(a_limbs[0]), self.load(b_limbs[0])),
            _ => (self.pair(&a_limbs), self.pair(&b_limbs)),
        };
        let mut less = self.flag(IntCC::UnsignedLessThan, x, y);
        for index in 2..width {
            let x = self.pair(&[ZERO, a_limbs[index]]);
            let y = self.pair(&[less.limbs[0], b_limbs[index]]);
            less = self.flag(IntCC::UnsignedLessThan, x, y);
        }
        less
    }

    pub fn signed_less(&mut self, a: &Word, b: &Word) -> Word {
        if a.bits.max(b.bits) < 256 {
            return self.less(a, b);
        }
        let sign = WordInfo::known(U256::ONE << 255);
        let (a, b) = (self.bitwise(op::XOR, a, &sign), self.bitwise(op::XOR, b, &sign));
        self.less(&a, &b)
    }
}
