// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

/// A large stake held for over a month earns more than the reserve.
contract Staking {
    uint256 private constant RESERVE = 1e18;

    mapping(address => uint256) private stakes;
    mapping(address => uint256) private since;

    function stake(uint64 amount) external {
        if (stakes[msg.sender] == 0) since[msg.sender] = block.timestamp;
        stakes[msg.sender] += amount;
    }

    function unstake(uint64 amount) external {
        stakes[msg.sender] -= amount;
    }

    function harvest() external {
        uint256 months = (block.timestamp - since[msg.sender]) / 30 days;
        since[msg.sender] = block.timestamp;
        assert(stakes[msg.sender] * months / 100 <= RESERVE);
    }
}
