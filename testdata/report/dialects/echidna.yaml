testMode: assertion
testLimit: 30000
balanceContract: 5
