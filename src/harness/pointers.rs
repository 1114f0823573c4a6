//! The deployed functions that an argument of function type may name.

use alloy_primitives::Function;
use itertools::Itertools;

use super::roles::{self, Role};
use super::{Harness, filters};
use crate::sequence::Entry;

impl Harness {
    /// The functions that can be called, and the other deployed ones that the filters leave to a
    /// contract. A suite's filters say which functions may change the state, so there the others
    /// are only `view` and `pure` ones.
    pub fn function_pointers(&self) -> Vec<Function> {
        let (settings, catalog) = (&self.settings, &self.build.catalog);
        let deployed = self.deployed.iter().filter(|it| self.build.is_deployable(it.1));
        let others = deployed.flat_map(|&(address, artifact)| {
            let functions = catalog.of_artifact(artifact).filter(|(_, it)| {
                let is_free = || {
                    matches!(roles::of(it, settings), Role::Call(_))
                        && filters::weight(settings, it).is_some()
                };
                it.is_view() || !settings.rules().has_suites && is_free()
            });
            functions.map(move |(id, _)| (address, id))
        });
        let all = self.callables.iter().map(|it| (it.address, it.function)).chain(others);
        let pointers = all.filter_map(|(address, id)| match catalog[id].entry {
            Entry::Selector(selector) => Some(Function::from((address, selector))),
            _ => None,
        });
        pointers.sorted().dedup().collect()
    }
}
