//! Gas metering and gas snapshots, which the executor carries out, and the rules that it runs by.

use std::sync::Arc;

use alloy_primitives::U256;

use super::{CheatContext, CheatResult, CheatcodeTable, Pure, Stateful, overloads};
use crate::chain::state::FrameGas;
use crate::config::EvmVersion;

/// What forge takes off a snapshot for the instructions that prepare the call of `stopSnapshotGas`.
const SNAPSHOT_OVERHEAD: u64 = 171;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct GasState {
    pub is_paused: bool,
    snapshot: Option<Arc<GasSnapshot>>,
}

#[derive(Debug, PartialEq, Eq)]
struct GasSnapshot {
    /// `None` for the default, which is the test contract's name.
    group: Option<String>,
    name: String,
    /// The depth of the frame whose gas is counted.
    depth: usize,
}

impl GasState {
    #[inline]
    pub fn alters_metering(&self) -> bool {
        self.is_paused || self.snapshot.is_some()
    }

    pub fn snapshot_depth(&self) -> Option<usize> {
        self.snapshot.as_ref().map(|it| it.depth)
    }
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "pauseGasMetering", |cx, ()| {
        edit(cx).is_paused = true;
        Ok(())
    });
    for (name, reset) in [("resumeGasMetering", false), ("resetGasMetering", true)] {
        table.add(Stateful, name, move |cx, ()| {
            edit(cx).is_paused = false;
            cx.tx.meter.resumes += 1;
            cx.tx.meter.reset = reset;
            Ok(())
        });
    }
    declare_last(table, "Call", |cx| {
        Ok(cx.tx.meter.last_call.ok_or("no external call was made yet")?)
    });
    declare_last(table, "Frame", |cx| {
        Ok(cx.tx.meter.last_frame.ok_or("no external call or create was made yet")?)
    });
    overloads!(table, Stateful, "startSnapshotGas", |cx| {
        (name: String) => start_snapshot(cx, None, name),
        (group: String, name: String) => start_snapshot(cx, Some(group), name),
    });
    overloads!(table, Stateful, "stopSnapshotGas", |cx| {
        () => stop_snapshot(cx),
        // forge compares the name only if a group is given too.
        (_name: String) => stop_snapshot(cx),
        (group: String, name: String) => stop_named_snapshot(cx, &group, &name),
    });
}

pub(super) fn declare_rules(table: &mut CheatcodeTable) {
    table.add(Pure, "isIsolateMode", |cx, ()| Ok(cx.settings.execution.isolate));
    table.add(Stateful, "getEvmVersion", |cx, ()| {
        // forge answers with revm's names.
        Ok(match cx.evm_version() {
            EvmVersion::TangerineWhistle => "tangerine".into(),
            EvmVersion::SpuriousDragon => "spurious".into(),
            EvmVersion::Paris => "merge".into(),
            version => version.name(),
        })
    });
    table.add(Stateful, "setEvmVersion", |cx, (name,): (String,)| {
        // forge knows this version, so a revert would be a verdict that forge does not give.
        if name.trim().eq_ignore_ascii_case("amsterdam") {
            return Err(cx.unsupported("the EVM version amsterdam in `vm.setEvmVersion`"));
        }
        let version = EvmVersion::of_hardfork(&name);
        let version = version.map_err(|_| format!("invalid evm version {name}"))?;
        cx.cheats.edit().evm_version = Some(version);
        Ok(())
    });
}

impl CheatContext<'_> {
    /// The hardfork of the frames that begin from now on.
    pub(crate) fn evm_version(&self) -> EvmVersion {
        self.cheats.state().evm_version.unwrap_or(self.settings.evm_version)
    }
}

fn edit<'a>(cx: &'a mut CheatContext<'_>) -> &'a mut GasState {
    cx.tx.meter.is_altered = true;
    &mut cx.cheats.edit().gas
}

/// Declares the cheatcodes that report the gas of the last `what`.
fn declare_last(
    table: &mut CheatcodeTable,
    what: &str,
    last: fn(&CheatContext<'_>) -> CheatResult<FrameGas>,
) {
    table.add(Stateful, &format!("last{what}Gas"), move |cx, ()| {
        // The third field, the gas for memory, is retired.
        last(cx).map(|gas| (gas.limit, gas.used(), 0u64, gas.refund, gas.remaining))
    });
    overloads!(table, Stateful, &format!("snapshotGasLast{what}"), |cx| {
        (_name: String) => last(cx).map(|gas| U256::from(gas.used())),
        (_group: String, _name: String) => last(cx).map(|gas| U256::from(gas.used())),
    });
}

fn start_snapshot(cx: &mut CheatContext<'_>, group: Option<String>, name: String) -> CheatResult {
    if let Some(GasSnapshot { group, name, .. }) = cx.cheats.state().gas.snapshot.as_deref() {
        let group = group.as_deref().unwrap_or("default");
        let message =
            format!("gas snapshot was already started with group: {group} and name: {name}");
        return Err(message.into());
    }
    let depth = cx.frame.depth;
    edit(cx).snapshot = Some(Arc::new(GasSnapshot { group, name, depth }));
    cx.tx.meter.counted = 0;
    Ok(())
}

fn stop_snapshot(cx: &mut CheatContext<'_>) -> CheatResult<U256> {
    edit(cx).snapshot.take().ok_or("no active gas snapshot; call `startGasSnapshot` first")?;
    Ok(U256::from(cx.tx.meter.counted.saturating_sub(SNAPSHOT_OVERHEAD)))
}

fn stop_named_snapshot(cx: &mut CheatContext<'_>, group: &str, name: &str) -> CheatResult<U256> {
    let open = cx.cheats.state().gas.snapshot.as_deref();
    if !open.is_some_and(|it| it.name == name && it.group.as_deref().is_none_or(|it| it == group)) {
        let message =
            format!("no gas snapshot was started with the name: {name} in group: {group}");
        return Err(message.into());
    }
    stop_snapshot(cx)
}
