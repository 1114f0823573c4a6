//! The switches that choose among the mutants of one build.
//!
//! Instrumented code reads a switch with `CALLDATALOAD` at an offset that no calldata reaches. That
//! is legal in `pure` code, survives both of solc's optimizers, and gives 0 on any other EVM. A
//! chain's switches never change, so its caches stay exact.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use alloy_primitives::U256;
use itertools::Itertools;

use super::machine::Machine;

/// The upper limbs of every switch's offset. The lowest is the switch's number.
const PREFIX: [u64; 3] = [0x7377_6974_6368_6573, 0x6d75_7461_6e74_2773, 0x6d65_6475_7361_2e2e];

/// One position of one switch. Position 0 selects the original code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SwitchPosition {
    pub switch: usize,
    pub value: usize,
}

/// What the switches of a chain do.
#[derive(Debug)]
pub(crate) enum Switches {
    /// All but this one read 0.
    Set(SwitchPosition),
    /// All read 0, and each notes here that it was read.
    Recording(Box<[AtomicBool]>),
}

impl Switches {
    pub fn recording(count: usize) -> Self {
        Self::Recording((0..count).map(|_| AtomicBool::new(false)).collect())
    }

    /// The switches that were read since the last call.
    pub fn take_read(&self) -> Vec<usize> {
        let Self::Recording(read) = self else { return Vec::new() };
        read.iter().positions(|it| it.swap(false, Relaxed)).collect_vec()
    }

    /// The offset at which a switch is read.
    pub fn offset(switch: usize) -> U256 {
        U256::from_limbs([switch as u64, PREFIX[0], PREFIX[1], PREFIX[2]])
    }

    /// The switch that is read at `offset`, if any.
    #[inline]
    pub fn at(offset: &U256) -> Option<usize> {
        let [switch, upper @ ..] = *offset.as_limbs();
        (upper == PREFIX).then_some(switch as usize)
    }
}

impl Machine {
    #[inline]
    pub fn read_switch(&mut self, switch: usize) -> U256 {
        match self.switches.as_deref() {
            Some(Switches::Set(it)) if it.switch == switch => return U256::from(it.value),
            Some(Switches::Recording(read)) => {
                read.get(switch).into_iter().for_each(|it| it.store(true, Relaxed));
                // A cached call would hide its switches from the later sequences that make it.
                self.call_cache.mark_uncacheable();
            }
            _ => {}
        }
        U256::ZERO
    }
}
