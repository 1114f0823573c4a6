//! Files and folders, as far as the project's `fs_permissions` allows them.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use alloy_primitives::{Bytes, U256};
use walkdir::WalkDir;

use super::file_lock::FileLock;
use super::{
    CheatContext, CheatResult, CheatcodeTable, Pure, Volatile, commands, overloads, require,
};
use crate::config::forge::CONFIG_FILE;
use crate::secrets;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

/// forge-std's `DirEntry`: an error, the path, the depth, and whether it is a folder and a link.
type DirEntry = (String, String, u64, bool, bool);

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Pure, "projectRoot", |cx, ()| Ok(cx.config().root.display().to_string()));
    table.add(Pure, "currentFilePath", |cx, ()| {
        let file = cx.config().suite_file.clone();
        file.ok_or_else(|| cx.unsupported("`vm.currentFilePath` outside a Foundry suite"))
    });
    declare_readers(table);
    declare_writers(table);
    commands::declare(table);
}

fn declare_readers(table: &mut CheatcodeTable) {
    table.add(Volatile, "readFile", |cx, (path,): (String,)| read_text(cx, path));
    table.add(Volatile, "readFileBinary", |cx, (path,): (String,)| {
        let data = use_file(cx, path, Access::Read, fs::read)?;
        secrets::register_found_in(&data);
        Ok(Bytes::from(data))
    });
    table.add(Volatile, "readLine", |cx, (path,): (String,)| read_line(cx, &path));
    table.add(Volatile, "closeFile", |cx, (path,): (String,)| {
        let file = permitted(cx, path, Access::Read)?;
        cx.cheats.per_tx.read_offsets.remove(&file);
        Ok(())
    });
    type Question = fn(&Path) -> bool;
    let questions: [(_, Question); 3] =
        [("exists", Path::exists), ("isDir", Path::is_dir), ("isFile", Path::is_file)];
    for (name, question) in questions {
        table.add(Volatile, name, move |cx, (path,): (String,)| {
            use_file(cx, path, Access::Read, |path| Ok(question(&path)))
        });
    }
    table.add(Volatile, "fsMetadata", |cx, (path,): (String,)| {
        let it = use_file(cx, path, Access::Read, fs::metadata)?;
        // Not every file system keeps each of these times.
        let [modified, accessed, created] =
            [it.modified(), it.accessed(), it.created()].map(|time| {
                let age = time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
                U256::from(age.unwrap_or_default().as_secs())
            });
        let (length, read_only) = (U256::from(it.len()), it.permissions().readonly());
        Ok((it.is_dir(), it.is_symlink(), length, read_only, modified, accessed, created))
    });
    table.add(Volatile, "readLink", |cx, (path,): (String,)| {
        // The link itself is read, so only the folder that holds it is resolved.
        let link = cx.config().root.join(&path);
        let folder = link.parent().and_then(resolve);
        let link = folder.zip(link.file_name()).map(|(folder, name)| folder.join(name));
        let link = link.filter(|link| is_granted(cx, link, Access::Read));
        let link = link.ok_or_else(|| refusal(path.as_ref(), Access::Read))?;
        Ok(fs::read_link(link).map_err(|error| format!("{path}: {error}"))?.display().to_string())
    });
    overloads!(table, Volatile, "readDir", |cx| {
        (path: String) => read_dir(cx, &path, 1, false),
        (path: String, depth: u64) => read_dir(cx, &path, depth, false),
        (path: String, depth: u64, follow_links: bool) => read_dir(cx, &path, depth, follow_links),
    });
}

fn declare_writers(table: &mut CheatcodeTable) {
    table.add(Volatile, "writeFile", |cx, (path, text): (String, String)| {
        use_file(cx, path, Access::Write, |path| fs::write(path, text))
    });
    table.add(Volatile, "writeFileBinary", |cx, (path, data): (String, Bytes)| {
        use_file(cx, path, Access::Write, |path| fs::write(path, data))
    });
    table.add(Volatile, "writeLine", |cx, (path, line): (String, String)| {
        use_file(cx, path, Access::Write, |path| {
            // One write, so that the lines of several processes do not mix.
            let mut file = OpenOptions::new().append(true).create(true).open(path)?;
            file.write_all((line + "\n").as_bytes())
        })
    });
    table.add(Volatile, "copyFile", |cx, (from, to): (String, String)| {
        let from = permitted(cx, from, Access::Read)?;
        use_file(cx, to, Access::Write, |to| fs::copy(from, to))
    });
    table.add(Volatile, "removeFile", |cx, (path,): (String,)| {
        let file = use_file(cx, path, Access::Write, |file| fs::remove_file(&file).map(|()| file))?;
        cx.cheats.per_tx.read_offsets.remove(&file);
        Ok(())
    });
    table.add(Volatile, "createDir", |cx, (path, recursive): (String, bool)| {
        use_file(cx, path, Access::Write, |path| {
            fs::DirBuilder::new().recursive(recursive).create(path)
        })
    });
    table.add(Volatile, "removeDir", |cx, (path, recursive): (String, bool)| {
        if !recursive {
            return use_file(cx, path, Access::Write, fs::remove_dir);
        }
        // The folder may hold the config, or a path whose own rule forbids writing.
        let (folder, settings) = (permitted(cx, &path, Access::Write)?, cx.config());
        let guarded = settings.fs_permissions.iter().map(|rule| &*rule.path);
        for inner in guarded.chain([CONFIG_FILE.as_ref()]) {
            let real = resolve(&settings.root.join(inner));
            if real.is_some_and(|real| real.starts_with(&folder) && real.exists()) {
                permitted(cx, inner, Access::Write)?;
            }
        }
        use_file(cx, path, Access::Write, fs::remove_dir_all)
    });
}

