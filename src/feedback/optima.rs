//! Keeps the sequences that raise the value of an optimization test.

use alloy_primitives::I256;

/// The values of one worker's optimization tests.
#[derive(Default)]
pub struct OptimumFeedback {
    /// By test: its latest value and its highest.
    values: Vec<(Option<I256>, Option<I256>)>,
}

impl OptimumFeedback {
    pub(super) fn new(tests: usize) -> Self {
        Self { values: vec![(None, None); tests] }
    }

    /// Notes a value of `test`. Returns how it compares with the highest before it.
    pub fn note(&mut self, test: usize, value: I256) -> std::cmp::Ordering {
        let (latest, best) = &mut self.values[test];
        let order = Some(value).cmp(best);
        (*latest, *best) = (Some(value), Some(value).max(*best));
        order
    }

    /// The value that `test` had when it was last evaluated.
    pub fn latest(&self, test: usize) -> Option<I256> {
        self.values[test].0
    }

    /// The tests that have had a value.
    pub fn tests(&self) -> Vec<usize> {
        (0..self.values.len()).filter(|&test| self.values[test].1.is_some()).collect()
    }
}
