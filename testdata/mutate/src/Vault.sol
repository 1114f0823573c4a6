// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

import {Rounding, SCALE} from "./Rounding.sol";

contract Vault {
    uint256 public constant FEE = 30;
    uint256 constant UNIT = 7;
    uint256 constant LOT = UNIT * 3;

    address public immutable owner;
    bool public open;
    uint256 public total;
    uint256 public fees;
    mapping(address => uint256) public balanceOf;

    modifier onlyOwner() {
        require(msg.sender == owner, "not the owner");
        _;
    }

    constructor(address keeper) {
        owner = keeper;
        open = true;
    }

    function deposit(uint256 amount) external {
        require(amount <= 1e30);
        uint256 fee = Rounding.mulDivUp(amount, FEE, SCALE);
        fees += fee;
        balanceOf[msg.sender] += amount - fee;
        total += amount - fee;
    }

    function withdraw(uint256 amount) external {
        if (amount > balanceOf[msg.sender]) revert("too much");
        balanceOf[msg.sender] -= amount;
        total -= amount;
    }

    function close() external onlyOwner {
        open = false;
    }

    function lots(uint256 count) external pure returns (uint256 sum) {
        uint256 done;
        while (done < count) {
            sum = LOT;
            done++;
        }
    }

    function double(uint256 value) external pure returns (uint256 result) {
        assembly {
            let twice := add(value, value)
            if lt(twice, value) { revert(0, 0) }
            result := add(twice, mul(FEE, 0))
        }
    }

    function unused(uint256 value) external pure returns (bool) {
        return value > 5;
    }
}
