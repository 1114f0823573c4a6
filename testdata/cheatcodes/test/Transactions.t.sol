// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Suite.sol";

struct Delegation {
    uint8 v;
    bytes32 r;
    bytes32 s;
    uint64 nonce;
    address implementation;
}

interface TransactionVm {
    function broadcast(address) external;
    function broadcast(uint256) external;
    function startBroadcast() external;
    function startBroadcast(address) external;
    function startBroadcast(uint256) external;
    function stopBroadcast() external;
    function signDelegation(address, uint256) external returns (Delegation memory);
    function signDelegation(address, uint256, uint64) external returns (Delegation memory);
    function signDelegation(address, uint256, bool) external returns (Delegation memory);
    function signAndAttachDelegation(address, uint256) external returns (Delegation memory);
    function attachDelegation(Delegation calldata) external;
    function attachDelegation(Delegation calldata, bool) external;
    function attachBlob(bytes calldata) external;
    function broadcastRawTransaction(bytes calldata) external;
    function executeTransaction(bytes calldata) external returns (bytes memory);
    function deployCode(string calldata, bytes32) external returns (address);
    function sign(uint256, bytes32) external returns (uint8, bytes32, bytes32);
}

TransactionVm constant txs = TransactionVm(address(vm));
address constant FACTORY = 0x4e59b44847b379578588920cA78FbF26c0B4956C;
uint256 constant KEY = 0xA11CE;

contract Deployed {
    address public creator = msg.sender;
    address public origin = tx.origin;

    constructor() payable {}
}

contract Failing {
    constructor() {
        revert Refused(1);
    }
}

contract DeployScript {
    function run() external returns (Deployed plain, Deployed salted) {
        txs.startBroadcast(KEY);
        plain = new Deployed();
        salted = new Deployed{salt: "salt", value: 2}();
        txs.stopBroadcast();
    }
}

abstract contract SignerSuite is Suite {
    address internal signer = vm.addr(KEY);

    /// Whether a cheatcode reverts with this text.
    function says(bytes memory data, string memory text) internal returns (bool) {
        (bool ok, bytes memory output) = address(vm).call(data);
        return !ok && keccak256(output) == keccak256(abi.encodeWithSignature("CheatcodeError(string)", text));
    }
}

contract Broadcasts is SignerSuite {
    function test_single() external {
        txs.broadcast(ALICE);
        (uint8 mode, address caller, address origin) = vm.readCallers();
        assert(mode == 1 && caller == ALICE && origin == ALICE);
        target.put(BOB, 1);
        assert(vm.getNonce(ALICE) == 1 && sender() == address(this) && tx.origin == msg.sender);
    }

    function test_only_transactions_use_nonces() external {
        txs.startBroadcast(ALICE);
        vm.stopPrank();
        (uint8 mode,,) = vm.readCallers();
        (address caller, address origin) = target.callers();
        assert(mode == 2 && caller == ALICE && origin == ALICE && vm.getNonce(ALICE) == 0);
        (bool ok,) = address(target).call(abi.encodeCall(Target.refuse, 1));
        assert(!ok && vm.getNonce(ALICE) == 1);
        assert(address(new Deployed()) == vm.computeCreateAddress(ALICE, 1) && vm.getNonce(ALICE) == 2);
        txs.stopBroadcast();
        assert(sender() == address(this));
    }

    function test_script() external {
        vm.deal(signer, 5);
        (Deployed plain, Deployed salted) = new DeployScript().run();
        assert(address(plain) == vm.computeCreateAddress(signer, 0) && plain.creator() == signer);
        assert(address(salted) == vm.computeCreate2Address("salt", keccak256(type(Deployed).creationCode), FACTORY));
        assert(salted.creator() == FACTORY && salted.origin() == signer && address(salted).balance == 2);
        assert(signer.balance == 3 && vm.getNonce(signer) == 2);
    }

    function test_factory_hides_the_reason() external {
        txs.broadcast(ALICE);
        try new Failing{salt: 0}() {
            assert(false);
        } catch (bytes memory reason) {
            assert(reason.length == 0 && vm.getNonce(ALICE) == 1);
        }
        vm.etch(FACTORY, "");
        txs.broadcast(ALICE);
        try new Deployed{salt: 0}() {
            assert(false);
        } catch {}
    }

    function test_deployCode_skips_the_factory() external {
        txs.startBroadcast(ALICE);
        Deployed salted = Deployed(txs.deployCode("Transactions.t.sol:Deployed", bytes32(0)));
        assert(salted.creator() == ALICE && vm.getNonce(ALICE) == 1);
    }

    function test_default_signer() external {
        txs.startBroadcast();
        assert(sender() == msg.sender);
        assert(address(new Deployed()) == vm.computeCreateAddress(msg.sender, 2));
        txs.stopBroadcast();
        txs.startBroadcast(KEY);
        txs.stopBroadcast();
        txs.startBroadcast();
        assert(sender() == signer);
    }

    function test_conflicts() external {
        bytes memory start = abi.encodeWithSignature("broadcast()");
        assert(says(abi.encodeCall(txs.stopBroadcast, ()), "vm.stopBroadcast: no broadcast in progress to stop"));
        vm.startPrank(BOB);
        assert(says(start, "vm.broadcast: you have an active prank; broadcasting and pranks are not compatible"));
        vm.stopPrank();
        txs.broadcast(ALICE);
        assert(says(start, "vm.broadcast: a broadcast is active already"));
        assert(refused(abi.encodeWithSignature("prank(address)", BOB)));
        (bool ok,) = address(target).staticcall(abi.encodeCall(target.value, ()));
        assert(!ok && sender() == address(this));
    }
}

