//! Keeps tests from passing when one transaction took much of a campaign's time.
//!
//! An endless loop, a hung `ffi` command and a dead RPC node all look alike: the campaign is stopped
//! from outside, in a transaction that began long before.

use std::time::Duration;

use anyhow::{Error, anyhow};

use crate::chain::Wait;
use crate::providers::Running;
use crate::stages::FuzzState;

/// A transaction has stalled if it has run for this part of the campaign, and for [`LEAST`].
const SHARE: u32 = 4;
const LEAST: Duration = Duration::from_millis(500);
/// No transaction on mainnet may use more (EIP-7825). A slow transaction that has used less, and
/// waits for nothing, was only held up by a busy machine.
const MUCH_GAS: u64 = 1 << 24;

/// The error for a worker that was `interrupted` when the campaign had run for `elapsed`, if its
/// transaction had stalled.
pub(super) fn diagnose(
    interrupted: &Error,
    state: &mut FuzzState,
    elapsed: Duration,
) -> Option<Error> {
    let Running(function) = interrupted.downcast_ref()?;
    let running = elapsed.saturating_sub(state.budget.step_began());
    if running <= LEAST.max(elapsed / SHARE) {
        return None;
    }
    let all_gas = state.executor.harness().settings.rules().keys.all_gas;
    let chain = state.executor.chain();
    let cause = match chain.interrupted_wait() {
        Some(Wait::Command) => {
            "it was waiting for an `ffi` command; look for one that hangs".to_owned()
        }
        Some(Wait::Sleep) => "it was waiting in `vm.sleep`; bound the duration".to_owned(),
        Some(Wait::Fetch) => {
            "it was waiting for the RPC node; check the node, or raise the timeout".to_owned()
        }
        None if chain.unfinished_work() > MUCH_GAS => format!(
            "it had used {} gas; look for an endless loop, or lower {all_gas}",
            chain.unfinished_work()
        ),
        None => return None,
    };
    Some(anyhow!(
        "one call of {function} took the last {running:.1?} of the campaign's {elapsed:.1?}, and {cause}"
    ))
}
