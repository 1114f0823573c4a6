//! Files and commands, as far as the project allows them.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use alloy_primitives::Bytes;

use super::commands;
use super::{CheatContext, CheatResult, CheatcodeRevert, CheatcodeTable, Pure, Volatile, require};
use crate::secrets;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Pure, "projectRoot", |cx, ()| Ok(cx.config().root.display().to_string()));
    table.add(Volatile, "readFile", |cx, (path,): (String,)| {
        let text = use_file(cx, &path, Access::Read, fs::read_to_string)?;
        secrets::register_found_in(text.as_bytes());
        Ok(text)
    });
    table.add(Volatile, "readFileBinary", |cx, (path,): (String,)| {
        let data = use_file(cx, &path, Access::Read, fs::read)?;
        secrets::register_found_in(&data);
        Ok(Bytes::from(data))
    });
    table.add(Volatile, "exists", |cx, (path,): (String,)| {
        use_file(cx, &path, Access::Read, fs::exists)
    });
    table.add(Volatile, "writeFile", |cx, (path, text): (String, String)| {
        use_file(cx, &path, Access::Write, |path| fs::write(path, text))
    });
    table.add(Volatile, "writeFileBinary", |cx, (path, data): (String, Bytes)| {
        use_file(cx, &path, Access::Write, |path| fs::write(path, data))
    });
    table.add(Volatile, "writeLine", |cx, (path, line): (String, String)| {
        use_file(cx, &path, Access::Write, |path| {
            // One write, so that the lines of several workers do not mix.
            let mut file = OpenOptions::new().append(true).create(true).open(path)?;
            file.write_all((line + "\n").as_bytes())
        })
    });
    table.add(Volatile, "ffi", |cx, (command,): (Vec<String>,)| {
        let answer = commands::run(cx, &command);
        let (Ok(output) | Err(CheatcodeRevert(output))) = &answer;
        secrets::register_found_in(output);
        answer
    });
}

fn use_file<T>(
    cx: &CheatContext<'_>,
    path: &str,
    access: Access,
    action: impl FnOnce(PathBuf) -> std::io::Result<T>,
) -> CheatResult<T> {
    action(permitted(cx, path, access)?).map_err(|error| format!("{path}: {error}").into())
}

/// `path` with its links resolved, if the most specific rule in `fs_permissions` grants `access`.
pub(super) fn permitted(cx: &CheatContext<'_>, path: &str, access: Access) -> CheatResult<PathBuf> {
    let settings = cx.config();
    let real = resolve(&settings.root.join(path)).filter(|real| {
        let rules = settings.fs_permissions.iter().filter_map(|rule| {
            let folder = resolve(&settings.root.join(&rule.path))?;
            let grants = if access == Access::Read { rule.read } else { rule.write };
            real.starts_with(&folder).then(|| (folder.components().count(), grants))
        });
        rules.max().is_some_and(|(_, grants)| grants)
    });
    let verb = if access == Access::Read { "read" } else { "write" };
    let real = real.ok_or_else(|| format!("`fs_permissions` gives no right to {verb} {path}"))?;
    let is_config = real.file_name().is_some_and(|it| it.eq_ignore_ascii_case("foundry.toml"));
    require(access == Access::Read || !is_config, "a test may not write foundry.toml")?;
    Ok(real)
}

/// Resolves the links of a path whose end need not exist. `None` if that cannot be done, as for a
/// dangling link, which a write would follow.
fn resolve(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    let mut real = dunce::canonicalize(existing).ok()?;
    real.extend(rest);
    rest.components().all(|part| matches!(part, Component::Normal(_))).then_some(real)
}
