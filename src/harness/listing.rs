//! Lists the callable functions and the tests of a deployment.

use std::collections::{BTreeMap, BTreeSet};

use alloy_dyn_abi::DynSolType;
use alloy_primitives::Address;
use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use tracing::warn;

use super::deployer::Deployment;
use super::roles::{self, Role};
use super::{Build, Callable, Reverts, Rule, Test, TestKind, filters};
use crate::config::{Dialect, Settings};
use crate::sequence::{Entry, FunctionId};

/// Why a harness without callable functions cannot pass.
pub const NOTHING_TO_CALL: &str = "there is no function to call: each is a test, or filtered out; add a public function, widen the filters, or pass --all-contracts";
/// The largest arguments that are generated: 256 KiB, twice what nodes accept in a transaction.
const MAX_WORDS: usize = 8192;

/// Callable functions and tests, as they are gathered.
pub(super) struct Listing<'a> {
    settings: &'a Settings,
    build: &'a Build,
    pub callables: Vec<Callable>,
    pub when_created: Vec<Vec<(FunctionId, f64)>>,
    pub tests: Vec<Test>,
    /// The place in `tests` of each function's test.
    places: BTreeMap<FunctionId, usize>,
    /// The functions left out for the size of their arguments.
    oversized: BTreeSet<FunctionId>,
}

/// How many words values of these types take if each list has one element.
fn words(types: &[DynSolType]) -> usize {
    let one = |ty: &DynSolType| match ty {
        DynSolType::FixedArray(item, len) => words(std::slice::from_ref(item)).saturating_mul(*len),
        DynSolType::Array(item) => words(std::slice::from_ref(item)),
        DynSolType::Tuple(members) => words(members),
        _ => 1,
    };
    types.iter().map(one).fold(0, usize::saturating_add)
}

impl<'a> Listing<'a> {
    pub fn new(settings: &'a Settings, build: &'a Build) -> Self {
        let (callables, when_created, tests, places, oversized) = Default::default();
        Self { settings, build, callables, when_created, tests, places, oversized }
    }

    /// Makes a function callable at `address`, or on contracts yet to be created, unless it is
    /// filtered out. Its calls are tested if `reverts` says how.
    pub fn add_call(
        &mut self,
        address: Option<Address>,
        function: FunctionId,
        share: f64,
        reverts: Option<Reverts>,
    ) {
        let declared = &self.build.catalog[function];
        let Some(weight) = filters::weight(self.settings, declared) else { return };
        if words(&declared.inputs) > MAX_WORDS {
            if self.oversized.insert(function) {
                let name = declared.full_name();
                warn!("{name} is never called, as its arguments take over {MAX_WORDS} words");
            }
            return;
        }
        let weight = weight * share;
        match address {
            Some(address) => self.callables.push(Callable { address, function, weight }),
            None => {
                self.when_created.resize_with(self.build.project.artifacts.len(), Vec::new);
                self.when_created[declared.artifact].push((function, weight));
            }
        }
        if let Some(reverts) =
            reverts.filter(|it| self.settings.tests.assertions || *it != Reverts::None)
        {
            self.add_test(address, function, Rule::Call(reverts));
        }
    }

    /// Applies a function's test to `address`, or to contracts yet to be created.
    pub fn add_test(&mut self, address: Option<Address>, function: FunctionId, rule: Rule) {
        let place = *self.places.entry(function).or_insert_with(|| {
            let test = Test::named(self.build.catalog[function].full_name(), rule);
            self.tests.push(Test { function: Some(function), latent: true, ..test });
            self.tests.len() - 1
        });
        let test = &mut self.tests[place];
        test.addresses.extend(address);
        test.latent &= address.is_none();
    }

    /// Adds the tests that judge every call, named after the contract under test.
    pub fn add_general_tests(&mut self, (address, artifact): (Address, usize)) {
        let (tests, is_echidna) = (&self.settings.tests, self.settings.dialect == Dialect::Echidna);
        let contract = &self.build.project.artifacts[artifact].name;
        for (enabled, name, rule, address) in [
            (
                tests.assertion_events && is_echidna,
                "AssertionFailed(..)",
                Rule::AssertionEvent,
                None,
            ),
            (tests.overflow, "Integer (over/under)flow", Rule::Overflow, None),
            (
                tests.destruction,
                "Target contract is not self-destructed",
                Rule::Destruction,
                Some(address),
            ),
            (tests.destruction, "No contract can be self-destructed", Rule::Destruction, None),
        ] {
            let test = Test::named(format!("{contract}.{name}"), rule);
            self.tests.extend(enabled.then(|| Test { addresses: Vec::from_iter(address), ..test }));
        }
    }

