//! The native code that all chains of one image share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use alloy_primitives::U256;
use alloy_primitives::map::{HashMap, U256Map};
use parking_lot::Mutex;
use revm::bytecode::opcode as op;
use revm::interpreter::GasTable;
use revm::primitives::hardfork::SpecId;

use super::compiler::Compiler;
use super::point::{Link, Point};
use crate::chain::observers::probes::{ProbeMap, executable, instructions};
use crate::chain::state::code::Code;

/// The heat at which a path is compiled. Compiling costs as much as interpreting it a few hundred
/// times.
const HOT: u32 = 1200;
/// The most bytes of native code and of its tables.
const MAX_BYTES: usize = 128 << 20;
/// The most instances of one contract, with different immutables, that are compiled.
const MAX_INSTANCES: usize = 32;

/// A piece of code that runs often.
pub(super) struct Unit {
    pub hash: U256,
    pub bytes: Box<[u8]>,
    pub probes: ProbeMap,
    /// By pc: the trace that begins there with the whole stack in its place.
    pub roots: Box<[Link]>,
}

#[derive(Default)]
struct Units {
    by_hash: U256Map<Arc<Unit>>,
    by_shape: HashMap<u64, usize>,
}

/// A path that the interpreter took.
pub(super) struct Recording<'a> {
    pub unit: &'a Unit,
    /// Where it began, and the way out that this belongs to unless it is a root.
    pub link: &'a Link,
    pub side: Option<&'a Point>,
    /// The instructions that succeeded, and the one after them.
    pub path: &'a [u32],
}

pub(in crate::chain) struct JitCache {
    pub(super) hot: u32,
    spec: SpecId,
    gas_table: &'static GasTable,
    units: Mutex<Units>,
    compiler: Mutex<Option<Compiler>>,
    bytes: AtomicUsize,
    /// It is full, or this machine cannot run what it compiles.
    closed: AtomicBool,
}

impl std::fmt::Debug for JitCache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("JitCache").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}

impl JitCache {
    pub fn new(spec: SpecId, gas_table: &'static GasTable) -> Self {
        let (units, compiler, bytes) = Default::default();
        let supported = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"))
            && cfg!(all(target_endian = "little", target_pointer_width = "64"));
        Self { hot: HOT, spec, gas_table, units, compiler, bytes, closed: (!supported).into() }
    }

    /// A cache that compiles each path the first time that it runs.
    #[cfg(test)]
    pub fn eager(spec: SpecId, gas_table: &'static GasTable) -> Self {
        Self { hot: 1, ..Self::new(spec, gas_table) }
    }

    /// The number of roots with executable code.
    #[cfg(test)]
    pub fn live_roots(&self) -> usize {
        let units = self.units.lock();
        let roots = units.by_hash.values().flat_map(|unit| &unit.roots);
        roots.filter(|root| !root.code().is_null()).count()
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    fn spend(&self, bytes: usize) {
        if self.bytes.fetch_add(bytes, Ordering::Relaxed) > MAX_BYTES {
            self.closed.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn unit(&self, code: &Code) -> Option<Arc<Unit>> {
        let mut units = self.units.lock();
        if let Some(unit) = units.by_hash.get(&code.hash) {
            return Some(unit.clone());
        }
        let instances = units.by_shape.entry(code.shape.hash).or_default();
        if self.is_closed() || *instances == MAX_INSTANCES {
            return None;
        }
        *instances += 1;
        let bytes = code.bytecode.original_byte_slice();
        let executable = executable(bytes);
        let mut roots: Box<[Link]> = executable.iter().map(|_| Link::default()).collect();
        for instruction in instructions(executable) {
            roots[instruction.pc].is_destination = instruction.opcode == op::JUMPDEST;
        }
        self.spend(size_of_val(&*roots) + bytes.len());
        let probes = code.shape.probes.clone();
        let unit = Arc::new(Unit { hash: code.hash, bytes: bytes.into(), probes, roots });
        units.by_hash.insert(code.hash, unit.clone());
        Some(unit)
    }

    /// Compiles a path. It becomes executable with the next `publish`.
    pub(super) fn compile(&self, recording: &Recording<'_>) {
        self.with_compiler(|compiler| {
            if !recording.link.is_claimed() {
                self.spend(compiler.compile(recording)?);
            }
            Ok(())
        });
    }

    pub(super) fn publish(&self) {
        self.with_compiler(|compiler| compiler.publish().map(|padding| self.spend(padding)));
    }

    /// No worker waits for another: a path that is hot will ask again.
    fn with_compiler(&self, work: impl FnOnce(&mut Compiler) -> anyhow::Result<()>) {
        let Some(mut slot) = self.compiler.try_lock() else { return };
        let result = match &mut *slot {
            _ if self.is_closed() => Ok(()),
            Some(compiler) => work(compiler),
            None => Compiler::new(self.spec, self.gas_table).and_then(|it| work(slot.insert(it))),
        };
        if let Err(error) = result {
            tracing::warn!("contracts cannot be compiled to native code and run slower: {error:#}");
            self.closed.store(true, Ordering::Relaxed);
        }
    }
}
