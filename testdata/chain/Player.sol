// SPDX-License-Identifier: UNLICENSED
pragma solidity 0.8.28;

/// Runs a script. A step may call another player with a script of its own, so scripts make frames
/// of every kind and depth.
contract Player {
    enum Op { Call, StaticCall, DelegateCall, Create, Look, Write, Emit, Revert, Gas, Frugal }

    struct Step {
        Op op;
        address target;
        bytes data;
    }

    event Played(address indexed sender);

    mapping(uint256 => uint256) entries;
    uint256 count;

    /// Returns a hash of all that the steps saw.
    function play(Step[] calldata steps) external payable returns (bytes32 seen) {
        for (uint256 i; i < steps.length; i++) {
            (bool succeeded, bytes memory output) = run(steps[i]);
            seen = keccak256(abi.encode(seen, succeeded, output));
        }
    }

    function run(Step calldata step) private returns (bool succeeded, bytes memory output) {
        if (step.op == Op.Call) return step.target.call(step.data);
        if (step.op == Op.StaticCall) return step.target.staticcall(step.data);
        if (step.op == Op.DelegateCall) return step.target.delegatecall(step.data);
        if (step.op == Op.Create) return (true, abi.encode(new Child()));
        if (step.op == Op.Look) return (true, look(step.target));
        if (step.op == Op.Gas) return (true, abi.encode(gasleft()));
        // Enough gas for a `Look` at warm slots, but not at cold ones.
        if (step.op == Op.Frugal) return step.target.staticcall{gas: 6000}(step.data);
        if (step.op == Op.Write) entries[count++ % 3] += 1;
        if (step.op == Op.Emit) emit Played(msg.sender);
        if (step.op == Op.Revert) revert();
    }

    function look(address other) private view returns (bytes memory) {
        return bytes.concat(
            abi.encode(msg.sender, tx.origin, tx.gasprice, count, entries[1]),
            abi.encode(block.timestamp, block.number, block.basefee, block.chainid),
            abi.encode(block.coinbase, block.prevrandao, other.balance, other.codehash)
        );
    }
}

/// Shows who created it, and what its storage held before.
contract Child {
    uint256 first;
    uint256 second;

    event Created(address sender, uint256 first);

    constructor() {
        emit Created(msg.sender, first);
        second += 1;
    }
}
