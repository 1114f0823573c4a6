//! A sequence file that the user named, and what it does on today's contracts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alloy_primitives::I256;
use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use crate::corpus::SequenceFile;
use crate::executor::{Executor, NO_FULL_RUN, needs_out_of_gas};
use crate::harness::{Harness, TestId};
use crate::providers::{Failure, Finding, SequenceEnd};
use crate::sequence::{Step, call_text};

pub(super) struct NamedFile {
    pub path: PathBuf,
    pub file: SequenceFile,
}

/// What a file did on one harness.
pub struct Playback {
    /// The file, as it was named.
    pub path: PathBuf,
    pub harness: Arc<Harness>,
    pub steps: Vec<Step>,
    /// The test that the file was saved for, if it says.
    pub test: Option<TestId>,
    /// The failures, in the order in which they showed.
    pub failures: Vec<PlaybackFailure>,
    /// Each optimization test's highest value, with the number of steps before it.
    pub values: Vec<(TestId, I256, usize)>,
    /// How the file's end was judged.
    pub(super) end: SequenceEnd,
}

/// A failure within a file.
pub struct PlaybackFailure {
    pub failure: Failure,
    /// The number of steps before it.
    pub after: usize,
    /// The failure vanishes with far more gas.
    pub needs_out_of_gas: bool,
}

impl NamedFile {
    pub fn read(path: &Path) -> Result<Self> {
        let file = SequenceFile::read(path).with_context(|| Self::refusal(path))?;
        Ok(Self { path: path.to_owned(), file })
    }

    pub fn refusal(path: &Path) -> String {
        format!("cannot replay {}", path.display())
    }

    /// Runs the file. It is an error if the file cannot show what it was saved for.
    pub fn play(&self, executor: &mut Executor) -> Result<Playback> {
        let harness = executor.harness().clone();
        let steps = self.file.resolve(&harness.resolver())?;
        let test = self.file.test().map(|name| find_test(&harness, name)).transpose()?;
        let stamp = self.file.saved().and_then(|saved| saved.full_run.as_deref());
        let end = match test {
            Some(test) => executor.factory().end_of_saved(test, stamp, executor.token())?,
            None => SequenceEnd::Complete,
        };
        ensure!(
            test.is_none_or(|test| SequenceEnd::judged_by(&harness, test) == end),
            "afterInvariant cannot judge it, since {NO_FULL_RUN}"
        );

        let (mut failures, mut values) = (Vec::new(), Vec::new());
        for (done, finding) in executor.replay(&steps, end)? {
            match finding {
                Finding::Failure(failure) => failures.push((done, failure)),
                Finding::Value { test: of, value } if test.is_none_or(|test| test == of) => {
                    values.push((of, value, done));
                }
                Finding::Value { .. } => {}
            }
        }
        let failures =
            failures.into_iter().unique_by(|(_, it)| (it.test, it.signature, it.out_of_gas));
        let failures = failures.map(|(after, failure)| {
            let needs_out_of_gas =
                failure.out_of_gas && needs_out_of_gas(executor, &failure, &steps[..after])?;
            Ok(PlaybackFailure { failure, after, needs_out_of_gas })
        });
        let failures = failures.collect::<Result<Vec<_>>>()?;
        if failures.is_empty() {
            require_every_call(executor, &steps)?;
        }
        values.retain(|&(_, value, _)| value > I256::MIN);
        values.sort_by_key(|&(test, value, done)| (test, std::cmp::Reverse(value), done));
        values.dedup_by_key(|&mut (test, ..)| test);
        Ok(Playback { path: self.path.clone(), harness, steps, test, failures, values, end })
    }
}

fn find_test(harness: &Harness, name: &str) -> Result<TestId> {
    harness.saved_test(name).with_context(|| {
        format!(
            "it was saved for the test {name}, which {} does not have; pass the config and flags \
             of the run that saved it",
            harness.name
        )
    })
}

/// A sequence that passes only because the settings leave out a call proves nothing.
fn require_every_call(executor: &mut Executor, steps: &[Step]) -> Result<()> {
    let harness = executor.harness().clone();
    executor.reset();
    executor.run(steps, |executor, index, execution| {
        let Some(call) = steps[index].call() else { return Ok(()) };
        let cause = if harness.lacks_attacker_for(call) {
            "it needs --attacker".to_owned()
        } else if execution.outcome.is_some() {
            return Ok(());
        } else if !executor.may_send(call.sender) {
            format!("{} is not one of the senders", call.sender)
        } else if let Some(inner) = executor.forbidden_inner_call(call) {
            let inner = call_text(&harness.build.catalog, inner);
            format!("the inner call {inner} needs an attacker that may call that function")
        } else if executor.chain().is_contract(call.target) {
            "that function is not among those that are fuzzed".to_owned()
        } else {
            // A fix may well keep its contract from being created.
            return Ok(());
        };
        bail!(
            "step {}, {}, cannot be made: {cause}; pass the config and flags of the run that \
             saved it",
            index + 1,
            call_text(&harness.build.catalog, call)
        )
    })
}
