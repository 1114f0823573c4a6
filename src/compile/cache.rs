//! The folder that keeps compilers and builds between runs, shared by concurrent processes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use alloy_primitives::hex;
use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tracing::warn;

use crate::fs::{Mode, write_atomically};

/// Raise this whenever the same compiler output would give another `Project`.
const FORMAT: u32 = 6;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Where compilers and builds are kept: `MEDUSA_CACHE_DIR`, or `medusa` in the user's cache folder.
pub fn cache_dir() -> Result<PathBuf> {
    match std::env::var_os("MEDUSA_CACHE_DIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => Ok(std::path::absolute(folder)?),
        None => dirs::cache_dir()
            .map(|folder| folder.join("medusa"))
            .context("this user has no cache folder; set MEDUSA_CACHE_DIR"),
    }
}

/// A hash of `value`, for use as a file name.
pub(super) fn key(value: &impl Serialize) -> Result<String> {
    let mut hasher = Sha256::new();
    serde_json::to_writer(&mut hasher, value)?;
    Ok(hex::encode(&hasher.finalize()[..12]))
}

/// A hash that changes when the file at `path` is written or replaced, or a link is redirected.
pub(super) fn file_stamp(path: &Path) -> Result<String> {
    let file =
        dunce::canonicalize(path).with_context(|| format!("cannot open {}", path.display()))?;
    let metadata = file.metadata()?;
    let modified = metadata.modified()?.duration_since(std::time::UNIX_EPOCH).ok();
    key(&(file.to_string_lossy(), metadata.len(), modified))
}

/// The file that holds one cached build.
pub(super) struct CacheEntry(PathBuf);

impl CacheEntry {
    /// The entry for the result that `input` determines.
    pub(super) fn new(input: &impl Serialize) -> Result<Self> {
        let name = key(&(FORMAT, env!("CARGO_PKG_VERSION"), input))?;
        Ok(Self(cache_dir()?.join("builds").join(name + ".json")))
    }

    /// The stored result. A damaged file counts as absent.
    pub(super) fn load<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok()
    }

    /// Stores a result. A failure is only a warning, since the run does not need the cache.
    pub(super) fn store(&self, value: &impl Serialize) {
        self.0.parent().into_iter().for_each(remove_old);
        let stored = serde_json::to_vec(value)
            .map_err(anyhow::Error::from)
            .and_then(|json| write(&self.0, &json, Mode::Private));
        if let Err(error) = stored {
            warn!("the build was not cached: {error:#}");
        }
    }
}

/// Writes a file of the cache atomically.
pub(super) fn write(path: &Path, bytes: &[u8], mode: Mode) -> Result<()> {
    write_atomically(path, bytes, mode).with_context(|| unwritable(path))
}

/// Creates `folder` and keeps other processes out of it until the result is dropped.
pub(super) fn lock(folder: &Path) -> Result<File> {
    let attempt = || -> std::io::Result<File> {
        fs::create_dir_all(folder)?;
        let file = File::create(folder.join("lock"))?;
        file.lock()?;
        Ok(file)
    };
    attempt().with_context(|| unwritable(folder))
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {}; set MEDUSA_CACHE_DIR to a writable folder", path.display())
}

/// Removes the cache entries in `folder` that are older than `MAX_AGE`. Only hashed names are
/// entries.
pub(super) fn remove_old(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        let is_ours = path
            .file_stem()
            .is_some_and(|stem| hex::decode_to_array::<_, 12>(stem.as_encoded_bytes()).is_ok());
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        if is_ours && modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_AGE)) {
            // Errors are ignored, since another process may be removing the entry too.
            let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_old_entries_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let (old, fresh) = (key(&1).unwrap() + ".json", key(&2).unwrap() + ".json");
        for (name, age) in [(&*old, MAX_AGE * 2), (&fresh, MAX_AGE / 2), ("notes", MAX_AGE * 2)] {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_modified(std::time::SystemTime::now() - age).unwrap();
        }
        remove_old(folder.path());
        let exists = [&*old, &fresh, "notes"].map(|name| folder.path().join(name).exists());
        assert_eq!(exists, [false, true, true]);
    }
}
