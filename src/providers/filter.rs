//! Keeps an executor from reporting the failures that its user already knows.

use alloy_primitives::map::HashMap;

use super::FailureSignature;
use super::line::FailingPaths;
use crate::harness::TestId;

/// Which tests one executor evaluates, and which of their failures it reports.
#[derive(Default)]
pub struct FindingFilter {
    /// For each muted failure: whether it is muted only where a frame ran out of gas.
    muted: HashMap<(TestId, FailureSignature), bool>,
    /// For each fully muted failure, by its signature without the line.
    pub(super) failing_paths: HashMap<(TestId, FailureSignature), FailingPaths>,
    pub(super) focus: Option<TestId>,
    pub(super) sought: Option<(TestId, FailureSignature)>,
}

impl FindingFilter {
    /// Stops reporting a failure.
    pub fn mute(&mut self, test: TestId, signature: FailureSignature) {
        self.muted.insert((test, signature), false);
        self.failing_paths.entry((test, signature.without_line())).or_default();
    }

    /// Stops reporting a failure where a frame [ran out of gas](super::Failure::out_of_gas).
    pub fn mute_if_out_of_gas(&mut self, test: TestId, signature: FailureSignature) {
        self.muted.entry((test, signature)).or_insert(true);
    }

    /// Whether a failure that [matches](FailureSignature::matches) `signature` is muted at all.
    pub fn has_muted(&self, test: TestId, signature: FailureSignature) -> bool {
        self.muted.keys().any(|(of, muted)| *of == test && muted.matches(signature))
    }

    /// Judges states by one `test` alone, or by all again. Calls are still judged by all tests.
    pub fn focus(&mut self, test: Option<TestId>) {
        self.focus = test;
    }

    /// Reports this failure even if it is muted.
    pub fn seek(&mut self, failure: Option<(TestId, FailureSignature)>) {
        self.sought = failure;
    }

    /// Whether a test of states is to be evaluated.
    #[inline]
    pub(super) fn evaluates(&self, test: TestId) -> bool {
        self.focus.is_none_or(|focus| focus == test)
    }

    pub(super) fn reports(
        &self,
        test: TestId,
        signature: FailureSignature,
        out_of_gas: bool,
    ) -> bool {
        let muted = self.muted.get(&(test, signature));
        muted.is_none_or(|&only_out_of_gas| only_out_of_gas && !out_of_gas)
            || self.sought == Some((test, signature))
    }
}
