// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Base.sol";

uint256 constant ORDER = 0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141;
uint256 constant PRIME = 2 ** 256 - 2 ** 32 - 977;

contract Numbers is Base {
    /// RFC 6979, A.2.5, whose `s` is in the upper half.
    function test_p256(bool) external {
        uint256 key = 0xC9AFA9D845BA75166B5C215767B1D6934E50C3DB36E89B127B8A622B120F6721;
        uint256 order = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551;
        (uint256 x, uint256 y) = vm.publicKeyP256(key);
        vm.assertEq(x, 0x60FED4BA255A9D31C961EB74C6356D68C049B8923B61FA6CE669622E60F29FB6);
        vm.assertEq(y, 0x7903FE1008B8BC99A41AE9E95628BC64F2F1B20C2D7E9F5177A3C294D4462299);
        (bytes32 r, bytes32 s) = vm.signP256(key, sha256("sample"));
        vm.assertEq(uint256(r), 0xEFD48B2AACB6A8FD1140DD9CD45E81D69D2C877B56AAF991C34D0EA84EAF3716);
        vm.assertEq(order - uint256(s), 0xF7CB1C942D657C41D436C7A1B6E29F65F3E900DBB9AFF4064DC4AB2F843ACDA8);
        refuses(abi.encodeCall(vm.publicKeyP256, (0)), "private key cannot be 0");
        refuses(abi.encodeCall(vm.publicKeyP256, (order)), "less than the NistP256 curve order");
    }

    /// The second vector of RFC 8032.
    function test_ed25519(bool) external view {
        bytes32 secret = 0x4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb;
        (bytes32 key,) = vm.createEd25519Key(secret);
        assert(key == 0x3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c);
        bytes memory signature = vm.signEd25519(hex"72", "", secret);
        assert(bytes32(signature) == 0x92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da);
        assert(vm.verifyEd25519(signature, "", hex"72", key));
        assert(!vm.verifyEd25519(signature, "", hex"73", key) && !vm.verifyEd25519("", "", hex"72", key));
    }

    function test_chosen_nonce(bool) external {
        for (uint256 nonce = 1; nonce < 9; nonce++) {
            (uint8 v, bytes32 r, bytes32 s) = vm.signWithNonceUnsafe(77, "digest", nonce);
            assert(ecrecover("digest", v, r, s) == vm.addr(77) && uint256(s) <= ORDER / 2);
            vm.assertEq(uint256(r), vm.createWallet(nonce).publicKeyX);
        }
        refuses(abi.encodeCall(vm.signWithNonceUnsafe, (77, "digest", 0)), "nonce");
    }

    function test_mnemonics(bool) external {
        string memory phrase = "test test test test test test test test test test test junk";
        assert(vm.rememberKeys(phrase, "m/44'/60'/0'/0", 2)[1] == 0x70997970C51812dc3A010C7d01b50e0d17dc79C8);
        vm.assertEq(vm.getWallets().length, 2);
        string memory italian = "abaco abaco abaco abaco abaco abaco abaco abaco abaco abaco abaco abete";
        uint256 key = 33606766210497969412755716112052194593693827214566438095054404951495211671983;
        vm.assertEq(vm.deriveKey(italian, 0, "italian"), key);
        refuses(abi.encodeCall(vm.deriveKey, (italian, 0, "english")), "");
        refuses(abi.encodeCall(vm.deriveKey, (phrase, 0, "latin")), "unsupported mnemonic language");
    }

    function test_encodings(bool) external {
        vm.assertEq(vm.toBase64(hex"fbff"), "+/8=");
        vm.assertEq(vm.toBase64URL("~~~a"), "fn5-YQ==");
        bytes[] memory items = new bytes[](3);
        (items[0], items[1]) = ("cat", hex"7f");
        vm.assertEq(vm.toRlp(items), hex"c6836361747f80");
        vm.assertEq(abi.encode(vm.fromRlp(hex"c6836361747f80")), abi.encode(items));
        refuses(abi.encodeCall(vm.fromRlp, (hex"c1c0")), "Failed to decode RLP");
        assert(
            vm.ensNamehash("a.eth") == keccak256(abi.encode(keccak256(abi.encode(0, keccak256("eth"))), keccak256("a")))
        );
    }

    function test_shuffle_and_sort(bool) external {
        uint256[] memory items = new uint256[](30);
        for (uint256 i; i < items.length; i++) {
            items[i] = i;
        }
        uint256[] memory first = vm.shuffle(items);
        assert(keccak256(abi.encode(first)) != keccak256(abi.encode(vm.shuffle(items))));
        vm.assertEq(abi.encode(vm.sort(first)), abi.encode(items));
    }
}

/// What Foundry 1.8 added.
contract NewerNumbers is Base {
    function point(uint256 key) private returns (uint256, uint256) {
        Vm.Wallet memory wallet = vm.createWallet(key);
        return (wallet.publicKeyX, wallet.publicKeyY);
    }

    function test_affine(bool) external {
        (uint256 x, uint256 y) = point(2);
        (uint256 u, uint256 v) = vm.ecMulAffine(x, y, ORDER + 3);
        (u, v) = vm.ecAddAffine(x, y, u, v);
        (x, y) = point(8);
        assert(u == x && v == y);
        (u, v) = vm.ecAddAffine(x, y, x, PRIME - y);
        assert(u == 0 && v == 0);
        refuses(abi.encodeCall(vm.ecAddAffine, (0, 0, 1, 1)), "invalid secp256k1 second point");
    }

    function test_projective(bool) external {
        (uint256 x, uint256 y) = point(2);
        (uint256 u, uint256 v, uint256 w) = vm.ecAddProjective(mulmod(x, 5, PRIME), mulmod(y, 5, PRIME), 5, 0, 7, 0);
        assert(u == x && v == y && w == 1);
        (u, v, w) = vm.ecMulProjective(x, y, 1, ORDER);
        assert(u == 0 && v == 1 && w == 0);
        refuses(abi.encodeCall(vm.ecMulProjective, (x, y, PRIME + 1, 1)), "invalid secp256k1 point");
    }

    function test_keychain(bool) external view {
        (uint8 v, bytes32 r, bytes32 s) = vm.sign(77, keccak256(abi.encodePacked(hex"04", bytes32("digest"), this)));
        vm.assertEq(vm.signKeychain(77, address(this), "digest"), abi.encodePacked(hex"04", this, r, s, v));
    }
}
