// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import "./Parts.sol";

/// forge-config: default.isolate = true
contract Isolated is Measuring {
    uint256 public transient flag;
    uint256 own = 1;

    receive() external payable {}

    function write(uint256 to) external {
        own = to;
    }

    function test_transientStorage(bool) public {
        flag = 3;
        expect([box.raise(), box.raise(), box.flag(), box.flagOf(address(this)), box.flag(), flag], "1 1 0 0 0 3");
    }

    /// forge-config: default.isolate = false
    function test_inlineConfigTurnsItOff(bool) public {
        expect([box.raise(), box.raise(), box.flag(), 0, 0, 0], "1 2 2");
    }

    function test_coldSlotsAndOriginalValues(bool) public {
        uint256[6] memory gas;
        gas[0] = cost(abi.encodeCall(Box.set, 2));
        gas[1] = cost(abi.encodeCall(Box.set, 3));
        gas[2] = cost(abi.encodeCall(Box.set, 0));
        gas[3] = uint64(vm.lastCallGas().refund);
        gas[4] = cost(abi.encodeCall(Box.set, 1));
        gas[5] = cost(abi.encodeCall(Box.setAndRevert, 4));
        expect(gas, "29674 27174 22362 4800 44274 27209");
    }

    function test_theTestKeepsItsOwnOriginalValues(bool) public {
        uint256[6] memory gas;
        own = 2;
        gas[0] = cost(address(this), 1e6, abi.encodeCall(this.write, 3));
        gas[1] = gasleft();
        own = 4;
        gas[1] -= gasleft();
        expect(gas, "27175 169");
    }

    function test_staticCallsAreCold(bool) public {
        uint256[6] memory gas;
        gas[0] = costOfValue();
        gas[1] = costOfValue();
        gas[2] = cost(abi.encodeCall(Box.set, 2));
        gas[3] = costOfValue();
        gas[4] = costOfBalance(address(this));
        gas[5] = costOfBalance(block.coinbase);
        expect(gas, "7583 7583 29674 3080 2636 136");
    }

    function test_warmthAfterACall(bool) public {
        (address fresh, address cooled) = (address(0xF1), address(0xF2));
        costOfBalance(cooled);
        box.value();
        box.touch(fresh);
        box.touch(cooled);
        expect([costOfBalance(fresh), costOfBalance(cooled), costOfBalance(address(box)), 0, 0, 0], "136 2636 136");
    }

    function test_littleGas(bool) public {
        uint256[6] memory gas;
        bytes memory data = abi.encodeCall(Box.set, 2);
        gas[0] = cost(address(box), 100, data);
        gas[1] = cost(address(box), 1000, data);
        gas[2] = cost(address(box), 10_000, data);
        gas[3] = box.value();
        gas[4] = vm.getNonce(address(this));
        gas[5] = gasleft();
        payable(box).transfer(1);
        gas[5] -= gasleft();
        expect(gas, "3011 1505 505 2 4 11592");
    }

    function test_calldataFloor(bool) public {
        expect([cost(address(0xF1), 1e6, new bytes(2000)), 0, 0, 0, 0, 0], "44407");
    }

    function test_nonces(bool) public {
        uint256[6] memory nonces;
        box.set(2);
        nonces[0] = vm.getNonce(address(this));
        cost(abi.encodeCall(Box.setAndRevert, 4));
        box.value();
        nonces[1] = vm.getNonce(address(this));
        require(address(new Box()) == vm.computeCreateAddress(address(this), nonces[1]));
        nonces[2] = vm.getNonce(address(this));
        vm.prank(address(0xB0B));
        box.set(3);
        vm.prank(address(0xB0B));
        (bool paid,) = address(box).call{value: 1}("");
        require(!paid);
        nonces[3] = vm.getNonce(address(0xB0B));
        vm.mockCall(address(box), "", "");
        box.set(4);
        nonces[4] = vm.getNonce(address(this));
        expect(nonces, "3 4 5 1 5");
    }

    function test_creations(bool) public {
        uint256[6] memory gas;
        gas[0] = gasleft();
        assembly {
            pop(create(0, 0, 1))
        }
        gas[0] -= gasleft();
        gas[1] = gasleft();
        assembly {
            pop(create2(0, 0, 1, 0))
        }
        gas[1] -= gasleft();
        gas[2] = gasleft();
        vm.deployCode("Isolate.t.sol:Empty");
        gas[2] = gas[2] - gasleft() < 53_000 ? 1 : 2;
        expect(gas, "85071 32074 1");
    }

    /// forge 1.8 deletes the contract.
    function test_aNewContractSurvivesALaterCall(bool) public {
        Box created = new Box();
        created.destroy();
        created.set(5);
        expect([created.value(), 0, 0, 0, 0, 0], "5");
    }

    function test_selfdestructsFinish(bool) public {
        Doomed doomed = new Doomed();
        address target = doomed.createAndDestroy();
        uint256[6] memory hasCode;
        hasCode[0] = target.code.length > 0 ? 1 : 2;
        box.value();
        hasCode[1] = target.code.length > 0 ? 1 : 2;
        hasCode[2] = doomed.createAndDestroy() == target ? 1 : 2;
        hasCode[3] = doomed.createAndDestroy() == target ? 1 : 2;
        expect(hasCode, "1 2 1 1");
    }
}

contract Empty {}

contract Doomed {
    function createAndDestroy() external returns (address) {
        Box box = new Box{salt: 0}();
        box.destroy();
        return address(box);
    }
}

/// forge-config: default.isolate = true
contract IsolatedAccessList is Measuring {
    function test_isPaidForAndWarm(bool) public {
        uint256[6] memory gas;
        box.set(2);
        gas[0] = cost(abi.encodeCall(Box.set, 3));
        Vm.AccessListItem[] memory list = new Vm.AccessListItem[](1);
        list[0] = Vm.AccessListItem(address(box), new bytes32[](1));
        vm.accessList(list);
        gas[1] = cost(abi.encodeCall(Box.set, 4));
        expect(gas, "27174 29368");
    }
}
