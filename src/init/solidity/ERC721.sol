interface HarnessIERC721 {
    function balanceOf(address owner) external view returns (uint256);
    function ownerOf(uint256 id) external view returns (address);
    function getApproved(uint256 id) external view returns (address);
    function isApprovedForAll(address owner, address operator) external view returns (bool);
    function approve(address spender, uint256 id) external;
    function setApprovalForAll(address operator, bool approved) external;
    function transferFrom(address from, address to, uint256 id) external;
    function safeTransferFrom(address from, address to, uint256 id) external;
}

abstract contract HarnessERC721 is HarnessBase {
    function erc721() internal view returns (HarnessIERC721) {
        return HarnessIERC721(targetAddress);
    }

    /// `ownerOf` reverts for a token without an owner, and an owner's balance counts the token.
    function erc721_ownerOf(uint256 id) external view {
        address owner = erc721().ownerOf(id);
        assert(owner != address(0));
        assert(erc721().balanceOf(owner) > 0);
    }

    function erc721_approve(uint8 caller, uint8 spender, uint256 id) external {
        address owner = erc721().ownerOf(id);
        bool mayApprove = userAt(caller) == owner || erc721().isApprovedForAll(owner, userAt(caller));
        vm.prank(userAt(caller));
        erc721().approve(userAt(spender), id);
        assert(mayApprove);
        assert(erc721().getApproved(id) == userAt(spender));
    }

    function erc721_setApprovalForAll(uint8 owner, uint8 operator, bool approved) external {
        vm.prank(userAt(owner));
        erc721().setApprovalForAll(userAt(operator), approved);
        assert(erc721().isApprovedForAll(userAt(owner), userAt(operator)) == approved);
    }

    function erc721_transferFrom(uint8 caller, uint8 from, uint8 to, uint256 id) external {
        checkTransfer(userAt(caller), userAt(from), userAt(to), id);
    }

    function checkTransfer(address caller, address from, address to, uint256 id) private {
        address owner = erc721().ownerOf(id);
        bool mayMove = caller == owner || erc721().getApproved(id) == caller || erc721().isApprovedForAll(owner, caller);
        uint256[2] memory old = [erc721().balanceOf(from), erc721().balanceOf(to)];
        // Nothing goes to the zero address, or safely to this contract, which has no receiver hook.
        assert(!accepts(caller, abi.encodeWithSelector(erc721().transferFrom.selector, from, address(0), id)));
        assert(!accepts(caller, abi.encodeWithSelector(erc721().safeTransferFrom.selector, from, address(this), id)));
        vm.prank(caller);
        erc721().transferFrom(from, to, id);
        assert(mayMove && from == owner);
        assert(erc721().ownerOf(id) == to);
        assert(erc721().getApproved(id) == address(0));
        uint256 moved = from == to ? 0 : 1;
        assert(erc721().balanceOf(from) + moved == old[0] && erc721().balanceOf(to) == old[1] + moved);
    }
}
