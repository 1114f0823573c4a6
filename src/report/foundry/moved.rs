//! The addresses that contracts get in a Foundry test, where those differ from medusa's.
//!
//! An isolated call raises its sender's nonce, and so moves the contracts that the sender creates
//! later. A Foundry test calls `setUp` and the handlers from its own frame, so forge does not
//! isolate the calls that those make.

use std::collections::BTreeMap;

use alloy_primitives::{Address, hex};
use anyhow::Result;
use itertools::Itertools;
use regex::{Captures, Regex};

use crate::chain::{Chain, Transaction};
use crate::harness::Harness;
use crate::report::ReplayContext;
use crate::sequence::Step;

/// Each contract's address without isolation, by its address with isolation.
#[derive(Default)]
pub(super) struct MovedContracts(BTreeMap<Address, Address>);

impl MovedContracts {
    /// Runs the deployment and `steps` with and without isolation, and pairs what they create.
    pub fn find(cx: &ReplayContext, harness: &Harness, steps: &[Step]) -> Result<Self> {
        let (mut moved, settings) = (Self::default(), &harness.settings);
        if !settings.chain.execution.isolate {
            return Ok(moved);
        }
        let mut plain_settings = settings.clone();
        plain_settings.chain.execution.isolate = false;
        let mut isolated = harness.build.new_chain(settings, cx.limits.token.flag())?;
        let mut plain = harness.build.new_chain(&plain_settings, cx.limits.token.flag())?;
        for step in harness.setup.iter() {
            step.apply(&mut isolated, settings)?;
            step.apply(&mut plain, settings)?;
            moved.pair(&isolated, &plain);
        }
        for step in steps {
            for chain in [&mut isolated, &mut plain] {
                chain.advance(step.delay().seconds, step.delay().blocks);
            }
            let Some(call) = step.call() else { continue };
            let transaction = harness.transaction(call);
            isolated.call(&transaction)?;
            let data = &hex::decode(moved.rewrite(&hex::encode(&call.data))?)?;
            let [from, to] = [call.sender, call.target].map(|it| *moved.0.get(&it).unwrap_or(&it));
            plain.call(&Transaction { from, to, data, ..transaction })?;
            moved.pair(&isolated, &plain);
        }
        Ok(moved)
    }

    fn pair(&mut self, isolated: &Chain, plain: &Chain) {
        let pairs = isolated.created().iter().copied().zip(plain.created().iter().copied());
        self.0.extend(pairs.filter(|(ours, theirs)| ours != theirs));
    }

    /// Replaces the addresses in `text`, both in literals and in hex strings.
    pub fn rewrite(&self, text: &str) -> Result<String> {
        if self.0.is_empty() {
            return Ok(text.to_owned());
        }
        let spellings = |it: &Address| [it.to_checksum(None), hex::encode(it)];
        let pairs =
            self.0.iter().flat_map(|(old, new)| spellings(old).into_iter().zip(spellings(new)));
        let replacements = BTreeMap::from_iter(pairs);
        let pattern = Regex::new(&replacements.keys().join("|"))?;
        Ok(pattern.replace_all(text, |found: &Captures<'_>| &replacements[&found[0]]).into_owned())
    }
}
