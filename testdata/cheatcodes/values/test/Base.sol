// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

interface Vm {
    struct DirEntry {
        string errorMessage;
        string path;
        uint64 depth;
        bool isDir;
        bool isSymlink;
    }

    struct FsMetadata {
        bool isDir;
        bool isSymlink;
        uint256 length;
        bool readOnly;
        uint256 modified;
        uint256 accessed;
        uint256 created;
    }

    struct Wallet {
        address addr;
        uint256 publicKeyX;
        uint256 publicKeyY;
        uint256 privateKey;
    }

    struct FfiResult {
        int32 exitCode;
        bytes stdout;
        bytes stderr;
    }

    struct Chain {
        string name;
        uint256 chainId;
        string chainAlias;
        string rpcUrl;
    }

    function addr(uint256) external pure returns (address);
    function assertEq(string memory, string memory) external pure;
    function assertEq(bytes memory, bytes memory) external pure;
    function assertEq(uint256, uint256) external pure;
    function closeFile(string memory) external;
    function contains(string memory, string memory) external pure returns (bool);
    function copyFile(string memory, string memory) external returns (uint64);
    function createDir(string memory, bool) external;
    function createEd25519Key(bytes32) external pure returns (bytes32, bytes32);
    function createWallet(uint256) external returns (Wallet memory);
    function currentFilePath() external view returns (string memory);
    function deriveKey(string memory, uint32, string memory) external pure returns (uint256);
    function ecAddAffine(uint256, uint256, uint256, uint256) external pure returns (uint256, uint256);
    function ecAddProjective(uint256, uint256, uint256, uint256, uint256, uint256)
        external
        pure
        returns (uint256, uint256, uint256);
    function ecMulAffine(uint256, uint256, uint256) external pure returns (uint256, uint256);
    function ecMulProjective(uint256, uint256, uint256, uint256) external pure returns (uint256, uint256, uint256);
    function eip712HashStruct(string memory, bytes memory) external pure returns (bytes32);
    function eip712HashType(string memory, string memory) external pure returns (bytes32);
    function eip712HashTypedData(string memory) external pure returns (bytes32);
    function ensNamehash(string memory) external pure returns (bytes32);
    function envUint(string memory) external view returns (uint256);
    function exists(string memory) external view returns (bool);
    function ffiBytes(string[] memory) external returns (bytes memory);
    function ffiString(string[] memory) external returns (string memory);
    function ffiUint(string[] memory) external returns (uint256);
    function foundryVersionAtLeast(string memory) external view returns (bool);
    function foundryVersionCmp(string memory) external view returns (int256);
    function fromRlp(bytes memory) external pure returns (bytes[] memory);
    function fsMetadata(string memory) external view returns (FsMetadata memory);
    function getArtifactPathByCode(bytes memory) external view returns (string memory);
    function getArtifactPathByDeployedCode(bytes memory) external view returns (string memory);
    function getChain(uint256) external view returns (Chain memory);
    function getFoundryVersion() external view returns (string memory);
    function getSelectors(string memory) external view returns (bytes4[] memory);
    function getWallets() external view returns (address[] memory);
    function isDir(string memory) external view returns (bool);
    function isFile(string memory) external view returns (bool);
    function keyExistsToml(string memory, string memory) external view returns (bool);
    function parseJsonArrayLength(string memory, string memory) external pure returns (uint256);
    function parseJsonType(string memory, string memory) external pure returns (bytes memory);
    function parseJsonUint(string memory, string memory, uint256) external pure returns (uint256);
    function parseJson(string memory) external pure returns (bytes memory);
    function parseTomlKeys(string memory, string memory) external pure returns (string[] memory);
    function parseTomlString(string memory, string memory) external pure returns (string memory);
    function parseTomlString(string memory, string memory, string memory) external pure returns (string memory);
    function parseTomlUintArray(string memory, string memory) external pure returns (uint256[] memory);
    function parseTomlUint(string memory, string memory) external pure returns (uint256);
    function parseToml(string memory, string memory) external pure returns (bytes memory);
    function projectRoot() external view returns (string memory);
    function publicKeyP256(uint256) external pure returns (uint256, uint256);
    function readDir(string memory) external view returns (DirEntry[] memory);
    function readDir(string memory, uint64, bool) external view returns (DirEntry[] memory);
    function readFile(string memory) external view returns (string memory);
    function readLine(string memory) external view returns (string memory);
    function readLink(string memory) external view returns (string memory);
    function rememberKeys(string memory, string memory, uint32) external returns (address[] memory);
    function removeDir(string memory, bool) external;
    function removeFile(string memory) external;
    function replace(string memory, string memory, string memory) external pure returns (string memory);
    function resolveEnv(string memory) external returns (string memory);
    function serializeAddress(string memory, string memory, address) external returns (string memory);
    function serializeBool(string memory, string memory, bool) external returns (string memory);
    function serializeBytes(string memory, string memory, bytes[] memory) external returns (string memory);
    function serializeInt(string memory, string memory, int256) external returns (string memory);
    function serializeJson(string memory, string memory) external returns (string memory);
    function serializeJsonType(string memory, bytes memory) external pure returns (string memory);
    function serializeString(string memory, string memory, string memory) external returns (string memory);
    function serializeUintToHex(string memory, string memory, uint256) external returns (string memory);
    function serializeUint(string memory, string memory, uint256) external returns (string memory);
    function setEnv(string memory, string memory) external;
    function shuffle(uint256[] memory) external returns (uint256[] memory);
    function signEd25519(bytes memory, bytes memory, bytes32) external pure returns (bytes memory);
    function signKeychain(uint256, address, bytes32) external pure returns (bytes memory);
    function signP256(uint256, bytes32) external pure returns (bytes32, bytes32);
    function signWithNonceUnsafe(uint256, bytes32, uint256) external pure returns (uint8, bytes32, bytes32);
    function sign(uint256, bytes32) external pure returns (uint8, bytes32, bytes32);
    function sleep(uint256) external;
    function sort(uint256[] memory) external returns (uint256[] memory);
    function toBase64URL(string memory) external pure returns (string memory);
    function toBase64(bytes memory) external pure returns (string memory);
    function toRlp(bytes[] memory) external pure returns (bytes memory);
    function toString(address) external pure returns (string memory);
    function tryFfi(string[] memory) external returns (FfiResult memory);
    function unixTime() external view returns (uint256);
    function verifyEd25519(bytes memory, bytes memory, bytes memory, bytes32) external pure returns (bool);
    function writeJson(string memory, string memory) external;
    function writeJson(string memory, string memory, string memory) external;
    function writeToml(string memory, string memory) external;
    function writeToml(string memory, string memory, string memory) external;
}

/// Each test has a parameter, since medusa runs only fuzz tests.
abstract contract Base {
    Vm internal constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);

    /// Asserts that a cheatcode reverts with an error that holds `part`.
    function refuses(bytes memory call, string memory part) internal {
        (bool ok, bytes memory output) = address(vm).call(call);
        require(!ok, string.concat("no error with: ", part));
        string memory message = abi.decode(this.withoutSelector(output), (string));
        require(vm.contains(message, part), message);
    }

    function withoutSelector(bytes calldata data) external pure returns (bytes memory) {
        return data[4:];
    }
}
