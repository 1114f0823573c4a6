// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Suite.sol";

contract Pranks is Suite {
    function test_single() external {
        vm.prank(ALICE, BOB);
        vm.warp(5);
        (address caller, address origin) = target.callers();
        assert(caller == ALICE && origin == BOB);
        (caller, origin) = target.callers();
        assert(caller == address(this) && origin == msg.sender);
    }

    function test_ongoing() external {
        vm.startPrank(ALICE);
        (uint8 mode, address caller,) = vm.readCallers();
        assert(mode == 4 && caller == ALICE && sender() == ALICE && sender() == ALICE);
        assert(refused(abi.encodeWithSignature("prank(address)", BOB)));
        vm.startPrank(BOB);
        assert(sender() == BOB);
        vm.stopPrank();
        assert(sender() == address(this));
    }

    function test_pays_and_creates() external {
        vm.deal(ALICE, 10);
        vm.prank(ALICE);
        target.set{value: 3}(1);
        vm.prank(ALICE);
        assert(address(new Target()) == vm.computeCreateAddress(ALICE, 0));
        assert(ALICE.balance == 7 && vm.getNonce(ALICE) == 1);
    }

    function test_library_call_uses_it_up() external {
        vm.prank(ALICE);
        Doubling.twice(1);
        assert(sender() == address(this));
    }

    function test_delegate() external {
        vm.prank(address(other), true);
        (bool ok,) = address(target).delegatecall(abi.encodeCall(Target.set, 9));
        assert(ok && other.value() == 9);
    }

    function test_fails_to_replace_an_unused_one() external {
        vm.prank(ALICE);
        vm.prank(BOB);
    }
}

contract Setters is Suite {
    uint256 private early;

    function setUp() external {
        target.set(1);
        early = vm.snapshotState();
        target.set(2);
        other.set(2);
    }

    function test_block() external {
        vm.roll(7);
        vm.fee(8);
        vm.chainId(9);
        vm.coinbase(BOB);
        vm.prevrandao(bytes32(uint256(10)));
        vm.txGasPrice(11);
        assert(block.number == 7 && block.basefee == 8 && block.chainid == 9);
        assert(block.coinbase == BOB && block.prevrandao == 10 && tx.gasprice == 11);
    }

    function test_inner_revert_keeps_time_and_money_but_not_storage() external {
        try other.cheat(abi.encodeCall(Vm.warp, 77), true) {} catch {}
        try other.cheat(abi.encodeCall(Vm.deal, (BOB, 5)), true) {} catch {}
        try other.cheat(abi.encodeCall(Vm.store, (address(target), 0, "x")), true) {} catch {}
        assert(vm.getBlockTimestamp() == 77 && BOB.balance == 5 && target.value() == 2);
    }

    function test_code_storage_and_nonces() external {
        vm.store(BOB, 0, bytes32(uint256(4)));
        vm.etch(BOB, type(Target).runtimeCode);
        assert(Target(BOB).value() == 4 && vm.load(BOB, 0) == bytes32(uint256(4)));
        vm.setNonce(BOB, 5);
        assert(refused(abi.encodeCall(Vm.setNonce, (BOB, 4))));
        vm.resetNonce(BOB);
        assert(vm.getNonce(BOB) == 1);
        assert(refused(abi.encodeCall(Vm.etch, (address(1), "x"))));
    }

    function test_snapshots() external {
        uint256 id = vm.snapshotState();
        for (uint256 round; round < 2; round++) {
            target.set(3);
            vm.warp(50);
            vm.deal(BOB, 1);
            assert(vm.revertToState(id));
            assert(target.value() == 2 && vm.getBlockTimestamp() == 1 && BOB.balance == 0);
        }
        assert(id == 1 && vm.revertToStateAndDelete(id) && !vm.revertToState(id));
    }

    function test_snapshot_from_set_up() external {
        target.put(BOB, 1);
        assert(vm.revertToState(early));
        assert(target.value() == 1 && other.value() == 0 && target.nested(BOB, 1) == 0);
    }

    function test_compiled_contracts() external {
        assert(keccak256(vm.getCode("Suite.sol:Target")) == keccak256(type(Target).creationCode));
        assert(keccak256(vm.getDeployedCode("Target")) == address(target).codehash);
        vm.prank(ALICE);
        Linked linked = Linked(vm.deployCode("Suite.sol:Linked:0.8.28", abi.encode(4)));
        assert(linked.value() == 8 && linked.creator() == ALICE);
        bytes32 hash = keccak256(type(Target).creationCode);
        address expected = vm.computeCreate2Address("salt", hash, address(this));
        assert(vm.deployCode("Target", bytes32("salt")) == expected);
    }

    function test_fails_in_a_constructor() external {
        vm.deployCode("Linked", abi.encode(0));
    }
}

