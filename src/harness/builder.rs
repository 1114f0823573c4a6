//! Lists the callable functions and the tests of a deployment.

use std::collections::{BTreeMap, BTreeSet};

use alloy_dyn_abi::DynSolType;
use alloy_primitives::Address;
use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use tracing::warn;

use super::deployer::Deployment;
use super::roles::{self, Role};
use super::watchdog::Watchdog;
use super::{
    Build, Callable, Harness, Plan, Reverts, Rule, SkippedTest, Test, TestKind, Warning,
    WarningKind, filters,
};
use crate::config::Settings;
use crate::sequence::{Entry, Function, FunctionId, abi_type};

/// Why a harness without callable functions cannot pass.
pub const NOTHING_TO_CALL: &str = "there is no function to call: each is a test, or filtered out; add a public function, widen the filters, or pass --all-contracts";
/// The largest arguments that are generated: 256 KiB, twice what nodes accept in a transaction.
const MAX_WORDS: usize = 8192;

/// A harness whose callable functions and tests are being added.
pub(super) struct HarnessBuilder<'a> {
    settings: &'a Settings,
    build: &'a Build,
    pub harness: Harness,
    /// The index in `harness.tests` of each function's test.
    test_indices: BTreeMap<FunctionId, usize>,
}

/// The size in words of values of these types, if each dynamic array has one element.
fn words(types: &[DynSolType]) -> usize {
    let one = |ty: &DynSolType| match ty {
        DynSolType::FixedArray(item, len) => words(std::slice::from_ref(item)).saturating_mul(*len),
        DynSolType::Array(item) => words(std::slice::from_ref(item)),
        DynSolType::Tuple(members) => words(members),
        _ => 1,
    };
    types.iter().map(one).fold(0, usize::saturating_add)
}

/// Whether the arguments of `function` are small enough to generate.
pub(super) fn has_room_for(function: &Function) -> bool {
    words(&function.inputs) <= MAX_WORDS
}

impl<'a> HarnessBuilder<'a> {
    /// Starts with the deployed state, and no functions or tests.
    pub fn new(plan: &'a Plan, deployment: &Deployment) -> Self {
        let harness = Harness {
            name: plan.name.clone(),
            is_stateless: plan.is_stateless(),
            settings: plan.settings.clone(),
            build: plan.build.clone(),
            image: deployment.image.clone(),
            deployed: deployment.contracts.clone(),
            targets: deployment.targets.clone(),
            callables: Vec::new(),
            when_created: Vec::new(),
            etched: None,
            forwarding: Default::default(),
            senders: plan.settings.calls.senders.clone(),
            any_sender: false,
            excluded_senders: Vec::new(),
            attacker: None,
            holdings: None,
            signers: Vec::new(),
            reentrant_senders: Vec::new(),
            tests: Vec::new(),
            skipped_tests: Vec::new(),
            warnings: Vec::new(),
            fixtures: Default::default(),
            setup: deployment.steps.clone(),
            preimages: deployment.preimages.clone(),
            set_up_seed: deployment.seed.clone().filter(|_| !plan.is_stateless()),
            setup_logs: deployment.logs.clone(),
        };
        let (settings, build) = (&plan.settings, &plan.build);
        Self { settings, build, harness, test_indices: BTreeMap::new() }
    }

    /// Makes a function callable at `address`, or on contracts created later if that is `None`,
    /// unless the filters rule it out. With `reverts`, the function also gets an assertion test.
    pub fn add_call(
        &mut self,
        address: Option<Address>,
        function: FunctionId,
        share: f64,
        reverts: Option<Reverts>,
    ) {
        let declared = &self.build.catalog[function];
        let Some(weight) = filters::weight(self.settings, declared) else { return };
        let reverts = reverts.filter(|it| self.settings.tests.assertions || *it != Reverts::None);
        if !has_room_for(declared) {
            let cause = format!("its arguments take over {MAX_WORDS} words");
            return self.leave_out(declared.full_name(), &cause, reverts.and(address).is_some());
        }
        let weight = weight * share;
        match address {
            Some(address) => self.harness.callables.push(Callable { address, function, weight }),
            None => {
                self.harness.when_created.resize_with(self.build.project.artifacts.len(), Vec::new);
                self.harness.when_created[declared.artifact].push((function, weight));
            }
        }
        if let Some(reverts) = reverts {
            self.add_test(address, function, Rule::Call(reverts));
        }
    }

