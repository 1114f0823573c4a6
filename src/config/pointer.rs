//! Pointer configs: a `medusa.yaml` that says to use `foundry.toml`, which any other `medusa.yaml`
//! would take precedence over. Its further keys act as flags do.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::keys::ConfigFile;
use super::medusa::file::MedusaFile;
use super::values::resolve;
use super::{Overrides, document, forge, unreadable};

/// The key that makes a pointer config.
pub const POINTER_KEY: &str = "useFoundryConfig";

/// The keys that may stand beside [`POINTER_KEY`].
const OWN_KEYS: [&str; 16] = [
    "fuzzing.attacker",
    "fuzzing.callSequenceLength",
    "fuzzing.corpusDirectory",
    "fuzzing.functionWeights",
    "fuzzing.plateau",
    "fuzzing.profit",
    "fuzzing.seed",
    "fuzzing.senderAddresses",
    "fuzzing.shrinkLimit",
    "fuzzing.testLimit",
    "fuzzing.testing.stopOnFailedTest",
    "fuzzing.testing.strict",
    "fuzzing.timeout",
    "fuzzing.workers",
    "logging.level",
    "logging.noColor",
];

fn is_pointer_key(key: &str) -> bool {
    key.eq_ignore_ascii_case(POINTER_KEY)
}

/// The other keys of `file`, if it sets [`POINTER_KEY`]. A pipe can be read only once, so it is
/// never a pointer config.
fn other_keys(file: &Path) -> Option<Map<String, Value>> {
    let text = file.is_file().then(|| document::read(file).ok())??;
    let (pointers, others): (Map<_, _>, _) =
        document::parse(&text, true).ok()?.into_iter().partition(|(key, _)| is_pointer_key(key));
    (!pointers.is_empty() && pointers.values().all(|value| *value == true)).then_some(others)
}

pub(super) fn is_pointer(file: &Path) -> bool {
    other_keys(file).is_some()
}

/// The `foundry.toml` that `file` points to, or `file` itself if it is not a pointer config. The
/// pointer's keys fill in the `flags` that were not given.
pub(super) fn follow(file: PathBuf, flags: &mut Overrides) -> Result<PathBuf> {
    let Some(keys) = other_keys(&file) else { return Ok(file) };
    let root = forge::project_root(&file);
    let root = root.with_context(|| format!("{} is in no Foundry project", file.display()));
    let root = root.map_err(unreadable)?;
    add_as_flags(keys, file.parent().unwrap_or(&root), flags)
        .with_context(|| format!("cannot use {}", file.display()))?;
    Ok(root.join(forge::CONFIG_FILE))
}

/// The dotted path of each key that has a value, down to the depth of [`OWN_KEYS`].
fn paths(keys: &Map<String, Value>, prefix: &str) -> Vec<String> {
    let given = keys.iter().filter(|(key, value)| !key.starts_with(['_', '$']) && !value.is_null());
    Vec::from_iter(given.flat_map(|(key, value)| {
        let path = format!("{prefix}{key}");
        match value.as_object().filter(|_| !is_own(&path)) {
            Some(inner) => paths(inner, &format!("{path}.")),
            None => vec![path],
        }
    }))
}

fn is_own(path: &str) -> bool {
    OWN_KEYS.iter().any(|own| own.eq_ignore_ascii_case(path))
}

fn add_as_flags(keys: Map<String, Value>, folder: &Path, flags: &mut Overrides) -> Result<()> {
    let given = paths(&keys, "");
    let MedusaFile { fuzzing, logging, .. } = MedusaFile::from_keys(keys, &mut Vec::new())?;
    if let Some(other) = given.iter().find(|path| !is_own(path)) {
        return Err(unreadable(format!(
            "{other} cannot stand beside `{POINTER_KEY}`, since foundry.toml decides that; the keys \
             that can are {}",
            OWN_KEYS.join(", ")
        )));
    }
    let has = |key: &str| {
        given
            .iter()
            .filter_map(|path| path.rsplit('.').next())
            .any(|it| it.eq_ignore_ascii_case(key))
    };
    let Overrides { project, campaign, display, .. } = flags;
    for (flag, key, value) in [
        (&mut campaign.timeout, "timeout", fuzzing.timeout),
        (&mut campaign.plateau, "plateau", fuzzing.plateau),
        (&mut campaign.test_limit, "testLimit", fuzzing.test_limit),
        (&mut campaign.shrink_limit, "shrinkLimit", fuzzing.shrink_limit),
        (&mut campaign.seq_len, "callSequenceLength", fuzzing.call_sequence_length),
    ] {
        *flag = flag.or(has(key).then_some(value));
    }
    campaign.workers = campaign.workers.or(fuzzing.workers);
    campaign.seed = campaign.seed.or(fuzzing.seed.map(|seed| seed.0));
    let stops = has("stopOnFailedTest").then_some(fuzzing.testing.stop_on_failed_test);
    campaign.fail_fast = campaign.fail_fast.or(stops);
    campaign.strict |= fuzzing.testing.strict;
    campaign.weights.splice(..0, fuzzing.function_weights);
    project.attacker |= fuzzing.attacker;
    if project.profit.is_empty() {
        project.profit = fuzzing.profit;
    }
    if project.senders.is_empty() && has("senderAddresses") {
        project.senders = fuzzing.sender_addresses.iter().map(|it| it.0).collect();
    }
    if project.corpus_dir.is_none() && !fuzzing.corpus_directory.is_empty() {
        project.corpus_dir = Some(resolve(folder, &fuzzing.corpus_directory));
    }
    display.log_level = display.log_level.or(has("level").then_some(logging.level));
    display.no_color |= logging.no_color;
    Ok(())
}

/// Rejects [`POINTER_KEY`] in a config that is no pointer config.
pub(super) fn refuse_among(keys: &Map<String, Value>) -> Result<()> {
    ensure!(
        !keys.keys().any(|key| is_pointer_key(key)),
        unreadable(format!("`{POINTER_KEY}` must be true, in a regular file; or else remove it"))
    );
    Ok(())
}
