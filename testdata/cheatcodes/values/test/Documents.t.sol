// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Base.sol";

contract Documents is Base {
    struct Order {
        uint256 size;
        address maker;
    }

    struct Person {
        string name;
        address wallet;
    }

    struct Mail {
        Person from;
        Person to;
        string contents;
    }

    string private constant TOML = "name = 'pool'\nfee = 0x1f4\nnone = 'null'\nday = 2024-02-29\n[[orders]]\nsize = 7\n"
        "maker = '0x00000000000000000000000000000000000000aA'\n[limits]\nlow = -3\nhigh = [1, 2]\n";

    function setUp() external {
        vm.serializeBool("kept", "early", true);
    }

    function test_serialize(bool) external {
        vm.serializeUint("inner", "small", type(uint64).max);
        vm.serializeUint("inner", "large", 2 ** 64);
        string memory inner = vm.serializeUintToHex("inner", "hex", 255);
        vm.assertEq(inner, '{"hex":"0xff","large":"18446744073709551616","small":18446744073709551615}');
        vm.serializeJson("outer", '{"z": {"y": 1e30, "x": 123456789012345678901234567890}}');
        vm.serializeInt("outer", 'a"', -1);
        vm.serializeBytes("outer", "b", new bytes[](1));
        vm.serializeString("outer", "list", "[1]");
        string memory outer = vm.serializeString("outer", "c", '{"n": 1}');
        assert(vm.contains(outer, '{"a\\"":-1,"b":["0x"],"c":{"n":1},"list":"[1]","z":{"y":1e'));
        assert(vm.contains(outer, '"x":123456789012345678901234567890}}'));
    }

    function test_objects_outlive_their_transaction(bool) external {
        vm.assertEq(
            vm.serializeAddress("kept", "late", address(0xaa)),
            string.concat('{"early":true,"late":"', vm.toString(address(0xaa)), '"}')
        );
    }

    function test_fields_follow_the_struct(bool) external {
        string memory json = '{"maker": "0x00000000000000000000000000000000000000aA", "size": 7}';
        bytes memory order = abi.encode(Order(7, address(0xaa)));
        vm.assertEq(vm.parseJson(json), order);
        vm.assertEq(vm.parseJsonType(json, "Order(address maker,uint256 size)"), order);
        vm.assertEq(vm.parseJson('{"z": 1, "y": 2}'), abi.encode(2, 1));
        vm.assertEq(vm.parseJsonType("[1, true]", "(uint8,bool)"), abi.encode(1, true));
        assert(vm.contains(vm.serializeJsonType("Order(address maker,uint256 size)", order), '{"size":7,"maker":"0x'));
    }

    function test_write_json(bool) external {
        string memory path = "data/written.json";
        vm.writeJson('{"b": 123456789012345678901234567890, "a": []}', path);
        vm.writeJson("plain", path, ".c.d");
        vm.assertEq(
            vm.readFile(path),
            '{\n  "b": 123456789012345678901234567890,\n  "a": [],\n  "c": {\n    "d": "plain"\n  }\n}'
        );
        refuses(abi.encodeWithSignature("writeJson(string,string,string)", "1", path, ".b.c"), "not an object");
        refuses(abi.encodeWithSignature("writeJson(string,string)", "1", "utils/a.json"), "for write operations");
    }

    function test_read_toml(bool) external {
        vm.assertEq(vm.parseTomlUint(TOML, ".fee"), 500);
        vm.assertEq(vm.parseTomlString(TOML, ".day"), "2024-02-29");
        vm.assertEq(vm.parseToml(TOML, ".none"), abi.encode(0));
        vm.assertEq(vm.parseToml(TOML, ".orders[0]"), abi.encode(Order(7, address(0xaa))));
        vm.assertEq(vm.parseTomlUintArray(TOML, ".limits.high")[1], 2);
        vm.assertEq(vm.parseTomlKeys(TOML, ".limits")[0], "low");
        assert(vm.keyExistsToml(TOML, ".limits.low") && !vm.keyExistsToml(TOML, ".low"));
        refuses(abi.encodeCall(vm.parseTomlKeys, (TOML, ".fee")), 'JSON value at ".fee" is not an object');
        refuses(abi.encodeCall(vm.parseTomlKeys, ("a =", "$")), "failed parsing TOML");
    }

    function test_write_toml(bool) external {
        string memory path = "data/written.toml";
        vm.writeToml('{"t": {"x": 1.5}, "b": null, "a": [1, 2]}', path);
        vm.writeToml("true", path, ".t.y");
        vm.assertEq(vm.readFile(path), 'b = "null"\na = [\n    1,\n    2,\n]\n\n[t]\nx = 1.5\ny = true\n');
    }

    /// The example of EIP-712.
    function test_eip712(bool) external view {
        string memory json = '{"primaryType": "Mail", "types": {'
            '"Person": [{"name": "name", "type": "string"}, {"name": "wallet", "type": "address"}],'
            '"Mail": [{"name": "from", "type": "Person"}, {"name": "to", "type": "Person"},'
            '{"name": "contents", "type": "string"}]},' '"domain": {"name": "Ether Mail", "version": "1", "chainId": 1,'
            '"verifyingContract": "0xCcCCccccCCCCcCCCCCCcCcCccCcCCCcCcccccccC"},'
            '"message": {"from": {"name": "Cow", "wallet": "0xCD2a3d9F938E13CD947Ec05AbC7FE734Df8DD826"},'
            '"to": {"name": "Bob", "wallet": "0xbBbBBBBbbBBBbbbBbbBbbbbBBbBbbbbBbBbbBBbB"}, "contents": "Hello, Bob!"}}';
        assert(vm.eip712HashTypedData(json) == 0xbe609aee343fb3c4b28e1df9e632fca64fcfaede20f02e86244efddf30957bd2);
        Person memory cow = Person("Cow", 0xCD2a3d9F938E13CD947Ec05AbC7FE734Df8DD826);
        Person memory bob = Person("Bob", 0xbBbBBBBbbBBBbbbBbbBbbbbBBbBbbbbBbBbbBBbB);
        bytes32 hash = vm.eip712HashStruct("Mail", abi.encode(Mail(cow, bob, "Hello, Bob!")));
        assert(hash == 0xc52c0ee5d84264471806290a3f2c4cecfc5490626bf912d01f240d7a274b371e);
        assert(vm.eip712HashType("utils/JsonBindings.sol", "Person") == keccak256("Person(string name,address wallet)"));
    }
}

