// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

// Each contract that has a property hides its bug behind guards on the state.

/// Hides a number from the techniques that read comparisons.
function veil(uint256 number) pure returns (bytes32) {
    return keccak256(abi.encode(number));
}

/// Functions that change the state, and lead nowhere.
abstract contract Settings {
    uint256[40] private settings;

    function set0(uint256 value) external { settings[0] = value % 2; }
    function set1(uint256 value) external { settings[1] = value % 2; }
    function set2(uint256 value) external { settings[2] = value % 2; }
    function set3(uint256 value) external { settings[3] = value % 2; }
    function set4(uint256 value) external { settings[4] = value % 2; }
    function set5(uint256 value) external { settings[5] = value % 2; }
    function set6(uint256 value) external { settings[6] = value % 2; }
    function set7(uint256 value) external { settings[7] = value % 2; }
    function set8(uint256 value) external { settings[8] = value % 2; }
    function set9(uint256 value) external { settings[9] = value % 2; }
    function set10(uint256 value) external { settings[10] = value % 2; }
    function set11(uint256 value) external { settings[11] = value % 2; }
    function set12(uint256 value) external { settings[12] = value % 2; }
    function set13(uint256 value) external { settings[13] = value % 2; }
    function set14(uint256 value) external { settings[14] = value % 2; }
    function set15(uint256 value) external { settings[15] = value % 2; }
    function set16(uint256 value) external { settings[16] = value % 2; }
    function set17(uint256 value) external { settings[17] = value % 2; }
    function set18(uint256 value) external { settings[18] = value % 2; }
    function set19(uint256 value) external { settings[19] = value % 2; }
    function set20(uint256 value) external { settings[20] = value % 2; }
    function set21(uint256 value) external { settings[21] = value % 2; }
    function set22(uint256 value) external { settings[22] = value % 2; }
    function set23(uint256 value) external { settings[23] = value % 2; }
    function set24(uint256 value) external { settings[24] = value % 2; }
    function set25(uint256 value) external { settings[25] = value % 2; }
    function set26(uint256 value) external { settings[26] = value % 2; }
    function set27(uint256 value) external { settings[27] = value % 2; }
    function set28(uint256 value) external { settings[28] = value % 2; }
    function set29(uint256 value) external { settings[29] = value % 2; }
    function set30(uint256 value) external { settings[30] = value % 2; }
    function set31(uint256 value) external { settings[31] = value % 2; }
    function set32(uint256 value) external { settings[32] = value % 2; }
    function set33(uint256 value) external { settings[33] = value % 2; }
    function set34(uint256 value) external { settings[34] = value % 2; }
    function set35(uint256 value) external { settings[35] = value % 2; }
    function set36(uint256 value) external { settings[36] = value % 2; }
    function set37(uint256 value) external { settings[37] = value % 2; }
    function set38(uint256 value) external { settings[38] = value % 2; }
    function set39(uint256 value) external { settings[39] = value % 2; }
}

contract Token {
    mapping(address => uint256) private balances;

    function mint(address to, uint256 amount) external { balances[to] += amount; }

    function burn(uint256 amount) external { balances[msg.sender] -= amount; }
}

contract Holder {
    function spend(Token token, uint256 amount) external { token.burn(amount); }
}

/// prerequisites: three of forty contracts must each have been given a token of their own.
contract Funding is Settings {
    Token[3] private tokens = [new Token(), new Token(), new Token()];
    Holder[40] private holders;
    bool private paid;

    constructor() {
        for (uint256 i; i < 40; i++) holders[i] = new Holder();
    }

    function mintA(address to, uint64 amount) external { tokens[0].mint(to, amount); }
    function mintB(address to, uint64 amount) external { tokens[1].mint(to, amount); }
    function mintC(address to, uint64 amount) external { tokens[2].mint(to, amount); }

    function pay() external {
        holders[7].spend(tokens[0], 1000);
        holders[19].spend(tokens[1], 1000);
        holders[31].spend(tokens[2], 1000);
        paid = true;
    }

    function property_holds() external view returns (bool) { return !paid; }
}

