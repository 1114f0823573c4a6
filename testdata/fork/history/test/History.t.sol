// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

// The node's STORE has 70 in slot 1 at block 3, and 71 at block 5. Block 6 has these transactions:
//   TX0  stores 1 in slot 2, at a fixed gas price
//   TX1  creates EMITTER, whose constructor emits an event with the topic 7 and the word 9
//   TX2  runs out of gas
//   TX3  delegates an account to STORE (EIP-7702)
//   TX4  stores 2 in slot 2, with an access list
//   TX5  sends 5 wei to USER
// forge 1.7.1 passes all but the contracts whose names start with Own.

interface Vm {
    struct Log { bytes32[] topics; bytes data; address emitter; }
    struct EthGetLogs {
        address emitter; bytes32[] topics; bytes data; bytes32 blockHash; uint64 blockNumber;
        bytes32 transactionHash; uint64 transactionIndex; uint256 logIndex; bool removed;
    }

    function createFork(string calldata, uint256) external returns (uint256);
    function createFork(string calldata, bytes32) external returns (uint256);
    function createSelectFork(string calldata, uint256) external returns (uint256);
    function createSelectFork(string calldata, bytes32) external returns (uint256);
    function selectFork(uint256) external;
    function activeFork() external view returns (uint256);
    function rollFork(uint256) external;
    function rollFork(bytes32) external;
    function rollFork(uint256, uint256) external;
    function rollFork(uint256, bytes32) external;
    function transact(bytes32) external;
    function transact(uint256, bytes32) external;
    function rpc(string calldata, string calldata) external returns (bytes memory);
    function rpc(string calldata, string calldata, string calldata) external returns (bytes memory);
    function rpcJson(string calldata, string calldata) external returns (string memory);
    function rpcJson(string calldata, string calldata, string calldata) external returns (string memory);
    function eth_getLogs(uint256, uint256, address, bytes32[] calldata) external view returns (EthGetLogs[] memory);
    function getRawBlockHeader(uint256) external view returns (bytes memory);
    function makePersistent(address) external;
    function isPersistent(address) external view returns (bool);
    function envBytes32(string calldata) external view returns (bytes32);
    function envAddress(string calldata) external view returns (address);
    function toString(uint256) external pure returns (string memory);
    function toString(bytes32) external pure returns (string memory);
    function getNonce(address) external view returns (uint64);
    function getBlockNumber() external view returns (uint256);
    function getBlockTimestamp() external view returns (uint256);
    function load(address, bytes32) external view returns (bytes32);
    function etch(address, bytes calldata) external;
    function mockCall(address, bytes calldata, bytes calldata) external;
    function clearMockedCalls() external;
    function recordLogs() external;
    function getRecordedLogs() external returns (Log[] memory);
    function snapshotState() external returns (uint256);
    function revertToState(uint256) external returns (bool);
    function warp(uint256) external;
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

function hashOf(uint256 index) view returns (bytes32) {
    return vm.envBytes32(string.concat("TX", vm.toString(index)));
}

function same(bytes memory a, bytes memory b) pure returns (bool) {
    return keccak256(a) == keccak256(b);
}

contract Counter {
    uint256 public count = 1;

    function add() external {
        count++;
    }
}

contract Rolling {
    Counter earlier;
    Counter persistent;

    function setUp() external {
        vm.createSelectFork("node", 3);
        (earlier, persistent) = (new Counter(), new Counter());
        vm.makePersistent(address(persistent));
    }

    function testARollReplacesStateAndBlock(bool) external {
        uint256 time = vm.getBlockTimestamp();
        write(3, 9);
        vm.warp(1);
        vm.rollFork(5);
        require(read(1) == 71 && read(3) == 0 && vm.getBlockNumber() == 5 && vm.activeFork() == 0);
        write(3, 9);
        vm.rollFork(3);
        require(read(1) == 70 && read(3) == 0 && vm.getBlockTimestamp() == time);
    }

    function testWhichContractsSurvive(bool) external {
        Counter fresh = new Counter();
        for (uint256 number = 4; number <= 5; number++) {
            fresh.add();
            persistent.add();
            vm.rollFork(number);
        }
        require(fresh.count() == 3 && persistent.count() == 3 && address(earlier).code.length == 0);
    }

    function testAnotherForkRolls(bool) external {
        uint256 other = vm.createFork("node", 4);
        vm.rollFork(other, 6);
        require(vm.getBlockNumber() == 3 && read(2) == 0);
        vm.selectFork(other);
        require(vm.getBlockNumber() == 6 && read(2) == 2);
    }

    function testASnapshotUndoesARoll(bool) external {
        write(3, 9);
        uint256 snapshot = vm.snapshotState();
        vm.rollFork(5);
        vm.revertToState(snapshot);
        require(read(1) == 70 && read(3) == 9 && vm.getBlockNumber() == 3);
    }

    function testWhatIsMissingReverts(bool) external {
        try vm.rollFork(7, 5) { revert("fork"); } catch {}
        try vm.rollFork(999) { revert("block"); } catch {}
        try vm.getRawBlockHeader(999) { revert("header"); } catch {}
        require(read(1) == 70);
    }
}

contract Transactions {
    function testAForkAtATransactionHasTheEarlierOnes(bool) external {
        vm.createSelectFork("node", hashOf(0));
        require(read(2) == 0 && vm.getBlockNumber() == 6);
        uint256 later = vm.createFork("node", hashOf(4));
        require(read(2) == 0);
        vm.selectFork(later);
        require(read(2) == 1 && vm.getBlockNumber() == 6 && vm.getNonce(vm.envAddress("SENDER")) == 4);
        require(same(vm.envAddress("AUTHORITY").code, abi.encodePacked(hex"ef0100", STORE)));
        vm.rollFork(hashOf(5));
        require(read(2) == 2 && USER.balance == 1000);
    }

    function testTheWholeBlockGivesTheNodesBalances(bool) external {
        address sender = vm.envAddress("SENDER");
        vm.createSelectFork("node", 6);
        (uint256 left, uint256 tips) = (sender.balance, block.coinbase.balance);
        vm.createSelectFork("node", hashOf(5));
        vm.transact(hashOf(5));
        require(sender.balance == left && block.coinbase.balance == tips && USER.balance == 1005);
        vm.createSelectFork("node", 5);
        for (uint256 i; i < 6; i++) vm.transact(hashOf(i));
        require(sender.balance == left && read(2) == 2 && vm.getBlockNumber() == 5);
    }

    function testTransactOnAnotherFork(bool) external {
        vm.createSelectFork("node", 5);
        uint256 other = vm.createFork("node", 4);
        vm.transact(other, hashOf(0));
        vm.selectFork(other);
        require(read(2) == 1);
        vm.selectFork(0);
        require(read(2) == 0);
    }

    function testOnlyTransactIsObserved(bool) external {
        vm.recordLogs();
        vm.mockCall(STORE, "", abi.encode(5));
        vm.createSelectFork("node", hashOf(2));
        require(vm.getRecordedLogs().length == 0 && read(2) == 5 && vm.load(STORE, bytes32(uint256(2))) != 0);
        vm.clearMockedCalls();
        vm.rollFork(hashOf(1));
        vm.transact(hashOf(1));
        Vm.Log[] memory logs = vm.getRecordedLogs();
        require(logs.length == 1 && logs[0].emitter == vm.envAddress("EMITTER"));
    }
}

contract Requests {
    function setUp() external {
        vm.createSelectFork("node", 5);
    }

    function testResultsAreEncodedByTheirShape(bool) external {
        require(same(vm.rpc("eth_chainId", "[]"), hex"1092"));
        require(same(vm.rpc("node", "eth_getCode", '["0x00000000000000000000000000000000000a11ce", "0x5"]'), STORE.code));
        require(same(vm.rpc("eth_coinbase", "[]"), abi.encodePacked(block.coinbase)));
        require(!abi.decode(vm.rpc("eth_syncing", "[]"), (bool)));
        require(abi.decode(vm.rpc("eth_accounts", "[]"), (address[]))[0] == vm.envAddress("SENDER"));
        try vm.rpc("eth_nothing", "[]") { revert("method"); } catch {}
        try vm.rpc("eth_chainId", "[") { revert("params"); } catch {}
    }

    function testLogs(bool) external view {
        bytes32[] memory topics = new bytes32[](1);
        address emitter = vm.envAddress("EMITTER");
        require(vm.eth_getLogs(0, 6, emitter, topics).length == 0);
        topics[0] = bytes32(uint256(7));
        require(vm.eth_getLogs(0, 5, emitter, topics).length == 0);
        Vm.EthGetLogs memory log = vm.eth_getLogs(6, 6, emitter, topics)[0];
        require(log.emitter == emitter && log.topics[0] == topics[0] && same(log.data, abi.encode(9)));
        require(log.blockNumber == 6 && log.transactionHash == hashOf(1) && log.transactionIndex == 1);
        require(log.blockHash == keccak256(vm.getRawBlockHeader(6)) && log.logIndex == 0 && !log.removed);
    }

    function testAHeaderHashesToItsBlock(bool) external view {
        require(keccak256(vm.getRawBlockHeader(4)) == blockhash(4));
    }
}

contract Warper {
    function warp() external {
        vm.warp(1);
    }
}

contract OwnRules {
    // As in forge 1.8.
    function testJson(bool) external {
        require(same(bytes(vm.rpcJson("node", "eth_chainId", "[]")), '"0x1092"'));
        try vm.rpcJson("eth_syncing", "[]") { revert("no fork"); } catch {}
        vm.createSelectFork("node", 5);
        require(same(bytes(vm.rpcJson("eth_syncing", "[]")), "false"));
    }

    // As in forge 1.8.
    function testASetterOfTheNodeIsSeen(bytes32 word) external {
        vm.createSelectFork("node", 6);
        string memory account = '["0x000000000000000000000000000000000000cafe", "';
        vm.rpc("anvil_setStorageAt", string.concat(account, '0x1", "', vm.toString(word), '"]'));
        vm.rpc("anvil_setCode", string.concat(account, vm.toString(keccak256(abi.encode(word))), '"]'));
        require(vm.load(address(0xcafe), bytes32(uint256(1))) == word);
        require(same(address(0xcafe).code, abi.encode(keccak256(abi.encode(word)))));
    }

    function testAReplayedContractMayNotCheat(bool) external {
        vm.createSelectFork("node", hashOf(2));
        address emitter = vm.envAddress("EMITTER");
        vm.etch(emitter, type(Warper).runtimeCode);
        try Warper(emitter).warp() { revert("permitted"); } catch {}
    }

    function rollAndRevert() external {
        vm.rollFork(0, hashOf(4));
        revert();
    }

    function testARevertedFrameLeavesTheWholeFork(bool) external {
        vm.createSelectFork("node", 3);
        try this.rollAndRevert() {} catch {}
        require(vm.getBlockNumber() == 6 && read(2) == 1);
    }
}

contract Roller {
    uint256 public expected;

    function toBlock(bool late) external {
        vm.rollFork(late ? 6 : 5);
        expected = late ? 2 : 0;
    }

    function toTransaction() external {
        vm.rollFork(hashOf(1));
        expected = 1;
    }

    function store(uint256 value) external {
        write(2, expected = value);
    }
}

contract OwnRollingSequences {
    Roller roller;

    function setUp() external {
        vm.createSelectFork("node", 5);
        roller = new Roller();
    }

    function invariant_aRollLastsForTheSequence() external view {
        require(read(2) == roller.expected());
    }
}
