// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

interface Vm {
    function prank(address) external;
    function warp(uint256) external;
    function deal(address, uint256) external;
    function ffi(string[] calldata) external returns (bytes memory);
    function writeFile(string calldata, string calldata) external;
    function createSelectFork(string calldata) external returns (uint256);
    function readFile(string calldata) external view returns (string memory);
}

Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
address constant OWNER = address(0xA11CE);

// No constant, stored word or preimage of a set-up gives these away: the locks know only the hashes
// of `keccak256("first")` and of "open sesame".
bytes32 constant KEY_HASH = 0x6e11f688f4b89e4cb7c31e3339de894e1a4d39d90a83cfbd761f70565c8af88a;
bytes32 constant PHRASE_HASH = 0x41a3e23ae767d22161edd75f570001163314bba77f5126b4a64a24f5ea176acc;

function key() pure returns (bytes32) { return keccak256(abi.encodePacked("fir", "st")); }

contract Token {}

contract Lock {
    Token immutable token;
    bool public open;

    constructor(Token its) { token = its; }

    function unlock(Token which, bytes32 secret) external {
        require(which == token && keccak256(abi.encode(secret)) == KEY_HASH);
        open = true;
    }
    function say(string calldata phrase) external { open = keccak256(bytes(phrase)) == PHRASE_HASH; }
}

contract Guarded {
    bool public open;

    function asOwner() external { require(msg.sender == OWNER); open = true; }
    function paid() external payable { require(msg.value > 0); open = true; }
    function late() external { require(block.timestamp > 1 days); open = true; }
    function excluded() external { open = true; }
}

contract Handler {
    Lock immutable lock;
    uint256 calls;

    constructor(Lock its) { lock = its; }
    function lock_unlock(uint8 actor, bytes32 secret, Token which) external { calls += actor; lock.unlock(which, secret); }
}

struct FuzzSelector { address addr; bytes4[] selectors; }

abstract contract Base {
    Token token = new Token();
    Lock lock = new Lock(token);
    FuzzSelector[] lists;

    function list(address at, bytes4 selector) internal {
        lists.push().addr = at;
        lists[0].selectors.push(selector);
    }
    function invariant_shut() public view { require(!lock.open()); }
}

// The key is in a unit test of another contract, where the lock and its token are elsewhere.
contract FromOther is Base {
    function setUp() public { list(address(lock), Lock.say.selector); }
    function excludeSelectors() external view returns (FuzzSelector[] memory) { return lists; }
}

contract ThroughHandler is Base {
    address[] targets = [address(new Handler(lock))];
    function targetContracts() external view returns (address[] memory) { return targets; }
}

contract FromOwnFile is Base {
    function setUp() public { list(address(lock), Lock.unlock.selector); }
    function excludeSelectors() external view returns (FuzzSelector[] memory) { return lists; }
    function test_phrase() public { lock.say(vm.readFile("phrase.txt")); }
}

contract Units {
    Token token;
    Lock lock;

    function setUp() public {
        new Guarded();
        new Guarded();
        token = new Token();
        lock = new Lock(token);
    }
    function test_unlock() public { vm.prank(OWNER); lock.unlock(token, key()); }
    function test_endless() public pure { while (true) {} }
    function test_write() public { vm.writeFile("written", ""); }
    function test_command() public {
        string[] memory words = new string[](2);
        (words[0], words[1]) = ("touch", "touched");
        vm.ffi(words);
    }
    function test_fork() public { vm.createSelectFork(vm.readFile("node.txt")); }
}

// Each unit test opens the contract with a call that the campaign may not make.
contract WithinLimits {
    Guarded guarded = new Guarded();
    address[] senders = [address(0xB0B)];
    FuzzSelector[] lists;

    function setUp() public {
        vm.deal(senders[0], 1 ether);
        lists.push().addr = address(guarded);
        lists[0].selectors.push(Guarded.excluded.selector);
    }
    function targetSenders() external view returns (address[] memory) { return senders; }
    function excludeSelectors() external view returns (FuzzSelector[] memory) { return lists; }
    function invariant_shut() public view { require(!guarded.open()); }

    function test_owner() public { vm.prank(OWNER); guarded.asOwner(); }
    function test_paid() public { guarded.paid{value: 1}(); }
    function test_late() public { guarded.excluded(); vm.warp(2 days); guarded.late(); }
}
