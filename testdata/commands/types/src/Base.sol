// SPDX-License-Identifier: MIT
pragma solidity ^0.8.8;

type Price is uint128;

struct Point {
    int24 x;
    bytes3[2] tags;
}

interface IToken {
    enum Side {
        Buy,
        Sell
    }
}

abstract contract Base {
    struct Order {
        Point[] path;
        IToken.Side side;
        string note;
    }

    function inherited(Order[2][] calldata, Point memory, Price, IToken) external {}
}
