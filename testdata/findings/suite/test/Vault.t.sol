// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

import {Vault} from "../src/Vault.sol";

interface Vm {
    function assertLe(uint256, uint256) external pure;
}

contract VaultTest {
    Vault vault;

    function setUp() public { vault = new Vault(); }

    function targetSenders() external pure returns (address[] memory senders) {
        senders = new address[](2);
        (senders[0], senders[1]) = (address(0x10000), address(0x20000));
    }

    function invariant_small() public view {
        Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).assertLe(vault.debt(), 1e18);
    }

    function invariant_debt() public view returns (int256) { return int256(vault.debt()); }
}

contract TwinTest is VaultTest {}
