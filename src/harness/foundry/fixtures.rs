//! Reads a suite's `fixture*` values.

use std::collections::BTreeMap;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::U256;
use anyhow::Result;

use super::DeployedSuite;

/// The most values read from a fixture function that takes an index, in case it never reverts.
const MAX_VALUES: usize = 4096;

/// The key in [`Harness::fixtures`](crate::harness::Harness::fixtures) for a parameter's name.
pub fn fixture_key(name: &str) -> String {
    name.trim_matches('_').to_ascii_lowercase()
}

impl DeployedSuite<'_> {
    pub(super) fn fixtures(&mut self) -> Result<BTreeMap<String, Vec<DynSolValue>>> {
        let mut fixtures: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (id, function) in self.build.catalog.of_artifact(self.artifact) {
            let Some(name) = function.name.strip_prefix("fixture") else { continue };
            let values = fixtures.entry(fixture_key(name)).or_default();
            match function.inputs[..] {
                [] => match self.read(id, &[])? {
                    Some(DynSolValue::Array(all) | DynSolValue::FixedArray(all)) => {
                        values.extend(all)
                    }
                    single => values.extend(single),
                },
                [DynSolType::Uint(256)] => {
                    for index in 0..MAX_VALUES {
                        let index = U256::from(index).to_be_bytes::<32>();
                        let Some(value) = self.read(id, &index)? else { break };
                        values.push(value);
                    }
                }
                _ => {}
            }
        }
        fixtures.retain(|_, values| !values.is_empty());
        Ok(fixtures)
    }
}
