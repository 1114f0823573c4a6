fuzzing:
  targetContracts: [VaultHarness]
