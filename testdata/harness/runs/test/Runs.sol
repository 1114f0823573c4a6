// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

interface Vm {
    function assume(bool condition) external pure;
}

Vm constant VM = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);

contract Handler {
    uint256 public count;
    function bump() external { count++; }
}

abstract contract Base {
    Handler internal handler;
    function setUp() public { handler = new Handler(); }
}

contract Busy is Base {
    function invariant_flat() external pure returns (int256) { return 1; }
    function afterInvariant() external view { require(handler.count() > 10, "idle"); }
}

contract Even is Base {
    function invariant_holds() external pure {}
    function afterInvariant() external view { require(handler.count() % 2 == 0, "odd"); }
}

contract Grouped is Base {
    function invariant_holds() external pure {}
    /// forge-config: default.invariant.depth = 50
    function invariant_low() external view { require(handler.count() < 3, "high"); }
}

contract Valueless is Base {
    function invariant_reverts() external pure returns (int256) { revert("no"); }
    function invariant_least() external pure returns (int256) { return type(int256).min; }
}

contract Choosy {
    function test_never(uint256 x) external pure { VM.assume(keccak256(abi.encode(x)) == 0); }
    function test_often(uint256 x) external pure { VM.assume(x % 2 == 0); }
}
