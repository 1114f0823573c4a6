// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

bool constant BUGGY = true;

interface Client {
    function onLoan(uint256 amount) external payable returns (bytes32);
    function quote() external view returns (uint256 price, bool firm);
    function onFlashLoan(address, address, uint256, uint256, bytes calldata) external returns (bytes32);
}

/// Pays before it clears the credit.
contract Bank {
    mapping(address => uint256) credit;

    constructor() payable {}

    function pay() external payable {
        credit[msg.sender] += msg.value;
    }

    function leave() external {
        uint256 amount = credit[msg.sender];
        if (!BUGGY) credit[msg.sender] = 0;
        (bool ok,) = msg.sender.call{value: amount}("");
        require(ok);
        credit[msg.sender] = 0;
    }

    function property_reserve_kept() external view returns (bool) {
        return address(this).balance >= 100 ether;
    }
}

/// Takes a deposit for the repayment of a loan.
contract Pool {
    uint256 staked;

    constructor() payable {}

    function lend(Client to, uint256 amount) external {
        uint256 held = address(this).balance - (BUGGY ? 0 : staked);
        require(to.onLoan{value: amount}(amount) == keccak256("accepted"));
        require(address(this).balance - (BUGGY ? 0 : staked) >= held);
    }

    function join() external payable {
        staked += msg.value;
    }

    function property_stakes_covered() external view returns (bool) {
        return address(this).balance >= 100 ether + staked;
    }
}

/// Asks twice, by static calls, and trusts the answers to agree.
contract Shop {
    uint256 paid = 1e30;

    function buy() external {
        (uint256 offer, bool firm) = Client(msg.sender).quote();
        require(firm && offer == 1e30 + 12345);
        if (BUGGY) (offer,) = Client(msg.sender).quote();
        paid = offer;
    }

    function property_price_paid() external view returns (bool) {
        return paid >= 1e30;
    }
}

/// Has an assertion that fails only inside a callback, and a property that is false only there.
contract Guarded {
    bool busy;

    function notify() external {
        busy = true;
        (bool ok,) = msg.sender.call("");
        require(ok);
        busy = false;
    }

    function audit(uint256 code) external {
        if (code == 0xc0de) assert(!busy || !BUGGY); // at audit
        busy = busy;
    }

    function property_idle() external view returns (bool) {
        return !busy;
    }
}

/// Forgets a refund that is refused. The refund has only the stipend, so nothing can re-enter it.
contract Throne {
    address payable king;
    uint256 owed;
    bool refunding;

    function claim() external payable {
        assert(!refunding);
        require(msg.value > 0);
        refunding = true;
        if (king != address(0) && !king.send(owed)) require(BUGGY);
        (king, owed, refunding) = (payable(msg.sender), msg.value, false);
    }

    function property_refunds_made() external view returns (bool) {
        return address(this).balance == owed;
    }
}

/// Has a lock for each sender, so only other senders get further in.
contract Locks {
    mapping(address => bool) locked;
    uint256 depth;
    uint256 deepest;

    function enter() external {
        require(!locked[BUGGY ? msg.sender : address(0)]);
        locked[BUGGY ? msg.sender : address(0)] = true;
        if (++depth > deepest) deepest = depth;
        (bool ok,) = msg.sender.call("");
        require(ok);
        depth--;
        locked[BUGGY ? msg.sender : address(0)] = false;
    }

    function property_shallow() external view returns (bool) {
        return deepest < 3;
    }
}

contract Token {
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;

    constructor() {
        balanceOf[msg.sender] = 1000;
    }

    function approve(address spender, uint256 amount) external returns (bool) {
        allowance[msg.sender][spender] = amount;
        return true;
    }

    function transferFrom(address from, address to, uint256 amount) external {
        if (from != msg.sender) allowance[from][msg.sender] -= amount;
        balanceOf[from] -= amount;
        balanceOf[to] += amount;
    }
}

/// Gives ERC-3156 loans, and counts votes by a balance that may be borrowed.
contract Market {
    Token token = new Token();
    bool lending;
    bool outvoted;

    function flashLoan(Client to) external {
        token.transferFrom(address(this), address(to), 1000);
        lending = true;
        bytes32 answer = to.onFlashLoan(msg.sender, address(token), 1000, 0, "");
        require(answer == keccak256("ERC3156FlashBorrower.onFlashLoan"));
        lending = false;
        token.transferFrom(address(to), address(this), 1000);
    }

    function vote() external {
        require(BUGGY || !lending);
        if (token.balanceOf(msg.sender) > 500) outvoted = true;
    }

    function property_not_outvoted() external view returns (bool) {
        return !outvoted;
    }
}

/// Pays before it clears the credit, but only an account that started the transaction.
contract Sound {
    mapping(address => uint256) credit;

    constructor() payable {}

    function put() external payable {
        credit[msg.sender] += msg.value;
    }

    function take() external {
        require(msg.sender == tx.origin);
        (bool ok,) = msg.sender.call{value: credit[msg.sender]}("");
        require(ok);
        credit[msg.sender] = 0;
    }

    function property_sound() external view returns (bool) {
        return address(this).balance >= 100 ether;
    }
}
