// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

import "./Kinds.sol";

struct FuzzSelector { address addr; bytes4[] selectors; }

abstract contract Base {
    address logic = address(new Logic());
    address app;
    address[] targets;
    address[] excluded;
    string[] excludedNames;
    FuzzSelector[] selected;
    FuzzSelector[] deselected;

    function targetContracts() external view returns (address[] memory) { return targets; }
    function excludeContracts() external view returns (address[] memory) { return excluded; }
    function excludeArtifacts() external view returns (string[] memory) { return excludedNames; }
    function targetSelectors() external view returns (FuzzSelector[] memory) { return selected; }
    function excludeSelectors() external view returns (FuzzSelector[] memory) { return deselected; }

    function name(address proxy) internal { targets.push(app = proxy); }
    function list(FuzzSelector[] storage all, address at, bytes4 selector) internal {
        all.push().addr = at;
        all[all.length - 1].selectors.push(selector);
    }
    function invariant_whole() public view virtual { require(!Logic(app).broken()); }
}

// Each suite whose name begins with `Fails` has a way to `Logic.hit` through `app`.
contract FailsClone is Base { function setUp() public { app = clone(logic, "arguments"); } }
contract FailsAppender is Base { function setUp() public { name(address(new Appender(logic))); } }
contract FailsRouter is Base { function setUp() public { name(address(new Router(logic))); } }
contract FailsDiamond is Base {
    function setUp() public { name(address(new Diamond(logic, true))); list(deselected, app, Diamond.cut.selector); }
}
contract FailsTransparent is Base {
    function setUp() public { name(address(new Transparent(logic, address(0x10000)))); }
}
contract FailsNested is Base { function setUp() public { name(clone(address(new Appender(logic)), "")); } }
contract FailsRelay is Base { function setUp() public { app = logic; targets.push(address(new Relay(logic))); } }
contract FailsSelected is Base {
    function setUp() public { name(address(new Front(logic))); list(selected, app, Logic.hit.selector); }
}
contract FailsAfterCut is Base { function setUp() public { name(address(new Diamond(address(new Harmless()), false))); } }
contract FailsAfterUpgrade is Base { function setUp() public { name(address(new Front(address(new Uups())))); } }
contract FailsAfterBeacon is Base {
    function setUp() public {
        Beacon beacon = new Beacon(address(new Harmless()), logic);
        name(address(new BeaconProxy(beacon)));
        targets.push(address(beacon));
    }
}
contract FailsAfterCreation is Base {
    Factory factory = new Factory();
    function invariant_whole() public view override {
        require(factory.last() == address(0) || !Logic(factory.last()).broken());
    }
}

// forge passes each of these, and their filters say why.
abstract contract Guarded is Base {
    address other = address(new Harmless());
    constructor() { app = address(new Front(logic)); }
}
contract ExcludesProxy is Guarded { function setUp() public { excluded.push(app); } }
contract ExcludesLogic is Guarded { function setUp() public { excluded.push(logic); } }
contract ExcludesArtifact is Guarded { function setUp() public { excludedNames.push("Logic"); } }
contract ExcludesSelector is Guarded { function setUp() public { list(deselected, logic, Logic.hit.selector); } }
contract ExcludesOnProxy is Guarded { function setUp() public { list(deselected, app, Logic.hit.selector); } }
contract NamesAnother is Guarded { function setUp() public { targets.push(other); } }
contract ListsSelectors is Guarded { function setUp() public { list(selected, other, Harmless.hit.selector); } }
contract ListsOnLogic is Guarded {
    function setUp() public { targets.push(app); list(selected, logic, Logic.tick.selector); }
}
contract ExcludesUpgrade is Base {
    function setUp() public { name(address(new Front(address(new Uups())))); excludedNames.push("Logic"); }
}
/// forge-config: default.invariant.fail_on_revert = true
contract RevertsInProxy is Base {
    function setUp() public { app = address(new Transparent(address(new Harmless()), address(0x10000))); }
}
