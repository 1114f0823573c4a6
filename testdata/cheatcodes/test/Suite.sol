// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Vm, vm} from "./Vm.sol";

address constant ALICE = address(0xA11CE);
address constant BOB = address(0xB0B);

event Moved(address indexed to, uint256 amount);

error Refused(uint256 code);

library Doubling {
    function twice(uint256 x) external pure returns (uint256) {
        return 2 * x;
    }
}

contract Linked {
    address public creator = msg.sender;
    uint256 public value;

    constructor(uint256 x) {
        require(x != 0, "zero");
        value = Doubling.twice(x);
    }
}

contract Target {
    uint256 public value;
    mapping(address => mapping(uint256 => uint256)) public nested;

    function set(uint256 x) external payable {
        value = x;
    }

    function put(address owner, uint256 key) external {
        nested[owner][key] = 1;
    }

    function callers() external view returns (address, address) {
        return (msg.sender, tx.origin);
    }

    function echo(uint256 x) external payable returns (uint256) {
        return x;
    }

    function read(Target other) external view returns (uint256) {
        return other.value();
    }

    function move(address to, uint256 first, uint256 second) external {
        emit Moved(to, first);
        emit Moved(to, second);
    }

    function refuse(uint256 code) external pure {
        require(code != 0, "no code");
        revert Refused(code);
    }

    function relay(Target other) external pure {
        other.refuse(1);
    }

    /// Makes a call to the cheatcode address, and then reverts if it is told to.
    function cheat(bytes memory data, bool undo) external returns (bool ok, bytes memory output) {
        (ok, output) = address(vm).call(data);
        require(!undo);
    }
}

/// Each test without parameters passes in both tools, unless its name begins with `test_fails`.
abstract contract Suite {
    Target internal target = new Target();
    Target internal other = new Target();

    /// A suite needs something to fuzz.
    function test_deployed(bool) external view {
        assert(address(target).code.length > 0);
    }

    function same(string memory a, string memory b) internal pure returns (bool) {
        return keccak256(bytes(a)) == keccak256(bytes(b));
    }

    function sender() internal view returns (address caller) {
        (caller,) = target.callers();
    }

    function refused(bytes memory data) internal returns (bool) {
        (bool ok,) = address(vm).call(data);
        return !ok;
    }
}
