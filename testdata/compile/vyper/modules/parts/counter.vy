# Fees are in €, which takes three bytes.
count: public(uint256)


@internal
def bump(amount: uint256):
    self.count += amount
    assert amount != 77, UNREACHABLE
