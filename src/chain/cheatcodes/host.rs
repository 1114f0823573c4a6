//! What a test can learn of the machine that runs it: its clock, and its version of Foundry.

use std::cmp::Ordering;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, UNIX_EPOCH};

use alloy_primitives::{I256, U256};
use anyhow::{Context, anyhow};
use regex::regex;
use semver::Version;

use super::commands::POLL;
use super::{CheatContext, CheatResult, CheatcodeTable, Pure, Volatile, require};
use crate::chain::outcome::Wait;

/// The version of the `forge` on `PATH`, which is asked once and so is as constant as a setting.
static FOUNDRY: LazyLock<anyhow::Result<Version>> = LazyLock::new(ask_forge);

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Volatile, "unixTime", |_, ()| Ok(U256::from(UNIX_EPOCH.elapsed()?.as_millis())));
    table.add(Volatile, "sleep", |cx, (milliseconds,): (U256,)| {
        sleep(cx, Duration::from_millis(milliseconds.saturating_to()));
        Ok(())
    });
    table.add(Pure, "getFoundryVersion", |cx, ()| Ok(foundry_version(cx)?.to_string()));
    table.add(Pure, "foundryVersionCmp", |cx, (other,): (String,)| {
        Ok(I256::unchecked_from(compare_with(cx, &other)? as i8))
    });
    table.add(Pure, "foundryVersionAtLeast", |cx, (other,): (String,)| {
        Ok(compare_with(cx, &other)?.is_ge())
    });
}

fn sleep(cx: &mut CheatContext<'_>, duration: Duration) {
    let start = Instant::now();
    while let Some(rest) = duration.checked_sub(start.elapsed()) {
        if cx.interrupt.load(Relaxed) {
            cx.tx.interrupt(cx.call.gas);
            cx.tx.interrupted_wait = Some(Wait::Sleep);
            return;
        }
        std::thread::sleep(rest.min(POLL));
    }
}

/// The version as forge's own cheatcode gives it: `1.7.1+COMMIT.TIMESTAMP.PROFILE`.
fn ask_forge() -> anyhow::Result<Version> {
    let program = which::which("forge").context("`forge` is not on PATH")?;
    let printed = String::from_utf8(Command::new(program).arg("--version").output()?.stdout)?;
    let parts =
        regex!(r"Version: (\S+)\s+Commit SHA: (\w{10})(?s:.*)\((\d+)\)\s+Build Profile: (\S+)");
    let parts =
        parts.captures(&printed).context("cannot read `forge --version`; update Foundry")?;
    let (_, [version, commit, time, profile]) = parts.extract();
    Ok(format!("{version}+{commit}.{time}.{profile}").parse()?)
}

/// Without forge the run ends, since a revert would silently hide the code that follows.
fn foundry_version(cx: &mut CheatContext<'_>) -> CheatResult<&'static Version> {
    FOUNDRY.as_ref().map_err(|error| {
        cx.tx.fail(anyhow!("a cheatcode asked for Foundry's version: {error:#}"));
        error.into()
    })
}

/// Compares by the three numbers alone, so that a nightly build counts as its release.
fn compare_with(cx: &mut CheatContext<'_>, other: &str) -> CheatResult<Ordering> {
    let other = Version::parse(other).map_err(|error| format!("invalid version: {error}"))?;
    let is_plain = other.pre.is_empty() && other.build.is_empty();
    require(is_plain, "invalid version: it must be three numbers, such as 1.2.0")?;
    let &Version { major, minor, patch, .. } = foundry_version(cx)?;
    Ok(Version::new(major, minor, patch).cmp(&other))
}
