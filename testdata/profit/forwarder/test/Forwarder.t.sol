// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

contract Forwarder {
    address immutable target = msg.sender;
    bool public busy;

    function forward(bytes4 selector) external {
        busy = true;
        (bool ok, bytes memory output) = target.call(abi.encode(selector));
        busy = false;
        if (!ok) assembly { revert(add(output, 32), mload(output)) }
    }
}

/// The forwarder can reach each function, and each fails inside it.
contract ClosedTest {
    Forwarder forwarder;

    function setUp() external {
        assert(address(forwarder) == address(0));
        forwarder = new Forwarder();
    }

    function test_idle() external view { assert(!forwarder.busy()); }

    function invariant_idle() external view { assert(!forwarder.busy()); }
}

contract OpenTest is ClosedTest {
    function helper() external view { assert(!forwarder.busy()); }
}

contract Handler {
    CallingTest immutable suite = CallingTest(msg.sender);
    bool public busy;

    function check() external {
        busy = true;
        suite.invariant_called();
        busy = false;
    }
}

contract CallingTest {
    Handler handler;

    function setUp() external { handler = new Handler(); }

    function invariant_called() external view { assert(!handler.busy()); }
}
