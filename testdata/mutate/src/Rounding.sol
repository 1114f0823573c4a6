// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

uint256 constant SCALE = 10_000;

library Rounding {
    function mulDivDown(uint256 a, uint256 b, uint256 c) internal pure returns (uint256) {
        return (a * b) / c;
    }

    function mulDivUp(uint256 a, uint256 b, uint256 c) internal pure returns (uint256) {
        return (a * b + c - 1) / c;
    }
}
