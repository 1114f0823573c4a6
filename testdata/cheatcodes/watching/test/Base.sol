// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

interface Vm {
    enum Kind {
        Call, DelegateCall, CallCode, StaticCall, Create, SelfDestruct, Resume, Balance, Extcodesize
    }

    struct StorageAccess {
        address account;
        bytes32 slot;
        bool isWrite;
        uint256 previousValue;
        uint256 newValue;
        bool reverted;
    }

    struct AccountAccess {
        uint256[2] chainInfo;
        Kind kind;
        address account;
        address accessor;
        bool initialized;
        uint256 oldBalance;
        uint256 newBalance;
        bytes deployedCode;
        uint256 value;
        bytes data;
        bool reverted;
        StorageAccess[] storageAccesses;
        uint64 depth;
        uint64 oldNonce;
        uint64 newNonce;
    }

    function assertEq(string memory, string memory) external pure;
    function assertEqDecimal(uint256, uint256, uint256) external pure;
    function assertApproxEqRel(uint256, uint256, uint256) external pure;
    function contains(string memory, string memory) external pure returns (bool);
    function toString(address) external pure returns (string memory);
    function load(address, bytes32) external returns (uint256);
    function store(address, bytes32, bytes32) external;
    function prank(address) external;
    function snapshotState() external returns (uint256);
    function revertToState(uint256) external returns (bool);
    function expectRevert(address) external;
    function expectRevert(bytes memory) external;
    function _expectCheatcodeRevert(bytes memory) external;
    function expectEmit() external;
    function expectEmit(uint64) external;
    function expectEmitAnonymous(bool, bool, bool, bool, bool) external;
    function expectCall(address, bytes memory, uint64) external;
    function expectDelegateCall(address, bytes memory) external;
    function expectCreate(bytes memory, address) external;
    function expectCreate2(bytes memory, address) external;
    function interceptInitcode() external;
    function mockCall(address, bytes memory, bytes memory) external;
    function mockCall(address, bytes memory, bytes memory, bool) external;
    function record() external;
    function accesses(address) external returns (bytes32[] memory, bytes32[] memory);
    function recordLogs() external;
    function getRecordedLogsJson() external returns (string memory);
    function startStateDiffRecording() external;
    function stopAndReturnStateDiff() external returns (AccountAccess[] memory);
    function getStorageAccesses() external returns (StorageAccess[] memory);
    function getStateDiff() external returns (string memory);
    function getStateDiffJson() external returns (string memory);
    function getStorageSlots(address, string memory) external returns (uint256[] memory);
    function setArbitraryStorage(address) external;
    function setArbitraryStorage(address, bool) external;
    function copyStorage(address, address) external;
    function expectSafeMemory(uint64, uint64) external;
    function expectSafeMemoryCall(uint64, uint64) external;
    function stopExpectSafeMemory() external;
    function registerSloadHook(address, bytes4) external;
    function registerSstoreHook(address, bytes4) external;
    function registerMappingSstoreHook(address, bytes32, bytes4) external;
}

Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);

event Nameless(uint256 indexed key, uint256 value) anonymous;
event Bare(uint256 value) anonymous;
event Named(uint256 value);

error Plain();

contract Empty {}

contract Stillborn {
    constructor() {
        revert();
    }
}

contract Box {
    struct Pair {
        uint64 low;
        bool high;
    }

    uint256 public value;
    mapping(uint256 => mapping(bool => uint256)) public nested;
    uint256[2][2] grid;
    Pair pair;
    string text;

    function set(uint256 x) external payable {
        value = x;
    }

    function put(uint256 key, uint256 x) external {
        nested[key][true] = x;
    }

    function fill() external {
        (grid[1][0], pair) = (3, Pair(4, true));
        text = "more than thirty-two bytes of text";
    }

    /// Writes before and after a call that writes too.
    function relay(Box other, bool undo) external {
        value = 1;
        other.set(2);
        value = 3;
        require(!undo);
    }

    function announce() external {
        emit Bare(1);
        emit Nameless(2, 3);
        emit Named(4);
    }

    function make() external {
        new Stillborn();
    }

    function refuse(uint256 divisor) external pure {
        if (1 / divisor == 1) revert Plain();
    }

    function scribble(uint256 at) external pure {
        assembly {
            mstore(at, 1)
        }
    }
}

/// Each `test*` without parameters passes in both tools, unless its name begins with `test_fails`.
/// Each `newer*` needs forge 1.8, and passes unless its name begins with `newer_fails`.
abstract contract Suite {
    Box internal box = new Box();
    Box internal other = new Box();

    /// A suite needs something to fuzz.
    function test_deployed(bool) external pure {}
}
