//! Finds the suites of a Foundry project and divides their tests into campaigns.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use regex::Regex;
use tracing::warn;

use super::{AFTER_INVARIANT, SET_UP, is_invariant};
use crate::config::Settings;
use crate::harness::plan::{Scope, SharedDeployment};
use crate::harness::{Build, DEPENDENCY_FOLDERS, Plan};
use crate::sequence::{Function, FunctionId};

const WEEK: u64 = 7 * 24 * 60 * 60;
const SECONDS_PER_BLOCK: u64 = 12;

/// The campaigns of every suite that passes the filters.
pub(in crate::harness) fn discover(settings: &Settings, build: &Arc<Build>) -> Result<Vec<Plan>> {
    let project = &build.project;
    let takes_no_arguments = |&suite: &usize| {
        project.artifacts[suite].abi.constructor().is_none_or(|it| it.inputs.is_empty())
    };
    let has_tests = |&suite: &usize| {
        build.catalog.of_artifact(suite).any(|(_, it)| is_test(it))
            || has_profit_tests(settings, build, suite)
    };
    let suites =
        build.contracts().into_iter().filter(takes_no_arguments).filter(has_tests).collect_vec();
    let namesakes = suites.iter().counts_by(|&suite| &project.artifacts[suite].name);

    let mut plans = Vec::new();
    for &suite in suites.iter().filter(|&&suite| is_selected(settings, build, suite)) {
        let name = &project.artifacts[suite].name;
        let name = if namesakes[name] > 1 { project.qualified_name(suite) } else { name.clone() };
        plans.extend(plans_of(settings, build, suite, &name).context(name)?);
    }
    ensure!(
        !suites.is_empty(),
        "there are no tests; add a contract with an invariant* function, or a test* function with parameters"
    );
    ensure!(
        !plans.is_empty(),
        "no test passes the --match-* and --no-match-* filters; the suites with tests are {}",
        suites.iter().map(|&suite| project.qualified_name(suite)).join(", ")
    );
    Ok(plans)
}

pub(in crate::harness) fn is_test(function: &Function) -> bool {
    is_invariant(function) && function.inputs.is_empty() || is_stateless(function)
}

/// Whether a contract gets a campaign for the profit tests even if it has no invariant.
fn has_profit_tests(settings: &Settings, build: &Build, suite: usize) -> bool {
    let path = &build.project.sources[build.project.artifacts[suite].source].path;
    let is_dependency = DEPENDENCY_FOLDERS.iter().any(|it| Path::new(path).starts_with(it));
    !settings.tests.profit.is_empty() && !is_dependency && build.function(suite, SET_UP).is_some()
}

/// Lets time pass in a campaign without invariants, where none can expect it to stand still.
fn with_waits(mut settings: Settings) -> Settings {
    let calls = &mut settings.calls;
    if (calls.max_time_delay, calls.max_block_delay) == (0, 0) {
        (calls.max_time_delay, calls.max_block_delay) = (WEEK, WEEK / SECONDS_PER_BLOCK);
    }
    settings
}

fn is_stateless(function: &Function) -> bool {
    function.name.starts_with("test") && !function.inputs.is_empty()
}

fn is_selected(settings: &Settings, build: &Build, suite: usize) -> bool {
    let (filter, artifact) = (&settings.tests.filter, &build.project.artifacts[suite]);
    filter.admits_contract(&artifact.name)
        && filter.admits_path(&settings.root, &build.project.sources[artifact.source].path)
}

