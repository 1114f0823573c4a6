//! An entry of the corpus.

use std::sync::{Arc, Weak};

use alloy_primitives::U256;

use super::SharedPrefix;
use crate::executor::ExecutorSnapshot;
use crate::sequence::Step;

/// A sequence whose last step did something new.
#[derive(Debug)]
pub struct Input {
    /// The steps before the last.
    pub prefix: SharedPrefix,
    /// The step that earned a feature.
    pub last: Step,
    /// Whether the last step reverted.
    pub reverted: bool,
    /// The dictionary's words that the prefix had in use, such as ids that its calls returned.
    pub recent_words: Box<[U256]>,
}

/// An input with the state before its last step, if that state is still in memory. The last step
/// is left to run, so that a stage can mutate it.
#[derive(Clone)]
pub struct Testcase {
    pub input: Arc<Input>,
    pub snapshot: Option<Arc<ExecutorSnapshot>>,
}

/// A [`Testcase`] whose snapshot lasts only while some corpus keeps it, within that corpus's budget.
#[derive(Clone)]
pub struct WeakTestcase {
    pub input: Arc<Input>,
    pub snapshot: Weak<ExecutorSnapshot>,
}

impl Input {
    pub fn steps(&self) -> Vec<Step> {
        let mut steps = self.prefix.to_vec();
        steps.push(self.last.clone());
        steps
    }

    /// Roughly the bytes that the input keeps alive besides its prefix.
    pub(super) fn size(&self) -> usize {
        let calldata = self.last.call().map_or(0, |call| call.heap_size());
        size_of::<Self>() + calldata + size_of_val(&*self.recent_words)
    }
}

impl Testcase {
    /// The testcase without its hold on the snapshot.
    pub fn downgrade(&self) -> WeakTestcase {
        let snapshot = self.snapshot.as_ref().map(Arc::downgrade).unwrap_or_default();
        WeakTestcase { input: self.input.clone(), snapshot }
    }
}

impl WeakTestcase {
    /// The testcase with `steps`, of which there is at least one, in place of as many at its end.
    pub fn with_end(&self, mut steps: Vec<Step>) -> Self {
        let last = steps.pop().expect("a testcase has a last step");
        let (mut prefix, mut snapshot) = (self.input.prefix.clone(), self.snapshot.clone());
        if !steps.is_empty() {
            let mut earlier = prefix.to_vec();
            earlier.splice(earlier.len() - steps.len().., steps);
            (prefix, snapshot) = (earlier.into(), Weak::new());
        }
        let recent_words = self.input.recent_words.clone();
        Self { input: Arc::new(Input { prefix, last, reverted: false, recent_words }), snapshot }
    }

    /// The testcase, with its snapshot if that still exists.
    pub fn upgrade(&self) -> Testcase {
        Testcase { input: self.input.clone(), snapshot: self.snapshot.upgrade() }
    }
}
