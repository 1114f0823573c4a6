// SPDX-License-Identifier: UNLICENSED
pragma solidity >=0.6.0;

/// A harness to start from. medusa calls its functions in any order, with any arguments.
contract MedusaExample {
    uint256 private deposited;
    uint256 private withdrawn;

    function deposit(uint96 amount) external {
        deposited += amount;
    }

    function withdraw(uint96 amount) external {
        // Delete this line to see a failure.
        require(withdrawn + amount <= deposited, "not that much");
        withdrawn += amount;
    }

    /// A function named property_* must return true after every call.
    function property_solvent() external view returns (bool) {
        return withdrawn <= deposited;
    }
}
