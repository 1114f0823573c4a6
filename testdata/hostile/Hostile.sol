// SPDX-License-Identifier: UNLICENSED
pragma solidity 0.8.28;

function spin() pure {
    assembly {
        for {} 1 {} {}
    }
}

abstract contract Holds {
    function property_holds() external pure returns (bool) {
        return true;
    }
}

contract EndlessHandler is Holds {
    function run() external {
        spin();
    }
}

contract EndlessProperty {
    uint256 count;

    function run() external {
        count++;
    }

    function property_spins() external view returns (bool) {
        if (count > 0) spin();
        return true;
    }
}

contract EndlessConstructor is Holds {
    constructor() {
        spin();
    }

    function run() external {}
}

/// Fails at once, but takes a long time over it.
contract SlowFailure {
    function run() external {
        while (gasleft() > 100_000) {}
        assert(false);
    }
}

contract MemoryBomb is Holds {
    function touch(uint32 offset) external {
        assembly {
            mstore(offset, 1)
        }
    }

    function grow() external {
        assembly {
            for { let end := 64 } 1 { end := mul(end, 2) } { mstore(end, 1) }
        }
    }

    function nest() external {
        assembly {
            mstore(4000000, 1)
        }
        this.nest();
    }
}

contract Recursion is Holds {
    function outer() external {
        this.outer();
    }

    function inner(uint256 depth) public returns (uint256) {
        return inner(depth + 1) + 1;
    }

    function tree() external {
        try this.tree() {} catch {}
        try this.tree() {} catch {}
    }
}

contract Child {
    uint256 value;

    function set(uint256 to) external {
        value = to;
    }
}

contract MassCreation is Holds {
    function create() external {
        while (gasleft() > 500_000) new Child();
    }
}

contract MassStorage is Holds {
    uint256[] values;

    function fill() external {
        while (gasleft() > 100_000) values.push(1);
    }

    function fillTransient() external {
        assembly {
            for { let key := 0 } gt(gas(), 100000) { key := add(key, 1) } { tstore(key, 1) }
        }
    }
}

contract HugeOutput is Holds {
    function give() external {
        assembly {
            return(0, 2000000)
        }
    }

    function refuse() external {
        assembly {
            revert(0, 2000000)
        }
    }

    function logLarge() external {
        assembly {
            for {} gt(gas(), 2000000) {} { log0(0, 100000) }
        }
    }

    function logMany() external {
        assembly {
            for {} gt(gas(), 10000) {} { log0(0, 0) }
        }
    }
}

contract SelfDestruct is Holds {
    function end(address payable heir) external {
        selfdestruct(heir);
    }
}

contract HugeArray is Holds {
    function take(uint256[100000000] calldata) external {}

    function takeNested(bytes[30000][30000] calldata) external {}

    function takeMany(uint256[1000000][] calldata) external {}

    function takeLarge(uint256[100000] calldata) external {}

    function run() external {}
}

contract EndlessEvents is Holds {
    function log() external {
        assembly {
            for {} 1 {} { log0(0, 0) }
        }
    }
}

contract EndlessLookups is Holds {
    function look() external {
        assembly {
            for { let key := 0 } 1 { key := add(key, add(1, tload(key))) } {}
        }
    }
}
