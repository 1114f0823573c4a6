//! Turns recorded paths into executable memory, which it owns.

use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering;

use anyhow::{Result, anyhow};
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use revm::interpreter::GasTable;
use revm::primitives::hardfork::SpecId;

use super::cache::Recording;
use super::point::{Link, Point};
use super::translate::Translator;

const ALIGNMENT: usize = 32;
const PAGE: usize = 4096;

pub(super) struct Compiler {
    module: ManuallyDrop<JITModule>,
    context: Context,
    translator: Translator,
    /// Native code holds their addresses.
    points: Vec<Box<[Point]>>,
    /// A page cannot be written once it is executable, so traces are gathered first.
    batch: Vec<u8>,
    /// The address of each waiting trace's link, and the trace's offset in the batch.
    waiting: Vec<(usize, usize)>,
}

impl Compiler {
    pub fn new(spec: SpecId, gas_table: &'static GasTable) -> Result<Self> {
        let mut flags = settings::builder();
        // The translator has folded what can be folded.
        flags.set("opt_level", "none")?;
        flags.set(
            "enable_verifier",
            if cfg!(all(test, debug_assertions)) { "true" } else { "false" },
        )?;
        flags.set("unwind_info", "false")?;
        let isa = cranelift_native::builder().map_err(|reason| anyhow!(reason))?;
        let isa = isa.finish(settings::Flags::new(flags))?;
        let module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        Ok(Self {
            module: ManuallyDrop::new(module),
            context: Context::new(),
            translator: Translator::new(spec, gas_table),
            points: Vec::new(),
            batch: Vec::new(),
            waiting: Vec::new(),
        })
    }

    /// Returns roughly the bytes that the trace takes.
    pub fn compile(&mut self, recording: &Recording<'_>) -> Result<usize> {
        self.module.clear_context(&mut self.context);
        let Some(points) = self.translator.translate(recording, &mut self.context.func) else {
            recording.link.heat.store(0, Ordering::Relaxed);
            return Ok(0);
        };
        let compiled = self.context.compile(self.module.isa(), &mut ControlPlane::default());
        let compiled = compiled.map_err(|error| error.inner)?;
        anyhow::ensure!(compiled.buffer.relocs().is_empty(), "a trace needs linking");
        let code = compiled.code_buffer();
        self.waiting
            .push((std::ptr::from_ref(recording.link).expose_provenance(), self.batch.len()));
        self.batch.extend(code);
        self.batch.resize(self.batch.len().next_multiple_of(ALIGNMENT), 0);
        recording.link.claimed.store(true, Ordering::Relaxed);

        let words: usize = points.iter().map(|point| size_of_val(&*point.top.words)).sum();
        let bytes = code.len() + 2 * size_of_val(&*points) + words;
        self.points.push(points);
        Ok(bytes)
    }

    /// Makes the waiting traces executable. Returns the bytes lost to fill their last page.
    #[allow(unsafe_code)]
    pub fn publish(&mut self) -> Result<usize> {
        if self.waiting.is_empty() {
            return Ok(0);
        }
        let (batch, signature) = (std::mem::take(&mut self.batch), self.module.make_signature());
        let id = self.module.declare_anonymous_function(&signature)?;
        self.module.define_function_bytes(id, ALIGNMENT as u64, &batch, &[])?;
        self.module.finalize_definitions()?;
        let start = self.module.get_finalized_function(id).cast_mut();
        for (link, offset) in self.waiting.drain(..) {
            // SAFETY: A link is in `points` or in a unit, and the cache that owns this compiler
            // never drops a unit.
            let link = unsafe { &*std::ptr::with_exposed_provenance::<Link>(link) };
            link.code.store(start.wrapping_add(offset), Ordering::Release);
        }
        Ok(batch.len().next_multiple_of(PAGE) - batch.len())
    }
}

impl Drop for Compiler {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        // SAFETY: A machine holds the cache, and so this compiler, while it runs native code.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}
