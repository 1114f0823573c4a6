// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

interface Vm {
    function label(address, string calldata) external;
}

contract Coin {
    mapping(address => uint256) public balanceOf;
    address minter;

    function claim() external { require(minter == address(0)); minter = msg.sender; }

    function mint(address to, uint256 amount) external {
        require(msg.sender == minter);
        balanceOf[to] += amount;
    }

    function transfer(address to, uint256 amount) public virtual {
        balanceOf[msg.sender] -= amount;
        balanceOf[to] += amount;
    }
}

/// A transfer to oneself adds the amount.
contract Doubler is Coin {
    function transfer(address to, uint256 amount) public override {
        (uint256 own, uint256 other) = (balanceOf[msg.sender], balanceOf[to]);
        balanceOf[msg.sender] = own - amount;
        balanceOf[to] = other + amount;
    }
}

contract Proxy {
    address immutable code;

    constructor(address implementation) { code = implementation; }

    fallback(bytes calldata data) external returns (bytes memory) {
        (bool ok, bytes memory output) = code.delegatecall(data);
        require(ok);
        return output;
    }
}

contract Wrapped {
    mapping(address => uint256) public balanceOf;

    function deposit() external payable { balanceOf[msg.sender] += msg.value; }

    function withdraw(uint256 amount) external {
        balanceOf[msg.sender] -= amount;
        payable(msg.sender).transfer(amount);
    }

    function transfer(address to, uint256 amount) external {
        balanceOf[msg.sender] -= amount;
        balanceOf[to] += amount;
    }
}

contract Ticket {
    mapping(address => uint256) public balanceOf;

    function buy() external payable { balanceOf[msg.sender] += msg.value / 100; }

    function redeem(uint256 code) external { balanceOf[msg.sender] += code == 4242 ? 5 : 0; }
}

/// It only deploys. The senders' holdings of `Gold` add up to more than a word.
contract Market {
    constructor() payable {
        Vm vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
        Coin[3] memory coins = [new Coin(), new Coin(), Coin(address(new Proxy(address(new Doubler()))))];
        vm.label(address(coins[0]), "Gold");
        for (uint256 i = 0; i < 3; i++) {
            coins[i].claim();
            coins[i].mint(address(0x10000), i == 0 ? type(uint256).max : 1000);
            coins[i].mint(address(0x20000), i == 0 ? type(uint256).max : 1000);
        }
        Wrapped wrapped = new Wrapped();
        wrapped.deposit{value: 1 ether}();
        wrapped.transfer(address(0x10000), 1 ether);
        new Ticket();
    }
}
