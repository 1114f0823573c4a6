// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Suite.sol";

contract Values is Suite {
    struct Person {
        string name;
        uint256[] scores;
    }

    struct Mail {
        Person to;
        bool urgent;
    }

    string private constant MAIL = "Mail(Person to,bool urgent)Person(string name,uint256[] scores)";
    string private constant JSON = '{"z": 123456789012345678901234567890, "1": {"b": "0x01", "a": -2},'
        '"list": ["x", "y"], "mail": {"urgent": true, "to": {"scores": [3], "name": "Al"}}}';

    function test_keys() external {
        uint256 key = vm.deriveKey("test test test test test test test test test test test junk", 0);
        assert(vm.addr(key) == 0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266);
        (uint8 v, bytes32 r, bytes32 s) = vm.sign(key, "digest");
        assert(ecrecover("digest", v, r, s) == vm.addr(key));
        (, bytes32 compact) = vm.signCompact(key, "digest");
        assert(uint256(compact) == uint256(s) | uint256(v - 27) << 255);
        (address wallet,,, uint256 secret) = vm.createWallet("Carol");
        assert(secret == uint256(keccak256("Carol")) && same(vm.getLabel(wallet), "Carol"));
        assert(refused(abi.encodeCall(Vm.addr, 0)));
    }

    function test_text() external {
        assert(same(vm.toString(address(vm)), "0x7109709ECfa91a80626fF3989D68f67F5b1DD12D"));
        assert(same(vm.toString(-5), "-5") && same(vm.toString(bytes(hex"00ab")), "0x00ab"));
        assert(vm.parseUint("0x10") == 16 && vm.parseUint("1e18") == 1 ether && vm.parseInt("-3") == -3);
        assert(vm.parseBool("1") && vm.parseBytes("0x0102").length == 2);
        assert(refused(abi.encodeCall(Vm.parseUint, "ten")));
    }

    function test_random() external {
        assert(vm.randomUint() != vm.randomUint() && vm.randomUint(4, 4) == 4);
        int256 small = vm.randomInt(8);
        assert(small >= -128 && small < 128 && vm.randomBytes(33).length == 33);
        assert(vm.bound(1, 1, 2) == 2 && refused(abi.encodeCall(Vm.bound, (3, 1, 2))));
    }

    function test_json() external {
        assert(vm.parseJsonUint(JSON, ".z") == 123456789012345678901234567890);
        assert(same(vm.parseJsonStringArray(JSON, "$.list")[1], "y"));
        assert(same(vm.parseJsonKeys(JSON, ".")[0], "z"));
        assert(vm.keyExistsJson(JSON, ".list[1]") && !vm.keyExistsJson(JSON, ".list[2]"));
        bytes memory sorted = bytes.concat(abi.encode(32), abi.encode(-2, hex"01"));
        assert(keccak256(vm.parseJson(JSON, ".1")) == keccak256(sorted));
    }

    function test_types_of_json_strings() external {
        string memory json = '["123456789012345678901", "-9300000000000000000", "12", "0x123", ""]';
        assert(abi.decode(vm.parseJson(json, "$[0]"), (uint256)) == 123456789012345678901);
        assert(abi.decode(vm.parseJson(json, "$[1]"), (int256)) == -9300000000000000000);
        assert(same(abi.decode(vm.parseJson(json, "$[2]"), (string)), "12"));
        assert(keccak256(abi.decode(vm.parseJson(json, "$[3]"), (bytes))) == keccak256(hex"0123"));
        assert(same(abi.decode(vm.parseJson(json, "$[4]"), (string)), ""));
    }

    function test_structs() external {
        bytes memory mail = vm.parseJsonType(JSON, ".mail", MAIL);
        assert(abi.decode(mail, (Mail)).to.scores[0] == 3);
        bytes32 kind = keccak256("Person(string name,uint256[] scores)");
        bytes32 person = keccak256(abi.encode(kind, keccak256("Al"), keccak256(abi.encode(3))));
        assert(vm.eip712HashStruct(MAIL, mail) == keccak256(abi.encode(keccak256(bytes(MAIL)), person, true)));
    }

    function test_environment() external {
        vm.setEnv("CHEATCODES_LIST", "1, 0x2");
        assert(vm.envUint("CHEATCODES_LIST", ",")[1] == 2 && vm.envOr("CHEATCODES_LIST", 9) == 9);
        assert(vm.envUint("CHEATCODES_FROM_FILE") == 12);
    }

    function test_files() external {
        assert(bytes(vm.readFile("data/greeting.txt"))[0] == "h");
        vm.writeFile("data/scratch.txt", "a");
        vm.writeLine("data/scratch.txt", "b");
        assert(same(vm.readFile("data/scratch.txt"), "ab\n"));
        assert(refused(abi.encodeCall(Vm.writeFile, ("data/greeting.txt", ""))));
        assert(refused(abi.encodeCall(Vm.readFile, "data/../foundry.toml")));
    }

    function test_refusals() external {
        assert(refused(abi.encodeCall(Vm.ffi, vm.split("forge --version", " "))));
        assert(refused(abi.encodeCall(Vm.activeFork, ())) && refused("none"));
    }
}

/// Steps for tests of several transactions.
contract Steps is Suite {
    function send(bytes memory data) external returns (bytes memory) {
        (bool ok, bytes memory output) = address(vm).call(data);
        assembly {
            if iszero(ok) { revert(add(output, 32), mload(output)) }
        }
        return output;
    }

    function cheatAndRevert() external {
        vm.warp(99);
        vm.startPrank(ALICE);
        vm.mockCall(address(target), "", abi.encode(1));
        revert();
    }

    function assertAndRevert() external {
        vm.assertEq(1, 2, "sum");
        revert("stateless");
    }

    function untouched() external view {
        assert(block.timestamp == 1 && sender() == address(this) && target.value() == 0);
    }

    function pranksOfFrames() external {
        other.cheat(abi.encodeCall(Vm.startPrank, BOB), false);
        (, bytes memory output) = other.cheat(abi.encodeCall(Vm.readCallers, ()), false);
        assert(abi.decode(output, (uint256)) == 0);
        vm.prank(BOB);
        vm.prank(ALICE);
        assert(sender() == ALICE);
        vm.prankHere(BOB);
        assert(msg.sender == BOB);
        vm.startPrank(BOB);
    }

    function print(string memory line) external view {
        (bool ok,) = address(0x636F6e736F6c652e6c6f67).staticcall(abi.encodeWithSignature("log(string)", line));
        assert(ok);
    }
}
