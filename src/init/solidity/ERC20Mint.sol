abstract contract HarnessERC20Mint is HarnessERC20 {
    function erc20_mint(uint8 minter, uint8 to, uint256 amount) external {
        (uint256 held, uint256 supply) = (erc20().balanceOf(userAt(to)), erc20().totalSupply());
        forward(userAt(minter), abi.encodeWithSignature("mint(address,uint256)", userAt(to), amount), 0);
        assertRose(held, erc20().balanceOf(userAt(to)), amount);
        assertRose(supply, erc20().totalSupply(), amount);
    }
}
