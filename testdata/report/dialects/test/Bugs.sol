// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

// The tests turn this off to fix every bug. A line that ends in `// at NAME` is where NAME fails.
bool constant BUGGY = true;

interface Vm {
    function assertEq(uint256, uint256) external;
    function label(address, string calldata) external;
    function prank(address) external;
    function startPrank(address) external;
    function stopPrank() external;
}

Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);

library Linked {
    function twice(uint256 x) external pure returns (uint256) {
        return 2 * x;
    }
}

contract Witness {
    error TooLow(uint256 given);

    address public immutable parent = msg.sender;

    function caller() external view returns (address) {
        return msg.sender;
    }

    function refuse(uint256 x) external pure {
        require(x < 5, "too high"); // at high
        revert TooLow(x); // at low
    }
}

abstract contract Bugs {
    enum Side {
        Buy,
        Sell
    }

    struct Leg {
        int24 tick;
        bytes note;
    }

    struct Order {
        Side side;
        Leg[] legs;
        address[2] parties;
    }

    event Log(string);

    Witness witness;
    uint256 openedAt;
    bool late;
    uint256 transient lock;

    function start() internal {
        witness = new Witness();
        vm.label(address(witness), "Eye");
    }

    function t(bool condition, string memory reason) internal {
        if (!condition && BUGGY) {
            emit Log(reason);
            assert(false);
        }
    }

    function scalars(uint8 a, int256 b, bool c, address d, bytes3 e, Witness f) external {
        t(!(a == 200 && b < -7 && c && d != address(0) && e != 0 && f == witness), "scalars"); // at scalars
    }

    function texts(string calldata a, bytes calldata b, string[] calldata c) external {
        t(!(bytes(a).length > 2 && b.length > 2 && c.length > 1), "texts"); // at texts
    }

    function nested(Order calldata order, uint16[2][] calldata grid, function() external callback) external {
        bool deep = order.legs.length > 1 && order.legs[1].tick < 0 && order.legs[1].note.length > 0;
        bool wide = grid.length > 0 && grid[0][1] > 9 && callback.selector != 0;
        t(!(deep && wide && order.side == Side.Sell), "nested"); // at nested
    }

    function many(uint8, uint8, uint8, uint8, uint8, uint8, uint8 g) external {
        t( // at many
            g < 3,
            string.concat("ma", "ny")
        );
    }

    function pay() external payable {
        if (msg.value > 1000 && witness.parent() == address(this)) {
            require(BUGGY, "fixed by refusing");
            assert(Linked.twice(msg.value) == 0); // at pay
        }
    }

    function pranks() external {
        vm.startPrank(address(0xbeef));
        address first = witness.caller();
        vm.stopPrank();
        vm.prank(address(0xcafe));
        bool pranked = first == address(0xbeef) && witness.caller() == address(0xcafe);
        t(!(pranked && tx.origin == msg.sender && msg.sender.code.length == 0), "pranks"); // at pranks
    }

    function cheat(uint256 x) external {
        if (BUGGY && x > 3) {
            vm.assertEq(x, 3); // at cheat
        }
    }

    function halt(uint256 x) external {
        if (BUGGY && x > 3) {
            assembly { invalid() } // at halt
        }
    }

    // The optimizer gives these two one ending.
    function left(uint8 x) external {
        uint256 y = Linked.twice(x);
        emit Log("alike");
        assert(!BUGGY || y + 3 < 400); // at left
    }

    function right(uint8 x) external {
        uint256 y = Linked.twice(x) + 1;
        emit Log("alike");
        assert(!BUGGY || y + 3 < 400); // at right
    }

    function stuck(uint256 x) external {
        witness.refuse(x);
    }

    function open() external {
        require(lock++ == 0);
        openedAt = block.timestamp;
    }

    function close() external {
        require(lock++ == 0);
        late = BUGGY && openedAt != 0 && block.timestamp > openedAt + 1000;
    }
}

contract Tester is Bugs {
    event AssertionFailed(uint256);

    constructor() payable {
        start();
    }

    function announce(uint256 x) external {
        if (BUGGY && x > 3 && address(this).balance >= 5) {
            emit AssertionFailed(x); // at announce
        }
    }

    function property_on_time() external view returns (bool) {
        return !late; // at property_on_time
    }

    function echidna_revert_when_late() external view {
        require(late); // at echidna_revert_when_late
    }
}

contract Suite is Bugs {
    function setUp() external {
        start();
    }

    function targetContracts() external view returns (address[] memory targets) {
        targets = new address[](1);
        targets[0] = address(this);
    }

    function invariant_on_time() external view {
        require(!late, "late"); // at invariant_on_time
    }

    function testFuzz_small(uint256 x) external view {
        require(!BUGGY || x < 100 || witness.parent() != address(this), "large"); // at testFuzz_small
    }
}