pub(super) fn read_text(cx: &CheatContext<'_>, path: impl AsRef<Path>) -> CheatResult<String> {
    let text = use_file(cx, path, Access::Read, fs::read_to_string)?;
    secrets::register_found_in(text.as_bytes());
    Ok(text)
}

/// The line after the last one that this transaction read, or nothing at the end of the file.
fn read_line(cx: &mut CheatContext<'_>, path: &str) -> CheatResult<String> {
    let mut line = String::new();
    let (file, end) = use_file(cx, path, Access::Read, |file| {
        let start = cx.cheats.per_tx.read_offsets.get(&file).copied().unwrap_or_default();
        let mut reader = BufReader::new(File::open(&file)?);
        reader.seek(SeekFrom::Start(start))?;
        Ok((file, start + reader.read_line(&mut line)? as u64))
    })?;
    cx.cheats.per_tx.read_offsets.insert(file, end);
    secrets::register_found_in(line.as_bytes());
    Ok(line.lines().next().unwrap_or_default().to_owned())
}

fn read_dir(
    cx: &CheatContext<'_>,
    path: &str,
    depth: u64,
    follow_links: bool,
) -> CheatResult<Vec<DirEntry>> {
    let walk = WalkDir::new(permitted(cx, path, Access::Read)?).follow_links(follow_links);
    let walk = walk.min_depth(1).max_depth(depth.try_into().unwrap_or(usize::MAX));
    let is_readable = |entry: &walkdir::DirEntry| {
        // A link, or a more specific rule, may lead to a folder that must not be listed.
        let parent = entry.path().parent().and_then(resolve);
        parent.is_some_and(|parent| is_granted(cx, &parent, Access::Read))
    };
    let walk = walk.same_file_system(true).sort_by_file_name();
    let entries = walk.into_iter().filter_entry(is_readable).map(|entry| match entry {
        Ok(it) => {
            let (path, is_dir) = (it.path().display().to_string(), it.file_type().is_dir());
            (String::new(), path, it.depth() as u64, is_dir, it.path_is_symlink())
        }
        Err(error) => {
            let path = error.path().map(|it| it.display().to_string()).unwrap_or_default();
            (error.to_string(), path, error.depth() as u64, false, false)
        }
    });
    Ok(entries.collect())
}

/// Runs `action` on `path` with its links resolved, if the project grants `access`.
pub(super) fn use_file<T>(
    cx: &CheatContext<'_>,
    path: impl AsRef<Path>,
    access: Access,
    action: impl FnOnce(PathBuf) -> io::Result<T>,
) -> CheatResult<T> {
    let done = action(permitted(cx, &path, access)?);
    done.map_err(|error| format!("{}: {error}", path.as_ref().display()).into())
}

/// `path` with its links resolved, if the project grants `access`.
pub(super) fn permitted(
    cx: &CheatContext<'_>,
    path: impl AsRef<Path>,
    access: Access,
) -> CheatResult<PathBuf> {
    if cx.config().fs_permissions.iter().any(|rule| rule.write) {
        cx.cheats.per_tx.file_lock.get_or_init(|| FileLock::acquire(cx.interrupt));
    }
    let real = resolve(&cx.config().root.join(&path)).filter(|real| is_granted(cx, real, access));
    let real = real.ok_or_else(|| refusal(path.as_ref(), access))?;
    let is_config = real.file_name().is_some_and(|it| it.eq_ignore_ascii_case(CONFIG_FILE));
    require(access == Access::Read || !is_config, "access to `foundry.toml` is not allowed")?;
    Ok(real)
}

/// Whether the most specific rule in `fs_permissions` grants `access` to a resolved path.
fn is_granted(cx: &CheatContext<'_>, real: &Path, access: Access) -> bool {
    let settings = cx.config();
    let rules = settings.fs_permissions.iter().filter_map(|rule| {
        let folder = resolve(&settings.root.join(&rule.path))?;
        let grants = if access == Access::Read { rule.read } else { rule.write };
        real.starts_with(&folder).then(|| (folder.components().count(), grants))
    });
    rules.max().is_some_and(|(_, grants)| grants)
}

/// Tests match forge's words for this.
fn refusal(path: &Path, access: Access) -> String {
    let verb = if access == Access::Read { "read" } else { "write" };
    format!("the path {} is not allowed to be accessed for {verb} operations", path.display())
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
