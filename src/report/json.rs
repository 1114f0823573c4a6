//! The JSON report. Scripts rely on its fields, so none is ever renamed or removed.

use anyhow::Result;
use serde_json::{Value, json};

use super::diagnosis::Blocker;
use super::numbers::margin_text;
use super::text::{kind_name, status_name};
use super::{FindingReport, Report, TestReport};
use crate::campaign::UnstartedTest;
use crate::harness::{TestKind, Warning};
use crate::secrets;
use crate::sequence::{Step, message_text, step_json};
use crate::triage::Verdict;

const VERSION: u32 = 1;

pub(super) fn render(report: &Report<'_>) -> Result<String> {
    let (results, stats) = (report.results, report.results.stats());
    let functions = report.functions.iter().map(|it| {
        let reasons = it.reasons.iter().map(|reason| {
            let location = reason.place.as_ref().map(ToString::to_string);
            without_nulls(
                json!({"reason": reason.text, "count": reason.count, "location": location}),
            )
        });
        json!({
            "name": it.function.full_name(),
            "harness": it.harness.name,
            "calls": it.stats.calls,
            "reverts": it.stats.reverts,
            "swallowed": it.stats.swallowed,
            "reasons": Value::from_iter(reasons),
        })
    });
    let fixed = report.fixed().map(|(harness, it)| {
        without_nulls(json!({
            "name": it.test,
            "harness": harness.name,
            "reason": it.reason,
            "location": it.location,
            "replayed": it.replayed,
        }))
    });
    let mut report = json!({
        "version": VERSION,
        "seed": results.seed,
        "stats": {
            "calls": stats.calls,
            "reverts": stats.reverts,
            "gas": stats.gas,
            "gasExecuted": stats.gas_executed,
            "seconds": stats.seconds,
            "branches": stats.branches,
            "corpus": stats.corpus,
        },
        "interrupted": results.interrupted,
        "errors": Value::from_iter(results.errors.iter().map(|error| format!("{error:#}"))),
        "warnings": Value::from_iter(report.warnings().map(warning)),
        "blockers": Value::from_iter(report.diagnosis.blockers.iter().map(blocker)),
        "tests": Value::from_iter(report.tests.iter().map(test).chain(results.unstarted.iter().map(unstarted))),
        "fixed": Value::from_iter(fixed),
        "functions": Value::from_iter(functions),
    });
    hide_secrets(&mut report);
    Ok(serde_json::to_string_pretty(&report)? + "\n")
}

/// Redacts every string. Errors, warnings and best values have not been redacted before.
fn hide_secrets(value: &mut Value) {
    match value {
        Value::String(text) => *text = secrets::redact(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(hide_secrets),
        Value::Object(fields) => fields.values_mut().for_each(hide_secrets),
        _ => {}
    }
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn warning(Warning { kind, message, test, function, location }: &Warning) -> Value {
    without_nulls(json!({
        "kind": kind,
        "message": message,
        "test": test,
        "function": function,
        "location": location,
    }))
}

fn blocker(blocker: &Blocker) -> Value {
    without_nulls(json!({
        "location": blocker.place.to_string(),
        "function": blocker.function,
        "message": blocker.message(),
        "statement": message_text(&blocker.place.statement),
        "closest": blocker.closest,
        "hiddenLines": blocker.own_lines,
        "stops": blocker.stops,
    }))
}

fn heading(name: &str, harness: &str, kind: TestKind, status: Verdict) -> Value {
    json!({
        "name": name,
        "harness": harness,
        "kind": kind_name(kind).to_lowercase(),
        "status": status_name(status),
    })
}

fn unstarted(test: &UnstartedTest) -> Value {
    let mut entry = heading(&test.name, &test.harness, test.kind, test.status);
    entry["reason"] = json!(test.reason);
    entry
}

fn test(test: &TestReport<'_>) -> Value {
    let result = test.result;
    let mut entry = heading(&result.name, &test.harness.name, result.kind, result.status);
    if let Some((value, FindingReport { found, .. })) = &test.best {
        let steps = &found.sequence;
        entry["value"] = value.to_string().into();
        match test.largest_gain() {
            Some(reason) => {
                entry["worst"] = json!({"reason": reason, "sequence": sequence(test, steps)})
            }
            None => {
                entry["sequence"] = sequence(test, steps);
                found.file.as_deref().inspect(|it| entry["file"] = super::files::shown(it).into());
            }
        }
    }
    let mut failures = test.failures.iter().map(|finding| failure(test, finding));
    if let (Some(entry), Some(Value::Object(first))) = (entry.as_object_mut(), failures.next()) {
        entry.extend(first);
    }
    if failures.len() > 0 {
        entry["otherFailures"] = failures.collect();
    }
    if let Some(error) = &result.error {
        entry["reason"] = json!(error);
    }
    entry
}

fn failure(test: &TestReport<'_>, FindingReport { found, replay, .. }: &FindingReport) -> Value {
    let worst = found.worst.as_ref().map(|it| {
        json!({
            "reason": it.reason,
            "margin": margin_text(&it.margin),
            "gap": it.margin.gap.to_string(),
            "sequence": sequence(test, &it.sequence),
        })
    });
    without_nulls(json!({
        "reason": found.reason,
        "location": replay.place.as_ref().map(ToString::to_string),
        "statement": replay.place.as_ref().map(|it| message_text(&it.statement)),
        "known": found.known.then_some(true),
        "foundAtCall": found.found_at_call,
        "foundAtSeconds": found.found_at_seconds,
        "file": found.file.as_deref().map(super::files::shown),
        "minimal": found.minimal,
        "sequence": sequence(test, &found.sequence),
        "damage": replay.damage,
        "margin": found.margin.as_ref().map(margin_text),
        "gap": found.margin.map(|it| it.gap.to_string()),
        "worst": worst,
    }))
}

fn sequence(test: &TestReport<'_>, steps: &[Step]) -> Value {
    steps.iter().map(|step| step_json(&test.harness.build.catalog, step)).collect()
}