    /// Lists a deployment from a Medusa or Echidna config.
    pub fn add_configured(&mut self, deployment: &Deployment) -> Result<()> {
        let (settings, build) = (self.settings, self.build);
        let mut instances = Vec::new();
        for contract @ &(address, artifact) in
            deployment.targets.iter().chain(&deployment.contracts).unique()
        {
            let is_target = deployment.targets.contains(contract);
            let is_called = if build.project.artifacts[artifact].is_library {
                build.catalog.of_artifact(artifact).any(|(_, it)| filters::is_listed(settings, it))
            } else {
                settings.calls.deployed_contracts
                    || settings.dialect == Dialect::Medusa && deployment.direct.contains(contract)
            };
            if is_target || is_called {
                instances.push((
                    Some(address),
                    artifact,
                    is_target || settings.tests.all_contracts,
                ));
            }
        }
        if settings.calls.created_contracts {
            let creatable =
                (0..build.project.artifacts.len()).filter(|&it| build.is_deployable(it));
            instances.extend(creatable.map(|it| (None, it, settings.tests.all_contracts)));
        }

        let mut misshapen = BTreeSet::new();
        for &(address, artifact, tested) in &instances {
            for (id, function) in build.catalog.of_artifact(artifact) {
                let role = roles::of(function, settings);
                if let (Role::Misshapen(shape), true) = (role, tested && address.is_some()) {
                    misshapen.insert(format!(
                        "{} has a test's prefix, so it must {shape}",
                        function.full_name()
                    ));
                }
                self.add_function(address, id, role, tested);
            }
        }
        for problem in misshapen {
            ensure!(settings.dialect != Dialect::Echidna, "{problem}");
            warn!("{problem}; it is fuzzed as an ordinary function");
        }
        deployment.targets.first().into_iter().for_each(|&target| self.add_general_tests(target));

        let present = instances.iter().flat_map(|&(_, it, _)| build.catalog.of_artifact(it));
        filters::check_lists(settings, &present.map(|(_, function)| function).collect_vec())?;
        // A property can be false from the start, or after a wait.
        let judges_states =
            self.tests.iter().any(|it| it.kind != TestKind::Assertion && !it.latent);
        ensure!(!self.callables.is_empty() || judges_states, NOTHING_TO_CALL);
        Ok(())
    }

    fn add_function(&mut self, address: Option<Address>, id: FunctionId, role: Role, tested: bool) {
        let (calls, function) = (&self.settings.calls, &self.build.catalog[id]);
        let reverts = match role {
            Role::Test(rule) if tested => return self.add_test(address, id, rule),
            Role::Test(_) | Role::Unused => return,
            Role::Call(reverts) => reverts,
            Role::Misshapen(_) => Reverts::None,
        };
        let has_selector = matches!(function.entry, Entry::Selector(_));
        let wanted = if has_selector {
            calls.view_functions || !function.is_view()
        } else {
            calls.fallback_functions
        };
        if wanted {
            self.add_call(address, id, 1.0, (tested && has_selector).then_some(reverts));
        }
    }
}

/// Refuses a harness without tests, unless the settings ask for none.
pub(super) fn require_tests(tests: &[Test], settings: &Settings) -> Result<()> {
    let wanted = &settings.tests;
    let prefixes = |all: &[String]| all.iter().map(|prefix| format!("{prefix}*")).join(" or ");
    let expected = [
        (wanted.foundry_names, "a function named invariant_*, or test* with parameters".to_owned()),
        (
            wanted.properties && !wanted.foundry_names,
            format!("a function named {} that returns a bool", prefixes(&wanted.property_prefixes)),
        ),
        (
            wanted.optimizations && !wanted.foundry_names,
            format!(
                "a function named {} that returns an int256",
                prefixes(&wanted.optimization_prefixes)
            ),
        ),
        (
            wanted.assertions && !wanted.foundry_names,
            "a public function with assertions".to_owned(),
        ),
    ];
    let expected = expected.into_iter().filter(|it| it.0).map(|it| it.1).join(", or ");
    if tests.is_empty() && !expected.is_empty() && settings.campaign.stop_on_no_tests {
        let other = settings.dialect.choose(
            "turn on another kind of test",
            "change testMode",
            "change --test-mode",
        );
        bail!("there are no tests; add {expected}, or {other}");
    }
    Ok(())
}
