// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

interface Vm {
    function registerMappingSstoreHook(address, bytes32, bytes4) external;
}

Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);

contract Token {
    mapping(uint8 => uint256) balances;
    uint256 public supply;
    bool immutable leaks;

    constructor(bool leaks_) {
        leaks = leaks_;
    }

    function mint(uint8 to, uint64 amount) external {
        balances[to % 4] += amount;
        supply += amount;
    }

    function sweep(uint8 from, uint8 to) external {
        (uint256 amount, uint256 held) = (balances[from % 4], balances[to % 4]);
        balances[from % 4] = 0;
        balances[to % 4] = (leaks ? held : balances[to % 4]) + amount;
    }
}

contract Ghost {
    uint256 public sum;

    constructor(Token token) {
        vm.registerMappingSstoreHook(address(token), 0, Ghost.onBalance.selector);
    }

    function onBalance(address, bytes32, bytes32, bytes32[] calldata, uint256 old, uint256 now_) external {
        require(msg.sender == address(vm));
        sum = sum - old + now_;
    }
}

abstract contract Supply {
    Token token;
    Ghost ghost;

    function deploy(bool leaks) internal {
        token = new Token(leaks);
        ghost = new Ghost(token);
    }

    function invariant_supply() public view {
        assert(ghost.sum() == token.supply());
    }
}

contract Sound is Supply {
    function setUp() public {
        deploy(false);
    }
}

contract Leaky is Supply {
    function setUp() public {
        deploy(true);
    }
}
