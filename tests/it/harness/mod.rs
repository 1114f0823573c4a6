//! Deployments, lists of tests and verdicts, mostly with steps written out in place of a campaign.

mod deployment;
mod execution;
mod foundry;
mod runs;
mod verdicts;

use std::sync::Arc;

use alloy_primitives::U256;
use anyhow::Result;
use itertools::Itertools;
use medusa::internal::config::{Overrides, ProjectFlags, Settings, load_in};
use medusa::internal::harness::{Build, Extensions, Harness, plan};
use medusa::internal::providers::{Executor, ExecutorFactory, Failure, Finding};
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
    Ok(plan(&settings, &build(&settings))?[0].deploy(&Default::default(), None, more)?.unwrap())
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

fn executor(harness: Result<Harness>) -> Executor {
    ExecutorFactory::new(Arc::new(harness.unwrap()), &[]).start(&Default::default()).unwrap()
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
fn step(executor: &Executor, text: &str) -> Step {
    let (harness, mut words) = (executor.harness(), text.split(' '));
    let (catalog, name) = (&harness.build.catalog, words.next().unwrap());
    let callable = executor.callables().iter().rfind(|it| catalog[it.function].name == name);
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
        callbacks: Vec::new(),
    })
}

fn take_failures(executor: &mut Executor) -> Vec<Failure> {
    let failures = executor.findings().filter_map(|finding| match finding {
        Finding::Failure(failure) => Some(failure),
        Finding::Value { .. } => None,
    });
    failures.collect()
}

/// Runs calls from the initial state. Returns them, and the failures of the last and after it.
fn run(executor: &mut Executor, calls: &[&str]) -> (Vec<Step>, Vec<Failure>) {
    executor.reset();
    let mut steps = Vec::new();
    for text in calls {
        take_failures(executor);
        steps.push(step(executor, text));
        assert!(executor.execute(steps.last().unwrap()).unwrap().outcome.is_some(), "{text}");
    }
    executor.check_all().unwrap();
    executor.finish(medusa::internal::providers::SequenceEnd::FullRun).unwrap();
    (steps, take_failures(executor))
}

/// The failures of [`run`], each as `test: reason`.
fn failures(executor: &mut Executor, calls: &[&str]) -> Vec<String> {
    let failures = run(executor, calls).1.into_iter();
    failures
        .map(|it| format!("{}: {}", executor.harness().tests[it.test.0].name, it.reason))
        .collect()
}

const NONE: [&str; 0] = [];
