//! Pointer configs: a `medusa.yaml` whose only key says to use `foundry.toml`, which any other
//! `medusa.yaml` would take precedence over.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::{document, forge, unreadable};

/// The only key of a pointer config.
pub const POINTER_KEY: &str = "useFoundryConfig";

fn has_key(keys: &Map<String, Value>) -> bool {
    keys.keys().any(|key| key.eq_ignore_ascii_case(POINTER_KEY))
}

/// Whether `file` sets [`POINTER_KEY`] and no other key.
pub(super) fn is_pointer(file: &Path) -> bool {
    document::read(file).and_then(|text| document::parse(&text, true)).is_ok_and(|keys| {
        has_key(&keys) && keys.len() == 1 && keys.values().all(|value| *value == true)
    })
}

/// The `foundry.toml` that `file` points to, or `file` itself if it is not a pointer config.
pub(super) fn follow(file: PathBuf) -> Result<PathBuf> {
    // A pipe can be read only once, so it is never checked for the key.
    if !file.is_file() || !is_pointer(&file) {
        return Ok(file);
    }
    let root = forge::project_root(&file);
    let root = root.with_context(|| format!("{} is in no Foundry project", file.display()));
    Ok(root.map_err(unreadable)?.join(forge::CONFIG_FILE))
}

/// Rejects [`POINTER_KEY`] in a config that has other keys too.
pub(super) fn refuse_among(keys: &Map<String, Value>) -> Result<()> {
    ensure!(
        !has_key(keys),
        unreadable(format!(
            "`{POINTER_KEY}: true` must be the only key; change settings in foundry.toml, or remove it"
        ))
    );
    Ok(())
}
