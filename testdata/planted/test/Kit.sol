// What the suites that tests/it/planted generates have in common.
pragma solidity ^0.8.0;

interface Vm {
    function assertEq(uint256, uint256) external pure;
    function assertLt(uint256, uint256, string calldata) external pure;
    function assume(bool) external pure;
    function clearMockedCalls() external;
    function computeCreateAddress(address, uint256) external pure returns (address);
    function deal(address, uint256) external;
    function etch(address, bytes calldata) external;
    function expectRevert(bytes calldata) external;
    function mockCall(address, bytes calldata, bytes calldata) external;
    function mockCallRevert(address, bytes calldata, bytes calldata) external;
    function prank(address) external;
    function prank(address, address) external;
    function revertToState(uint256) external returns (bool);
    function roll(uint256) external;
    function snapshotState() external returns (uint256);
    function startPrank(address) external;
    function stopPrank() external;
    function store(address, bytes32, bytes32) external;
    function warp(uint256) external;
}

Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
address constant ALICE = address(0xa11ce);
address constant BOB = address(0xb0b00);
address constant CAROL = address(0xca201);
address constant RELAY = address(0xf0001);
Probe constant PROBE = Probe(address(0xf0002));
// A proxy of PROBE.
Probe constant FRONT = Probe(address(0xf0003));
// These two start as a `One`, and as a proxy of one.
One constant SPOT = One(address(0xf0004));
One constant UPGRADABLE = One(address(0xf0005));
bytes32 constant IMPLEMENTATION = keccak256("implementation");

struct Selectors {
    address addr;
    bytes4[] selectors;
}

struct Interfaces {
    address addr;
    string[] artifacts;
}

contract Probe {
    uint256 public value;
    uint256 public count;

    // A fuzzer may take a probe for a target, so only calls from contracts have an effect.
    function bump() external {
        if (msg.sender != tx.origin) count++;
    }

    function sender() external view returns (address) {
        return msg.sender;
    }

    function innerSender() external view returns (address) {
        return this.sender();
    }

    function origin() external view returns (address) {
        return tx.origin;
    }

    function echo(uint256 x) external pure returns (uint256) {
        return x;
    }

    function refuse() external pure {
        revert("refused");
    }

    function panic() external pure {
        assert(false);
    }
}

contract One {
    uint256 public constant id = 1;
}

contract Two {
    uint256 public constant id = 2;
}

contract Proxy {
    fallback(bytes calldata data) external returns (bytes memory) {
        bytes32 slot = IMPLEMENTATION;
        address implementation;
        assembly { implementation := sload(slot) }
        (bool ok, bytes memory result) = implementation.delegatecall(data);
        if (!ok) assembly { revert(add(result, 32), mload(result)) }
        return result;
    }
}

contract Relay {
    fallback() external {
        (bool keep, address to, bytes memory data) = abi.decode(msg.data, (bool, address, bytes));
        (bool ok,) = to.call(data);
        require(ok && keep);
    }
}

// Makes a call in an inner frame, which then reverts unless `keep` is set.
function relay(bool keep, address to, bytes memory data) {
    (bool kept,) = RELAY.call(abi.encode(keep, to, data));
    assert(kept == keep);
}

function point(address proxy, address implementation) {
    vm.store(proxy, IMPLEMENTATION, bytes32(uint256(uint160(implementation))));
}

function install() {
    vm.etch(RELAY, type(Relay).runtimeCode);
    vm.etch(address(PROBE), type(Probe).runtimeCode);
    vm.etch(address(SPOT), type(One).runtimeCode);
    vm.etch(address(FRONT), type(Proxy).runtimeCode);
    vm.etch(address(UPGRADABLE), address(FRONT).code);
    point(address(FRONT), address(PROBE));
    point(address(UPGRADABLE), address(new One()));
}

// A target that leaves something to call when the handler is filtered out.
contract Decoy {
    uint256 calls;

    function poke() external {
        calls++;
    }
}

abstract contract Progress {
    // The number of gates that have been passed, in order.
    uint256 public stage;
    uint256 public ticks;
    bool flag;

    function tick() external {
        ticks++;
    }
}
