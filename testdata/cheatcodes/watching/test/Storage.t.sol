// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Base.sol";

contract Diffs is Suite {
    function test_accesses_in_order() external {
        Box first = box;
        bytes memory data = abi.encodeCall(Box.relay, (other, true));
        vm.startStateDiffRecording();
        (bool ok,) = address(first).call(data);
        first.set{value: 5}(6);
        Empty made = new Empty();
        Vm.AccountAccess[] memory all = vm.stopAndReturnStateDiff();
        assert(!ok && all.length == 7);
        assert(all[0].kind == Vm.Kind.Call && all[0].reverted && all[0].depth == 1);
        assert(all[0].storageAccesses[0].newValue == 1 && all[0].storageAccesses[0].reverted);
        assert(all[1].kind == Vm.Kind.Extcodesize && all[1].accessor == address(box));
        assert(all[2].account == address(other) && all[2].reverted && all[2].depth == 2);
        assert(all[3].kind == Vm.Kind.Resume && all[3].storageAccesses[0].previousValue == 1);
        assert(all[5].oldBalance == 0 && all[5].newBalance == 5 && !all[5].reverted);
        assert(all[6].kind == Vm.Kind.Create && all[6].account == address(made));
        assert(all[6].newNonce == 1 && keccak256(all[6].deployedCode) == address(made).codehash);
    }

    function test_text() external {
        vm.startStateDiffRecording();
        box.set{value: 5}(6);
        box.set(7);
        vm.assertEq(
            vm.getStateDiff(),
            string.concat(
                vm.toString(address(box)),
                unicode"\ncontract: test/Base.sol:Box\n- balance diff: 0 → 5\n- state diff:\n",
                unicode"@ 0x0000000000000000000000000000000000000000000000000000000000000000 (value, uint256): 0 → 7\n\n"
            )
        );
    }

    function test_variables_in_json() external {
        vm.startStateDiffRecording();
        box.put(8, 9);
        box.fill();
        string memory json = vm.getStateDiffJson();
        string[5] memory parts = [
            '"label":"nested[8][true]","type":"mapping(uint256 => mapping(bool => uint256))"',
            '"decoded":{"previousValue":"0","newValue":"9"},"keys":["8","true"]}',
            '"label":"grid[1][0]","type":"uint256[2][2]","offset":0,"slot":"4"',
            '{"label":"high","type":"bool","offset":8,"slot":"6","decoded":{"previousValue":"false","newValue":"true"}}',
            '"newValue":"more than thirty-two bytes of text"'
        ];
        for (uint256 i; i < parts.length; i++) {
            require(vm.contains(json, parts[i]), json);
        }
    }

    function test_slots() external {
        box.fill();
        uint256[] memory slots = vm.getStorageSlots(address(box), "grid");
        assert(slots.length == 4 && slots[0] == 2 && slots[3] == 5);
        slots = vm.getStorageSlots(address(box), "text");
        assert(slots.length == 3 && slots[2] == uint256(keccak256(abi.encode(7))) + 1);
        vm._expectCheatcodeRevert("mapping or dynamic array");
        vm.getStorageSlots(address(box), "nested");
    }
}

contract Arbitrary is Suite {
    function test_a_value_stays_until_it_is_written() external {
        vm.setArbitraryStorage(address(box));
        uint256 first = box.value();
        assert(first != 0 && box.value() == first && vm.load(address(box), 0) == first);
        assert(box.nested(1, true) != first && vm.load(address(box), "x") != 0);
        box.put(2, 0);
        vm.store(address(box), "y", 0);
        assert(box.nested(2, true) == 0 && vm.load(address(box), "y") == 0);
    }

    function test_overwriting() external {
        box.set(1);
        other.set(1);
        vm.setArbitraryStorage(address(box), true);
        vm.setArbitraryStorage(address(other), false);
        assert(box.value() != 1 && other.value() == 1);
    }

    function test_copies() external {
        vm.setArbitraryStorage(address(box));
        box.set(1);
        other.put(2, 3);
        vm.copyStorage(address(box), address(other));
        assert(other.value() == 1 && other.nested(2, true) > 3);
        uint256 drawn = box.nested(4, true);
        box.put(4, 5);
        assert(other.nested(4, true) == drawn && other.nested(2, true) == box.nested(2, true));
        vm._expectCheatcodeRevert("cannot have arbitrary storage");
        vm.copyStorage(address(other), address(box));
    }

    function newer_a_value_outlives_a_snapshot() external {
        vm.setArbitraryStorage(address(box));
        uint256 id = vm.snapshotState();
        uint256 first = box.value();
        vm.revertToState(id);
        assert(box.value() == first);
    }
}

contract Hooks is Suite {
    uint256 sum;
    uint256 loads;

    function setUp() external {
        vm.registerMappingSstoreHook(address(box), bytes32(uint256(1)), this.onEntry.selector);
    }

    function onEntry(address account, bytes32, uint256 root, uint256[] calldata keys, uint256 old, uint256 now_)
        external
    {
        assert(msg.sender == address(vm) && account == address(box) && root == 1);
        assert(keys.length == 2 && keys[0] == 7 && keys[1] == 1);
        sum = sum - old + now_;
    }

    function onStore(address, uint256 slot, uint256 old, uint256 now_) external {
        require(now_ != 13, "unlucky");
        sum += slot + 10 * old + now_;
        // Hooks, mocks and recordings do not see these.
        assert(other.value() == now_);
        other.put(0, 1);
        emit Named(1);
    }

    function onLoad(address, uint256, uint256 value) external {
        loads += 1 + value;
    }

    function newer_a_mapping_hook_outlives_set_up() external {
        box.put(7, 5);
        box.put(7, 3);
        box.set(100);
        other.put(7, 100);
        assert(sum == 3);
        vm._expectCheatcodeRevert("mapping SSTORE hooks already exist");
        vm.registerSstoreHook(address(box), this.onStore.selector);
    }

    function newer_a_callback_is_hidden_and_may_revert() external {
        vm.registerSstoreHook(address(other), this.onStore.selector);
        vm.mockCall(address(other), abi.encodeCall(other.value, ()), abi.encode(99));
        vm.expectCall(address(other), abi.encodePacked(Box.put.selector), 0);
        vm.recordLogs();
        other.set(1);
        other.set(2);
        vm.assertEq(vm.getRecordedLogsJson(), "[]");
        vm.expectRevert(bytes("unlucky"));
        other.set(13);
        try box.relay(other, true) {} catch {}
        assert(sum == 13 && other.value() == 99);
    }

    function newer_loads_in_repeated_static_calls() external {
        other.set(4);
        other.value();
        vm.registerSloadHook(address(other), this.onLoad.selector);
        for (uint256 i; i < 3; i++) {
            other.value();
        }
        assert(loads == 15);
    }

    function newer_a_running_frame_gets_its_hook() external {
        vm.registerSloadHook(address(this), this.onLoad.selector);
        assert(sum == 0 && loads == 1);
    }

    function newer_a_callback_costs_no_gas() external {
        other.set(1);
        box.value();
        vm.registerSloadHook(address(other), this.onLoad.selector);
        assert(gasOfRead(other) == gasOfRead(box));
    }

    function gasOfRead(Box target) private view returns (uint256 gas) {
        gas = gasleft();
        target.value();
        gas -= gasleft();
    }
}
