//! The places where a library user's code takes part in a campaign.

use std::sync::Arc;

use alloy_dyn_abi::DynSolValue;
use anyhow::{Context, Result};

use super::Fuzzer;
use crate::corpus::Corpus;
use crate::harness::{ChainSetup, Extensions, Harness};
use crate::mutators::{Generator, Random};
use crate::providers::CustomTest;
use crate::sequence::{Call, Function, Step};
use crate::shrink::ShrinkStage;

type SequenceHook = dyn Fn(&mut Draft<'_>) -> Result<Option<Vec<Step>>> + Send + Sync;
pub(super) type ValueHook =
    dyn Fn(&Function, &DynSolValue) -> Result<Vec<DynSolValue>> + Send + Sync;

#[derive(Clone, Default)]
pub(super) struct Hooks {
    setup: Vec<Arc<dyn ChainSetup>>,
    pub tests: Vec<CustomTest>,
    pub sequences: Option<Arc<SequenceHook>>,
    pub simpler_values: Option<Arc<ValueHook>>,
    /// Where shrinking ends, if not after all its stages.
    pub last_stage: Option<ShrinkStage>,
}

impl Hooks {
    /// What the hooks add to a harness when it is deployed.
    pub fn extensions(&self) -> Extensions {
        let tests = self.tests.iter().map(|test| (test.name.clone(), test.kind)).collect();
        Extensions { setup: self.setup.clone(), tests }
    }
}

/// A hook's error or panic ends the run, which keeps what it has found.
impl Fuzzer<'_> {
    /// Adds steps before or after the deployment of each harness.
    #[must_use]
    pub fn with_setup(mut self, setup: impl ChainSetup + 'static) -> Self {
        self.hooks.setup.push(Arc::new(setup));
        self
    }

    /// Adds a test to each harness. Its failures are shrunk and reported like any other.
    #[must_use]
    pub fn with_test(mut self, test: CustomTest) -> Self {
        self.hooks.tests.push(test);
        self
    }

    /// Asks `hook` before each sequence. What it returns is run from the initial state and feeds
    /// the search; `None` leaves the turn to the search.
    #[must_use]
    pub fn with_sequences(
        mut self,
        hook: impl Fn(&mut Draft<'_>) -> Result<Option<Vec<Step>>> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.sequences = Some(Arc::new(hook));
        self
    }

    /// Asks `hook` what the shrinker should try in place of an argument or a part of one. Values of
    /// another type, and those that are not smaller, are passed over.
    #[must_use]
    pub fn with_simpler_values(
        mut self,
        hook: impl Fn(&Function, &DynSolValue) -> Result<Vec<DynSolValue>> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.simpler_values = Some(Arc::new(hook));
        self
    }
}

/// What a sequence hook builds from.
pub struct Draft<'a> {
    pub(super) harness: &'a Harness,
    pub(super) generator: &'a mut Generator,
    pub(super) corpus: &'a Corpus,
}

impl<'a> Draft<'a> {
    /// The harness that is being fuzzed.
    pub fn harness(&self) -> &'a Harness {
        self.harness
    }

    /// The worker's randomness. A hook that uses no other keeps the seed repeatable.
    pub fn rng(&mut self) -> &mut Random {
        self.generator.rng()
    }

    /// A call to the function named like `Vault.deposit(uint256)`, with generated arguments.
    pub fn call(&mut self, name: &str) -> Result<Call> {
        let catalog = &self.harness.build.catalog;
        let mut callables = self.harness.callables.iter();
        let callable = callables.find(|it| catalog[it.function].full_name() == name);
        let callable = callable.with_context(|| format!("{name} is not a fuzzed function"))?;
        Ok(self.generator.call_to(*callable, None))
    }

    /// A call like those that the search makes.
    pub fn any_call(&mut self) -> Option<Call> {
        self.generator.call(&self.harness.callables)
    }

    /// A sequence from the corpus, if that has any.
    pub fn corpus_sequence(&mut self) -> Option<Vec<Step>> {
        self.corpus.sample(self.generator.rng()).map(|testcase| testcase.input.steps())
    }
}
