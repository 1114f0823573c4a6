// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Base.sol";

contract Events is Suite {
    function test_anonymous() external {
        vm.expectEmitAnonymous(true, true, true, true, true);
        emit Bare(1);
        vm.expectEmitAnonymous(false, true, true, true, true);
        emit Nameless(9, 3);
        box.announce();
    }

    function test_fails_on_the_first_topic() external {
        vm.expectEmitAnonymous(true, false, false, false, false);
        emit Nameless(9, 3);
        box.announce();
    }

    function expectBare() external {
        vm.expectEmit();
        emit Bare(1);
    }

    function test_a_template_needs_topics() external {
        vm.expectRevert(bytes("use vm.expectEmitAnonymous to match anonymous events"));
        this.expectBare();
    }

    function test_fails_on_two_expectations_before_their_templates() external {
        vm.expectEmitAnonymous(true, true, true, true, true);
        vm.expectEmit();
        emit Nameless(2, 3);
        emit Named(4);
        box.announce();
    }

    function test_a_ruled_out_event_reverts_its_frame() external {
        vm.expectEmit(0);
        emit Named(4);
        (bool ok,) = address(box).call(abi.encodeCall(Box.announce, ()));
        assert(!ok);
    }

    function test_json() external {
        vm.recordLogs();
        emit Bare(1);
        vm.assertEq(
            vm.getRecordedLogsJson(),
            string.concat(
                '[{"topics":[],"data":"0x0000000000000000000000000000000000000000000000000000000000000001","emitter":"',
                vm.toString(address(this)),
                '"}]'
            )
        );
        vm.assertEq(vm.getRecordedLogsJson(), "[]");
    }
}

contract Reverts is Suite {
    function test_the_factory_is_the_reverter() external {
        vm.expectRevert(address(box));
        box.make();
    }

    function newer_the_new_contract_is_the_reverter() external {
        vm.expectRevert(address(uint160(uint256(keccak256(abi.encodePacked(hex"d694", box, hex"01"))))));
        box.make();
    }

    function test_fails_on_a_third_reverter() external {
        vm.expectRevert(address(other));
        box.make();
    }

    function test_reverts_match_as_they_print() external {
        vm.expectRevert(bytes("panic: division or modulo by zero (0x12)"));
        box.refuse(0);
        vm.expectRevert(bytes("Plain()"));
        box.refuse(1);
    }

    function newer_out_of_gas() external {
        vm.expectRevert(bytes("EvmError: OutOfGas"));
        box.set{gas: 10_000}(1);
    }

    function test_fails_on_a_revert_without_data() external {
        vm.expectRevert(bytes("EvmError: Revert"));
        box.make();
    }

    function test_cheatcode() external {
        vm.prank(address(1));
        vm._expectCheatcodeRevert("vm.prank: cannot overwrite");
        vm.prank(address(2));
    }

    function test_messages_of_assertions() external {
        vm._expectCheatcodeRevert("assertion failed: 0.0 != 1.0");
        vm.assertEqDecimal(0, 1, 0);
        vm._expectCheatcodeRevert("assertion failed: overflow in delta calculation");
        vm.assertApproxEqRel(type(uint256).max, 1, 1);
    }

    function test_fails_if_the_cheatcode_succeeds() external {
        vm._expectCheatcodeRevert("");
        vm.prank(address(1));
    }
}

contract CallsAndCreations is Suite {
    function test_creations() external {
        vm.expectCreate(type(Empty).runtimeCode, address(this));
        vm.expectCreate2(type(Empty).runtimeCode, address(1));
        new Empty();
        vm.prank(address(1));
        new Empty{salt: 0}();
    }

    function test_fails_on_another_opcode() external {
        vm.expectCreate2(type(Empty).runtimeCode, address(this));
        new Empty();
    }

    function test_init_code() external {
        vm.interceptInitcode();
        try new Empty() {
            assert(false);
        } catch (bytes memory code) {
            assert(keccak256(code) == keccak256(type(Empty).creationCode));
        }
        new Empty();
    }

    function newer_delegate_call() external {
        vm.expectDelegateCall(address(box), abi.encodeCall(box.value, ()));
        (bool ok,) = address(box).delegatecall(abi.encodeCall(box.value, ()));
        assert(ok);
    }

    function newer_fails_on_a_plain_call() external {
        vm.expectDelegateCall(address(box), abi.encodeCall(box.value, ()));
        box.value();
    }

    function newer_mock_without_code() external {
        vm.mockCall(address(0xA), "", abi.encode(7), false);
        vm.mockCall(address(0xB), "", "", true);
        assert(Box(address(0xA)).value() == 7 && address(0xA).code.length == 0);
        assert(address(0xB).code.length == 1);
    }
}

contract FromSetUp is Suite {
    function setUp() external {
        vm.expectCall(address(other), abi.encodePacked(Box.set.selector), 0);
        vm.record();
        vm.startStateDiffRecording();
        box.set(1);
    }

    function test_fails_on_a_call_that_was_ruled_out() external {
        other.set(1);
    }

    function test_recordings_go_on() external {
        box.value();
        (bytes32[] memory reads, bytes32[] memory writes) = vm.accesses(address(box));
        assert(reads.length == 2 && writes.length == 1);
        Vm.StorageAccess[] memory accesses = vm.getStorageAccesses();
        // The second and the last are this contract's reads of `box`.
        assert(accesses.length == 4 && accesses[0].isWrite && accesses[2].previousValue == 1);
    }
}

contract ReadInSetUp is Suite {
    function setUp() external {
        vm.record();
        vm.accesses(address(box));
        vm.startStateDiffRecording();
        vm.stopAndReturnStateDiff();
    }

    function readAccesses() external {
        vm.accesses(address(box));
    }

    function readDiff() external {
        vm.getStateDiff();
    }
}

contract Memory is Suite {
    function test_inside_and_after() external {
        vm.expectSafeMemory(0x80, 0x200);
        assembly {
            mstore(0x1e0, 1)
        }
        vm.stopExpectSafeMemory();
        assembly {
            mstore(0x1e1, 1)
        }
    }

    function test_fails_past_the_end() external {
        vm.expectSafeMemory(0x80, 0x200);
        assembly {
            mstore(0x1e1, 1)
        }
    }

    function test_fails_on_a_read_that_expands() external {
        vm.expectSafeMemory(0x80, 0x200);
        assembly {
            sstore(9, mload(0x400))
        }
    }

    function test_in_a_call() external {
        box.scribble(0x100);
        vm.expectSafeMemoryCall(0x80, 0x100);
        box.scribble(0xe0);
        (bool ok,) = address(box).staticcall(abi.encodeCall(Box.scribble, 0x100));
        assert(!ok);
    }
}
