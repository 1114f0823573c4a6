abstract contract HarnessERC721Burn is HarnessERC721 {
    function erc721_burn(uint8 caller, uint256 id) external {
        address owner = erc721().ownerOf(id);
        uint256 held = erc721().balanceOf(owner);
        forward(userAt(caller), abi.encodeWithSignature("burn(uint256)", id), 0);
        assert(erc721().balanceOf(owner) + 1 == held);
        assert(ask(targetAddress, abi.encodeWithSelector(erc721().ownerOf.selector, id)) == 0);
        assert(ask(targetAddress, abi.encodeWithSelector(erc721().getApproved.selector, id)) == 0);
    }
}
