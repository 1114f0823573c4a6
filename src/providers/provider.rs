//! The trait behind every kind of test.

use std::sync::Arc;

use anyhow::Result;

use super::Context;
use crate::chain::Outcome;
use crate::harness::{Harness, Rule, TestId, TestKind, call_hook};
use crate::sequence::Call;

/// How a sequence ends, which decides the tests that judge its last state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SequenceEnd {
    /// It stops at new coverage or at some failure. No test judges that as an end.
    CutShort,
    /// Custom tests judge its end.
    Complete,
    /// It is a run as forge makes them, or is shrunk from one. `afterInvariant` judges its end too.
    FullRun,
}

impl SequenceEnd {
    /// The end that `test` needs.
    pub fn judged_by(harness: &Harness, test: TestId) -> Self {
        match harness.tests[test.0].rule {
            Rule::HoldsAtEnd => Self::FullRun,
            Rule::Custom => Self::Complete,
            _ => Self::CutShort,
        }
    }
}

/// Judges calls and states for some tests. Each worker has its own.
///
/// A verdict must follow from the call and the chain alone, since the chain is reverted and
/// restored without notice. A provider must leave the chain's state as it is.
pub trait Provider {
    /// Judges a call that was just made. The chain's logs and reads describe that call until
    /// another one runs, so queries belong in [`Provider::check`].
    fn after_call(
        &mut self,
        _context: &mut Context,
        _call: &Call,
        _outcome: &Outcome,
    ) -> Result<()> {
        Ok(())
    }

    /// Judges the present state: the initial one, and the one after each step.
    fn check(&mut self, _context: &mut Context) -> Result<()> {
        Ok(())
    }

    /// Judges the state at the end of a sequence.
    fn finish(&mut self, _context: &mut Context) -> Result<()> {
        Ok(())
    }
}

type Factory = dyn Fn(TestId, &mut Context) -> Result<Box<dyn Provider>> + Send + Sync;

/// A library user's test. Its failures are shrunk and reported like any other.
#[derive(Clone)]
pub struct CustomTest {
    /// The test's name in reports.
    pub name: String,
    /// The test's kind in reports.
    pub kind: TestKind,
    pub(super) factory: Arc<Factory>,
}

impl CustomTest {
    /// `factory` makes a provider for each chain, given the test's id and the initial state.
    pub fn new<P: Provider + 'static>(
        name: impl Into<String>,
        kind: TestKind,
        factory: impl Fn(TestId, &mut Context) -> Result<P> + Send + Sync + 'static,
    ) -> Self {
        let factory: Arc<Factory> = Arc::new(move |test, context| {
            Ok(Box::new(Guarded(call_hook(HOOK, || factory(test, context))?)))
        });
        Self { name: name.into(), kind, factory }
    }
}

const HOOK: &str = "a test hook";

/// A user's provider, whose errors and panics end the run.
struct Guarded<P>(P);

impl<P: Provider> Provider for Guarded<P> {
    fn after_call(&mut self, context: &mut Context, call: &Call, outcome: &Outcome) -> Result<()> {
        call_hook(HOOK, || self.0.after_call(context, call, outcome))
    }

    fn check(&mut self, context: &mut Context) -> Result<()> {
        call_hook(HOOK, || self.0.check(context))
    }

    fn finish(&mut self, context: &mut Context) -> Result<()> {
        call_hook(HOOK, || self.0.finish(context))
    }
}
