//! What inspectors need from the project's source maps, and the source backtrace of a frame.

use std::sync::Arc;

use alloy_primitives::map::U256Map;
use revm::interpreter::Interpreter;

use crate::chain::exec::Machine;
use crate::chain::state::CodeId;

/// The most runtime codes whose source maps stay cached.
const MAX_CACHED: usize = 4096;
/// Internal calls cannot nest deeper than the EVM's stack; a source map that says so is wrong.
const MAX_INTERNAL_DEPTH: usize = 1024;

/// What the source map says about the instruction at one pc.
#[derive(Clone, Copy, Debug, Default)]
pub struct PcInfo {
    /// The instruction jumps into an internal function.
    pub enters: bool,
    /// The instruction returns from an internal function.
    pub leaves: bool,
    /// The instruction comes from a line of the user's, which a failure may be blamed on.
    pub own: bool,
}

/// The source map of one contract's init code or runtime code.
#[derive(Clone, Debug)]
pub struct SourceMap {
    /// A small number that stands for the code in call traces and block counts.
    pub id: usize,
    /// By pc.
    pub pc_infos: Arc<[PcInfo]>,
}

/// Recognises the code that an inspector meets.
pub trait SourceMapLookup {
    /// The source map of runtime code, or of init code followed by its arguments.
    fn source_map(&self, code: &[u8], is_init: bool) -> Option<SourceMap>;
}

/// Spares an inspector from recognising the same runtime code in each frame.
pub(super) struct SourceMapCache {
    lookup: Arc<dyn SourceMapLookup>,
    by_hash: U256Map<Option<SourceMap>>,
}

impl SourceMapCache {
    pub fn new(lookup: Arc<dyn SourceMapLookup>) -> Self {
        Self { lookup, by_hash: U256Map::default() }
    }

    /// The source map of the active frame's code.
    pub fn get(&mut self, interpreter: &Interpreter, machine: &Machine) -> Option<SourceMap> {
        let code = interpreter.bytecode.original_byte_slice();
        if machine.active.code == CodeId::default() {
            return self.lookup.source_map(code, true);
        }
        if self.by_hash.len() == MAX_CACHED {
            self.by_hash.clear();
        }
        let cached = self.by_hash.entry(machine.codes[machine.active.code].hash);
        cached.or_insert_with(|| self.lookup.source_map(code, false)).clone()
    }
}

/// The last basic blocks with [own](PcInfo::own) code before some instruction, latest first,
/// without those of internal calls that have returned. Each is its first pc and its last own pc.
pub type SourceBacktrace = [Option<(u32, u32)>; 8];

/// Follows one frame through its basic blocks and internal calls.
#[derive(Default)]
pub(super) struct Backtracer {
    map: Option<SourceMap>,
    /// The first pc of the running block.
    start: u32,
    /// The backtrace before the running block.
    pub backtrace: SourceBacktrace,
    /// The backtrace at each internal call that has not returned.
    callers: Vec<SourceBacktrace>,
    /// The last own pc before the running block, inside internal calls too.
    pub last_own: Option<u32>,
}

impl Backtracer {
    pub fn new(map: Option<SourceMap>) -> Self {
        Self { map, ..Self::default() }
    }

    fn info(&self, pc: u32) -> PcInfo {
        let info = self.map.as_ref().and_then(|map| map.pc_infos.get(pc as usize));
        info.copied().unwrap_or_default()
    }

    fn last_own_until(&self, pc: u32) -> Option<u32> {
        (self.start..=pc).rev().find(|&pc| self.info(pc).own)
    }

    /// The backtrace once the running block has reached `pc`.
    pub fn backtrace_at(&self, pc: u32) -> SourceBacktrace {
        let mut backtrace = self.backtrace;
        if let Some(own) = self.last_own_until(pc) {
            backtrace.rotate_right(1);
            backtrace[0] = Some((self.start, own));
        }
        backtrace
    }

    /// Ends the running block at `end`, and begins another at `next`.
    pub fn end_block(&mut self, end: u32, next: u32) {
        self.backtrace = self.backtrace_at(end);
        self.last_own = self.last_own_until(end).or(self.last_own);
        self.start = next;
        let PcInfo { enters, leaves, .. } = self.info(end);
        if enters && self.callers.len() < MAX_INTERNAL_DEPTH {
            self.callers.push(self.backtrace);
        } else if leaves {
            self.backtrace = self.callers.pop().unwrap_or(self.backtrace);
        }
    }
}
