//! Compiles hot paths with Cranelift, and owns the executable memory.

use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering;

use anyhow::{Result, anyhow};
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use revm::primitives::hardfork::SpecId;

use super::cache::{EntryPoint, HotPath};
use crate::chain::jit::side_exit::SideExit;
use crate::chain::jit::translate::Translator;

const ALIGNMENT: usize = 32;
const PAGE: usize = 4096;

pub(super) struct SuperblockCompiler {
    module: ManuallyDrop<JITModule>,
    context: Context,
    translator: Translator,
    /// The side exits of each superblock, whose machine code holds their addresses.
    exits: Vec<Box<[SideExit]>>,
    /// A page cannot be written once it is executable, so superblocks are gathered first.
    batch: Vec<u8>,
    /// The address of each waiting superblock's entry point, and the superblock's offset in the batch.
    waiting: Vec<(usize, usize)>,
}

impl SuperblockCompiler {
    pub fn new(spec: SpecId) -> Result<Self> {
        let mut flags = settings::builder();
        // The translator has folded what can be folded.
        flags.set("opt_level", "none")?;
        flags.set("enable_verifier", &cfg!(all(test, debug_assertions)).to_string())?;
        flags.set("unwind_info", "false")?;
        let isa = cranelift_native::builder().map_err(|reason| anyhow!(reason))?;
        let isa = isa.finish(settings::Flags::new(flags))?;
        let module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        Ok(Self {
            module: ManuallyDrop::new(module),
            context: Context::new(),
            translator: Translator::new(spec),
            exits: Vec::new(),
            batch: Vec::new(),
            waiting: Vec::new(),
        })
    }

    /// Adds a superblock to the batch. Returns roughly the bytes that the superblock takes.
    ///
    /// # Safety
    /// The path must be a real run from its entry point, which must live as long as `self`.
    pub unsafe fn compile(&mut self, path: &HotPath<'_>) -> Result<usize> {
        if path.entry.is_compiled() {
            return Ok(0);
        }
        self.module.clear_context(&mut self.context);
        let Some(exits) = self.translator.translate(path, &mut self.context.func) else {
            path.entry.heat.store(0, Ordering::Relaxed);
            return Ok(0);
        };
        let compiled = self.context.compile(self.module.isa(), &mut ControlPlane::default());
        let compiled = compiled.map_err(|error| error.inner)?;
        anyhow::ensure!(compiled.buffer.relocs().is_empty(), "a superblock needs linking");
        let code = compiled.code_buffer();
        self.waiting.push((std::ptr::from_ref(path.entry).expose_provenance(), self.batch.len()));
        self.batch.extend(code);
        self.batch.resize(self.batch.len().next_multiple_of(ALIGNMENT), 0);
        path.entry.compiled.store(true, Ordering::Relaxed);

        let words: usize = exits.iter().map(|exit| size_of_val(&*exit.top.words)).sum();
        let bytes = code.len() + 2 * size_of_val(&*exits) + words;
        self.exits.push(exits);
        Ok(bytes)
    }

    /// Makes the waiting superblocks executable. Returns the bytes lost to fill their last page.
    pub fn publish(&mut self) -> Result<usize> {
        if self.waiting.is_empty() {
            return Ok(0);
        }
        let (batch, signature) = (std::mem::take(&mut self.batch), self.module.make_signature());
        let id = self.module.declare_anonymous_function(&signature)?;
        self.module.define_function_bytes(id, ALIGNMENT as u64, &batch, &[])?;
        self.module.finalize_definitions()?;
        let start = self.module.get_finalized_function(id).cast_mut();
        for (entry, offset) in self.waiting.drain(..) {
            // SAFETY: The promise of the caller of `compile`.
            let entry = unsafe { &*std::ptr::with_exposed_provenance::<EntryPoint>(entry) };
            entry.code.store(start.wrapping_add(offset), Ordering::Release);
        }
        Ok(batch.len().next_multiple_of(PAGE) - batch.len())
    }
}

impl Drop for SuperblockCompiler {
    fn drop(&mut self) {
        // SAFETY: A `Jit` holds the cache, and so this compiler, while native code runs.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}
