//! Follows a run through its events, and stops it from another thread once a failure is shrunk.

use std::sync::mpsc;

use medusa::anyhow::{Result, ensure};
use medusa::{Event, Fuzzer, Settings, TestState};

fn main() -> Result<()> {
    let mut settings =
        Settings::from_target(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/vault/Vault.sol"))?;
    settings.campaign.stop_on_failure = false;
    let (solved, on_solved) = mpsc::channel();
    let fuzzer = Fuzzer::new(settings).on_event(move |event| {
        match event {
            Event::Starting { seed } => println!("seed {seed}"),
            Event::WorkerCreated(worker) => println!("worker {worker} starts"),
            Event::NewCoverage { branches } => println!("{branches} branches"),
            Event::TestChanged { harness, test, state, .. } => {
                println!("{}: {state:?}", harness.tests[test.0].name);
                if matches!(state, TestState::Solved { .. }) {
                    solved.send(()).ok();
                }
            }
            Event::WorkerDestroyed(worker) => println!("worker {worker} ends"),
            Event::Stopping(results) => println!("{} calls", results.stats().calls),
            _ => {}
        }
        Ok(())
    });

    let stopper = fuzzer.stopper();
    std::thread::spawn(move || on_solved.recv().map(|()| stopper.stop()));
    let results = fuzzer.run()?;
    ensure!(
        results.interrupted && results.failed(),
        "it should stop with a failure: {:?}",
        results.errors
    );
    Ok(())
}
