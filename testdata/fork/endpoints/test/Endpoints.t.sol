// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

interface Vm {
    function createSelectFork(string calldata) external returns (uint256);
    function envUint(string calldata) external view returns (uint256);
}

Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);

contract Aliases {
    function testTablesAreEndpoints(bool) external {
        vm.createSelectFork("several");
        require(address(0xb0b).balance == 1000);
        vm.createSelectFork("guarded");
        require(address(0xb0b).balance == 1000 && tx.gasprice == 0);
    }
}

contract Configured {
    function testPriceAndChainId(bool) external {
        require(tx.gasprice == vm.envUint("PRICE") && block.chainid == vm.envUint("CHAIN"));
        vm.createSelectFork("several");
        require(tx.gasprice == vm.envUint("PRICE") && block.chainid == vm.envUint("CHAIN"));
    }
}

contract Socket {
    function testIsAnErrorAndNoRevert(bool) external {
        try vm.createSelectFork("socket") {} catch {}
    }
}
