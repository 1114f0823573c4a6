//! The one record of a campaign's failures and highest values, with the queue for shrinking.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use alloy_primitives::I256;
use anyhow::Error;
use parking_lot::Mutex;

use super::subject::Goal;
use super::ways::{self, FunctionSet, OpenFailure, Ways};
use super::{FailureId, Reproducer, TestResult, TestState, Verdict};
use crate::config::OptimizationFailure;
use crate::corpus::SharedPrefix;
use crate::executor::Signatures;
use crate::harness::{Harness, Test, TestId, TestKind};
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
    /// This node has shrunk a further way to a known failure, or a shorter form of one.
    OtherWay(Reproducer),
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
    ways: Ways,
    /// The candidates that the last paused job had tried.
    candidates: u64,
    /// The highest value that a worker has seen, which no replay has confirmed.
    highest: Option<(I256, SharedPrefix)>,
    /// The value and sequence to report.
    optimum: Option<(I256, Vec<Step>)>,
    /// Why the test cannot be said to pass, perhaps with a sequence that shows why.
    doubt: Option<(String, Option<Reproducer>)>,
}

impl Row {
    /// The failures to which a further way can be shrunk now, each with its known ways.
    fn open(&self, test: &Test) -> impl Iterator<Item = (&Reproducer, &[FunctionSet])> {
        let idle = self
            .failures
            .iter()
            .filter(|it| it.way == 0 && !self.shrinking.contains(&it.signature));
        idle.filter_map(move |it| Some((it, self.ways.open(test, it.signature)?)))
    }

    /// The known ways to the failure that was `found`, if it lacks a function of each.
    fn ways_lacked_by(&self, test: &Test, found: &Reproducer) -> Option<&[FunctionSet]> {
        let (_, ways) = self.open(test).find(|(it, _)| it.signature == found.signature)?;
        let functions = FunctionSet::of(&found.sequence);
        ways.iter().all(|way| !functions.contains(way)).then_some(ways)
    }
}

/// The results of one campaign so far. All of its threads write here.
pub struct FailureRegistry {
    harness: Arc<Harness>,
    rows: Mutex<Vec<Row>>,
    /// Called with the rows locked, so that it hears of changes in their order.
    listener: Box<dyn Fn(TestId, Update) + Send + Sync>,
    jobs: Mutex<Vec<ShrinkJob>>,
    job_count: AtomicUsize,
    open_count: AtomicUsize,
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
            open_count: AtomicUsize::new(0),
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

    /// Whether a known failure was `found` in what may be a further way. While that failure is being
    /// shrunk, the sequence waits.
    pub(super) fn may_be_new_way(&self, test: TestId, found: &Reproducer) -> bool {
        let row = &mut self.rows.lock()[test.0];
        if row.shrinking.contains(&found.signature) && ways::are_sought(&self.harness, test) {
            row.ways.wait(found.sequence.clone());
        }
        row.ways_lacked_by(&self.harness.tests[test.0], found).is_some()
    }

    /// Numbers a further way that is about to be shrunk, and returns the known ones. Gives `None` if
    /// another thread was first.
    pub(super) fn begin_way(
        &self,
        test: TestId,
        found: &mut Reproducer,
    ) -> Option<Vec<FunctionSet>> {
        let mut rows = self.rows.lock();
        let known = rows[test.0].ways_lacked_by(&self.harness.tests[test.0], found)?.to_vec();
        found.way = known.len();
        rows[test.0].shrinking.push(found.signature);
        self.count_open(&rows);
        Some(known)
    }

    /// Ends the shrinking of a further way that is not worth reporting.
    pub(super) fn drop_way(&self, test: TestId, way: &Reproducer) {
        let mut rows = self.rows.lock();
        rows[test.0].shrinking.retain(|it| *it != way.signature);
        rows[test.0].ways.add(way.signature, &way.sequence, false);
        self.count_open(&rows);
    }

    /// Has a saved failure of `test` examined once that test's failures are shrunk. By then the
    /// workers no longer report it, though it may be a way of its own.
    pub fn keep_waiting(&self, test: TestId, steps: Vec<Step>) {
        if ways::are_sought(&self.harness, test) {
            self.rows.lock()[test.0].ways.waiting.push(steps);
        }
    }

    pub(super) fn next_waiting(&self, test: TestId) -> Option<Vec<Step>> {
        let Row { shrinking, ways, .. } = &mut self.rows.lock()[test.0];
        (shrinking.is_empty() && !ways.waiting.is_empty()).then(|| ways.waiting.remove(0))
    }

    /// The reported ways to one failure.
    pub(super) fn ways_to(&self, test: TestId, signature: FailureSignature) -> Vec<Reproducer> {
        let failures = &self.rows.lock()[test.0].failures;
        failures.iter().filter(|it| it.signature == signature).cloned().collect()
    }

