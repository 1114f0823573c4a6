// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

contract Handler {
    uint256 public level;
    uint256 public opened;

    function raise(uint8 amount, address to) external {
        if (to == address(this)) level += amount;
    }

    function open(uint256 code) external {
        if (code == 424242) opened++;
    }
}

contract Released {
    Handler handler;
    uint256 start = block.timestamp;

    function setUp() public {
        handler = new Handler();
    }

    function invariant_low() public view {
        require(handler.level() < 300 || block.timestamp < start + 250, "high and late");
    }

    function afterInvariant() public view {
        require(handler.opened() == 0, "opened");
    }

    function test_small(uint256 x) public pure {
        assert(x != 9001);
    }
}
