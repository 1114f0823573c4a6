//! The failures of an earlier JSON report, which a run accepts.
//!
//! A failure is recognised by its test, its reason without numbers, the text of its statement and
//! the functions that it needs. None of these changes with the seed or with a line number.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use regex::regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{FunctionSet, Reproducer};
use crate::config::ConfigError;
use crate::corpus::WrittenSequence;
use crate::executor::Executor;
use crate::harness::{Harness, TestId};
use crate::locate::Place;
use crate::providers::{FailureSignature, SequenceEnd};
use crate::sequence::{Resolver, Step, message_text};

/// A failure to which the baseline lists this many ways has more than one run finds.
const MANY_WAYS: usize = 3;

/// An earlier JSON report.
#[derive(Debug, Deserialize)]
pub struct Baseline {
    version: u32,
    tests: Vec<ReportedTest>,
    #[serde(default)]
    functions: Vec<ReportedFunction>,
}

#[derive(Debug, Deserialize)]
struct ReportedFunction {
    name: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReportedTest {
    name: String,
    harness: Option<String>,
    status: String,
    #[serde(flatten)]
    first: ReportedFailure,
    #[serde(default)]
    other_failures: Vec<ReportedFailure>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ReportedFailure {
    reason: String,
    location: Option<String>,
    statement: Option<String>,
    sequence: Vec<Value>,
}

/// A failure of the baseline that a run neither reproduced nor found again.
#[derive(Clone, Debug)]
pub struct FixedFailure {
    /// The name of its test.
    pub test: String,
    /// Its reason in the baseline.
    pub reason: String,
    /// Its `file:line` in the baseline.
    pub location: Option<String>,
    /// Its sequence was run and passed. Otherwise that no longer fits the contracts.
    pub replayed: bool,
}

/// The names of the functions that a sequence calls, each with whether that is an inner call.
type Names = BTreeSet<(String, bool)>;

/// One of the baseline's failures, on today's harness.
struct Accepted<'a> {
    test: TestId,
    reported: &'a ReportedFailure,
    functions: Names,
    steps: Option<Vec<Step>>,
    /// The failure that `steps` show today.
    signature: Option<FailureSignature>,
    is_found: AtomicBool,
}

/// The part of a baseline that concerns one campaign.
pub struct AcceptedFailures<'a> {
    baseline: &'a Baseline,
    failures: Vec<Accepted<'a>>,
}

impl Baseline {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || {
            let text = std::fs::read_to_string(path)?;
            let baseline: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .context("it is no report of --json-report")?;
            ensure!(baseline.version == 1, "its version is {}; update medusa", baseline.version);
            Ok(baseline)
        };
        read().map_err(|error| {
            let message = format!("cannot read the baseline {}: {error:#}", path.display());
            ConfigError::Unreadable(message).into()
        })
    }

    /// Replays the failures of the tests that `executor` has.
    pub fn replay(&self, executor: &mut Executor) -> Result<AcceptedFailures<'_>> {
        let (harness, mut failures) = (executor.harness().clone(), Vec::new());
        let resolver = harness.resolver();
        for entry in self.tests.iter().filter(|it| it.status == "failed") {
            let suites = entry.harness.as_deref().zip(harness.saved_name());
            let test =
                harness.saved_test(&entry.name).filter(|_| suites.is_none_or(|(a, b)| a == b));
            let Some(test) = test else { continue };
            for reported in [&entry.first].into_iter().chain(&entry.other_failures) {
                let (steps, mut signature) = (resolve(&reported.sequence, &resolver), None);
                if let Some(steps) = &steps {
                    let findings =
                        executor.replay(steps, SequenceEnd::judged_by(&harness, test))?;
                    let shown = findings.iter().rev().filter_map(|(_, it)| it.failure());
                    let mut own = shown.filter(|it| it.test == test);
                    signature = own
                        .find(|it| is_alike(&it.reason, &reported.reason))
                        .map(|it| it.signature);
                    executor.chain().observers().clear();
                }
                let (functions, is_found) = (names_in(&reported.sequence, false), false.into());
                failures.push(Accepted { test, reported, functions, steps, signature, is_found });
            }
        }
        Ok(AcceptedFailures { baseline: self, failures })
    }
}

