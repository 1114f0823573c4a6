//! What the integration tests and benchmarks use beyond the API. It may change in any release.

pub mod chain {
    pub use crate::chain::{
        CHEATCODE_ADDRESS, Chain, Image, Interrupted, Outcome, Transaction, cheatcode_signatures,
    };
}

pub mod cluster {
    pub use crate::cluster::{
        CampaignStatus, Channel, EntryId, Heartbeat, Server, Stream, poll_interval, status,
    };
}

pub mod compile {
    pub use crate::compile::{CodeKind, Project, cache_dir, compile, solc_executable};
}

pub mod config {
    pub use crate::config::{
        ChainSettings, CheatcodeSettings, EvmVersion, ForkSettings, Overrides, Predeploy,
        PredeployCode, ProjectFlags, Settings, Target, load_in,
    };
}

pub mod harness {
    pub use crate::harness::{
        Build, DeployError, Deployer, Extensions, Harness, Plan, SetupStep, TestId, TestKind, plan,
    };
}

pub mod providers {
    pub use crate::executor::{Confirmation, Executor, ExecutorFactory, confirm, confirm_value};
    pub use crate::providers::{
        Context, CustomTest, Failure, FailureSignature, Finding, Provider, SequenceEnd,
    };
}

pub mod sequence {
    pub use crate::sequence::{Call, Delay, Entry, SavedSequence, Step};
}
