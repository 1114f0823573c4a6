// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

interface Vm {
    function addr(uint256) external returns (address);
    function envUint(string calldata) external returns (uint256);
    function sign(uint256, bytes32) external returns (uint8, bytes32, bytes32);
}

interface IERC1271 {
    function isValidSignature(bytes32, bytes calldata) external view returns (bytes4);
}

Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);

function recover(bytes32 digest, uint8 v, bytes32 r, bytes32 s) pure returns (address signer) {
    require(uint256(s) <= 0x7FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF5D576E7357A4501DDFE92F46681B20A0, "high s");
    require(v == 27 || v == 28, "bad v");
    signer = ecrecover(digest, v, r, s);
    require(signer != address(0));
}

function recover65(bytes32 digest, bytes memory data, uint256 start) pure returns (address) {
    bytes32 r;
    bytes32 s;
    assembly {
        r := mload(add(add(data, start), 32))
        s := mload(add(add(data, start), 64))
    }
    return recover(digest, uint8(data[start + 64]), r, s);
}

function recoverCompact(bytes32 digest, bytes32 r, bytes32 vs) pure returns (address) {
    return recover(digest, uint8(27 + (uint256(vs) >> 255)), r, (vs << 1) >> 1);
}

/// Each function fails for a valid signature of an amount above 1000.
contract Packings {
    struct Signature { bytes32 s; uint8 v; bytes32 r; }
    struct Order { address owner; uint256 amount; bytes signature; }

    uint256 nonce;

    function digest(address owner, uint256 amount) private returns (bytes32) {
        return keccak256(abi.encode(owner, amount, nonce++));
    }

    function check(address signer, address owner, uint256 amount) private pure {
        require(signer == owner);
        assert(amount <= 1000);
    }

    function vrs(address owner, uint256 amount, uint8 v, bytes32 r, bytes32 s) external {
        check(recover(digest(owner, amount), v, r, s), owner, amount);
    }

    function first(bytes32 r, bytes32 s, uint8 v, address owner, uint256 amount) external {
        check(recover(digest(owner, amount), v, r, s), owner, amount);
    }

    function numbers(address owner, uint256 amount, uint8 parity, uint256 r, uint256 s) external {
        check(recover(digest(owner, amount), parity + 27, bytes32(r), bytes32(s)), owner, amount);
    }

    function inStruct(address owner, uint256 amount, Signature calldata it) external {
        check(recover(digest(owner, amount), it.v, it.r, it.s), owner, amount);
    }

    function compact(address owner, uint256 amount, bytes32 r, bytes32 vs) external {
        check(recoverCompact(digest(owner, amount), r, vs), owner, amount);
    }

    function compactBytes(address owner, uint256 amount, bytes calldata data) external {
        require(data.length == 64);
        check(recoverCompact(digest(owner, amount), bytes32(data), bytes32(data[32:])), owner, amount);
    }

    function bySender(uint256 amount, bytes memory data) external {
        require(data.length == 65);
        check(recover65(digest(msg.sender, amount), data, 0), msg.sender, amount);
    }

    function afterOwner(uint256 amount, bytes calldata data) external {
        require(data.length == 85);
        address owner = address(bytes20(data));
        check(recover65(digest(owner, amount), data, 20), owner, amount);
    }

    function encoded(uint256 amount, bytes calldata data) external {
        (address owner, uint8 v, bytes32 r, bytes32 s) = abi.decode(data, (address, uint8, bytes32, bytes32));
        check(recover(digest(owner, amount), v, r, s), owner, amount);
    }

    function batch(Order[] memory orders) external {
        require(orders.length >= 3);
        for (uint256 i = 0; i < orders.length; i++) {
            Order memory it = orders[i];
            require(it.signature.length == 65);
            check(recover65(digest(it.owner, it.amount), it.signature, 0), it.owner, i == 2 ? it.amount : 0);
        }
    }

    function guarded(address owner, uint256 amount, uint256 code, uint256 echo, bytes memory data) external {
        require(code == 0x5eed1234abcd && echo == code * 3 + amount % 2);
        require(data.length == 65);
        check(recover65(digest(owner, amount), data, 0), owner, amount);
    }

    function byContract(address owner, uint256 amount, bytes memory data) external {
        require(data.length == 65 && owner.code.length > 0);
        require(IERC1271(owner).isValidSignature(digest(owner, amount), data) == 0x1626ba7e);
        assert(amount <= 1000);
    }
}

/// The set-up makes known the keys 1, 2 and 3. The tests let the first two send.
contract Keys {
    mapping(address => bool) isOwner;
    address oracle = vm.addr(3);

    constructor() {
        isOwner[vm.addr(1)] = true;
        (uint8 v, bytes32 r, bytes32 s) = vm.sign(2, 0);
        isOwner[ecrecover(0, v, r, s)] = true;
    }

    function twoOwners(uint256 amount, bytes memory data) external view {
        require(data.length == 130);
        (address a, address b) = (recover65(bytes32(amount), data, 0), recover65(bytes32(amount), data, 65));
        require(a < b && isOwner[a] && isOwner[b]);
        assert(amount <= 1000);
    }

    function byOracle(bytes32 digest, uint8 v, bytes32 r, bytes32 s) external view {
        assert(ecrecover(digest, v, r, s) != oracle);
    }

    /// It fails only for a signature that is not valid.
    function byNobody(bytes32 digest, uint8 v, bytes32 r, bytes32 s) external pure {
        require(v == 27 && uint256(r) > 2 ** 200 && uint256(s) > 2 ** 200);
        assert(ecrecover(digest, v, r, s) != address(0));
    }
}

contract FromEnvironment {
    address owner = vm.addr(vm.envUint("PRIVATE_KEY"));

    function approve(uint256 amount, uint8 v, bytes32 r, bytes32 s) external view {
        assert(ecrecover(keccak256(abi.encode(amount)), v, r, s) != owner);
    }
}

/// Each signature depends on the calls before it.
contract Nonces {
    mapping(address => uint256) nonces;
    uint256 total;

    function add(address owner, uint256 amount, uint8 v, bytes32 r, bytes32 s) external {
        require(amount <= 100 && recover(keccak256(abi.encode(owner, amount, nonces[owner]++)), v, r, s) == owner);
        total += amount;
    }

    function property_small() external view returns (bool) { return total <= 250; }
}
