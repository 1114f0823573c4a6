interface HarnessIERC1155 {
    function balanceOf(address owner, uint256 id) external view returns (uint256);
    function balanceOfBatch(address[] calldata owners, uint256[] calldata ids) external view returns (uint256[] memory);
    function isApprovedForAll(address owner, address operator) external view returns (bool);
    function setApprovalForAll(address operator, bool approved) external;
    function safeTransferFrom(address, address, uint256, uint256, bytes calldata) external;
    function safeBatchTransferFrom(address, address, uint256[] calldata, uint256[] calldata, bytes calldata) external;
}

abstract contract HarnessERC1155 is HarnessBase {
    function erc1155() private view returns (HarnessIERC1155) {
        return HarnessIERC1155(targetAddress);
    }

    function erc1155_setApprovalForAll(uint8 owner, uint8 operator, bool approved) external {
        vm.prank(userAt(owner));
        erc1155().setApprovalForAll(userAt(operator), approved);
        assert(erc1155().isApprovedForAll(userAt(owner), userAt(operator)) == approved);
    }

    function erc1155_safeTransferFrom(uint8 caller, uint8 from, uint8 to, uint256 id, uint256 amount) external {
        // Nothing goes to the zero address, or to this contract, which has no receiver hook.
        assert(!accepts(userAt(caller), single(userAt(from), address(0), id, amount)));
        assert(!accepts(userAt(caller), single(userAt(from), address(this), id, amount)));
        checkMove(userAt(caller), [userAt(from), userAt(to)], id, amount, single(userAt(from), userAt(to), id, amount));
    }

    /// A batch that names one id twice moves the sum.
    function erc1155_safeBatchTransferFrom(uint8 caller, uint8 from, uint8 to, uint256 id, uint128[2] memory parts)
        public
    {
        bytes memory data = batch(userAt(from), userAt(to), id, parts);
        checkMove(userAt(caller), [userAt(from), userAt(to)], id, uint256(parts[0]) + parts[1], data);
    }

    /// Makes the call `data`, which must move `amount` from the first of `pair` to the second.
    function checkMove(address caller, address[2] memory pair, uint256 id, uint256 amount, bytes memory data) private {
        uint256[] memory old = balances(pair, id);
        bool mayMove = caller == pair[0] || erc1155().isApprovedForAll(pair[0], caller);
        forward(caller, data, 0);
        assert(mayMove);
        // A batch to oneself gets back its first part before the second leaves.
        if (pair[0] == pair[1]) amount = 0;
        assert(amount <= old[0] && amount <= ~old[1]);
        assert(erc1155().balanceOf(pair[0], id) == old[0] - amount);
        assert(erc1155().balanceOf(pair[1], id) == old[1] + amount);
    }

    function single(address from, address to, uint256 id, uint256 amount) private view returns (bytes memory) {
        return abi.encodeWithSelector(erc1155().safeTransferFrom.selector, from, to, id, amount, "");
    }

    function batch(address from, address to, uint256 id, uint128[2] memory parts) private view returns (bytes memory) {
        bytes4 selector = erc1155().safeBatchTransferFrom.selector;
        return abi.encodeWithSelector(selector, from, to, listOf(id, id), listOf(parts[0], parts[1]), "");
    }

    function balances(address[2] memory pair, uint256 id) private view returns (uint256[] memory) {
        address[] memory owners = new address[](2);
        (owners[0], owners[1]) = (pair[0], pair[1]);
        return erc1155().balanceOfBatch(owners, listOf(id, id));
    }

    function listOf(uint256 first, uint256 second) private pure returns (uint256[] memory list) {
        list = new uint256[](2);
        (list[0], list[1]) = (first, second);
    }
}
