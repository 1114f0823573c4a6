//! The keys that say what cheatcodes may do.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::set;
use super::tree::Tree;
use crate::config::values::resolve;
use crate::config::*;

pub(super) fn apply(
    keys: Tree,
    root: &Path,
    settings: Option<&mut CheatcodeSettings>,
) -> Result<()> {
    #[derive(Deserialize)]
    struct Permission {
        access: Value,
        path: PathBuf,
    }

    let Some(settings) = settings else { return Ok(()) };
    set(&mut settings.ffi, keys.parse("ffi", parse_bool)?);
    let reverts = keys.parse("assertions_revert", parse_bool)?;
    set(&mut settings.assertions_continue, reverts.map(|reverts| !reverts));
    let internal = keys.parse("allow_internal_expect_revert", parse_bool)?;
    set(&mut settings.allow_internal_expect_revert, internal);
    set(&mut settings.out, keys.get("out")?);
    set(&mut settings.json_bindings, keys.get("bind_json.out")?);
    set(&mut settings.labels, keys.get("labels")?);
    settings.labels.append(&mut keys.get("tracing.labels")?.unwrap_or_default());
    let permission = |Permission { access, path }| {
        let both = access == true || access == "true" || access == "read-write";
        let (read, write) = (both || access == "read", both || access == "write");
        FsPermission { path: resolve(root, path), read, write }
    };
    if let Some(permissions) = keys.get::<Vec<Permission>>("fs_permissions")? {
        settings.fs_permissions = permissions.into_iter().map(permission).collect();
    }
    Ok(())
}
