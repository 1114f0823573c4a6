// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

interface Vm {
    function deal(address, uint256) external;
    function prank(address) external;
}

Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);

contract Bank {
    mapping(address => uint256) credit;
    address immutable owner = msg.sender;

    constructor() payable {}

    function pay() external payable { credit[msg.sender] += msg.value; }

    function reward(address to, uint256 amount) public {
        require(msg.sender == owner && amount <= 1 ether);
        credit[to] += amount;
    }

    function leave() external {
        uint256 amount = credit[msg.sender];
        credit[msg.sender] = 0;
        (bool ok,) = msg.sender.call{value: amount}("");
        require(ok);
    }
}

contract Leaky is Bank {
    bool leaked;

    constructor() payable {}

    function refund(uint64 amount) external {
        require(!leaked && amount >= 7 && amount <= 123456789);
        leaked = true;
        payable(msg.sender).transfer(amount);
    }
}

/// Its handlers fund the senders and act as the owner.
contract Generous {
    Bank bank = new Bank{value: msg.value}();

    constructor() payable {}

    function fund(uint128 amount) external { vm.deal(msg.sender, msg.sender.balance + amount); }

    function burn() external { vm.deal(msg.sender, msg.sender.balance / 2); }

    function reward(address to) external { bank.reward(to, 1 ether); }

    function tip(uint64 amount) external {
        vm.deal(address(this), amount);
        payable(msg.sender).transfer(amount);
    }

    function pay(uint64 amount) external {
        vm.prank(msg.sender);
        bank.pay{value: amount}();
    }

    function leave() external {
        vm.prank(msg.sender);
        bank.leave();
    }
}

/// A handler whose runtime code does not hold the cheatcodes' address.
contract Stored {
    Vm hevm = vm;
    Bank bank = new Bank{value: msg.value}();

    constructor() payable {}

    function reward(address to) external {
        hevm.deal(address(bank), 1 ether);
        bank.reward(to, 1 ether);
    }
}

/// A revert takes a payment back, but not the `deal` that counted it in.
contract Juggler {
    constructor() payable {}

    function attempt(address payable to) external {
        require(msg.sender == address(this));
        to.transfer(1 ether);
        vm.deal(to, to.balance + 1);
        vm.deal(to, to.balance + 1);
        revert();
    }

    function juggle() external {
        try this.attempt(payable(msg.sender)) {} catch {}
    }
}

contract FundedLeak is Leaky {
    constructor() payable {}

    function fund() external {
        vm.deal(msg.sender, msg.sender.balance + 1 ether);
        credit[address(0)] |= 1;
    }

    function spill() external {
        require(credit[address(0)] == 1);
        credit[address(0)] = 3;
        payable(msg.sender).transfer(3);
    }
}

/// The set-up gives one sender a claim, and another a role.
contract Promised is Bank {
    address keeper = address(0x20000);

    constructor() payable { reward(address(0x10000), 1 ether); }

    function sweep() external {
        require(msg.sender == keeper);
        payable(msg.sender).transfer(1);
    }
}

contract Wallet {
    constructor() payable {}

    bool open;

    function unlock(uint256 code) external { open = code == 77; }

    function run(address code) external {
        require(open);
        (bool ok,) = code.delegatecall("");
        require(ok);
    }

    function close() external {
        require(open);
        selfdestruct(payable(address(0)));
    }
}

contract Helper {
    constructor() { selfdestruct(payable(address(0))); }
}

/// Nothing that it lets a caller do lasts.
contract Simulator {
    constructor() payable {}

    address immutable owner = msg.sender;
    uint256 runs;

    function simulate(address code) external {
        (bool ok,) = code.delegatecall("");
        require(!ok && code.code.length == 0);
    }

    function attempt(address code) external {
        try this.simulate(code) {} catch { runs++; }
    }

    function help() external { new Helper(); }

    function close() external {
        require(msg.sender == owner);
        selfdestruct(payable(owner));
    }
}

/// It checks the selector where the usual encoding has it.
contract Gate {
    constructor() payable {}

    function ping() external view { require(msg.sender == address(this)); }

    function sweep(address payable to) external {
        require(msg.sender == address(this));
        to.transfer(11);
    }

    function execute(address target, bytes calldata data) external {
        require(target == address(this) && bytes4(msg.data[100:]) == this.ping.selector);
        (bool ok,) = target.call(data);
        require(ok);
    }
}

/// Anyone may queue a call, which runs a day later.
contract Timelock {
    struct Action { address target; bytes data; uint256 time; }

    Action action;

    constructor() payable {}

    function queue(address target, bytes calldata data) external {
        action = Action(target, data, block.timestamp + 1 days);
    }

    function run() external {
        require(action.time != 0 && block.timestamp >= action.time);
        (bool ok,) = action.target.call(action.data);
        require(ok);
    }

    function pay() external {
        require(msg.sender == address(this));
        payable(tx.origin).transfer(13);
    }
}

contract Plugin {
    function run(address code) external {
        (bool ok,) = code.delegatecall("");
        require(ok);
    }
}

/// Whoever has a plugin made may run any code in it.
contract Factory {
    Plugin plugin;

    constructor() payable {}

    function make() external { plugin = new Plugin(); }

    function run(address code) external { plugin.run(code); }
}
