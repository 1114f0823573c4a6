// SPDX-License-Identifier: MIT
pragma solidity 0.8.28;

import {Asset, Vault} from "../src/Vault.sol";

interface Vm {
    function prank(address sender) external;
}

/// Three users who trade with a vault, and a ledger of what they should have caused.
abstract contract VaultHandlers {
    Vm private constant VM = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
    uint256 internal constant USERS = 3;
    uint256 internal constant FUNDS = 1e27;

    Asset internal immutable asset = new Asset();
    Vault internal immutable vault = new Vault(asset);

    uint256 internal assetsIn;
    uint256 internal assetsOut;
    uint256 internal sharesMinted;
    uint256 internal sharesBurned;

    /// The share price after the latest loss, as a fraction.
    uint256 internal floorAssets = 1;
    uint256 internal floorShares = 1;

    constructor() {
        for (uint256 i; i < USERS; i++) {
            asset.mint(user(i), FUNDS);
            VM.prank(user(i));
            asset.approve(address(vault), type(uint256).max);
        }
    }

    function deposit(uint8 from, uint8 to, uint256 assets) external {
        assets = upTo(assets, asset.balanceOf(user(from)));
        VM.prank(user(from));
        sharesMinted += vault.deposit(assets, user(to));
        assetsIn += assets;
        limitShares();
    }

    function mint(uint8 from, uint8 to, uint256 shares) external {
        shares = upTo(shares, FUNDS);
        VM.prank(user(from));
        assetsIn += vault.mint(shares, user(to));
        sharesMinted += shares;
        limitShares();
    }

    function withdraw(uint8 caller, uint8 owner, uint256 assets) external {
        assets = upTo(assets, vault.maxWithdraw(user(owner)));
        VM.prank(user(caller));
        sharesBurned += vault.withdraw(assets, user(caller), user(owner));
        assetsOut += assets;
    }

    function redeem(uint8 caller, uint8 owner, uint256 shares) external {
        shares = upTo(shares, vault.maxRedeem(user(owner)));
        VM.prank(user(caller));
        assetsOut += vault.redeem(shares, user(caller), user(owner));
        sharesBurned += shares;
    }

    function transfer(uint8 from, uint8 to, uint256 shares) external {
        shares = upTo(shares, vault.balanceOf(user(from)));
        VM.prank(user(from));
        require(vault.transfer(user(to), shares));
    }

    function approve(uint8 owner, uint8 spender, uint256 shares) external {
        VM.prank(user(owner));
        vault.approve(user(spender), shares);
    }

    function gain(uint256 assets) external {
        assets = upTo(assets, FUNDS / 100);
        asset.mint(address(vault), assets);
        assetsIn += assets;
    }

    function lose(uint256 assets) external {
        assets = upTo(assets, vault.totalAssets() / 2);
        asset.burn(address(vault), assets);
        assetsOut += assets;
        floorAssets = vault.totalAssets() + 1;
        floorShares = vault.totalSupply() + 1;
    }

    function user(uint256 index) internal pure returns (address) {
        return address(uint160(0xA11CE + index % USERS));
    }

    function upTo(uint256 value, uint256 most) private pure returns (uint256) {
        return value % (most + 1);
    }

    /// Each loss makes shares cheaper. The limit keeps the properties' products within 256 bits.
    function limitShares() private view {
        require(sharesMinted - sharesBurned <= type(uint128).max);
    }
}
