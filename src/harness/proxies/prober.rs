//! Sends selectors to a contract, to learn where its fallback takes them.

use std::collections::BTreeSet;
use std::sync::Arc;

use alloy_primitives::map::HashSet;
use alloy_primitives::{Address, Selector, fixed_bytes};
use anyhow::Result;
use itertools::Itertools;

use super::{Baseline, Proxy, Route, filter};
use crate::bytecode::{instructions, op};
use crate::cancel::CancellationToken;
use crate::chain::{CellKind, Chain, Interrupted, Location, Receiver, Site, Transaction};
use crate::harness::{Build, Harness};
use crate::sequence::{Entry, FunctionId};

/// Selectors that stand for those of no function.
const UNKNOWN: [Selector; 2] = [fixed_bytes!("0xd3c1a5e7"), fixed_bytes!("0x2b9e6f41")];
/// The arguments of a probe. Most decoders reject them, so a function that is reached ends early.
const ARGUMENTS: [u8; 96] = [0xfd; 96];
/// The bytes of a probe that must arrive unchanged. A forwarder may cut off or append a sender, and
/// a clone appends its immutable arguments.
const MATCHED: usize = 36;
const PROBE_GAS: u64 = 1_000_000;
/// The senders that are tried, since a transparent proxy forwards nothing from its admin.
const MAX_SENDERS: usize = 8;

/// Probes contracts on a chain of its own, which leaves a campaign's logs and coverage alone.
pub struct Prober {
    chain: Chain,
}

/// What came of sending one selector.
struct Probe {
    receivers: Vec<Receiver>,
    revert: Option<Site>,
    /// The slots and the code that were read and not written, each with its index among all reads.
    cells: Vec<(usize, Location)>,
}

fn has_opcode(code: &[u8], opcodes: &[u8]) -> bool {
    instructions(code).any(|it| opcodes.contains(&it.opcode))
}

fn delegates(code: &[u8]) -> bool {
    has_opcode(code, &[op::DELEGATECALL, op::CALLCODE])
}

/// The selectors of `artifacts`.
fn selectors(build: &Build, artifacts: impl Iterator<Item = usize>) -> Vec<Selector> {
    let functions = artifacts.flat_map(|it| build.catalog.of_artifact(it));
    let selectors = functions.filter_map(|(_, it)| match it.entry {
        Entry::Selector(selector) => Some(selector),
        _ => None,
    });
    selectors.sorted_unstable().dedup().collect()
}

fn function_of(build: &Build, artifact: Option<usize>, entry: Entry) -> Option<FunctionId> {
    build.catalog.of_artifact(artifact?).find(|it| it.1.entry == entry).map(|it| it.0)
}

impl Prober {
    /// A prober in the initial state.
    pub fn new(harness: &Harness, token: &CancellationToken) -> Self {
        let mut chain = harness.image.start(token.flag());
        chain.enter_sandbox();
        Self { chain }
    }

    /// Goes to the present state of `chain`.
    pub fn follow(&mut self, chain: &Chain) {
        self.chain.restore(&chain.snapshot_at(chain.checkpoint()));
    }

    /// Whether `code`, which is that of `artifact`, is worth probing. Code without an ABI must
    /// delegate, since one of its own functions may well call a namesake with the same arguments.
    pub fn may_forward(build: &Build, artifact: Option<usize>, code: &[u8]) -> bool {
        artifact.map_or_else(
            || delegates(code),
            |it| {
                build.project.artifacts[it].abi.fallback.is_some()
                    && has_opcode(code, &[op::DELEGATECALL, op::CALLCODE, op::CALL])
            },
        )
    }

    /// The proxy that is at `address` in the initial state, if there is one.
    pub(in crate::harness) fn initial(
        &mut self,
        harness: &Harness,
        address: Address,
    ) -> Result<Option<Proxy>> {
        let (build, code) = (&harness.build, self.chain.code(address));
        let named = harness.deployed.iter().find(|it| it.0 == address).map(|it| it.1);
        // A config may give a proxy its implementation's ABI, and has then said what to call.
        let artifact = named.or_else(|| build.project.identify(&code));
        if !Self::may_forward(build, artifact, &code) {
            return Ok(None);
        }
        let (baseline, is_keyed) = self.baseline(harness, address)?;
        let is_local = |it: &(Location, _)| it.0.address == address && it.0.kind == CellKind::Code;
        let candidates = if is_keyed && !harness.image.state().cells().iter().any(is_local) {
            // Each selector would cost a request to the fork's node.
            Vec::new()
        } else if is_keyed || baseline.receivers.is_empty() {
            selectors(build, build.deployable())
        } else {
            selectors(build, harness.deployed.iter().map(|it| it.1).unique())
        };
        let proxy = self.scan(harness, address, artifact, baseline, &candidates)?;
        Ok(Some(proxy).filter(|it| !it.routes.is_empty() || !it.accounts.is_empty()))
    }

