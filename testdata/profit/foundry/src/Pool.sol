// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

bool constant BUGGY = true;

contract Token {
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;
    address immutable owner = msg.sender;

    event Approval(address indexed holder, address indexed spender, uint256 amount);

    function mint(address to, uint256 amount) external {
        require(msg.sender == owner);
        balanceOf[to] += amount;
    }

    function approve(address spender, uint256 amount) external returns (bool) {
        allowance[msg.sender][spender] = amount;
        emit Approval(msg.sender, spender, amount);
        return true;
    }

    function transferFrom(address from, address to, uint256 amount) external {
        allowance[from][msg.sender] -= amount;
        balanceOf[from] -= amount;
        balanceOf[to] += amount;
    }
}

contract Pool {
    address immutable owner;
    uint256 immutable opens = block.timestamp + 3 days;

    constructor(address admin) payable { owner = admin; }

    function sweep() external {
        require(msg.sender == owner);
        payable(owner).transfer(address(this).balance);
    }

    function rebate() external {
        require(BUGGY && block.timestamp >= opens);
        payable(msg.sender).transfer(5);
    }

    function notify(address target, bytes calldata data) external {
        require(BUGGY && target != address(this));
        (bool ok,) = target.call(data);
        require(ok);
    }

    function migrate(address code) external {
        require(BUGGY && code != address(this));
        (bool ok,) = code.delegatecall("");
        require(ok);
    }

    function retire(uint256 code) external {
        require(BUGGY && code == 99);
        selfdestruct(payable(owner));
    }
}
