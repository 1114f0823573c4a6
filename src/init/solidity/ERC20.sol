/// A token that takes a fee or rebases fails the exact amounts here; loosen them for such a token.
abstract contract HarnessERC20 is HarnessBase {
    // Tokens that keep allowances in 96 bits treat this and more as unlimited.
    uint256 private constant UNLIMITED = 2 ** 96 - 1;

    function erc20() internal view returns (HarnessToken) {
        return HarnessToken(targetAddress);
    }

    function erc20_approve(uint8 owner, uint8 spender, uint256 amount) external {
        vm.prank(userAt(owner));
        require(erc20().approve(userAt(spender), amount));
        uint256 allowed = erc20().allowance(userAt(owner), userAt(spender));
        assert(allowed == amount || (amount >= UNLIMITED && allowed >= UNLIMITED));
    }

    function erc20_transfer(uint8 from, uint8 to, uint256 amount) external {
        uint256[3] memory old = books(userAt(from), userAt(to));
        vm.prank(userAt(from));
        require(erc20().transfer(userAt(to), amount));
        assertMoved(userAt(from), userAt(to), amount, old);
    }

    function erc20_transferFrom(uint8 spender, uint8 from, uint8 to, uint256 amount) external {
        uint256[3] memory old = books(userAt(from), userAt(to));
        uint256 allowed = erc20().allowance(userAt(from), userAt(spender));
        vm.prank(userAt(spender));
        require(erc20().transferFrom(userAt(from), userAt(to), amount));
        assertMoved(userAt(from), userAt(to), amount, old);
        assertSpent(userAt(from), userAt(spender), amount, allowed);
    }

    /// Someone who spends another's tokens needs an allowance, and uses it up.
    function assertSpent(address owner, address spender, uint256 amount, uint256 allowed) internal view {
        if (spender == owner) return;
        uint256 left = erc20().allowance(owner, spender);
        if (allowed >= UNLIMITED && left == allowed) return;
        assert(amount <= allowed && left == allowed - amount);
    }

    function assertRose(uint256 old, uint256 present, uint256 amount) internal pure {
        assert(present >= old && present - old == amount);
    }

    function books(address from, address to) private view returns (uint256[3] memory) {
        return [erc20().balanceOf(from), erc20().balanceOf(to), erc20().totalSupply()];
    }

    function assertMoved(address from, address to, uint256 amount, uint256[3] memory old) private view {
        uint256[3] memory present = books(from, to);
        uint256 moved = from == to ? 0 : amount;
        assert(amount <= old[0]);
        assert(present[0] == old[0] - moved);
        assertRose(old[1], present[1], moved);
        assert(present[2] == old[2]);
    }
}
