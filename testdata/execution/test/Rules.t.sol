// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Parts.sol";

contract Versions is Measuring {
    function hasTransientStorage() internal returns (uint256) {
        (bool ok,) = address(box).call{gas: 1e5}(abi.encodeCall(Box.raise, ()));
        return ok ? 1 : 2;
    }

    function test_setEvmVersion(bool) public {
        vm.assertEq(vm.getEvmVersion(), "prague");
        uint256 before = hasTransientStorage();
        vm.setEvmVersion("paris");
        vm.assertEq(vm.getEvmVersion(), "merge");
        uint256 under = hasTransientStorage();
        vm.setEvmVersion("cancun");
        expect([before, under, hasTransientStorage(), 0, 0, 0], "1 2 1");
        try vm.setEvmVersion("none") {
            revert("accepted");
        } catch {}
    }

    /// forge-config: default.evm_version = "cancun"
    function test_inlineVersion(bool) public pure {
        vm.assertEq(vm.getEvmVersion(), "cancun");
    }

    /// forge-config: default.hardfork = "osaka"
    /// forge-config: default.evm_version = "cancun"
    function test_inlineHardfork(bool) public pure {
        vm.assertEq(vm.getEvmVersion(), "osaka");
    }
}

/// Osaka adds the P-256 precompile, which costs 6,900 gas (EIP-7951).
contract VersionFromSetUp is Measuring {
    function setUp() public override {
        vm.setEvmVersion("osaka");
    }

    function test_precompilesStay(bool) public {
        expect([cost(address(0x100), 1e5, ""), 0, 0, 0, 0, 0], "3002");
    }

    /// forge-config: default.isolate = true
    function test_precompilesFollowIfIsolated(bool) public {
        expect([cost(address(0x100), 1e5, ""), 0, 0, 0, 0, 0], "30902");
    }
}

/// forge-config: default.always_use_create_2_factory = true
contract Factory {
    function test_createsThroughTheFactory(bool) public {
        bytes32 hash = keccak256(type(Box).creationCode);
        require(address(new Box{salt: 0}()) == vm.computeCreate2Address(0, hash));
        require(this.create() != vm.computeCreate2Address("1", hash));
    }

    function create() external returns (address) {
        return address(new Box{salt: "1"}());
    }
}

/// forge-config: default.tx_origin = "0x0000000000000000000000000000000000000B0b"
contract Origin {
    function test_theKeyHasNoEffect(bool) public view {
        require(tx.origin == msg.sender);
    }
}

/// forge-config: default.legacy_assertions = true
contract Legacy {
    bool public failed;
    uint256 other;

    function test_fails_flagSet(bool) public {
        failed = true;
    }

    function test_flagClear(bool) public {
        other = 1;
    }

    /// forge-config: default.legacy_assertions = false
    function test_flagIgnored(bool) public {
        failed = true;
    }
}
