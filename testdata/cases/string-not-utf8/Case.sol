// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

contract Case {
    function greet(string calldata name) external pure {
        assert(bytes(name).length != 1 || bytes(name)[0] != 0xfe);
    }
}
