//! Sequences that share their beginnings.

use std::sync::Arc;

use alloy_primitives::U256;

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
        std::iter::successors(self.0.as_deref(), |node| node.parent.0.as_deref())
            .flat_map(|node| node.steps.iter().rev())
    }

    /// The steps, in order.
    pub fn to_vec(&self) -> Vec<Step> {
        let mut steps: Vec<_> = self.backwards().cloned().collect();
        steps.reverse();
        steps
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
