// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

/// Many words reach the combination, and deleting from a long one rarely gives the shortest.
contract Dial {
    uint256 private position;

    function addOne() external {
        position += 1;
    }

    function addThree() external {
        position += 3;
    }

    function addEleven() external {
        position += 11;
    }

    function reset() external {
        position = 0;
    }

    function open() external view {
        assert(position != 44);
    }
}
