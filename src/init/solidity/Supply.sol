abstract contract HarnessSupply is HarnessBase {
    /// The actors together hold no more than the total supply.
    function property_balancesWithinSupply() external view returns (bool) {
        uint256 left = ask(targetAddress, abi.encodeWithSignature("totalSupply()"));
        for (uint256 i = 0; i < actors.length; i++) {
            uint256 held = ask(targetAddress, abi.encodeWithSignature("balanceOf(address)", actors[i]));
            if (held > left) return false;
            left -= held;
        }
        return true;
    }
}
