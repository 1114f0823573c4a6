// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

// The node's STORE has 70 in slot 1 at block 3, and 71 at block 5.
contract Forked {
    address constant STORE = address(0xa11ce);
    bool guessed;

    function read(uint256 slot) internal view returns (uint256) {
        (, bytes memory data) = STORE.staticcall(abi.encode(slot));
        return abi.decode(data, (uint256));
    }

    function guess(uint256 slot, uint256 value) external {
        guessed = guessed || (value != 0 && read(slot) == value);
    }

    function property_unguessed() external view returns (bool) {
        return !guessed;
    }

    function property_pinned() external view returns (bool) {
        return read(1) == 70 && block.chainid == 4242;
    }
}
