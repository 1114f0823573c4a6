// SPDX-License-Identifier: MIT
pragma solidity 0.8.28;

import {VaultHandlers} from "./VaultHandlers.sol";

/// What an ERC-4626 vault promises. All of it holds, so a campaign runs to its limit.
contract VaultProperties is VaultHandlers {
    uint256 private constant SAMPLE = 1e18 + 7;

    function property_assetsMatchLedger() public view returns (bool) {
        return vault.totalAssets() == assetsIn - assetsOut;
    }

    function property_sharesMatchLedger() public view returns (bool) {
        return vault.totalSupply() == sharesMinted - sharesBurned;
    }

    function property_sharesAddUp() public view returns (bool) {
        uint256 held;
        for (uint256 i; i < USERS; i++) {
            held += vault.balanceOf(user(i));
        }
        return held == vault.totalSupply();
    }

    function property_assetsAddUp() public view returns (bool) {
        uint256 held = vault.totalAssets();
        for (uint256 i; i < USERS; i++) {
            held += asset.balanceOf(user(i));
        }
        return held == asset.totalSupply();
    }

    function property_solvent() public view returns (bool) {
        uint256 owed;
        for (uint256 i; i < USERS; i++) {
            owed += vault.maxWithdraw(user(i));
        }
        return owed <= vault.totalAssets();
    }

    function property_priceFallsOnlyByLoss() public view returns (bool) {
        return (vault.totalAssets() + 1) * floorShares >= floorAssets * (vault.totalSupply() + 1);
    }

    function property_depositThenRedeemGainsNothing() public view returns (bool) {
        return vault.previewRedeem(vault.previewDeposit(SAMPLE)) <= SAMPLE;
    }

    function property_mintCostsAtLeastRedeem() public view returns (bool) {
        return vault.previewMint(SAMPLE) >= vault.previewRedeem(SAMPLE);
    }

    function property_withdrawRoundsUpByOneShare() public view returns (bool) {
        uint256 exact = vault.convertToShares(SAMPLE);
        uint256 burned = vault.previewWithdraw(SAMPLE);
        return exact <= burned && burned <= exact + 1;
    }

    function property_maxWithdrawIsAffordable() public view returns (bool) {
        return vault.previewWithdraw(vault.maxWithdraw(user(0))) <= vault.balanceOf(user(0));
    }
}
