// SPDX-License-Identifier: MIT
pragma solidity 0.8.28;

contract Token {
    event Transfer(address indexed from, address indexed to, uint256 amount);

    error Short(uint256 missing);

    uint8 public immutable decimals;
    uint256 public totalSupply;
    mapping(address => uint256) public balanceOf;

    constructor(uint8 places) {
        decimals = places;
    }

    function mint(address to, uint256 amount) external {
        totalSupply += amount;
        balanceOf[to] += amount;
        emit Transfer(address(0), to, amount);
    }

    function move(address from, address to, uint256 amount) external {
        if (balanceOf[from] < amount) revert Short(amount - balanceOf[from]);
        balanceOf[from] -= amount;
        balanceOf[to] += amount;
        emit Transfer(from, to, amount);
    }
}

/// Uses much of what solc can emit: packed structs, signed numbers, strings, arrays and try/catch.
contract Market {
    struct Position {
        uint96 shares;
        int64 drift;
        uint40 since;
        bytes3 tag;
        bool open;
    }

    Token[] private tokens;
    mapping(address => mapping(uint256 => Position)) private positions;
    uint32[] private prices;
    string private note;
    bool private transient busy;

    constructor() {
        tokens.push(new Token(18));
    }

    modifier once() {
        require(!busy, "busy");
        busy = true;
        _;
        busy = false;
    }

    function list(uint256 places) external {
        if (tokens.length < 4) tokens.push(new Token{salt: bytes32(places % 3)}(uint8(places % 19)));
    }

    function deposit(uint256 which, uint256 amount) external once returns (Position memory) {
        Token token = tokens[which % tokens.length];
        token.mint(msg.sender, amount % 10 ** token.decimals());
        try token.move(msg.sender, address(this), amount >> (which % 256)) {}
        catch (bytes memory reason) {
            note = string.concat("refused ", digits(uint256(keccak256(reason)) % 1e30));
        }
        Position storage position = positions[msg.sender][which % 3];
        position.shares += uint96(scale(amount, token.balanceOf(address(this)), token.totalSupply() + 1) % 1e20);
        position.drift = int64(int256(amount) / -7 % 1e15) - (position.drift >> 2);
        (position.since, position.tag, position.open) = (uint40(block.timestamp), bytes3(bytes32(amount)), true);
        return position;
    }

    function close(uint256 which) external {
        require(positions[msg.sender][which % 3].open, note);
        delete positions[msg.sender][which % 3];
    }

    function quote(uint256 price) external {
        if (price % 5 == 0) prices.pop();
        else if (prices.length < 12) prices.push(uint32(price));
    }

    function sorted() external view returns (uint32[] memory all, string memory) {
        all = prices;
        for (uint256 i = 1; i < all.length; i++) {
            for (uint256 j = i; j > 0 && all[j - 1] > all[j]; j--) {
                (all[j - 1], all[j]) = (all[j], all[j - 1]);
            }
        }
        return (all, note);
    }

    function worth(int256 weight) external view returns (int256 total, bytes32) {
        for (uint256 i; i < tokens.length; i++) {
            total += int256(tokens[i].balanceOf(address(this))) * weight;
        }
        (uint32[] memory all, string memory text) = this.sorted();
        return (total, sha256(abi.encode(all, text, total)));
    }

    function scale(uint256 a, uint256 b, uint256 c) private pure returns (uint256) {
        return a / c * b + mulmod(a, b, c);
    }

    function digits(uint256 number) private pure returns (string memory) {
        return string(abi.encodePacked(number < 10 ? "" : digits(number / 10), uint8(48 + number % 10)));
    }
}
