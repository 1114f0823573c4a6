// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

library Scale {
    function triple(uint256 x) external pure returns (uint256) { return 3 * x; }
}

library Ledger {
    function total(uint256 x) external pure returns (uint256) { return Scale.triple(x) + 1; }
}

library Unused {
    function one() external pure returns (uint256) { return 1; }
}

contract Linked {
    function check() external pure { assert(Ledger.total(2) == 7); }
    function property_linked() external pure returns (bool) { return Ledger.total(2) == 7; }
}

contract Oracle {
    uint256 public immutable born = block.number;
    function poke() external pure { assert(false); }
}

contract Owned {
    error Unowned(uint256 cap);
    address public oracle;

    constructor(address source, uint256 cap) payable {
        if (cap == 0) revert Unowned(cap);
        oracle = source;
    }

    function property_wired() external view returns (bool) {
        return Oracle(oracle).born() == 1 && block.timestamp == 2 && address(this).balance == 5;
    }
}

contract Signals {
    event AssertionFailed(string reason);
    event Log(string reason);
    uint256 private level;

    function set(uint256 x) external { level = x; }
    function twoSites(uint256 x) external pure { assert(x < 100); assert(x < 10); }
    function divide(uint256 x) external pure returns (uint256) { return 1 / x; }
    function add(uint256 x) external pure returns (uint256) { return type(uint256).max + x; }
    function halt() external pure { assembly { invalid() } }
    function say() external pure { revert("assertion failed: said"); }
    function announce(uint256 x) external { tell(x == 1 ? "11" : "12"); require(x < 2); }
    function both() external { tell("both"); assert(false); }
    function chimera(uint256 x) external { t(x != 1, "GV-01: one"); t(x != 2, "GV-02: two"); }
    function leave() external { selfdestruct(payable(msg.sender)); }

    function echidna_low() external view returns (bool) {
        require(level < 7, string.concat("level ", string(abi.encodePacked(uint8(48 + level % 10)))));
        return level != 5;
    }
    function echidna_revert_unset() external view returns (bool) { require(level == 3); return true; }
    function optimize_level() external view returns (int256) { return -int256(level); }

    function tell(string memory reason) private { emit AssertionFailed(reason); }
    function t(bool ok, string memory reason) private {
        if (!ok) { emit Log(reason); assert(false); }
    }
}

contract Misshapen {
    function property_takes(uint256) external pure returns (bool) { return true; }
    function echidna_void() external {}
}

contract Child {
    bool private open;
    function unlock() external { open = true; }
    function take() external view { assert(!open); }
    function property_shut() external view returns (bool) { return !open; }
}

contract Stranger {
    function take() external pure { assert(false); }
}

contract Factory {
    function child() external { new Child(); }
    function stranger() external { new Stranger(); }
}

contract Hungry {
    bool private missed;

    function burn(uint256 rounds) public pure { for (uint256 i; i < rounds; i++) {} }
    function attempt(uint256 rounds) external { try this.burn(rounds) {} catch { assert(false); } }
    function rationed() external { try this.burn{gas: 1000}(1000) {} catch { assert(false); } }
    function note(uint256 rounds) external { try this.burn(rounds) {} catch { missed = true; } }
    function property_never_missed() external view returns (bool) { return !missed; }
}

contract Prepared {
    event AssertionFailed();
    bool public IS_TEST = true;
    address private child;

    function setUp() external { child = address(new Child()); emit AssertionFailed(); }
    function echidna_ready() external view returns (bool) {
        return child == 0xb4c79daB8f259C7Aee6E5b2Aa729821864227e84 && block.number == 4370000;
    }
    function test_small(uint256 x) external pure { require(x < 5); }
    function step(uint256 x) external pure { require(x < 5); }
    function invariant_ready() external view returns (bool) { return child != address(0); }
}
