//! What a saved sequence records about its harness.

use alloy_primitives::{hex, keccak256};
use itertools::Itertools;

use super::{Harness, Rule, TestId};
use crate::sequence::{CallDefaults, Resolver, SavedSequence, Step};

impl Harness {
    /// What converts between steps and files for this harness.
    pub(crate) fn resolver(&self) -> Resolver<'_> {
        let mut resolver = Resolver::new(&self.build.catalog, &self.deployed);
        resolver.calls = CallDefaults {
            callables: self.callables.iter().map(|it| (it.address, it.function)).collect(),
            sender: self.senders[0],
            gas_price: self.settings.calls.gas_price,
        };
        resolver
    }

    /// The saved form of `steps`, which make `test` fail if there is one.
    pub(crate) fn saved_form(
        &self,
        resolver: &Resolver,
        test: Option<TestId>,
        steps: &[Step],
    ) -> SavedSequence {
        let calls = steps.iter().filter_map(Step::call).count();
        let is_full_run = self.settings.calls.full_run_lengths().contains(&calls)
            && test.is_some_and(|it| self.needs_full_run(it));
        let mut saved = resolver.save(steps);
        saved.harness = self.saved_name().map(str::to_owned);
        saved.test = test.map(|test| self.tests[test.0].name.clone());
        saved.full_run = is_full_run.then(|| self.full_run_stamp());
        saved
    }

    /// Whether `test` is an `afterInvariant`. Such a test's failures are saved and shared as they
    /// were found, since a shrunk sequence is not a full run.
    pub(crate) fn needs_full_run(&self, test: TestId) -> bool {
        self.tests[test.0].rule == Rule::HoldsAtEnd
    }

    /// A hash of the depths and of the handlers with their weights.
    pub(crate) fn full_run_stamp(&self) -> String {
        let handlers = self.callables.iter();
        let handlers = handlers
            .map(|it| format!("{} {}", self.build.catalog[it.function].full_name(), it.weight));
        let (shortest, longest) = self.settings.calls.full_run_lengths().into_inner();
        let text = format!(
            "{}\n{}",
            [shortest, longest].iter().dedup().join("-"),
            handlers.sorted().join("\n")
        );
        hex::encode(&keccak256(text)[..8])
    }
}
