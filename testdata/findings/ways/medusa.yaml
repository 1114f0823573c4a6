compilation:
  platform: solc
  platformConfig:
    target: Pots.sol
fuzzing:
  testLimit: 30000
  testing:
    stopOnFailedTest: false
