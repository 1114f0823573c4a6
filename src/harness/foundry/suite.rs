//! Queries a deployed suite for its tests and senders.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::Address;
use alloy_sol_types::{SolType, SolValue};
use anyhow::{Context, Result, bail};
use itertools::Itertools;
use tracing::{info, warn};

use super::{AFTER_INVARIANT, invariant_rule, is_invariant, is_reserved};
use crate::chain::{
    CHEATCODE_ADDRESS, CONSOLE_ADDRESS, CREATE2_DEPLOYER, CellKind, Chain, ClosedFunctions,
    Outcome, Transaction,
};
use crate::config::Settings;
use crate::harness::builder::HarnessBuilder;
use crate::harness::deployer::Deployment;
use crate::harness::watchdog::Watchdog;
use crate::harness::{Build, Harness, Plan, Reverts, Rule, SkippedTest};
use crate::sequence::{Function, FunctionId};

/// If any account may send, this many fixed accounts are listed, for the shrinker to prefer.
const PLAIN_SENDERS: usize = 3;
/// Zero bytes decode as arguments of any type.
const ZERO_ARGUMENTS: &[u8] = &[0; 4096];

pub(in crate::harness) struct DeployedSuite<'a> {
    pub(super) artifact: usize,
    pub(super) address: Address,
    pub(super) build: &'a Build,
    pub(super) settings: &'a Settings,
    pub(super) deployment: &'a Deployment,
    pub(super) chain: Chain,
    pub(super) watchdog: &'a Watchdog,
}

impl<'a> DeployedSuite<'a> {
    pub fn new(deployment: &'a Deployment, plan: &'a Plan, watchdog: &'a Watchdog) -> Self {
        let (address, artifact) = deployment.targets[0];
        let (build, settings) = (&plan.build, &plan.settings);
        let chain = deployment.image.start(watchdog.token.flag());
        Self { artifact, address, build, settings, deployment, chain, watchdog }
    }

    /// Lists `invariants` and their handlers. Returns false if every invariant calls `vm.skip`.
    pub fn list_invariants(
        &mut self,
        invariants: &[FunctionId],
        builder: &mut HarnessBuilder,
    ) -> Result<bool> {
        let tests = &self.settings.tests;
        let mut runs = invariants.is_empty();
        for &id in invariants {
            let function = &self.build.catalog[id];
            let rule = invariant_rule(function);
            if self.skips(id, &[])? {
                let (name, reason) = (function.full_name(), "it calls vm.skip".to_owned());
                builder.harness.skipped_tests.push(SkippedTest { name, kind: rule.kind(), reason });
                continue;
            }
            runs = true;
            if if rule == Rule::Maximize { tests.optimizations } else { tests.properties } {
                builder.add_test(Some(self.address), id, rule);
            }
        }
        if !runs {
            return Ok(false);
        }
        if tests.properties
            && let Some(id) = self.build.function(self.artifact, AFTER_INVARIANT)
        {
            builder.add_test(Some(self.address), id, Rule::HoldsAtEnd);
        }
        self.list_senders(&mut builder.harness)?;
        self.list_targets(builder).with_context(|| builder.harness.name.clone())?;
        builder.add_general_tests((self.address, self.artifact));
        let harness = &mut builder.harness;
        harness.etched = (!harness.when_created.is_empty()).then(|| self.etched(harness));
        harness.fixtures = self.fixtures()?;
        harness.image.close(self.closed_functions());
        Ok(true)
    }

    /// The suite's tests and hooks, but for the invariants that a source calls by name, as a handler
    /// may.
    fn closed_functions(&self) -> ClosedFunctions {
        let is_called = |function: &Function| {
            let call = format!(".{}(", function.name);
            self.build.project.sources.iter().any(|source| source.text.contains(&call))
        };
        let functions = self.build.catalog.of_artifact(self.artifact).map(|(_, function)| function);
        let closed = functions.filter(|it| is_reserved(it) && !(is_invariant(it) && is_called(it)));
        let selectors = closed.filter_map(|it| it.selector_bytes().try_into().ok()).collect();
        ClosedFunctions { address: self.address, selectors }
    }

