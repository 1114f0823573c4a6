// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// Layouts and paths on which lines, functions and branches could seem to contradict each other.
contract Awkward {
    uint256 n;

    function hidden() internal { n = 5; }

    uint256 initial = block.number > 5 ? 1 : 2;

    function spread(uint256 a, uint256 b) public {
        if ( // both sides
            a > 100 && b > 100
        ) {
            n = 1;
        }
        n =
            a > b ? 1 : 2; // both sides
        do { // both sides
            n++;
        } while (n < 3);
    }

    function refuse() internal view returns (bool) {
        require(n > 1000);
        return true;
    }

    function neverTested() public view {
        require(refuse());
    }

    function first() public {
        n = 2; } function second() internal {
        n = 3;
    }

    function same(uint8) public { n = 1; } function same(uint16) public { n = 2; } function same(uint32) public { n = 3; }

    function dead(uint256 a) public {
        if (n > 1000) {
            n = a > 1
                ? 3 : 4;
            require(
                a > 2
            );
        }
    }
}
