//! The one record of a campaign's failures and highest values, with the queue for shrinking.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use alloy_primitives::I256;
use anyhow::Error;
use parking_lot::Mutex;

use super::subject::Goal;
use super::{Reproducer, TestResult, TestState, Verdict};
use crate::config::OptimizationFailure;
use crate::corpus::SharedPrefix;
use crate::executor::Signatures;
use crate::harness::{Harness, TestId, TestKind};
use crate::providers::{Cause, FailureSignature};
use crate::sequence::{Step, compare};
use crate::shrink::Shrinker;

/// The most distinct failures kept for one test.
const MAX_FAILURES: usize = 256;

/// A change to a test's result, for the threads that save and share results.
#[derive(Clone)]
pub enum Update {
    /// The test has a new failure, which is about to be shrunk.
    Found(Reproducer),
    /// This node has finished shrinking a failure.
    Shrunk(Reproducer),
    /// Another node had a shorter sequence for a failure that this node has finished shrinking.
    Shortened(Reproducer),
    /// The test's highest value, and a sequence that reaches it.
    Optimum(I256, Vec<Step>),
}

/// A sequence that is being shrunk.
pub(super) struct ShrinkJob {
    pub goal: Goal,
    pub shrinker: Shrinker,
    /// The failure as it was found; `None` for an optimum.
    pub found: Option<Reproducer>,
    /// The valid signatures of the sequence as it was found, once shrinking has begun. Candidates
    /// keep them as they are, and are signed again when they run.
    pub signatures: Option<Signatures>,
}

/// What is known about one test.
#[derive(Clone, Default)]
struct Row {
    failures: Vec<Reproducer>,
    /// The failures that are still being shrunk.
    shrinking: Vec<FailureSignature>,
    /// The candidates that the last paused job had tried.
    candidates: u64,
    /// The highest value that a worker has seen, which no replay has confirmed.
    highest: Option<(I256, SharedPrefix)>,
    /// The value and sequence to report.
    optimum: Option<(I256, Vec<Step>)>,
    /// Why the test cannot be said to pass, perhaps with a sequence that shows why.
    doubt: Option<(String, Option<Reproducer>)>,
}

/// The results of one campaign so far. All of its threads write here.
pub struct FailureRegistry {
    harness: Arc<Harness>,
    rows: Mutex<Vec<Row>>,
    /// Called with the rows locked, so that it hears of changes in their order.
    listener: Box<dyn Fn(TestId, Update) + Send + Sync>,
    jobs: Mutex<Vec<ShrinkJob>>,
    job_count: AtomicUsize,
    /// Each test has failed, but for those of contracts that may never be created.
    pub all_failed: AtomicBool,
    /// The count of fuzzed calls at the last new failure.
    pub last_failure: AtomicU64,
}

impl FailureRegistry {
    /// An empty registry, which tells `listener` of each change.
    pub fn new(
        harness: Arc<Harness>,
        listener: impl Fn(TestId, Update) + Send + Sync + 'static,
    ) -> Self {
        Self {
            rows: Mutex::new(vec![Row::default(); harness.tests.len()]),
            harness,
            listener: Box::new(listener),
            jobs: Mutex::default(),
            job_count: AtomicUsize::new(0),
            all_failed: AtomicBool::new(false),
            last_failure: AtomicU64::new(0),
        }
    }

    /// Whether a failure is registered, or its test has no room for more.
    pub fn is_known(&self, test: TestId, signature: FailureSignature) -> bool {
        let failures = &self.rows.lock()[test.0].failures;
        failures.len() >= MAX_FAILURES || failures.iter().any(|it| it.signature.matches(signature))
    }

    /// Registers a confirmed failure. Returns false if another thread was first.
    pub(super) fn add(&self, test: TestId, found: &Reproducer) -> bool {
        let mut rows = self.rows.lock();
        let row = &mut rows[test.0];
        if row.failures.iter().any(|known| known.signature == found.signature) {
            return false;
        }
        row.failures.push(found.clone());
        row.shrinking.push(found.signature);
        (self.listener)(test, Update::Found(found.clone()));
        let mut tests = rows.iter().zip(&self.harness.tests);
        self.all_failed
            .store(tests.all(|(row, test)| test.latent || !row.failures.is_empty()), Relaxed);
        self.last_failure.fetch_max(found.found_at_call, Relaxed);
        true
    }

    /// Ends the shrinking of a failure that began from `input`. Another node's sequence stays if it
    /// is shorter still, and is not known to be minimal.
    pub(super) fn finish_shrinking(&self, test: TestId, input: &[Step], shrunk: Reproducer) {
        let row = &mut self.rows.lock()[test.0];
        let Reproducer { signature, reason, sequence, minimal, .. } = shrunk;
        row.shrinking.retain(|it| *it != signature);
        if let Some(known) = self.keep_shorter(row, signature, reason.clone(), sequence.clone()) {
            // The result compares higher than its input if a commitment in it has a higher hash.
            if known.sequence == input {
                (known.reason, known.sequence) = (reason, sequence.clone());
            }
            known.minimal = minimal && known.sequence == sequence;
            (self.listener)(test, Update::Shrunk(known.clone()));
        }
    }

    /// Offers another node's confirmed sequence for a registered failure.
    pub fn shorten(
        &self,
        test: TestId,
        signature: FailureSignature,
        reason: String,
        steps: Vec<Step>,
    ) {
        let row = &mut self.rows.lock()[test.0];
        let is_shrunk = !row.shrinking.contains(&signature);
        if let Some(known) = self.keep_shorter(row, signature, reason, steps).filter(|_| is_shrunk)
        {
            (self.listener)(test, Update::Shortened(known.clone()));
        }
    }

