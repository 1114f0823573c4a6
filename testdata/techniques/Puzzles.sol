// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

// Each contract has the kind of bug that one search technique is for.

/// Hides a number from the techniques that read comparisons.
function veil(uint256 number) pure returns (bytes32) {
    return keccak256(abi.encode(number));
}

/// waypoints: two dials must reach their marks together, and no branch shows the way.
contract Dials {
    int256 private x;
    int256 private y;

    function east() external { x += 3; y -= 1; }
    function west() external { x -= 2; }
    function north() external { y += 2; x -= 1; }
    function south() external { y -= 3; }

    function property_holds() external view returns (bool) { return x != 41 || y != 29; }
}

/// sharpening: a limit is one too generous, and is stored nowhere.
contract Limit {
    uint256 private collateral = 1e18;
    uint256 private debt;
    bytes32 private excess;

    function deposit(uint96 amount) external { collateral += amount; }

    function borrow(uint256 amount) external {
        uint256 limit = collateral * 731 / 1000 + 1;
        require(amount <= limit - debt);
        debt += amount;
        excess = veil(debt / limit);
    }

    function property_holds() external view returns (bool) { return excess != veil(1); }
}

/// counts: a list must get four members. Each takes three steps, and a wrong step empties it.
contract Roster {
    uint256[] private members;
    uint256 private stage;
    bytes32 private total;

    function invite() external { advance(0); }
    function vouch() external { advance(1); }
    function accept() external { advance(2); }

    function advance(uint256 expected) private {
        if (stage != expected) {
            delete members;
            return;
        }
        stage = (stage + 1) % 3;
        if (stage != 0) return;
        members.push(1);
        uint256 sum;
        for (uint256 i; i != members.length; i++) sum += members[i];
        total = veil(sum);
    }

    function property_holds() external view returns (bool) { return total != veil(4); }
}

/// repetition: one claim must come four times in a row.
contract Replay {
    uint256 private last;
    uint256 private repeats;
    bytes32 private shown;

    function claim(uint256 a, uint256 b, uint256 c) external {
        require(a > 2 ** 70 && b > 2 ** 70 && c > 2 ** 70);
        uint256 id = uint256(keccak256(abi.encode(a, b, c, msg.sender)));
        repeats = (repeats + 1) * (1 / (1 + (id ^ last) % 2 ** 128));
        (last, shown) = (id, veil(repeats));
    }

    function other0(uint256 id) external { last = id; }
    function other1(uint256 id) external { last = id; }
    function other2(uint256 id) external { last = id; }
    function other3(uint256 id) external { last = id; }
    function other4(uint256 id) external { last = id; }
    function other5(uint256 id) external { last = id; }
    function other6(uint256 id) external { last = id; }
    function other7(uint256 id) external { last = id; }
    function other8(uint256 id) external { last = id; }
    function other9(uint256 id) external { last = id; }
    function other10(uint256 id) external { last = id; }
    function other11(uint256 id) external { last = id; }
    function other12(uint256 id) external { last = id; }
    function other13(uint256 id) external { last = id; }
    function other14(uint256 id) external { last = id; }
    function other15(uint256 id) external { last = id; }
    function other16(uint256 id) external { last = id; }
    function other17(uint256 id) external { last = id; }
    function other18(uint256 id) external { last = id; }
    function other19(uint256 id) external { last = id; }

    function property_holds() external view returns (bool) { return shown != veil(3); }
}

