//! New testcases that wait for a stage.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use crate::corpus::{Input, Testcase, WeakTestcase};
use crate::executor::ExecutorSnapshot;

/// The most testcases that wait.
const CAPACITY: usize = 256;

/// Newest first. Testcases are held weakly, so that they need no part of the corpus's budget.
#[derive(Default)]
pub(super) struct TestcaseQueue(VecDeque<(Weak<Input>, Weak<ExecutorSnapshot>)>);

impl TestcaseQueue {
    pub fn push(&mut self, testcase: &Testcase) {
        let WeakTestcase { input, snapshot } = testcase.downgrade();
        self.0.push_front((Arc::downgrade(&input), snapshot));
        self.0.truncate(CAPACITY);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The newest testcase that the corpus still has.
    pub fn pop(&mut self) -> Option<Testcase> {
        std::iter::from_fn(|| self.0.pop_front()).find_map(|(input, snapshot)| {
            Some(Testcase { input: input.upgrade()?, snapshot: snapshot.upgrade() })
        })
    }
}
