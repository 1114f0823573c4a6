// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

/// Sells one item more than it has, but only once its owner, who is no sender, has opened it.
contract Sale {
    bool public isOpen;
    uint256 public sold;

    function open() external {
        require(msg.sender == address(0xA11CE), "not the owner");
        isOpen = true;
    }

    function buy() external {
        require(isOpen && sold <= 2, "closed");
        sold += 1;
    }

    function property_not_oversold() external view returns (bool) {
        return sold <= 2;
    }
}
