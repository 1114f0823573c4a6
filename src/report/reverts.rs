//! Why calls revert: each function's commonest reasons, and Medusa's `revert_report.json`.

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::replay::ReplayContext;
use crate::campaign::Results;
use crate::chain::Status;
use crate::executor::Executor;
use crate::harness::{Build, Harness, error_message, panic_code};
use crate::locate::{Place, blame};
use crate::sequence::{Function, Step};
use crate::stages::{FunctionStats, RevertStats};

/// How many of a function's reasons are located and shown.
pub(super) const TOP_REASONS: usize = 5;

/// The calls and reverts of one function in one campaign.
pub(super) struct FunctionReport<'a> {
    pub harness: &'a Arc<Harness>,
    pub function: &'a Function,
    pub stats: &'a FunctionStats,
    /// Most frequent first.
    pub reasons: Vec<RevertReason>,
}

pub(super) struct RevertReason {
    pub count: u64,
    pub text: String,
    pub place: Option<Place>,
}

impl FunctionReport<'_> {
    pub fn never_succeeded(&self) -> bool {
        self.stats.never_succeeded()
    }
}

/// Every function that was called, sorted by name.
pub(super) fn function_reports<'a>(
    cx: &ReplayContext,
    results: &'a Results,
) -> Vec<FunctionReport<'a>> {
    let functions = results.suites.par_iter().flat_map(|suite| {
        let harness = &suite.harness;
        suite.functions.par_iter().map_init(
            || None,
            move |executor, stats| {
                let function = &harness.build.catalog[stats.function];
                let mut report = FunctionReport { harness, function, stats, reasons: Vec::new() };
                // Without files to write, only the summary needs a location.
                let output = &harness.settings.output;
                let has_files = output.coverage_dir.is_some() || output.json_report.is_some();
                let located = if has_files { TOP_REASONS } else { report.never_succeeded().into() };
                for (index, reason) in stats.reasons.iter().enumerate() {
                    let mut place = None;
                    if index < located
                        && let Ok(executor) = executor.get_or_insert_with(|| cx.executor(harness))
                    {
                        place = locate(cx, executor, &reason.example);
                    }
                    let text = harness.build.ending_text(reason.status, &reason.output);
                    report.reasons.push(RevertReason { count: reason.count, text, place });
                }
                report
            },
        )
    });
    let mut functions: Vec<_> = functions.collect();
    functions.sort_by_key(|it| (&it.function.contract, &it.function.signature));
    functions
}

/// The line at which the last step of `example` reverts.
fn locate(cx: &ReplayContext, executor: &mut Executor, example: &[Step]) -> Option<Place> {
    let trace = cx.trace_last(executor, example).ok()?;
    trace.entries.first()?.call()?.failure?;
    blame::revert(&cx.source_maps, &trace, 0)
}

/// A panic's text, an error's string or a custom error's name.
fn medusa_reason(build: &Build, RevertStats { status, output, .. }: &RevertStats) -> String {
    let text = build.revert_text(output);
    let is_text = error_message(output).is_some() || panic_code(output).is_some();
    match text.split_once('(') {
        _ if *status != Status::Revert => build.ending_text(*status, output),
        _ if is_text => text,
        Some((name, _)) => name.to_owned(),
        None => "unknown".to_owned(),
    }
}

/// `previous` is the last run's report, which gives `prevPct`. Shares run from 0 to 1.
pub(super) fn render(functions: &[FunctionReport<'_>], previous: &[u8]) -> Result<String> {
    let previous: Value = serde_json::from_slice(previous).unwrap_or_default();
    let share = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
    let earlier_share = |metrics: &Value| metrics["pct"].as_f64().unwrap_or_default();
    let mut contracts = json!({});
    // Overloads, and the campaigns that call one function, share an entry.
    let groups = functions.iter().chunk_by(|it| (&it.function.contract, &it.function.name));
    for ((contract, name), group) in &groups {
        let group = group.collect_vec();
        let earlier = &previous["contractRevertMetrics"][contract]["functionRevertMetrics"][name];
        let calls = group.iter().map(|it| it.stats.calls).sum();
        let reverts = group.iter().map(|it| it.stats.reverts).sum();
        let mut reasons = json!({});
        for (build, stats) in group
            .iter()
            .flat_map(|it| it.stats.reasons.iter().map(|stats| (&it.harness.build, stats)))
        {
            let reason = medusa_reason(build, stats);
            let count = stats.count + reasons[&reason]["count"].as_u64().unwrap_or_default();
            reasons[&reason] = json!({
                "reason": reason,
                "count": count,
                "pct": share(count, calls),
                "prevPct": earlier_share(&earlier["revertReasonMetrics"][&reason]),
            });
        }
        contracts[contract]["name"] = json!(contract);
        contracts[contract]["functionRevertMetrics"][name] = json!({
            "name": name,
            "totalCalls": calls,
            "totalReverts": reverts,
            "pct": share(reverts, calls),
            "prevPct": earlier_share(earlier),
            "revertReasonMetrics": reasons,
        });
    }
    Ok(serde_json::to_string_pretty(&json!({ "contractRevertMetrics": contracts }))? + "\n")
}
