pragma solidity ^0.8.0;

// Medusa deploys every library, and calls the public functions. The libraries come first, in any
// order, so `Market` is often at another address than here.
library Fees {
    function fee(uint256 amount) public pure returns (uint256) {
        return amount / 100;
    }
}

library Limits {
    uint256 internal constant ORDERS = 2;
}

library Names {
    function isEmpty(bytes memory name) internal pure returns (bool) {
        return name.length == 0;
    }
}

contract Stall {
    Market immutable market = Market(payable(msg.sender));

    function close() external {
        market.noteClosing();
    }
}

contract Market {
    struct Order {
        uint8 amount;
        bool urgent;
    }

    uint256 orders;
    uint256 openedAt;
    Stall stall;
    bool closed;
    bool paid;

    receive() external payable {
        paid = paid || msg.value > 0;
    }

    function open() external {
        if (openedAt != 0) return;
        (stall, openedAt) = (new Stall(), block.timestamp);
    }

    function noteClosing() external {
        require(msg.sender == address(stall));
        closed = true;
    }

    function place(Order calldata order, bytes calldata name) external {
        require(order.urgent && !Names.isEmpty(name) && Fees.fee(order.amount) > 0);
        assert(++orders < Limits.ORDERS);
    }

    function claim(address heir) external view {
        assert(heir != address(this));
    }

    function property_open() external view returns (bool) {
        return !closed;
    }

    function property_fresh() external view returns (bool) {
        return openedAt == 0 || block.timestamp < openedAt + 1 days;
    }

    function property_few_orders() external view returns (bool) {
        return orders < Limits.ORDERS;
    }

    function optimize_orders() external view returns (int256) {
        return int256(orders);
    }
}