    /// Warns about each function of a called contract that is missing from the catalog because of a
    /// parameter's type.
    pub fn warn_uncallable(&mut self, artifact: usize, tested: bool) {
        let compiled = &self.build.project.artifacts[artifact];
        // A library's functions may take storage pointers, and are not meant to be called directly.
        for function in compiled.abi.functions().filter(|_| !compiled.is_library) {
            let Some(odd) = function.inputs.iter().find(|it| abi_type(it).is_err()) else {
                continue;
            };
            let name = format!("{}.{}", compiled.name, function.signature());
            let cause = format!("medusa cannot make values of the type {}", odd.selector_type());
            self.leave_out(name, &cause, tested && self.settings.tests.assertions);
        }
    }

    fn leave_out(&mut self, name: String, cause: &str, tested: bool) {
        if self.harness.warnings.iter().any(|it| it.function.as_ref() == Some(&name)) {
            return;
        }
        let message = format!("{name} is never called, as {cause}");
        if tested {
            let (name, kind, reason) = (name.clone(), TestKind::Assertion, message.clone());
            self.harness.skipped_tests.push(SkippedTest { name, kind, reason });
        }
        let kind = WarningKind::Limit;
        self.harness.warnings.push(Warning { function: Some(name), ..Warning::new(kind, message) });
    }

    /// Applies a function's test to `address`, or to contracts created later if that is `None`.
    pub fn add_test(&mut self, address: Option<Address>, function: FunctionId, rule: Rule) {
        let place = *self.test_indices.entry(function).or_insert_with(|| {
            let test = Test::named(self.build.catalog[function].full_name(), rule);
            self.harness.tests.push(Test { function: Some(function), latent: true, ..test });
            self.harness.tests.len() - 1
        });
        let test = &mut self.harness.tests[place];
        test.addresses.extend(address);
        test.latent &= address.is_none();
    }

    /// Adds the tests that judge every call and belong to no function. Their names start with that
    /// of the contract under test.
    pub fn add_general_tests(&mut self, (address, artifact): (Address, usize)) {
        let (tests, rules) = (&self.settings.tests, self.settings.rules());
        let contract = &self.build.project.artifacts[artifact].name;
        let events = tests.assertion_events && rules.has_assertion_event_test;
        let (destruction, target) = (tests.destruction, Some(address));
        for (enabled, name, rule, address) in [
            (events, "AssertionFailed(..)", Rule::AssertionEvent, None),
            (tests.overflow, "Integer (over/under)flow", Rule::Overflow, None),
            (destruction, "Target contract is not self-destructed", Rule::Destruction, target),
            (destruction, "No contract can be self-destructed", Rule::Destruction, None),
        ] {
            let test = Test::named(format!("{contract}.{name}"), rule);
            let test = Test { addresses: Vec::from_iter(address), ..test };
            self.harness.tests.extend(enabled.then_some(test));
        }
    }

