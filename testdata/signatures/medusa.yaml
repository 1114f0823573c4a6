compilation:
  platform: solc
  platformConfig:
    target: Signed.sol
fuzzing:
  attacker: true
  testLimit: 60000
  testing:
    stopOnFailedTest: false
