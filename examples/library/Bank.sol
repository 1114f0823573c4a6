// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

/// Lets anybody withdraw a deposit twice. It has no test of its own.
contract Bank {
    mapping(address => uint256) public balanceOf;

    function deposit() external payable {
        balanceOf[msg.sender] += msg.value;
    }

    function withdraw() external {
        payable(msg.sender).transfer(balanceOf[msg.sender]);
    }
}
