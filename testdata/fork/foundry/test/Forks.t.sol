// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

// forge passes these too, except SwitchingForks: it forgets a switch when the fuzzed call ends.
// The node's STORE has 70 in slot 1 at block 3, and 71 at block 5.

interface Vm {
    function createFork(string calldata) external returns (uint256);
    function createFork(string calldata, uint256) external returns (uint256);
    function createSelectFork(string calldata, uint256) external returns (uint256);
    function selectFork(uint256) external;
    function activeFork() external view returns (uint256);
    function makePersistent(address) external;
    function revokePersistent(address) external;
    function isPersistent(address) external view returns (bool);
    function allowCheatcodes(address) external;
    function rpcUrl(string calldata) external view returns (string memory);
    function rpcUrls() external view returns (string[2][] memory);
    function etch(address, bytes calldata) external;
    function warp(uint256) external;
    function roll(uint256) external;
}

Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
address constant STORE = address(0xa11ce);
address constant USER = address(0xb0b);

function read(uint256 slot) view returns (uint256) {
    (, bytes memory data) = STORE.staticcall(abi.encode(slot));
    return abi.decode(data, (uint256));
}

function write(uint256 slot, uint256 value) {
    (bool ok,) = STORE.call(abi.encode(slot, value));
    require(ok);
}

contract Counter {
    uint256 public count = 1;

    function add() external {
        count++;
    }

    function peek() external view returns (uint256) {
        return read(1);
    }
}

contract Warper {
    function warp() external {
        vm.warp(1);
    }

    function child() external returns (Warper) {
        return Warper(address(new Child()));
    }
}

contract Child {
    function warp() external {
        vm.warp(1);
    }
}

contract BeforeAnyFork {
    function testNoForkIsActive(bool) external {
        try vm.activeFork() {
            revert("active");
        } catch {}
        vm.createFork("node", 3);
        require(STORE.code.length == 0 && vm.isPersistent(address(this)));
        try vm.selectFork(1) {
            revert("selected");
        } catch {}
    }

    function testAliases(bool) external view {
        string[2][] memory urls = vm.rpcUrls();
        require(keccak256(bytes(urls[0][0])) == keccak256("node"));
        require(keccak256(bytes(urls[0][1])) == keccak256(bytes(vm.rpcUrl("node"))));
        try vm.rpcUrl("other") {
            revert("known");
        } catch (bytes memory reason) {
            bytes memory expected = abi.encodeWithSignature("CheatcodeError(string)", "invalid rpc url: other");
            require(keccak256(reason) == keccak256(expected));
        }
    }

    function testEarlierContractsAreCopied(bool) external {
        Counter counter = new Counter();
        vm.createSelectFork("node", 3);
        counter.add();
        require(counter.count() == 2);
        vm.createSelectFork(vm.rpcUrl("node"), 3);
        require(counter.count() == 1);
    }
}

contract TwoForks {
    uint256 old;
    uint256 newest;

    function setUp() external {
        old = vm.createSelectFork("node", 3);
        newest = vm.createFork("node");
    }

    function testEachHasItsState(uint256 value) external {
        require(old == 0 && newest == 1 && vm.activeFork() == old);
        require(read(1) == 70 && USER.balance == 1000 && block.number == 3 && block.chainid == 4242);
        write(1, value);
        Counter counter = new Counter();
        vm.selectFork(newest);
        require(read(1) == 71 && block.number == 5 && address(counter).code.length == 0);
        vm.selectFork(old);
        require(read(1) == value && counter.count() == 1);
        vm.createSelectFork("node", 3);
        require(read(1) == 70);
    }

    function testEachHasItsClock(uint32 time) external {
        vm.warp(time);
        vm.roll(9);
        vm.selectFork(newest);
        require(block.number == 5);
        vm.selectFork(old);
        require(block.timestamp == time && block.number == 9);
    }

    function testPersistence(bool) external {
        Counter counter = new Counter();
        require(!vm.isPersistent(address(counter)));
        vm.makePersistent(address(counter));
        require(counter.peek() == 70);
        vm.selectFork(newest);
        counter.add();
        require(counter.peek() == 71);
        vm.selectFork(old);
        require(counter.count() == 2);
        vm.selectFork(newest);
        vm.revokePersistent(address(counter));
        counter.add();
        require(counter.count() == 3 && !vm.isPersistent(address(counter)));
        vm.selectFork(old);
        require(counter.count() == 2);
    }

    function testRemoteCodeNeedsPermission(bool) external {
        new Warper().child().warp();
        vm.etch(STORE, type(Warper).runtimeCode);
        Warper[2] memory strangers = [Warper(STORE), Warper(STORE).child()];
        for (uint256 i; i < 2; i++) {
            try strangers[i].warp() {
                revert("permitted");
            } catch {}
            vm.allowCheatcodes(address(strangers[i]));
            strangers[i].warp();
        }
    }
}

contract Switcher {
    uint256[2] public expected = [70, 71];
    uint256 public active;

    function select(bool second) external {
        active = second ? 1 : 0;
        vm.selectFork(active);
    }

    function store(uint256 value) external {
        write(1, expected[active] = value);
    }
}

contract SwitchingForks {
    Switcher switcher;

    function setUp() external {
        vm.createSelectFork("node", 3);
        vm.createFork("node", 5);
        switcher = new Switcher();
        vm.makePersistent(address(switcher));
    }

    function targetContracts() external view returns (address[] memory targets) {
        targets = new address[](1);
        targets[0] = address(switcher);
    }

    function invariant_forksAreApart() external view {
        require(vm.activeFork() == switcher.active());
        require(read(1) == switcher.expected(switcher.active()));
    }
}
