// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

library Fees {
    function of_(uint256 amount) external pure returns (uint256) {
        return amount / 997;
    }
}