    /// Lists a `test*` function with parameters. Returns false if it is filtered out or calls
    /// `vm.skip`.
    pub fn list_stateless(
        &mut self,
        test: FunctionId,
        builder: &mut HarnessBuilder,
    ) -> Result<bool> {
        let tests = &self.settings.tests;
        let reverts = if tests.stateless.fail_on_revert { Reverts::All } else { Reverts::Own };
        builder.add_call(Some(self.address), test, 1.0, tests.assertions.then_some(reverts));
        if let Some(uncallable) = builder.harness.warnings.first() {
            bail!(uncallable.message.clone());
        }
        builder.harness.fixtures = self.fixtures()?;
        Ok(!builder.harness.callables.is_empty() && !self.skips(test, ZERO_ARGUMENTS)?)
    }

    fn skips(&mut self, test: FunctionId, arguments: &[u8]) -> Result<bool> {
        let skips = self.query(test, arguments)?.skipped().is_some();
        if skips {
            info!("Skipping {}, which calls vm.skip", self.build.catalog[test].full_name());
        }
        Ok(skips)
    }

    /// The accounts that hold a compiled contract's code but were not created by the set-up.
    fn etched(&mut self, harness: &Harness) -> Vec<(Address, usize)> {
        let cells = harness.image.state().cells().iter().map(|(location, _)| location);
        let accounts = cells.filter(|it| it.kind == CellKind::Code).map(|it| it.address);
        let unknown = accounts.filter(|address| harness.deployed.iter().all(|it| it.0 != *address));
        Vec::from_iter(unknown.filter_map(|address| {
            Some((address, self.build.project.identify(&self.chain.code(address))?))
        }))
    }

    fn list_senders(&mut self, harness: &mut Harness) -> Result<()> {
        let mut excluded: Vec<Address> = self.getter("excludeSenders()")?;
        if harness.senders.is_empty() {
            let listed: Vec<Address> = self.getter("targetSenders()")?;
            harness.senders =
                listed.iter().filter(|it| !excluded.contains(it)).unique().copied().collect();
            if harness.senders.is_empty() && !listed.is_empty() {
                warn!("{} excludes all of its targetSenders, so anyone sends", harness.name);
            }
        }
        excluded.extend([Address::ZERO, CHEATCODE_ADDRESS, CONSOLE_ADDRESS, CREATE2_DEPLOYER]);
        excluded.retain(|address| !harness.senders.contains(address));
        harness.any_sender = harness.senders.is_empty();
        if harness.any_sender {
            let plain =
                (1u64..).map(|number| Address::left_padding_from(&(number << 16).to_be_bytes()));
            let plain = plain.filter(|&it| !excluded.contains(&it) && !self.chain.is_contract(it));
            harness.senders = plain.take(PLAIN_SENDERS).collect();
        }
        harness.excluded_senders = excluded;
        self.chain.check_fetches()
    }

    fn query(&mut self, function: FunctionId, arguments: &[u8]) -> Result<Outcome> {
        let function = &self.build.catalog[function];
        let transaction = Transaction {
            from: self.settings.tests.sender,
            to: self.address,
            data: &[function.selector_bytes(), arguments].concat(),
            gas_limit: self.settings.tests.gas_limit,
            ..Transaction::default()
        };
        let query =
            |chain: &mut Chain| chain.query(&transaction).with_context(|| function.full_name());
        self.watchdog.run(&mut self.chain, || function.full_name(), query)
    }

    /// Calls a function of the suite and decodes its output, as a tuple if there are several
    /// values. `None` if the call reverts.
    pub(super) fn read(
        &mut self,
        function: FunctionId,
        arguments: &[u8],
    ) -> Result<Option<DynSolValue>> {
        let outcome = self.query(function, arguments)?;
        let types = DynSolType::Tuple(self.build.catalog[function].outputs.clone());
        Ok(match types.abi_decode_params(&outcome.output).ok().filter(|_| outcome.succeeded()) {
            Some(DynSolValue::Tuple(mut values)) if values.len() <= 1 => values.pop(),
            several => several,
        })
    }

    /// The list that a getter such as `targetSenders()` returns; empty if it is missing or reverts.
    pub(super) fn getter<T>(&mut self, signature: &str) -> Result<Vec<T>>
    where
        Vec<T>: SolValue + From<<<Vec<T> as SolValue>::SolType as SolType>::RustType>,
    {
        let Some(id) = self.build.function(self.artifact, signature) else { return Ok(Vec::new()) };
        let outcome = self.query(id, &[])?;
        let list = Vec::<T>::abi_decode(&outcome.output).ok().filter(|_| outcome.succeeded());
        if list.is_none() {
            let name = self.build.catalog[id].full_name();
            warn!("{name} gives no usable list, so it counts as empty");
        }
        Ok(list.unwrap_or_default())
    }
}
