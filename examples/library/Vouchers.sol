// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

/// Forgets to mark a voucher as spent. A voucher is a hash, which the search cannot guess.
contract Vouchers {
    mapping(uint256 => uint256) private redeemed;

    function redeem(uint256 id, bytes32 voucher) external {
        require(keccak256(abi.encode(voucher)) == keccak256(abi.encode(keccak256(abi.encode(id)))), "forged");
        redeemed[id] += 1;
        assert(redeemed[id] == 1);
    }
}
