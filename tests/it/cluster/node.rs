//! A node that runs only what it is told to, so that all else it knows came through the server.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use medusa::alloy_primitives::U256;
use medusa::hooks::Draft;
use medusa::{Event, Fuzzer, Results, Settings, Step, Stopper};

use super::redis::{Redis, until};
use crate::support::copy_of;

/// Functions of `Safe`, each with its argument.
pub type ScriptedCalls = &'static [(&'static str, u64)];

#[derive(Default)]
pub struct Seen {
    script: Option<ScriptedCalls>,
    /// The sequences that it has begun.
    pub turns: u64,
    pub branches: u64,
    /// The length of the failure as last announced.
    pub failure: Option<usize>,
}

pub struct ClusterNode {
    seen: Arc<Mutex<Seen>>,
    stopper: Stopper,
    thread: JoinHandle<Results>,
}

fn steps(draft: &mut Draft, script: ScriptedCalls) -> anyhow::Result<Vec<Step>> {
    let step = |&(name, argument): &(&str, u64)| {
        let mut call = draft.call(&format!("Safe.{name}(uint256)"))?;
        call.data = [&call.data[..4], &U256::from(argument).to_be_bytes::<32>()].concat();
        Ok(Step::Call(call))
    };
    script.iter().map(step).collect()
}

impl ClusterNode {
    /// Starts a node in a folder and with a seed of its own.
    pub fn start(redis: &Redis, adjust: impl FnOnce(&mut Settings)) -> Self {
        let folder = copy_of("cluster");
        let mut settings = Settings::from_target(folder.path().join("Safe.sol")).unwrap();
        settings.campaign.cluster = Some(redis.url().parse().unwrap());
        (settings.campaign.workers, settings.campaign.stop_on_failure) = (1, false);
        adjust(&mut settings);
        let seen = Arc::<Mutex<Seen>>::default();
        let (hooked, told) = (seen.clone(), seen.clone());
        let (give, take) = std::sync::mpsc::channel();
        let thread = std::thread::spawn(move || {
            let _folder = folder;
            let fuzzer = Fuzzer::new(settings).with_sequences(move |draft| {
                std::thread::sleep(Duration::from_millis(5));
                let mut seen = hooked.lock().unwrap();
                seen.turns += 1;
                // Shrinking gets a share of the work that fuzzing does.
                steps(draft, seen.script.take().unwrap_or(&[("idle", 0); 100])).map(Some)
            });
            give.send(fuzzer.stopper()).unwrap();
            let fuzzer = fuzzer.on_event(|event| {
                let mut seen = told.lock().unwrap();
                match event {
                    Event::NewCoverage { branches } => seen.branches = branches,
                    Event::TestChanged { reproducer: Some(found), .. } => {
                        seen.failure = Some(found.sequence.len());
                    }
                    _ => {}
                }
                Ok(())
            });
            fuzzer.run().unwrap()
        });
        Self { seen, stopper: take.recv().unwrap(), thread }
    }

    /// Has it run a sequence, and waits until it has.
    #[track_caller]
    pub fn run(&self, script: ScriptedCalls) {
        let mut seen = self.seen.lock().unwrap();
        seen.script = Some(script);
        let turns = seen.turns;
        drop(seen);
        until(|| self.thread.is_finished() || self.seen.lock().unwrap().turns > turns + 1);
    }

    #[track_caller]
    pub fn until(&self, happened: impl Fn(&Seen) -> bool) {
        until(|| happened(&self.seen.lock().unwrap()));
    }

    #[track_caller]
    pub fn stop(self) -> Results {
        self.stopper.stop();
        self.end()
    }

    /// Waits for it to end by itself.
    #[track_caller]
    pub fn end(self) -> Results {
        until(|| self.thread.is_finished());
        let results = self.thread.join().unwrap();
        assert!(results.errors.is_empty(), "{:?}", results.errors);
        results
    }
}
