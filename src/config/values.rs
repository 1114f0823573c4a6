//! Conversions that several dialects need.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use globset::{Glob, GlobMatcher, GlobSet};
use itertools::Itertools;

use super::SecretUrl;

/// The trimmed text, unless it is empty: config files write `""` for "not set".
pub(super) fn non_empty(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

/// Joins `path` to the folder `base`, and resolves `.` and `..`.
pub(crate) fn resolve(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in base.join(path).components() {
        if part == Component::ParentDir {
            // `..` after a symbolic link leads to the parent of the link's target.
            if resolved.is_symlink() {
                resolved = dunce::canonicalize(&resolved).unwrap_or(resolved);
            }
            resolved.pop();
        } else {
            resolved.push(part);
        }
    }
    resolved
}

/// `path` relative to `folder`, with `/` as the separator on every system.
pub(crate) fn relative(path: &Path, folder: &Path) -> String {
    let below = |(up, base)| Some((up, path.strip_prefix(base).ok()?));
    let Some((up, rest)) = folder.ancestors().enumerate().find_map(below) else {
        return path.to_string_lossy().replace('\\', "/");
    };
    let mut parts =
        std::iter::repeat_n("..".into(), up).chain(rest.iter().map(|part| part.to_string_lossy()));
    Some(parts.join("/")).filter(|path| !path.is_empty()).unwrap_or(".".into())
}

/// The program that a shell in `base` would run for `name`.
pub(super) fn program(base: &Path, name: &str) -> PathBuf {
    which::which_in(name, std::env::var_os("PATH"), base).unwrap_or_else(|_| resolve(base, name))
}

pub(super) fn solc_version(text: &str) -> Result<semver::Version> {
    let version = text.trim_start_matches(['v', '=']).parse().ok();
    version.with_context(|| format!("{text:?} is not a compiler version such as 0.8.28"))
}

/// Converts a count, saturating. Validation checks the bounds later.
pub(super) fn size(count: u64) -> usize {
    count.try_into().unwrap_or(usize::MAX)
}

/// Converts a timeout. 0 means no limit, as does a time that could overflow the clock.
pub(super) fn timeout(seconds: u64) -> Option<Duration> {
    (1..=u32::MAX.into()).contains(&seconds).then(|| Duration::from_secs(seconds))
}

pub(super) fn words(arguments: &str) -> Vec<String> {
    arguments.split_whitespace().map(String::from).collect()
}

pub(super) fn globs(patterns: &[String]) -> Result<GlobSet> {
    let globs = patterns.iter().map(|pattern| Glob::new(pattern.trim_start_matches("./")));
    Ok(GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)?)
}

/// Reads a URL with one of `schemes`. Errors never quote the URL, which may hold a secret.
pub(super) fn url(text: &str, schemes: &[&str]) -> Result<SecretUrl> {
    let url = text.trim().parse::<SecretUrl>().ok();
    url.filter(|url| schemes.iter().any(|scheme| url.expose().starts_with(scheme)))
        .with_context(|| format!("it must be a URL that starts with {}", schemes.join(" or ")))
}

/// Reads the URL of a Redis or Valkey server. Errors never quote the URL.
pub fn cluster_url(text: &str) -> Result<SecretUrl> {
    let url = url(text, &["redis://", "rediss://", "valkey://", "valkeys://"]);
    url.context("bad server for --cluster").map_err(super::unreadable)
}

/// A matcher for paths relative to `root`. The glob may be relative, start with `./` or be
/// absolute.
pub(super) fn path_filter(glob: &Glob, root: &Path) -> Result<GlobMatcher, globset::Error> {
    let pattern = Path::new(glob.glob()).strip_prefix(root).ok().and_then(Path::to_str);
    Ok(Glob::new(pattern.unwrap_or(glob.glob()).trim_start_matches("./"))?.compile_matcher())
}
