// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

contract Safe {
    bool private entered;
    bool private broken;
    uint8 private level;
    uint256 private notes;

    function idle(uint256) external {}

    function note(uint256 count) external {
        notes += count % 100;
    }

    function enter(uint256 key) external {
        if (key == 7) entered = true;
    }

    function raise(uint256 to) external {
        if (entered) level = uint8(to);
    }

    function crack(uint256 force) external {
        if (entered && force >= 1000) broken = true;
    }

    function property_sound() external view returns (bool) {
        return !broken;
    }

    function optimize_level() external view returns (int256) {
        return int256(uint256(level));
    }
}
