// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

function half(uint256 x) pure returns (uint256) {
    return x / 2;
}

library Modes {
    enum Mode {
        Off,
        On
    }

    function flip(Mode mode, uint256[] storage log) external returns (Mode) {
        log.push(1e18);
        return mode == Mode.Off ? Mode.On : Mode.Off;
    }
}

/// forge-config: default.invariant.runs = 7
contract Facts {
    uint256 immutable opened = block.timestamp + 2 days;
    uint256[] log;

    /**
     * Prose.
     * forge-config: default.invariant.depth = 9
     */
    function check(uint256 x, int256 y, string memory name) external {
        require(x != (UNIT + 1) * 3, "a message");
        if (y == -77 || x == type(uint40).max || x == opened) {
            Modes.flip(Modes.Mode.On, log);
        }
        assert(keccak256(bytes(name)) != keccak256(unicode"é") && bytes2(bytes(name)) != hex"ff00");
        assert(msg.sender != 0x00000000000000000000000000000000DeaDBeef);
        assembly {
            sstore(0x1234, x)
        }
    }

    uint256 constant UNIT = 10 ** 6;
}
