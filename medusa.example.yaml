# yaml-language-server: $schema=medusa.schema.json
# Every key of medusa.yaml and medusa.json, at its default. Copy only those that you change.
# How sources are compiled.
compilation:
  # crytic-compile builds with the project's framework, if it has one; solc uses solc alone.
  platform: "crytic-compile"
  # What is compiled, and with what.
  platformConfig:
    # A source file or a project folder. Empty means this file's folder.
    target: ""
    # A compiler version such as 0.8.28. Empty means one that meets the pragmas.
    solcVersion: ""
    # A compiler to run. The MEDUSA_SOLC variable wins over it.
    solcPath: ""
    # Arguments for crytic-compile, such as --compile-libraries=(Lib,0x1000).
    args: []
# What is deployed and called, and for how long.
fuzzing:
  # The contracts under test, in deployment order. Empty means: find them.
  targetContracts: []
  # Wei sent to the constructor of each contract under test, in the same order.
  targetContractsBalances: []
  # Contracts deployed first, at fixed addresses: {Name: address}.
  predeployedContracts: {}
  # {Name: {parameter: value}}. "DeployedContract:Name" is the address of an earlier deployment.
  constructorArgs: {}
  # The sender of every deployment.
  deployerAddress: "0x30000"
  # The senders of fuzzed calls. The first also calls property and optimization tests.
  senderAddresses:
    - "0x10000"
    - "0x20000"
    - "0x30000"
  # Add a sender that has code and a key: it answers callbacks, calls back, and signs.
  attacker: false
  # Fail if the senders gain one of these: ether, or a token's address, label or contract name.
  profit: []
  # Threads. Unset means one per core.
  workers: null
  # Seconds of fuzzing; 0 is no limit.
  timeout: 0
  # Stop after this many seconds without a new branch or a new failure; 0 is never.
  plateau: 0
  # Fuzzed calls in all; 0 is no limit.
  testLimit: 0
  # Candidates tried when shrinking a failure; 0 turns shrinking off.
  shrinkLimit: 5000
  # The most calls in a sequence.
  callSequenceLength: 100
  # The seed of every random choice. Unset means a random one.
  seed: null
  # The longest wait before a call, in blocks.
  blockNumberDelayMax: 60480
  # The longest wait before a call, in seconds.
  blockTimestampDelayMax: 604800
  # The gas of each fuzzed call and of each test call.
  transactionGasLimit: 12500000
  # The most wei sent to a payable function.
  maxCallValue: "18446744073709551615"
  # How often to pick a function, where the others have 1: {"Vault.deposit(uint256)": 5}.
  functionWeights: {}
  # Where sequences are kept between runs. Empty keeps them in memory.
  corpusDirectory: ""
  # 0 keeps redundant sequences in memory; any other number drops them.
  pruneFrequency: 5
  # Let coverage guide the search, and write coverage reports.
  coverageEnabled: true
  # The coverage reports to write.
  coverageFormats:
    - "html"
    - "lcov"
  # Sources left out of coverage reports, as globs such as lib/**.
  coverageExclusions: []
  # Write revert_report.json beside the coverage reports.
  revertReporterEnabled: false
  # What counts as a test and as its failure.
  testing:
    # Stop at the first failure.
    stopOnFailedTest: true
    # Any warning, such as a handler that never succeeded, gives exit status 6.
    strict: false
    # A harness without tests is an error, unless all three kinds of test are off.
    stopOnNoTests: true
    # Created code that matches no compiled contract is an error.
    stopOnFailedContractMatching: false
    # Also call and test the contracts that constructors and fuzzed calls create.
    testAllContracts: false
    # Call view and pure functions too, and check their assertions.
    testViewMethods: true
    # Traces show 0: the top frame of the last call, 1: all its frames, 2: every call.
    verbosity: 1
    # If not empty, the only functions to call, as Vault.deposit(uint256).
    targetFunctionSignatures: []
    # Functions never to call. Set this list or the one above, not both.
    excludeFunctionSignatures: []
    # Every fuzzed call is checked for a failed assertion.
    assertionTesting:
      # Check assertions.
      enabled: true
      # An AssertionFailed event is a failure too, as in Echidna.
      failOnAssertionEvent: false
      # The panics that are failures.
      panicCodeConfig:
        # Panic 0x00.
        failOnCompilerInsertedPanic: false
        # Panic 0x01, or an invalid opcode.
        failOnAssertion: true
        # Panic 0x11: underflow or overflow.
        failOnArithmeticUnderflow: false
        # Panic 0x12.
        failOnDivideByZero: false
        # Panic 0x21.
        failOnEnumTypeConversionOutOfBounds: false
        # Panic 0x22.
        failOnIncorrectStorageAccess: false
        # Panic 0x31.
        failOnPopEmptyArray: false
        # Panic 0x32.
        failOnOutOfBoundsArrayAccess: false
        # Panic 0x41.
        failOnAllocateTooMuchMemory: false
        # Panic 0x51.
        failOnCallUninitializedVariable: false
    # Functions without parameters that must return true after every call.
    propertyTesting:
      # Check properties.
      enabled: true
      # The starts of their names. With echidna_ listed, an echidna_revert_ property must revert.
      testPrefixes:
        - "fuzz_"
        - "property_"
        - "echidna_"
    # Functions without parameters whose int256 result is maximized.
    optimizationTesting:
      # Maximize optimization tests.
      enabled: true
      # The starts of their names.
      testPrefixes:
        - "optimize_"
  # The chain that calls run on.
  chainConfig:
    # Allow contracts larger than 24576 bytes.
    codeSizeCheckDisabled: true
    # A state dump that is loaded first, such as anvil's.
    genesisStateFile: ""
    # The contract whose ABI each address of that dump has: {address: Name}.
    genesisContractMappings: {}
    # What cheatcodes may do.
    cheatCodes:
      # Allow cheatcodes and console.log.
      cheatCodesEnabled: true
      # Let contracts run commands on this machine.
      enableFFI: false
    # A remote chain that supplies the state.
    forkConfig:
      # Use the remote chain.
      forkModeEnabled: false
      # Its JSON-RPC endpoint.
      rpcUrl: ""
      # The block to fork at. Unset means the newest.
      rpcBlock: null
# What is printed.
logging:
  # The least severe message to print.
  level: "info"
  # Where a copy of the log goes. Empty means nowhere.
  logDirectory: ""
  # Print no colours.
  noColor: false