contract Mortal {
    function die() external {
        selfdestruct(payable(msg.sender));
    }
}

contract Revival is Suite {
    Mortal private mortal;

    function setUp() external {
        mortal = new Mortal();
        uint256 id = vm.snapshotState();
        mortal.die();
        vm.revertToState(id);
    }

    function test_a_snapshot_undoes_destruction() external view {
        assert(address(mortal).code.length > 0);
    }
}

contract Mocks is Suite {
    function test_most_particular_answers() external {
        vm.mockCall(address(target), abi.encodeCall(Target.echo, 1), abi.encode(11));
        vm.mockCall(address(target), bytes.concat(Target.echo.selector), abi.encode(10));
        vm.mockCall(address(target), 5, abi.encodeCall(Target.echo, 1), abi.encode(12));
        assert(target.echo(1) == 11 && target.echo(2) == 10 && target.echo{value: 5}(1) == 12);
        assert(address(target).balance == 5);
        vm.clearMockedCalls();
        assert(target.echo(1) == 1);
    }

    function test_inside_a_remembered_call() external {
        assert(other.read(target) == 0);
        bytes[] memory answers = new bytes[](2);
        (answers[0], answers[1]) = (abi.encode(1), abi.encode(2));
        vm.mockCalls(address(target), abi.encodeCall(target.value, ()), answers);
        assert(other.read(target) == 1 && other.read(target) == 2 && other.read(target) == 2);
        vm.clearMockedCalls();
        assert(other.read(target) == 0);
    }

    function test_answers_after_none() external {
        vm.mockCalls(address(target), abi.encodeCall(target.value, ()), new bytes[](0));
        assert(other.read(target) == 0);
        vm.mockCall(address(target), abi.encodeCall(target.value, ()), abi.encode(4));
        assert(other.read(target) == 4);
    }

    function test_reverts_and_empty_accounts() external {
        vm.mockCallRevert(BOB, "", "down");
        vm.expectRevert(bytes("down"));
        Target(BOB).set(1);
    }

    function test_function() external {
        other.set(3);
        vm.etch(BOB, hex"00");
        vm.mockFunction(BOB, address(other), abi.encodeCall(target.value, ()));
        assert(other.value() == 3 && Target(BOB).value() == 0 && other.value() == 3);
    }
}

contract Records is Suite {
    function setUp() external {
        vm.recordLogs();
        vm.startMappingRecording();
        target.move(BOB, 1, 2);
    }

    function test_accesses() external {
        other.read(target);
        vm.record();
        other.read(target);
        other.read(target);
        target.set(0);
        (bytes32[] memory reads, bytes32[] memory writes) = vm.accesses(address(target));
        assert(reads.length == 3 && writes.length == 1);
    }

    function test_events() external {
        other.move(BOB, 3, 4);
        Vm.Log[] memory logs = vm.getRecordedLogs();
        assert(logs.length == 4 && logs[1].emitter == address(target));
        assert(abi.decode(logs[3].data, (uint256)) == 4 && logs[3].topics[0] == Moved.selector);
        assert(vm.getRecordedLogs().length == 0);
    }

    function test_mappings() external {
        target.put(BOB, 7);
        target.put(BOB, 8);
        target.put(BOB, 7);
        bytes32 root = bytes32(uint256(1));
        bytes32 inner = vm.getMappingSlotAt(address(target), root, 0);
        assert(vm.getMappingLength(address(target), root) == 1);
        assert(vm.getMappingLength(address(target), inner) == 2);
        bytes32 slot = vm.getMappingSlotAt(address(target), inner, 1);
        (bool found, bytes32 key, bytes32 parent) = vm.getMappingKeyAndParentOf(address(target), slot);
        assert(found && uint256(key) == 8 && parent == inner);
    }
}
