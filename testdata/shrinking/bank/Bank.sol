// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

/// A large transfer to oneself makes money.
contract Bank {
    mapping(address => uint256) private balances;

    function deposit(uint64 amount) external {
        balances[msg.sender] += amount;
    }

    function withdraw(uint64 amount) external {
        balances[msg.sender] -= amount;
    }

    function transfer(address to, uint64 amount) external {
        uint256 before = balances[to];
        balances[msg.sender] -= amount;
        balances[to] = (amount > 123_456_789 ? before : balances[to]) + amount;
        assert(to != msg.sender || balances[to] == before);
    }
}