    /// Lists the functions and tests of a deployment that a Medusa or Echidna config describes.
    pub fn add_configured(&mut self, deployment: &Deployment, watchdog: &Watchdog) -> Result<()> {
        let (settings, build) = (self.settings, self.build);
        let mut instances = Vec::new();
        // A target that only deploys others would leave the profit tests nothing to call.
        let mut own = deployment.targets.iter().flat_map(|it| build.catalog.of_artifact(it.1));
        let only_deploys = !settings.tests.profit.is_empty()
            && own.all(|(_, it)| it.is_view() || matches!(roles::of(it, settings), Role::Test(_)));
        for contract @ &(address, artifact) in
            deployment.targets.iter().chain(&deployment.contracts).unique()
        {
            let is_target = deployment.targets.contains(contract);
            let is_called = if build.project.artifacts[artifact].is_library {
                build.catalog.of_artifact(artifact).any(|(_, it)| filters::is_listed(settings, it))
            } else {
                settings.calls.deployed_contracts
                    || only_deploys
                    || settings.rules().fuzzes_predeploys && deployment.direct.contains(contract)
            };
            if is_target || is_called {
                let tested = is_target || settings.tests.all_contracts;
                instances.push((Some(address), artifact, tested));
            }
        }
        if settings.calls.created_contracts {
            instances.extend(build.deployable().map(|it| (None, it, settings.tests.all_contracts)));
        }

        let mut wrong_signatures = BTreeSet::new();
        for &(address, artifact, tested) in &instances {
            if address.is_some() {
                self.warn_uncallable(artifact, tested);
            }
            for (id, function) in build.catalog.of_artifact(artifact) {
                let role = roles::of(function, settings);
                if let (Role::WrongSignature(shape), true) = (role, tested && address.is_some()) {
                    let name = function.full_name();
                    wrong_signatures
                        .insert(format!("{name} has a test's prefix, so it must {shape}"));
                }
                self.add_function(address, id, role, tested);
            }
        }
        for problem in wrong_signatures {
            ensure!(!settings.rules().reserves_test_prefixes, "{problem}");
            warn!("{problem}; it is fuzzed as an ordinary function");
        }
        let called = instances.iter().filter_map(|&(address, _, tested)| Some((address?, tested)));
        self.add_configured_proxies(called, deployment, watchdog)?;
        deployment.targets.first().into_iter().for_each(|&target| self.add_general_tests(target));

        let present = instances.iter().flat_map(|&(_, it, _)| build.catalog.of_artifact(it));
        let present = present.map(|(_, function)| function.full_name());
        filters::check_lists(settings, &present.chain(self.forwarded_names()).collect_vec())?;
        // A property can fail without any call: in the initial state, or after a wait.
        let judges_states =
            self.harness.tests.iter().any(|it| it.kind != TestKind::Assertion && !it.latent);
        if self.harness.callables.is_empty() && !judges_states {
            let cause = self.harness.warnings.first().map_or(NOTHING_TO_CALL, |it| &it.message);
            bail!("{cause}");
        }
        Ok(())
    }

    fn add_function(&mut self, address: Option<Address>, id: FunctionId, role: Role, tested: bool) {
        let function = &self.build.catalog[id];
        let reverts = match role {
            Role::Test(rule) if tested => return self.add_test(address, id, rule),
            Role::Test(_) | Role::Unused => return,
            Role::Call(reverts) => reverts,
            Role::WrongSignature(_) => Reverts::None,
        };
        if is_fuzzed(function, self.settings) {
            self.add_call(address, id, 1.0, tested.then_some(reverts));
        }
    }
}

pub(super) fn is_fuzzed(function: &Function, settings: &Settings) -> bool {
    match function.entry {
        Entry::Selector(_) => settings.calls.view_functions || !function.is_view(),
        Entry::Receive | Entry::Fallback => settings.calls.fallback_functions,
    }
}

/// The kind of test that a function of a Medusa or Echidna target has, if it has one.
pub(super) fn test_kind(function: &Function, settings: &Settings) -> Option<TestKind> {
    match roles::of(function, settings) {
        Role::Test(rule) => Some(rule.kind()),
        Role::Unused => None,
        Role::Call(_) | Role::WrongSignature(_) => {
            let is_called =
                is_fuzzed(function, settings) && filters::weight(settings, function).is_some();
            (is_called && settings.tests.assertions).then_some(TestKind::Assertion)
        }
    }
}

/// Rejects a harness without tests, unless the settings allow that.
pub(super) fn require_tests(tests: &[Test], settings: &Settings) -> Result<()> {
    let wanted = &settings.tests;
    let prefixes = |all: &[String]| all.iter().map(|prefix| format!("{prefix}*")).join(" or ");
    let returning = |all, ty| format!("a function named {} that returns {ty}", prefixes(all));
    let by_prefix = [
        wanted.properties.then(|| returning(&wanted.property_prefixes, "a bool")),
        wanted.optimizations.then(|| returning(&wanted.optimization_prefixes, "an int256")),
        wanted.assertions.then(|| "a public function with assertions".to_owned()),
    ];
    let expected = match wanted.foundry_names {
        true => "a function named invariant_*, or test* with parameters".to_owned(),
        false => by_prefix.iter().flatten().join(", or "),
    };
    if tests.is_empty() && !expected.is_empty() && settings.campaign.stop_on_no_tests {
        let other = settings.rules().keys.test_kind_advice;
        bail!("there are no tests; add {expected}, or {other}");
    }
    Ok(())
}
