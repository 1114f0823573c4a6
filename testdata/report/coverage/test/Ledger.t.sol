// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Ledger} from "../src/Ledger.sol";

contract LedgerTest {
    function test_every_input() external {
        Ledger ledger = new Ledger();
        for (uint256 x = 0; x < 256; x++) {
            ledger.note(uint8(x));
            ledger.twin(uint8(x));
            ledger.sum(uint8(x));
            ledger.free(uint8(x));
            try ledger.locked(uint8(x)) {} catch {}
            try ledger.refuse(uint8(x)) {} catch {}
        }
        ledger.property_thawed();
    }
}
