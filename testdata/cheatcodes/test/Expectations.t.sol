// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Suite.sol";

contract Assertions is Suite {
    function says(string memory signature, bytes memory arguments, string memory text) private {
        bytes memory data = bytes.concat(bytes4(keccak256(bytes(signature))), arguments);
        (bool ok, bytes memory output) = address(vm).call(data);
        bytes memory expected = abi.encodeWithSignature("CheatcodeError(string)", text);
        assert(!ok && keccak256(output) == keccak256(expected));
    }

    function test_true_claims() external {
        vm.assertLt(-2, 1);
        vm.assertApproxEqAbs(type(int256).min, type(int256).max, type(uint256).max);
        vm.assertApproxEqRel(110, 100, 0.1e18);
        vm.assertApproxEqRel(0, 0, 0);
        vm.assertEq(vm.split("a,b", ","), vm.split("a b", " "));
    }

    function test_messages() external {
        says("assertTrue(bool)", abi.encode(false), "assertion failed");
        says("assertEq(uint256,uint256,string)", abi.encode(1, 2, "sum"), "sum: 1 != 2");
        says("assertLt(int256,int256)", abi.encode(1, -1), "assertion failed: 1 >= -1");
        says("assertGeDecimal(uint256,uint256,uint256)", abi.encode(5, 120, 2), "assertion failed: 0.05 < 1.20");
        says(
            "assertEq(string[],string[])",
            abi.encode(vm.split("a,b", ","), vm.split("a,c", ",")),
            "assertion failed: [a, b] != [a, c]"
        );
        says(
            "assertApproxEqRel(uint256,uint256,uint256)",
            abi.encode(1, 0, 1e18),
            "assertion failed: 1 !~= 0 (max delta: 100.0000000000000000%, real delta: undefined)"
        );
    }

    function test_fails_by_the_slot() external {
        vm.store(address(vm), "failed", bytes32(uint256(1)));
    }

    function test_fails_despite_a_snapshot() external {
        uint256 id = vm.snapshotState();
        vm.store(address(vm), "failed", bytes32(uint256(1)));
        vm.revertToState(id);
    }

    function test_a_revert_clears_the_slot() external {
        try other.cheat(abi.encodeCall(Vm.store, (address(vm), "failed", "x")), true) {} catch {}
    }
}

contract Reverts is Suite {
    function test_matching() external {
        vm.expectRevert(bytes("no code"));
        target.refuse(0);
        vm.expectRevert(abi.encodeWithSelector(Refused.selector, 2));
        target.refuse(2);
        vm.expectPartialRevert(Refused.selector);
        target.refuse(3);
        vm.expectRevert(address(other));
        target.relay(other);
        vm.expectRevert(uint64(2));
        target.refuse(1);
        target.refuse(1);
        vm.expectRevert(bytes("zero"));
        assert(address(new Linked(0)) == address(1));
    }

    function test_assumption_discards() external {
        vm.assumeNoRevert();
        (, bytes memory output) = address(target).call(abi.encodeCall(Target.refuse, 1));
        assert(same(string(output), "FOUNDRY::ASSUME"));
    }

    function test_fails_without_a_revert() external {
        vm.expectRevert();
        target.set(1);
    }

    function test_fails_without_a_call() external {
        vm.expectRevert();
        revert();
    }

    function test_fails_on_a_bare_selector() external {
        vm.expectRevert(Refused.selector);
        target.refuse(1);
    }

    function test_fails_on_another_reverter() external {
        vm.expectRevert(address(target));
        target.relay(other);
    }
}

contract EventsAndCalls is Suite {
    function expectMoves(uint256 first, uint256 second) private {
        vm.expectEmit();
        emit Moved(BOB, first);
        vm.expectEmit(address(target));
        emit Moved(BOB, second);
    }

    function test_events() external {
        expectMoves(1, 2);
        target.value();
        target.move(BOB, 1, 2);
        vm.expectEmit(false, true, true, true);
        emit Moved(ALICE, 2);
        target.move(BOB, 1, 2);
        vm.expectEmit(uint64(2));
        emit Moved(BOB, 3);
        target.move(BOB, 3, 3);
    }

    function test_fails_out_of_order() external {
        expectMoves(2, 1);
        target.move(BOB, 1, 2);
    }

    function test_fails_on_another_emitter() external {
        expectMoves(1, 2);
        other.move(BOB, 1, 2);
    }

    function test_fails_without_an_event() external {
        expectMoves(1, 2);
    }

    function test_fails_on_an_event_that_was_ruled_out() external {
        vm.expectEmit(uint64(0));
        emit Moved(BOB, 2);
        target.move(BOB, 1, 2);
    }

    function test_calls_inside_remembered_calls() external {
        other.read(target);
        vm.expectCall(address(target), abi.encodeCall(target.value, ()), 2);
        other.read(target);
        other.read(target);
    }

    function test_fails_on_too_few_calls() external {
        vm.expectCall(address(target), "");
        vm.expectCall(address(target), "");
        target.set(1);
    }
}
