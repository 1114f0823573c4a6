//! Foundry tests that reproduce failures and optima, for any dialect.
//!
//! Where it can, a test inherits the harness and makes typed calls. Otherwise it stands alone: it
//! repeats the deployment step by step, so every contract gets the address that the sequence uses,
//! and makes low-level calls, so it needs neither forge-std nor the project's types.

mod attacker;
pub(super) mod literals;
mod moved;
mod profit;
mod proof;
mod rehearsal;
mod script;
mod typed;

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use tracing::{info, warn};

use self::moved::MovedContracts;
use self::script::FoundryTest;
use super::files::shown;
use super::forge_needs::ForgeNeeds;
use super::{FindingReport, ReplayContext, Report};
use crate::chain::Chain;
use crate::compile::reproducer_name;
use crate::fs::{Mode, staged};
use crate::harness::{Harness, Rule};
use crate::secrets;
use crate::sequence::{Call, Step};
use crate::triage::Verdict;

/// A placeholder for the test contract's name, which is a hash of the finished source.
const NAME: &str = "\0";
/// How the last line of a test's heading starts.
const RUN_LINE: &str = "//   Run:";

/// Writes a test for each failure and each optimum.
pub(super) fn write(report: &Report<'_>, folder: &Path) -> Vec<Result<()>> {
    let Some(cx) = &report.replays else { return Vec::new() };
    let (mut outcomes, mut setups) = (Vec::new(), HashMap::new());
    for test in &report.tests {
        let (harness, name) = (test.harness, &test.result.name);
        let failures = test.failures.iter().filter(|_| test.result.status == Verdict::Failed);
        let optimum = test.best.iter().filter(|_| test.test().rule == Rule::Maximize);
        for FindingReport { found, replay, .. } in failures.chain(optimum.map(|it| &it.1)) {
            let setup = setups.entry(Arc::as_ptr(&harness.setup));
            let setup = *setup.or_insert_with(|| needs_of_deployment(cx, harness));
            if matches!(test.test().rule, Rule::Destruction | Rule::Custom) {
                warn!("{name} gets no Foundry test, since forge cannot check it");
                continue;
            }
            let mut calls = found.sequence.iter().filter_map(Step::call).flat_map(Call::walk);
            if let Some((_, secret)) = calls.find_map(|call| secrets::find(&call.data).pop()) {
                warn!("{name} gets no Foundry test, since that would hold the secret {secret}");
                continue;
            }
            if setup.pranks_here || replay.needs.pranks_here {
                warn!("{name} gets no Foundry test, since forge lacks `prankHere`");
                continue;
            }
            let standalone = || {
                let source = FoundryTest::new(test, found, replay, setup).source()?;
                MovedContracts::find(cx, harness, &found.sequence)?.rewrite(&source)
            };
            let source = proof::source(cx, test, found, replay)
                .and_then(|it| it.map_or_else(standalone, Ok));
            let saved = source.and_then(|source| save(folder, name, &source, test.largest_gain()));
            let saved = saved.map(|path| info!("Wrote a Foundry test to {}", shown(&path)));
            outcomes.push(saved.with_context(|| {
                format!("cannot write a Foundry test for {name} in {}", folder.display())
            }));
        }
    }
    outcomes
}

/// A deployment that cannot be replayed is taken to forbid a prank.
fn needs_of_deployment(cx: &ReplayContext, harness: &Harness) -> ForgeNeeds {
    let mut needs = ForgeNeeds::default();
    let visit = |chain: &mut Chain| needs.note(&chain.take_trace());
    let is_unknown = cx.redeploy(harness, Chain::trace_calls, visit).is_err();
    ForgeNeeds { forbids_prank: needs.forbids_prank || is_unknown, ..needs }
}

/// Saves `source` under a name derived from its content. An existing file is kept, since the user
/// may have edited it. The `largest` profit differs between runs, so it has no part in the name.
fn save(folder: &Path, test: &str, source: &str, largest: Option<String>) -> Result<PathBuf> {
    let name = reproducer_name(test, source);
    let note = largest.map(|it| format!("//   Worst:  {}\n", literals::string(&it)));
    let source = source.replacen(RUN_LINE, &(note.unwrap_or_default() + RUN_LINE), 1);
    let path = folder.join(format!("{name}.t.sol"));
    let file = staged(&path, source.replace(NAME, &name).as_bytes(), Mode::Shared)?;
    match file.persist_noclobber(&path).map_err(|refused| refused.error) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
        _ => Ok(path),
    }
}
