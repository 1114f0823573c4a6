// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

import "./Fees.sol";

contract Vault {
    uint256 immutable opened = block.timestamp;

    function withdraw(uint256 amount) external view {
        require(block.timestamp > opened + 2 days, "too early");
        assert(Fees.of_(amount) != 5);
    }
}
