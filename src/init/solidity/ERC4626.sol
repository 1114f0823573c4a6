interface HarnessIERC4626 {
    function asset() external view returns (HarnessToken);
    function totalAssets() external view returns (uint256);
    function convertToShares(uint256 assets) external view returns (uint256);
    function convertToAssets(uint256 shares) external view returns (uint256);
    function previewDeposit(uint256 assets) external view returns (uint256);
    function previewMint(uint256 shares) external view returns (uint256);
    function previewWithdraw(uint256 assets) external view returns (uint256);
    function previewRedeem(uint256 shares) external view returns (uint256);
    function deposit(uint256 assets, address receiver) external returns (uint256);
    function mint(uint256 shares, address receiver) external returns (uint256);
    function withdraw(uint256 assets, address receiver, address owner) external returns (uint256);
    function redeem(uint256 shares, address receiver, address owner) external returns (uint256);
}

abstract contract HarnessERC4626 is HarnessERC20 {
    int256 private inflationProfit;

    function vault() private view returns (HarnessIERC4626) {
        return HarnessIERC4626(targetAddress);
    }

    /// Every conversion rounds in the vault's favour.
    function erc4626_rounding(uint256 amount) external view {
        assert(vault().convertToAssets(vault().convertToShares(amount)) <= amount);
        assert(vault().convertToShares(vault().convertToAssets(amount)) <= amount);
        assert(vault().convertToAssets(vault().previewDeposit(amount)) <= amount);
        assert(vault().convertToShares(vault().previewRedeem(amount)) <= amount);
        assert(vault().convertToShares(vault().previewMint(amount)) >= amount);
        assert(vault().convertToAssets(vault().previewWithdraw(amount)) >= amount);
    }

    function erc4626_deposit(uint8 payer, uint8 receiver, uint256 assets) external {
        uint256[2] memory old = holdings(payer, receiver);
        uint256 promised = vault().previewDeposit(assets);
        vm.prank(userAt(payer));
        uint256 shares = vault().deposit(assets, userAt(receiver));
        assert(shares >= promised);
        assertEntered(old, holdings(payer, receiver), assets, shares);
    }

    function erc4626_mint(uint8 payer, uint8 receiver, uint256 shares) external {
        uint256[2] memory old = holdings(payer, receiver);
        uint256 promised = vault().previewMint(shares);
        vm.prank(userAt(payer));
        uint256 assets = vault().mint(shares, userAt(receiver));
        assert(assets <= promised);
        assertEntered(old, holdings(payer, receiver), assets, shares);
    }

    function erc4626_withdraw(uint8 spender, uint8 owner, uint256 assets) external {
        uint256[2] memory old = holdings(spender, owner);
        uint256 allowed = erc20().allowance(userAt(owner), userAt(spender));
        uint256 promised = vault().previewWithdraw(assets);
        vm.prank(userAt(spender));
        uint256 shares = vault().withdraw(assets, userAt(spender), userAt(owner));
        assert(shares <= promised);
        assertEntered(holdings(spender, owner), old, assets, shares);
        assertSpent(userAt(owner), userAt(spender), shares, allowed);
    }

    function erc4626_redeem(uint8 spender, uint8 owner, uint256 shares) external {
        uint256[2] memory old = holdings(spender, owner);
        uint256 allowed = erc20().allowance(userAt(owner), userAt(spender));
        uint256 promised = vault().previewRedeem(shares);
        vm.prank(userAt(spender));
        uint256 assets = vault().redeem(shares, userAt(spender), userAt(owner));
        assert(assets >= promised);
        assertEntered(holdings(spender, owner), old, assets, shares);
        assertSpent(userAt(owner), userAt(spender), shares, allowed);
    }

    /// Sends assets straight to the vault, which moves the price of a share.
    function erc4626_donate(uint8 donor, uint256 assets) public {
        address asset = address(vault().asset());
        vm.prank(userAt(donor));
        (bool sent,) = asset.call(abi.encodeWithSignature("transfer(address,uint256)", targetAddress, assets));
        require(sent);
    }

    /// The first depositor donates before the second deposits, and then leaves.
    function erc4626_inflate(uint256 first, uint256 donation, uint256 second) external {
        if (erc20().totalSupply() != 0 || vault().totalAssets() != 0) return;
        uint256 start = holdings(1, 1)[0];
        vm.prank(userAt(1));
        uint256 shares = vault().deposit(first, userAt(1));
        erc4626_donate(1, donation);
        vm.prank(userAt(2));
        vault().deposit(second, userAt(2));
        vm.prank(userAt(1));
        vault().redeem(shares, userAt(1), userAt(1));
        inflationProfit = int256(holdings(1, 1)[0]) - int256(start);
    }

    /// Above 0, the first depositor can take from the second. ERC-4626 allows that, so it is no failure.
    function optimize_erc4626_inflationProfit() external view returns (int256) {
        return inflationProfit;
    }

    /// One actor's assets and another's shares.
    function holdings(uint8 assetHolder, uint8 shareHolder) private view returns (uint256[2] memory) {
        return [vault().asset().balanceOf(userAt(assetHolder)), erc20().balanceOf(userAt(shareHolder))];
    }

    /// Going from `outside` to `inside` costs `assets` and brings `shares`.
    function assertEntered(uint256[2] memory outside, uint256[2] memory inside, uint256 assets, uint256 shares)
        private
        pure
    {
        assertRose(inside[0], outside[0], assets);
        assertRose(outside[1], inside[1], shares);
    }
}
