// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

struct Selectors { address target; bytes4[] selectors; }
struct ArtifactSelectors { string artifact; bytes4[] selectors; }
struct Interfaces { address target; string[] artifacts; }

library Scale {
    function triple(uint256 x) external pure returns (uint256) { return 3 * x; }
}

interface IPing {
    function ping() external;
}

contract Handler {
    uint256 public count;
    function bump() external { count++; }
    function refuse() external { count = 0; revert("no"); }
}

contract Other {
    function spawn() external { new Handler(); }
    fallback() external { assert(false); }
}

abstract contract Base {
    Handler internal handler;
    Other internal other;
    address[] internal contracts;
    address[] internal senders;
    address[] internal banned;
    string[] internal artifacts;
    Selectors[] internal selected;
    Selectors[] internal dropped;
    Interfaces[] internal interfaces;
    ArtifactSelectors[] internal byArtifact;

    function setUp() public { handler = new Handler(); other = new Other(); choose(); }
    function choose() internal virtual {}
    function invariant_low() external view returns (bool) { return handler.count() < 2; }

    function targetContracts() external view returns (address[] memory) { return contracts; }
    function targetSenders() external view returns (address[] memory) { return senders; }
    function excludeSenders() external view returns (address[] memory) { return banned; }
    function excludeArtifacts() external view returns (string[] memory) { return artifacts; }
    function targetSelectors() external view returns (Selectors[] memory) { return selected; }
    function excludeSelectors() external view returns (Selectors[] memory) { return dropped; }
    function targetInterfaces() external view returns (Interfaces[] memory) { return interfaces; }
    function targetArtifactSelectors() external view returns (ArtifactSelectors[] memory) { return byArtifact; }

    function twice(bytes4 selector) internal pure returns (bytes4[] memory list) {
        list = new bytes4[](2);
        (list[0], list[1]) = (selector, selector);
    }
}

contract Plain is Base {
    uint256[] public fixtureAmount = [4, 9];
    function fixture_who() external pure returns (address[1] memory) { return [address(7)]; }

    function invariant_world() external view {
        require(address(this) == 0x7FA9385bE102ac3EAc297483Dd6233D62b3e1496);
        require(address(handler) == 0x5615dEB798BB3E4dFa0139dFa1b3D433Cc23b72f);
        require(address(Scale) == 0x5F65cD7D792E9746EF82929D60de9a1C526f93A5 && Scale.triple(1) == 3);
        require(address(this).balance == type(uint96).max && block.number == 1);
    }
    function invariant_create2() external {
        (bool ok, bytes memory made) = 0x4e59b44847b379578588920cA78FbF26c0B4956C.call(
            abi.encodePacked(bytes32(0), type(Handler).creationCode));
        require(ok && address(bytes20(made)).code.length > 0);
    }
    function invariant_most() external view returns (int256) { return int256(handler.count()); }
    function afterInvariant() external view { require(handler.count() != 1, "odd"); }

    /// forge-config: default.invariant.depth = 500
    function invariant_usual() external {}
    /// forge-config: default.invariant.fail-on-revert = true
    function invariant_strict() external {}

    function test_small(uint256 amount) external pure { require(amount < 5, "big"); }
    /// forge-config: default.fuzz.fail_on_revert = false
    function test_lenient(uint256 x) external { require(x != 1, "own"); handler.refuse(); }
    function test_unit() external {}
}

contract Listed is Base {
    function choose() internal override {
        contracts.push(address(this));
        selected.push(Selectors(address(handler), twice(Handler.bump.selector)));
        senders = [address(1), address(2)];
        banned = [address(2)];
    }
    function own() external {}
}

contract Excluding is Base {
    function choose() internal override {
        artifacts.push("Other");
        dropped.push(Selectors(address(handler), twice(Handler.refuse.selector)));
    }
}

contract Proxied is Base {
    function choose() internal override {
        interfaces.push().target = address(other);
        interfaces[0].artifacts.push("IPing");
        byArtifact.push(ArtifactSelectors("test/Suites.sol:Handler", twice(Handler.refuse.selector)));
    }
}

contract BadSelector is Base {
    function choose() internal override { selected.push(Selectors(address(handler), twice(0x12345678))); }
}

contract BadSetUp is Base {
    function choose() internal override { handler.refuse(); }
}

contract Empty {
    function invariant_alone() external {}
}
