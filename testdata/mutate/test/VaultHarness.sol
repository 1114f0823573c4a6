// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

import {Vault} from "../src/Vault.sol";

contract VaultHarness {
    Vault vault = new Vault(address(1));

    constructor() {
        require(vault.open());
    }

    function deposit(uint64 amount) external {
        uint256 before = vault.fees();
        vault.deposit(amount);
        assert((vault.fees() - before) * 10_000 >= uint256(amount) * vault.FEE());
    }

    function withdraw(uint64 amount) external {
        vault.withdraw(amount);
    }

    function close() external {
        vault.close();
    }

    function lots(uint8 count) external view {
        assert(vault.lots(count % 4) == (count % 4 == 0 ? 0 : 21));
    }

    function double(uint128 value) external view {
        assert(vault.double(value) == 2 * uint256(value));
    }

    function property_solvent() external view returns (bool) {
        return vault.total() == vault.balanceOf(address(this));
    }

    function property_staysOpen() external view returns (bool) {
        return vault.open();
    }

    function property_canary() external view returns (bool) {
        return vault.total() == 0;
    }
}
