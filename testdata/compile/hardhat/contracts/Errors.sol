// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

// A file without contracts.
error TooBig();
