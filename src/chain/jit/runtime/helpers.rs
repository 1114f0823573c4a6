//! The Rust functions that superblocks call. Each one that can panic does its work in
//! [`JitFrame::guarded`]; the arithmetic is defined for all operands.

use std::mem::MaybeUninit;

use alloy_primitives::U256;
use revm::interpreter::InstructionResult;

use super::frame::JitFrame;
use crate::chain::jit::side_exit::{Deferred, SideExit};
use crate::chain::state::CellId;

/// A word that native code has just written limb by limb.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Operand<'a>(&'a [u64; 4]);

impl Operand<'_> {
    /// The reads are volatile so that they are not merged: one wide load of four fresh stores
    /// would stall the processor.
    #[inline(always)]
    fn get(self) -> U256 {
        // SAFETY: The pointer comes from a reference.
        let limb = |index| unsafe { std::ptr::read_volatile(&self.0[index]) };
        U256::from_limbs([limb(0), limb(1), limb(2), limb(3)])
    }
}

/// A temporary that no operand shares.
type Out<'a> = &'a mut MaybeUninit<U256>;

pub type BinaryHelper = extern "C" fn(Out<'_>, Operand, Operand);

pub extern "C" fn multiply(out: Out<'_>, a: Operand, b: Operand) {
    out.write(a.get().wrapping_mul(b.get()));
}

pub extern "C" fn divide(out: Out<'_>, a: Operand, b: Operand) {
    out.write(div_rem(a.get(), b.get()).0);
}

pub extern "C" fn modulo(out: Out<'_>, a: Operand, b: Operand) {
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

pub extern "C" fn multiply_modulo(out: Out<'_>, a: Operand, b: Operand, modulus: Operand) {
    out.write(a.get().mul_mod(b.get(), modulus.get()));
}

pub extern "C" fn shift_left(out: Out<'_>, by: Operand, word: Operand) {
    out.write(word.get().wrapping_shl(by.get().saturating_to::<usize>().min(256)));
}

pub extern "C" fn shift_right(out: Out<'_>, by: Operand, word: Operand) {
    out.write(word.get().wrapping_shr(by.get().saturating_to::<usize>().min(256)));
}

impl JitFrame<'_> {
    /// Writes the word that `fetch` gives to a temporary. After a panic the superblock gets a zero,
    /// and goes on to its next step or side exit.
    #[inline(always)]
    fn fetch_into(&mut self, temporary: usize, fetch: impl FnOnce(&mut Self) -> U256) {
        let value = self.guarded(fetch).unwrap_or_default();
        self.temporaries[temporary].write(value);
    }
}

/// `SLOAD`. The arguments are pointers, since the key may lie in the frame.
///
/// # Safety
/// `frame` must be the calling superblock's, and `key` must point to a whole word.
pub unsafe extern "C" fn load_storage(frame: *mut JitFrame<'_>, out: usize, key: *const [u64; 4]) {
    // SAFETY: The caller's promise. The key is read before the frame is borrowed.
    let (key, frame) = unsafe { (Operand(&*key).get(), &mut *frame) };
    frame.fetch_into(out, |frame| {
        let Ok((cell, is_cold)) = frame.machine.load_slot(key) else {
            frame.ended = Some(InstructionResult::FatalExternalError);
            return U256::ZERO;
        };
        // EIP-2929: the static cost covers only a warm slot.
        if is_cold {
            frame.charge(frame.machine.gas_params.cold_storage_additional_cost());
            if frame.machine.nears_access_limit() {
                frame.floor = u64::MAX;
            }
        }
        frame.machine.store.peek(cell)
    });
}

pub extern "C" fn load_cell(frame: &mut JitFrame<'_>, out: usize, cell: usize) {
    frame.fetch_into(out, |frame| frame.machine.store.read(CellId(cell as u32)));
}

pub extern "C" fn read_switch(frame: &mut JitFrame<'_>, out: usize, switch: usize) {
    frame.fetch_into(out, |frame| frame.machine.read_switch(switch));
}

/// `KECCAK256` of `WORDS` words of memory.
///
/// # Safety
/// The words at offset `at` must lie within the frame's window.
pub unsafe extern "C" fn hash<const WORDS: usize>(frame: &mut JitFrame<'_>, out: usize, at: usize) {
    let start = frame.memory.wrapping_add(at).cast::<u64>();
    let input: [[u64; 4]; WORDS] = std::array::from_fn(|word| {
        // SAFETY: The caller's promise.
        [0, 1, 2, 3].map(|limb| unsafe { start.add(4 * word + limb).read_unaligned() })
    });
    frame.fetch_into(out, |frame| {
        if frame.machine.cheats.recording {
            let bytes = input.map(|word| word.map(u64::to_ne_bytes));
            frame.machine.record_hash(bytes.as_flattened().as_flattened());
        }
        frame.machine.keccak_cache.hash_words(input)
    });
}

/// Takes a side exit and its packed [`Deferred`]. Returns whether the superblock must stop.
pub type FlushHelper = unsafe extern "C" fn(&mut JitFrame<'_>, &SideExit, u64, u64) -> u64;

/// # Safety
/// As for [`JitFrame::flush`].
pub unsafe extern "C" fn flush(frame: &mut JitFrame<'_>, exit: &SideExit, a: u64, b: u64) -> u64 {
    // SAFETY: The caller's promise.
    frame.guarded(|frame| unsafe { frame.flush(exit, Deferred::unpack(a, b)) });
    0
}

/// # Safety
/// As for [`JitFrame::step`].
pub unsafe extern "C" fn step(frame: &mut JitFrame<'_>, exit: &SideExit, a: u64, b: u64) -> u64 {
    // SAFETY: The caller's promise.
    let stops = frame.guarded(|frame| unsafe { frame.step(exit, Deferred::unpack(a, b)) });
    stops.unwrap_or(true).into()
}
