//! What is known about each test of a campaign, kept as workers report it.

use std::path::PathBuf;
use std::sync::Arc;

use alloy_primitives::I256;
use anyhow::{Error, Result};

use super::archive::Archive;
use super::shared::News;
use super::suite::Emit;
use super::{Event, full_run};
use crate::config::Dialect;
use crate::harness::{Harness, TestId, TestKind};
use crate::providers::{Cause, Reproducer, TestResult, TestState, Verdict};
use crate::sequence::{Step, compare};

#[derive(Clone)]
struct Row {
    result: TestResult,
    /// The failures that are still being shrunk, and the candidates tried so far.
    shrinking: usize,
    candidates: u64,
    /// What casts doubt on a test that has not failed.
    doubt: Option<Reproducer>,
    optimum_file: Option<PathBuf>,
}

pub(super) struct Ledger<'a> {
    harness: &'a Arc<Harness>,
    pub archive: Archive<'a>,
    rows: Vec<Row>,
}

impl<'a> Ledger<'a> {
    pub fn new(harness: &'a Arc<Harness>, archive: Archive<'a>) -> Self {
        let rows = harness.tests().map(|(id, test)| {
            let result = TestResult {
                test: id,
                name: test.name.clone(),
                kind: test.kind,
                status: Verdict::NotRun,
                failures: Vec::new(),
                best: None,
                error: None,
            };
            Row { result, shrinking: 0, candidates: 0, doubt: None, optimum_file: None }
        });
        Self { harness, archive, rows: rows.collect() }
    }

    /// Saves and announces what has happened to a test.
    pub fn enter(&mut self, test: TestId, news: News, emit: Emit<'_>) -> Result<()> {
        let row = &mut self.rows[test.0];
        let TestResult { failures, best, .. } = &mut row.result;
        let catalog = &self.harness.build.catalog;
        // A node of a cluster may have a shorter sequence from another node already.
        let mut shorten = |failures: &mut [Reproducer], way, reason, sequence: Vec<Step>| {
            let index = failures.iter().position(|it| it.way == way)?;
            if compare(catalog, &sequence, &failures[index].sequence).is_le() {
                let old = failures[index].file.take();
                let unused = old.clone().filter(|_| failures.iter().all(|it| it.file != old));
                let known = &mut failures[index];
                known.file = match full_run::keeps_whole(self.harness, test) {
                    true => old,
                    false => self.archive.save_failure(test, &sequence, unused).or(old),
                };
                (known.reason, known.sequence) = (reason, sequence);
            }
            Some(index)
        };
        let (index, state) = match news {
            News::Failed(mut found) => {
                found.file = self.archive.save_failure(test, &found.sequence, None);
                failures.push(found);
                row.shrinking += 1;
                (failures.len() - 1, TestState::Large(0))
            }
            News::Shrunk(Reproducer { way, reason, sequence, minimal, .. }) => {
                let Some(index) = shorten(failures, way, reason, sequence) else { return Ok(()) };
                failures[index].minimal = minimal;
                row.shrinking -= 1;
                (index, TestState::Solved { minimal })
            }
            News::Shorter(way, reason, sequence) => {
                let index = shorten(failures, way, reason, sequence).filter(|_| row.shrinking == 0);
                let Some(index) = index else { return Ok(()) };
                (index, TestState::Solved { minimal: failures[index].minimal })
            }
            News::Shrinking(candidates) => {
                row.candidates = candidates;
                return Ok(());
            }
            News::Optimum(value, steps) => {
                let beats = |(best, known): &(I256, Vec<Step>)| {
                    best.cmp(&value).then_with(|| compare(catalog, &steps, known)).is_le()
                };
                if best.as_ref().is_none_or(beats) {
                    row.optimum_file =
                        self.archive.save_failure(test, &steps, row.optimum_file.take());
                    *best = Some((value, steps));
                }
                return Ok(());
            }
            News::Doubted(reason, sequence) => {
                if row.result.error.is_none() {
                    (row.result.error, row.doubt) = (Some(reason), sequence);
                }
                return Ok(());
            }
        };
        let reproducer = Some(&failures[index]);
        emit(Event::TestChanged { harness: self.harness, test, state: &state, reproducer })
    }

    pub fn any_failed(&self) -> bool {
        self.rows.iter().any(|row| !row.result.failures.is_empty())
    }

    pub fn states(&self) -> Vec<TestState> {
        Vec::from_iter(self.rows.iter().map(|row| match &row.result.failures[..] {
            [] => TestState::Open,
            _ if row.shrinking > 0 => TestState::Large(row.candidates),
            failures => TestState::Solved { minimal: failures.iter().all(|it| it.minimal) },
        }))
    }

    /// The final verdicts, given which tests `ran`. After an `error`, no test can be said to pass.
    pub fn close(&mut self, ran: &[bool], error: Option<&Error>) -> Vec<TestResult> {
        let rows = std::mem::take(&mut self.rows).into_iter().zip(ran);
        let tests = &self.harness.tests;
        let rows = rows.filter(|(row, ran)| **ran || !tests[row.result.test.0].latent);
        Vec::from_iter(rows.map(|(Row { mut result, doubt, .. }, &ran)| {
            let judged = ran && error.is_none() && result.error.is_none();
            if result.kind == TestKind::Optimization && judged && result.failures.is_empty() {
                let best = result.best.as_ref().map(|(value, _)| *value);
                result.failures.extend(valueless(self.harness.settings.dialect, best));
            }
            result.status = match error {
                _ if !result.failures.is_empty() => Verdict::Failed,
                _ if result.error.is_some() => Verdict::Error,
                Some(error) => {
                    result.error = Some(format!("the campaign did not finish: {error:#}"));
                    Verdict::Error
                }
                None if !ran => Verdict::NotRun,
                None => Verdict::Passed,
            };
            if result.status == Verdict::Failed {
                result.error = None;
            } else if let Some(mut doubt) = doubt {
                doubt.file = self.archive.save_failure(result.test, &doubt.sequence, None);
                result.failures.push(doubt);
            }
            result
        }))
    }
}

/// The failure of an optimization test that never gave what its tool takes for a value.
fn valueless(dialect: Dialect, best: Option<I256>) -> Option<Reproducer> {
    let reason = match (dialect, best) {
        (Dialect::Medusa, None | Some(I256::MIN)) => "it never returned a value above the minimum",
        (Dialect::Foundry, None) => "it reverted in every state",
        _ => return None,
    };
    Some(Reproducer {
        reason: reason.to_owned(),
        way: Cause::NotTrue.into(),
        sequence: Vec::new(),
        found_at_call: 0,
        found_at_seconds: 0.0,
        file: None,
        minimal: true,
    })
}
