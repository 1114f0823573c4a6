compilation:
  platform: solc
fuzzing:
  targetContractsBalances: [100e18]
  testLimit: 20000
  testing:
    stopOnFailedTest: false