    fn keep_shorter<'a>(
        &self,
        row: &'a mut Row,
        signature: FailureSignature,
        reason: String,
        steps: Vec<Step>,
    ) -> Option<&'a mut Reproducer> {
        let known = row.failures.iter_mut().find(|known| known.signature == signature)?;
        if compare(&self.harness.build.catalog, &steps, &known.sequence).is_le() {
            (known.reason, known.sequence) = (reason, steps);
        }
        Some(known)
    }

    /// Makes a test end in an error, for the first `reason` given, unless it also has a real failure.
    pub fn doubt(&self, test: TestId, reason: String, sequence: Option<Reproducer>) {
        self.rows.lock()[test.0].doubt.get_or_insert((reason, sequence));
    }

    /// Keeps a value that a worker has seen, if it is higher or as high in fewer steps.
    pub fn offer_value(&self, test: TestId, value: I256, sequence: SharedPrefix) {
        let highest = &mut self.rows.lock()[test.0].highest;
        if highest.as_ref().is_none_or(|(old, steps)| (value, steps.len()) > (*old, sequence.len()))
        {
            *highest = Some((value, sequence));
        }
    }

    /// The highest value that was offered, with its sequence.
    pub fn highest_value(&self, test: TestId) -> Option<(I256, SharedPrefix)> {
        self.rows.lock()[test.0].highest.clone()
    }

    /// Sets the value and sequence to report, unless those that are set are better.
    pub fn set_optimum(&self, test: TestId, value: I256, steps: Vec<Step>) {
        let (optimum, catalog) =
            (&mut self.rows.lock()[test.0].optimum, &self.harness.build.catalog);
        let is_beaten = |(old, known): &(I256, Vec<Step>)| {
            old.cmp(&value).then_with(|| compare(catalog, &steps, known)).is_le()
        };
        if optimum.as_ref().is_none_or(is_beaten) {
            *optimum = Some((value, steps.clone()));
            (self.listener)(test, Update::Optimum(value, steps));
        }
    }

    /// Whether a sequence waits to be shrunk. Asking takes no lock.
    pub fn has_jobs(&self) -> bool {
        self.job_count.load(Relaxed) > 0
    }

    pub(super) fn queue(&self, job: ShrinkJob) {
        self.rows.lock()[job.goal.test.0].candidates = job.shrinker.executed();
        let mut jobs = self.jobs.lock();
        jobs.push(job);
        self.job_count.store(jobs.len(), Relaxed);
    }

    /// Takes the job that has tried the fewest candidates.
    pub(super) fn take_job(&self) -> Option<ShrinkJob> {
        let mut jobs = self.jobs.lock();
        let (index, _) = jobs.iter().enumerate().min_by_key(|(_, job)| job.shrinker.executed())?;
        self.job_count.store(jobs.len() - 1, Relaxed);
        Some(jobs.remove(index))
    }

    pub fn any_failed(&self) -> bool {
        self.rows.lock().iter().any(|row| !row.failures.is_empty())
    }

    pub fn states(&self) -> Vec<TestState> {
        Vec::from_iter(self.rows.lock().iter().map(|row| match &row.failures[..] {
            [] => TestState::Open,
            _ if !row.shrinking.is_empty() => TestState::Large(row.candidates),
            failures => TestState::Solved { minimal: failures.iter().all(|it| it.minimal) },
        }))
    }

    /// The final results, given which tests the workers `evaluated`. After an `error`, no test
    /// passes. Tests of contracts that no call created are left out.
    pub fn results(&self, evaluated: &[bool], error: Option<&Error>) -> Vec<TestResult> {
        let (rows, mut results) = (self.rows.lock().clone(), Vec::new());
        for (row, (id, test)) in rows.into_iter().zip(self.harness.tests()) {
            let Row { mut failures, optimum: best, doubt, .. } = row;
            // Beside a theft, a purchase is mostly the same theft after some needless payment.
            if failures.iter().any(|it| it.signature.cause == Cause::Profit) {
                failures.retain(|it| it.signature.cause != Cause::Purchase);
            }
            let is_clean = failures.is_empty() && doubt.is_none();
            // What came from another node may have run on no worker.
            let ran = evaluated[id.0] || best.is_some() || !is_clean;
            if test.kind == TestKind::Optimization && ran && is_clean && error.is_none() {
                let rule = self.harness.settings.rules().optimization_failure;
                failures.extend(without_value(rule, best.as_ref().map(|it| it.0)));
            }
            let (status, error) = match (doubt, error) {
                _ if !failures.is_empty() => (Verdict::Failed, None),
                (Some((reason, sequence)), _) => {
                    failures.extend(sequence);
                    (Verdict::Error, Some(reason))
                }
                (None, Some(error)) => {
                    (Verdict::Error, Some(format!("the campaign did not finish: {error:#}")))
                }
                (None, None) => (if ran { Verdict::Passed } else { Verdict::NotRun }, None),
            };
            if ran || !test.latent {
                let (name, kind) = (test.name.clone(), test.kind);
                results.push(TestResult { test: id, name, kind, status, failures, best, error });
            }
        }
        results
    }
}

/// The failure of an optimization test that never gave what its own tool takes for a value.
fn without_value(rule: OptimizationFailure, best: Option<I256>) -> Option<Reproducer> {
    let reason = match (rule, best) {
        (OptimizationFailure::NoValueAboveMinimum, None | Some(I256::MIN)) => {
            "it never returned a value above the minimum"
        }
        (OptimizationFailure::NoValue, None) => "it reverted in every state",
        _ => return None,
    };
    Some(Reproducer {
        reason: reason.to_owned(),
        signature: Cause::NotTrue.into(),
        sequence: Vec::new(),
        found_at_call: 0,
        found_at_seconds: 0.0,
        file: None,
        minimal: true,
    })
}
