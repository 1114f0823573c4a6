compilation:
  platform: solc
  platformConfig:
    target: Case.sol
fuzzing:
  targetContracts:
    - Case
  testLimit: 400000
  testing:
    stopOnFailedTest: false
