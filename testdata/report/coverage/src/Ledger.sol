// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

// Many lines look alike, so that the optimizer merges them. No input reaches a line marked `never`.
contract Ledger {
    event Noted(string text);

    error Closed(uint256 at);

    uint256 total;
    uint256 other;
    bool frozen;

    constructor() {
        other = 1;
    }

    modifier thawed() {
        if (frozen) {
            revert Closed(total); // never
        }
        _;
    }

    function note(uint8 x) external {
        if (frozen) {
            emit Noted("one"); // never
        } else if (x > 100) {
            emit Noted("two");
        } else {
            emit Noted("three");
        }
    }

    function twin(uint8 x) external thawed {
        if (frozen) {
            other = 7; // never
            return; // never
        }
        if (x > 100) {
            other = 7;
            return;
        }
        total = capped(x);
    }

    function sum(uint8 x) external thawed {
        for (uint256 i = 0; i < x % 4; i++) {
            total += i;
        }
        while (frozen) {
            total = uint256(keccak256(abi.encode(x))); // never
        }
        other = capped(x) + 1;
    }

    function refuse(uint8 x) external {
        other = x;
        require(frozen, "not frozen");
        other = unused(x); // never
    }

    function locked(uint8 x) external {
        require(frozen);
        settle(x); // never
        total = capped(x) + capped(other); // never
    }

    function free(uint8 x) external {
        settle(x);
    }

    function settle(uint8 x) internal {
        other = capped(x);
        for (uint8 i; i < x % 3; i++) {
            other += i;
        }
        total = capped(x) + capped(other);
    }

    function capped(uint256 x) internal view returns (uint256) {
        if (x > 10 && !frozen) {
            return 10;
        }
        return x;
    }

    function unused(uint256 x) internal view returns (uint256) { // never
        return x * total; // never
    }

    function property_thawed() external view returns (bool) {
        return !frozen;
    }
}
