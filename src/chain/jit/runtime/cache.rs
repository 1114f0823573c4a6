//! The native code that all chains of one build share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering};

use alloy_primitives::U256;
use alloy_primitives::map::{HashMap, U256Map};
use parking_lot::Mutex;
use revm::bytecode::opcode as op;
use revm::primitives::hardfork::SpecId;

use super::compiler::SuperblockCompiler;
use crate::bytecode::instructions;
use crate::chain::jit::side_exit::SideExit;
use crate::chain::observers::probes::{ProbeMap, executable};
use crate::chain::state::Code;

/// The heat at which a path is compiled. Compiling a path costs as much as interpreting it a few
/// thousand times.
const HOT: u32 = 19_200;
/// The most bytes of native code and of its tables.
const MAX_BYTES: usize = 128 << 20;
/// The most instances of one contract, with different immutables, that are compiled.
const MAX_INSTANCES: usize = 32;

/// A place where a superblock may begin.
#[derive(Debug, Default)]
pub struct EntryPoint {
    /// The superblock, once that is executable.
    pub(super) code: AtomicPtr<u8>,
    /// Rises each time that the interpreter goes on from here.
    pub heat: AtomicU32,
    /// The superblock is compiled, though perhaps not yet executable.
    pub(super) compiled: AtomicBool,
    pub is_jumpdest: bool,
}

impl EntryPoint {
    #[inline]
    pub(super) fn code(&self) -> *const u8 {
        self.code.load(Ordering::Acquire)
    }

    pub fn is_compiled(&self) -> bool {
        self.compiled.load(Ordering::Relaxed)
    }
}

/// A piece of runtime code that runs often, with its superblocks.
pub struct CompiledCode {
    pub hash: U256,
    pub bytes: Box<[u8]>,
    pub probes: ProbeMap,
    /// By pc: the *root*, an entry point at which revm's stack holds every word.
    pub roots: Box<[EntryPoint]>,
}

#[derive(Default)]
struct CompiledCodes {
    by_hash: U256Map<Arc<CompiledCode>>,
    /// By shape: the number of its instances in `by_hash`.
    instances: HashMap<u64, usize>,
}

/// A path that the interpreter has taken from a hot entry point.
pub(in crate::chain::jit) struct HotPath<'a> {
    pub code: &'a CompiledCode,
    pub entry: &'a EntryPoint,
    /// The side exit that owns `entry`, unless `entry` is a root.
    pub side: Option<&'a SideExit>,
    /// The instructions that succeeded, and the one after them.
    pub pcs: &'a [u32],
}

/// Drops no code and no entry point for as long as it lives.
#[derive(derive_more::Debug)]
#[debug("JitCache({bytes:?} bytes)")]
pub(in crate::chain) struct JitCache {
    pub(super) hot: u32,
    spec: SpecId,
    codes: Mutex<CompiledCodes>,
    compiler: Mutex<Option<SuperblockCompiler>>,
    bytes: AtomicUsize,
    /// The cache is full, or this computer cannot run native code.
    closed: AtomicBool,
}

/// The native code of one build's contracts, which its suites and their tests share.
#[derive(Debug, Default)]
pub struct NativeCode(Mutex<Vec<Arc<JitCache>>>);

impl NativeCode {
    /// The cache for a new image. One that has reached a limit is left to the images that have it.
    pub(in crate::chain) fn cache(&self, spec: SpecId) -> Arc<JitCache> {
        let mut caches = self.0.lock();
        caches.retain(|it| {
            !it.is_closed()
                && it.codes.lock().instances.values().all(|&count| count < MAX_INSTANCES)
        });
        let known = caches.iter().find(|it| it.spec == spec).cloned();
        known.unwrap_or_else(|| caches.push_mut(Arc::new(JitCache::new(spec))).clone())
    }
}

impl JitCache {
    pub fn new(spec: SpecId) -> Self {
        let (codes, compiler, bytes) = Default::default();
        let supported = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"))
            && cfg!(all(target_endian = "little", target_pointer_width = "64"));
        Self { hot: HOT, spec, codes, compiler, bytes, closed: (!supported).into() }
    }

    /// A cache that compiles each path the first time that the path runs.
    #[cfg(test)]
    pub fn eager(spec: SpecId) -> Self {
        Self { hot: 1, ..Self::new(spec) }
    }

    /// The number of roots with executable code.
    #[cfg(test)]
    pub fn live_roots(&self) -> usize {
        let codes = self.codes.lock();
        let roots = codes.by_hash.values().flat_map(|code| &code.roots);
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

    /// The shared form of `code`, unless a limit keeps that code on the interpreter.
    pub(super) fn compiled_code(&self, code: &Code) -> Option<Arc<CompiledCode>> {
        let mut codes = self.codes.lock();
        if let Some(compiled) = codes.by_hash.get(&code.hash) {
            return Some(compiled.clone());
        }
        let instances = codes.instances.entry(code.shape.hash).or_default();
        if self.is_closed() || *instances == MAX_INSTANCES {
            return None;
        }
        *instances += 1;
        let bytes = code.bytecode.original_byte_slice();
        let executable = executable(bytes);
        let mut roots = Box::from_iter(executable.iter().map(|_| EntryPoint::default()));
        for instruction in instructions(executable) {
            roots[instruction.pc].is_jumpdest = instruction.opcode == op::JUMPDEST;
        }
        self.spend(size_of_val(&*roots) + bytes.len());
        let probes = code.shape.probes.clone();
        let compiled = CompiledCode { hash: code.hash, bytes: bytes.into(), probes, roots };
        Some(codes.by_hash.entry(code.hash).or_insert(compiled.into()).clone())
    }

    /// Counts a visit by the interpreter, and returns whether to compile the path from `entry`. A
    /// compiled path that is hot again is made executable. Workers may lose each other's counts,
    /// which only delays compiling.
    #[inline]
    pub(super) fn heat_up(&self, entry: &EntryPoint, added: u32) -> bool {
        if !entry.code().is_null() || self.is_closed() {
            return false;
        }
        let heat = entry.heat.load(Ordering::Relaxed).saturating_add(added);
        entry.heat.store(heat, Ordering::Relaxed);
        if heat >= self.hot && entry.is_compiled() {
            self.with_compiler(SuperblockCompiler::publish);
        }
        heat >= self.hot && !entry.is_compiled()
    }

    /// # Safety
    /// The path's entry point must belong to this cache, and its pcs must be a real run from there.
    pub(super) unsafe fn compile(&self, path: &HotPath<'_>) {
        // SAFETY: The cache owns the compiler, and keeps its entry points as long as the compiler.
        self.with_compiler(|compiler| unsafe { compiler.compile(path) });
    }

    /// Runs `work`, which returns the bytes that it took, unless another worker is compiling. No
    /// worker waits, since a hot path asks again.
    #[cold]
    fn with_compiler(&self, work: impl FnOnce(&mut SuperblockCompiler) -> anyhow::Result<usize>) {
        let Some(mut slot) = self.compiler.try_lock() else { return };
        let result = match &mut *slot {
            _ if self.is_closed() => return,
            Some(compiler) => work(compiler),
            None => SuperblockCompiler::new(self.spec).and_then(|it| work(slot.insert(it))),
        };
        if let Err(error) = result.map(|bytes| self.spend(bytes)) {
            tracing::warn!("contracts cannot be compiled to native code and run slower: {error:#}");
            self.closed.store(true, Ordering::Relaxed);
        }
    }
}
