//! The Rust functions that traces call. Each one that can panic does its work in
//! [`Native::guarded`]; the arithmetic is defined for all operands.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use alloy_primitives::U256;
use revm::interpreter::InstructionResult;

use super::native::Native;
use super::point::{Point, Progress};
use crate::chain::state::store::CellId;

/// A word that native code has just written. One wide load of its limbs would stall the processor.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct Operand(*const u64);

impl Operand {
    #[inline(always)]
    fn get(self) -> U256 {
        // SAFETY: Only traces make operands, from the address of a whole word.
        let limb = |index| unsafe { self.0.add(index).read_volatile() };
        U256::from_limbs([limb(0), limb(1), limb(2), limb(3)])
    }
}

/// A temporary that no operand shares.
type Out<'a> = &'a mut MaybeUninit<U256>;

pub(super) type Binary = extern "C" fn(Out<'_>, Operand, Operand);

pub(super) extern "C" fn multiply(out: Out<'_>, a: Operand, b: Operand) {
    out.write(a.get().wrapping_mul(b.get()));
}

pub(super) extern "C" fn divide(out: Out<'_>, a: Operand, b: Operand) {
    out.write(div_rem(a.get(), b.get()).0);
}

pub(super) extern "C" fn modulo(out: Out<'_>, a: Operand, b: Operand) {
    out.write(div_rem(a.get(), b.get()).1);
}

#[inline(always)]
fn div_rem(a: U256, b: U256) -> (U256, U256) {
    match (*a.as_limbs(), *b.as_limbs()) {
        (_, [0, 0, 0, 0]) => (U256::ZERO, U256::ZERO),
        ([a, 0, 0, 0], [b, 0, 0, 0]) => (U256::from(a / b), U256::from(a % b)),
        ([_, _, 0, 0], [_, _, 0, 0]) => {
            let (a, b) = (a.wrapping_to::<u128>(), b.wrapping_to::<u128>());
            (U256::from(a / b), U256::from(a % b))
        }
        _ => a.div_rem(b),
    }
}

pub(super) extern "C" fn multiply_modulo(out: Out<'_>, a: Operand, b: Operand, modulus: Operand) {
    out.write(a.get().mul_mod(b.get(), modulus.get()));
}

pub(super) extern "C" fn shift_left(out: Out<'_>, by: Operand, word: Operand) {
    out.write(word.get().wrapping_shl(by.get().saturating_to::<usize>().min(256)));
}

pub(super) extern "C" fn shift_right(out: Out<'_>, by: Operand, word: Operand) {
    out.write(word.get().wrapping_shr(by.get().saturating_to::<usize>().min(256)));
}

impl Native<'_> {
    /// Writes the word that `fetch` gives to a temporary. After a panic the trace gets a zero, and
    /// goes on to its next step or way out.
    #[inline(always)]
    fn fetch_into(&mut self, temporary: usize, fetch: impl FnOnce(&mut Self) -> U256) {
        let value = self.guarded(fetch).unwrap_or_default();
        // SAFETY: `Emitter::temporary` has checked that the number is in bounds.
        unsafe { self.temporaries.as_mut_ptr().cast::<U256>().add(temporary).write(value) };
    }
}

/// The frame is borrowed only once the key has been read, since that may lie in it.
pub(super) extern "C" fn load_storage(native: *mut Native<'_>, out: usize, key: Operand) {
    let key = key.get();
    // SAFETY: A trace passes on the frame that it was given.
    let native = unsafe { &mut *native };
    native.fetch_into(out, |native| {
        let Ok((cell, is_cold)) = native.machine.load_slot(key) else {
            native.ended = Some(InstructionResult::FatalExternalError);
            return U256::ZERO;
        };
        if is_cold {
            native.charge(native.machine.gas_params.cold_storage_additional_cost());
            if native.machine.nears_access_limit() {
                native.floor = u64::MAX;
            }
        }
        native.machine.store.peek(cell)
    });
}

pub(super) extern "C" fn load_cell(native: &mut Native<'_>, out: usize, cell: usize) {
    native.fetch_into(out, |native| native.machine.store.read(CellId(cell as u32)));
}

/// Hashes `WORDS` words of memory, whose bounds the trace has checked.
pub(super) extern "C" fn hash<const WORDS: usize>(native: &mut Native<'_>, out: usize, at: usize) {
    let start = native.memory.wrapping_add(at).cast::<u64>();
    let input: [[u64; 4]; WORDS] = std::array::from_fn(|word| {
        // SAFETY: The words lie within the window.
        [0, 1, 2, 3].map(|limb| unsafe { start.add(4 * word + limb).read_unaligned() })
    });
    native.fetch_into(out, |native| {
        if native.machine.cheats.recording {
            let bytes = input.map(|word| word.map(u64::to_ne_bytes));
            native.machine.record_hash(bytes.as_flattened().as_flattened());
        }
        native.machine.keccak_cache.hash_words(input)
    });
}

/// Takes a point and its packed progress. Returns whether the trace must stop.
pub(super) type Reporter = extern "C" fn(&mut Native<'_>, &Point, u64, u64) -> u64;

pub(super) extern "C" fn report(
    native: &mut Native<'_>,
    point: &Point,
    low: u64,
    high: u64,
) -> u64 {
    native.guarded(|native| native.report(point, Progress::unpack(low, high)));
    0
}

pub(super) extern "C" fn step(native: &mut Native<'_>, point: &Point, low: u64, high: u64) -> u64 {
    native.guarded(|native| native.step(point, Progress::unpack(low, high))).unwrap_or(true).into()
}