    /// Probes a contract that a fuzzed call has created.
    pub fn created(
        &mut self,
        harness: &Harness,
        address: Address,
        artifact: Option<usize>,
    ) -> Result<Proxy> {
        let (baseline, is_keyed) = self.baseline(harness, address)?;
        let candidates = self.candidates(harness, address, &baseline, is_keyed).unwrap_or_default();
        self.scan(harness, address, artifact, baseline, &candidates)
    }

    /// `old` after the cells that it [depends on](Proxy::depends_on) among `written` have changed.
    /// `None` if it still holds.
    pub fn update(
        &mut self,
        harness: &Harness,
        old: &Proxy,
        written: &[Location],
    ) -> Result<Option<Proxy>> {
        let keyed = written.iter().filter_map(|cell| old.selector_cells.get(cell));
        let keyed = keyed.flatten().copied().unique().collect_vec();
        if written.iter().any(|cell| old.baseline.cells.contains(cell)) {
            let (baseline, is_keyed) = self.baseline(harness, old.address)?;
            if baseline != *old.baseline {
                let candidates = self.candidates(harness, old.address, &baseline, is_keyed);
                let candidates = candidates.unwrap_or_else(|| old.exceptions.clone());
                let proxy = self.scan(harness, old.address, old.artifact, baseline, &candidates)?;
                return Ok(Some(proxy));
            }
        }
        if keyed.is_empty() {
            return Ok(None);
        }
        let mut proxy = old.clone();
        keyed.into_iter().try_for_each(|it| self.route(harness, &mut proxy, it))?;
        let is_same =
            proxy.routes == old.routes && Arc::ptr_eq(&proxy.selector_cells, &old.selector_cells);
        Ok((!is_same).then_some(proxy))
    }

    /// Every compiled selector, if `baseline` does not show where they go. Most proxies send all to
    /// one place, and probing each would slow down a sequence that creates or upgrades one.
    fn candidates(
        &mut self,
        Harness { build, .. }: &Harness,
        address: Address,
        baseline: &Baseline,
        is_keyed: bool,
    ) -> Option<Vec<Selector>> {
        let is_choosy = baseline.receivers.is_empty() && delegates(&self.chain.code(address));
        (is_keyed || is_choosy).then(|| selectors(build, build.deployable()))
    }

    /// The baseline, and whether the selector decides which cells are read, as in a diamond.
    fn baseline(&mut self, harness: &Harness, to: Address) -> Result<(Baseline, bool)> {
        let mut first = None;
        for &sender in harness.senders.iter().take(MAX_SENDERS) {
            let probe = self.probe(sender, to, UNKNOWN[0])?;
            let forwards = !probe.receivers.is_empty();
            if forwards || first.is_none() {
                first = Some((sender, probe));
            }
            if forwards {
                break;
            }
        }
        let (sender, probe) = match first {
            Some(first) => first,
            None => (Address::ZERO, self.probe(Address::ZERO, to, UNKNOWN[0])?),
        };
        let other = self.probe(sender, to, UNKNOWN[1])?;
        let is_keyed = other.cells != probe.cells;
        let mut cells: HashSet<_> = probe.cells.iter().map(|it| it.1).collect();
        if probe.receivers.is_empty() && !is_keyed && !delegates(&self.chain.code(to)) {
            // This is most likely a plain fallback, unless its destination has yet to be set.
            cells.retain(|it| it.kind == CellKind::Storage && self.chain.get(it).is_zero());
        }
        let receivers = self.identify(&harness.build, &probe.receivers);
        Ok((Baseline { sender, receivers, revert: probe.revert, cells }, is_keyed))
    }

    fn identify(&mut self, build: &Build, receivers: &[Receiver]) -> Vec<(Address, Option<usize>)> {
        let addresses = receivers.iter().map(|it| it.address);
        addresses.map(|it| (it, build.project.identify(&self.chain.code(it)))).collect()
    }

