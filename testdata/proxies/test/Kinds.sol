// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

contract Logic {
    bool public broken;
    uint256 public count;

    function hit(uint256 x) external { if (x == 3) broken = true; }
    function tick() external { count++; }
}

contract Harmless {
    bool public broken;
    uint256 public count;

    function hit(uint256) external { count++; }
}

function forward(address to) {
    assembly {
        calldatacopy(0, 0, calldatasize())
        let ok := delegatecall(gas(), to, 0, calldatasize(), 0, 0)
        returndatacopy(0, 0, returndatasize())
        if iszero(ok) { revert(0, returndatasize()) }
        return(0, returndatasize())
    }
}

function load(bytes32 slot) view returns (address value) { assembly { value := sload(slot) } }
function store(bytes32 slot, address value) { assembly { sstore(slot, value) } }

// ERC-1167, with `arguments` after its code.
function clone(address logic, bytes memory arguments) returns (address made) {
    bytes memory code = abi.encodePacked(
        hex"61", uint16(45 + arguments.length), hex"3d81600a3d39f3363d3d373d3d3d363d73", logic,
        hex"5af43d82803e903d91602b57fd5bf3", arguments
    );
    assembly { made := create(0, add(code, 32), mload(code)) }
}

bytes32 constant SLOT = keccak256("implementation");

contract Front {
    constructor(address logic) { store(SLOT, logic); }
    fallback() external { forward(load(SLOT)); }
}

contract Transparent {
    address immutable admin;
    constructor(address logic, address owner) { store(SLOT, logic); admin = owner; }
    fallback() external { require(msg.sender != admin); forward(load(SLOT)); }
}

contract Beacon {
    address public implementation;
    address immutable next;
    constructor(address first, address second) { (implementation, next) = (first, second); }
    function upgrade() external { implementation = next; }
}

contract BeaconProxy {
    Beacon immutable beacon;
    constructor(Beacon its) { beacon = its; }
    fallback() external { forward(beacon.implementation()); }
}

// Appends to the calldata, as a clone with immutable arguments does.
contract Appender {
    address immutable logic;
    constructor(address its) { logic = its; }
    fallback(bytes calldata data) external returns (bytes memory) {
        (bool ok, bytes memory output) = logic.delegatecall(abi.encodePacked(data, uint64(7), uint16(10)));
        require(ok);
        return output;
    }
}

contract Relay {
    address immutable logic;
    uint256 relayed;
    constructor(address its) { logic = its; }
    fallback() external { relayed++; (bool ok,) = logic.call(msg.data); require(ok); }
}

contract Router {
    address immutable logic;
    constructor(address its) { logic = its; }
    fallback() external {
        require(msg.sig == Logic.hit.selector || msg.sig == bytes4(keccak256("broken()")));
        forward(logic);
    }
}

contract Diamond {
    constructor(address facet, bool whole) {
        store(keccak256(abi.encode(bytes4(keccak256("broken()")))), facet);
        if (whole) store(keccak256(abi.encode(Logic.hit.selector)), facet);
    }
    function cut() external { store(keccak256(abi.encode(Logic.hit.selector)), address(new Logic())); }
    fallback() external {
        address facet = load(keccak256(abi.encode(msg.sig)));
        require(facet != address(0));
        forward(facet);
    }
}

contract Uups is Harmless {
    function upgrade() external { store(SLOT, address(new Logic())); }
}

contract Factory {
    address immutable logic = address(new Logic());
    address public last;
    function make() external { last = clone(logic, ""); }
}
