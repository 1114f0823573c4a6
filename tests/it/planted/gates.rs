//! Conditions that a handler must pass in order, each resting on one cheatcode or EVM rule.
//!
//! No gate rests on what a reverted call leaves of its pranks, mocks or warps, or on which random
//! senders occur: medusa differs from forge there on purpose.

use super::part::Variants;

pub struct Gate {
    /// The state that it uses. Two gates on one state would disturb each other.
    pub state: &'static str,
    /// The body of a handler function that must run before the check, at most twice.
    pub prepare: &'static str,
    /// Statements that set `ok`. `N` is a constant of the suite, at least 2, and `@` the gate's index.
    pub check: &'static str,
    /// Whether a call may revert, which `fail_on_revert` would make a failure.
    pub reverts: bool,
    pub variants: Variants,
}

const fn gate(
    state: &'static str,
    [prepare, check]: [&'static str; 2],
    open: &'static [&'static str],
    shut: &'static [&'static str],
) -> Gate {
    Gate { state, prepare, check, reverts: false, variants: Variants { open, shut } }
}

const fn reverting(gate: Gate) -> Gate {
    Gate { reverts: true, ..gate }
}

pub const GATES: &[Gate] = &[
    // A prank lasts for one call, which is not a cheatcode's.
    gate(
        "prank",
        ["", "vm.prank(ALICE); $ ok = PROBE.sender() == ALICE;"],
        &["", "vm.assume(true);"],
        &["PROBE.sender();", "PROBE.bump();"],
    ),
    gate(
        "lasting prank",
        [
            "",
            "vm.startPrank(ALICE); PROBE.sender(); $ ok = PROBE.sender() == ALICE; vm.stopPrank();",
        ],
        &["", "try PROBE.refuse() {} catch {}"],
        &["vm.stopPrank();", "vm.startPrank(BOB);"],
    ),
    // A prank passes through a proxy's DELEGATECALL, but not through a CALL.
    gate(
        "prank depth",
        ["", "vm.prank(ALICE); ok = $ == ALICE;"],
        &["FRONT.sender()"],
        &["PROBE.innerSender()", "FRONT.innerSender()"],
    ),
    gate(
        "origin",
        ["", "address other = address(~uint160(tx.origin)); $ ok = PROBE.origin() == other;"],
        &["vm.prank(ALICE, other);"],
        &["vm.prank(other);", "vm.prank(ALICE, other); PROBE.origin();"],
    ),
    // Time carries over to later calls, also from an inner revert, but not from a discarded call.
    gate(
        "time",
        ["$", "ok = block.timestamp > 2 * N;"],
        &[
            "vm.warp(block.timestamp + N);",
            "relay(false, address(vm), abi.encodeCall(vm.warp, (block.timestamp + N)));",
        ],
        &["vm.warp(2 * N);", "vm.warp(3 * N); vm.warp(N);", "vm.warp(3 * N); vm.assume(false);"],
    ),
    gate(
        "height",
        ["$", "ok = block.number > 2 * N;"],
        &["vm.roll(block.number + N);"],
        &["vm.roll(2 * N);", "vm.roll(3 * N); vm.assume(false);"],
    ),
    // A revert undoes `etch` and `store`.
    gate(
        "code",
        [
            "relay($, address(vm), abi.encodeCall(vm.etch, (address(SPOT), type(Two).runtimeCode)));",
            "ok = SPOT.id() == 2;",
        ],
        &["true"],
        &["false"],
    ),
    reverting(gate(
        "code",
        ["vm.etch(address(SPOT), type(Two).runtimeCode); require($);", "ok = SPOT.id() == 2;"],
        &["x % 2 == 0"],
        &["false"],
    )),
    gate(
        "slot",
        [
            "relay($, address(vm), abi.encodeCall(vm.store, (address(PROBE), 0, bytes32(N))));",
            "ok = PROBE.value() == N;",
        ],
        &["true"],
        &["false"],
    ),
    gate(
        "balance",
        ["$", "ok = RELAY.balance > N;"],
        &["vm.deal(RELAY, RELAY.balance + N);"],
        &["vm.deal(RELAY, N);"],
    ),
    // A `deal` in a frame that reverts outlasts the fuzzed call only if the account is touched.
    gate(
        "stranger",
        [
            "relay(false, address(vm), abi.encodeCall(vm.deal, (address(0xdea1), N))); $",
            "ok = address(0xdea1).balance >= N;",
        ],
        &["vm.deal(address(this), 1); payable(address(0xdea1)).transfer(1);"],
        &[""],
    ),
    // Within the call, such a `deal` stays in any case.
    gate(
        "balance",
        [
            "",
            "relay(false, address(vm), abi.encodeCall(vm.deal, ($, N))); ok = RELAY.balance == N;",
        ],
        &["RELAY"],
        &["address(PROBE)"],
    ),
    gate(
        "mock",
        ["vm.mockCall(address(PROBE), $", "ok = PROBE.echo(1) == N;"],
        &[
            "abi.encodeCall(PROBE.echo, (1)), abi.encode(N));",
            "abi.encodePacked(PROBE.echo.selector), abi.encode(N));",
        ],
        &[
            "abi.encodeCall(PROBE.echo, (2)), abi.encode(N));",
            "abi.encodeCall(PROBE.echo, (1)), abi.encode(N)); vm.clearMockedCalls();",
        ],
    ),
    gate(
        "mock",
        [
            "vm.mockCallRevert(address(PROBE), abi.encodeCall(PROBE.echo, ($)), \"mocked\");",
            "try PROBE.echo(1) {} catch { ok = true; }",
        ],
        &["1"],
        &["N"],
    ),
    // Transient storage lasts for one fuzzed call.
    gate(
        "transient",
        ["assembly { tstore(0, 1) }", "$ assembly { ok := tload(0) }"],
        &["this.prepare@(x);"],
        &[""],
    ),
    // A proxy and its implementation each have their own storage.
    gate(
        "proxy",
        ["$", "ok = FRONT.count() >= 2;"],
        &["FRONT.bump();", "relay(true, address(FRONT), abi.encodeCall(FRONT.bump, ()));"],
        &["PROBE.bump();", "relay(false, address(FRONT), abi.encodeCall(FRONT.bump, ()));"],
    ),
    gate(
        "upgrade",
        ["point(address(UPGRADABLE), address(new $()));", "ok = UPGRADABLE.id() == 2;"],
        &["Two"],
        &["One"],
    ),
    // A write goes with a call that reverts or is discarded, and with a snapshot's restoration.
    reverting(gate(
        "flag",
        ["flag = true; $", "ok = flag;"],
        &["require(x % 2 == 0);", "vm.expectRevert(\"refused\"); PROBE.refuse();"],
        &["revert();", "PROBE.refuse();", "vm.expectRevert(\"other\"); PROBE.refuse();"],
    )),
    gate("flag", ["flag = true; vm.assume($);", "ok = flag;"], &["x % 2 == 0"], &["false"]),
    gate(
        "flag",
        ["$ vm.revertToState(id);", "ok = flag;"],
        &["flag = true; uint256 id = vm.snapshotState(); flag = false;"],
        &["uint256 id = vm.snapshotState(); flag = true;"],
    ),
];

/// Its variants are the suite's getters, which decide whether `ALICE` sends calls.
pub const SENDER: Gate = gate(
    "sender",
    ["", "ok = msg.sender == ALICE;"],
    &[
        "targetSenders: ALICE",
        "targetSenders: BOB, ALICE",
        "targetSenders: ALICE, BOB, CAROL; excludeSenders: BOB",
    ],
    &[
        "targetSenders: BOB, CAROL",
        "excludeSenders: ALICE",
        "targetSenders: ALICE, BOB; excludeSenders: ALICE",
    ],
);

/// What may come before a check: each lets half of all arguments through, or all. The second
/// field says whether it reverts.
pub const GUARDS: &[(&str, bool)] = &[
    ("", false),
    ("if (x % 2 == 1) return;", false),
    ("vm.assume(x % 2 == 0);", false),
    ("require(x % 2 == 0);", true),
];
