// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

interface Vm {
    struct Gas {
        uint64 limit;
        uint64 used;
        uint64 memoryUsed;
        int64 refund;
        uint64 remaining;
    }

    struct AccessListItem {
        address target;
        bytes32[] keys;
    }

    function accessList(AccessListItem[] calldata) external;
    function assertEq(string calldata, string calldata) external pure;
    function computeCreateAddress(address, uint256) external pure returns (address);
    function computeCreate2Address(bytes32, bytes32) external pure returns (address);
    function deployCode(string calldata) external returns (address);
    function expectRevert() external;
    function getEvmVersion() external pure returns (string memory);
    function getNonce(address) external view returns (uint64);
    function lastCallGas() external view returns (Gas memory);
    function mockCall(address, bytes calldata, bytes calldata) external;
    function pauseGasMetering() external;
    function prank(address) external;
    function resetGasMetering() external;
    function resumeGasMetering() external;
    function setEvmVersion(string calldata) external;
    function snapshotGasLastCall(string calldata) external returns (uint256);
    function startSnapshotGas(string calldata) external;
    function startSnapshotGas(string calldata, string calldata) external;
    function stopSnapshotGas() external returns (uint256);
    function stopSnapshotGas(string calldata, string calldata) external returns (uint256);
}

Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);

interface Flagged {
    function flag() external view returns (uint256);
}

contract Box {
    uint256 public value = 1;
    uint256 public transient flag;

    receive() external payable {}

    function set(uint256 to) external {
        value = to;
    }

    function setAndRevert(uint256 to) external {
        value = to;
        revert();
    }

    function raise() external returns (uint256) {
        return ++flag;
    }

    function flagOf(address other) external returns (uint256) {
        flag = 7;
        return Flagged(other).flag();
    }

    function touch(address other) external returns (uint256) {
        return other.balance;
    }

    function spin(uint256 rounds) public returns (uint256 sum) {
        for (uint256 i; i < rounds; i++) sum += i;
    }

    function pause() external {
        vm.pauseGasMetering();
    }

    function resume() external {
        vm.resumeGasMetering();
    }

    function destroy() external {
        selfdestruct(payable(msg.sender));
    }
}

/// Tests compare a list of numbers with a text, so that one failure shows them all.
abstract contract Measuring {
    Box box;

    function setUp() public virtual {
        box = new Box();
    }

    function expect(uint256[6] memory numbers, string memory expected) internal pure {
        bytes memory text;
        for (uint256 i = 6; i > 0; i--) {
            uint256 number = numbers[i - 1];
            if (number == 0 && text.length == 0) continue;
            if (text.length > 0) text = bytes.concat(" ", text);
            do {
                text = bytes.concat(bytes1(uint8(48 + number % 10)), text);
                number /= 10;
            } while (number > 0);
        }
        vm.assertEq(string(text), expected);
    }

    /// The gas that a call costs its caller.
    function cost(address to, uint256 gas, bytes memory data) internal returns (uint256 spent) {
        spent = gasleft();
        (bool ok,) = to.call{gas: gas}(data);
        ok;
        spent -= gasleft();
    }

    function cost(bytes memory data) internal returns (uint256) {
        return cost(address(box), 1e6, data);
    }

    function costOfValue() internal view returns (uint256 spent) {
        spent = gasleft();
        box.value();
        spent -= gasleft();
    }

    function costOfBalance(address account) internal view returns (uint256 spent) {
        spent = gasleft();
        require(account.balance != 12345);
        spent -= gasleft();
    }
}
