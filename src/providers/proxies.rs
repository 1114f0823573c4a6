//! The called proxies in the present state of a sequence, which its calls create and upgrade.

use std::sync::Arc;

use alloy_primitives::Address;
use anyhow::Result;

use crate::cancel::CancellationToken;
use crate::chain::{Chain, Checkpoint};
use crate::harness::{Harness, Prober, Proxy, Reverts, TestId};
use crate::sequence::{Call, FunctionId};

pub(crate) struct Proxies {
    current: Vec<Arc<Proxy>>,
    /// For each change in this sequence: the index and the value that it replaced, if any.
    journal: Vec<Option<(usize, Arc<Proxy>)>>,
    /// By function. Empty if the harness has no proxy.
    tested_only_forwarded: Vec<bool>,
    /// Started on first use, which most campaigns never come to.
    prober: Option<Box<Prober>>,
    token: CancellationToken,
}

impl Proxies {
    pub fn new(harness: &Harness, token: &CancellationToken) -> Self {
        let mut tested_only_forwarded = Vec::new();
        for function in &harness.forwarding.tested_only_forwarded {
            tested_only_forwarded.resize(harness.build.catalog.size(), false);
            tested_only_forwarded[function.index()] = true;
        }
        let (current, token) = (harness.forwarding.proxies.clone(), token.clone());
        Self { current, journal: Vec::new(), tested_only_forwarded, prober: None, token }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.current.is_empty()
    }

    /// Records a new or changed proxy. Returns whether its address had one before.
    pub fn put(&mut self, proxy: Arc<Proxy>) -> bool {
        let index = self.current.iter().position(|it| it.address == proxy.address);
        self.journal.push(index.map(|index| (index, self.current[index].clone())));
        match index {
            Some(index) => self.current[index] = proxy,
            None => self.current.push(proxy),
        }
        index.is_some()
    }

    /// Undoes the last [`Self::put`].
    pub fn undo(&mut self) {
        match self.journal.pop().flatten() {
            Some((index, earlier)) => self.current[index] = earlier,
            None => drop(self.current.pop()),
        }
    }

    /// The proxy at `address`, if `function` is not one of its own.
    pub fn forwarding(
        &self,
        harness: &Harness,
        address: Address,
        function: FunctionId,
    ) -> Option<&Proxy> {
        let proxy = self.current.iter().find(|it| it.address == address)?;
        (proxy.artifact != Some(harness.build.catalog[function].artifact)).then_some(proxy)
    }

    /// Whether an upgrade has put another function in the place of the one that `call` names. The
    /// call would then be reported under the wrong name, and might get around the filters.
    #[inline]
    pub fn divert(&self, harness: &Harness, call: &Call) -> bool {
        let diverts = |it: &Proxy| it.diverts(call.function, &harness.build.catalog[call.function]);
        !self.journal.is_empty()
            && self.forwarding(harness, call.target, call.function).is_some_and(diverts)
    }

    /// The test that judges `call`, given that of its function. A mere revert never fails a call
    /// through a proxy, since the project's own tool would not have made that call.
    #[inline]
    pub fn test_of(
        &self,
        harness: &Harness,
        call: &Call,
        test: Option<(TestId, Reverts)>,
    ) -> Option<(TestId, Reverts)> {
        if self.current.is_empty() {
            return test;
        }
        let (test, reverts) = test?;
        if self.forwarding(harness, call.target, call.function).is_some() {
            return Some((test, Reverts::None));
        }
        (self.tested_only_forwarded.get(call.function.index()) != Some(&true))
            .then_some((test, reverts))
    }

    /// Probes the `suspects` that the last call created, each with its artifact.
    pub fn among_created(
        &mut self,
        chain: &Chain,
        harness: &Harness,
        suspects: &[(Address, Option<usize>)],
    ) -> Result<Vec<Proxy>> {
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        let prober = self.prober(chain, harness);
        suspects.iter().map(|&(address, it)| prober.created(harness, address, it)).collect()
    }

    /// The proxies that the writes since `before` have changed, as they are now.
    pub fn upgraded(
        &mut self,
        chain: &Chain,
        harness: &Harness,
        before: Checkpoint,
    ) -> Result<Vec<Proxy>> {
        let changes = chain.writes_since(before).filter(|(_, old, now)| old != now);
        let watched = changes.map(|(cell, ..)| cell);
        let watched = watched.filter(|cell| self.current.iter().any(|it| it.depends_on(cell)));
        let written = Vec::from_iter(watched);
        if written.is_empty() {
            return Ok(Vec::new());
        }
        let (proxies, prober) = (self.current.clone(), self.prober(chain, harness));
        proxies.iter().filter_map(|it| prober.update(harness, it, &written).transpose()).collect()
    }

    /// The prober, in the present state of `chain`.
    #[cold]
    fn prober(&mut self, chain: &Chain, harness: &Harness) -> &mut Prober {
        let prober = self.prober.get_or_insert_with(|| Prober::new(harness, &self.token).into());
        prober.follow(chain);
        prober
    }
}
