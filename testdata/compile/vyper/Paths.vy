# Vyper's source maps count € as one.
n: uint256


@external
def go(a: uint256):
    assert a < 1000, "big"
    if a > 2000:
        self.n = 1
    elif a > 500:
        self.n = 2
    else:
        self.n = 3
    if a > 3000:
        # Never.
        self.n = 4
    self.n += 5
