testMode: property
prefix: property_
seqLen: 100
