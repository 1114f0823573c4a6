// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

interface Vm {
    function label(address account, string calldata name) external;
}

contract Deadline {
    uint256 private immutable start = block.timestamp;

    function echidna_early() external view returns (bool) {
        return block.timestamp < start + 30 days;
    }

    function echidna_funded() external view returns (bool) {
        return address(this).balance > 0;
    }

    function echidna_forward() external view returns (bool) {
        return block.timestamp >= start;
    }
}

contract Idle {
    function echidna_has_code() external view returns (bool) {
        return address(this).code.length > 0;
    }
}

contract Onlooker is Idle {
    Labelled private watched = new Labelled();
}

contract Labelled {
    event Paid(address indexed to, uint256 amount);

    constructor() {
        Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).label(address(0xbeef), "Treasury");
    }

    function pay() external {
        emit Paid(address(0xbeef), 3);
        assert(false);
    }
}
