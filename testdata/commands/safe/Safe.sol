// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

contract Safe {
    bool private armed;
    uint256 private level;
    uint256 private rounds;

    function arm() external {
        armed = true;
    }

    function raise(uint256 to) external {
        if (armed) {
            level = to;
        }
    }

    function idle(uint256 times) external {
        for (uint256 i = 0; i < times; i++) {
            rounds++;
        }
    }

    function property_low() external view returns (bool) {
        return level < 100;
    }

    function property_affordable() external view returns (bool) {
        uint256 sum;
        for (uint256 i = 0; i < rounds * 1000; i++) {
            sum += i;
        }
        return sum < type(uint256).max;
    }
}
