//! Deployments, lists of tests and verdicts, mostly with steps written out in place of a campaign.

mod deployment;
mod foundry;
mod runs;
mod verdicts;

use std::sync::Arc;

use alloy_primitives::U256;
use anyhow::Result;
use itertools::Itertools;
use medusa::internal::config::{Overrides, ProjectFlags, Settings, load_in};
use medusa::internal::harness::{Build, Extensions, Harness, plan};
use medusa::internal::providers::{Failure, Finding, Runner};
use medusa::internal::sequence::{Call, Delay, Entry, Step};

use crate::support::{copy_of, solc, write};

/// Deploys `contracts` of `Cases.sol` with a config file called `file`.
fn deploy_with(file: &str, config: &str, contracts: &str, more: &Extensions) -> Result<Harness> {
    let folder = copy_of("harness/configured");
    write(&folder.path().join(file), config);
    write(&folder.path().join("genesis.json"), r#"{"0x77": {"code": "0xfe"}}"#);
    let contracts = contracts.split_whitespace().map(Into::into).collect();
    let project = ProjectFlags { contracts, ..ProjectFlags::default() };
    let flags = Overrides { target: Some("Cases.sol".into()), project, ..Overrides::default() };
    let mut settings = load_in(folder.path(), &flags)?;
    settings.compile.solc_path = Some(solc());
    Ok(plan(&settings, &build(&settings))?[0].deploy(Arc::default(), more)?.unwrap())
}

fn build(settings: &Settings) -> Arc<Build> {
    Arc::new(Build::new(medusa::internal::compile::compile(settings).unwrap()))
}

fn medusa(contracts: &str, fuzzing: &str) -> Result<Harness> {
    let config = format!("fuzzing: {{{fuzzing}}}");
    deploy_with("medusa.yaml", &config, contracts, &Extensions::default())
}

fn echidna(contract: &str, config: &str) -> Result<Harness> {
    deploy_with("echidna.yaml", config, contract, &Extensions::default())
}

fn runner(harness: Result<Harness>) -> Runner {
    Runner::new(Arc::new(harness.unwrap()), Arc::default(), &[]).unwrap()
}

#[track_caller]
fn assert_error<T>(result: Result<T>, expected: &str) {
    let error = format!("{:#}", result.err().expect(expected));
    assert!(error.contains(expected), "{error}");
}

/// The functions that can be called, sorted.
fn called(harness: &Harness) -> Vec<String> {
    let functions = harness.callables.iter().map(|it| &harness.build.catalog[it.function]);
    functions.map(|function| function.full_name()).sorted().collect()
}

/// The tests that run from the start, sorted.
fn tested(harness: &Harness) -> Vec<&str> {
    harness.tests.iter().filter(|it| !it.latent).map(|it| &*it.name).sorted().collect()
}

/// A call of a function that is callable now, written as its name and numbers: `set 5`.
fn step(runner: &Runner, text: &str) -> Step {
    let (harness, mut words) = (runner.harness(), text.split(' '));
    let (catalog, name) = (&harness.build.catalog, words.next().unwrap());
    let callable = runner.callables().iter().rfind(|it| catalog[it.function].name == name);
    let callable = callable.expect(name);
    let Entry::Selector(selector) = catalog[callable.function].entry else { panic!("{name}") };
    let arguments = words.flat_map(|word| word.parse::<U256>().unwrap().to_be_bytes::<32>());
    Step::Call(Call {
        target: callable.address,
        function: callable.function,
        sender: harness.senders[0],
        data: selector.into_iter().chain(arguments).collect(),
        value: U256::ZERO,
        gas_price: 0,
        delay: Delay::default(),
    })
}

fn take_failures(runner: &mut Runner) -> Vec<Failure> {
    let failures = runner.findings().filter_map(|finding| match finding {
        Finding::Failure(failure) => Some(failure),
        Finding::Value { .. } => None,
    });
    failures.collect()
}

/// Runs calls from the initial state. Returns them, and the failures of the last and after it.
fn run(runner: &mut Runner, calls: &[&str]) -> (Vec<Step>, Vec<Failure>) {
    runner.reset();
    let mut steps = Vec::new();
    for text in calls {
        take_failures(runner);
        steps.push(step(runner, text));
        assert!(runner.execute(steps.last().unwrap()).unwrap().outcome.is_some(), "{text}");
    }
    runner.standing().unwrap();
    runner.finish(medusa::internal::providers::End::FullRun).unwrap();
    (steps, take_failures(runner))
}

/// The failures of [`run`], each as `test: reason`.
fn failures(runner: &mut Runner, calls: &[&str]) -> Vec<String> {
    let failures = run(runner, calls).1.into_iter();
    failures
        .map(|it| format!("{}: {}", runner.harness().tests[it.test.0].name, it.reason))
        .collect()
}

const NONE: [&str; 0] = [];
