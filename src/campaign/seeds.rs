//! Tells the user which hand-written sequences a campaign does not run, and why.

use std::path::Path;

use tracing::info;

use crate::corpus::{LoadedCorpus, SkipReason};
use crate::harness::{Harness, Warning, WarningKind};
use crate::sequence::{Step, escape_controls, within_limits};

/// Takes the hand-written files that cannot run as they are out of `loaded`. A saved sequence is
/// fitted to the settings, but one that was written for a purpose would silently miss it.
pub(super) fn remove_unusable(harness: &Harness, loaded: &mut LoadedCorpus) -> Vec<Warning> {
    let (mut warnings, has_suites) = (Vec::new(), harness.settings.rules().has_suites);
    let mut warn = |path: &Path, cause: String| {
        let message = format!("the seed {} is not run: ", escape_controls(&path.to_string_lossy()));
        let (kind, message) = (WarningKind::UnusableSeed, message + &cause);
        warnings.push(Warning::new(kind, message));
    };
    for file in loaded.skipped.extract_if(.., |it| it.is_written()) {
        match file.cause {
            SkipReason::Written { may_fit_elsewhere: true, .. } if has_suites => {
                if harness.set_up_seed.is_some() {
                    info!("{} passes over {}: {}", harness.name, file.path.display(), file.cause);
                }
            }
            cause => warn(&file.path, cause.to_string()),
        }
    }
    loaded.entries.retain(|entry| {
        let excess = entry.is_written.then(|| excess(harness, &entry.steps)).flatten();
        excess.map(|cause| warn(&entry.path, cause)).is_none()
    });
    warnings
}

/// What `steps` do that no fuzzed sequence may.
fn excess(harness: &Harness, steps: &[Step]) -> Option<String> {
    let (calls, keys) = (&harness.settings.calls, &harness.settings.rules().keys);
    let may_send = |sender| {
        harness.senders.contains(&sender)
            || harness.any_sender && !harness.excluded_senders.contains(&sender)
    };
    let of_step = (1..).zip(steps).find_map(|(number, step): (usize, _)| {
        let cause = match step.call() {
            Some(call) if !may_send(call.sender) => format!("{} may not send", call.sender),
            Some(call) if !harness.fuzzes(call.function) => {
                format!("{} is not fuzzed", harness.build.catalog[call.function].full_name())
            }
            _ if within_limits(calls, [step]) => return None,
            _ => "its value, gas price or delay is beyond the config's limits".to_owned(),
        };
        Some(format!("step {number}: {cause}"))
    });
    let too_long = || format!("it is longer than {} allows", keys.sequence_length);
    of_step.or_else(|| (!within_limits(calls, steps)).then(too_long))
}
