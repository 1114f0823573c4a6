// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

/// A vault of points with a bug in `transfer`. `medusa fuzz` finds it.
contract Vault {
    mapping(address => uint256) public balanceOf;
    uint256 public total;

    function deposit(uint128 amount) external {
        balanceOf[msg.sender] += amount;
        total += amount;
    }

    function withdraw(uint256 amount) external {
        require(balanceOf[msg.sender] >= amount, "not enough");
        balanceOf[msg.sender] -= amount;
        total -= amount;
    }

    function transfer(address to, uint256 amount) external {
        uint256 mine = balanceOf[msg.sender];
        uint256 theirs = balanceOf[to];
        require(amount >= 100 && mine >= amount, "bad amount");
        balanceOf[msg.sender] = mine - amount;
        balanceOf[to] = theirs + amount;
    }

    /// No default sender may hold more than all deposits together.
    function property_solvent() external view returns (bool) {
        return balanceOf[address(0x10000)] + balanceOf[address(0x20000)] + balanceOf[address(0x30000)] <= total;
    }
}
