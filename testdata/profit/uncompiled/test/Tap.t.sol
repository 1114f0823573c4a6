// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

interface Vm {
    function getCode(string calldata) external returns (bytes memory);
}

/// The code in builds/Tap.json pays 9 wei to whoever calls this.
interface ITap {
    function take() external;
}

/// That code has this selector only behind an `INVALID`, as a factory has those of its product.
interface IOther {
    function other() external;
}

contract TapTest {
    function setUp() external {
        bytes memory code = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).getCode("builds/Tap.json");
        assembly {
            pop(create(100, add(code, 32), mload(code)))
        }
    }
}
