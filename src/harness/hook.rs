//! Calls a library user's code.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow};

use crate::chain::Interrupted;

/// Marks the error of a hook. Such an error ends the whole run, not just one campaign.
#[derive(Debug, derive_more::Display)]
#[display("{_0} failed")]
pub(crate) struct HookFailed(&'static str);

/// Runs the hook that `name` describes. An error or a panic is marked as [`HookFailed`].
pub(crate) fn call_hook<T>(name: &'static str, hook: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(hook).context(HookFailed(name))
}

pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(anyhow!("panicked: {text}"))
    })
}

/// Like [`catch_panic`], but [`Interrupted`] counts as success.
pub(crate) fn unless_interrupted(work: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_panic(work).or_else(|error| if error.is::<Interrupted>() { Ok(()) } else { Err(error) })
}
