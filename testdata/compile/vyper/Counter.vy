# @version ^0.3.10

limit: immutable(uint256)
count: public(uint256)


@external
def __init__():
    limit = 4242


@external
def add(amount: uint256):
    self.count += amount
    assert self.count != limit, UNREACHABLE