fn plans_of(
    settings: &Settings,
    build: &Arc<Build>,
    suite: usize,
    name: &str,
) -> Result<Vec<Plan>> {
    let inline = &build.project.artifacts[suite].inline_config;
    let lines = |function: Option<&str>| {
        let above = inline.iter().filter(|config| config.function.as_deref() == function);
        above.map(|config| config.line.as_str()).collect_vec()
    };
    let mut suite_settings = settings.with_inline(&lines(None))?;
    if let Some(cheatcodes) = &mut suite_settings.chain.cheatcodes {
        let source = &build.project.sources[build.project.artifacts[suite].source];
        cheatcodes.suite_file = Some(source.path.clone());
    }

    let mut deployments: HashMap<String, SharedDeployment> = HashMap::new();
    let mut plan = |name: String, settings: Settings, scope| {
        let key = format!("{:?}", (&settings.chain, &settings.deploy, settings.calls.gas_price));
        let deployment = deployments.entry(key).or_default().clone();
        Plan { name, settings, build: build.clone(), scope, deployment, records_set_up: true }
    };
    let mut groups: Vec<(String, Settings, Vec<FunctionId>)> = Vec::new();
    let mut stateless = Vec::new();
    for (id, function) in selected_tests(settings, build, suite) {
        if let Some(reason) = why_invalid(function) {
            let (name, scope) = (function.full_name(), Scope::Invalid { test: id, reason });
            stateless.push(plan(name, suite_settings.clone(), scope));
            continue;
        }
        let own = suite_settings.with_inline(&lines(Some(&function.name)));
        let own = own.with_context(|| function.signature.clone())?;
        if is_stateless(function) {
            let name = format!("{name}.{}", function.signature);
            stateless.push(plan(name, single_call(own), Scope::Stateless { suite, test: id }));
            continue;
        }
        let key = campaign_key(&own);
        match groups.iter_mut().find(|group| group.0 == key) {
            Some(group) => group.2.push(id),
            None => groups.push((key, own, vec![id])),
        }
    }

    if groups.is_empty()
        && settings.tests.filter.test.is_none()
        && has_profit_tests(&suite_settings, build, suite)
    {
        groups.push((String::new(), with_waits(suite_settings.clone()), Vec::new()));
    }

    stateless.iter_mut().for_each(|plan| plan.records_set_up = !groups.is_empty());
    let (usual, is_split) = (campaign_key(&suite_settings), groups.len() > 1);
    let invariants = groups.into_iter().map(|(key, settings, invariants)| {
        let members = invariants.iter().map(|&id| &build.catalog[id].name).join(", ");
        let name =
            if is_split && key != usual { format!("{name} ({members})") } else { name.to_owned() };
        plan(name, settings, Scope::Invariants { suite, invariants })
    });
    Ok(invariants.chain(stateless).collect())
}

/// The suite's tests that pass the filters. Warns about a hook whose name has the wrong letter
/// case.
fn selected_tests<'a>(
    settings: &Settings,
    build: &'a Build,
    suite: usize,
) -> Vec<(FunctionId, &'a Function)> {
    let filter = &settings.tests.filter;
    let mut tests = Vec::new();
    for (id, function) in build.catalog.of_artifact(suite) {
        let (name, signature) = (function.full_name(), &function.signature);
        let hook =
            [SET_UP, AFTER_INVARIANT].into_iter().find(|it| it.eq_ignore_ascii_case(signature));
        // forge matches the signature. The name is tried too, so that `^name$` works.
        let matches = |it: &Regex| it.is_match(signature) || it.is_match(&function.name);
        let is_admitted = filter.test.as_ref().is_none_or(matches)
            && !filter.not_test.as_ref().is_some_and(matches);
        if let Some(hook) = hook.filter(|hook| hook != signature) {
            warn!("{name} is never called as a hook; did you mean {hook}?");
        } else if is_admitted && (is_stateless(function) || is_invariant(function)) {
            tests.push((id, function));
        }
    }
    tests
}

/// The error that forge reports instead of running `function`, if it has one.
fn why_invalid(function: &Function) -> Option<&'static str> {
    if function.name.starts_with("testFail") {
        Some("forge has removed testFail*; use vm.expectRevert")
    } else {
        (is_invariant(function) && !function.inputs.is_empty())
            .then_some("an invariant takes no parameters")
    }
}

/// The settings that inline config can change. Invariants with equal keys share a campaign.
fn campaign_key(Settings { chain, deploy, calls, tests, campaign, .. }: &Settings) -> String {
    format!("{:?}", (chain, deploy, calls, campaign, tests.fail_on_revert, &tests.profit))
}

fn single_call(mut settings: Settings) -> Settings {
    let Settings { deploy, calls, tests, campaign, .. } = &mut settings;
    (calls.sequence_length, calls.max_time_delay, calls.max_block_delay) = (1, 0, 0);
    (calls.shortest_full_run, calls.created_contracts) = (None, false);
    calls.send_value(tests.stateless.value_percent);
    (campaign.test_limit, campaign.timeout) = (tests.stateless.test_limit, tests.stateless.timeout);
    if calls.senders.is_empty() {
        calls.senders.push(deploy.deployer);
    }
    settings
}
