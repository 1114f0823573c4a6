// SPDX-License-Identifier: MIT
pragma solidity ^0.8.8;

import {Base, IToken as Token} from "./Base.sol";

contract Market is Base {
    address public owner = msg.sender;

    constructor(address admin, uint256 cap, string memory name, Order memory, Token) {
        require(admin != address(0) && cap > 0 && bytes(name).length > 0);
    }

    function place(Order calldata order, uint8 target) external payable {
        require(msg.sender == owner);
        assert(order.path.length == 0 || target < 100);
    }

    function plain(bool, address payable vm, bytes calldata, string[] memory, Token.Side) external {}

    function set(uint8 small) external {}

    function set(uint256 large) external {}

    function hook(function(bytes memory) external returns (uint256) callback) external {}

    function quote(int256 amount) external pure returns (int256) {
        return amount;
    }

    receive() external payable {}

    fallback() external {}
}
