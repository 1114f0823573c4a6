// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Parts.sol";

contract Metering is Measuring {
    function test_pause(bool) public {
        uint256[6] memory gas;
        gas[0] = gasleft();
        vm.pauseGasMetering();
        gas[1] = cost(abi.encodeCall(Box.spin, 10_000));
        gas[2] = vm.lastCallGas().used;
        gas[3] = cost(abi.encodeCall(Box.set, 0));
        new Box();
        vm.resumeGasMetering();
        gas[0] -= gasleft();
        gas[4] = cost(abi.encodeCall(Box.spin, 10));
        gas[5] = box.value() + 1;
        expect(gas, "2988 0 0 0 3724 1");
    }

    function test_pauseAndResumeInOtherFrames(bool) public {
        uint256[6] memory gas;
        gas[0] = cost(abi.encodeCall(Box.pause, ()));
        gas[1] = cost(abi.encodeCall(Box.spin, 10));
        gas[2] = cost(abi.encodeCall(Box.resume, ()));
        gas[3] = cost(abi.encodeCall(Box.spin, 10));
        expect(gas, "5980 0 294 3730");
    }

    function test_aPausedWriteStillNeedsItsGas(bool) public {
        vm.pauseGasMetering();
        cost(address(box), 2000, abi.encodeCall(Box.set, 2));
        expect([box.value(), 0, 0, 0, 0, 0], "1");
    }

    function test_reset(bool) public {
        box.spin(100);
        vm.resetGasMetering();
        uint256 first = gasleft();
        box.spin(1000);
        vm.pauseGasMetering();
        vm.resetGasMetering();
        uint256 second = gasleft();
        expect([first - second, cost(abi.encodeCall(Box.spin, 10)), 0, 0, 0, 0], "0 3730");
    }

    function test_lastCall(bool) public {
        cost(abi.encodeCall(Box.set, 0));
        Vm.Gas memory gas = vm.lastCallGas();
        box.value();
        uint256 read = vm.snapshotGasLastCall("read");
        vm.expectRevert();
        box.setAndRevert(1);
        new Box();
        expect([gas.limit, gas.used, uint64(gas.refund), gas.remaining, read, vm.lastCallGas().used], "1000000 5459 4800 994541 447 447");
    }

    function test_snapshots(bool) public {
        uint256[6] memory gas;
        vm.startSnapshotGas("first");
        box.spin(10);
        box.value();
        gas[0] = vm.stopSnapshotGas();
        box.spin(20);
        vm.startSnapshotGas("group", "second");
        vm.pauseGasMetering();
        box.spin(30);
        vm.resumeGasMetering();
        box.value();
        gas[1] = vm.stopSnapshotGas("group", "second");
        expect(gas, "11559 9639");
    }

    function test_snapshotsDoNotNest(bool) public {
        try vm.stopSnapshotGas() {
            revert("stopped");
        } catch {}
        vm.startSnapshotGas("group", "first");
        try vm.startSnapshotGas("second") {
            revert("started");
        } catch {}
        try vm.stopSnapshotGas("other", "first") {
            revert("stopped another");
        } catch {}
    }
}

/// forge-config: default.isolate = true
contract IsolatedMetering is Measuring {
    function test_pauseAndSnapshot(bool) public {
        uint256[6] memory gas;
        vm.startSnapshotGas("call");
        box.set(2);
        gas[0] = vm.stopSnapshotGas();
        vm.pauseGasMetering();
        gas[1] = cost(abi.encodeCall(Box.spin, 100));
        gas[2] = vm.lastCallGas().used;
        expect(gas, "31836 0 21510");
    }
}

contract PausedInSetUp is Measuring {
    function setUp() public override {
        super.setUp();
        vm.pauseGasMetering();
    }

    function test_staysPaused(bool) public {
        expect([cost(abi.encodeCall(Box.spin, 10)), 1, 0, 0, 0, 0], "0 1");
    }
}

contract Unmetered {
    bool public wasCharged;

    function loop() external {
        vm.pauseGasMetering();
        uint256 gas = gasleft();
        for (uint256 i; i < 100; i++) {}
        wasCharged = gas != gasleft();
        vm.resumeGasMetering();
    }
}

/// forge-config: default.invariant.runs = 2
contract PausedHandler {
    Unmetered handler;

    function setUp() public {
        handler = new Unmetered();
    }

    function invariant_free() public view {
        require(!handler.wasCharged());
    }
}
