// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

contract Case {
    struct Market {
        address token;
        uint24 fee;
        int24 spacing;
    }

    struct Receiver {
        uint256 account;
        uint160 rate;
    }

    struct Position {
        uint256 shares;
        uint256 debt;
    }

    mapping(bytes32 => mapping(address => Position)) private positions;
    mapping(bytes32 => uint256) private due;
    mapping(address => bytes32) private commitments;
    mapping(bytes32 => bool) private sealedNotes;
    mapping(bytes32 => bool) private loans;
    bytes32 private receiversHash;
    bytes32 private immutable lock;

    constructor() {
        uint256 seed = uint256(keccak256(abi.encode(address(this))));
        Market memory market = Market(address(uint160(seed)), uint24(seed >> 160), -int24(uint24(seed >> 240)));
        positions[keccak256(abi.encode(market))][address(0x30000)].debt = 1;

        Receiver[] memory receivers = new Receiver[](5);
        for (uint256 i; i < 5; i++) receivers[i] = Receiver(seed >> i, uint160(seed >> 8 * i));
        receiversHash = keccak256(abi.encode(receivers));

        lock = sha256(abi.encodePacked(uint48(seed >> 7), "/", bytes11(bytes32(seed << 9))));
    }

    /// A struct whose hash is an id, and the sender as a second key.
    function liquidate(Market calldata market) external view {
        assert(positions[keccak256(abi.encode(market))][msg.sender].debt == 0);
    }

    /// A list that must have the stored hash.
    function squeeze(Receiver[] calldata receivers) external view {
        assert(keccak256(abi.encode(receivers)) != receiversHash);
    }

    /// A packed encoding, SHA-256 and an immutable.
    function unlock(bytes calldata word, uint48 pin) external view {
        assert(sha256(abi.encodePacked(pin, "/", word)) != lock);
    }

    function schedule(address[] calldata targets, bytes[] calldata payloads, string calldata text, uint256 delay) external {
        require(delay >= 1 days && targets.length >= 2 && payloads.length == targets.length && bytes(text).length >= 3);
        due[keccak256(abi.encode(targets, payloads, keccak256(bytes(text))))] = block.timestamp + delay;
    }

    /// Repeats `schedule`'s arguments in another order, after a wait, with the hash of one of them.
    function execute(bytes32 textHash, uint256, bytes[] calldata payloads, address[] calldata targets) external view {
        uint256 time = due[keccak256(abi.encode(targets, payloads, textHash))];
        assert(time == 0 || block.timestamp < time);
    }

    function commit(bytes32 commitment) external {
        commitments[msg.sender] = commitment;
    }

    /// Only a change to the earlier call can pass this.
    function reveal(uint256 bid, bytes32 salt) external view {
        require(commitments[msg.sender] == keccak256(abi.encodePacked(bid, salt, msg.sender)));
        assert(bid != 0x5eed0ddba11 || salt == 0);
    }

    /// The guard behind the lookup tests an argument that `lend` must have had too.
    function reclaim(address borrower, uint256 term) external view {
        require(loans[keccak256(abi.encode(term, borrower))]);
        assert(term != uint256(receiversHash) >> 8);
    }

    function lend(uint256 term, address borrower) external {
        loans[keccak256(abi.encode(term, borrower))] = true;
    }

    function seal(bytes32 note) external {
        sealedNotes[note] = true;
    }

    function unseal(string calldata text) external view {
        require(bytes(text).length > 1);
        assert(!sealedNotes[keccak256(abi.encode(text, msg.sender))]);
    }
}