contract Delegations is SignerSuite {
    function test_account_runs_the_code() external {
        Delegation memory signed = txs.signDelegation(address(target), KEY);
        assert(signer.code.length == 0 && signed.nonce == 0 && signed.v < 2);
        txs.attachDelegation(signed);
        assert(keccak256(signer.code) == keccak256(abi.encodePacked(hex"ef0100", target)));
        Target(signer).set(7);
        assert(Target(signer).value() == 7 && target.value() == 0);
        assert(txs.signAndAttachDelegation(address(0), KEY).nonce == 1 && signer.code.length == 0);
    }

    function test_any_chain() external {
        Delegation memory signed = txs.signDelegation(address(target), KEY, true);
        txs.attachDelegation(signed);
        assert(signer.code.length == 0);
        txs.attachDelegation(signed, true);
        assert(signer.code.length == 23);
    }

    function test_nonces() external {
        Delegation memory early = txs.signDelegation(address(target), KEY, uint64(0));
        txs.startBroadcast(KEY);
        assert(refused(abi.encodeWithSignature("attachDelegation((uint8,bytes32,bytes32,uint64,address))", early)));
        assert(txs.signAndAttachDelegation(address(target), KEY).nonce == 1);
        Target(signer).set(1);
        assert(vm.getNonce(signer) == 2 && txs.signDelegation(address(target), KEY).nonce == 3);
    }

    function test_not_with_a_blob() external {
        txs.attachBlob("blob");
        txs.signAndAttachDelegation(address(target), KEY);
        txs.startBroadcast(ALICE);
        (bool first,) = address(target).call(abi.encodeCall(Target.set, 1));
        (bool second,) = address(target).call(abi.encodeCall(Target.set, 1));
        assert(!first && second);
    }
}

contract Witness {
    uint256 transient flag;
    uint256 public stored;

    function raise() external {
        flag = 1;
    }

    function store(uint256 x) external {
        stored = x;
    }

    function look() external payable returns (address, uint256, uint256, bytes32) {
        return (tx.origin, tx.gasprice, flag++, blobhash(0));
    }
}

