//! What the workers of one campaign have in common.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::time::Instant;

use alloy_primitives::I256;
use anyhow::Error;
use parking_lot::Mutex;

use super::board::Board;
use super::cluster::Note;
use super::feed::Feed;
use super::hooks::Hooks;
use super::meter::Totals;
use super::stop::Flags;
use super::tally::Tally;
use crate::corpus::Seed;
use crate::generate::{Constants, Techniques};
use crate::harness::{Harness, TestId};
use crate::providers::{End, Reproducer, State, Way};
use crate::sequence::{Step, fit_to_limits};

/// A sequence that added coverage, as workers pass it on.
#[derive(Clone)]
pub(super) struct Find {
    pub worker: usize,
    pub seed: Arc<Seed>,
    /// The state before its last step, for as long as some pool keeps it.
    pub state: Weak<State>,
}

/// What workers tell the thread that runs the campaign.
pub(super) enum Notice {
    WorkerCreated(usize),
    /// A fuzzed sequence added coverage.
    Found(Arc<Seed>),
    Test(TestId, News),
    /// The campaign cannot go on.
    Broke(Error),
    WorkerDestroyed(usize, Option<Tally>),
    /// The thread that talks to the cluster has ended.
    ExchangeEnded,
}

/// What has happened to a test.
pub(super) enum News {
    /// It failed in a new way.
    Failed(Reproducer),
    /// This many candidates have been tried for one of its failures.
    Shrinking(u64),
    Shrunk(Reproducer),
    /// Another node has a shorter sequence for this failure, with this reason.
    Shorter(Way, String, Vec<Step>),
    /// Its best value, and a sequence that reaches it.
    Optimum(I256, Vec<Step>),
    /// It cannot be said to pass, for this reason. The sequence may show why.
    Doubted(String, Option<Reproducer>),
}

pub(super) struct Shared {
    pub harness: Arc<Harness>,
    pub hooks: Hooks,
    pub techniques: Techniques,
    pub constants: Arc<Constants>,
    pub test_limit: u64,
    pub started: Instant,
    pub totals: Arc<Totals>,
    pub flags: Flags,
    pub board: Board,
    pub finds: Feed<Find>,
    pub notices: Sender<Notice>,
    /// Leads to the cluster's thread, if there is one.
    pub exchange: Option<Sender<Note>>,
    /// Sequences from disk or from other nodes, last first. One worker replays each.
    arrivals: Mutex<Vec<(End, Vec<Step>)>>,
    /// A hash of each sequence in the corpus: loaded, sent by another node or found here.
    corpus: Mutex<HashSet<u64>>,
    /// The arrivals that wait or are being replayed.
    pub unreplayed: AtomicUsize,
    /// The workers that have not stopped fuzzing.
    pub fuzzing: AtomicUsize,
    /// When the last of them stopped, in microseconds.
    pub fuzzing_micros: AtomicU64,
    /// The count of calls at the last new coverage or failure.
    pub last_progress: AtomicU64,
    pub all_failed: AtomicBool,
    pub value_hook_failed: AtomicBool,
}

impl Shared {
    pub fn new(
        harness: Arc<Harness>,
        hooks: Hooks,
        techniques: Techniques,
        constants: Constants,
        test_limit: u64,
        notices: Sender<Notice>,
    ) -> Self {
        Self {
            board: Board::new(harness.tests.len()),
            fuzzing: AtomicUsize::new(harness.settings.campaign.workers),
            harness,
            hooks,
            techniques,
            constants: Arc::new(constants),
            test_limit,
            started: Instant::now(),
            totals: Arc::default(),
            flags: Flags::default(),
            finds: Feed::default(),
            notices,
            exchange: None,
            arrivals: Mutex::default(),
            corpus: Mutex::default(),
            unreplayed: AtomicUsize::new(0),
            fuzzing_micros: AtomicU64::new(0),
            last_progress: AtomicU64::new(0),
            all_failed: AtomicBool::new(false),
            value_hook_failed: AtomicBool::new(false),
        }
    }

    pub fn notify(&self, notice: Notice) {
        let note = self.exchange.as_ref().and_then(|to| Some((to, Note::of(&notice)?)));
        // The receiver outlives the workers.
        let _ = self.notices.send(notice);
        // This comes second, so that the exchange never improves on what the books lack.
        if let Some((exchange, note)) = note {
            let _ = exchange.send(note);
        }
    }

    pub fn stop_fuzzing(&self) {
        self.flags.fuzzing.store(true, Relaxed);
    }

    /// Counts a sequence as part of the corpus.
    pub fn add_to_corpus(&self, steps: &[Step]) {
        self.corpus.lock().insert(foldhash::quality::FixedState::default().hash_one(steps));
    }

    /// The number of distinct sequences in the corpus.
    pub fn corpus_size(&self) -> u64 {
        self.corpus.lock().len() as u64
    }

    /// Has sequences replayed within today's limits, in order, before those that are already waiting.
    pub fn add_arrivals(&self, sequences: Vec<(End, Vec<Step>)>) {
        let limits = &self.harness.settings.calls;
        let sequences =
            sequences.into_iter().map(|(end, steps)| (end, fit_to_limits(limits, steps)));
        let mut arrivals = self.arrivals.lock();
        self.unreplayed.fetch_add(sequences.len(), Relaxed);
        arrivals.extend(sequences.into_iter().rev());
    }

    /// A sequence to replay. The caller lowers `unreplayed` afterwards.
    pub fn take_arrival(&self) -> Option<(End, Vec<Step>)> {
        (self.unreplayed.load(Relaxed) > 0).then(|| self.arrivals.lock().pop())?
    }
}
