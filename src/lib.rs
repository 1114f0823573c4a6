//! A smart-contract fuzzer that runs Medusa, Echidna and Foundry invariant suites.

pub mod config;

pub mod compile;

pub mod chain;

pub mod sequence;

pub mod harness;

pub mod providers;

pub mod shrink;

pub mod corpus;

pub mod generate;

pub mod campaign;

pub mod report;

pub mod init;

pub mod cli;