/// What Foundry 1.8 added.
contract NewerDocuments is Base {
    struct Cell {
        uint256 row;
        bool lit;
    }

    struct Grid {
        bytes2[2] tags;
        Cell[1][] cells;
    }

    function test_defaults(bool) external {
        vm.assertEq(vm.parseJsonUint('{"a": 1}', ".a", 9), 1);
        vm.assertEq(vm.parseJsonUint('{"a": 1}', ".b", 9), 9);
        vm.assertEq(vm.parseTomlString("a = 1", ".b", "absent"), "absent");
        refuses(abi.encodeCall(vm.parseJsonUint, ('{"a": "x"}', ".a", 9)), "failed parsing");
    }

    function test_comments_and_lengths(bool) external {
        vm.assertEq(vm.parseJsonArrayLength('// it\'s "a list\n["//", /* 2, */ "/*", 3] // */', "$"), 3);
        refuses(abi.encodeCall(vm.parseJsonArrayLength, ("[] /*", "$")), "failed parsing JSON");
    }

    function test_static_arrays(bool) external {
        Grid memory grid = Grid([bytes2(0x0102), 0x0304], new Cell[1][](1));
        grid.cells[0][0] = Cell(5, true);
        vm.assertEq(
            vm.parseJson('{"cells": [[{"lit": true, "row": 5}]], "tags": ["0x0102", "0x0304"]}'), abi.encode(grid)
        );
        refuses(
            abi.encodeCall(vm.parseJson, ('{"cells": [[]], "tags": ["0x0102", "0x0304"]}')), "array length mismatch"
        );
    }
}

/// Where forge has no limit, or another one.
contract StricterDocuments is Base {
    function repeat(string memory part, uint256 count) private pure returns (string memory) {
        return vm.replace(string(new bytes(count)), "\x00", part);
    }

    function test_deep_toml(bool) external {
        string memory level = string.concat("{", repeat("a.", 70), "a = ");
        string memory toml = string.concat("a = ", repeat(level, 70), "1", repeat("}", 70));
        refuses(abi.encodeCall(vm.parseTomlKeys, (toml, "$")), "TOML");
        refuses(abi.encodeCall(vm.parseTomlKeys, (string.concat("a = ", repeat("[", 20000)), "$")), "TOML");
        bytes memory write =
            abi.encodeWithSignature("writeJson(string,string,string)", "1", "data/a", repeat(".a", 20000));
        refuses(write, "nested too deeply");
    }

    function test_endless_types(bool) external {
        string memory json =
            '{"primaryType": "A", "types": {"A": [{"name": "a", "type": "A"}]}, "domain": {}, "message": {}}';
        refuses(abi.encodeCall(vm.eip712HashTypedData, (json)), "too large or deep");
        refuses(abi.encodeCall(vm.serializeJsonType, ("uint8[4000000000]", abi.encode(1))), "too large");
        refuses(abi.encodeCall(vm.serializeJsonType, ("(()[4000000000],uint8)", abi.encode(1))), "too large");
    }
}
