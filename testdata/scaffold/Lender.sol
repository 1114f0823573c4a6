// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

import {Coin} from "./Tokens.sol";

interface Borrower {
    function onLoan(uint256 amount) external;
}

/// Upgradeable: the implementation itself can never be initialized.
contract Lender {
    event Initialized();

    bool initialized;
    address public owner;
    Coin token;
    bool open;
    bool lending;
    uint256 public loans;
    mapping(address => uint256) since;
    mapping(address => uint256) credit;

    constructor() {
        initialized = true;
    }

    function initialize(Coin token_) external {
        require(!initialized);
        (initialized, owner, token) = (true, msg.sender, token_);
    }

    function creditOf(address account) external view returns (uint256) {
        return credit[account];
    }

    function start() external {
        require(msg.sender == owner);
        open = true;
    }

    function deposit(uint256 amount) external {
        require(open && amount > 1e18);
        token.transferFrom(msg.sender, address(this), amount);
        (credit[msg.sender], since[msg.sender]) = (credit[msg.sender] + amount, block.timestamp);
    }

    function withdraw() external {
        require(credit[msg.sender] > 0 && block.timestamp > since[msg.sender] + 1 days);
        token.transfer(msg.sender, credit[msg.sender]);
        credit[msg.sender] = 0;
    }

    function lend(Borrower borrower, uint256 amount) external {
        lending = true;
        borrower.onLoan(amount);
        require(!lending);
    }

    function repay() external {
        require(lending);
        (lending, loans) = (false, loans + 1);
    }
}

contract Clone {
    address immutable logic;

    constructor(address target) {
        logic = target;
    }

    fallback(bytes calldata input) external returns (bytes memory output) {
        bool succeeded;
        (succeeded, output) = logic.delegatecall(input);
        require(succeeded);
    }
}

abstract contract Fixture {
    Lender lenderImplementation;
    Lender private lender;
    Coin coin;

    function setUp() external {
        lenderImplementation = new Lender();
        lender = Lender(address(new Clone(address(lenderImplementation))));
        lender.initialize(coin = new Coin());
    }

    function test_nothing() external pure {
        assert(false);
    }
}
