//! Sequences that share their beginnings.

use std::sync::{Arc, Weak};

use alloy_primitives::U256;
use alloy_primitives::map::HashMap;

use crate::providers::State;
use crate::sequence::Step;

/// A sequence that is cheap to copy and to extend.
#[derive(Clone, Debug, Default)]
pub struct Path(Option<Arc<Node>>);

#[derive(Debug)]
struct Node {
    parent: Path,
    steps: Vec<Step>,
    len: usize,
}

impl Path {
    /// The number of steps.
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |node| node.len)
    }

    /// This sequence followed by `steps`.
    pub fn extended(&self, steps: Vec<Step>) -> Self {
        if steps.is_empty() {
            return self.clone();
        }
        let len = self.len() + steps.len();
        Self(Some(Arc::new(Node { parent: self.clone(), steps, len })))
    }

    /// The steps, last first.
    pub fn backwards(&self) -> impl Iterator<Item = &Step> {
        self.nodes().flat_map(|node| node.steps.iter().rev())
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.0.as_deref(), |node| node.parent.0.as_deref())
    }

    /// The steps, in order.
    pub fn to_vec(&self) -> Vec<Step> {
        let mut steps: Vec<_> = self.backwards().cloned().collect();
        steps.reverse();
        steps
    }
}

/// The memory that some paths keep alive together, with each shared node counted once.
#[derive(Default)]
pub(super) struct PathMemory {
    pub bytes: usize,
    /// By the address of a counted node: the paths that end in it, plus its counted children.
    holders: HashMap<usize, u32>,
}

impl PathMemory {
    pub fn add(&mut self, path: &Path) {
        for node in path.nodes() {
            let holders = self.holders.entry(std::ptr::from_ref(node).addr()).or_default();
            *holders += 1;
            if *holders > 1 {
                return;
            }
            self.bytes += node.size();
        }
    }

    /// `path` must have been added.
    pub fn remove(&mut self, path: &Path) {
        for node in path.nodes() {
            let address = std::ptr::from_ref(node).addr();
            let holders = self.holders.get_mut(&address).expect("the path was added");
            *holders -= 1;
            if *holders > 0 {
                return;
            }
            self.holders.remove(&address);
            self.bytes -= node.size();
        }
    }
}

impl Node {
    fn size(&self) -> usize {
        let calldata = self.steps.iter().filter_map(Step::call).map(|call| call.data.capacity());
        size_of::<Self>() + self.steps.capacity() * size_of::<Step>() + calldata.sum::<usize>()
    }
}

impl Drop for Node {
    /// Unlinks in a loop, since recursion could overflow the stack on a very long sequence.
    fn drop(&mut self) {
        while let Some(mut parent) = self.parent.0.take().and_then(Arc::into_inner) {
            self.parent = std::mem::take(&mut parent.parent);
        }
    }
}

/// A sequence whose last step did something new.
#[derive(Debug)]
pub struct Seed {
    /// The steps before it.
    pub prefix: Path,
    /// That step.
    pub last: Step,
    /// Whether it reverted.
    pub reverted: bool,
    /// Words that the prefix had in use, such as ids that it was given.
    pub live: Box<[U256]>,
}

impl Seed {
    /// Roughly the bytes that it keeps alive besides its prefix.
    pub(super) fn size(&self) -> usize {
        let calldata = self.last.call().map_or(0, |call| call.data.capacity());
        size_of::<Self>() + calldata + size_of_val(&*self.live)
    }

    /// The whole sequence.
    pub fn steps(&self) -> Vec<Step> {
        let mut steps = self.prefix.to_vec();
        steps.push(self.last.clone());
        steps
    }
}

/// A seed with the state before its last step, if that is still in memory. The last step is left
/// to run so that it can be changed.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Start {
    pub seed: Arc<Seed>,
    pub state: Option<Arc<State>>,
}

/// A [`Start`] that lasts only while the corpus keeps it, and so needs no part of the budget.
pub struct WeakStart(Weak<Seed>, Weak<State>);

impl Start {
    /// The state, without keeping it in memory.
    pub fn weak_state(&self) -> Weak<State> {
        self.state.as_ref().map(Arc::downgrade).unwrap_or_default()
    }

    /// This start, without keeping it in memory.
    pub fn downgrade(&self) -> WeakStart {
        WeakStart(Arc::downgrade(&self.seed), self.weak_state())
    }
}

impl WeakStart {
    /// The start, unless its seed has been dropped.
    pub fn upgrade(&self) -> Option<Start> {
        Some(Start { seed: self.0.upgrade()?, state: self.1.upgrade() })
    }
}
