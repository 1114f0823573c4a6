// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Suite.sol";

interface BlockVm {
    function setBlockhash(uint256, bytes32) external;
    function blobhashes(bytes32[] calldata) external;
    function getBlobhashes() external returns (bytes32[] memory);
    function blobBaseFee(uint256) external;
    function getBlobBaseFee() external returns (uint256);
    function cool(address) external;
    function coolSlot(address, bytes32) external;
    function warmSlot(address, bytes32) external;
    function cloneAccount(address, address) external;
    function loadAllocs(string calldata) external;
    function dumpState(string calldata) external;
    function readFile(string calldata) external returns (string memory);
}

BlockVm constant blocks = BlockVm(address(vm));

/// Its calls are static, so that a stale cached answer would show.
contract BlockReader {
    function hashOf(uint256 number) external view returns (bytes32) {
        return blockhash(number);
    }

    function blob(uint256 index) external view returns (bytes32) {
        return blobhash(index);
    }

    function blobFee() external view returns (uint256) {
        return block.blobbasefee;
    }
}

contract HashesAndBlobs is Suite {
    BlockReader reader = new BlockReader();

    function test_block_hash() external {
        vm.roll(300);
        assert(reader.hashOf(299) == keccak256("299"));
        uint256 before = vm.snapshotState();
        blocks.setBlockhash(299, "new");
        blocks.setBlockhash(1, "old");
        assert(reader.hashOf(299) == "new" && reader.hashOf(1) == 0);
        assert(refused(abi.encodeCall(blocks.setBlockhash, (301, "late"))));
        vm.revertToState(before);
        assert(reader.hashOf(299) == keccak256("299"));
    }

    function test_blob_hashes() external {
        bytes32[] memory hashes = new bytes32[](2);
        hashes[1] = "second";
        assert(reader.blob(1) == 0 && blocks.getBlobhashes().length == 0);
        blocks.blobhashes(hashes);
        assert(reader.blob(1) == "second" && reader.blob(2) == 0 && blocks.getBlobhashes()[1] == "second");
    }

    function test_blob_fee_follows_from_the_excess() external {
        assert(reader.blobFee() == 1 && blocks.getBlobBaseFee() == 0);
        blocks.blobBaseFee(50_077_160);
        assert(reader.blobFee() == 22_026 && blocks.getBlobBaseFee() == 50_077_160);
    }
}

contract Warmth is Suite {
    function isCold() private view returns (bool) {
        Target it = target;
        assert(address(it).code.length > 0);
        uint256 gas = gasleft();
        it.value();
        return gas - gasleft() > 2100;
    }

    function test_cool() external {
        assert(isCold() && !isCold());
        blocks.cool(address(other));
        blocks.coolSlot(address(target), bytes32(uint256(1)));
        assert(!isCold());
        blocks.cool(address(target));
        assert(isCold() && !isCold());
        blocks.coolSlot(address(target), 0);
        assert(isCold() && !isCold());
    }

    function test_warm_only_undoes_cooling() external {
        blocks.warmSlot(address(target), 0);
        assert(isCold());
        blocks.cool(address(target));
        blocks.warmSlot(address(target), 0);
        assert(!isCold());
    }
}

contract WholeAccounts is Suite {
    function setUp() external {
        other.set(9);
    }

    function test_clone() external {
        vm.deal(address(target), 4);
        target.set(3);
        blocks.cloneAccount(address(target), ALICE);
        assert(Target(ALICE).value() == 3 && ALICE.balance == 4 && vm.getNonce(ALICE) == 1);
    }

    function test_clone_has_the_slots_that_the_transaction_accessed() external {
        blocks.cloneAccount(address(other), ALICE);
        other.value();
        blocks.cloneAccount(address(other), BOB);
        assert(Target(ALICE).value() == 0 && Target(BOB).value() == 9);
    }

    function test_load() external {
        vm.etch(BOB, hex"ff");
        vm.setNonce(BOB, 5);
        blocks.loadAllocs("data/allocs.json");
        assert(ALICE.balance == 32 && vm.getNonce(ALICE) == 3 && ALICE.code.length == 2);
        assert(vm.load(ALICE, bytes32(uint256(1))) == bytes32(uint256(0xbeef)));
        assert(BOB.code.length == 1 && vm.getNonce(BOB) == 0);
        assert(refused(abi.encodeCall(blocks.loadAllocs, "data/greeting.txt")));
    }

    function test_dump() external {
        vm.deal(ALICE, 255);
        vm.etch(ALICE, hex"00");
        vm.store(ALICE, 0, bytes32(uint256(2)));
        assert(BOB.balance == 0);
        blocks.dumpState("data/dump.json");
        string memory zeros = "0x000000000000000000000000000000000000000000000000000000000000000";
        string memory expected = string.concat(
            '{"0x00000000000000000000000000000000000a11ce":{"nonce":"0x0","balance":"0xff","code":"0x00","storage":{"',
            zeros,
            '0":"',
            zeros,
            '2"}}}'
        );
        assert(same(blocks.readFile("data/dump.json"), expected));
    }
}

/// What forge 1.8 does otherwise.
contract OlderForge is Suite {
    function setUp() external {
        blocks.blobhashes(new bytes32[](3));
    }

    function test_blob_hashes_end_with_their_transaction() external {
        assert(blocks.getBlobhashes().length == 0);
    }

    function test_snapshot_leaves_the_transaction_alone() external {
        uint256 before = vm.snapshotState();
        vm.txGasPrice(5);
        blocks.blobhashes(new bytes32[](1));
        vm.revertToState(before);
        assert(tx.gasprice == 5 && blocks.getBlobhashes().length == 1);
    }

    function test_load_refuses_precompiles() external {
        assert(refused(abi.encodeWithSignature("load(address,bytes32)", address(1), 0)));
    }
}
