//! The addresses that contracts get in a Foundry test, where those differ from medusa's.
//!
//! A test that inherits a Medusa or Echidna harness lies at forge's address, and creates its
//! contracts from there.
//!
//! An isolated call raises its sender's nonce, and so moves the contracts that the sender creates
//! later. A standalone test calls `setUp` and the handlers from its own frame, so forge does not
//! isolate the calls that those make.

use std::collections::BTreeMap;

use alloy_primitives::{Address, hex};
use anyhow::Result;
use itertools::Itertools;
use regex::{Captures, Regex};

use crate::chain::Chain;
use crate::harness::Harness;
use crate::report::ReplayContext;
use crate::sequence::{Call, Step};

/// Each contract's address in the test, by its address in the campaign.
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
            let (Step::Call(call), Step::Call(same)) = (step, moved.step(step)?) else { continue };
            isolated.call(&harness.transaction(call))?;
            plain.call(&harness.transaction(&same))?;
            moved.pair(&isolated, &plain);
        }
        Ok(moved)
    }

    pub fn address(&self, address: Address) -> Address {
        *self.0.get(&address).unwrap_or(&address)
    }

    /// `step` with the test's addresses.
    pub fn step(&self, step: &Step) -> Result<Step> {
        let Step::Call(call) = step else { return Ok(step.clone()) };
        let data = hex::decode(self.rewrite(&hex::encode(&call.data))?)?;
        let [sender, target] = [call.sender, call.target].map(|it| self.address(it));
        Ok(Step::Call(Call { sender, target, data, ..call.clone() }))
    }

    /// Pairs what the last transactions of the two chains created.
    pub fn pair(&mut self, campaign: &Chain, test: &Chain) {
        let pairs = campaign.created().iter().copied().zip(test.created().iter().copied());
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
