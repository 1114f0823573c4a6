//! The bytes behind the memory of all frames of a chain.
//!
//! A superblock expands memory without writing zeros or calling Rust: it uses the buffer's spare
//! capacity, and the length is raised afterwards. So the spare bytes must be initialized, and be
//! zeros. Memory is given back only when a frame ends or a transaction begins, and is zeroed then.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use revm::interpreter::SharedMemory;

use super::frame::MEMORY_RESERVE;

pub(super) struct MemoryBuffer {
    bytes: Rc<RefCell<Vec<u8>>>,
    /// While the capacity is still `capacity`, the spare bytes below `zeroed` are zeros.
    capacity: Cell<usize>,
    zeroed: Cell<usize>,
}

impl MemoryBuffer {
    pub fn new() -> Self {
        // An allocation gives the buffer an address of its own, which `backs` relies on.
        let bytes = Rc::new(Vec::with_capacity(1).into());
        Self { bytes, capacity: Cell::new(0), zeroed: Cell::new(0) }
    }

    /// Memory that holds only `calldata`.
    #[inline]
    pub fn begin_transaction(&self, calldata: &[u8]) -> SharedMemory {
        let mut bytes = self.bytes.borrow_mut();
        bytes.get_mut(calldata.len()..).unwrap_or_default().fill(0);
        calldata.clone_into(&mut bytes);
        SharedMemory::new_with_buffer(self.bytes.clone())
    }

    #[inline]
    pub fn end_frame(&self, memory: &mut SharedMemory) {
        memory.context_memory_mut().fill(0);
    }

    /// Has the spare bytes zeroed anew, after a superblock was cut short while using some.
    pub fn mark_dirty(&self) {
        self.zeroed.set(0);
    }

    #[inline]
    pub fn backs(&self, memory: &SharedMemory) -> bool {
        memory.global_slice_range(0..0).as_ptr() == self.bytes.borrow().as_ptr()
    }

    /// Makes sure that `MEMORY_RESERVE` zeros follow the bytes. Returns their start and length.
    #[inline(always)]
    pub fn reserve(&self) -> (*mut u8, usize) {
        let mut bytes = self.bytes.borrow_mut();
        let len = bytes.len();
        if bytes.capacity() != self.capacity.get() || self.zeroed.get() < len + MEMORY_RESERVE {
            self.zeroed.set(len + 2 * MEMORY_RESERVE);
            bytes.resize(self.zeroed.get(), 0);
            bytes.truncate(len);
            self.capacity.set(bytes.capacity());
        }
        (bytes.as_mut_ptr(), len)
    }

    /// Takes the reserved bytes below `len` into use.
    #[inline(always)]
    pub fn commit(&self, len: usize) {
        let mut bytes = self.bytes.borrow_mut();
        assert!(len <= self.zeroed.get() && bytes.capacity() == self.capacity.get());
        // SAFETY: `reserve` initialized this allocation up to `zeroed`.
        unsafe { bytes.set_len(len) };
    }
}