/// weights: the one function that matters is among many getters.
contract Crowd {
    uint256 private digits;
    bytes32 private code;
    bool public g0; bool public g1; bool public g2; bool public g3; bool public g4;
    bool public g5; bool public g6; bool public g7; bool public g8; bool public g9;
    bool public g10; bool public g11; bool public g12; bool public g13; bool public g14;
    bool public g15; bool public g16; bool public g17; bool public g18; bool public g19;
    bool public g20; bool public g21; bool public g22; bool public g23; bool public g24;
    bool public g25; bool public g26; bool public g27; bool public g28; bool public g29;
    bool public g30; bool public g31; bool public g32; bool public g33; bool public g34;
    bool public g35; bool public g36; bool public g37; bool public g38; bool public g39;
    bool public g40; bool public g41; bool public g42; bool public g43; bool public g44;
    bool public g45; bool public g46; bool public g47; bool public g48; bool public g49;
    bool public g50; bool public g51; bool public g52; bool public g53; bool public g54;
    bool public g55; bool public g56; bool public g57; bool public g58; bool public g59;
    bool public g60; bool public g61; bool public g62; bool public g63; bool public g64;
    bool public g65; bool public g66; bool public g67; bool public g68; bool public g69;
    bool public g70; bool public g71; bool public g72; bool public g73; bool public g74;
    bool public g75; bool public g76; bool public g77; bool public g78; bool public g79;
    bool public g80; bool public g81; bool public g82; bool public g83; bool public g84;
    bool public g85; bool public g86; bool public g87; bool public g88; bool public g89;
    bool public g90; bool public g91; bool public g92; bool public g93; bool public g94;
    bool public g95; bool public g96; bool public g97; bool public g98; bool public g99;

    function enter(uint8 digit) external {
        digits = (digits * 4 + digit % 4) % 4096;
        code = veil(digits);
    }

    function property_holds() external view returns (bool) { return code != veil(2843); }
}

/// prerequisites: five of eight chains must each be called in order, and none has a branch.
contract Relay {
    uint256[40] private v;

    function f0() external { v[0] = 1; }
    function f1() external { v[1] = v[0]; }
    function f2() external { v[2] = v[1]; }
    function f3() external { v[3] = v[2]; }
    function f4() external { v[4] = v[3]; }
    function f5() external { v[5] = 1; }
    function f6() external { v[6] = v[5]; }
    function f7() external { v[7] = v[6]; }
    function f8() external { v[8] = v[7]; }
    function f9() external { v[9] = v[8]; }
    function f10() external { v[10] = 1; }
    function f11() external { v[11] = v[10]; }
    function f12() external { v[12] = v[11]; }
    function f13() external { v[13] = v[12]; }
    function f14() external { v[14] = v[13]; }
    function f15() external { v[15] = 1; }
    function f16() external { v[16] = v[15]; }
    function f17() external { v[17] = v[16]; }
    function f18() external { v[18] = v[17]; }
    function f19() external { v[19] = v[18]; }
    function f20() external { v[20] = 1; }
    function f21() external { v[21] = v[20]; }
    function f22() external { v[22] = v[21]; }
    function f23() external { v[23] = v[22]; }
    function f24() external { v[24] = v[23]; }
    function f25() external { v[25] = 1; }
    function f26() external { v[26] = v[25]; }
    function f27() external { v[27] = v[26]; }
    function f28() external { v[28] = v[27]; }
    function f29() external { v[29] = v[28]; }
    function f30() external { v[30] = 1; }
    function f31() external { v[31] = v[30]; }
    function f32() external { v[32] = v[31]; }
    function f33() external { v[33] = v[32]; }
    function f34() external { v[34] = v[33]; }
    function f35() external { v[35] = 1; }
    function f36() external { v[36] = v[35]; }
    function f37() external { v[37] = v[36]; }
    function f38() external { v[38] = v[37]; }
    function f39() external { v[39] = v[38]; }

    function property_holds() external view returns (bool) {
        return veil(v[4] + v[9] + v[14] + v[19] + v[24] + v[29] + v[34] + v[39]) != veil(5);
    }
}

/// climbing: the top of a hill is at no constant of the code, and no comparison leads there.
contract Hill {
    int256 private height = type(int256).min;

    function walk(uint64 to) external {
        int256 distance = int256(uint256(to)) * 3 - int256(uint256(uint64(uint256(veil(0))))) * 3;
        unchecked { height = -distance * distance; }
    }

    function optimize_height() external view returns (int256) { return height; }
}

/// solving: a price grows with its tick, but through branches on the tick's bits, so no one path's
/// expression shows how.
contract Ticks {
    uint256 private price;

    function move(uint32 tick) external { price = priceAt(tick); }

    function priceAt(uint256 tick) private pure returns (uint256 result) {
        result = 1e36;
        for (uint256 factor = 1e36 + 1e27; tick != 0; tick >>= 1) {
            if (tick & 1 != 0) result = result * factor / 1e36;
            factor = factor * factor / 1e36;
        }
    }

    function property_holds() external view returns (bool) { return price / 1e27 != 6_999_999_999; }
}
