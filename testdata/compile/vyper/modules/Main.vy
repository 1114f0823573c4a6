# pragma version ~=0.4.0
from ethereum.ercs import IERC20
from parts import counter

initializes: counter


@external
def add(amount: uint256):
    counter.bump(amount)


@external
def setRate(rate: decimal):
    assert rate < 2.5, UNREACHABLE
