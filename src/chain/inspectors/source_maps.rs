//! What inspectors need from the project's source maps, and the source backtrace of a frame.

use std::sync::Arc;

use alloy_primitives::map::U256Map;
use revm::interpreter::Interpreter;

use crate::chain::exec::machine::Machine;
use crate::chain::state::code::CodeId;

/// The most runtime codes whose source maps stay cached.
const MAX_CACHED: usize = 4096;
/// Internal calls cannot nest deeper than the EVM's stack; a source map that says so is wrong.
const MAX_INTERNAL_DEPTH: usize = 1024;

/// What the source map says about the instruction at one pc.
#[derive(Clone, Copy, Debug, Default)]
pub struct Landmark {
    /// The instruction jumps into an internal function.
    pub enters: bool,
    /// The instruction returns from an internal function.
    pub leaves: bool,
    /// The instruction comes from a line of the user's, which a failure may be blamed on.
    pub own: bool,
}

/// The source map of one contract's init code or runtime code.
#[derive(Clone, Debug)]
pub struct Chart {
    /// A small number that stands for the code in call traces and block counts.
    pub id: usize,
    /// By pc.
    pub landmarks: Arc<[Landmark]>,
}

/// Recognises the code that an inspector meets.
pub trait Atlas {
    /// The source map of runtime code, or of init code followed by its arguments.
    fn chart(&self, code: &[u8], is_init: bool) -> Option<Chart>;
}

/// Spares an inspector from recognising the same runtime code in each frame.
pub(super) struct SourceMapCache {
    atlas: Arc<dyn Atlas>,
    by_hash: U256Map<Option<Chart>>,
}

impl SourceMapCache {
    pub fn new(atlas: Arc<dyn Atlas>) -> Self {
        Self { atlas, by_hash: U256Map::default() }
    }

    /// The source map of the active frame's code.
    pub fn get(&mut self, interpreter: &Interpreter, machine: &Machine) -> Option<Chart> {
        let code = interpreter.bytecode.original_byte_slice();
        if machine.active.code == CodeId::default() {
            return self.atlas.chart(code, true);
        }
        if self.by_hash.len() == MAX_CACHED {
            self.by_hash.clear();
        }
        let cached = self.by_hash.entry(machine.codes[machine.active.code].hash);
        cached.or_insert_with(|| self.atlas.chart(code, false)).clone()
    }
}

/// The last basic blocks with [own](Landmark::own) code before some instruction, latest first,
/// without those of internal calls that have returned. Each is its first pc and its last own pc.
pub type Trail = [Option<(u32, u32)>; 8];

/// Follows one frame through its basic blocks and internal calls.
#[derive(Default)]
pub(super) struct Backtracer {
    chart: Option<Chart>,
    /// The first pc of the running block.
    start: u32,
    /// The backtrace before the running block.
    pub trail: Trail,
    /// The backtrace at each internal call that has not returned.
    callers: Vec<Trail>,
    /// The last own pc before the running block, inside internal calls too.
    pub last_own: Option<u32>,
}

impl Backtracer {
    pub fn new(chart: Option<Chart>) -> Self {
        Self { chart, ..Self::default() }
    }

    fn landmark(&self, pc: u32) -> Landmark {
        let landmark = self.chart.as_ref().and_then(|chart| chart.landmarks.get(pc as usize));
        landmark.copied().unwrap_or_default()
    }

    fn last_own_until(&self, pc: u32) -> Option<u32> {
        (self.start..=pc).rev().find(|&pc| self.landmark(pc).own)
    }

    /// The backtrace once the running block has reached `pc`.
    pub fn trail_at(&self, pc: u32) -> Trail {
        let mut trail = self.trail;
        if let Some(own) = self.last_own_until(pc) {
            trail.rotate_right(1);
            trail[0] = Some((self.start, own));
        }
        trail
    }

    /// Ends the running block at `end`, and begins another at `next`.
    pub fn end_block(&mut self, end: u32, next: u32) {
        self.trail = self.trail_at(end);
        self.last_own = self.last_own_until(end).or(self.last_own);
        self.start = next;
        let Landmark { enters, leaves, .. } = self.landmark(end);
        if enters && self.callers.len() < MAX_INTERNAL_DEPTH {
            self.callers.push(self.trail);
        } else if leaves {
            self.trail = self.callers.pop().unwrap_or(self.trail);
        }
    }
}
