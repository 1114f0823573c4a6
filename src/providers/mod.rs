//! Gives verdicts on calls and states. Providers are what other fuzzers call oracles.
//!
//! In: a call with its outcome, or a state, through a [`Context`]. Out: [`Finding`]s. The built-in
//! property, assertion, optimization and profit tests implement [`Provider`], and so does a [`CustomTest`].
//!
//! A verdict follows from the call and the chain alone, since the executor reverts and restores the
//! chain without notice. A provider leaves the chain's state as it found it, but for the
//! profit tests' ledger, which no contract reads.

mod assertion;
mod classify;
mod context;
mod contracts;
mod filter;
mod finding;
mod ledger;
mod line;
mod optimization;
mod profit;
mod property;
mod provider;
mod proxies;
mod takeover;
mod test_functions;

use anyhow::{Context as _, Result};

use self::assertion::Assertions;
pub use self::context::{Context, Running};
pub use self::contracts::Addition;
pub use self::filter::FindingFilter;
pub use self::finding::{Cause, Failure, FailureSignature, Finding};
pub use self::ledger::granted;
use self::profit::Profit;
pub use self::profit::gain_text;
pub use self::provider::{CustomTest, Provider, SequenceEnd};
use self::takeover::Takeovers;
pub use self::takeover::taken_over;
use self::test_functions::TestFunctions;
use crate::chain::Outcome;
use crate::harness::{Rule, TestId};
use crate::sequence::Call;

pub struct Providers {
    /// Each with its test, if it is a custom one.
    all: Vec<(Box<dyn Provider>, Option<TestId>)>,
    after_invariant: TestFunctions,
}

impl Providers {
    /// The providers for the harness of `context`, whose custom tests are among `custom`.
    pub fn new(context: &mut Context, custom: &[CustomTest]) -> Result<Self> {
        let harness = context.harness.clone();
        let mut all: Vec<(Box<dyn Provider>, _)> = vec![
            (Box::new(Assertions::new(&harness)), None),
            (Box::new(TestFunctions::new(context, &[Rule::Holds, Rule::MustRevert])), None),
            (Box::new(TestFunctions::new(context, &[Rule::Maximize])), None),
        ];
        if let Some(holdings) = harness.holdings.clone() {
            all.push((Box::new(Profit::new(context, holdings)), None));
        }
        for (id, _) in harness.tests().filter(|(_, test)| test.rule == Rule::Takeover) {
            all.push((Box::new(Takeovers(id)), None));
        }
        for (id, test) in harness.tests().filter(|(_, test)| test.rule == Rule::Custom) {
            let found = custom.iter().find(|custom| custom.name == test.name);
            let provider =
                found.context("it has no provider").and_then(|it| (it.factory)(id, context));
            let provider = provider.with_context(|| format!("the custom test {}", test.name))?;
            all.push((provider, Some(id)));
        }
        Ok(Self { all, after_invariant: TestFunctions::new(context, &[Rule::HoldsAtEnd]) })
    }

    /// Judges a call that was just made.
    #[inline]
    pub fn after_call(
        &mut self,
        context: &mut Context,
        call: &Call,
        outcome: &Outcome,
    ) -> Result<()> {
        self.all.iter_mut().try_for_each(|(it, _)| it.after_call(context, call, outcome))
    }

    /// Judges the present state. With `repeat`, unchanged verdicts are reported again. Returns the
    /// work of the tests' calls.
    #[inline]
    pub fn check(&mut self, context: &mut Context, repeat: bool) -> Result<u64> {
        context.repeat = repeat;
        self.ask(context, |provider, context| provider.check(context))
    }

    /// Judges the present state as the `end` of a sequence. Returns the work of the tests' calls.
    pub fn finish(&mut self, context: &mut Context, end: SequenceEnd) -> Result<u64> {
        context.repeat = true;
        match end {
            SequenceEnd::CutShort => return Ok(0),
            SequenceEnd::Complete => {}
            SequenceEnd::FullRun => self.after_invariant.check(context)?,
        }
        self.ask(context, |provider, context| provider.finish(context))
    }

    #[inline]
    fn ask(
        &mut self,
        context: &mut Context,
        question: impl Fn(&mut dyn Provider, &mut Context) -> Result<()>,
    ) -> Result<u64> {
        for (provider, test) in &mut self.all {
            if test.is_none_or(|test| context.filter.evaluates(test)) {
                context.out_of_gas_now = false;
                question(provider.as_mut(), context)?;
            }
        }
        Ok(std::mem::take(&mut context.work))
    }
}