/// prerequisites: the same, in a handler that swallows the revert.
contract Swallowed is Settings {
    Token[3] private tokens = [new Token(), new Token(), new Token()];
    Holder[40] private holders;
    bool private paid;

    constructor() {
        for (uint256 i; i < 40; i++) holders[i] = new Holder();
    }

    function mintA(address to, uint64 amount) external { tokens[0].mint(to, amount); }
    function mintB(address to, uint64 amount) external { tokens[1].mint(to, amount); }
    function mintC(address to, uint64 amount) external { tokens[2].mint(to, amount); }

    function pay() external {
        try holders[7].spend(tokens[0], 1000) {} catch { return; }
        try holders[19].spend(tokens[1], 1000) {} catch { return; }
        try holders[31].spend(tokens[2], 1000) {} catch { return; }
        paid = true;
    }

    function property_holds() external view returns (bool) { return !paid; }
}

/// contexts: `rehearse` covers every branch of `check` at once. `launch` must pass them one by one,
/// and each wrong digit clears all switches.
contract Rehearsed {
    uint256[7] private switches;
    bool private launched;

    function flip(uint8 index, uint8 digit) external {
        uint256 kept = 1 / (1 + uint256(veil(digit % 16) ^ veil(index % 7 + 3)) % 2 ** 128);
        switches[index % 7] = 1;
        assembly {
            sstore(0, mul(sload(0), kept)) sstore(1, mul(sload(1), kept))
            sstore(2, mul(sload(2), kept)) sstore(3, mul(sload(3), kept))
            sstore(4, mul(sload(4), kept)) sstore(5, mul(sload(5), kept))
            sstore(6, mul(sload(6), kept))
        }
    }

    function rehearse(uint8 count) external pure {
        uint256[7] memory on;
        for (uint256 i; i < count % 8; i++) on[i] = 1;
        check(on);
        revert("only a rehearsal");
    }

    function launch() external {
        check(switches);
        launched = true;
    }

    function check(uint256[7] memory on) private pure {
        require(veil(on[0]) == veil(1));
        require(veil(on[1]) == veil(1));
        require(veil(on[2]) == veil(1));
        require(veil(on[3]) == veil(1));
        require(veil(on[4]) == veil(1));
        require(veil(on[5]) == veil(1));
        require(veil(on[6]) == veil(1));
    }

    function property_holds() external view returns (bool) { return !launched; }
}

/// trimming: `retire` spoils a sequence for good, which shows only after twelve steps.
contract Spoiled is Settings {
    uint256 private level;
    uint256 private retired;

    function retire0() external { retired = 1; }
    function retire1() external { retired = 1; }
    function retire2() external { retired = 1; }
    function retire3() external { retired = 1; }

    function step0() external { require(veil(level) == veil(0)); level = 1; }
    function step1() external { require(veil(level) == veil(1)); level = 2; }
    function step2() external { require(veil(level) == veil(2)); level = 3; }
    function step3() external { require(veil(level) == veil(3)); level = 4; }
    function step4() external { require(veil(level) == veil(4)); level = 5; }
    function step5() external { require(veil(level) == veil(5)); level = 6; }
    function step6() external { require(veil(level) == veil(6)); level = 7; }
    function step7() external { require(veil(level) == veil(7)); level = 8; }
    function step8() external { require(veil(level) == veil(8)); level = 9; }
    function step9() external { require(veil(level) == veil(9)); level = 10; }
    function step10() external { require(veil(level) == veil(10)); level = 11; }
    function step11() external { require(veil(level) == veil(11)); level = 12; }

    function property_holds() external view returns (bool) {
        return veil(level + 100 * retired) != veil(12);
    }
}

/// prerequisites: three actors must each sign up, wait out a month, and confirm.
contract Committee is Settings {
    mapping(uint256 => uint256) private signedAt;
    mapping(uint256 => uint256) private confirmed;
    uint256 private actor;
    bool private passed;

    function switchActor(uint256 seed) external { actor = seed % 12; }

    function sign() external { signedAt[actor] = block.timestamp; }

    function confirm() external {
        require(signedAt[actor] != 0 && block.timestamp > signedAt[actor] + 30 days);
        confirmed[actor] = 1;
    }

    function pass() external {
        require(confirmed[2] == 1);
        require(confirmed[7] == 1);
        require(confirmed[11] == 1);
        passed = true;
    }

    function property_holds() external view returns (bool) { return !passed; }
}
