// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

/// A rounding loss and a theft break one property.
contract Pot {
    uint256 held = 1000e18;
    uint256 owed = 1000e18;
    bool armed;

    function dust() external { held -= 1; }

    function arm(uint256 key) external { armed = key == 7; }

    function drain() external {
        require(armed);
        held = 0;
    }

    function property_solvent() external view returns (bool) {
        return held >= owed;
    }
}

contract Token {
    mapping(address => uint256) public balanceOf;

    function mint(address to, uint256 amount) external { balanceOf[to] += amount; }

    function transfer(address to, uint256 amount) external {
        balanceOf[msg.sender] -= amount;
        balanceOf[to] += amount;
    }
}

/// Forwards every call, as a proxy does.
contract Clone {
    address immutable implementation = address(new Token());

    fallback(bytes calldata input) external returns (bytes memory output) {
        bool ok;
        (ok, output) = implementation.delegatecall(input);
        require(ok);
    }
}

/// Either of two functions prepares one bug: `withdraw` pays a tenth too much.
contract Bank {
    struct Position { uint128 amount; uint64 since; bool open; }

    Token token = Token(address(new Clone()));
    mapping(address => Position) positions;
    address[] users;
    uint256 owed = 1000e18;

    constructor() { token.mint(address(this), owed); }

    function deposit(uint96 amount) public {
        require(amount <= 500e18);
        token.mint(address(this), amount);
        positions[msg.sender] = Position(amount, uint64(block.timestamp), true);
        users.push(msg.sender);
        owed += amount;
    }

    function enter(uint96 amount) external { deposit(amount); }

    function withdraw(uint96 amount) external {
        require(block.timestamp >= positions[msg.sender].since + 2 days);
        positions[msg.sender].amount -= amount;
        owed -= amount;
        token.transfer(msg.sender, amount + amount / 10);
    }

    function check() external view {
        assert(
            token.balanceOf(address(this)) >= owed
        );
    }
}

/// `deposit` loses 1 wei, and a loan that is deposited counts as repaid.
contract Lender {
    uint256 public held = 1000e18;
    uint256 public owed = 1000e18;

    function deposit(uint96 amount) external {
        held += amount;
        owed += uint256(amount) + 1;
    }

    function lend(uint96 amount) external {
        uint256 before = held;
        held -= amount;
        Desk(msg.sender).onLoan(amount);
        require(held >= before);
    }
}

/// Handlers, which both end in `Lender.deposit`.
contract Desk {
    bool public IS_TEST = true;
    Lender lender = new Lender();

    function deposit(uint96 amount) external { lender.deposit(amount); }

    function borrow(uint96 amount) external { lender.lend(amount); }

    function onLoan(uint96 amount) external {
        require(msg.sender == address(lender));
        lender.deposit(amount);
    }

    function property_solvent() external view returns (bool) {
        return lender.held() >= lender.owed();
    }
}

/// Each assertion has another form, and misses by `x - 100`.
contract Forms {
    function plain(uint8 x) external pure { assert(x <= 100); }

    function strict(uint8 x) external pure { assert(101 > x); }

    function signed(int8 x) external pure { assert(-int256(x) >= -100); }

    function negated(uint8 x) external pure { if (x > 100) assert(false); }

    function helped(uint8 x) external pure { lte(x, 100); }

    function equal(uint8 x) external pure { assert((x > 100 ? x : 100) == 100); }

    /// No comparison of numbers fails here.
    function flag(uint8 x, bool on) external pure {
        require(x > 5);
        assert(on);
    }

    function lte(uint256 a, uint256 b) internal pure { if (!(a <= b)) assert(false); }
}
