//! Edge coverage and the comparison log.

pub(super) mod probes;
pub(super) mod sites;
