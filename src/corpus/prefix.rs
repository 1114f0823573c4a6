//! Sequences that share their beginnings.

use std::sync::Arc;

use alloy_primitives::map::HashMap;

use crate::sequence::Step;

/// A sequence that is cheap to copy and to extend.
#[derive(Clone, Debug, Default)]
pub struct SharedPrefix(Option<Arc<PrefixNode>>);

#[derive(Debug)]
struct PrefixNode {
    parent: SharedPrefix,
    steps: Vec<Step>,
    len: usize,
}

impl SharedPrefix {
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |node| node.len)
    }

    /// This sequence followed by `steps`.
    pub fn extended(&self, steps: Vec<Step>) -> Self {
        if steps.is_empty() {
            return self.clone();
        }
        let len = self.len() + steps.len();
        Self(Some(Arc::new(PrefixNode { parent: self.clone(), steps, len })))
    }

    fn nodes(&self) -> impl Iterator<Item = &PrefixNode> {
        std::iter::successors(self.0.as_deref(), |node| node.parent.0.as_deref())
    }

    pub fn to_vec(&self) -> Vec<Step> {
        let backwards = self.nodes().flat_map(|node| node.steps.iter().rev());
        let mut steps: Vec<_> = backwards.cloned().collect();
        steps.reverse();
        steps
    }
}

/// The memory that some prefixes keep alive together, with each shared node counted once.
#[derive(Default)]
pub(super) struct PrefixMemory {
    pub bytes: usize,
    /// By the address of a counted node: the prefixes that end in it, plus its counted children.
    holders: HashMap<usize, u32>,
}

impl PrefixMemory {
    pub fn add(&mut self, prefix: &SharedPrefix) {
        for node in prefix.nodes() {
            let holders = self.holders.entry(std::ptr::from_ref(node).addr()).or_default();
            *holders += 1;
            if *holders > 1 {
                return;
            }
            self.bytes += node.size();
        }
    }

    /// `prefix` must have been added.
    pub fn remove(&mut self, prefix: &SharedPrefix) {
        for node in prefix.nodes() {
            let address = std::ptr::from_ref(node).addr();
            let holders = self.holders.get_mut(&address).expect("the prefix was added");
            *holders -= 1;
            if *holders > 0 {
                return;
            }
            self.holders.remove(&address);
            self.bytes -= node.size();
        }
    }
}

impl PrefixNode {
    fn size(&self) -> usize {
        let calldata = self.steps.iter().filter_map(Step::call).map(|call| call.heap_size());
        size_of::<Self>() + self.steps.capacity() * size_of::<Step>() + calldata.sum::<usize>()
    }
}

impl Drop for PrefixNode {
    /// Unlinks in a loop, since recursion could overflow the stack on a very long sequence.
    fn drop(&mut self) {
        while let Some(mut parent) = self.parent.0.take().and_then(Arc::into_inner) {
            self.parent = std::mem::take(&mut parent.parent);
        }
    }
}

impl From<Vec<Step>> for SharedPrefix {
    fn from(steps: Vec<Step>) -> Self {
        Self::default().extended(steps)
    }
}
