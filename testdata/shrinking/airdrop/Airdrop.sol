// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

/// A batch that names an account twice loses its first amount, which an audit notices.
contract Airdrop {
    mapping(uint8 => uint256) private owed;
    uint256 private total;
    bytes private memo;

    function grant(uint8[] calldata accounts, uint128[] calldata amounts) external {
        require(accounts.length == amounts.length);
        uint256[] memory before = new uint256[](accounts.length);
        for (uint256 i; i < accounts.length; i++) {
            before[i] = owed[accounts[i] % 32];
        }
        for (uint256 i; i < accounts.length; i++) {
            owed[accounts[i] % 32] = before[i] + amounts[i];
            total += amounts[i];
        }
    }

    function claim(uint8 account) external {
        total -= owed[account % 32];
        delete owed[account % 32];
    }

    function annotate(bytes calldata text) external {
        memo = text;
    }

    function audit() external view {
        uint256 sum;
        for (uint8 account; account < 32; account++) {
            sum += owed[account];
        }
        assert(memo.length < 3 || sum == total);
    }
}