    /// Ends the shrinking of a further way whose functions are a part of the `longer` way's, and
    /// reports it in that one's place.
    pub(super) fn replace_way(&self, test: TestId, longer: &Reproducer, way: Reproducer) {
        self.drop_way(test, &way);
        let failures = &mut self.rows.lock()[test.0].failures;
        let known = failures.iter_mut().find(|it| it.id() == longer.id());
        if let Some(known) = known.filter(|it| self.is_no_longer(&way.sequence, it)) {
            let Reproducer { way: number, found_at_call, found_at_seconds, .. } = *known;
            *known = Reproducer {
                way: number,
                found_at_call,
                found_at_seconds,
                known: known.known,
                ..way
            };
            (self.listener)(test, Update::OtherWay(known.clone()));
        }
    }

    /// The reported way that `steps` are a form of. Where no further ways are sought, there is one.
    pub fn way_of(
        &self,
        test: TestId,
        signature: FailureSignature,
        steps: &[Step],
    ) -> Option<usize> {
        let (failures, functions) = (&self.rows.lock()[test.0].failures, FunctionSet::of(steps));
        let is_form = |way: &&Reproducer| {
            let own = FunctionSet::of(&way.sequence);
            own.contains(&functions)
                || functions.contains(&own)
                || !ways::are_sought(&self.harness, test)
        };
        failures.iter().filter(|it| it.signature == signature).find(is_form).map(|it| it.way)
    }

    fn count_open(&self, rows: &[Row]) {
        let open = rows.iter().zip(&self.harness.tests).flat_map(|(row, test)| row.open(test));
        self.open_count.store(open.count(), Relaxed);
    }

    /// Whether further ways to some failure are sought. Asking takes no lock.
    pub fn has_open_failures(&self) -> bool {
        self.open_count.load(Relaxed) > 0
    }

    /// One of the failures to which further ways are sought, chosen by a `random` number.
    pub fn open_failure(&self, random: u32) -> Option<OpenFailure> {
        let rows = self.rows.lock();
        let mut open = rows
            .iter()
            .zip(self.harness.tests())
            .flat_map(|(row, (id, test))| row.open(test).map(move |it| (id, it)));
        let chosen = (random as usize).checked_rem(self.open_count.load(Relaxed))?;
        let (test, (Reproducer { signature, sequence, .. }, ways)) = open.nth(chosen)?;
        Some(OpenFailure {
            test,
            signature: *signature,
            ways: ways.to_vec(),
            sequence: sequence.clone(),
        })
    }

    /// Ends the shrinking of a failure that began from `input`. Another node's sequence stays if it
    /// is shorter still, and is not known to be minimal.
    pub(super) fn finish_shrinking(&self, test: TestId, input: &[Step], shrunk: Reproducer) {
        let mut rows = self.rows.lock();
        let (row, signature) = (&mut rows[test.0], shrunk.signature);
        row.shrinking.retain(|it| *it != signature);
        let reported = match row.failures.iter_mut().find(|it| it.id() == shrunk.id()) {
            Some(known) => {
                // The result compares higher than its input if a commitment in it has a higher hash.
                if known.sequence == input || self.is_no_longer(&shrunk.sequence, known) {
                    *known = shrunk;
                } else {
                    known.known = shrunk.known;
                }
                (self.listener)(test, Update::Shrunk(known.clone()));
                known
            }
            None => {
                self.last_failure.fetch_max(shrunk.found_at_call, Relaxed);
                (self.listener)(test, Update::OtherWay(shrunk.clone()));
                row.failures.push_mut(shrunk)
            }
        };
        if ways::are_sought(&self.harness, test) {
            row.ways.add(signature, &reported.sequence, true);
            // The shrinker may have left the way in which the failure was found for a shorter one.
            row.ways.wait(input.to_vec());
        }
        self.count_open(&rows);
    }

    /// Offers another node's confirmed sequence for a registered failure.
    pub fn shorten(&self, test: TestId, id: FailureId, reason: String, steps: Vec<Step>) {
        let Row { failures, shrinking, .. } = &mut self.rows.lock()[test.0];
        let Some(known) = failures.iter_mut().find(|it| it.id() == id) else { return };
        if self.is_no_longer(&steps, known) {
            (known.reason, known.sequence) = (reason, steps);
        }
        if !shrinking.contains(&known.signature) {
            (self.listener)(test, Update::Shortened(known.clone()));
        }
    }

    fn is_no_longer(&self, steps: &[Step], than: &Reproducer) -> bool {
        compare(&self.harness.build.catalog, steps, &than.sequence).is_le()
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
            let Row { failures, optimum: best, doubt, .. } = row;
            let mut failures = ways::most_distinct_first(failures);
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
                results.push(TestResult {
                    test: id,
                    name,
                    kind,
                    status,
                    failures,
                    best,
                    best_file: None,
                    error,
                });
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
        minimal: true,
        ..Reproducer::new(reason.to_owned(), Cause::NotTrue.into(), Vec::new())
    })
}
