// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

contract Counter {
    uint256 public count;

    function bump() external {
        count++;
    }
}

contract Lenient {
    Counter private counter;

    function setUp() external {
        counter = new Counter();
    }

    function invariant_small() external view {
        assert(counter.count() < 1000);
    }
}

contract Strict {
    Counter private counter;

    function setUp() external {
        counter = new Counter();
    }

    function invariant_small() external view {
        assert(counter.count() < 2);
    }

    function testSmall(uint8 number) external pure {
        assert(number < 100);
    }
}
