// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

import {Pool, Token} from "../src/Pool.sol";

interface Vm {
    function deal(address, uint256) external;
}

contract PoolTest {
    function setUp() external {
        Token token = new Token();
        address admin = address(uint160(uint256(keccak256("admin"))));
        Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).deal(admin, 1 ether);
        token.mint(address(new Pool{value: 10 ether}(admin)), 1000);
    }
}
