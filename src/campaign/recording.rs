//! A sequence file that the user named, and what it does on today's contracts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alloy_primitives::I256;
use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;

use super::full_run;
use crate::corpus::SequenceFile;
use crate::harness::{Harness, TestId};
use crate::providers::{End, Failure, Finding, Runner, needs_starvation};
use crate::sequence::{Resolver, Step, call_text};

pub(super) struct Recording {
    pub path: PathBuf,
    file: SequenceFile,
}

/// What a file did on one harness.
pub struct Playback {
    /// The file, as it was named.
    pub path: PathBuf,
    /// The harness.
    pub harness: Arc<Harness>,
    /// The file's steps.
    pub steps: Vec<Step>,
    /// The test that the file was saved for, if it says.
    pub test: Option<TestId>,
    /// The failures, in the order in which they showed.
    pub failures: Vec<Shown>,
    /// Each optimization test's highest value, with the number of steps before it.
    pub values: Vec<(TestId, I256, usize)>,
    /// How its end was judged.
    pub(super) end: End,
}

/// A failure within a file.
pub struct Shown {
    /// The failure.
    pub failure: Failure,
    /// The number of steps before it.
    pub after: usize,
    /// It vanishes with far more gas.
    pub needs_starvation: bool,
}

impl Recording {
    pub fn read(path: &Path) -> Result<Self> {
        let file = SequenceFile::read(path).with_context(|| Self::refusal(path))?;
        Ok(Self { path: path.to_owned(), file })
    }

    pub fn refusal(path: &Path) -> String {
        format!("cannot replay {}", path.display())
    }

    pub fn harness(&self) -> Option<&str> {
        self.file.harness()
    }

    /// Runs the file. It is an error if the file cannot show what it was saved for.
    pub fn play(&self, runner: &mut Runner) -> Result<Playback> {
        let harness = runner.harness().clone();
        let steps = self.file.resolve(&Resolver::new(&harness.build.catalog, &harness.deployed))?;
        let test = self.file.test().map(|name| find_test(&harness, name)).transpose()?;
        let stamp = self.file.saved().and_then(|saved| saved.full_run.as_deref());
        let end = match test {
            Some(test) => full_run::end_of_saved(&harness, test, stamp, || runner.fresh())?,
            None => End::Sequence,
        };
        ensure!(
            test.is_none_or(|test| End::judged_by(harness.tests[test.0].rule) == end),
            "afterInvariant cannot judge it, since {}",
            full_run::NO_FULL_RUN
        );

        let (mut failures, mut values) = (Vec::new(), Vec::new());
        for (done, finding) in runner.replay(&steps, end)? {
            match finding {
                Finding::Failure(failure) => failures.push((done, failure)),
                Finding::Value { test: of, value } if test.is_none_or(|test| test == of) => {
                    values.push((of, value, done));
                }
                Finding::Value { .. } => {}
            }
        }
        let failures = failures.into_iter().unique_by(|(_, it)| (it.test, it.way, it.starved));
        let failures = failures.map(|(after, failure)| {
            let needs_starvation =
                failure.starved && needs_starvation(runner, &failure, &steps[..after])?;
            Ok(Shown { failure, after, needs_starvation })
        });
        let failures = failures.collect::<Result<Vec<_>>>()?;
        if failures.is_empty() {
            require_every_call(runner, &steps)?;
        }
        values.retain(|&(_, value, _)| value > I256::MIN);
        values.sort_by_key(|&(test, value, done)| (test, std::cmp::Reverse(value), done));
        values.dedup_by_key(|&mut (test, ..)| test);
        Ok(Playback { path: self.path.clone(), harness, steps, test, failures, values, end })
    }
}

fn find_test(harness: &Harness, name: &str) -> Result<TestId> {
    harness.saved_test(name).ok_or_else(|| {
        anyhow!(
            "it was saved for the test {name}, which {} does not have; pass the config and flags \
             of the run that saved it",
            harness.name
        )
    })
}

/// A sequence that passes only because the settings leave out a call proves nothing.
fn require_every_call(runner: &mut Runner, steps: &[Step]) -> Result<()> {
    let harness = runner.harness().clone();
    runner.reset();
    for (number, step) in (1..).zip(steps) {
        let (None, Some(call)) = (runner.execute(step)?.outcome, step.call()) else { continue };
        let cause = if !runner.may_send(call.sender) {
            format!("{} is not one of the senders", call.sender)
        } else if runner.chain().is_contract(call.target) {
            "that function is not among those that are fuzzed".to_owned()
        } else {
            // A fix may well keep its contract from being created.
            continue;
        };
        bail!(
            "step {number}, {}, cannot be made: {cause}; pass the config and flags of the run that \
             saved it",
            call_text(&harness.build.catalog, call)
        );
    }
    Ok(())
}
