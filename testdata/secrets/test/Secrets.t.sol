// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

interface Vm {
    function assertEq(uint256, uint256) external pure;
    function deriveKey(string calldata, uint32) external pure returns (uint256);
    function envAddress(string calldata) external view returns (address);
    function envOr(string calldata, uint256) external view returns (uint256);
    function envString(string calldata) external view returns (string memory);
    function envUint(string calldata) external view returns (uint256);
    function load(address, bytes32) external view returns (bytes32);
    function parseBytes32(string calldata) external pure returns (bytes32);
    function parseUint(string calldata) external pure returns (uint256);
    function rpcUrl(string calldata) external view returns (string memory);
    function split(string calldata, string calldata) external pure returns (string[] memory);
    function toString(uint256) external pure returns (string memory);
}

Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);

function print(string memory text, uint256 number) view {
    address console = 0x000000000000000000636F6e736F6c652e6c6f67;
    (bool ok,) = console.staticcall(abi.encodeWithSignature("log(string,uint256)", text, number));
    require(ok);
}

/// Offers its secrets to the fuzzer in storage, code, return data, events and comparisons.
contract Handler {
    uint256 public immutable key = vm.envUint("SIGNER");
    uint256 public derived = vm.deriveKey(vm.envString("WORDS"), 1);
    string public url = vm.envString("ENDPOINT");
    string public node = vm.rpcUrl("main");
    string public decimal = vm.toString(vm.envUint("SIGNER"));
    string[] words = vm.split(vm.envString("WORDS"), " ");
    uint64 before = 7;
    uint128 packed = uint128(vm.envUint("SIGNER"));
    bytes32 amountHash = keccak256(abi.encode(vm.envOr("AMOUNT", 1)));
    uint256 amount = vm.envOr("AMOUNT", 1);

    mapping(bytes32 => bool) isSecret;

    uint256 count;
    bytes32 last;
    bool public opened;
    bool public matched;
    bool public guessed;

    event Shown(uint256 indexed key, string url);

    error Refused(uint256 key, string url);

    constructor() {
        uint256 slot = uint256(vm.load(address(this), keccak256(abi.encode(1))));
        for (uint256 i; i < 3; i++) {
            isSecret[keccak256(abi.encode(key + i - 1))] = true;
            isSecret[keccak256(abi.encode(derived + i - 1))] = true;
            isSecret[keccak256(abi.encode(slot + i - 1))] = true;
        }
    }

    /// Each count is a new branch, so the corpus keeps many arguments.
    function churn(uint256 x, bytes32 tag, bytes calldata data) external {
        if (x > 1e30 && tag != 0 && data.length > 0) count++;
        for (uint256 i; i < count % 40; i++) last = keccak256(abi.encode(last, x, tag));
    }

    function show() external returns (uint256, string memory) {
        emit Shown(key, url);
        last = vm.parseBytes32(vm.envString("LATE"));
        return (derived, node);
    }

    function compare(uint256 x, uint256 y) external {
        if (x < derived) count += 2;
        if (y < 2 ** 254 && y * 3 == derived - derived % 3) count += 3;
    }

    function refuse(bool plainly) external view {
        if (plainly) revert(url);
        revert Refused(key, url);
    }

    function open(uint256 guess) external {
        if (guess == key) (opened, last) = (true, bytes32(guess));
    }

    /// Only the dictionary can supply this argument.
    function pay(uint256 guess) external {
        if (keccak256(abi.encode(guess)) == amountHash) matched = true;
        if (isSecret[keccak256(abi.encode(guess))]) guessed = true;
    }

    function echo(uint256 number, string memory text) external pure returns (uint256, string memory) {
        return (number, text);
    }
}

contract Secrets {
    Handler handler;

    function setUp() public {
        handler = new Handler();
    }

    function invariant_closed() public view {
        require(!handler.opened(), "opened");
    }

    function invariant_unpaid() public view {
        require(!handler.matched(), "paid");
    }

    function invariant_unguessed() public view {
        require(!handler.guessed(), "guessed");
    }

    function invariant_shows_everything() public {
        uint256 key = vm.parseUint(vm.envString("SIGNER"));
        string[] memory words = vm.split(vm.envString("WORDS"), " ");
        for (uint256 i; i < words.length; i++) print(words[i], key + i);
        handler.show();
        handler.echo(vm.envUint("AMOUNT"), handler.decimal());
        handler.echo(uint160(vm.envAddress("OWNER")), vm.envString("API_TOKEN"));
        vm.load(address(handler), keccak256(abi.encode(1)));
        try handler.refuse(true) {} catch {}
        try handler.refuse(false) {} catch {}
        vm.assertEq(key, handler.derived());
    }

    function testFuzz_reverts_with_the_url(uint256) public view {
        handler.refuse(true);
    }
}
