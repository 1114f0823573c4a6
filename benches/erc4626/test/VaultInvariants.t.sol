// SPDX-License-Identifier: MIT
pragma solidity 0.8.28;

import {VaultProperties} from "./VaultProperties.sol";

/// The Foundry form. forge checks one invariant in a campaign, so one joins all the properties.
contract VaultInvariants is VaultProperties {
    function targetContracts() external view returns (address[] memory targets) {
        targets = new address[](1);
        targets[0] = address(this);
    }

    function invariant_allProperties() external view {
        require(property_assetsMatchLedger(), "assetsMatchLedger");
        require(property_sharesMatchLedger(), "sharesMatchLedger");
        require(property_sharesAddUp(), "sharesAddUp");
        require(property_assetsAddUp(), "assetsAddUp");
        require(property_solvent(), "solvent");
        require(property_priceFallsOnlyByLoss(), "priceFallsOnlyByLoss");
        require(property_depositThenRedeemGainsNothing(), "depositThenRedeemGainsNothing");
        require(property_mintCostsAtLeastRedeem(), "mintCostsAtLeastRedeem");
        require(property_withdrawRoundsUpByOneShare(), "withdrawRoundsUpByOneShare");
        require(property_maxWithdrawIsAffordable(), "maxWithdrawIsAffordable");
    }
}
