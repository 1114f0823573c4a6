//! What the threads of one campaign have in common.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};

use super::hooks::{Hooks, ValueHook};
use super::{Observations, Stopper};
use crate::cluster;
use crate::corpus::{Input, SharedCorpus};
use crate::executor::ExecutorFactory;
use crate::harness::{Harness, TestId, call_hook};
use crate::mutators::{Constants, Technique, Techniques};
use crate::shrink::ShrinkOptions;
use crate::stages::{FunctionCounters, Totals};
use crate::triage::{
    AcceptedFailures, Baseline, FailureRegistry, SimplerValues, TriageContext, Update,
};

/// A campaign that is ready to run.
pub(super) struct Campaign<'a> {
    pub harness: Arc<Harness>,
    pub hooks: &'a Hooks,
    pub techniques: Techniques,
    pub baseline: Option<&'a Baseline>,
    pub stopper: &'a Stopper,
    /// The limit on calls; 0 is none.
    pub call_limit: u64,
    pub timeout: Option<Duration>,
}

/// What the other threads tell the coordinator.
pub(super) enum Message {
    WorkerCreated(usize),
    /// A fuzzed sequence added coverage.
    Found(Arc<Input>),
    Test(TestId, Box<Update>),
    /// The campaign cannot go on.
    Error(Error),
    WorkerDestroyed(usize, WorkerSummary),
    /// The thread that talks to the cluster has ended.
    ExchangeEnded,
}

/// What a campaign's only worker does in place of fuzzing.
pub(super) type Work<'a> = dyn Fn(&Shared, &mut WorkerSummary) -> Result<()> + Sync + 'a;

/// What a worker did.
#[derive(Default)]
pub(super) struct WorkerSummary {
    pub functions: FunctionCounters,
    /// By test: whether the worker ever evaluated it.
    pub evaluated: Vec<bool>,
    pub observations: Observations,
}

pub(super) struct Shared<'a> {
    pub campaign: Campaign<'a>,
    pub triage: TriageContext<'a>,
    pub totals: Arc<Totals>,
    pub messages: Sender<Message>,
    /// Leads to the cluster's thread, if there is one.
    pub exchange: Option<Sender<cluster::Note>>,
    /// The workers that have not stopped fuzzing.
    pub fuzzing_workers: AtomicUsize,
    /// The campaign's age when the last of them stopped, in microseconds.
    pub fuzzing_micros: AtomicU64,
    /// The count of fuzzed calls at the last new coverage.
    pub last_coverage: AtomicU64,
}

impl<'a> Shared<'a> {
    /// Starts the campaign's clock.
    pub fn new(
        campaign: Campaign<'a>,
        mut constants: Constants,
        accepted: Option<AcceptedFailures<'a>>,
        messages: Sender<Message>,
        exchange: Option<Sender<cluster::Note>>,
    ) -> Self {
        let Campaign { ref harness, hooks, .. } = campaign;
        if !campaign.techniques.has(Technique::Dictionary) {
            let Constants { contracts, hidden_libraries, .. } = constants;
            constants = Constants { contracts, hidden_libraries, ..Constants::default() };
        }
        let (to_coordinator, to_exchange) = (messages.clone(), exchange.clone());
        // A receiver that has gone has nothing left to save or share.
        let registry = FailureRegistry::new(harness.clone(), move |test, update: Update| {
            if let Some(exchange) = &to_exchange {
                drop(exchange.send(cluster::Note::Test(test, update.clone().into())));
            }
            drop(to_coordinator.send(Message::Test(test, update.into())));
        });
        let value_hook = hooks.simpler_values.clone();
        let triage = TriageContext {
            executors: ExecutorFactory::new(harness.clone(), &hooks.tests),
            registry,
            corpus: SharedCorpus::default(),
            phases: campaign.stopper.phases(campaign.timeout),
            started: Instant::now(),
            constants: Arc::new(constants),
            accepted,
            last_stage: hooks.last_stage.unwrap_or(ShrinkOptions::default().last_stage),
            simpler_values: value_hook.map(|hook| until_error(hook, messages.clone())),
        };
        let due = campaign.timeout.and_then(|timeout| triage.started.checked_add(timeout));
        let timeout = due.map(|due| (triage.phases.fuzzing.clone(), due));
        let run_length =
            harness.limit_counts_runs().then_some(harness.settings.calls.sequence_length);
        let totals = Totals::new(campaign.call_limit, run_length, timeout);
        Self {
            fuzzing_workers: AtomicUsize::new(harness.settings.campaign.workers),
            campaign,
            triage,
            totals: Arc::new(totals),
            messages,
            exchange,
            fuzzing_micros: AtomicU64::new(0),
            last_coverage: AtomicU64::new(0),
        }
    }

    /// Sends the coordinator a message. The coordinator outlives every sender.
    pub fn send(&self, message: Message) {
        drop(self.messages.send(message));
    }
}

/// The value hook's first error ends the run. What was found is still shrunk, without the hook.
fn until_error(hook: Arc<ValueHook>, messages: Sender<Message>) -> Box<SimplerValues> {
    let has_failed = AtomicBool::new(false);
    Box::new(move |function, value| {
        if has_failed.load(Relaxed) {
            return Vec::new();
        }
        call_hook("a value hook", || hook(function, value)).unwrap_or_else(|error| {
            has_failed.store(true, Relaxed);
            drop(messages.send(Message::Error(error)));
            Vec::new()
        })
    })
}