contract SignedTransactions is SignerSuite {
    Witness witness = new Witness();
    bytes constant NO_LIST = hex"c0";
    bytes32 constant BLOB = bytes32(uint256(1 << 248) + 5);

    function setUp() external {
        vm.deal(signer, 1 ether);
        vm.fee(7);
        vm.coinbase(BOB);
    }

    function test_legacy_pays_its_fee() external {
        txs.broadcastRawTransaction(legacy(9, abi.encodePacked(ALICE), "", block.chainid));
        assert(ALICE.balance == 3 && signer.balance == 1 ether - 3 - 21_000 * 10);
        assert(BOB.balance == 21_000 * 3 && vm.getNonce(signer) == 1 && tx.origin == msg.sender);
    }

    function test_revert_is_included() external {
        txs.broadcastRawTransaction(legacy(0, abi.encodePacked(target), hex"ff", 0));
        assert(address(target).balance == 0 && vm.getNonce(signer) == 1 && BOB.balance > 21_000 * 3);
    }

    function test_gas_is_that_of_a_new_transaction() external {
        witness.store(1);
        bytes memory slots = list(list(bytes.concat(item(abi.encodePacked(other)), list(item(abi.encode(1))))));
        txs.broadcastRawTransaction(typed(1, number(10), address(witness), abi.encodeCall(Witness.store, 2), slots));
        // The base, the calldata, the list and a cold slot that was not zero; the code takes the rest.
        uint256 known = 21_000 + 204 + 4300 + 5000;
        assert(witness.stored() == 2 && BOB.balance / 3 > known && BOB.balance / 3 < known + 1000);
    }

    function test_executed_is_free_and_apart() external {
        witness.raise();
        vm.prank(ALICE);
        bytes memory output = txs.executeTransaction(typed(2, fees(), address(witness), look(), NO_LIST));
        assert(keccak256(output) == keccak256(abi.encode(signer, 0, 0, 0)));
        assert(signer.balance == 1 ether && sender() == ALICE && block.basefee == 7);
        (,, uint256 flag,) = witness.look();
        assert(flag == 1);
    }

    function test_blob() external {
        bytes memory tail = bytes.concat(NO_LIST, number(1), list(item(abi.encode(BLOB))));
        bytes memory output = txs.executeTransaction(typed(3, fees(), address(witness), look(), tail));
        assert(keccak256(output) == keccak256(abi.encode(signer, 0, 0, BLOB)) && blobhash(0) == 0);
        assert(signer.balance == 1 ether - 131_072);
    }

    function test_delegation() external {
        Delegation memory it = txs.signDelegation(address(target), KEY, uint64(1));
        bytes memory unsigned = bytes.concat(number(block.chainid), item(abi.encodePacked(target)), number(1));
        bytes memory tail = bytes.concat(NO_LIST, list(list(bytes.concat(unsigned, signature(it.v, it.r, it.s)))));
        txs.executeTransaction(typed(4, fees(), signer, abi.encodeCall(Target.set, 4), tail));
        assert(Target(signer).value() == 4 && vm.getNonce(signer) == 2);
    }

    function test_creation() external {
        bytes memory code = txs.executeTransaction(legacy(0, "", hex"60015ff3", 0));
        address created = vm.computeCreateAddress(signer, 0);
        assert(code.length == 1 && created.code.length == 1 && created.balance == 3 && vm.getNonce(signer) == 1);
    }

    function test_refusals() external {
        bytes memory to = abi.encodePacked(ALICE);
        assert(
            says(
                abi.encodeCall(txs.broadcastRawTransaction, legacy(0, to, "", 5)),
                "vm.broadcastRawTransaction: transaction validation error: invalid chain ID"
            )
        );
        assert(refused(abi.encodeCall(txs.executeTransaction, legacy(1, to, "", 0))));
        assert(refused(abi.encodeCall(txs.executeTransaction, hex"02c0")));
        vm.fee(11);
        assert(refused(abi.encodeCall(txs.broadcastRawTransaction, legacy(0, to, "", 0))));
        vm.deal(signer, 2);
        assert(refused(abi.encodeCall(txs.executeTransaction, legacy(0, to, "", 0))));
        assert(vm.getNonce(signer) == 0 && signer.balance == 2);
    }

    function look() private pure returns (bytes memory) {
        return abi.encodeCall(Witness.look, ());
    }

    function fees() private pure returns (bytes memory) {
        return bytes.concat(number(1), number(10));
    }

    /// Sends 3 wei at a gas price of 10. With a `chain` of zero, it is valid on any chain.
    function legacy(uint256 nonce, bytes memory to, bytes memory data, uint256 chain) private returns (bytes memory) {
        data = bytes.concat(number(nonce), number(10), number(200_000), item(to), number(3), item(data));
        bytes memory suffix = chain == 0 ? bytes("") : bytes.concat(number(chain), hex"8080");
        (uint8 v, bytes32 r, bytes32 s) = txs.sign(KEY, keccak256(list(bytes.concat(data, suffix))));
        return list(bytes.concat(data, signature(chain == 0 ? v : 2 * chain + 8 + v, r, s)));
    }

    function typed(uint8 kind, bytes memory prices, address to, bytes memory data, bytes memory tail)
        private
        returns (bytes memory)
    {
        prices = bytes.concat(number(block.chainid), number(0), prices, number(200_000));
        data = bytes.concat(prices, item(abi.encodePacked(to)), number(0), item(data), tail);
        (uint8 v, bytes32 r, bytes32 s) = txs.sign(KEY, keccak256(abi.encodePacked(kind, list(data))));
        return abi.encodePacked(kind, list(bytes.concat(data, signature(v - 27, r, s))));
    }

    function signature(uint256 v, bytes32 r, bytes32 s) private pure returns (bytes memory) {
        return bytes.concat(number(v), number(uint256(r)), number(uint256(s)));
    }

    function number(uint256 x) private pure returns (bytes memory digits) {
        for (; x != 0; x >>= 8) digits = abi.encodePacked(uint8(x), digits);
        return item(digits);
    }

    function item(bytes memory data) private pure returns (bytes memory) {
        return data.length == 1 && data[0] < 0x80 ? data : prefixed(0x80, data);
    }

    function list(bytes memory items) private pure returns (bytes memory) {
        return prefixed(0xc0, items);
    }

    function prefixed(uint8 base, bytes memory data) private pure returns (bytes memory) {
        require(data.length < 256);
        uint8 length = uint8(data.length);
        return length < 56 ? abi.encodePacked(base + length, data) : abi.encodePacked(base + 56, length, data);
    }
}
