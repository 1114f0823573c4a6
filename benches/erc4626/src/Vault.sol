// SPDX-License-Identifier: MIT
pragma solidity 0.8.28;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC4626} from "@openzeppelin/contracts/token/ERC20/extensions/ERC4626.sol";

/// A token that anyone can mint and burn, so that a vault can gain and lose.
contract Asset is ERC20("Asset", "AST") {
    function mint(address to, uint256 amount) external {
        _mint(to, amount);
    }

    function burn(address from, uint256 amount) external {
        _burn(from, amount);
    }
}

/// OpenZeppelin's vault, unchanged.
contract Vault is ERC4626 {
    constructor(Asset token) ERC20("Share", "SHR") ERC4626(token) {}
}