    /// A proxy whose `candidates` are probed, and whose other selectors go where `baseline` went.
    fn scan(
        &mut self,
        harness: &Harness,
        address: Address,
        artifact: Option<usize>,
        baseline: Baseline,
        candidates: &[Selector],
    ) -> Result<Proxy> {
        let (build, baseline) = (&harness.build, Arc::new(baseline));
        let mut proxy = Proxy {
            address,
            artifact,
            routes: Default::default(),
            exceptions: Vec::new(),
            selector_cells: Arc::default(),
            accounts: baseline.cells.iter().map(|it| it.address).unique().collect(),
            baseline: baseline.clone(),
        };
        // The first contract on the way that has a function runs it.
        for (index, receiver) in baseline.receivers.iter().enumerate().rev() {
            for (id, function) in receiver.1.iter().flat_map(|&it| build.catalog.of_artifact(it)) {
                let weight = filter::weight(harness, &proxy, &baseline.receivers[..=index], id);
                proxy.routes.insert(function.entry, Route { function: id, weight });
            }
        }
        let own = artifact.iter().flat_map(|&it| build.catalog.of_artifact(it));
        let own: BTreeSet<_> = own.map(|(_, function)| function.entry).collect();
        proxy.routes.retain(|entry, _| !own.contains(entry));
        for &selector in candidates.iter().filter(|&&it| !own.contains(&Entry::Selector(it))) {
            self.route(harness, &mut proxy, selector)?;
        }
        Ok(proxy)
    }

    /// Probes one selector, and records in `proxy` where it goes and what decides that.
    fn route(&mut self, harness: &Harness, proxy: &mut Proxy, selector: Selector) -> Result<()> {
        let (build, entry) = (&harness.build, Entry::Selector(selector));
        let mut probe = self.probe(proxy.baseline.sender, proxy.address, selector)?;
        if proxy.artifact.is_none() && probe.receivers.first().is_some_and(|it| !it.is_delegate) {
            probe.receivers.clear();
        }
        let mut receivers = self.identify(build, &probe.receivers);
        let mut reached = receivers.iter().enumerate();
        let reached =
            reached.find_map(|(index, it)| Some((index, function_of(build, it.1, entry)?)));
        proxy.routes.remove(&entry);
        if let Some((index, function)) = reached {
            receivers.truncate(index + 1);
            probe.cells.retain(|it| it.0 < probe.receivers[index].reads);
            let weight = filter::weight(harness, proxy, &receivers, function);
            proxy.routes.insert(entry, Route { function, weight });
        } else if proxy.artifact.is_none()
            && receivers.is_empty()
            && probe.revert != proxy.baseline.revert
        {
            // The selector is one of the contract's own, and what its function reads is no route.
            probe.cells.clear();
        }
        let usual = &proxy.baseline.receivers;
        let is_usual = usual.starts_with(&receivers) && usual.is_empty() == receivers.is_empty();
        if !is_usual && !proxy.exceptions.contains(&selector) {
            proxy.exceptions.push(selector);
        }
        for (_, cell) in probe.cells {
            let is_known = proxy.baseline.cells.contains(&cell)
                || proxy.selector_cells.get(&cell).is_some_and(|it| it.contains(&selector));
            if cell.kind == CellKind::Storage && !is_known {
                Arc::make_mut(&mut proxy.selector_cells).entry(cell).or_default().push(selector);
                if !proxy.accounts.contains(&cell.address) {
                    proxy.accounts.push(cell.address);
                }
            }
        }
        Ok(())
    }

    fn probe(&mut self, from: Address, to: Address, selector: Selector) -> Result<Probe> {
        let data = &[&selector[..], &ARGUMENTS].concat();
        let transaction =
            Transaction { from, to, data, gas_limit: PROBE_GAS, ..Default::default() };
        let (outcome, forwards) = self.chain.query_forwards(&transaction, MATCHED);
        let revert = match outcome {
            Ok(outcome) => (!outcome.succeeded()).then_some(outcome.site),
            Err(error) if error.is::<Interrupted>() || self.chain.is_forked() => return Err(error),
            // An unsupported cheatcode ends the campaign only if a fuzzed call meets it.
            Err(_) => Some(Site::default()),
        };
        let cells = self.chain.reads().enumerate().filter(|(_, cell)| {
            matches!(cell.kind, CellKind::Storage | CellKind::Code)
                && !forwards.written.contains(cell)
        });
        Ok(Probe { cells: cells.collect(), receivers: forwards.receivers, revert })
    }
}
