// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

interface Vm {
    function assume(bool) external pure;
    function assertNotEq(uint256, uint256) external pure;
    function assertGe(uint256, uint256) external pure;
    function warp(uint256) external;
}

contract Suite {
    Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);

    // Witness: 1234567890123456, 987654321.
    function testFuzz_price(uint64 quantity, uint64 tip) external pure {
        vm.assume(tip < 1e9);
        vm.assertNotEq(uint256(quantity) * 7919 + tip, 9776543122875302385);
    }

    // Witness: 1700000000, 86399.
    function testFuzz_clock(uint32 start, uint32 wait) external {
        vm.warp(uint256(start) * 100003 + wait);
        vm.assertNotEq(block.timestamp ^ 0x5555, uint256(170005100086399) ^ 0x5555);
    }

    function testFuzz_holds(uint64 a, uint64 b) external pure {
        vm.assertGe(uint256(a) * 3 + b, b);
    }
}
