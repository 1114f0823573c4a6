compilation:
  platformConfig:
    target: src/Victims.sol
fuzzing:
  attacker: true
  targetContracts: [Bank, Pool, Shop, Guarded, Throne, Locks, Market, Sound]
  targetContractsBalances: [100e18, 100e18, 0, 0, 0, 0, 0, 100e18]
  testLimit: 150000
  testing:
    stopOnFailedTest: false
    testViewMethods: false
