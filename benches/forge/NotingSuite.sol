// SPDX-License-Identifier: MIT
pragma solidity ^0.8.13;

// Lets forge fuzz an Echidna or Medusa harness past its first failed assertion.
// docs/performance.md says how to add this file to a project.

interface NotingVm {
    function envOr(string calldata name, string calldata fallbackValue) external returns (string memory);
    function etch(address account, bytes calldata code) external;
    function getCode(string calldata artifact) external returns (bytes memory);
    function parseJsonKeys(string calldata json, string calldata key) external returns (string[] memory);
    function readFile(string calldata path) external returns (string memory);
    function setEnv(string calldata name, string calldata value) external;
    function toString(bytes32 value) external returns (string memory);
    function toString(uint256 value) external returns (string memory);
    function unixTime() external returns (uint256);
    function writeLine(string calldata path, string calldata line) external;
}

NotingVm constant VM = NotingVm(address(uint160(uint256(keccak256("hevm cheat code")))));
address constant HARNESS_CODE = address(uint160(uint256(keccak256("harness code"))));

/// The variable that holds a function's signature until it fails. Storage would forget a failure
/// at the end of each run.
function variableOf(bytes4 selector) returns (string memory) {
    return string.concat("BENCH_UNBROKEN_", VM.toString(bytes32(selector)));
}

/// Stands at the harness's address, and turns a failed assertion into a note and a plain revert.
contract NotingProxy {
    fallback(bytes calldata input) external payable returns (bytes memory output) {
        bool ok;
        (ok, output) = HARNESS_CODE.delegatecall(input);
        if (ok) return output;
        bytes32 assertion = keccak256(abi.encodeWithSignature("Panic(uint256)", 1));
        // The harness may catch the failures of its calls to itself.
        if (msg.sender != tx.origin || keccak256(output) != assertion) {
            assembly {
                revert(add(output, 32), mload(output))
            }
        }
        string memory test = VM.envOr(variableOf(msg.sig), "");
        string memory notes = VM.envOr("BENCH_FINDINGS", "");
        if (bytes(test).length > 0 && bytes(notes).length > 0) {
            VM.setEnv(variableOf(msg.sig), "");
            VM.writeLine(notes, string.concat(VM.toString(VM.unixTime()), "\t", test, "\tassertion"));
        }
        revert();
    }
}

/// Fuzzes all of a harness's functions, its properties among them, in one campaign.
abstract contract NotingSuite {
    struct FuzzInterface {
        address target;
        string[] artifacts;
    }

    address private harness;

    /// The harness's name, which is also that of its file, and the wei for its constructor.
    function describe() internal pure virtual returns (string memory name, uint256 value);

    function targetSenders() external pure virtual returns (address[] memory);

    function setUp() external {
        (string memory name, uint256 value) = describe();
        bytes memory code = VM.getCode(name);
        address created;
        assembly {
            created := create(value, add(code, 32), mload(code))
        }
        require(created != address(0), "the harness's constructor reverted");
        harness = created;
        VM.etch(HARNESS_CODE, created.code);
        VM.etch(created, type(NotingProxy).runtimeCode);

        string memory artifact = VM.readFile(string.concat("out/", name, ".sol/", name, ".json"));
        string[] memory signatures = VM.parseJsonKeys(artifact, ".methodIdentifiers");
        for (uint256 i; i < signatures.length; i++) {
            VM.setEnv(variableOf(bytes4(keccak256(bytes(signatures[i])))), signatures[i]);
        }
    }

    function targetContracts() external view returns (address[] memory targets) {
        targets = new address[](1);
        targets[0] = harness;
    }

    function targetInterfaces() external view returns (FuzzInterface[] memory targets) {
        targets = new FuzzInterface[](1);
        targets[0] = FuzzInterface(harness, new string[](1));
        (targets[0].artifacts[0],) = describe();
    }

    /// forge runs a campaign only for an invariant.
    function invariant_nothing() external {}
}