/// An edit of the set-up may have moved a contract, so its name goes before its address.
fn resolve(sequence: &[Value], resolver: &Resolver) -> Option<Vec<Step>> {
    let mut steps = sequence.to_vec();
    for step in steps.iter_mut().filter_map(Value::as_object_mut) {
        let contract = step.get("contract").and_then(Value::as_str).unwrap_or_default();
        if resolver.instances(contract).len() == 1 {
            step.remove("target");
        }
    }
    WrittenSequence::parse(json!({"steps": steps}).to_string().as_bytes())?.resolve(resolver).ok()
}

fn names_in(sequence: &[Value], is_inner: bool) -> Names {
    let mut names = Names::new();
    for step in sequence {
        let name = step["contract"].as_str().zip(step["function"].as_str());
        names.extend(name.map(|(contract, function)| (format!("{contract}.{function}"), is_inner)));
        names.extend(step["inner"].as_array().into_iter().flat_map(|it| names_in(it, true)));
    }
    names
}

fn names_of(harness: &Harness, steps: &[Step]) -> Names {
    let called = FunctionSet::of(steps).0.into_iter();
    called.map(|(id, is_inner)| (harness.build.catalog[id].full_name(), is_inner)).collect()
}

/// Whether two reasons differ only in their numbers and addresses.
fn is_alike(a: &str, b: &str) -> bool {
    let words = |text| regex!(r"-?\b(0x[0-9a-fA-F]*|[0-9][0-9.]*)\b").split(text);
    words(a).eq(words(b))
}

impl AcceptedFailures<'_> {
    /// The sequences that still fail, each with its test.
    pub fn sequences(&self) -> impl Iterator<Item = (TestId, &Vec<Step>)> {
        let failing = self.failures.iter().filter(|it| it.signature.is_some());
        failing.filter_map(|it| Some((it.test, it.steps.as_ref()?)))
    }

    /// Whether the baseline has the failure at `place` that was shrunk from the steps `found`.
    pub(super) fn accepts(
        &self,
        harness: &Harness,
        test: TestId,
        shrunk: &Reproducer,
        found: &[Step],
        place: Option<&Place>,
    ) -> bool {
        let bare = |text: &str| text.split_whitespace().join("");
        let alike = Vec::from_iter(self.failures.iter().filter(|it| {
            let statements = it.reported.statement.as_ref().zip(place);
            it.test == test
                && it.signature.is_none_or(|it| it == shrunk.signature)
                && is_alike(&it.reported.reason, &shrunk.reason)
                && statements
                    .is_none_or(|(old, new)| bare(old) == bare(&message_text(&new.statement)))
        }));
        let [needed, called] = [&shrunk.sequence[..], found].map(|it| names_of(harness, it));
        let same = alike.iter().filter(|it| {
            it.functions.is_subset(&needed)
                || needed.is_subset(&it.functions)
                || called == it.functions
        });
        let is_old =
            |(name, _): &(String, bool)| self.baseline.functions.iter().any(|it| it.name == *name);
        same.inspect(|it| it.is_found.store(true, Relaxed)).count() > 0
            || alike.len() >= MANY_WAYS && needed.iter().all(is_old)
    }

    /// The failures that are gone, of the tests that `were_judged`.
    pub fn fixed(
        &self,
        harness: &Harness,
        were_judged: impl Fn(TestId) -> bool,
    ) -> Vec<FixedFailure> {
        let gone =
            self.failures.iter().filter(|it| it.signature.is_none() && !it.is_found.load(Relaxed));
        Vec::from_iter(gone.filter(|it| were_judged(it.test)).map(|it| FixedFailure {
            test: harness.tests[it.test.0].name.clone(),
            reason: it.reported.reason.clone(),
            location: it.reported.location.clone(),
            replayed: it.steps.is_some(),
        }))
    }
}
