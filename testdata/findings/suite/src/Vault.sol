// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

type Price is uint128;

contract Vault {
    enum Side { Buy, Sell }

    struct Order { Side side; Price price; }

    bool constant BUGGY = true;
    uint256 public debt;
    uint256 opened;

    function open(Order calldata order, uint16[] calldata parts) external {
        require(order.side == Side.Sell && Price.unwrap(order.price) >= 1e18);
        require(parts.length == 2 && parts[1] == 3 && msg.sender == address(0x20000));
        opened = block.timestamp;
    }

    function borrow(uint64 amount) external {
        require(opened > 0 && block.timestamp >= opened + 2 days && amount <= 5e18);
        require(BUGGY, "fixed");
        debt = amount;
    }
}
