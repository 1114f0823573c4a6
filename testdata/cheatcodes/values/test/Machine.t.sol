// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Base.sol";

contract Counter {
    uint256 public count;
}

function shell(string memory script) pure returns (string[] memory words) {
    words = new string[](3);
    (words[0], words[1], words[2]) = ("sh", "-c", script);
}

contract Machine is Base {
    string private constant LINES = "data/tree/lines.txt";

    function setUp() external {
        vm.readLine(LINES);
    }

    function test_lines(bool) external {
        vm.assertEq(vm.readLine(LINES), "one");
        vm.closeFile(LINES);
        string[4] memory lines = ["one", "", "three", ""];
        for (uint256 i; i < 4; i++) {
            vm.assertEq(vm.readLine(LINES), lines[i]);
        }
    }

    function test_listing(bool) external {
        vm.assertEq(vm.readDir("data/tree").length, 2);
        Vm.DirEntry[] memory entries = vm.readDir("data/tree", 2, false);
        vm.assertEq(entries[1].path, string.concat(vm.projectRoot(), "/data/tree/inner/leaf.txt"));
        assert(entries.length == 3 && entries[0].isDir && entries[1].depth == 2 && !entries[2].isDir);
        assert(vm.isFile(LINES) && !vm.isDir(LINES) && !vm.exists("data/tree/lines.txt/below"));
        refuses(abi.encodeCall(vm.isDir, ("test")), "the path test is not allowed to be accessed for read operations");
    }

    function test_copy_and_remove(bool) external {
        refuses(abi.encodeCall(vm.createDir, ("data/new/deep", false)), "");
        vm.createDir("data/new/deep", true);
        vm.assertEq(vm.copyFile(LINES, "data/new/copy"), 10);
        Vm.FsMetadata memory copy = vm.fsMetadata("data/new/copy");
        assert(copy.length == 10 && !copy.isDir && copy.modified <= vm.unixTime() / 1000);
        refuses(abi.encodeCall(vm.copyFile, ("foundry.toml", "data/new/copy")), "for read operations");
        refuses(abi.encodeCall(vm.copyFile, (LINES, "utils/copy")), "for write operations");
        vm.removeFile("data/new/copy");
        assert(!vm.exists("data/new/copy"));
        refuses(abi.encodeCall(vm.removeDir, ("data/new", false)), "");
        vm.removeDir("data/new", true);
        assert(!vm.exists("data/new"));
    }

    function test_try_ffi(bool) external {
        Vm.FfiResult memory result = vm.tryFfi(shell("echo 0x01ff; echo oops >&2; exit 3"));
        vm.assertEq(abi.encode(result), abi.encode(Vm.FfiResult(3, hex"01ff", "oops\n")));
    }

    function test_sleep(bool) external {
        uint256 start = vm.unixTime();
        vm.sleep(30);
        assert(vm.unixTime() >= start + 30);
    }

    function test_project(bool) external {
        vm.assertEq(vm.currentFilePath(), "test/Machine.t.sol");
        string memory path = string.concat(vm.projectRoot(), "/built/Machine.t.sol/Counter.json");
        vm.assertEq(vm.getArtifactPathByCode(type(Counter).creationCode), path);
        vm.assertEq(vm.getArtifactPathByDeployedCode(type(Counter).runtimeCode), path);
        refuses(abi.encodeCall(vm.getArtifactPathByCode, (hex"fe")), "no matching artifact found");
    }

    function test_version(bool) external {
        vm.assertEq(vm.getFoundryVersion(), "1.7.1+4072e48705.1778226655.dist");
        assert(vm.foundryVersionCmp("1.10.0") == -1 && vm.foundryVersionAtLeast("1.7.1"));
        refuses(abi.encodeCall(vm.foundryVersionCmp, ("1.0.0-rc1")), "invalid version");
    }

    function test_chains(bool) external {
        vm.assertEq(abi.encode(vm.getChain(10)), abi.encode(Vm.Chain("optimism", 10, "optimism", "http://127.0.0.1:1")));
        vm.assertEq(abi.encode(vm.getChain(8453)), abi.encode(Vm.Chain("base", 8453, "8453", "")));
        refuses(abi.encodeCall(vm.getChain, (7777777777)), "invalid chain alias: 7777777777");
    }

    function test_variables(bool) external {
        vm.setEnv("VALUES_WORD", "ff");
        vm.assertEq(vm.resolveEnv("a${VALUES_WORD}-${ VALUES_WORD }$b"), "aff-ff$b");
        refuses(abi.encodeCall(vm.resolveEnv, ("${VALUES_UNSET}")), "not found");
        refuses(
            abi.encodeCall(vm.envUint, ("VALUES_WORD")), "failed parsing $VALUES_WORD as type `uint256`: missing hex"
        );
    }
}

/// What Foundry 1.8 added.
contract NewerMachine is Base {
    function test_typed_ffi(bool) external {
        vm.assertEq(vm.ffiUint(shell("echo 10")), 10);
        vm.assertEq(vm.ffiString(shell("echo 10")), "10");
        vm.assertEq(vm.ffiBytes(shell("echo 10")), hex"10");
        refuses(abi.encodeCall(vm.ffiBytes, (shell("echo x"))), "not hex");
        refuses(abi.encodeCall(vm.ffiString, (shell("echo oops >&2; exit 1"))), "oops");
    }

    function test_selectors(bool) external view {
        bytes4[] memory selectors = vm.getSelectors("@suites/Machine.t.sol:Counter");
        assert(selectors.length == 1 && selectors[0] == bytes4(keccak256("count()")));
    }
}

/// Where forge goes past `fs_permissions`, or cannot read a link.
contract StricterMachine is Base {
    function test_inner_rules(bool) external {
        vm.assertEq(vm.readDir("data/kept", 9, false).length, 1);
        refuses(abi.encodeCall(vm.removeDir, ("data/kept", true)), "for write operations");
        assert(vm.isDir("data/kept"));
    }

    function test_links(bool) external {
        vm.tryFfi(shell("mkdir data/links; ln -sn ../../test data/links/out"));
        vm.assertEq(vm.readLink("data/links/out"), "../../test");
        vm.assertEq(vm.readDir("data/links", 9, true).length, 1);
        refuses(abi.encodeCall(vm.readLink, ("data/links/out/Base.sol")), "for read operations");
        refuses(abi.encodeCall(vm.removeFile, ("data/links/out/Base.sol")), "for write operations");
    }
}
