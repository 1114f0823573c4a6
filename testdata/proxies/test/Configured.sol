// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

import {forward} from "./Kinds.sol";

contract Inner {
    uint256 fee;

    function setFee(uint256 next) external { fee = next; }
    function check() external view { assert(fee < 5); }
    function echidna_of_inner() external pure returns (bool) { return false; }
}

contract Outer {
    uint256 fee;
    address immutable inner = address(new Inner());

    fallback() external { forward(inner); }
    function echidna_low() external view returns (bool) { return fee < 5; }
}

contract Oracle {
    function price() external pure returns (uint256, uint256) { return (1, 2); }
}

contract Pointed {
    Oracle oracle = new Oracle();
    bool priced;

    function ask(function() external view returns (uint256, uint256) source) external {
        (uint256 low, uint256 high) = source();
        priced = low < high;
    }
    function echidna_unpriced() external view returns (bool) { return !priced; }
}
