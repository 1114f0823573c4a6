abstract contract HarnessERC20Burn is HarnessERC20 {
    function erc20_burn(uint8 owner, uint256 amount) external {
        (uint256 held, uint256 supply) = (erc20().balanceOf(userAt(owner)), erc20().totalSupply());
        forward(userAt(owner), abi.encodeWithSignature("burn(uint256)", amount), 0);
        assertRose(erc20().balanceOf(userAt(owner)), held, amount);
        assertRose(erc20().totalSupply(), supply, amount);
    }
}
