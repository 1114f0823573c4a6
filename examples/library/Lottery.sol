// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

/// Fails on every winning ticket. Winners are scattered, so a smaller one is hard to come by.
contract Lottery {
    uint256 public draws;

    function draw(uint256 ticket) external {
        require(ticket > 1e30, "too low");
        draws += 1;
        assert(uint256(keccak256(abi.encode(ticket))) % 4096 != 0);
    }
}
